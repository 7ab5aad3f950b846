"""A Spark cluster."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlpipe.connections.base import Database
from sqlpipe.connections.duckdb import DuckDB, DuckDBSettings
from sqlpipe.connections.spark.line import Line
from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.connections.spark.settings import SparkSettings
from sqlpipe.spec.control import Control
from sqlpipe.sql.spark_types import backticked

_FIXED = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    # Or else ${env:NAME} in a value would be replaced.
    "spark.sql.variable.substitute": "false",
    # Or else the folder id=007 would be read as 7.
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "hive.exec.dynamic.partition.mode": "nonstrict",
}


class Spark(Database):
    Settings = SparkSettings
    settings: SparkSettings
    dialect = "spark"

    def __init__(self, name: str, settings: Any, folder: Path, *, read_only: bool = False) -> None:
        super().__init__(name, settings, folder, read_only=read_only)
        self.engine = DuckDB("", DuckDBSettings(), folder)
        """Gives rows from elsewhere the types that Spark has."""

    @property
    def address(self) -> str:
        return f"spark:{self.settings.server}/{self.settings.catalog or ''}"

    @property
    def schema(self) -> str:
        return self.settings.default_schema

    def probe(self, control: Control) -> str:
        if not self.settings.url and (programs := self.settings.found(self.folder)):
            return programs
        with self.session(control) as session:
            return f"Spark {session.line.call(lambda: session.line.spark.version, control)} at {self.settings.server}"

    def open(self, control: Control, *, as_it_comes: bool = False) -> Line:
        """A new line, for the caller to close. `as_it_comes` leaves the cluster's own settings, for users' programs."""
        of_new_tables = {"spark.sql.sources.default": self.settings.format} if self.settings.format else {}
        line = Line(self.settings, control, {} if as_it_comes else _FIXED | of_new_tables)
        try:
            if self.settings.catalog:
                line.send(f"SET CATALOG {backticked(self.settings.catalog)}", control)
        except BaseException:
            line.close()
            raise
        return line

    @contextmanager
    def session(self, control: Control) -> Iterator[SparkSession]:
        """Always a new one, since a session remembers which files each table had."""
        with closing(self.open(control)) as line:
            session = SparkSession(self, control, line)
            try:
                session.enter_schema()
                yield session
            finally:
                session.tidy()

    def close(self) -> None:
        self.engine.close()
