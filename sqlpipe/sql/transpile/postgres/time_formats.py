"""strftime and strptime on Postgres."""

import re
from collections.abc import Iterable
from itertools import groupby

from sqlpipe.sql.transpile import notations
from sqlpipe.sql.transpile.postgres.casts import text
from sqlpipe.sql.transpile.postgres.target import rule
from sqlpipe.sql.transpile.postgres.times import moment
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.values import string

_WRITTEN = {"Y": "YYYY", "y": "YY", "m": "MM", "d": "DD", "H": "HH24", "I": "HH12", "M": "MI", "S": "SS", "j": "DDD"}
_WRITTEN |= {f"-{code}": f"FM{form}" for code, form in _WRITTEN.items()}
_WRITTEN |= {"f": "US", "g": "MS", "p": "AM", "a": "Dy", "A": "FMDay", "b": "Mon", "h": "Mon", "B": "FMMonth"}
_WRITTEN |= {"G": "IYYY", "V": "IW", "u": "ID", "%": "%"}
_COMPUTED = {
    "%w": "CAST(extract(dow FROM {0}) AS text)",
    "%U": "to_char(div(extract(doy FROM {0}) + 6 - extract(dow FROM {0}), 7), 'FM00')",
    "%W": "to_char(div(extract(doy FROM {0}) + 7 - extract(isodow FROM {0}), 7), 'FM00')",
}
_LIMITS = {"Y": (1, 9999), "m": (1, 12), "d": (1, 31), "H": (0, 23), "I": (1, 12), "M": (0, 59), "S": (0, 59)}


@rule("strftime")
def strftime(call: Call, value: Operand, form: Operand) -> str:
    if value.type == "VARCHAR" and form.type != "VARCHAR":
        value, form = form, value
    parts = []
    for is_computed, pieces in groupby(notations.time_pieces(call, form), _COMPUTED.__contains__):
        if is_computed:
            parts += [_COMPUTED[piece].format(moment(value)) for piece in pieces]
        else:
            parts.append(f"to_char({moment(value)}, {string(_picture(call, pieces))})")
    return " || ".join(parts) or f"left({text(value)}, 0)"


def _picture(call: Call, pieces: Iterable[str]) -> str:
    written = ""
    for piece in pieces:
        if not piece.startswith("%"):
            written += piece if re.fullmatch(r"[-/:., ]+", piece) else '"' + re.sub(r'["\\]', r"\\\g<0>", piece) + '"'
        elif code := _WRITTEN.get(piece[1:]):
            # Empty quotes keep two codes from reading as a third.
            written += '""' * written[-1:].isalnum() + code
        else:
            raise call.refuse(f"with {piece}")
    return written


@rule("strptime", "try_strptime")
def strptime(call: Call, value: Operand, form: Operand) -> str:
    """By a regular expression, because to_timestamp() takes what DuckDB rejects, and cannot give NULL."""
    pattern, codes = notations.time_pattern(call, form)
    whole = string(pattern)
    found = {code: f"(regexp_match({text(value)}, {whole}))[{index}]" for index, code in enumerate(codes, 1)}
    checks = [
        f"CAST({found[code]} AS integer) BETWEEN {low} AND {high}"
        for code, (low, high) in _LIMITS.items()
        if code in found
    ]
    date, day, seconds = _assembled(found)
    result = f"CASE WHEN extract(day FROM {date}) = {day} THEN {date} + make_interval(secs => {seconds}) END"
    sql = f"CASE WHEN {' AND '.join(checks) or f'{text(value)} ~ {whole}'} THEN {result} END"
    if call.name == "try_strptime":
        return sql
    return f"coalesce({sql}, CAST({text(value)} || {string(f' does not match {form.constant}')} AS timestamp))"


def _assembled(found: dict[str, str]) -> tuple[str, str, str]:
    """The date, the day of the month that was asked for, and the seconds since midnight."""
    number = {code: f"CAST({sql} AS integer)" for code, sql in found.items()}
    year = number.get("Y") or (f"({number['y']} + 31) % 100 + 1969" if "y" in found else "1900")
    month, day, hour = number.get("m", "1"), number.get("d", "1"), number.get("H", "0")
    if name := found.get("b") or found.get("B"):
        month = f"array_position(ARRAY{[each[:3] for each in notations.MONTH_NAMES]}, lower(left({name}, 3)))"
    if "I" in found:
        hour = (
            f"({number['I']} % 12 + 12 * CAST(lower({found['p']}) = 'pm' AS integer))" if "p" in found else number["I"]
        )
    seconds = [f"{hour} * 3600", f"{number.get('M', 0)} * 60", number.get("S", "0")]
    seconds += [f"CAST('0.' || {found[code]} AS numeric)" for code in "fg" if code in found]
    return f"(make_date({year}, {month}, 1) + ({day} - 1))", day, " + ".join(seconds)
