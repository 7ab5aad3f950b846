"""State in a folder: a SQLite file, which can be read while a run holds the warehouse, and lock files."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from sqlpipe.connections import locks
from sqlpipe.runner.state import Store
from sqlpipe.runner.state.schema import MIGRATIONS
from sqlpipe.spec.control import Control


class SqliteStore(Store):
    failures = (sqlite3.Error, OSError)
    begin = "BEGIN IMMEDIATE"

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / "history.sqlite"
        super().__init__(str(self._file))
        self._database: sqlite3.Connection | None = None
        self._taken: dict[str, IO[str]] = {}

    def exists(self) -> bool:
        return self._file.exists()

    def _run(self, sql: str, values: Sequence[Any]) -> list[Any]:
        self._database = self._database or self._open()
        return self._database.execute(sql, values).fetchall()

    def _open(self) -> sqlite3.Connection:
        # SQLite does not wait when two processes switch a new file to WAL at once.
        with locks.hold([self._lock_file("history")], Control(), "the history is being opened"):
            database = sqlite3.connect(self._file, timeout=60, isolation_level=None, check_same_thread=False)
            try:
                if migration := self._migration(database.execute("PRAGMA user_version").fetchone()[0]):
                    stamp = f"PRAGMA user_version = {len(MIGRATIONS)}"
                    database.executescript(f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {migration} {stamp}; COMMIT")
                    if self._folder.name == ".sqlpipe":
                        (self._folder / ".gitignore").write_text("*\n")
            except BaseException:
                database.close()
                raise
        database.execute("PRAGMA synchronous = NORMAL")
        return database

    def _lock_file(self, lock: str) -> Path:
        return self._folder / "locks" / lock

    def take(self, lock: str) -> bool:
        with self._using():
            self._lock_file(lock).parent.mkdir(parents=True, exist_ok=True)
            file = self._lock_file(lock).open("a")
            if not locks.take(file):
                file.close()
                return False
            self._taken[lock] = file
            return True

    def free(self, lock: str, *, for_good: bool = False) -> None:
        with self._using():
            if file := self._taken.pop(lock, None):
                file.close()
            if for_good:
                self._lock_file(lock).unlink(missing_ok=True)

    def is_held(self, lock: str) -> bool:
        with self._using():
            return locks.is_held(self._lock_file(lock))

    def close(self) -> None:
        with self._guard:
            if self._database:
                self._database.close()
                self._database = None
