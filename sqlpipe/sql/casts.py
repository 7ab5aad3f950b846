"""DuckDB casts that change no value. Its own round `1.7` to 2 and read `007` as 7.

`exact_cast` reads text in DuckDB's own spelling. `sql.inference` finds a column's type and spelling from its values.
"""

from sqlpipe.spec.tables import Column
from sqlpipe.sql import types
from sqlpipe.sql.spellings import ISO_DAY, MINUS, PLAIN, WHOLE, ZONE, Spelling, iso_clock
from sqlpipe.sql.values import string

IN_FILE = " in "
_FRACTION_DIGITS = {"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP_NS": 9}
_FLOAT_WHOLES = {"FLOAT": 7, "DOUBLE": 15}


def exact_cast(column: Column, type_name: str, spelling: Spelling | None = None, file: str = "") -> str:
    """SQL for the column as that type, which fails if any value would change. `file` is SQL for the row's file."""
    if column.type == type_name:
        return column.sql
    start, end = complaint(column, type_name)
    parts = [string(start), f"CAST({column.sql} AS VARCHAR)", string(end), *([string(IN_FILE), file] if file else [])]
    failure = f"error(concat({', '.join(parts)}))"
    if column.type != "VARCHAR":
        value = f"TRY_CAST({column.sql} AS {type_name})"
        survives = f"TRY_CAST({value} AS {column.type}) IS NOT DISTINCT FROM {column.sql}"
        return f"CASE WHEN {survives} THEN {value} ELSE {failure} END"
    value = try_cast(column.sql, type_name, spelling)
    return f"coalesce({value}, CASE WHEN trim({column.sql}) <> '' THEN {failure} END)"


def complaint(column: Column, type_name: str) -> tuple[str, str]:
    """What stands before and after a value that does not survive."""
    return f"column {column.sql}: the value '", f"' is not a {type_name}"


def text_shape(type_name: str) -> str | None:
    """For other engines: the pattern of plain text that their own cast to this type does not change."""
    if digits := types.digits(type_name):
        return rf"[-+]?{WHOLE}?(\.\d{{0,{digits[1]}}}0*)?"
    clock = {"DATE": "", "TIMESTAMP": f"([T ]{iso_clock(6)})?"}.get(type_name)
    return None if clock is None else rf"\d{{4,}}-\d\d-\d\d( \(BC\))?{clock}|-?infinity"


def try_cast(text: str, type_name: str, spelling: Spelling | None = None) -> str:
    """SQL for text as that type, or NULL if the value would change. Cheap tests come first, and pass most values."""
    family = types.family(type_name)
    if family == "number":
        return _number(text, type_name, spelling or PLAIN)
    if family == "time":
        iso = _iso(text, type_name)
        return f"coalesce({_formatted(text, type_name, spelling)}, {iso})" if spelling and spelling.formats else iso
    if type_name == "TIME":
        is_clock = matches(f"trim({text})", r"\d?" + iso_clock(6).removeprefix(r"\d"))
        return f"CASE WHEN {is_clock} THEN TRY_CAST({text} AS TIME) END"
    value = f"coalesce(TRY_CAST({text} AS {type_name}), TRY_CAST(trim({text}) AS {type_name}))"
    if type_name.endswith("[]") and types.digits(type_name.rstrip("[]")):
        before, after = (f"regexp_replace({each}, '[^1-9]', '', 'g')" for each in (text, f"CAST({value} AS VARCHAR)"))
        return f"CASE WHEN {before} = {after} THEN {value} END"
    return value


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {string(pattern)})"


def plain_number(text: str, spelling: Spelling) -> str:
    """SQL for a number of that spelling, as DuckDB would write it."""
    if spelling.thousands:
        text = f"translate({text}, {string(''.join(spelling.thousands))}, '')"
    return f"regexp_replace({with_point(text, spelling)}, '^[({MINUS}](.*?)\\)?$|^(.*)-$', '-\\1\\2')"


def with_point(text: str, spelling: Spelling) -> str:
    return text if spelling.decimal == "." else f"replace({text}, ',', '.')"


def significant(text: str) -> str:
    """SQL for the digits of a number, which any rounding changes."""
    return f"trim(translate(split_part(lower({text}), 'e', 1), '+-.', ''), '0')"


def _number(text: str, type_name: str, spelling: Spelling) -> str:
    point, quick = f"[{spelling.decimal}]", f"TRY_CAST({with_point(text, spelling)} AS {type_name})"
    plain = plain_number(f"trim({text})", spelling)
    value = f"TRY_CAST({plain} AS {type_name})"
    written = rf"(?:{spelling.digits}(?:{point}\d*)?|{point}\d+)"
    shape = rf"[-+{MINUS}]?{written}(?:[eE][+-]?\d+)?|\({written}\)|{written}-"
    survives = f"{significant(plain)} = {significant(f'CAST({value} AS VARCHAR)')}"
    if (digits := types.digits(type_name)) and digits[1]:
        is_quick = matches(text, rf"-?{WHOLE}(?:{point}\d{{1,{digits[1]}}})?")
    elif digits:
        is_quick = f"CAST({quick} AS VARCHAR) = {text}"
    else:
        # Whoever asks for a float accepts the nearest one for a fraction, but not for an id.
        is_quick = matches(text, rf"-?(?:0|[1-9]\d{{0,{_FLOAT_WHOLES[type_name] - 1}}})(?:{point}\d+)?")
        shape += "|[-+]?(?i:nan|inf|infinity)"
        is_near = f"{plain} LIKE '%.%' AND isfinite({value}) AND {value} <> 0"
        is_whole = f"CAST(TRY_CAST({value} AS BIGNUM) AS VARCHAR) = {plain}"
        survives = f"({survives} OR {is_near} OR {is_whole} OR {text} ILIKE '%inf%')"
    return f"CASE WHEN {is_quick} THEN {quick} WHEN {matches(f'trim({text})', shape)} AND {survives} THEN {value} END"


def _iso(text: str, type_name: str) -> str:
    value = f"TRY_CAST({text} AS {type_name})"
    clock = r"00:00(?::00(?:\.0+)?)?" if type_name == "DATE" else iso_clock(_FRACTION_DIGITS.get(type_name, 6))
    zone = ZONE if type_name == types.TIMESTAMPTZ else r"(?:Z|\+00(?::?00)?)"
    usual = "____-__-__" if type_name == "DATE" else "____-__-__ __:__:__"
    is_quick = f"strlen({text}) = {len(usual)} AND {text} LIKE '{usual}'"
    is_iso = matches(f"trim({text})", f"{ISO_DAY}(?:[T ]{clock}(?:{zone})?)?")
    # DuckDB takes a zone only straight after the seconds.
    full = rf"regexp_replace(replace(replace(trim({text}), ' +', '+'), ' -', '-'), '^(.{{16}})([Z+-])', '\1:00\2')"
    return (
        f"CASE WHEN {is_quick} THEN {value} WHEN {is_iso} THEN coalesce({value}, TRY_CAST({full} AS {type_name})) "
        f"WHEN CAST({value} AS VARCHAR) = {text} THEN {value} END"
    )


def _formatted(text: str, type_name: str, spelling: Spelling) -> str:
    parsed = f"try_strptime(trim({text}), [{', '.join(map(string, spelling.formats))}])"
    value = f"TRY_CAST({parsed} AS {type_name})"
    survives = "" if type_name == spelling.type else f" AND {value} = {parsed}"
    return f"CASE WHEN {matches(f'trim({text})', spelling.pattern)}{survives} THEN {value} END"
