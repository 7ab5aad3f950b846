"""strftime and strptime. FORMAT and PARSE follow a culture, so these are built on CONVERT's fixed styles."""

import re

from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tsql.exact import collated
from sqlpipe.sql.transpile.tsql.target import failure, fixed_text, need, quoted, rule
from sqlpipe.sql.transpile.tsql.times import DAY_NAMES, MONTH_NAMES, PARTS, moment, named

_ISO = "%Y-%m-%d %H:%M:%S.%f"
_WIDTHS = {"%Y": 4, "%f": 6}
_SHORTHANDS = {"%x": "%Y-%m-%d", "%X": "%H:%M:%S", "%T": "%H:%M:%S", "%c": "%Y-%m-%d %H:%M:%S"}
_HOUR_OF_HALF = f"({PARTS['hour']} + 11) % 12 + 1"
_NUMBERS = {
    "%j": (PARTS["dayofyear"], 3),
    "%y": (f"{PARTS['year']} % 100", 2),
    "%g": (f"{PARTS['microsecond']} / 1000 % 1000", 3),
    "%I": (_HOUR_OF_HALF, 2),
    "%V": (PARTS["week"], 2),
    "%G": (PARTS["isoyear"], 4),
    "%u": (PARTS["isodow"], 0),
    "%w": (PARTS["dayofweek"], 0),
    "%-I": (_HOUR_OF_HALF, 0),
    **{
        f"%-{code}": (PARTS[part], 0)
        for code, part in {"d": "day", "m": "month", "H": "hour", "j": "dayofyear"}.items()
    },
}
_WORDS = {
    "%A": named(PARTS["isodow"], DAY_NAMES),
    "%a": named(PARTS["isodow"], tuple(name[:3] for name in DAY_NAMES)),
    "%B": named(PARTS["month"], MONTH_NAMES),
    "%b": named(PARTS["month"], tuple(name[:3] for name in MONTH_NAMES)),
    "%p": named(f"{PARTS['hour']} / 12 + 1", ("AM", "PM")),
}
_STYLES = {"%Y-%m-%d": 120, "%Y/%m/%d": 111, "%Y.%m.%d": 102, "%Y%m%d": 112}
_STYLES |= {"%d/%m/%Y": 103, "%d.%m.%Y": 104, "%d-%m-%Y": 105, "%m/%d/%Y": 101, "%m-%d-%Y": 110}
_CLOCKS = ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S")


def _pieces(pattern: str) -> list[str]:
    spelled = re.sub(r"%.", lambda code: _SHORTHANDS.get(code[0], code[0]), pattern)
    return re.findall(r"%-?.|.", spelled, re.DOTALL)


@rule("strftime")
def _formatted(call: Call, value: Operand, pattern: Operand) -> str:
    if value.type == "VARCHAR" and pattern.type != "VARCHAR":
        value, pattern = pattern, value
    time, pieces, iso = moment(call, value), _pieces(fixed_text(call, pattern)), _pieces(_ISO)
    written = []
    while pieces:
        if pieces[0] in iso and pieces[0].startswith("%"):
            # The longest run that the ISO form has too.
            start, count = iso.index(pieces[0]), 1
            while count < len(pieces) and pieces[: count + 1] == iso[start : start + count + 1]:
                count += 1
            place = f"{_width(iso[:start]) + 1}, {_width(pieces[:count])}"
            written.append(f"SUBSTRING(CONVERT(nvarchar(26), CAST({time} AS datetime2(6)), 121), {place})")
            del pieces[:count]
        else:
            written.append(_piece(call, pieces.pop(0), time))
    if all(each.startswith("N'") for each in written):
        raise call.refuse("with a format that shows no part of the time")
    return " + ".join(written)


def _width(pieces: list[str]) -> int:
    return sum(_WIDTHS.get(piece, len(piece)) for piece in pieces)


def _piece(call: Call, piece: str, time: str) -> str:
    if piece in _WORDS:
        return _WORDS[piece].format(time)
    if piece in _NUMBERS:
        number, width = _NUMBERS[piece]
        digits = f"CAST({number.format(time)} AS nvarchar(4))"
        return f"RIGHT(N'000' + {digits}, {width})" if width else digits
    if len(piece) > 1 and piece != "%%":
        raise call.refuse(f"with {piece}")
    return quoted(piece[0])


@rule("strptime", "try_strptime")
def _parsed(call: Call, value: Operand, pattern: Operand) -> str:
    """A style takes more than its format does, so the text's shape is checked first."""
    need(call, "text", value)
    form = "".join(_pieces(fixed_text(call, pattern)))
    found = [(day, clock) for day in _STYLES for clock in _CLOCKS if day + clock == form]
    if not found or (found[0][1].startswith("T") and not form.startswith("%Y-")):
        raise call.refuse(f"with the format '{form}'")
    (day, clock), text = found[0], collated(f"TRIM({value})")
    separators = f"REPLACE(TRANSLATE({text}, N'123456789', N'000000000'), N'0', N'')"
    has_shape = f"{separators} = {quoted(re.sub('%.', '', form))}"
    has_year = f"{text} LIKE {quoted(re.sub('%[^Y]', '[0-9]%', form).replace('%Y', '[0-9]' * 4))}"
    style = 126 if clock.startswith("T") else _STYLES[day]
    parsed = f"TRY_CONVERT(datetime2(6), CAST({text} AS nvarchar(40)), {style})"
    # DuckDB reads a year of two digits as one of the first century.
    is_error = (
        f"{has_shape} AND NOT {has_year} AND {parsed} IS NOT NULL"
        if call.name != "strptime"
        else f"{value} IS NOT NULL"
    )
    error = failure(call, f"this is not a time of the form {form}", value, "TIMESTAMP")
    return (
        f"CASE WHEN {has_shape} AND {has_year} AND {parsed} IS NOT NULL THEN {parsed} WHEN {is_error} THEN {error} END"
    )
