"""Java's DecimalFormat patterns, as SQL that reads and writes them."""

import re
from typing import NamedTuple

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions.casts import STARTS_WITH_DIGIT, cast
from sqlpipe.adf.dataflow.expressions.terms import fill, let, literal
from sqlpipe.adf.dataflow.expressions.widening import BITS, FLOATS
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import DOUBLE, STRING, Type

_AFFIX = r"((?:'[^']*'|[^'#0,.;])*)"
_HALF = rf"{_AFFIX}([#,]*[0,]*)(?:(\.)(0*#*))?(?:E(0+))?{_AFFIX}"
_PATTERN = re.compile(rf"{_HALF}(?:;{_HALF})?", re.DOTALL)
_SYMBOLS = {
    ",.": "en zh ja ko th he hi ms es-MX es-US",
    ".,": "de es it nl pt tr da el id ro vi hr sl",
    "\xa0,": "fr ru pl cs sk sv fi nb no uk hu bg pt-PT en-ZA de-AT",
    "'.": "de-CH it-CH",
}
"""What parts thousands and what starts the fraction, in each language or country."""
_SCALES = {"%": 2, "‰": 3}


class _Format(NamedTuple):
    positive: tuple[str, str]
    negative: tuple[str, str]
    whole: str
    point: str
    fraction: str
    exponent: str
    shift: int
    """The power of ten that a percent sign stands for."""
    group_mark: str
    point_mark: str


def _parse(pattern: str, locale: str) -> _Format:
    if not (found := _PATTERN.fullmatch(pattern)):
        raise Mistake(f"'{pattern}' is not a number format", "Write one such as '#,##0.00'.")
    if "¤" in pattern:
        raise NotBuilt("the currency sign ¤ in a number format", "Write the currency's own symbol.")
    known = {name.lower(): marks for marks, names in _SYMBOLS.items() for name in names.split()}
    name = (locale or "en").lower().replace("_", "-")
    if not (marks := known.get(name) or known.get(name.partition("-")[0])):
        raise NotBuilt(f"the locale '{locale}' in a number format")
    prefix, whole, point, fraction, exponent, suffix = (each or "" for each in found.groups()[:6])
    if point and "0" not in whole + fraction:
        # Java reads '#.##' as '0.##', and '.##' as '.0#'.
        whole, fraction = (whole[:-1] + "0", fraction) if whole else ("", "0" + fraction[1:])
    positive = _plain(prefix), _plain(suffix)
    negative = ("-" + positive[0], positive[1]) if found[7] is None else (_plain(found[7]), _plain(found[12]))
    shift = max((_SCALES.get(sign, 0) for sign in re.sub("'[^']*'", "", prefix + suffix)), default=0)
    return _Format(positive, negative, whole, point, fraction, exponent, shift, marks[0], marks[1])


def _plain(affix: str) -> str:
    return re.sub("'([^']*)'", lambda quoted: quoted[1] or "'", affix)


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)


def read(text: Value, to: Type, pattern: str, locale: str = "") -> Value:
    """Java needs the prefix and the suffix, but no set number of digits, and ignores what follows."""
    form = _parse(pattern, locale)
    if any(form.positive) or any(form.negative[1]) or form.point_mark != ".":
        return _read(text, to, form)

    def plainly_first(text: Value) -> Value:
        bare = fill("replace($0, $1, '')", STRING, text, literal(form.group_mark)) if "," in form.whole else text
        template = f"coalesce(CASE WHEN {STARTS_WITH_DIGIT} AND strpos($0, 'e') = 0 THEN $1 END, $2)"
        return fill(template, to, text, cast(bare, to), _read(text, to, form))

    return let(plainly_first, text, uses=8)


def _read(text: Value, to: Type, form: _Format) -> Value:
    group = _escaped(form.group_mark + "\u202f" * (form.group_mark == "\xa0")) if "," in form.whole else ""
    digits = rf"([\d{group}]*(?:{_escaped(form.point_mark)}\d*)?(?:E-?\d+)?)"
    positive, negative = (literal(f"^{_escaped(start)}{digits}{_escaped(end)}") for start, end in form[:2])
    either = "coalesce('-' || nullif(regexp_extract($0, $2, 1), ''), regexp_extract($0, $1, 1))"
    marks = literal(form.point_mark + form.group_mark + "\u202f")
    number = fill(f"translate({either}, $3, '.')", STRING, text, positive, negative, marks)
    if form.shift:
        number = fill(f"($0 || 'E-{form.shift}')", STRING, number)
    kind = types.decimal(38, 18) if to.name in BITS else to
    return cast(fill(f"TRY_CAST($0 AS {kind.sql})", kind, number), to)


def write(number: Value, pattern: str, locale: str = "") -> Value:
    form = _parse(pattern, locale)

    def body(number: Value) -> Value:
        digits = _scientific(cast(number, DOUBLE), form) if form.exponent else _fixed(number, form)
        if (form.group_mark, form.point_mark) != (",", "."):
            digits = fill("translate($0, ',.', $1)", STRING, digits, literal(form.group_mark + form.point_mark))
        operands = [number, digits, *map(literal, (*form.positive, *form.negative))]
        if number.type.name in FLOATS:
            operands[1] = fill("CASE WHEN isinf($0) THEN '∞' ELSE $1 END", STRING, number, digits)
        start, end = (
            f"${2 + side}"
            if form.positive[side] == form.negative[side]
            else f"CASE WHEN $0 < 0 THEN ${4 + side} ELSE ${2 + side} END"
            for side in (0, 1)
        )
        whole = f"({start} || $1{f' || {end}' * any((form.positive[1], form.negative[1]))})"
        return fill(
            f"CASE WHEN isnan($0) THEN 'NaN' ELSE {whole} END" if number.type.name in FLOATS else whole,
            STRING,
            *operands,
        )

    return let(body, number)


def _fixed(number: Value, form: _Format) -> Value:
    """Ties go to the even digit. For a double, it is the exact binary value that counts."""
    from sqlpipe.adf.dataflow.expressions.functions.arithmetic import calculate
    from sqlpipe.adf.dataflow.expressions.functions.numbers import HALF_EVEN, rounded

    places = len(form.fraction)
    number = cast(
        number, DOUBLE if number.type.name in FLOATS else number.type if number.type.scale else types.decimal(38, 0)
    )
    if form.shift:
        number = calculate("*", number, literal(10**form.shift))
    if number.type == DOUBLE:
        return _laid_out(fill(f"printf('%.{places}f', abs($0))", STRING, number), form)
    exact = rounded(number, places, HALF_EVEN)
    padding = "." * (places > 0 and not exact.type.scale) + "0" * (places - exact.type.scale)
    return _laid_out(fill(f"(CAST(abs($0) AS VARCHAR) || '{padding}')", STRING, exact), form)


def _laid_out(digits: Value, form: _Format) -> Value:
    """From digits with a point, and every place of the fraction."""
    least = form.whole.count("0")
    whole = "ltrim(split_part($0, '.', 1), '0')"
    if least:
        whole = rf"regexp_replace('{'0' * least}' || {whole}, '^0*(\d{{{least},}})$', '\1')"
    if "," in form.whole and (size := len(form.whole.rpartition(",")[2])):
        whole = rf"ltrim(reverse(regexp_replace(reverse({whole}), '(\d{{{size}}})', '\1,', 'g')), ',')"
    fraction = "split_part($0, '.', 2)"
    if optional := form.fraction.count("#"):
        fraction = f"regexp_replace({fraction}, '0{{1,{optional}}}$', '')"
    tail = f" || rtrim('.' || {fraction}, '.')" if form.fraction else " || '.'" * bool(form.point)
    text = f"({whole}{tail})" if least else rf"regexp_replace({whole}{tail}, '^(\.?)$', '0\1')"
    return fill(text, STRING, digits)


def _scientific(number: Value, form: _Format) -> Value:
    """With optional whole digits, the exponent is a multiple of their count."""
    whole = form.whole.replace(",", "")
    most, least = len(whole), whole.count("0")
    is_stepped = most > max(least, 1)
    significant = max(most + len(form.fraction), 1)
    spelled = fill(f"printf('%.{significant - 1}e', abs($0) * {10**form.shift})", STRING, number)
    power = "coalesce(TRY_CAST(split_part($0, 'e', 2) AS INTEGER), 0)"
    before = f"(({power} % {most} + {most}) % {most} + 1)" if is_stepped else str(most if least or most == 1 else 0)
    figures = "replace(split_part($0, 'e', 1), '.', '')"
    kept = max(least + form.fraction.count("0"), 1)
    after = (
        f"substring(rpad(rtrim({figures}, '0'), CAST(greatest(length(rtrim({figures},"
        f" '0')), {kept}) AS INTEGER), '0'), {before} + 1)"
    )
    exponent = f"CASE WHEN starts_with($0, '0') THEN 0 ELSE {power} + 1 - {before} END"
    written = f"replace(printf('%+0{len(form.exponent) + 1}d', {exponent}), '+', '')"
    return fill(f"(left({figures}, {before}) || rtrim('.' || {after}, '.') || 'E' || {written})", STRING, spelled)
