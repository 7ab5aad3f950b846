"""SQL Server as a target or a connection."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from sqlpipe.connections.base import Database
from sqlpipe.connections.duckdb import DuckDB, DuckDBSettings
from sqlpipe.connections.sqlserver.line import Line
from sqlpipe.connections.sqlserver.session import SqlServerSession
from sqlpipe.connections.sqlserver.settings import SqlServerSettings
from sqlpipe.spec.control import Control
from sqlpipe.spec.tables import Table, quote

_QUOTED_PART = re.compile(r'"(?:[^"]|"")*"|\[((?:[^\]]|\]\])+)\]')


class SqlServer(Database):
    Settings = SqlServerSettings
    settings: SqlServerSettings
    dialect = "tsql"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.engine = DuckDB("", DuckDBSettings(), self.folder)
        """Converts and checks rows on their way to a bulk copy."""

    @property
    def address(self) -> str:
        return f"sqlserver://{self.settings.server.removesuffix(',1433')}/{self.settings.database or ''}".lower()

    @property
    def schema(self) -> str:
        return self.settings.default_schema

    def table(self, name: str) -> Table:
        """Takes [brackets] as well as double quotes."""
        return super().table(
            _QUOTED_PART.sub(lambda part: quote(part[1].replace("]]", "]")) if part[1] else part[0], name)
        )

    def probe(self, control: Control) -> str:
        with self.session(control) as session:
            return f"{session.fetch('SELECT @@VERSION')[0][0].splitlines()[0].strip()} at {self.settings.server}"

    @contextmanager
    def session(self, control: Control) -> Iterator[SqlServerSession]:
        with closing(Line(self.settings, control)) as line:
            session = SqlServerSession(self, control, line)
            # A server may turn counts off for everyone, and the write path goes by them. It also quotes its names.
            session.execute("SET NOCOUNT OFF; SET QUOTED_IDENTIFIER ON")
            yield session

    def close(self) -> None:
        self.engine.close()
