"""Postgres's types, to and from the hub's."""

import re
from dataclasses import replace
from functools import cache

from sqlpipe.spec.tables import Column
from sqlpipe.sql import types

SYSTEM = "postgres"
_TO_HUB = {
    "boolean": "BOOLEAN",
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "real": "FLOAT",
    "double precision": "DOUBLE",
    "text": "VARCHAR",
    "bytea": "BLOB",
    "date": "DATE",
    "time without time zone": "TIME",
    "time with time zone": "TIME WITH TIME ZONE",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": types.TIMESTAMPTZ,
    "interval": "INTERVAL",
    "uuid": "UUID",
    "json": "JSON",
}
_FROM_HUB = {hub: native for native, hub in _TO_HUB.items()} | {
    "TINYINT": "smallint",
    "UTINYINT": "smallint",
    "USMALLINT": "integer",
    "UINTEGER": "bigint",
    "UBIGINT": "numeric(20,0)",
    "HUGEINT": "numeric(39,0)",
    "UHUGEINT": "numeric(39,0)",
    "BIGNUM": "numeric",
    "BIT": "bit varying",
    "TIME_NS": "time without time zone",
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), "timestamp without time zone"),
}
_TO_HUB |= {"jsonb": "JSON", "oid": "UINTEGER"}
TEXTS = ("text", "character varying", "character", "bpchar", "name")


def column(name: str, native: str) -> Column:
    return Column(name, _hub(native), native, SYSTEM)


def base(native: str) -> str:
    """A type's name without its size."""
    return re.sub(r"\(-?\d+(,-?\d+)?\)|(?<=^interval) [a-z ]+", "", native)


@cache
def _hub(native: str) -> str:
    if native.endswith("[]") and native != "box[]":  # Only boxes are not separated by commas.
        return "VARCHAR[]" if native == "numeric[]" else f"{_hub(native[:-2])}[]"
    if native == "numeric":
        return "DECIMAL(38,9)"  # Until a read has seen its values.
    if (room := digits(native)) and sum(room) <= types.MAX_DIGITS:
        return f"DECIMAL({sum(room)},{room[1]})"
    return "HUGEINT" if native == _FROM_HUB["HUGEINT"] else _TO_HUB.get(base(native), "VARCHAR")


def digits(native: str) -> tuple[int, int] | None:
    """How many digits a sized numeric has before and after its point."""
    size = re.fullmatch(r"numeric\((\d+),(-?\d+)\)", native)
    return (max(int(size[1]) - int(size[2]), 0), max(int(size[2]), 0)) if size else None


def _room(column: Column) -> tuple[int, int] | None:
    return digits(column.native) or types.digits(column.type)


def element(hub: str) -> str | None:
    """The type in a list that can be a Postgres array, which holds no lists and no structs."""
    found = re.fullmatch(r"(.*)\[\d*\]", hub, re.DOTALL)
    return found[1] if found and not types.is_nested(found[1]) else None


def from_hub(hub: str) -> str:
    if inner := element(hub):
        return f"{from_hub(inner)}[]"
    if types.is_nested(hub):
        return "jsonb"
    return (
        hub.replace("DECIMAL", "numeric").replace(" ", "") if hub.startswith("DECIMAL") else _FROM_HUB.get(hub, "text")
    )


def is_built_in(native: str) -> bool:
    return base(native).removesuffix("[]") in (*_TO_HUB, *TEXTS, "numeric")


def holds(wide: Column, narrow: Column) -> bool:
    """Whether every value of one Postgres column is also one of the other."""
    outer, inner = wide.native, narrow.native
    if outer == inner:
        return True
    if outer.endswith("[]") or inner.endswith("[]"):
        is_pair = outer.endswith("[]") and inner.endswith("[]")
        return is_pair and holds(column("", outer[:-2]), column("", inner[:-2]))
    if "numeric" in (outer, inner):
        return outer == "numeric" and bool(_room(narrow))
    if base(outer) == "numeric":
        room, need = digits(outer), _room(narrow)
        return bool(room and need and ",-" not in outer and room[0] >= need[0] and room[1] >= need[1])
    if outer in ("text", "character varying"):
        return narrow.type == "VARCHAR" and base(inner) != "numeric"
    if wide.type == "JSON":
        return narrow.type == "JSON"
    if base(outer) != outer:
        sizes = [re.search(r"\((\d+)\)", native) for native in (outer, inner)]
        return bool(base(outer) == base(inner) and sizes[0] and sizes[1] and int(sizes[0][1]) > int(sizes[1][1]))
    return base(inner) == outer or (wide.type != "VARCHAR" and types.holds(wide.type, narrow.type))


def widest(existing: Column, incoming: Column) -> Column | None:
    if holds(existing, incoming):
        return existing
    # An enum or an address is not made text just because a source has no other way to spell it.
    if holds(incoming, existing) and is_built_in(existing.native):
        return replace(incoming, name=existing.name)
    if (one := _room(existing)) and (other := _room(incoming)):
        whole, scale = max(one[0], other[0]), max(one[1], other[1])
        return column(existing.name, f"numeric({whole + scale},{scale})")
    return None
