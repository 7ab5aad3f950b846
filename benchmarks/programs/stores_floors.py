"""Each client's own bulk path, to or from the working folder: stores_floors.py PROFILE down|up NAMES [SQL]."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

WIDTH = 8
profile, direction, names = json.loads(sys.argv[1]), sys.argv[2], sys.argv[3].split()
container, _, folder = profile["path"].partition("://")[2].partition("/")


def each(work):
    with ThreadPoolExecutor(WIDTH) as pool:
        list(pool.map(work, names))


def az():
    from azure.storage.blob import ContainerClient

    client = ContainerClient.from_connection_string(profile["connection_string"], container, max_block_size=2**23)

    def down(name):
        with open(name, "wb") as out:
            client.download_blob(f"{folder}/{name}", max_concurrency=WIDTH).readinto(out)

    def up(name):
        with open(name, "rb") as content:
            client.upload_blob(f"{folder}/{name}", content, overwrite=True, max_concurrency=WIDTH)

    each(down if direction == "down" else up)


def s3():
    import boto3
    from boto3.s3.transfer import TransferConfig, create_transfer_manager

    session = boto3.Session(profile["access_key_id"], profile["secret_access_key"], region_name=profile["region"])
    with create_transfer_manager(session.client("s3", endpoint_url=profile["endpoint"]), TransferConfig()) as manager:
        for future in [
            manager.download(container, f"{folder}/{name}", name)
            if direction == "down"
            else manager.upload(name, container, f"{folder}/{name}")
            for name in names
        ]:
            future.result()


def sftp():
    import asyncio

    import asyncssh

    user, _, address = container.partition("@")
    host, _, port = address.partition(":")
    options = {"known_hosts": None, "client_keys": None, "config": None, "encryption_algs": "aes128-gcm@openssh.com"}

    async def transfer():
        async with (
            asyncssh.connect(host, int(port), username=user, password=profile["password"], **options) as connection,
            connection.start_sftp_client() as client,
        ):
            room = asyncio.Semaphore(WIDTH)

            async def one(name):
                async with room:
                    there = f"/{folder}/{name}"
                    await (client.get(there, name) if direction == "down" else client.put(name, there))

            await asyncio.gather(*map(one, names))

    asyncio.run(transfer())


def http():
    import httpx

    client = httpx.Client()

    def down(name):
        with client.stream("GET", profile["path"] + name) as reply, open(name, "wb") as out:
            out.writelines(reply.raise_for_status().iter_bytes())

    each(down)


globals()[profile["path"].partition(":")[0]]()
if sys.argv[4:]:
    import duckdb

    duckdb.connect("floor.duckdb").execute(sys.argv[4])
