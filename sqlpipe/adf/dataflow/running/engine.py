"""The DuckDB session in which a flow's queries run, and the real sources behind them."""

import glob
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpipe.adf import databases, reading
from sqlpipe.adf.bindings import database_of
from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.ground import Ground, Rows
from sqlpipe.adf.dataflow.running import from_files
from sqlpipe.adf.dataflow.sources import Source
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.files import Place
from sqlpipe.adf.stores import ODATA, REST, Store
from sqlpipe.connections.base import Database
from sqlpipe.connections.duckdb import DuckDB
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query, Session
from sqlpipe.runner.context import Context
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlError, SqlpipeError, unsupported
from sqlpipe.spec.expressions import PathText
from sqlpipe.sql.statements import subquery

if TYPE_CHECKING:
    from sqlpipe.adf.dataflow.flow import Flow
    from sqlpipe.adf.dataflow.sinks import Sink

Endpoint = Store | Dataset


class Engine(Ground):
    # So that a step cannot hide a table of its name from a source's own query.
    prefix, reads, keeps = "_sqlpipe_", True, True

    def __init__(
        self,
        datasets: Mapping[str, Endpoint],
        reader: Reader,
        context: Context,
        *,
        counts_sources: bool = False,
        mends: bool = False,
    ) -> None:
        """If it `mends`, delimited files are taken to have bad rows."""
        self.mends = mends
        self.datasets, self.reader, self.context, self.counts_sources = datasets, reader, context, counts_sources
        # Where the flow has tables in a DuckDB file, their rows stay in the engine.
        homes = (self._database(each) for each in reversed(list(datasets.values())) if each.table or each.query)
        home = next((each for each in homes if isinstance(each, DuckDB)), None)
        self.session = reader.engine(reader.session(home) if home else None)
        self.near: Session = self.session
        """Where its queries run."""
        self.rows_kept: dict[Stream, int] = {}
        self.rows_read: dict[str, int] = {}
        """By the name of a source that was counted, and not kept."""
        self.afterwards: list[Callable[[], None]] = []
        """What sources do with their files once the flow has succeeded."""

    def _database(self, endpoint: Endpoint) -> Database | None:
        with suppress(SqlpipeError):
            if isinstance(endpoint, Store):
                return database_of(endpoint.connection, self.context)
            return self.reader.connections.database(endpoint.connection)
        return None

    def endpoint(self, step: str, settings: Mapping[str, Any]) -> Endpoint:
        """A step's dataset, with what the script adds to it."""
        if (found := self.datasets.get(step)) is None:
            raise SqlpipeError(f"'{step}' has no dataset", hint=f"Add '{step}' to 'datasets'.")
        if isinstance(found, Dataset):
            if settings.keys() - {"format"}:
                raise unsupported(f"setting '{min(settings.keys() - {'format'})}' in the script of a native dataset")
            return found
        given = {field: getattr(found, field) for field in found.model_fields_set}
        given = {"schema" if key == "schema_name" else key: value for key, value in given.items()}
        if str(settings.get("url")).startswith("?"):
            settings = {**settings, "url": found.url + settings["url"].replace("?", "&", "?" in found.url)}
        store = Store.parse(given | dict(settings))
        if store.dialect == ODATA:
            raise unsupported("an Azure table in a data flow, which ADF does not allow either,")
        if store.format != "delta":
            return store
        home = Place.of(store, self.context).home
        path = "/".join(filter(None, (each.strip("/") for each in (store.container, store.folder))))
        return Dataset(connection=home.name, path=PathText(f"./{path}/", glob.escape(f"./{path}/")), format="delta")

    def read(self, source: Source) -> Rows | None:
        endpoint = self.endpoint(source.name, source.settings)
        try:
            query = self._open(endpoint, source)
        except SqlpipeError as error:
            raise Mistake(error.message + f" ({error.place})" * bool(error.place), error.hint) from error
        if query is None:
            return Rows("(SELECT 1 WHERE FALSE) AS nothing", ())
        is_nameless = isinstance(endpoint, Store) and endpoint.format in ("csv", "excel") and not endpoint.header
        return self.stored(query, source)._replace(is_nameless=is_nameless, is_sheet=endpoint.format == "excel")

    def stored(self, query: Query, source: Source) -> Rows:
        """A source's rows, brought to where the flow runs."""
        query = databases.in_duckdb(query, self.reader, self.session)
        return Rows(subquery(query.sql, "stored"), query.columns())

    def query(self, sql: str) -> Query:
        """Of a SELECT that the flow has written."""
        return Query(self.session, sql)

    def read_files(self, place: Place, files: list[Path], source: Source) -> Query | None:
        """None leaves them to DuckDB."""
        return None

    def write_files(self, sink: "Sink", store: Store, flow: "Flow") -> int | None:
        """None leaves them to DuckDB."""
        return None

    def _open(self, endpoint: Endpoint, source: Source) -> Query | None:
        if isinstance(endpoint, Dataset):
            return self._native(endpoint, source)
        if endpoint.format == REST:
            place = reading.place_of(endpoint, self.reader, self.context)
            answers = reading.rows(place, self.session, place.require())
            return answers and Query(self.session, f"SELECT answer AS body FROM {subquery(answers.sql, 'answer')}")
        if endpoint.format:
            return from_files.rows(endpoint, source, self)
        return databases.rows(endpoint, self.reader, self.context, self.near)

    def _native(self, dataset: Dataset, source: Source) -> Query | None:
        if source.wildcards or source.is_file_list or source.move or source.purges:
            raise unsupported("choosing, moving or deleting files in the script of a native dataset")
        if not dataset.path:
            return self.reader.dataset(dataset, self.near)
        if source.may_have_no_files and not self.reader.connections.files(dataset.connection).match(dataset).files:
            return None
        # Left to be inferred, text such as 1.50 would come back as 1.5.
        texts = {name: "text" for name, kind in source.declared.items() if kind == types.STRING}
        stated = {"columns": texts | dataset.columns} if self.reader.format_of(dataset)[0].sets_rows_aside else {}
        more = stated | ({"file_column": source.file_column} if source.file_column else {})
        return self.reader.dataset(dataset.model_copy(update=more), self.near)

    def constant(self, sql: str) -> list[tuple[Any, ...]]:
        try:
            return self.session.fetch(sql)
        except SqlError as error:
            raise Mistake(error.message) from error

    def look(self, sql: str) -> list[tuple[Any, ...]] | None:
        return self.near.fetch(self.query(sql).sql)

    def keep(self, stream: Stream, sql: str) -> None:
        self.rows_kept[stream] = self.session.execute(f"CREATE TEMPORARY TABLE {stream.alias} AS {sql}")

    def binds(self, sql: str) -> bool:
        with suppress(SqlError):
            return bool(self.session.describe(sql))
        return False
