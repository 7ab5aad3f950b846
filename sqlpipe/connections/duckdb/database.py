"""A DuckDB database: when its file is held, and how much memory a scan may take."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from sqlpipe.connections import streams
from sqlpipe.connections.base import Database
from sqlpipe.connections.duckdb.limits import Limits
from sqlpipe.connections.duckdb.session import BATCH_ROWS, DuckDBSession
from sqlpipe.connections.duckdb.settings import MEMORY, DuckDBSettings
from sqlpipe.connections.session import Session
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.once import once
from sqlpipe.spec.tables import Table, quote
from sqlpipe.sql.locate import duckdb_error
from sqlpipe.sql.values import string

T = TypeVar("T")
# A partitioned write holds this many rows for each partition, and by default half a million.
_DEFAULTS = {"TimeZone": "UTC", "partitioned_write_flush_threshold": str(BATCH_ROWS // 2)}
_HOLDER = re.compile(r"Conflicting lock is held in (.*?\(PID \d+\))")
# Keyed by file, because two projects in one process share one instance of it.
_CACHES: dict[str | int, dict[object, Any]] = {}
_LIMITS: dict[str | int, Limits] = {}


class DuckDB(Database):
    """The file admits one process at a time, so it is opened when a step needs it and released between uses."""

    Settings = DuckDBSettings
    settings: DuckDBSettings
    dialect = "duckdb"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._root: duckdb.DuckDBPyConnection | None = None
        self._users = 0
        self._guard = threading.RLock()

    @property
    def address(self) -> str:
        return f"duckdb:{self.settings.path}"

    @property
    def schema(self) -> str:
        return self.settings.default_schema

    @cached_property
    def file(self) -> Path | None:
        return None if self.settings.path == MEMORY else (self.folder / Path(self.settings.path).expanduser()).resolve()

    @property
    def identity(self) -> str | int:
        """Not a path, whose hash is Python code: `setdefault` would then let two threads each add their own."""
        return str(self.file) if self.file else id(self)

    @property
    def cache(self) -> dict[object, Any]:
        return _CACHES.setdefault(self.identity, {})

    @once
    def _limits(self) -> Limits:
        return _LIMITS.setdefault(self.identity, Limits()) if self.file else Limits()

    def probe(self, control: Control) -> str:
        with self.session(control) as session:
            return f"DuckDB {session.fetch('SELECT version()')[0][0]} at {self.file or MEMORY}"

    @contextmanager
    def session(self, control: Control) -> Iterator[DuckDBSession]:
        with self._limits.using(), self._session(control) as session:
            yield session

    @contextmanager
    def _session(self, control: Control) -> Iterator[DuckDBSession]:
        cursors: list[duckdb.DuckDBPyConnection] = []
        hint = "Close the other program, or raise 'lock_timeout' in profiles.yml."
        patience = None if "lock_timeout" in self.settings.model_fields_set else control.patience
        control.acquire(lambda: self._join(cursors.append), patience or self.settings.lock_timeout, hint)
        session = DuckDBSession(self, control, cursors[0])
        try:
            if self.schema != "main":
                with suppress(SqlError) if self.read_only else nullcontext():
                    # With the database's name, which a schema may have too.
                    home = Table(self.schema, session.fetch("SELECT current_database()")[0][0])
                    session.create_schema(Table("", home.name, home.schema))
                    session.execute(f"SET search_path = {string(f'{home},main')}")
            yield session
        finally:
            session.held.close()
            cursors[0].close()
            with self._guard:
                self._users -= 1

    def _join(self, receive: Callable[[duckdb.DuckDBPyConnection], None]) -> str | None:
        with self._guard:
            try:
                self._root = self._root or self._open()
            except (duckdb.Error, OSError) as error:
                if "lock" not in str(error).lower() or not isinstance(error, duckdb.IOException):
                    raise SqlpipeError(
                        f"cannot open {self.settings.path}: {duckdb_error(error, '').message}"
                    ) from error
                holder = _HOLDER.search(str(error))
                return f"{self.settings.path} is held by {holder[1] if holder else 'another process'}"
            receive(self._root.cursor())
            self._users += 1
            return None

    def _open(self) -> duckdb.DuckDBPyConnection:
        file = self.file if self.file and (self.file.exists() or not self.read_only) else None
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
        config |= self.settings.config_options
        if not file:
            config["temp_directory"] = streams.spill_folder(self.folder)
        try:
            root = duckdb.connect(file or MEMORY, read_only=bool(file) and self.read_only, config=config)
        except duckdb.ConnectionException:
            # The calling program has the file open, and DuckDB shares it only on that program's terms.
            root = duckdb.connect(file or MEMORY)
        settings = _DEFAULTS | {"file_search_path": str(self.folder)} | self.settings.settings
        self.settings.load_extensions(root)
        for name, value in settings.items():
            root.execute(f"SET GLOBAL {quote(name)} = {string(value)}")
        for statement in self.settings.statements(self.folder, read_only=self.read_only):
            root.execute(statement)
        return root

    def in_little_memory(
        self, scan: Callable[[], T], width: int, *, bulk: int = 1, may_spill: bool = False, is_serial: bool = False
    ) -> T:
        """Runs a statement that only streams `width` columns. If they do not fit, it is run again as usual.

        To keep rows in order, DuckDB lets its readers run ahead of its writers by a quarter of `memory_limit`, and
        nothing else restrains them, nor its cache of what it writes to a table. That limit is the whole engine's, so
        it holds only while no other step is here. `scan` may not commit: a checkpoint with no room closes the database.

        `bulk` is that of the format which is written. `is_serial` is for very many small files: on several threads,
        DuckDB gives each one's rows their own buffers, and takes the square of their number to join them.
        """
        is_lowered = self._lower_limits(bulk * max(width, 12), may_spill=may_spill, is_serial=is_serial)
        try:
            return scan()
        except SqlpipeError as error:
            if not is_lowered or "Out of Memory" not in str(error.__cause__):
                raise
        finally:
            self._limits.lift()
        return scan()

    def trim_cache(self) -> None:
        """Only a lower limit makes DuckDB let go of what it has written."""
        self._lower_limits(4, may_spill=True)
        self._limits.lift()

    def _lower_limits(self, width: int, *, may_spill: bool, is_serial: bool = False) -> bool:
        root = self._root
        return root is not None and self._limits.lower(root, width, may_spill=may_spill, is_serial=is_serial)

    def release(self) -> None:
        if self.file:
            self.close()

    def close(self) -> None:
        with self._guard:
            if self._root and not self._users:
                self._root.close()
                self._root = None
                self.cache.clear()

    def create_schema(self, session: Session, table: Table) -> None:
        if table.schema not in (None, "main"):
            with self._guard:
                session.execute(f"CREATE SCHEMA IF NOT EXISTS {Table(table.schema or '', table.database)}")
