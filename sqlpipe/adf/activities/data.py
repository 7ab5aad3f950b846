"""Lookup, Script and stored procedures."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from pydantic import Field

from sqlpipe.adf import databases, reading
from sqlpipe.adf.bindings import ServiceField
from sqlpipe.adf.services import entities
from sqlpipe.adf.stores import RECORDS, StoreField
from sqlpipe.runner import spool
from sqlpipe.runner.activities import Action, Statement, data
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Spec, Text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import SqlText, Value

ADF_ROW_LIMIT = 5000
_TSQL_TYPES = {
    "boolean": "bit",
    "datetime": "datetime2",
    "datetimeoffset": "datetimeoffset",
    "decimal": "decimal(38, 10)",
}
_TSQL_TYPES |= {
    "double": "float",
    "single": "real",
    "guid": "uniqueidentifier",
    "int16": "smallint",
    "int32": "int",
    "int64": "bigint",
}


class Lookup(Action):
    """Reads rows for later activities to use."""

    shorthand, outputs = "from", None

    source: StoreField = Field(alias="from")
    """The dataset to read."""
    first_row_only: bool = True
    """Give `firstRow`, and not `value` and `count`."""

    def run(self, context: Context) -> dict[str, Any]:
        rows = self._rows(context)
        context.result.rows = min(len(rows), 1) if self.first_row_only else len(rows)
        if self.first_row_only:
            return {"firstRow": rows[0]} if rows else {}
        if len(rows) > ADF_ROW_LIMIT:
            context.control.notice(
                f"all {len(rows):,} rows are kept; ADF would have stopped at {ADF_ROW_LIMIT:,} without a word"
            )
        return {"count": len(rows), "value": rows}

    def _rows(self, context: Context) -> Sequence[dict[str, Any]]:
        store = self.source
        if text := databases.text_of(store):
            found = data.Lookup.parse(databases.settings(store.connection, text, store.dialect, context)).run(context)
            return found["rows"]  # type: ignore[no-any-return]
        with context.reader() as reader:
            place = reading.place_of(store, reader, context) if store.format else None
            if place and place.store.format in ("json", "xml"):
                documents = reading.documents(place.store, reader.engine(), place.require())
                return list(islice(documents, 1 if self.first_row_only else None))
            if place:
                query = reading.rows(place, reader.engine(), place.require())
            elif store.dialect in RECORDS:
                query = entities.rows(store, reader, context)
            else:
                query = databases.rows(store, reader, context)
            if query is None:
                return []
            with query.session.run(query.select(rest="LIMIT 1").sql if self.first_row_only else query.sql) as batches:
                return spool.keep(batches, context.spool_file, context.workspace.secrets)

    def statements(self, context: Context) -> Iterator[Statement]:
        if text := databases.text_of(self.source):
            yield context.path, databases.shown(text, self.source.dialect)


class _Parameter(Spec):
    name: Text
    """What the script calls it."""
    type: Text = "String"
    """ADF's name for its type."""
    value: Any = None
    """What is passed in."""
    direction: Text = "Input"
    """`Input`, `Output` or `InputOutput`."""
    size: int | None = None
    """Its length, for text."""


class Script(Spec):
    sql: Text = ""
    """The statements."""
    parameters: tuple[_Parameter, ...] = ()
    """Values passed in and out."""
    is_query: bool = True
    """Whether it gives a result set. Output parameters need `false`."""

    @property
    def returned(self) -> list[str]:
        return [each.name.lstrip("@") for each in self.parameters if each.direction.lower() != "input"]

    def text(self, dialect: str) -> SqlText:
        if self.parameters and (dialect != "tsql" or (self.returned and self.is_query)):
            raise SqlpipeError("a script's parameters need T-SQL, and its output parameters a NonQuery script")
        pieces: list[str | Value] = []
        for each in self.parameters:
            if not re.fullmatch(r"@?\w+", each.name):
                raise SqlpipeError(f"'{each.name}' cannot be the name of a parameter")
            pieces += [
                f"DECLARE @{each.name.lstrip('@')} {_TSQL_TYPES.get(each.type.lower(), 'nvarchar(max)')} = ",
                Value(databases.argument(each.value, each.type)),
                "; ",
            ]
        closing = f"\n;SELECT {', '.join(f'@{name} AS [{name}]' for name in self.returned)}" if self.returned else ""
        return SqlText(*pieces, self.sql, closing)


class Sql(Action):
    """A stored procedure, or scripts."""

    outputs = None

    connection: ServiceField
    """The linked service."""
    dialect: Text = "tsql"
    """What the scripts are written in."""
    procedure: Text | None = None
    """A stored procedure to call."""
    arguments: dict[str, Any] = {}
    """The procedure's, by name."""
    scripts: tuple[Script, ...] = ()
    """Blocks of SQL, run in order."""

    def run(self, context: Context) -> dict[str, Any]:
        if self.procedure:
            databases.execute(
                self.connection, databases.call(self.procedure, self.arguments, self.dialect), self.dialect, context
            )
            context.result.rows = None
            return {}
        sets, affected, returned = [], 0, dict[str, Any]()
        for number, script in enumerate(self.scripts):
            text = script.text(self.dialect)
            if not (script.is_query or script.returned):
                affected += databases.execute(self.connection, text, self.dialect, context)
                continue
            lookup = data.Lookup.parse(databases.settings(self.connection, text, self.dialect, context))
            found = lookup.run(context.iteration(number))
            if script.returned:
                returned |= found["first"]
            else:
                sets.append({"rowCount": found["count"], "rows": found["rows"]})
        context.result.rows = affected + sum(each["rowCount"] for each in sets)
        return {
            "resultSetCount": len(sets),
            "resultSets": sets,
            "recordsAffected": affected,
            "outputParameters": returned,
        }

    def statements(self, context: Context) -> Iterator[Statement]:
        texts = [databases.call(self.procedure, self.arguments, self.dialect)] if self.procedure else []
        for text in texts + [script.text(self.dialect) for script in self.scripts]:
            yield context.path, databases.shown(text, self.dialect)
