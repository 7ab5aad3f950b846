"""A flow's queries, transpiled and run on Spark. DuckDB still works out its constants."""

from collections.abc import Mapping
from pathlib import Path

from sqlpipe.adf.dataflow.flow import Flow
from sqlpipe.adf.dataflow.ground import Rows
from sqlpipe.adf.dataflow.running import cluster_files
from sqlpipe.adf.dataflow.running.engine import Endpoint, Engine
from sqlpipe.adf.dataflow.sinks import Sink
from sqlpipe.adf.dataflow.sources import Source
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.files import Place
from sqlpipe.adf.stores import Store
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query
from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import Refused, SqlpipeError
from sqlpipe.spec.tables import Table
from sqlpipe.sql import transpile
from sqlpipe.sql.statements import subquery

_WAY_OUT = "Write it another way, or give the activity 'engine: duckdb' to compute it on this machine."


class Cluster(Engine):
    near: SparkSession

    def __init__(
        self, datasets: Mapping[str, Endpoint], reader: Reader, context: Context, *, counts_sources: bool, mends: bool
    ) -> None:
        """Sources are counted where they are, since to keep them would be to copy them."""
        super().__init__(datasets, reader, context, mends=mends)
        homes = (self._database(each) for each in reversed(list(datasets.values())) if each.table or each.query)
        session = reader.session(
            next((each for each in homes if each and each.dialect == "spark"), reader.connections.database())
        )
        assert isinstance(session, SparkSession)
        self.near, self._counts, self._beside = session, counts_sources, session.database.table("_")
        self._transpiler = transpile.Transpiler("spark", lambda table: transpile.Source(table, None))

    def query(self, sql: str) -> Query:
        try:
            return Query(self.near, self._transpiler.translate(sql).statements[0])
        except (transpile.Untranslatable, Refused) as error:
            reasons = "; ".join(each.message for each in Refused(error).problems)
            raise SqlpipeError(f"the flow's SQL is refused: {reasons}", hint=_WAY_OUT) from error

    def _declare(self, table: Table, sql: str) -> Rows:
        columns = self.near.describe(sql)
        self._transpiler.declare(table, transpile.Source(f"(\n{sql}\n)", columns))
        return Rows(f"{table} AS stored", columns)

    def stored(self, query: Query, source: Source) -> Rows:
        sql = self.near.imported(query, self._beside)
        if self._counts:
            self.rows_read[source.name] = self.near.count(subquery(sql))
        return self._declare(Table(f"_sqlpipe_source_{source.name}"), sql)

    def read_files(self, place: Place, files: list[Path], source: Source) -> Query | None:
        return cluster_files.rows(place, files, source, self.near)

    def keep(self, stream: Stream, sql: str) -> None:
        """Under plain names, which every format allows."""
        columns = (rows := self.query(sql)).columns()
        plain = rows.select(", ".join(f"{each.sql} AS c{at}" for at, each in enumerate(columns)))
        self.rows_kept[stream] = self.near.create_as(
            table := self.near.scratch("_sqlpipe_kept", self._beside), plain.sql
        )
        fields = ", ".join(f"c{at} AS {each.sql}" for at, each in enumerate(columns))
        self._declare(Table.parse(stream.alias), f"SELECT {fields} FROM {table}")

    def write_files(self, sink: Sink, store: Store, flow: Flow) -> int | None:
        return cluster_files.write(sink, store, flow, self)

    def binds(self, sql: str) -> bool:
        try:
            return bool(self._transpiler.translate(sql))
        except SqlpipeError:
            return False
