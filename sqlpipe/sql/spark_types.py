"""Between the hub types and Spark's. What Spark lacks is kept in a wider type, or as text."""

from collections.abc import Callable
from functools import cache
from typing import Any

import duckdb

from sqlpipe.spec.tables import quote
from sqlpipe.sql.types import TIMESTAMPTZ, USUAL

_SPARK = {
    **{name: name for name in ("BOOLEAN", "TINYINT", "SMALLINT", "BIGINT", "FLOAT", "DOUBLE", "DATE")},
    "INTEGER": "INT",
    "VARCHAR": "STRING",
    "BLOB": "BINARY",
    "TIMESTAMP": "TIMESTAMP_NTZ",
    TIMESTAMPTZ: "TIMESTAMP",
}
_HUB = {spark.lower(): hub for hub, spark in _SPARK.items()}
_HUB |= {"byte": "TINYINT", "short": "SMALLINT", "integer": "INTEGER", "long": "BIGINT", "void": "INTEGER"}


def backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


@cache
def stored_type(hub: str) -> str:
    """The hub type that a value has once it has been in Spark."""
    return _spelled(duckdb.sqltype(hub), str, "{}[]", "MAP({}, {})", "STRUCT({})", lambda name: f"{quote(name)} ")


@cache
def spark_type(hub: str) -> str:
    def simple(kind: str) -> str:
        return _SPARK.get(kind, kind)

    forms = ("ARRAY<{}>", "MAP<{}, {}>", "STRUCT<{}>")
    return _spelled(duckdb.sqltype(hub), simple, *forms, lambda name: f"{backticked(name)}: ")


def _spelled(
    kind: Any, simple: Callable[[str], str], array: str, mapping: str, struct: str, label: Callable[[str], str]
) -> str:
    def inner(each: Any) -> str:
        return _spelled(each, simple, array, mapping, struct, label)

    match kind.id:
        case "list" | "array":
            return array.format(inner(kind.children[0][1]))
        case "map":
            return mapping.format(*(inner(each) for _, each in kind.children))
        case "struct":
            return struct.format(", ".join(label(name) + inner(each) for name, each in kind.children))
    name = str(kind)
    return simple(name if name in _SPARK or kind.id == "decimal" else USUAL.get(name, "VARCHAR"))


def hub_type(described: Any) -> str:
    """Of a Spark type in its JSON form, spelled as DuckDB spells it."""
    return _canonical(_hub(described))


@cache
def _canonical(hub: str) -> str:
    return str(duckdb.sqltype(hub))


def _hub(described: Any) -> str:
    match described:
        case {"type": "array", "elementType": item}:
            return f"{_hub(item)}[]"
        case {"type": "map", "keyType": key, "valueType": value}:
            return f"MAP({_hub(key)}, {_hub(value)})"
        case {"type": "struct", "fields": [_, *_] as fields}:
            return "STRUCT({})".format(", ".join(f"{quote(each['name'])} {_hub(each['type'])}" for each in fields))
        case str() if described.startswith("decimal"):
            return described
        case str() if described.startswith(("interval day", "interval hour", "interval minute", "interval second")):
            return "INTERVAL"
    return _HUB.get(str(described), "VARCHAR")
