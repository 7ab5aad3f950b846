"""A Copy's rows: read, added to, mapped and converted. Those that it skips are kept here."""

from pathlib import Path
from typing import Any

from sqlpipe.adf import databases, reading
from sqlpipe.adf.copying import conversions, mappings
from sqlpipe.adf.copying.mappings import Selection
from sqlpipe.adf.copying.settings import Settings
from sqlpipe.adf.services import collections, entities
from sqlpipe.adf.stores import MONGODB, RECORDS
from sqlpipe.connections.formats import Reject
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query, Session
from sqlpipe.runner.context import Context
from sqlpipe.spec.tables import Column, Columns, find_column, pick_columns, quote
from sqlpipe.sql.statements import names
from sqlpipe.sql.values import plain_text, string


class Source:
    def __init__(self, copy: Settings, reader: Reader, context: Context) -> None:
        self.copy, self.reader, self.context = copy, reader, context
        self.mapped = mappings.Mapped.parse(mappings.columns_of(copy.translator)) if copy.translator else copy
        if copy.source.dialect == MONGODB:
            self.mapped = collections.unwrapped(self.mapped)
        self.place = reading.place_of(copy.source, reader, context) if copy.source.format else None
        self.files = self.place.require() if self.place else []
        self.rejects: list[Reject] | None = [] if copy.skip_bad_rows else None

    def select(self, files: list[Path], near: Session, sink: Columns | None = None) -> Selection | None:
        """None if there are no files, or only empty ones."""
        add = self.copy.add
        added = add if isinstance(add, dict) else {each.get("name", ""): each.get("value") for each in add}
        if self.place:
            engine, has_paths = self.reader.engine(near), "$$FILEPATH" in added.values()
            query = reading.rows(self.place, engine, files, with_paths=has_paths, rejects=self.rejects)
            if not query and added and self.copy.source.format == "json":
                query = reading.bare_rows(self.place, engine, files)
        elif self.copy.source.dialect in RECORDS:
            mapped = (pair.source for pair in self.mapped.columns if pair.source and pair.source not in added)
            query = entities.rows(self.copy.source, self.reader, self.context, mapped)
        else:
            query = databases.rows(self.copy.source, self.reader, self.context, near)
        if query and added:
            columns = tuple(column for column in query.columns() if column.name != reading.PATH_COLUMN)
            more = (f"{_added(value, columns, query.session)} AS {quote(name)}" for name, value in added.items())
            query = query.select(", ".join([*(column.sql for column in columns), *more]))
        return mappings.select(query, self.mapped, sink) if query else None

    def in_duckdb(self, query: Query) -> Query:
        return databases.in_duckdb(query, self.reader)

    def converted(self, selection: Selection, sink: Columns | None = None) -> Query:
        """In the types of the sink's columns or, where it has none, those that the mappings state."""
        query, values, faults = selection.query, {}, {}
        columns = query.columns()
        for column in columns:
            pair, there = selection.pairs.get(column.name), find_column(sink or (), column.name)
            kind = there.type if there else conversions.stated_type(column, pair)
            if kind == column.type or (there and "VARCHAR" not in (kind, column.type)):
                continue
            values[column] = conversions.converted(column, kind, pair, self.mapped)
            if kind != "VARCHAR":
                text = f"CAST({column.sql} AS VARCHAR)"
                complaint = f"{string(f'column {column.sql}: ')} || {text} || {string(f' cannot be read as {kind}')}"
                faults[column] = f"CASE WHEN trim({text}) <> '' THEN {complaint} END"
        if not values:
            return query
        query = self.in_duckdb(query)
        if faults and self.rejects is not None:
            reason = f"coalesce({', '.join(f'if({values[each]} IS NULL, {faults[each]}, NULL)' for each in faults)})"
            query = self.skipping(query, reason, columns)
        values |= {column: f"coalesce({values[column]}, error({fault}))" for column, fault in faults.items()}
        return query.select(", ".join(f"{values.get(column, column.sql)} AS {column.sql}" for column in columns))

    def nested(self, query: Query, selection: Selection) -> Query:
        """For a sink of documents: the columns that are mapped to paths become objects."""
        has_paths = any(pair.to_path for pair in selection.pairs.values())
        return mappings.nested(self.in_duckdb(query), selection.pairs) if has_paths else query

    def skipping(self, query: Query, reason: str, columns: Columns) -> Query:
        """These columns of the rows for which the SQL `reason` is NULL. The others are set aside."""
        assert self.rejects is not None
        judged = query.select(f"{reason} AS _sqlpipe_reason, {names(columns)}")
        for why, *cells in query.session.fetch(judged.select(rest="WHERE _sqlpipe_reason IS NOT NULL").sql):
            self.rejects.append(Reject("", len(self.rejects), why, ",".join(map(plain_text, cells))))
        return judged.select(names(columns), "WHERE _sqlpipe_reason IS NULL")


def _added(value: Any, columns: Columns, session: Session) -> str:
    text = plain_text(value)
    if text.startswith("$$COLUMN:"):
        return pick_columns(columns, (text.removeprefix("$$COLUMN:"),), "additional")[0].sql
    return reading.PATH_COLUMN if text == "$$FILEPATH" else session.constant(text, Column("", "VARCHAR"))
