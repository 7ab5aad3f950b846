"""Each kind of place for files, on a real server on loopback, with a way to look into it that is not sqlpipe's."""

import datetime as dt
import itertools
import os
import sys
import tempfile
import threading
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import sftp_server
from azurite import listening
from ports import free_port

S3_KEYS = {"access_key_id": "throwaway-id", "secret_access_key": "throwaway-s3-secret", "region": "us-east-1"}
_NUMBERS = itertools.count()


class Place:
    """`profile` is a connection to it."""

    def names(self):
        """Those of its files that are not sqlpipe's own."""
        return [name for name in self.everything() if "_sqlpipe/" not in name]

    def contents(self):
        return {name: self.get(name) for name in self.names()}

    def fill(self, files):
        for name, content in files.items():
            self.put(name, content.encode() if isinstance(content, str) else content)


class Folder(Place):
    def __init__(self, folder, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.profile = folder, {"type": "files", "path": str(folder), **settings}

    def put(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)

    def get(self, name):
        return (self.folder / name).read_bytes()

    def size(self, name):
        return (self.folder / name).stat().st_size

    def everything(self):
        return sorted(str(file.relative_to(self.folder)) for file in self.folder.rglob("*") if file.is_file())


class Container(Place):
    def __init__(self, service, **options):
        from azure.storage.blob import ContainerClient

        self.service, self.name = service, f"lake{next(_NUMBERS)}"
        self.client = ContainerClient.from_connection_string(service.connection_string, self.name, **options)
        self.client.create_container()
        self.port = int(service.url.split(":")[2].partition("/")[0])
        self.profile = {
            "type": "files",
            "path": f"az://{self.name}/top",
            "connection_string": service.connection_string,
        }

    def sas(self, permission="racwdl"):
        from azure.storage.blob import generate_container_sas

        expiry = dt.datetime.now(dt.UTC) + dt.timedelta(hours=1)
        return generate_container_sas(self.service.account, self.name, self.service.key, None, permission, expiry)

    def put(self, name, content):
        self.client.upload_blob(f"top/{name}", content, overwrite=True)

    def get(self, name):
        return self.client.download_blob(f"top/{name}").readall()

    def size(self, name):
        return self.client.get_blob_client(f"top/{name}").get_blob_properties().size

    def everything(self):
        return sorted(name.removeprefix("top/") for name in self.client.list_blob_names())


class Bucket(Place):
    def __init__(self, port):
        self.port, self.name, self.client = port, f"lake{next(_NUMBERS)}", aws_client("s3", port)
        self.client.create_bucket(Bucket=self.name)
        self.profile = {
            "type": "files",
            "path": f"s3://{self.name}/top",
            "endpoint": f"http://127.0.0.1:{port}",
            **S3_KEYS,
        }

    def put(self, name, content):
        self.client.put_object(Bucket=self.name, Key=f"top/{name}", Body=content)

    def get(self, name):
        return self.client.get_object(Bucket=self.name, Key=f"top/{name}")["Body"].read()

    def size(self, name):
        return self.client.head_object(Bucket=self.name, Key=f"top/{name}")["ContentLength"]

    def everything(self):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return sorted(each["Key"].removeprefix("top/") for page in pages for each in page.get("Contents", ()))


def aws_client(service, port):
    import boto3

    return boto3.client(
        service,
        endpoint_url=f"http://127.0.0.1:{port}",
        aws_access_key_id=S3_KEYS["access_key_id"],
        aws_secret_access_key=S3_KEYS["secret_access_key"],
        region_name=S3_KEYS["region"],
    )


@contextmanager
def running_moto():
    port, quiet = free_port(), {"AWS_EC2_METADATA_DISABLED": "true"}
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with listening(command, port, env=os.environ | quiet):
        yield port


class SftpServer:
    def __init__(self, folder):
        import asyncssh

        self.folder, self.port = folder, free_port()
        kinds = {"host_ed25519": "ssh-ed25519", "host_rsa": "ssh-rsa", "client": "ssh-ed25519"}
        self.keys = {name: asyncssh.generate_private_key(kind) for name, kind in kinds.items()}
        for name, key in self.keys.items():
            key.write_private_key(folder / name)
            key.write_public_key(folder / f"{name}.pub")
        (folder / "files").mkdir()

    def place(self):
        name, key = f"lake{next(_NUMBERS)}", self.keys["host_ed25519"]
        url = f"sftp://{sftp_server.USER}@127.0.0.1:{self.port}/{name}"
        sign_in = {"password": sftp_server.PASSWORD, "host_key": f"ssh-ed25519 {key.get_fingerprint()}"}
        place = Folder(self.folder / "files" / name, path=url, **sign_in)
        place.port, place.name = self.port, name
        return place


@contextmanager
def running_sftp():
    with tempfile.TemporaryDirectory() as folder:
        server = SftpServer(Path(folder))
        with listening([sys.executable, sftp_server.__file__, folder, str(server.port)], server.port):
            yield server


class _Files(SimpleHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=folder)) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        place = Folder(folder, path=f"http://127.0.0.1:{server.server_port}/")
        place.port = server.server_port
        yield place
        server.shutdown()


@pytest.fixture(scope="session")
def moto_port():
    import botocore.session

    with running_moto() as port, pytest.MonkeyPatch.context() as patch:
        # Each project would read the descriptions of AWS's services anew.
        patch.setattr(botocore.session, "create_loader", cache(botocore.session.create_loader))
        yield port


@pytest.fixture(scope="session")
def ssh():
    with running_sftp() as server:
        yield server


@pytest.fixture
def no_ambient_credentials(monkeypatch, tmp_path):
    """So that no test can sign in as whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "SSH_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))


@pytest.fixture
def in_folder(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("place"))


@pytest.fixture
def in_blob(azurite_blob, no_ambient_credentials):
    return Container(azurite_blob)


@pytest.fixture
def in_s3(moto_port, no_ambient_credentials):
    return Bucket(moto_port)


@pytest.fixture
def in_sftp(ssh, no_ambient_credentials):
    return ssh.place()


@pytest.fixture
def in_http(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("site")) as place:
        yield place


def _lake(kinds):
    @pytest.fixture(params=kinds)
    def fixture(request, shop):
        """A place of each kind, which the project knows as the connection `lake`."""
        place = request.getfixturevalue(f"in_{request.param}")
        place.kind = request.param
        shop.profile(lake=place.profile)
        return place

    return fixture


any_source = _lake(["folder", "blob", "s3", "sftp", "http"])
any_lake = _lake(["folder", "blob", "s3", "sftp"])
remote_source = _lake(["blob", "s3", "sftp", "http"])
remote_lake = _lake(["blob", "s3", "sftp"])
object_lake = _lake(["blob", "s3"])
