"""A Copy's type conversion: text is read, and values are written, as .NET does."""

import re

from sqlpipe.adf.copying.mappings import Mapped, Pair
from sqlpipe.connections import storable
from sqlpipe.connections.formats import plain_values
from sqlpipe.spec.errors import unsupported
from sqlpipe.spec.tables import Column
from sqlpipe.sql import types
from sqlpipe.sql.values import string

_STATED_TYPES = {
    "string": "VARCHAR",
    "boolean": "BOOLEAN",
    "byte": "UTINYINT",
    "sbyte": "TINYINT",
    "int16": "SMALLINT",
    "int32": "INTEGER",
    "int64": "BIGINT",
    "integer": "BIGINT",
    "single": "FLOAT",
    "double": "DOUBLE",
    "decimal": "DECIMAL(38,18)",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "datetimeoffset": types.TIMESTAMPTZ,
}
_MARKS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%-m", "dddd": "%A", "ddd": "%a"}
_MARKS |= {"dd": "%d", "d": "%-d", "HH": "%H", "H": "%-H", "hh": "%I", "h": "%-I", "mm": "%M", "m": "%-M", "ss": "%S"}
_MARKS |= {"s": "%-S", "tt": "%p", "fff": "%g", "ffffff": "%f", "fffffff": "%f0", "zzz": "%z", "K": "%z", "%": "%%"}
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_SPELLED = ("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%b %d, %Y", "%B %d, %Y", "%d %B %Y", "%Y/%m/%d", "%Y-%m-%d")
_POINT_CULTURES = ("en", "ja", "zh", "ko", "he", "th", "hi")


def strptime_pattern(pattern: str) -> str:
    def mark(found: re.Match[str]) -> str:
        if found[0][0] in "'\"":
            return found[0][1:-1].replace("%", "%%")
        if found[0] not in _MARKS:
            raise unsupported(f"'{found[0]}' in the date format '{pattern}'")
        return _MARKS[found[0]]

    return re.sub(r"'[^']*'|\"[^\"]*\"|([yMdHhmsftzFK])\1*|%", mark, pattern)


def stated_type(column: Column, pair: Pair | None) -> str:
    """The type that a mapping gives a column. A database's own decimals and times say more than a mapping can."""
    kind = _STATED_TYPES.get((pair.type or "").lower(), column.type) if pair else column.type
    if pair and pair.precision and kind.startswith("DECIMAL"):
        return f"DECIMAL({min(pair.precision, 38)},{min(pair.scale or 0, pair.precision, 38)})"
    is_vague = kind.startswith("DECIMAL") or types.family(kind) == "time"
    return column.type if is_vague and types.family(kind) == types.family(column.type) else kind


def converted(column: Column, wanted: str, pair: Pair | None, mapped: Mapped) -> str:
    """DuckDB's SQL for a column as that type, or NULL where it cannot be read so."""
    if wanted == "VARCHAR":
        return written(column, pair, mapped)
    cast = f"TRY_CAST({column.sql} AS {wanted})"
    if column.type != "VARCHAR":
        return cast
    culture = ((pair and pair.culture) or mapped.culture or "en-us").lower()
    pattern = (pair and pair.format) or mapped.date_format
    parsed = _parsed(column, wanted, culture, pattern, exact=mapped.exact)
    is_usual = not pattern if types.family(wanted) == "time" else culture.startswith(_POINT_CULTURES)
    if is_usual and (plain := plain_values.pattern(wanted)):
        # Most values need no parsing, which takes twice as long.
        return f"CASE WHEN regexp_full_match({column.sql}, {string(plain)}) THEN {cast} ELSE {parsed} END"
    return parsed


def _parsed(column: Column, wanted: str, culture: str, pattern: str | None, *, exact: bool) -> str:
    text = f"trim({column.sql})"
    if wanted == "BOOLEAN":
        return f"CASE WHEN lower({text}) IN ('true', '1') THEN true WHEN lower({text}) IN ('false', '0') THEN false END"
    if types.family(wanted) == "time":
        if pattern:
            return f"TRY_CAST(try_strptime({text}, {string(strptime_pattern(pattern))}) AS {wanted})"
        order = ("%m", "%d") if culture == "en-us" else ("%d", "%m")
        days = [mark.join((*order, year)) for year in ("%y", "%Y") for mark in "/-."] + list(_SPELLED)
        patterns = ", ".join(string(day + clock) for day in days for clock in _CLOCKS)
        iso, joined = (
            f"TRY_CAST(TRY_CAST({each} AS {types.TIMESTAMPTZ}) AS {wanted})"
            for each in (text, f"regexp_replace({text}, ' ([+-])', '\\1')")
        )
        spelled = f"TRY_CAST(try_strptime({text}, [{patterns}]) AS {wanted})"
        is_iso = f"regexp_matches({text}, '^\\d{{4}}-\\S*( [\\d:.]+(Z|[+-][\\d:]+)?)?$')"
        has_offset = f"regexp_matches({text}, '^\\d{{4}}-.* [+-]')"
        return f"CASE WHEN {is_iso} THEN {iso} WHEN {has_offset} THEN {joined} ELSE {spelled} END"
    if types.family(wanted) != "number":
        return f"TRY_CAST({column.sql} AS {wanted})"
    has_point = culture.startswith(_POINT_CULTURES)
    number = f"replace({text}, ',', '')" if has_point else f"replace(translate({text}, '. ', ''), ',', '.')"
    digits = types.digits(wanted)
    if digits and (wanted in types.INTEGERS or exact):
        shape = string(rf"[+-]?\d*(\.\d{{0,{digits[1]}}}0*)?")
        return f"CASE WHEN regexp_full_match({number}, {shape}) THEN TRY_CAST({number} AS {wanted}) END"
    return f"TRY_CAST({number} AS {wanted})"


def written(column: Column, pair: Pair | None, mapped: Mapped) -> str:
    """DuckDB's SQL for a value as text."""
    if column.type == "BOOLEAN":
        true, false = ("1", "0") if mapped.booleans_as_numbers else ("True", "False")
        return f"CASE WHEN {column.sql} THEN '{true}' WHEN NOT {column.sql} THEN '{false}' END"
    if types.family(column.type) == "time":
        usual = "yyyy-MM-dd" if column.type == "DATE" else "yyyy-MM-dd HH:mm:ss.fffffff"
        usual += " '+00:00'" * (column.type == types.TIMESTAMPTZ)
        pattern = strptime_pattern((pair and pair.to_format) or mapped.date_format or usual)
        return f"strftime({column.sql}, {string(pattern)})"
    if column.type in ("FLOAT", "DOUBLE"):
        return f"regexp_replace(CAST({column.sql} AS VARCHAR), '\\.0$', '')"
    if column.type == "JSON":
        return f"json_extract_string({column.sql}, '$')"
    if column.type == "BLOB":
        return f"to_base64({column.sql})"
    return storable.as_text(column.sql, column)
