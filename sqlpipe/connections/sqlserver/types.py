"""SQL Server's types, and the hub types that they pass through."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from sqlpipe.spec.tables import Column
from sqlpipe.sql import types

SYSTEM = "sqlserver"
TEXT, BYTES = "nvarchar(max)", "varbinary(max)"
CODE_PAGED = ("char", "varchar", "text")
AS_TEXT = ("xml", "hierarchyid", "geography", "geometry", "json", "vector")
"""Types that are read and compared as the text that they cast to."""

_HUBS = {
    "bit": "BOOLEAN",
    "tinyint": "UTINYINT",
    "smallint": "SMALLINT",
    "int": "INTEGER",
    "bigint": "BIGINT",
    "real": "FLOAT",
    "float": "DOUBLE",
    "smallmoney": "DECIMAL(10,4)",
    "money": "DECIMAL(19,4)",
    "date": "DATE",
    "time": "TIME",
    "datetimeoffset": types.TIMESTAMPTZ,
    "uniqueidentifier": "UUID",
    **dict.fromkeys(("datetime2", "datetime", "smalldatetime"), "TIMESTAMP"),
    **dict.fromkeys(("varbinary", "binary", "image", "rowversion"), "BLOB"),
}
_NATIVES = {
    "BOOLEAN": "bit",
    "UTINYINT": "tinyint",
    **dict.fromkeys(("TINYINT", "SMALLINT"), "smallint"),
    **dict.fromkeys(("USMALLINT", "INTEGER"), "int"),
    **dict.fromkeys(("UINTEGER", "BIGINT"), "bigint"),
    "UBIGINT": "decimal(20,0)",
    **dict.fromkeys(("HUGEINT", "UHUGEINT"), "decimal(38,0)"),
    "FLOAT": "real",
    "DOUBLE": "float",
    "DATE": "date",
    "TIME": "time(6)",
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS"), "datetime2(6)"),
    "TIMESTAMP_NS": "datetime2(7)",
    types.TIMESTAMPTZ: "datetimeoffset(6)",
    "UUID": "uniqueidentifier",
    "BLOB": BYTES,
}
# What a copy of a column is made as. Only the server may write a rowversion; the rest cannot be compared.
_STORED_AS = {"rowversion": "binary(8)", "image": BYTES} | dict.fromkeys(("text", "ntext", *AS_TEXT[1:]), TEXT)
_WIDER_KINDS = {"nvarchar": ("nchar", "varchar", "char", "ntext", "text"), "varchar": ("char",)}
_WIDER_KINDS |= {"varbinary": ("binary", "image"), "datetime2": ("smalldatetime", "datetime")}


class Native(NamedTuple):
    """A type as SQL Server spells it."""

    name: str
    collation: str = ""
    """Kept only where it decides which characters the type can hold."""

    @property
    def kind(self) -> str:
        return self.name.partition("(")[0]

    @property
    def size(self) -> float:
        """Its length, or its digits of a second."""
        given = re.search(r"\((\d+)\)", self.name)
        return int(given[1]) if given else {"datetime": 3, "smalldatetime": 0}.get(self.kind, math.inf)

    def __str__(self) -> str:
        return f"{self.name} COLLATE {self.collation}" if self.collation else self.name


def column(name: str, type_name: str, collation: str | None) -> Column:
    own = Native("rowversion" if type_name == "timestamp" else type_name.replace("numeric", "decimal"))
    hub = own.name.upper() if own.kind == "decimal" else _HUBS.get(own.kind, "VARCHAR")
    return Column(name, hub, str(Native(own.name, collation or "") if own.kind in CODE_PAGED else own), SYSTEM)


def native(of: Column) -> Native:
    """A column's own type, or the one for its hub type. Lists, structs, intervals and the like are kept as text."""
    if of.system == SYSTEM and of.native:
        return Native(*of.native.split(" COLLATE "))
    is_decimal = of.type not in types.INTEGERS and types.digits(of.type)
    return Native(of.type.lower().replace(" ", "") if is_decimal else _NATIVES.get(of.type, TEXT))


def stored(of: Column) -> Native:
    own = native(of)
    return Native(_STORED_AS[own.kind]) if own.kind in _STORED_AS else own


def widest(existing: Column, incoming: Column) -> Column | None:
    """For two columns of one hub type. None leaves it to the values to show whether they fit."""
    there, new = native(existing), stored(incoming)
    if there.collation and there.collation != new.collation:
        return None
    if there.kind != new.kind and new.kind not in _WIDER_KINDS.get(there.kind, ()):
        return existing if there.name == "decimal(19,4)" and new.kind == "money" else None
    # Text from other systems has no length. That is no reason to unbound a column: the server refuses what is too long.
    if there.size >= new.size or new.size == math.inf:
        return existing
    size = "max" if there.kind == "nvarchar" and new.size > 4000 else int(new.size)
    return replace(existing, native=str(Native(f"{there.kind}({size})", there.collation)))
