"""Functions that read JSON text, by lax paths."""

import re

from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.functions.table import Function
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value, once, typed
from sqlpipe.connections.tsql.types import INT, NVARCHAR, Type
from sqlpipe.sql.values import string

_STEP = r'\.(\w+)|\."([^"\\]+)"|\[(\d+)\]'


def at(engine: Engine, document: str, path: str) -> str:
    """The JSON that a path leads to."""
    if not (found := re.fullmatch(rf"\s*(?:lax\s+)?\$((?:{_STEP})*)\s*", path)):
        raise refuse(f"the JSON path '{path}'")
    steps = [(plain or quoted, index) for plain, quoted, index in re.findall(_STEP, found[1])]
    if engine.is_duckdb:
        return engine("json at", document, string("$" + "".join(f'."{k}"' if k else f"[{n}]" for k, n in steps)))
    return engine("json at", document, string("{" + ",".join(f'"{key or index}"' for key, index in steps) + "}"))


def opener(node: str) -> str:
    return rf"left(ltrim(CAST({node} AS TEXT), E' \t\r\n'), 1)"


def scalar(engine: Engine, node: str) -> Value:
    def build(found: Value) -> Value:
        sql = f"CASE WHEN {opener(found.sql)} NOT IN ('{{', '[') THEN {engine('json text', found)} END"
        return Value(sql, Type("nvarchar", 4000))

    return once(engine, build, Value(node, NVARCHAR))


def fragment(node: str) -> Value:
    return Value(f"CASE WHEN {opener(node)} IN ('{{', '[') THEN CAST({node} AS TEXT) END", NVARCHAR)


def _value(engine: Engine, document: Value, path: Value) -> Value:
    return scalar(engine, at(engine, document.sql, path.known("a JSON path")))


def _query(engine: Engine, document: Value, path: Value | None = None) -> Value:
    return fragment(at(engine, document.sql, path.known("a JSON path") if path else "$"))


def _isjson(engine: Engine, document: Value) -> Value:
    return typed(f"{engine('ISJSON', document)} AND {opener(document.sql)} IN ('{{', '[')", INT, engine)


TABLE = {
    "ISJSON": Function("text", _isjson),
    "JSON_QUERY": Function("text text?", _query),
    "JSON_VALUE": Function("text text", _value),
}
