"""SQL Server's types, and which one wins when two meet."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sqlpipe.connections.tsql.errors import refuse

MAX_DIGITS = 38
INTEGERS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}
MONEY = {"smallmoney": 10, "money": 19}
FLOATS = ("real", "float")
TEXTS = ("char", "varchar", "nchar", "nvarchar")
BINARIES = ("binary", "varbinary")
TIMES = ("time", "date", "smalldatetime", "datetime", "datetime2", "datetimeoffset")
_PRECEDENCE = ("null", *BINARIES, *TEXTS, "uniqueidentifier", "bit", *INTEGERS, *MONEY, "decimal", *FLOATS, *TIMES)
_SCALED = ("time", "datetime2", "datetimeoffset")
_BYTES = {"bit": 1, "tinyint": 1, "smallint": 2, "date": 3, "time": 3, "datetime2": 6, "uniqueidentifier": 16}
_BYTES |= dict.fromkeys(("int", "real", "smallmoney", "smalldatetime"), 4)
_SYNONYMS = {"integer": "int", "numeric": "decimal", "dec": "decimal", "double": "float", "character": "char"}
_UNSIZED = {"text": "varchar", "ntext": "nvarchar", "image": "varbinary"}
_FROM_HUB = {
    "BOOLEAN": "bit",
    "UTINYINT": "tinyint",
    "TINYINT": "smallint",
    "SMALLINT": "smallint",
    "USMALLINT": "int",
    "INTEGER": "int",
    "UINTEGER": "bigint",
    "BIGINT": "bigint",
    "FLOAT": "real",
    "DOUBLE": "float",
    "DATE": "date",
    "VARCHAR": "nvarchar",
    "JSON": "nvarchar",
    "BLOB": "varbinary",
    "UUID": "uniqueidentifier",
}


@dataclass(frozen=True)
class Type:
    name: str
    size: int | None = None
    """A length, where None is MAX; or a number's digits."""
    scale: int = 0
    """Digits after the point, of a number or of seconds."""
    collation: str = ""
    zone: str = "UTC"
    """Where a datetimeoffset's clock is read."""

    @property
    def is_text(self) -> bool:
        return self.name in TEXTS

    @property
    def is_unicode(self) -> bool:
        return self.name in ("nchar", "nvarchar")

    @property
    def is_binary(self) -> bool:
        return self.name in BINARIES

    @property
    def is_integer(self) -> bool:
        return self.name in INTEGERS

    @property
    def is_float(self) -> bool:
        return self.name in FLOATS

    @property
    def is_exact(self) -> bool:
        return self.is_integer or self.name in MONEY or self.name == "decimal"

    @property
    def is_number(self) -> bool:
        return self.is_exact or self.is_float

    @property
    def is_time(self) -> bool:
        return self.name in TIMES

    @property
    def digits(self) -> int:
        return self.size or (INTEGERS | MONEY).get(self.name, 1)

    @property
    def bytes(self) -> int:
        """The most that a value takes, or -1 for MAX."""
        if self.is_text or self.is_binary:
            return self.size * (1 + self.is_unicode) if self.size else -1
        if self.name == "decimal":
            return 5 + 4 * sum(self.digits > edge for edge in (9, 19, 28))
        return _BYTES.get(self.name, 8) + (self.name in _SCALED) * sum(self.scale > n for n in (2, 4))

    @property
    def varying(self) -> "Type":
        """The type of text made from this text, with no limit on its length."""
        return Type("nvarchar" if self.is_unicode else "varchar", collation=self.collation)

    def __str__(self) -> str:
        if self.is_text or self.is_binary:
            return f"{self.name}({self.size or 'max'})" + (f" collate {self.collation}" if self.collation else "")
        if self.name == "decimal":
            return f"decimal({self.size},{self.scale})"
        return f"{self.name}({self.scale})" if self.name in _SCALED else self.name


NULL, CONDITION = Type("null"), Type("condition")
BIT, INT, BIGINT, FLOAT = Type("bit"), Type("int"), Type("bigint"), Type("float")
VARCHAR, NVARCHAR, VARBINARY = Type("varchar"), Type("nvarchar"), Type("varbinary")
DATE, DATETIME, DATETIME2 = Type("date"), Type("datetime", scale=3), Type("datetime2", scale=7)
DATETIMEOFFSET, GUID = Type("datetimeoffset", scale=7), Type("uniqueidentifier")


def declared(name: str, sizes: list[int | None], default_length: int, position: int | None = None) -> Type:
    """A type as it is written, where a size of None is MAX."""
    name = _SYNONYMS.get(name, name)
    if name == "sysname":
        return Type("nvarchar", 128)
    if name in _UNSIZED:
        return Type(_UNSIZED[name])
    if name not in _PRECEDENCE[1:]:
        raise refuse(f"the type {name}", position)
    if name in (*TEXTS, *BINARIES):
        return Type(name, sizes[0] if sizes else default_length)
    if name == "decimal":
        digits, scale = (sizes[0] if sizes else None) or 18, (sizes[1] if len(sizes) > 1 else None) or 0
        if not scale <= digits <= MAX_DIGITS:
            raise refuse(f"decimal({digits},{scale})", position, "A decimal has at most 38 digits.")
        return Type(name, digits, scale)
    if name in _SCALED:
        return Type(name, scale=min(sizes[0] or 0, 7) if sizes else 7)
    if name == "float" and sizes and (sizes[0] or 53) <= 24:
        return Type("real")
    return Type(name, scale=4 if name in MONEY else 3 if name == "datetime" else 0)


def from_hub(hub: str) -> Type:
    """The type of a column that T-SQL did not declare. One that SQL Server lacks keeps its name, and only passes by."""
    if sized := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", hub):
        return Type("decimal", int(sized[1]), int(sized[2]))
    if hub in ("HUGEINT", "UBIGINT"):
        return Type("decimal", MAX_DIGITS)
    if hub.startswith("TIMESTAMP") and not hub.endswith("]"):
        return DATETIMEOFFSET if "ZONE" in hub or hub.endswith("TZ") else DATETIME2
    return Type("time", scale=7) if hub == "TIME" else Type(_FROM_HUB.get(hub, hub))


def decimal(whole: int, scale: int) -> Type:
    """A decimal that gives up its fraction before its whole digits."""
    whole = min(whole, MAX_DIGITS)
    scale = min(scale, MAX_DIGITS - whole)
    return Type("decimal", max(whole + scale, 1), scale)


def common(types: Iterable[Type]) -> Type:
    """The type that values of all these become, by SQL Server's precedence."""
    kinds = [kind for kind in dict.fromkeys(types) if kind != NULL]
    if len(kinds) < 2:
        return kinds[0] if kinds else NULL
    if foreign := [kind.name for kind in kinds if kind.name not in _PRECEDENCE]:
        raise refuse(f"mixing {foreign[0]} with another type")
    top = max(kinds, key=lambda kind: _PRECEDENCE.index(kind.name))
    if top.is_text or top.is_binary:
        sizes = [kind.size or 0 for kind in kinds]
        collation = next((kind.collation for kind in kinds if kind.collation), "")
        name = "nvarchar" if top.name == "nchar" and any(kind.name == "varchar" for kind in kinds) else top.name
        return Type(name, max(sizes) if all(sizes) else None, collation=collation)
    if top.name == "decimal":
        exact = [kind for kind in kinds if kind.is_exact]
        return decimal(max(kind.digits - kind.scale for kind in exact), max(kind.scale for kind in exact))
    if top.is_time:
        return replace(top, scale=max(kind.scale for kind in kinds if kind.is_time))
    if top.is_integer and all(kind.size for kind in kinds):
        return replace(top, size=max(kind.digits for kind in kinds))
    return replace(top, size=None)
