"""Lowers what an open DuckDB may take of the machine, and puts back what a profile or a statement had set."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from sqlpipe.sql.values import string

_MB_PER_COLUMN = 8
"""For each thread: room for a few row groups."""
# DuckDB shows no limit in a unit that it cannot read.
_CURRENT = """SELECT regexp_replace(current_setting('memory_limit'), '.*PiB', '1000 TiB') AS memory,
    parse_formatted_bytes(memory), current_setting('threads'), current_setting('max_temp_directory_size')"""


class Limits:
    """One for each instance of DuckDB, however many connections name its file."""

    _root: duckdb.DuckDBPyConnection

    def __init__(self) -> None:
        self._guard = threading.RLock()
        self._users = 0
        self._usual: dict[str, str | None] = {}
        """The settings that are lowered now, with the values to go back to. None is the default."""
        self._exact: dict[str, str] = {}
        """Memory limits by how DuckDB shows them, which is rounded down each time."""

    @contextmanager
    def using(self) -> Iterator[None]:
        """Limits are low only for a user that is alone."""
        with self._guard:
            self.lift()
            self._users += 1
        try:
            yield
        finally:
            with self._guard:
                self._users -= 1

    def lower(self, root: duckdb.DuckDBPyConnection, width: int, *, may_spill: bool, is_serial: bool) -> bool:
        """To room for `width` columns. False if the memory limit stays as it was."""
        with self._guard:
            if self._users != 1:
                return False
            self._root = root
            self._lower(width, may_spill=may_spill, is_serial=is_serial)
            return "memory_limit" in self._usual

    def _lower(self, width: int, *, may_spill: bool, is_serial: bool) -> None:
        [(limit, limit_bytes, threads, spill)] = self._root.execute(_CURRENT).fetchall()
        wanted = _MB_PER_COLUMN * width * max(threads, 2) * 10**6
        with suppress(duckdb.OutOfMemoryException):
            if wanted < limit_bytes:
                self._set("memory_limit", f"{wanted:.0f}B", self._exact.get(limit, limit))
                if not may_spill:
                    self._set("max_temp_directory_size", "0B", None if "%" in spill else spill)
            if is_serial:
                self._set("threads", "1", str(threads))

    def _set(self, name: str, value: str, usual: str | None) -> None:
        self._root.execute(f"SET {name} = {string(value)}")
        self._usual[name] = usual

    def lift(self) -> None:
        with self._guard:
            while self._usual:
                name, usual = self._usual.popitem()
                self._root.execute(f"SET {name} = {string(usual)}" if usual else f"RESET {name}")
                if usual and name == "memory_limit":
                    self._exact[self._root.execute(_CURRENT).fetchall()[0][0]] = usual
