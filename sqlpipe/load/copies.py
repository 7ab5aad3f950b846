"""A dataset as the source of a load."""

from dataclasses import replace
from pathlib import Path

from sqlpipe.connections.fetching import Fetch
from sqlpipe.connections.formats import Reject
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query, Session
from sqlpipe.load.arrivals import Arrivals
from sqlpipe.load.state import State, digest
from sqlpipe.load.strategies import DELETED_AT
from sqlpipe.load.watermark import Reading, Window
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.models import CopySource
from sqlpipe.spec.once import once
from sqlpipe.spec.tables import Column, Columns, find_column, pick_columns, quote
from sqlpipe.sql.statements import no_rows, nulls
from sqlpipe.sql.values import literal

_ASKING = ("path", "table", "filter", "params", "headers", "body", "records")
"""The keys that choose which of a service's records are read."""


class CopyReading(Reading):
    def __init__(
        self,
        reader: Reader,
        copy: CopySource,
        near: Session | None,
        to: Dataset | None = None,
        rejects: list[Reject] | None = None,
    ) -> None:
        if copy.cursor and copy.source.sample is not None:
            raise SqlpipeError("'sample' with a 'cursor' would move the checkpoint past rows that were never read")
        self.reader, self.copy, self.label = reader, copy, copy.source.label
        self._near, self._to = near, to
        self._arrivals: Arrivals | None = None
        self._chosen: list[Path] | None = None
        self._existing: Columns = ()
        self.rejects = [] if rejects is None else rejects
        if fetch := reader.fetch(copy.source, near):
            self.fetches, self.label = [fetch], self.label.partition("?")[0]
            if copy.rejects or copy.new_files:
                raise SqlpipeError(f"'rejects' and 'new_files' apply to files, and {self.label} is not that")
        if query := copy.source.query:
            self.site = digest([origin.place for origin in query.origins], query.values)
        if copy.rejects and copy.rejects.label in (self.label, to and to.label):
            raise SqlpipeError("'rejects' needs a place of its own")

    def begin(self, state: State, existing: Columns) -> bool:
        self._existing = existing
        reader, copy, source = self.reader, self.copy, self.copy.source
        if copy.new_files:
            home = reader.connections.files(source.connection)
            # One file may feed a destination several times over, from different parts of it.
            seen = state.files.setdefault(digest(home.address, source.sheet, source.range, source.records), {})
            # The files that are fetched to be told apart are the ones that this session then reads.
            self._near = reader.engine(self._near)
            self._arrivals = Arrivals(home, seen, self._near, reloads=bool(copy.unique_key or copy.replace_by))
            reader.format_of(source)
            self._chosen = self._arrivals.choose(home.require(source).files)
            if not self._chosen:
                return False
        # Opening the source is what finds its bad rows.
        if not self.fetches and self._query and copy.rejects and self.rejects:
            from sqlpipe.load import rejects

            rejects.keep(reader, self.rejects, copy.rejects)
        return True

    def fetched_cursor(self) -> tuple[Fetch, str] | None:
        cursor = self.copy.cursor or ""
        if cursor.lower() in map(str.lower, self.copy.add):
            return None
        return self.fetches[0], {new.lower(): old for old, new in self.copy.mapping.items()}.get(cursor.lower(), cursor)

    def has_columns(self, existing: Columns, *, joins: bool) -> bool:
        (fetch,), copy = self.fetches, self.copy
        kept = tuple(each for each in existing if not each.has_default and each.name != DELETED_AT.name)
        # Its declared columns may be only some, and lack those that the load needs.
        needed = {name.lower() for name in (*copy.unique_key, *copy.replace_by, *filter(None, [copy.cursor]))}
        declared = {name.lower() for name in copy.source.columns}
        if fetch.is_blank and not (declared and needed <= declared):
            self._query = Query(fetch.engine, no_rows(kept), inferred=True)
            return bool(kept)
        # A field that none of these records has is null in each.
        there = self._query.columns()
        if joins and (absent := [each for each in kept if not find_column(there, each.name)]):
            self._query = self._query.select(f"*, {nulls(absent)}")
        return True

    def confirm(self) -> None:
        if self._arrivals:
            self._arrivals.confirm()

    @once
    def _dataset(self) -> Query:
        source = self.copy.source
        if source.path and not self.fetches:
            query = self._files(source)
            if texts := self._bound_for_text(query):
                self.rejects.clear()
                return self._files(source.model_copy(update={"columns": source.columns | texts}))
            return query
        query = self.reader.dataset(source, self._near)
        return replace(query, inferred=True) if query.session.is_loose(query.sql) else query

    def _files(self, source: Dataset) -> Query:
        rejects = self.rejects if self.copy.rejects else None
        return self.reader.files(source, self._near, only=self._chosen, rejects=rejects)

    def _bound_for_text(self, query: Query) -> dict[str, str]:
        """Columns given a type by inference that land as text. Cast back, 2.5 below 1.25 would be '2.50'."""
        source, stated = self.copy.source, self._to.columns if self._to else {}
        if not (query.inferred and (stated or self._existing)) or source.header is False:
            return {}
        landing = (*self.reader.engine(query.session).hub_columns(stated), *self._existing)
        # Text would put the cursor 10 before 9.
        ordered = {name.lower() for name in (self.copy.cursor or "", *self.copy.latest_by)}
        declared, texts = set(map(str.lower, source.columns)), {}
        for column in query.columns():
            there = find_column(landing, self.copy.renamed(column.name))
            is_inferred = column.type != "VARCHAR" and column.name.lower() not in declared
            if is_inferred and there and there.type == "VARCHAR" and there.name.lower() not in ordered:
                texts[column.name] = there.type
        return texts

    @once
    def _query(self) -> Query:
        query = self._mapped(self._dataset)
        return self.reader.shape(query, self._to) if self._to else query

    @once
    def writer(self) -> str:
        return digest(self.identity)

    @property
    def identity(self) -> object:
        source, connections = self.copy.source, self.reader.connections
        grouping = {name.lower() for name in (*self.copy.unique_key, *self.copy.replace_by)}
        keyed = {name: value for name, value in self.copy.add.items() if name.lower() in grouping}
        if self.fetches:
            asked = {key: getattr(source, key) for key in _ASKING if key in source.model_fields_set}
            return self.fetches[0].service.address, repr(Dataset.model_construct(**asked)), keyed
        connection = connections.files(source.connection) if source.path else connections.database(source.connection)
        return connection.address, repr(source.path or source.query or source.table), keyed

    @property
    def definition(self) -> object:
        # An added value, such as the run's id, may differ each time without making old rows stale.
        return repr(self.copy.source), self.copy.mapping

    def _mapped(self, query: Query) -> Query:
        if not (self.copy.mapping or self.copy.add):
            return query
        columns = query.columns()
        renamed = dict(
            zip(pick_columns(columns, tuple(self.copy.mapping), "mapping"), self.copy.mapping.values(), strict=True)
        )
        fields = [(renamed.get(column, column.name), column.sql) for column in columns]
        fields += [(name, _constant(value, query.session)) for name, value in self.copy.add.items()]
        final = [name.lower() for name, _ in fields]
        given = (*self.copy.add, *renamed.values())
        if twice := [name for name in given if final.count(name.lower()) > 1]:
            raise SqlpipeError(f"'mapping' and 'add' give two columns named '{twice[0]}'")
        return query.select(", ".join(f"{sql} AS {quote(name)}" for name, sql in fields))

    @once
    def _columns(self) -> Columns:
        query, columns = self._query, self._query.columns()
        cursor = find_column(columns, self.copy.cursor or "")
        return tuple(query.session.as_cursor(query, column) if column is cursor else column for column in columns)

    def columns(self) -> Columns:
        return self._columns

    def rows(self, cursor: Column | None = None, window: Window | None = None) -> Query:
        if cursor is None or window is None:
            return self._query
        return self._query.select(rest=f"WHERE {window.condition(self._query.session, cursor.sql, cursor)}")

    def primary_key(self) -> tuple[str, ...]:
        if self.fetches:
            key = self.fetches[0].service.key
        else:
            session, table = self._dataset.session, self.copy.source.table
            key = session.primary_key(session.find(session.database.table(table))) if table else ()
        return tuple(map(self.copy.renamed, key))


def _constant(value: object, session: Session) -> str:
    sql = literal(value, session.dialect)
    return session.cast(sql, Column("", "VARCHAR")) if value is None or isinstance(value, str) else sql
