"""The types of data flows, and DuckDB's for each."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

from sqlpipe.spec.tables import quote
from sqlpipe.sql.types import MAX_DIGITS

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

SCALARS = {
    "string": "VARCHAR",
    "boolean": "BOOLEAN",
    "byte": "TINYINT",
    "short": "SMALLINT",
    "integer": "INTEGER",
    "long": "BIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "binary": "BLOB",
}
INTEGRALS = ("byte", "short", "integer", "long")
NUMBERS = (*INTEGRALS, "decimal", "float", "double")
"""Each holds the ones before it."""
_FROM_ENGINE = {sql.lower(): name for name, sql in SCALARS.items()} | {"utinyint": "short", "usmallint": "integer"}
_FROM_ENGINE |= {"uinteger": "long"}


@dataclass(frozen=True)
class Type:
    name: str
    """One of SCALARS, or decimal, array, map, struct, null or any."""
    precision: int = 0
    scale: int = 0
    parts: tuple["Type", ...] = ()
    """An array's item; a map's key and value; a struct's members."""
    names: tuple[str, ...] = ()
    """Of a struct's members."""
    format: tuple[str, ...] = field(default=(), compare=False)
    """How text of this type is spelled where it is declared: a pattern, and perhaps a locale."""

    @property
    def item(self) -> "Type":
        return self.parts[-1]

    @property
    def members(self) -> dict[str, "Type"]:
        return dict(zip(self.names, self.parts, strict=False))

    @property
    def sql(self) -> str:
        if self.name == "decimal":
            return f"DECIMAL({self.precision},{self.scale})"
        if self.name == "array":
            return f"{self.item.sql}[]"
        if self.name == "map":
            return f"MAP({self.parts[0].sql}, {self.item.sql})"
        if self.name == "struct":
            return f"STRUCT({', '.join(f'{quote(name)} {kind.sql}' for name, kind in self.members.items())})"
        return SCALARS.get(self.name, "VARCHAR")

    def __str__(self) -> str:
        """As a script writes it."""
        if self.name == "array":
            return f"{self.item}[]"
        if self.name == "map":
            return f"[{self.parts[0]},{self.item}]"
        if self.name == "struct":
            return f"({', '.join(f'{name} as {kind}' for name, kind in self.members.items())})"
        return self.sql.lower() if self.name == "decimal" else self.name


STRING, BOOLEAN, BYTE, SHORT, INTEGER, LONG, FLOAT, DOUBLE, DATE, TIMESTAMP, BINARY = map(Type, SCALARS)
NULL = Type("null")
"""Of the literal `null`, and of a column that byName() does not find."""
ANY = Type("any")
"""Of what only a run can know. It occurs in `check` alone, and whatever is computed from it is ANY too."""


def decimal(precision: int, scale: int) -> Type:
    return Type("decimal", precision, scale)


def array(item: Type) -> Type:
    return Type("array", parts=(item,))


def map_of(key: Type, value: Type) -> Type:
    return Type("map", parts=(key, value))


def of_text(kind: Type) -> Type:
    """The same shape with text at each leaf, so that values are then read as any other text is."""
    return replace(kind, parts=tuple(map(of_text, kind.parts))) if kind.parts else STRING


def struct(members: dict[str, Type]) -> Type:
    return Type("struct", parts=tuple(members.values()), names=tuple(members))


@cache
def of_hub(name: str) -> Type:
    import duckdb

    return Type(_FROM_ENGINE[name.lower()]) if name.lower() in _FROM_ENGINE else of_engine(duckdb.sqltype(name))


def of_engine(kind: "DuckDBPyType") -> Type:
    """The type that holds DuckDB's. What has no counterpart, such as a UUID or a time of day, is text."""
    inner: dict[str, Any] = dict(kind.children) if kind.id in ("decimal", "list", "array", "map", "struct") else {}
    if kind.id == "decimal":
        return decimal(inner["precision"], inner["scale"])
    if kind.id in ("list", "array"):
        return array(of_engine(inner["child"]))
    if kind.id == "map":
        return map_of(of_engine(inner["key"]), of_engine(inner["value"]))
    if kind.id == "struct":
        return struct({name: of_engine(member) for name, member in inner.items()})
    if kind.id in ("ubigint", "hugeint", "uhugeint"):
        return decimal(MAX_DIGITS, 0)
    return TIMESTAMP if kind.id.startswith("timestamp") else Type(_FROM_ENGINE.get(kind.id, "string"))
