"""A database on a MySQL or MariaDB server."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from sqlpipe.connections.base import Database
from sqlpipe.connections.duckdb import DuckDB, DuckDBSettings
from sqlpipe.connections.mysql.line import Line
from sqlpipe.connections.mysql.session import MySQLSession
from sqlpipe.connections.mysql.settings import MySQLSettings
from sqlpipe.spec.control import Control


class MySQL(Database):
    Settings = MySQLSettings
    settings: MySQLSettings
    dialect = "mysql"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.engine = DuckDB("", DuckDBSettings(), self.folder)
        """Spells and checks rows on their way to the server."""

    @property
    def address(self) -> str:
        return f"mysql:{self.settings.server}/{self.settings.database}"

    @property
    def schema(self) -> str:
        return self.settings.database

    def probe(self, control: Control) -> str:
        with self.session(control) as session:
            version, user = session.fetch("SELECT VERSION(), CURRENT_USER()")[0]
        return f"MySQL {version} at {self.address.partition(':')[2]}, as {user}"

    @contextmanager
    def session(self, control: Control) -> Iterator[MySQLSession]:
        with closing(Line(self.settings, self.folder, control)) as line:
            session = MySQLSession(self, control, line)
            # By default, reading a table in order to write another locks its rows against their own writers.
            session.execute(f"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED{', READ ONLY' * self.read_only}")
            yield session

    def close(self) -> None:
        self.engine.close()
