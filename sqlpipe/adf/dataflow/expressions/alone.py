"""Evaluates one expression outside any flow."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import duckdb

from sqlpipe.adf.dataflow import syntax, types
from sqlpipe.adf.dataflow.expressions.compiler import compile_value
from sqlpipe.adf.dataflow.expressions.terms import literal
from sqlpipe.adf.dataflow.scope import Scope, Surroundings
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.expressions import timestamps
from sqlpipe.adf.expressions.values import to_text
from sqlpipe.spec.errors import Place, SqlpipeError, refusing, unknown

_KEYS = ("parameters", "now")


def evaluate_alone(source: str, context: Mapping[str, Any], now: dt.datetime | None) -> Any:
    """What is wrong before evaluation starts is `Refused`."""
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as engine:
        engine.execute("SET TimeZone = 'UTC'")

        def fetch(sql: str) -> list[tuple[Any, ...]]:
            try:
                return engine.execute(sql).fetchall()
            except duckdb.Error as error:
                raise SqlpipeError(str(error).splitlines()[0], Place("eval")) from None

        with refusing():
            if key := next((key for key in context if key not in _KEYS), None):
                raise unknown("key", key, _KEYS, Place("context"))
            if not isinstance(given := context.get("parameters", {}), Mapping):
                raise SqlpipeError("'parameters' must be an object", Place("context"))
            clock = timestamps.read(to_text(context.get("now") or now or dt.datetime.now(dt.UTC))).time
            try:
                parameters = {name: literal(value) for name, value in given.items()}
                value = compile_value(syntax.expression(source), Scope(Surroundings(clock, fetch, parameters)))
            except Mistake as mistake:
                raise _placed(mistake, source) from None
        # A float is shown by its shortest spelling, not as the double that is nearest.
        sql = f"CAST(CAST({value.sql} AS VARCHAR) AS DOUBLE)" if value.type == types.FLOAT else value.sql
        return fetch(f"SELECT {sql} FROM (SELECT 1 AS _sqlpipe_row)")[0][0]


def _placed(mistake: Mistake, source: str) -> Mistake:
    before = source[: mistake.at or 0].split("\n")
    mistake.place = Place.at("eval", len(before))
    mistake.excerpt = source.split("\n")[len(before) - 1] + f"\n  {' ' * len(before[-1])}^"
    return mistake
