"""strftime and strptime."""

import re
from itertools import groupby

from sqlglot import exp

from sqlpipe.sql.transpile import notations, tree
from sqlpipe.sql.transpile.spark.casts import text
from sqlpipe.sql.transpile.spark.target import or_failure, plain, quoted, rule
from sqlpipe.sql.transpile.spark.times import moment
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.typing import type_of

_LETTERS = {
    "%Y": "yyyy",
    "%y": "yy",
    "%m": "MM",
    "%d": "dd",
    "%H": "HH",
    "%I": "hh",
    "%M": "mm",
    "%S": "ss",
    "%j": "DDD",
}
_LETTERS |= {f"%-{code[1]}": form[0] for code, form in _LETTERS.items() if code not in ("%Y", "%y")}
_LETTERS |= {"%f": "SSSSSS", "%g": "SSS", "%p": "a", "%a": "EEE", "%A": "EEEE", "%b": "MMM", "%h": "MMM", "%B": "MMMM"}
_COMPUTED = {
    "%w": "CAST(dayofweek({0}) - 1 AS STRING)",
    "%u": "CAST(weekday({0}) + 1 AS STRING)",
    "%U": "lpad((dayofyear({0}) + 7 - dayofweek({0})) div 7, 2, '0')",
    "%W": "lpad((dayofyear({0}) + 6 - weekday({0})) div 7, 2, '0')",
    "%V": "lpad(weekofyear({0}), 2, '0')",
    "%G": "lpad(extract(YEAROFWEEK FROM {0}), 4, '0')",
    "%-y": "CAST(year({0}) % 100 AS STRING)",
}


@rule("strftime")
def strftime(call: Call, value: Operand, form: Operand) -> str:
    if value.type == "VARCHAR" and form.type != "VARCHAR":
        value, form = form, value
    time, parts, pieces = moment(value), list[str](), notations.time_pieces(call, form)
    for is_picture, run in groupby(pieces, lambda piece: piece in _LETTERS or bool(re.fullmatch("[-/:., ]+", piece))):
        pictures = [""]
        for piece in run:
            if is_picture:
                letters = _LETTERS.get(piece, piece)
                # Two codes of one letter would read as a third.
                pictures += [""] * (letters[0].isalpha() and pictures[-1][-1:] == letters[0])
                pictures[-1] += letters
            elif piece.startswith("%") and piece not in (*_COMPUTED, "%%"):
                raise call.refuse(f"with {piece}")
            else:
                parts.append(_COMPUTED[piece].format(time) if piece in _COMPUTED else quoted(piece.replace("%%", "%")))
        parts += [f"date_format({time}, '{picture}')" for picture in pictures if picture]
    if all(part.startswith("'") for part in parts):
        parts.append(f"left({text(time)}, 0)")
    return " || ".join(parts)


def several_formats(call: exp.Anonymous) -> None:
    """The first that matches is taken."""
    if call.name == "try_strptime" and tree.is_call(forms := call.expressions[-1], "list_value"):
        tries = [tree.call(call.name, call.expressions[0].copy(), form) for form in forms.expressions]
        call.replace(tree.typed_call("coalesce", type_of(call), *tries))


@rule("strptime", "try_strptime")
def strptime(call: Call, value: Operand, form: Operand) -> str:
    """By a regular expression, because Spark's patterns fail on text that only its older versions read."""
    pattern, codes = notations.time_pattern(call, form, z="[-+][0-9]{2}(?::?[0-9]{2})?")
    whole, pattern = text(value), quoted(pattern)
    found = {code: f"regexp_extract({whole}, {pattern}, {index})" for index, code in enumerate(codes, 1)}
    year = f"lpad({found['Y']}, 4, '0')" if "Y" in found else "1900"
    if "y" in found:
        year = f"(TRY_CAST({found['y']} AS INT) + 31) % 100 + 1969"
    month, hour = found.get("m", "1"), found.get("H", "0")
    if name := found.get("b") or found.get("B"):
        month = f"find_in_set(lower(left({name}, 3)), '{','.join(each[:3] for each in notations.MONTH_NAMES)}')"
    if "I" in found:
        dial = f"TRY_CAST({found['I']} AS INT)"
        hour = f"{dial} % 12 + IF(lower({found['p']}) = 'pm', 12, 0)" if "p" in found else dial
        hour = f"CASE WHEN {dial} BETWEEN 1 AND 12 THEN {hour} END"
    fields = (year, month, found.get("d", "1"), hour, found.get("M", "0"), found.get("S", "0"))
    marked = ", ".join(f"{field}, '{mark}'" for field, mark in zip(fields, "-- ::.", strict=True))
    written = f"concat({marked}, {found.get('f') or found.get('g') or 0}, {found.get('z', quoted(''))})"
    sql = f"CASE WHEN {whole} RLIKE {pattern} THEN {plain(written, call.type, 'TRY_CAST')} END"
    return sql if call.name == "try_strptime" else or_failure(sql, whole, f"this does not match {form.constant}")
