"""Functions that give rows. Each returns its columns, and what they are selected from."""

from collections.abc import Callable

from sqlpipe.connections.tsql.errors import Rejection
from sqlpipe.connections.tsql.functions import json
from sqlpipe.connections.tsql.meaning.conversions import as_text, convert, unify
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value, typed
from sqlpipe.connections.tsql.syntax.tree import JsonColumn
from sqlpipe.connections.tsql.types import BIGINT, INT, NVARCHAR

Rows = tuple[dict[str, Value], str]


def _string_split(engine: Engine, values: list[Value], _: list[JsonColumn]) -> Rows:
    if len(values) not in (2, 3) or len(str(values[1].constant or ",")) != 1:
        raise Rejection("STRING_SPLIT takes text, a separator of one character, and perhaps 1")
    whole, separator = (as_text(engine, value) for value in values[:2])
    columns = {"value": Value("part.v", whole.type.varying)}
    if values[2:] and values[2].known("STRING_SPLIT's third argument") == "1":
        columns["ordinal"] = Value("part.n", BIGINT)
    return columns, f"unnest({engine('split', whole, separator)}) WITH ORDINALITY AS part(v, n)"


def _generate_series(engine: Engine, values: list[Value], _: list[JsonColumn]) -> Rows:
    if len(values) not in (2, 3) or not all(value.type.is_integer for value in values):
        raise Rejection("GENERATE_SERIES takes two or three whole numbers here")
    start, stop, *step = unify(engine, values)
    by = step[0] if step else f"CASE WHEN {start} > {stop} THEN -1 ELSE 1 END"
    kind = BIGINT if start.type.name == "bigint" else INT
    return {"value": typed("series.n", kind, engine)}, f"generate_series({start}, {stop}, {by}) AS series(n)"


def _openjson(engine: Engine, values: list[Value], shape: list[JsonColumn]) -> Rows:
    if len(values) not in (1, 2):
        raise Rejection("OPENJSON takes text, and perhaps a path")
    root = json.at(engine, as_text(engine, values[0]).sql, values[1].known("a JSON path") if values[1:] else "$")
    members = engine("json members", root)
    if not shape:
        kinds = "WHEN 'n' THEN 0 WHEN '\"' THEN 1 WHEN 't' THEN 3 WHEN 'f' THEN 3 WHEN '[' THEN 4 WHEN '{' THEN 5"
        columns = {
            "key": Value("member.k", NVARCHAR),
            "value": Value(engine("json text", "member.v"), NVARCHAR),
            "type": Value(f"CASE coalesce({json.opener('member.v')}, 'n') {kinds} ELSE 2 END", INT),
        }
        return columns, f"({members}) AS member(k, v)"
    nodes = [json.at(engine, "member.v", column.path) for column in shape]
    columns = {
        column.name: convert(engine, json.fragment(node) if column.as_json else json.scalar(engine, node), column.type)
        for column, node in zip(shape, nodes, strict=True)
    }
    elements = f"SELECT v FROM ({members}) AS element(k, v) WHERE {json.opener(root)} = '['"
    return columns, f"({elements} UNION ALL SELECT {root} WHERE {json.opener(root)} = '{{') AS member(v)"


TABLE: dict[str, Callable[[Engine, list[Value], list[JsonColumn]], Rows]] = {
    "GENERATE_SERIES": _generate_series,
    "OPENJSON": _openjson,
    "STRING_SPLIT": _string_split,
}
