"""Files in stores on loopback, against each client library's own bulk path."""

import json
import os
import zlib
from functools import partial

import azurite
import file_stores

from benchmarks.environments import PROGRAMS, PYTHON, SQLPIPE
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import cached, digest, fetch, remove, scaled, write
from benchmarks.targets import LARGE

BINARY = ("--read", "format=binary")


@cached
def noise(folder, megabytes):
    with (folder / "large.bin").open("wb") as out:
        out.writelines(os.urandom(2**20) for _ in range(megabytes))


@cached
def small_files(folder, count):
    for number in range(count):
        write(folder / f"{number}.csv", "id,file\n" + "".join(f"{row},{number}\n" for row in range(100)))


@cached
def lake(folder, rows):
    sql = f"select range as id, md5(range::text) as a, md5(a) as b from range({rows})"
    fetch(f"copy ({sql}) to '{folder}' (format parquet, file_size_bytes '32MB')")


class Store:
    def __init__(self, title, client, place, folder):
        self.title, self.client, self.place, self.work = title, client, place, folder / "work"
        self.floor = [PYTHON, PROGRAMS / "stores_floors.py", json.dumps(place.profile)]

    def _prepare(self):
        remove(self.work)
        target = {"target": "dev", "outputs": {"dev": {"type": "duckdb", "path": "own.duckdb"}}}
        write(self.work / "profiles.yml", json.dumps({"bench": target | {"connections": {"lake": self.place.profile}}}))

    def _row(self, title, ours, floor, targets, runs=1, **more):
        return Row(
            f"{self.title}: {title}",
            Contender("sqlpipe", [SQLPIPE, "copy", *ours[0], "--mode=replace"], self.work, self._prepare, ours[1]),
            Contender(self.client, [*self.floor, *floor[0]], self.work, self._prepare, floor[1]),
            targets=targets,
            runs=runs,
            **more,
        )

    def upload(self, megabytes):
        """The floor's upload is the file that `download` then reads."""
        file = noise(megabytes) / "large.bin"
        ours = ([file, "lake:out/large.bin", *BINARY], lambda: zlib.crc32(self.place.get("out/large.bin")))
        expected = zlib.crc32(file.read_bytes())
        row = self._row(f"upload {megabytes:,} MB", ours, (["up", "large.bin"], None), [LARGE], expect=expected)
        row.floor.cwd = file.parent
        # A second run would find the same bytes there, and send nothing.
        row.ours.prepare = lambda: (self._prepare(), self.place.put("out/large.bin", b""))
        return row

    def download(self, megabytes, runs=1):
        def result():
            return zlib.crc32((self.work / "large.bin").read_bytes())

        ours = (["lake:large.bin", "large.bin", *BINARY], result)
        return self._row(f"download {megabytes:,} MB", ours, (["down", "large.bin"], result), [LARGE], runs)

    def into_table(self, title, files, pattern, targets):
        names = " ".join(file.name for file in files.iterdir())
        run(*self.floor, "up", names, cwd=files)
        ours = ([f"lake:{pattern}", "target:t"], partial(digest, "t", self.work / "own.duckdb"))
        floor = (
            ["down", names, f"create table t as from '{pattern}'"],
            partial(digest, "t", self.work / "floor.duckdb"),
        )
        return self._row(f"{title} into a table", ours, floor, targets)

    def rows(self, megabytes, files):
        yield self.upload(megabytes := scaled(megabytes, 1))
        yield self.download(megabytes)
        yield self.into_table(f"{scaled(files):,} small CSV files", small_files(scaled(files)), "*.csv", [])


@workload(6)
def blob(folder):
    with azurite.running("blob") as service:
        store, rows = Store("Blob", "Azure's SDK", file_stores.Container(service), folder), scaled(3_000_000)
        yield from store.rows(512, 500)
        yield store.into_table(f"{rows:,} rows of Parquet", lake(rows), "*.parquet", [LARGE])


@workload(6)
def s3(folder):
    # moto reads a whole object to answer for any part of it.
    with file_stores.running_moto() as port:
        yield from Store("S3", "boto3", file_stores.Bucket(port), folder).rows(192, 200)


@workload(6)
def sftp(folder):
    with file_stores.running_sftp() as server:
        yield from Store("SFTP", "asyncssh", server.place(), folder).rows(512, 500)


@workload(6)
def http(folder):
    megabytes = scaled(1024, 1)
    with file_stores.serving(folder / "served") as place:
        (folder / "served").mkdir(exist_ok=True)
        (folder / "served/large.bin").symlink_to(noise(megabytes) / "large.bin")
        yield Store("HTTP", "httpx", place, folder).download(megabytes, runs=3)
