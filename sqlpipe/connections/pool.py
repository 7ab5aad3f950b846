"""A target's connections by name, each made when it is first needed."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sqlpipe.connections.base import Connection, Database
from sqlpipe.connections.duckdb import DuckDB, DuckDBSettings
from sqlpipe.connections.files import Files, FilesSettings
from sqlpipe.connections.services import Service
from sqlpipe.connections.session import Session
from sqlpipe.spec.base import Spec, fields_by_key
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import TARGET
from sqlpipe.spec.errors import SqlpipeError, unknown
from sqlpipe.spec.once import once
from sqlpipe.spec.protocols import ConnectionEntry
from sqlpipe.spec.registry import Registry
from sqlpipe.spec.secrets import Secrets

CONNECTIONS: Registry[type[Connection]] = Registry(
    "connection type",
    "sqlpipe.connections",
    {
        "azure_table": "sqlpipe.connections.azure_table.tables:AzureTable [azure-table]",
        "databricks": "sqlpipe.connections.databricks:Databricks [databricks]",
        "duckdb": "sqlpipe.connections.duckdb:DuckDB",
        "files": "sqlpipe.connections.files:Files",
        "key_vault": "sqlpipe.connections.key_vault:KeyVault [key-vault]",
        "mongodb": "sqlpipe.connections.mongodb.service:MongoDB [mongodb]",
        "mysql": "sqlpipe.connections.mysql.database:MySQL [mysql]",
        "oracle": "sqlpipe.connections.oracle.database:Oracle [oracle]",
        "postgres": "sqlpipe.connections.postgres.database:Postgres [postgres]",
        "programs": "sqlpipe.connections.programs:Programs",
        "rest": "sqlpipe.connections.rest.api:Rest",
        "spark": "sqlpipe.connections.spark.database:Spark [spark]",
        "sqlite": "sqlpipe.connections.sqlite.database:SQLite",
        "sqlserver": "sqlpipe.connections.sqlserver.database:SqlServer [sqlserver]",
    },
)


def connection_of(entry: ConnectionEntry, folder: Path, secrets: Secrets, *, read_only: bool = False) -> Connection:
    kind = CONNECTIONS.load(entry.type, entry.place and entry.place / "type")
    settings = _less_foreign_keys(entry.settings(), kind.Settings) if entry.is_dbt else entry.settings()
    made = kind(entry.name, kind.Settings.parse(settings, entry.place), folder, read_only=read_only)
    made.secrets = secrets
    return made


def _less_foreign_keys(settings: Mapping[str, Any], spec: type[Spec]) -> dict[str, Any]:
    """A key that is nearly a real one stays, to be refused as a slip."""
    known = (*fields_by_key(spec), *spec.synonyms, *spec.unsupported_keys)
    return {key: value for key, value in settings.items() if key in known or get_close_matches(key, known, 1, 0.75)}


class Connections:
    def __init__(
        self,
        entries: Mapping[str, ConnectionEntry],
        folder: Path,
        secrets: Secrets,
        dialect: str = "duckdb",
        *,
        read_only: bool = False,
        exact_text: bool = True,
    ) -> None:
        self.entries, self.folder, self.secrets, self.read_only = entries, folder, secrets, read_only
        self.dialect = dialect
        """The one that the project's SQL is written in."""
        self.exact_text = exact_text
        """Whether transpiled SQL compares and sorts text as DuckDB does, whatever the database's collation."""
        self._made: dict[str, Connection] = {"": Files("", FilesSettings(), folder)}
        self._deployed: set[str] = set()
        self._waiting = 0
        self._guard = threading.Lock()

    @once
    def engine(self) -> DuckDB:
        """Works on files, so that they need not hold the target."""
        # All that it stores is a paged load's pages, which are read once.
        return DuckDB("", DuckDBSettings(settings={"force_compression": "uncompressed"} | self._limits()), self.folder)

    def _limits(self) -> dict[str, str]:
        """Those of a DuckDB target. Files need no target, so a faulty one fails only the steps that use it."""
        entry = self.entries.get(TARGET)
        if entry and entry.type == "duckdb" and not (entry.asks_vault and self.read_only):
            with suppress(SqlpipeError):
                if isinstance(target := self[TARGET], DuckDB):
                    return target.settings.limits
        return {}

    def __getitem__(self, name: str) -> Connection:
        with self._guard:
            if name not in self._made:
                if (entry := self.entries.get(name)) is None:
                    raise unknown("connection", name, self.entries)
                self._made[name] = connection_of(entry, self.folder, self.secrets, read_only=self.read_only)
            return self._made[name]

    def add(self, entry: ConnectionEntry) -> str:
        """Adds a connection that no profile names."""
        with self._guard:
            self.entries = {**self.entries, entry.name: entry}
        return entry.name

    def database(self, name: str | None = None) -> Database:
        connection = self[name or TARGET]
        if not isinstance(connection, Database):
            place = connection.place if isinstance(connection, Service) else "path"
            hint = f"Read it as a dataset with a '{place}'."
            raise SqlpipeError(f"connection '{name}' runs no SQL", hint=hint)
        return connection

    def service(self, name: str | None) -> Service | None:
        """The connection, if it is one that has neither SQL nor files."""
        return connection if name and isinstance(connection := self[name], Service) else None

    def files(self, name: str | None) -> Files:
        connection = self[name or ""]
        if not isinstance(connection, Files):
            raise SqlpipeError(f"connection '{name}' holds no files", hint="Give a 'table' in place of a path.")
        return connection

    @contextmanager
    def session(self, database: Database, control: Control) -> Iterator[Session]:
        try:
            with database.session(control) as session:
                self._deploy(session)
                yield session
        finally:
            if self._waiting:
                database.release()

    def _deploy(self, session: Session) -> None:
        """Applies a connection's T-SQL `scripts` before it is first used."""
        scripts = getattr(session.database.settings, "scripts", ())
        if scripts and not self.read_only and session.database.name not in self._deployed:
            from sqlpipe.connections.tsql.deployment import deploy

            deploy(session, self.folder, scripts)
            self._deployed.add(session.database.name)

    @contextmanager
    def idle(self) -> Iterator[None]:
        """Around a wait on something else: other processes may use the databases meanwhile."""
        with self._guard:
            self._waiting += 1
        try:
            self.release()
            yield
        finally:
            with self._guard:
                self._waiting -= 1

    def release(self) -> None:
        self._deployed.clear()
        self.let_go()

    def let_go(self) -> None:
        """Frees for other processes what no step is using at this moment."""
        for connection in list(self._made.values()):
            connection.release()

    def close(self) -> None:
        for connection in filter(None, (*self._made.values(), vars(self).get("engine"))):
            connection.close()
