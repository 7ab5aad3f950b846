"""Oracle's types as the hub's, and how each must be asked for if the driver's Arrow fetch is to keep it whole.

Left to itself, that makes a double of a NUMBER, cuts times to microseconds, and drops a time's offset.
"""

import re
from typing import Any

from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column
from sqlpipe.sql import types

SYSTEM = "oracle"
UNSIZED = "NUMBER"
_PLAIN = {
    **dict.fromkeys(("VARCHAR", "NVARCHAR", "CHAR", "NCHAR", "LONG", "LONG_NVARCHAR", "CLOB", "NCLOB"), "VARCHAR"),
    **dict.fromkeys(("RAW", "LONG_RAW", "BLOB"), "BLOB"),
    **dict.fromkeys(("TIMESTAMP_TZ", "TIMESTAMP_LTZ"), types.TIMESTAMPTZ),
    **dict.fromkeys(("DATE", "TIMESTAMP"), "TIMESTAMP"),
    **dict.fromkeys(("INTERVAL_DS", "INTERVAL_YM"), "INTERVAL"),
    "BINARY_FLOAT": "FLOAT",
    "BINARY_DOUBLE": "DOUBLE",
    "BOOLEAN": "BOOLEAN",
}
_SPELLED = {
    **dict.fromkeys(("ROWID", "UROWID"), ("VARCHAR", "CAST({} AS VARCHAR2(4000))")),
    "JSON": ("JSON", "JSON_SERIALIZE({} RETURNING CLOB)"),
    "XMLTYPE": ("VARCHAR", "XMLSERIALIZE(CONTENT {} AS CLOB)"),
    "VECTOR": ("VARCHAR", "FROM_VECTOR({} RETURNING CLOB)"),
}
_NANOSECONDS = {"TIMESTAMP": "TIMESTAMP_NS", "INTERVAL_DS": "VARCHAR"}
_FLOATING = -127
_INTEGERS = {"SMALLINT": 4, "INTEGER": 9, "BIGINT": 18}


def column(info: Any) -> Column:
    """Of one entry of a cursor's description."""
    kind, precision, scale = info.type_code.name.removeprefix("DB_TYPE_"), info.precision or 0, info.scale or 0
    if kind == "NUMBER":
        if not precision or scale == _FLOATING:
            return Column(info.name, "DECIMAL(38,9)", UNSIZED, SYSTEM)
        return Column(
            info.name, _number(max(precision - scale, 0), max(scale, 0)), f"NUMBER({precision},{scale})", SYSTEM
        )
    hub = _PLAIN.get(kind) or _SPELLED.get(kind, ("",))[0] or "VARCHAR"
    if kind.startswith(("TIMESTAMP", "INTERVAL_DS")) and scale > 6:
        return Column(info.name, _NANOSECONDS.get(kind, hub), f"{kind}({scale})", SYSTEM)
    return Column(info.name, hub, kind, SYSTEM)


def _number(whole: int, scale: int) -> str:
    if whole + scale > types.MAX_DIGITS:
        return "VARCHAR"
    fitting = (name for name, digits in _INTEGERS.items() if whole <= digits and not scale)
    return next(fitting, f"DECIMAL({whole + scale},{scale})")


def kind_of(column: Column) -> str:
    return column.native.partition("(")[0] if column.system == SYSTEM else ""


def from_hub(hub: str) -> str | None:
    if room := types.digits(hub):
        return f"NUMBER({_INTEGERS.get(hub) or min(sum(room), types.MAX_DIGITS)},{room[1]})"
    plain = {"VARCHAR": "VARCHAR2(4000)", "FLOAT": "BINARY_FLOAT", "DOUBLE": "BINARY_DOUBLE", "DATE": "DATE"}
    return hub if hub in ("TIMESTAMP", types.TIMESTAMPTZ) else plain.get(hub)


def as_text(sql: str, column: Column) -> str:
    kind, digits = kind_of(column), "FF9" if column.native.endswith(("(7)", "(8)", "(9)")) else "FF6"
    if column.type == types.TIMESTAMPTZ:
        return f"""TO_CHAR(SYS_EXTRACT_UTC({sql}), 'YYYY-MM-DD HH24:MI:SS.{digits}"+00"')"""
    if types.family(column.type) == "time":
        return f"TO_CHAR({sql}, 'YYYY-MM-DD HH24:MI:SS{'' if kind == 'DATE' else f'.{digits}'}')"
    if kind == "NUMBER":
        # Oracle writes a half as .5.
        return rf"REPLACE(REGEXP_REPLACE(TO_CHAR({sql}, 'TM9'), '^\.', '0.'), '-.', '-0.')"
    if kind in _SPELLED:
        return _SPELLED[kind][1].format(sql)
    return f"RAWTOHEX({sql})" if column.type == "BLOB" else f"TO_CHAR({sql})"


def fetched(column: Column) -> str:
    """What to select for a column."""
    kind = kind_of(column)
    if kind not in (*_PLAIN, *_SPELLED, "NUMBER"):
        hint = "Leave it out with 'select', or pick it apart in a query."
        raise SqlpipeError(f"column '{column.name}' is an Oracle {kind}, which no other type holds", hint=hint)
    if kind in _SPELLED or is_fine(column) or (kind == "NUMBER" and column.type == "VARCHAR"):
        return f"{as_text(column.sql, column)} AS {column.sql}"
    return f"SYS_EXTRACT_UTC({column.sql}) AS {column.sql}" if column.type == types.TIMESTAMPTZ else column.sql


def is_fine(column: Column) -> bool:
    """Whether it counts parts of a microsecond."""
    return bool(re.fullmatch(r"(TIMESTAMP|INTERVAL)\w*\(\d\)", column.native))
