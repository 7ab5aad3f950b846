"""Parquet files that are fetched as DuckDB reads them, so that those which a filter rules out cost only a footer."""

import datetime as dt
import glob
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from fsspec import AbstractFileSystem

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.stores import downloads
from sqlpipe.connections.stores.base import PART_BYTES
from sqlpipe.connections.stores.copies import LAZY
from sqlpipe.connections.stores.paths import RemotePath, UrlPath
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError, explained

_TAIL_BYTES = 2**18
_SMALL_BYTES = 2**20
_GUARD = threading.Lock()


class _Sparse:
    """A copy with holes. Its tail is fetched at once, and the rest in runs of parts from where a read falls."""

    def __init__(self, file: RemotePath, copy: Path, owner: "LazyFiles") -> None:
        self.store, self.entry, self.copy, self.owner = file.store, file.entry, copy, owner
        self.size, self.made = self.entry.size or 0, dt.datetime.now(dt.UTC)
        self._tail = self.size - _TAIL_BYTES if self.size > _SMALL_BYTES else 0
        self._missing, self._guard = dict(downloads.spans(0, self._tail)), threading.Lock()

    def begin(self) -> None:
        self.copy.write_bytes(b"")
        if self.size:
            downloads.fill(self.store, self.entry, self.copy, (self._tail, self.size))

    def ensure(self, start: int, stop: int) -> None:
        first = start - start % PART_BYTES
        if start >= self._tail or not any(part in self._missing for part in range(first, stop, PART_BYTES)):
            return
        with self._guard, self.owner.control.as_current():
            if any(part in self._missing for part in range(first, stop, PART_BYTES)):
                ahead = max(stop, first + self.store.settings.concurrency * PART_BYTES)
                spans = [span for span in self._missing.items() if first <= span[0] < ahead]
                self.store.each(lambda span: downloads.fill(self.store, self.entry, self.copy, span), spans)
                for part, _ in spans:
                    del self._missing[part]


class _Reading:
    """DuckDB's threads share one of these, and each seeks and then reads. So each has a position of its own."""

    def __init__(self, sparse: _Sparse) -> None:
        self._sparse, self._positions = sparse, dict[int, int]()

    def seek(self, position: int) -> None:
        self._positions[threading.get_ident()] = position

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def read(self, size: int) -> bytes:
        start, sparse = self.tell(), self._sparse
        try:
            sparse.ensure(start, start + size)
        except (SqlpipeError, OSError) as error:
            sparse.owner.error = explained(error)
            raise
        with sparse.copy.open("rb") as copy:
            copy.seek(start)
            content = copy.read(size)
        self.seek(start + len(content))
        return content

    def close(self) -> None:
        """Nothing is held open, however many files a query has."""


class _Files(AbstractFileSystem):  # type: ignore[misc]
    """One for each DuckDB, and so for all its sessions. No two of those have a path in common."""

    protocol, cachable = LAZY, False
    known: ClassVar[dict[str, _Sparse]] = {}

    def _find(self, path: str) -> _Sparse:
        return self.known[f"{LAZY}://{self._strip_protocol(path)}"]

    def glob(self, path: str, **_: Any) -> list[str]:
        """Each name is that of one file, with its wildcards escaped."""
        return [path.replace("[*]", "*").replace("[?]", "?").replace("[[]", "[") if glob.has_magic(path) else path]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self._find(path).size, "type": "file"}

    def modified(self, path: str) -> dt.datetime:
        return self._find(path).made

    def _open(self, path: str, *_: Any, **__: Any) -> _Reading:
        return _Reading(self._find(path))


class LazyFiles:
    """Those of one session."""

    def __init__(self, session: DuckDBSession, folder: Path) -> None:
        self.control: Control = session.control
        self.error: SqlpipeError | None = None
        """Why a read failed, which DuckDB would wrap in words of its own."""
        self._folder, self._names = folder, set[str]()
        session.explainers.insert(0, lambda _: self.error)
        session.held.callback(self._forget)
        with _GUARD:
            if not session.cursor.filesystem_is_registered(LAZY):
                session.cursor.register_filesystem(_Files())

    @classmethod
    def of(cls, session: DuckDBSession, folder: Path) -> "LazyFiles":
        if cls not in session.memo:
            session.memo[cls] = cls(session, folder)
        found: LazyFiles = session.memo[cls]
        return found

    def add(self, files: list[RemotePath]) -> list[Path]:
        paths: list[Path] = [UrlPath(f"{LAZY}:", self._folder.name, *file.parts) for file in files]
        new = {}
        for name, file in zip(map(str, paths), files, strict=True):
            if name not in _Files.known or _Files.known[name].entry.version != file.entry.version:
                new[name] = _Sparse(file, self._folder / os.urandom(8).hex(), self)
        files[0].store.each(_Sparse.begin, new.values())
        self._names |= {*new}
        _Files.known.update(new)
        return paths

    def _forget(self) -> None:
        for name in self._names:
            with suppress(KeyError):
                del _Files.known[name]
