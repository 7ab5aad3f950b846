"""Copy. Rows reach a table through the one write path, and a file through the native formats."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from sqlpipe.adf import conversions, databases, mappings, sinks
from sqlpipe.adf.activities.files import Log
from sqlpipe.adf.files import PATH_COLUMN, Place
from sqlpipe.adf.scope import guid
from sqlpipe.adf.stores import StoreField, database_of, is_sandbox
from sqlpipe.connections.formats import Reject
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query, Session
from sqlpipe.load.tables import TableDestination
from sqlpipe.load.watermark import Reading, Window
from sqlpipe.load.write import load
from sqlpipe.runner.activities import Action, Statement
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Names, Spec, Text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.tables import Column, Columns, Table, find_column, pick_columns, quote
from sqlpipe.spec.writes import AUTO_KEY, Write
from sqlpipe.sql.statements import any_of, names
from sqlpipe.sql.values import plain_text, string


class Procedure(Spec):
    """A sink that gets the rows as a table-valued parameter."""

    name: Text
    table_type: Text
    table_parameter: Text | None = None
    arguments: dict[str, Any] = {}


class Copy(Action, mappings.Mapped):
    outputs = None

    source: StoreField = Field(alias="from")
    to: StoreField
    add: dict[Text, Any] | list[dict[str, Any]] = {}
    translator: Any = None
    """ADF's own form of the mappings, for when an expression makes them."""
    before: Text | None = None
    create: bool = False
    unique_key: Names = ()
    procedure: Procedure | None = None
    skip_bad_rows: bool = False
    log: Log | None = None

    def run(self, context: Context) -> dict[str, Any]:
        started = time.monotonic()
        with context.reader() as reader:
            output = _Copying(self, reader, context).run()
        context.result.rows = output.get("rowsCopied")
        seconds = time.monotonic() - started
        timing = {"copyDuration": round(seconds), "throughput": round(output.get("dataRead", 0) / 1024 / seconds, 3)}
        return (
            output | timing | {"errors": [], "executionDetails": [{"status": "Succeeded", "duration": round(seconds)}]}
        )

    def statements(self, context: Context) -> Iterator[Statement]:
        if text := databases.text_of(self.source):
            yield context.path, databases.shown(text, self.source.dialect)
        if self.before:
            yield context.path, self.before


class _Rows(Reading):
    """A query that is read whole, and so has no checkpoint."""

    writer = label = ""
    identity = definition = None

    def __init__(self, query: Query) -> None:
        self._query = query

    def columns(self) -> Columns:
        return self._query.columns()

    def rows(self, cursor: Column | None = None, window: Window | None = None) -> Query:
        return self._query


class _Copying:
    def __init__(self, copy: Copy, reader: Reader, context: Context) -> None:
        self.copy, self.reader, self.context = copy, reader, context
        self.mapped = mappings.Mapped.parse(mappings.columns_of(copy.translator)) if copy.translator else copy
        self.added = copy.add if isinstance(copy.add, dict) else {each["name"]: each.get("value") for each in copy.add}
        self.place = Place.of(copy.source, context) if copy.source.format else None
        self.files = self.place.require() if self.place else []
        self.engine = reader.engine()
        self.rejects: list[Reject] | None = [] if copy.skip_bad_rows else None

    def run(self) -> dict[str, Any]:
        copy = self.copy
        output: dict[str, Any] = {"dataRead": sum(file.stat().st_size for file in self.files), "dataWritten": 0}
        output |= {"filesRead": len(self.files)} if self.place else {}
        output |= self._to_files() if copy.to.format else {"rowsCopied": self._to_table()}
        skipped = list(dict.fromkeys(self.rejects or ()))
        if "rowsCopied" in output:
            output["rowsRead"] = output["rowsCopied"] + len(skipped)
        if copy.skip_bad_rows:
            output["rowsSkipped"] = len(skipped)
        if skipped:
            self.context.control.notice(f"{len(skipped):,} rows were skipped, the first because {skipped[0].reason}")
        if skipped and copy.log:
            lines = (("Warning", "TabularRowSkip", each.text, each.reason) for each in skipped)
            output["logFilePath"] = copy.log.write(
                ("Level", "OperationName", "OperationItem", "Message"), lines, self.context
            )
        for file in self.files if copy.source.delete_after else ():
            file.unlink()
        return output

    def _to_files(self) -> dict[str, int]:
        copy, place, counts = self.copy, self.place, {}
        sink = sinks.FileSink(Place.of(copy.to, self.context), guid(self.context.load_id))
        with sink.publishing():
            if place and "binary" in (copy.source.format, copy.to.format):
                for content, name in (each for file in self.files for each in sinks.contents(place, file)):
                    sink.copy(content, name, self.context.control)
            else:
                counts["rowsCopied"] = sum(self._to_file(sink, files, name) for files, name in self._batches(sink))
        if copy.source.delete_after and set(sink.files) & set(self.files):
            raise SqlpipeError("the source is also the sink, so it was not deleted")
        return counts | {"filesWritten": len(sink.files), "dataWritten": sink.bytes_written}

    def _batches(self, sink: sinks.FileSink) -> list[tuple[list[Path], str | None]]:
        """The source files of each file to write, and the name that it takes after."""
        source = self.copy.source
        if self.place is None:
            table = None if databases.text_of(source) else source.table_in(database_of(source.connection, self.context))
            return [([], table and f"{table.label}.rows")]  # type: ignore[list-item]
        if sink.merges:
            return [(self.files, None)] if self.files else []
        return [([file], str(file.relative_to(self.place.base)).removesuffix(".gz")) for file in self.files]

    def _to_file(self, sink: sinks.FileSink, files: list[Path], name: str | None) -> int:
        kind, selection = self.copy.to.format, self._selected(files, self.engine, None)
        query, pairs = selection.query, selection.pairs
        if kind == "csv":
            columns = query.columns()
            fields = [conversions.written(column, pairs.get(column.name), self.mapped) for column in columns]
            if fields != [column.sql for column in columns]:
                query = self._here(query).select(
                    ", ".join(f"{sql} AS {column.sql}" for sql, column in zip(fields, columns, strict=True))
                )
        else:
            query = self._converted(query, self._interim(pairs), pairs)
        if kind == "json" and any(pair.to_path for pair in pairs.values()):
            query = mappings.nested(self._here(query), pairs)
        return sink.write(query, self.reader.engine(query.session), name)

    def _to_table(self) -> int:
        copy, context = self.copy, self.context
        session = self.reader.session(database_of(copy.to.connection, context))
        if self.place and not self.files:
            self._before()
            return 0
        if copy.procedure:
            return self._to_procedure(copy.procedure, session)
        table = session.find(copy.to.table_in(session.database))
        # The source is opened first, so that a missing one does not leave the sink emptied.
        selection = self._selected(self.files, session, session.columns(table))
        is_made_for_them = (
            session.columns(table) is None and not copy.create and is_sandbox(session.database.name, context)
        )
        if is_made_for_them:
            context.control.notice(f"made the table {table.label} in the sandbox, from the source's columns")
            session.create_schema(table)
            session.create(
                table, self._converted(selection.query, self._interim(selection.pairs), selection.pairs).columns()
            )
        self._before()
        if (sink := session.columns(table)) is None and not copy.create:
            raise databases.missing_table(table.label, session)
        key = (
            session.primary_key(table)
            if copy.unique_key == AUTO_KEY or (copy.skip_bad_rows and not copy.unique_key)
            else copy.unique_key
        )
        if copy.unique_key and not key:
            raise SqlpipeError(f"an upsert with no keys needs a primary key, and {table.label} has none")
        wanted = (
            self._interim(selection.pairs) if sink is None else {column.name.lower(): column.type for column in sink}
        )
        query = self._converted(selection.query, wanted, selection.pairs)
        if key and not copy.unique_key:
            query, key = self._without_known_keys(query, session, table, key), ()
        write = Write.parse(
            {
                "mode": "merge" if key else "append",
                "unique_key": key,
                "schema_change": "convert",
                "null_keys_match": False,
            }
        )
        counts = load(lambda *_: _Rows(query), TableDestination(session, table), write, context.load_id)
        return counts.rows_read

    def _before(self) -> None:
        if self.copy.before:
            databases.execute(self.copy.to.connection, SqlText(self.copy.before), self.copy.to.dialect, self.context)

    def _to_procedure(self, procedure: Procedure, session: Session) -> int:
        """The rows wait in a table of their own, from which the procedure's parameter is filled."""
        query = self._selected(self.files, session, None).query
        stage = Table(f"_sqlpipe_stage_{self.context.load_id}", "dbo")
        self._before()
        session.create_schema(stage)
        session.discard(stage)
        try:
            rows = session.receive(stage, query)
            call = databases.call(procedure.name, procedure.arguments, "tsql")
            parameter = procedure.table_parameter or self.copy.to.table_in(session.database).name
            columns = ", ".join(f"[{column.name.replace(']', ']]')}]" for column in query.columns())
            filling = f"DECLARE @rows {procedure.table_type};\n"
            filling += f"INSERT INTO @rows ({columns}) SELECT * FROM dbo.[{stage.name}];\n"
            passing = f"{', ' * bool(procedure.arguments)}@{parameter.lstrip('@')} = @rows"
            databases.execute(self.copy.to.connection, SqlText.join(filling, call, passing), "tsql", self.context)
        finally:
            with session.tidying():
                session.discard(stage)
        return rows

    def _selected(self, files: list[Path], near: Session, sink: Columns | None) -> mappings.Selection:
        has_paths = "$$FILEPATH" in self.added.values()
        if self.place:
            query = self.place.rows(self.reader.engine(near), files, with_paths=has_paths, rejects=self.rejects)
        else:
            query = databases.rows(self.copy.source, self.reader, self.context, near)
        if self.added:
            columns = tuple(column for column in query.columns() if column.name != PATH_COLUMN)
            more = (f"{_added(value, columns, query.session)} AS {quote(name)}" for name, value in self.added.items())
            query = query.select(", ".join([names(columns), *more]))
        return mappings.select(query, self.mapped, sink)

    def _interim(self, pairs: dict[str, mappings.Pair]) -> dict[str, str]:
        stated = {
            name.lower(): conversions.INTERIM_TYPES.get((pair.type or "").lower()) for name, pair in pairs.items()
        }
        return {name: kind for name, kind in stated.items() if kind}

    def _here(self, query: Query) -> Query:
        return databases.in_duckdb(query, self.reader)

    def _converted(self, query: Query, wanted: dict[str, str], pairs: dict[str, mappings.Pair]) -> Query:
        columns = query.columns()
        kinds = {
            column: kind
            for column in columns
            if column.type == "VARCHAR" and (kind := wanted.get(column.name.lower(), "VARCHAR")) != "VARCHAR"
        }
        if not kinds:
            return query
        query = self._here(query)
        values = {
            column: conversions.parsed(column, kind, pairs.get(column.name), self.mapped)
            for column, kind in kinds.items()
        }
        complaints = {
            column: f"{string(f'column {column.sql}: ')} || {column.sql} || {string(f' cannot be read as {kind}')}"
            for column, kind in kinds.items()
        }
        is_blank = {column: f"coalesce(trim({column.sql}), '') = ''" for column in kinds}
        if self.rejects is not None:
            faults = {column: f"({values[column]} IS NULL AND NOT {is_blank[column]})" for column in kinds}
            reason = "CASE " + " ".join(f"WHEN {faults[column]} THEN {complaints[column]}" for column in kinds) + " END"
            self._skip(query.select(f"{reason}, {names(columns)}", f"WHERE {any_of(faults.values())}"))
            query = query.select(rest=f"WHERE NOT {any_of(faults.values())}")
        errors = {column: f"CASE WHEN NOT {is_blank[column]} THEN error({complaints[column]}) END" for column in kinds}
        checked = {column: f"coalesce({values[column]}, {errors[column]})" for column in kinds}
        return query.select(", ".join(f"{checked.get(column, column.sql)} AS {column.sql}" for column in columns))

    def _without_known_keys(self, query: Query, session: Session, table: Table, key: tuple[str, ...]) -> Query:
        """Of rows with one primary key, the first wins."""
        if not all(find_column(query.columns(), name) for name in key):
            return query
        query = self._here(query)
        columns, keys = query.columns(), names(pick_columns(query.columns(), key, "key"))
        there = Query(session, f"SELECT {names(pick_columns(session.columns(table) or (), key, 'key'))} FROM {table}")
        known = databases.in_duckdb(there, self.reader, query.session).sql
        is_repeat = f"row_number() OVER (PARTITION BY {keys} ORDER BY _sqlpipe_row) > 1 OR ({keys}) IN ({known})"
        judged = query.select("*, row_number() OVER () AS _sqlpipe_row").select(f"*, {is_repeat} AS _sqlpipe_repeat")
        self._skip(judged.select(f"'its primary key is already there', {names(columns)}", "WHERE _sqlpipe_repeat"))
        return judged.select(names(columns), "WHERE NOT _sqlpipe_repeat")

    def _skip(self, query: Query) -> None:
        assert self.rejects is not None
        for reason, *cells in query.session.fetch(query.sql):
            self.rejects.append(Reject("", len(self.rejects), reason, ",".join(map(plain_text, cells))))


def _added(value: Any, columns: Columns, session: Session) -> str:
    text = plain_text(value)
    if text.startswith("$$COLUMN:"):
        return pick_columns(columns, (text.removeprefix("$$COLUMN:"),), "additional")[0].sql
    return PATH_COLUMN if text == "$$FILEPATH" else session.constant(text, Column("", "VARCHAR"))
