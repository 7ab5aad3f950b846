"""A dataset as the source of a load."""

from dataclasses import replace
from functools import cached_property

from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query, Session
from sqlpipe.load.state import digest
from sqlpipe.load.watermark import Reading, Window
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.models import CopySource
from sqlpipe.spec.tables import Column, Columns, find_column, pick_columns, quote
from sqlpipe.sql.values import literal


class CopyReading(Reading):
    def __init__(self, reader: Reader, copy: CopySource, near: Session | None, to: Dataset | None = None) -> None:
        if copy.cursor and copy.source.sample is not None:
            raise SqlpipeError("'sample' with a 'cursor' would move the checkpoint past rows that were never read")
        self.reader, self.copy, self.label = reader, copy, copy.source.label
        self._dataset = reader.dataset(copy.source, near)
        if self._dataset.session.is_loose(self._dataset.sql):
            self._dataset = replace(self._dataset, inferred=True)
        self._query = self._mapped(self._dataset)
        if query := copy.source.query:
            self.site = digest([origin.place for origin in query.origins], query.values)
        if to:
            self._query = reader.shape(self._query, to)

    @cached_property
    def writer(self) -> str:  # type: ignore[override]
        return digest(self.identity)

    @property
    def identity(self) -> object:
        source, connections = self.copy.source, self.reader.connections
        connection = connections.files(source.connection) if source.path else connections.database(source.connection)
        grouping = {name.lower() for name in (*self.copy.unique_key, *self.copy.replace_by)}
        keyed = {name: value for name, value in self.copy.add.items() if name.lower() in grouping}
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
        if twice := [
            name
            for name, _ in fields[len(columns) :] + [(new, "") for new in renamed.values()]
            if final.count(name.lower()) > 1
        ]:
            raise SqlpipeError(f"'mapping' and 'add' give two columns named '{twice[0]}'")
        return query.select(", ".join(f"{sql} AS {quote(name)}" for name, sql in fields))

    @cached_property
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
        session, table = self._dataset.session, self.copy.source.table
        key = session.primary_key(session.find(session.database.table(table))) if table else ()
        renames = {old.lower(): new for old, new in self.copy.mapping.items()}
        return tuple(renames.get(name.lower(), name) for name in key)


def _constant(value: object, session: Session) -> str:
    sql = literal(value, session.dialect)
    return session.cast(sql, Column("", "VARCHAR")) if value is None or isinstance(value, str) else sql
