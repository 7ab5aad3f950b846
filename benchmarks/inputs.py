"""Makes what workloads read, and sums up what they wrote."""

import inspect
import shutil
import zlib
from collections.abc import Callable, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from pathlib import Path

import duckdb

from benchmarks.environments import HOME

scale = 1.0
shared_servers = ExitStack()


def scaled(size: int, least: int = 10) -> int:
    return max(round(size * scale), min(least, size))


def cached(make: Callable[..., object]) -> Callable[..., Path]:
    """Turns `make(folder, *arguments)` into a function of the arguments that gives the folder.

    It is filled once, and kept until `make` or the arguments change.
    """

    @wraps(make)
    def made(*arguments: object) -> Path:
        recipe = zlib.crc32(f"{inspect.getsource(make)}{arguments}".encode())
        folder = HOME / "data" / f"{make.__name__}-{recipe:08x}"
        if not (ready := folder.with_suffix(".ready")).exists():
            remove(folder)
            folder.mkdir(parents=True)
            make(folder, *arguments)
            ready.touch()
        # Or the first contender would be the one to fetch it from disk.
        for file in filter(Path.is_file, folder.rglob("*")):
            with file.open("rb") as content:
                while content.read(2**20):
                    pass
        return folder

    return made


def shared(serve: Callable) -> Callable:
    """Turns a generator that yields a server into a function that starts it once, for the rest of the run."""
    return cache(lambda *arguments: shared_servers.enter_context(contextmanager(serve)(*arguments)))


def write(file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def write_profile(folder: Path, name: str = "bench", threads: int = 4) -> None:
    output = f"{{type: duckdb, path: warehouse.duckdb, threads: {threads}}}"
    write(folder / "profiles.yml", f"{name}: {{target: dev, outputs: {{dev: {output}}}}}")


def remove(*paths: Path) -> None:
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def fetch(sql: str, file: Path | str = ":memory:") -> list[tuple]:
    with duckdb.connect(file) as database:
        return database.execute(f"set timezone = 'UTC'; set enable_progress_bar = false; {sql}").fetchall()


def as_types(columns: Mapping[str, str]) -> str:
    return ", ".join(f"cast({name} as {kind}) as {name}" for name, kind in columns.items())


def digest(relation: str, file: Path | str = ":memory:", columns: Mapping[str, str] | None = None) -> tuple | None:
    """The count of the rows and a hash of every cell, whatever their order. No rows give None, which fails a check."""
    rows = f"select {as_types(columns) if columns else '*'} from {relation}"
    count, total = fetch(f"select count(*), sum(hash(each)) from ({rows}) as each", file)[0]
    return (count, total) if count else None
