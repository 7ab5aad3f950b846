"""Spark's casts, made to change no value. Its own cut `1.7` to 1, and read `007` as 7."""

import re

from sqlpipe.spec.errors import unsupported
from sqlpipe.spec.tables import Column
from sqlpipe.sql import types
from sqlpipe.sql.casts import complaint
from sqlpipe.sql.spark_types import spark_type, stored_type
from sqlpipe.sql.spellings import ISO_DAY, MINUS, PLAIN, ZONE, Spelling, iso_clock
from sqlpipe.sql.values import spark_string as string

_JAVA = {"Y": "yyyy", "m": "M", "d": "d", "b": "MMM", "B": "MMMM", "H": "H", "I": "h", "M": "m", "S": "s", "p": "a"}
_JAVA["f"] = "SSSSSS"
_WIDEST_EXACT = {"FLOAT": 7, "DOUBLE": 15}


def exact_cast(column: Column, type_name: str, spelling: Spelling | None = None, sql: str = "") -> str:
    """The column, or `sql` that stands for it, as that hub type. It fails if any value would change."""
    sql = sql or column.sql
    if column.type == stored_type(type_name):
        return sql
    start, end = map(string, complaint(column, type_name))
    failure = f"raise_error(concat({start}, CAST({sql} AS STRING), {end}))"
    if column.type == "VARCHAR":
        value = _parsed(f"trim({sql})", type_name, spelling)
        return f"coalesce({value}, CASE WHEN trim({sql}) <> '' THEN {failure} END)"
    value = f"TRY_CAST({sql} AS {spark_type(type_name)})"
    return f"CASE WHEN TRY_CAST({value} AS {spark_type(column.type)}) <=> {sql} THEN {value} ELSE {failure} END"


def _matches(text: str, pattern: str) -> str:
    return f"{text} RLIKE {string(f'^(?:{pattern})' + chr(92) + 'z')}"


def _parsed(text: str, type_name: str, spelling: Spelling | None) -> str:
    """NULL unless the text is such a value."""
    family, kind = types.family(type_name), spark_type(type_name)
    if family == "number":
        return _number(text, type_name, spelling or PLAIN)
    if family == "time":
        return _time(text, type_name, spelling)
    if type_name != "BOOLEAN":
        raise unsupported(f"reading text as {type_name} on Spark")
    return f"TRY_CAST({text} AS {kind})"


def _number(text: str, type_name: str, spelling: Spelling) -> str:
    point, digits = f"[{spelling.decimal}]", types.digits(type_name)
    fraction = r"\d+" if not digits else rf"\d{{1,{digits[1]}}}0*" if digits[1] else "0+"
    written = rf"(?:{spelling.digits}(?:{point}(?:{fraction})?)?|{point}{fraction})"
    shape = rf"[-+{MINUS}]?{written}|\({written}\)|{written}-"
    plain = f"translate({text}, {string(''.join(spelling.thousands))}, '')" if spelling.thousands else text
    plain = plain if spelling.decimal == "." else f"replace({plain}, ',', '.')"
    plain = f"regexp_replace({plain}, {string(f'^[({MINUS}](.*?)[)]?$|^(.*)-$')}, '-$1$2')"
    if not digits:
        # Whoever asks for a float accepts the nearest one for a fraction, but not for an id.
        is_id = _matches(text, rf"[-+]?\d{{{_WIDEST_EXACT[type_name] + 1},}}")
        shape += rf"|[-+]?{written}[eE][+-]?\d{{1,2}}|[-+]?(?i:nan|inf|infinity)"
        plain = f"CASE WHEN NOT {is_id} THEN {plain} END"
    elif not digits[1]:
        plain = f"TRY_CAST({plain} AS DECIMAL(38,0))"
    return f"CASE WHEN {_matches(text, shape)} THEN TRY_CAST({plain} AS {spark_type(type_name)}) END"


def _time(text: str, type_name: str, spelling: Spelling | None) -> str:
    kind = spark_type(type_name)
    clock = r"00:00(?::00(?:\.0+)?)?" if type_name == "DATE" else iso_clock(6)
    zone = ZONE if type_name == types.TIMESTAMPTZ else r"(?:Z|\+00(?::?00)?)"
    # Spark takes a zone only after the seconds.
    full = f"regexp_replace({text}, '^(.{{16}})( ?[ZU+-])', '$1:00$2')"
    is_iso = _matches(text, f"{ISO_DAY}(?:[T ]{clock}(?:{zone})?)?")
    cases = [f"WHEN {is_iso} THEN CAST(TRY_CAST({full} AS TIMESTAMP) AS {kind})"]
    if spelling and spelling.formats:
        tries = ", ".join(f"try_to_timestamp({text}, {string(_java(each))})" for each in spelling.formats)
        parsed = f"coalesce({tries}, NULL)"
        is_whole = f" AND {parsed} = date_trunc('DAY', {parsed})" * (type_name == "DATE" != spelling.type)
        cases.insert(0, f"WHEN {_matches(text, spelling.pattern)}{is_whole} THEN CAST({parsed} AS {kind})")
    return f"CASE {' '.join(cases)} END"


def _java(form: str) -> str:
    def field(found: re.Match[str]) -> str:
        if found[1] is None:
            return "'" + found[0].replace("'", "''") + "'"
        if found[1] not in _JAVA:
            raise unsupported(f"%{found[1]} in a date format on Spark")
        # With nothing between them, fields are told apart by their width.
        is_packed = found[1] in "mdHIMS" and "%" in (form[found.end() :][:1], form[: found.start()][-2:-1])
        return _JAVA[found[1]] * (1 + is_packed)

    return re.sub(r"%-?(.)|[^%]+", field, form)
