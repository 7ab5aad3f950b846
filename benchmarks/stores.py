"""Files in stores on loopback, against each client library's own bulk path. A workload is STORE-JOB, as blob-down."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import ROOT, SQLPIPE, Contender, compare, main, remove, scratch, write

sys.path.insert(0, str(ROOT / "tests"))
import azurite
import file_stores

RUNS = int(os.environ.get("SQLPIPE_BENCH_RUNS", 3))
MEGABYTES = {"blob": 1024, "s3": 1024, "sftp": 512, "http": 2048}
SMALL_FILES = 1000
FLOORS = Path(__file__).with_name("stores_floors.py")


@contextmanager
def place_in(kind, folder):
    if kind == "blob":
        with azurite.running("blob") as service:
            yield file_stores.Container(service)
    elif kind == "s3":
        with file_stores.running_moto() as port:
            yield file_stores.Bucket(port)
    elif kind == "sftp":
        with file_stores.running_sftp() as server:
            yield server.place()
    else:
        with file_stores.serving(folder / "made") as place:
            yield place


def large(folder, megabytes):
    with (folder / "large.bin").open("wb") as out:
        out.writelines(os.urandom(2**20) for _ in range(megabytes))


def small(folder, _):
    for number in range(SMALL_FILES):
        write(folder / f"{number}.csv", "id,file\n" + "".join(f"{row},{number}\n" for row in range(100)))


def lake(folder, megabytes):
    rows = f"select range as id, md5(range::text) as a, md5(a) as b from range({megabytes * 5000})"
    sql = f"copy ({rows}) to '{folder}' (format parquet, file_size_bytes '32MB')"
    subprocess.run(
        [sys.executable, "-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", sql], check=True, capture_output=True
    )


JOBS = {
    "down": (large, "down", ["lake:large.bin", "large.bin", "--read", "format=binary"], None),
    "up": (large, "up", ["large.bin", "lake:out/large.bin", "--read", "format=binary"], None),
    "small": (small, "down", ["lake:*.csv", "target:t"], "create table t as from '*.csv'"),
    "parquet": (lake, "down", ["lake:*.parquet", "target:t"], "create table t as from '*.parquet'"),
}


def measure(kind, job):
    make, direction, arguments, sql = JOBS[job]
    with scratch() as folder, place_in(kind, folder) as place:
        made, work = folder / "made", folder / "work"
        made.mkdir(exist_ok=True)
        # moto reads a whole object to answer for any part of it.
        make(made, 256 if (kind, direction) == ("s3", "down") else MEGABYTES[kind])
        names = " ".join(file.name for file in made.iterdir())
        floor = [sys.executable, FLOORS, json.dumps(place.profile)]
        if direction == "down" and kind != "http":
            subprocess.run([*floor, "up", names], cwd=made, check=True)
        outputs = {"dev": {"type": "duckdb", "path": "own.duckdb"}}
        profiles = json.dumps({"bench": {"target": "dev", "connections": {"lake": place.profile}, "outputs": outputs}})

        def prepare():
            remove(work)
            write(work / "profiles.yml", profiles)
            if direction == "up":
                (work / "large.bin").hardlink_to(made / "large.bin")
                # A file of another size, so that there is something to replace.
                for name in ("large.bin", "out/large.bin"):
                    place.put(name, b"old")

        def result(database, name):
            if sql:
                script = "import duckdb, sys; print(duckdb.connect(sys.argv[1]).sql(sys.argv[2]).fetchall())"
                asked = [sys.executable, "-c", script, database, "select count(*), sum(id) from t"]
                return subprocess.check_output(asked, cwd=work)
            return (work / "large.bin").stat().st_size if direction == "down" else place.size(name)

        size = sum(file.stat().st_size for file in made.iterdir()) / 2**20
        client = [*floor, direction, names, *filter(None, [sql])]
        own = [SQLPIPE, "copy", *arguments, "--mode", "replace"]
        compare(
            f"{kind}-{job}: {size:,.0f} MB in {len(names.split())} files",
            Contender("the client alone", client, work, prepare, partial(result, "floor.duckdb", "large.bin")),
            Contender("sqlpipe", own, work, prepare, partial(result, "own.duckdb", "out/large.bin")),
            runs=RUNS,
            warm_up=False,
        )


if __name__ == "__main__":
    pairs = [(kind, job) for kind in MEGABYTES for job in JOBS if kind != "http" or job == "down"]
    main({f"{kind}-{job}": partial(measure, kind, job) for kind, job in pairs})
