"""MySQL's types, to and from the hub's."""

import re
from dataclasses import replace
from typing import NamedTuple

from mysql.connector.constants import FieldFlag, FieldType

from sqlpipe.connections.mysql.line import Field
from sqlpipe.spec.tables import Column
from sqlpipe.sql import types

SYSTEM = "mysql"
TEXT, BYTES = "longtext", "longblob"
_BINARY = 63
_LONGEST_VARCHAR = 255
"""Longer ones soon fill a row, whose 65,535 bytes count each at its widest."""
_INTEGERS = {"tinyint": "TINYINT", "smallint": "SMALLINT", "int": "INTEGER", "bigint": "BIGINT"}
_BY_CODE = {
    FieldType.TINY: "tinyint",
    FieldType.SHORT: "smallint",
    FieldType.INT24: "mediumint",
    FieldType.LONG: "int",
    FieldType.LONGLONG: "bigint",
    FieldType.FLOAT: "float",
    FieldType.DOUBLE: "double",
    FieldType.YEAR: "year",
    FieldType.DATE: "date",
    FieldType.TIME: "time",
    FieldType.DATETIME: "datetime",
    FieldType.TIMESTAMP: "timestamp",
    FieldType.JSON: "json",
    FieldType.BIT: "bit",
    FieldType.NEWDECIMAL: "decimal",
    FieldType.NULL: TEXT,
}
_TO_HUB = {
    **_INTEGERS,
    "mediumint": "INTEGER",
    "year": "SMALLINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "date": "DATE",
    "time": "TIME",
    "datetime": "TIMESTAMP",
    "timestamp": types.TIMESTAMPTZ,
    "json": "JSON",
    "bit": "UBIGINT",
    "varbinary": "BLOB",
    BYTES: "BLOB",
}
_FROM_HUB = {
    **{hub: native for native, hub in _INTEGERS.items()},
    **{f"U{hub}": f"{native} unsigned" for native, hub in _INTEGERS.items()},
    **dict.fromkeys(("HUGEINT", "UHUGEINT"), "decimal(39,0)"),
    # MySQL's own timestamp ends in 2038.
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", types.TIMESTAMPTZ), "datetime(6)"),
    "BOOLEAN": "tinyint(1)",
    "FLOAT": "float",
    "DOUBLE": "double",
    "DATE": "date",
    "TIME": "time(6)",
    "BLOB": BYTES,
    "UUID": "varchar(36)",
}
_NOT_HANDED_ON = ("timestamp", "bit", "year", "enum", "json")
"""Another server may lack these, or change a value on its way in."""
_TEXT_BYTES = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": 2**32 - 1}


class Native(NamedTuple):
    """A type as MySQL writes it, such as `int unsigned` or `varchar(50) COLLATE latin1_swedish_ci`."""

    kind: str
    size: str
    is_unsigned: bool
    collation: str

    @classmethod
    def of(cls, column: Column) -> "Native":
        own = column.native if column.system == SYSTEM and column.native else from_hub(column.type)
        parts = re.fullmatch(r"(\w+)(?:\((.*)\))?( unsigned)?.*?(?: COLLATE (\w+))?", own, re.DOTALL)
        assert parts is not None
        return cls(parts[1], parts[2] or "", bool(parts[3]), parts[4] or "")

    @property
    def is_text(self) -> bool:
        return self.kind.endswith(("char", "text")) or self.kind in ("enum", "set", "json", "uuid", "inet4", "inet6")

    @property
    def is_long(self) -> bool:
        """Whether an index takes only the start of it."""
        return self.kind.endswith(("text", "blob"))

    @property
    def room(self) -> int:
        """For how many characters, bytes or digits of a second."""
        return _TEXT_BYTES[self.kind[:-4]] if self.is_long else int(self.size) if self.size.isdigit() else 0


def column(field: Field, *, tinyint_as_boolean: bool) -> Column:
    native = _native(field)
    own = Native.of(Column("", "", native, SYSTEM))
    hub = _TO_HUB.get(own.kind, "VARCHAR")
    if native == "bit(1)" or (native == "tinyint(1)" and tinyint_as_boolean):
        hub = "BOOLEAN"
    elif own.kind == "decimal" and int(own.size.partition(",")[0]) <= types.MAX_DIGITS:
        hub = native.upper()
    elif native == from_hub("HUGEINT"):
        hub = "HUGEINT"
    return Column(field.name, "U" * own.is_unsigned + hub, native, SYSTEM)


def _native(field: Field) -> str:
    kind, is_unsigned = _BY_CODE.get(field.code), bool(field.flags & FieldFlag.UNSIGNED)
    if kind is None:
        if field.flags & (FieldFlag.ENUM | FieldFlag.SET):
            return "enum"
        kind, long, size = ("varbinary", BYTES, 1) if field.charset == _BINARY else ("varchar", TEXT, 4)
        is_short = field.code in (FieldType.STRING, FieldType.VAR_STRING) and field.length <= size * _LONGEST_VARCHAR
        return f"{kind}({field.length // size})" if is_short else long
    if kind == "decimal":
        digits = field.length - bool(field.decimals) - (not is_unsigned)
        return f"decimal({min(max(digits, field.decimals, 1), 65)},{field.decimals})"
    if kind in ("time", "datetime", "timestamp"):
        return f"{kind}({min(field.decimals, 6)})" if field.decimals else kind
    if kind == "bit" or (kind == "tinyint" and field.length == 1 and not is_unsigned):
        return f"{kind}({field.length})"
    return f"{kind} unsigned" if kind.endswith("int") and is_unsigned else kind


def from_hub(hub: str) -> str:
    return hub.lower() if hub.startswith("DECIMAL") and types.digits(hub) else _FROM_HUB.get(hub, TEXT)


def stored(column: Column) -> Column:
    """The column as a table of sqlpipe's own has it."""
    is_own = column.system == SYSTEM and column.native and Native.of(column).kind not in _NOT_HANDED_ON
    native = column.native.partition(" COLLATE ")[0] if is_own else from_hub(column.type)
    return replace(column, native=native, system=SYSTEM)
