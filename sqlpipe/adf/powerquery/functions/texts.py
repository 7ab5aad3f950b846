"""Text. Positions count from 0."""

from itertools import pairwise
from typing import Any

from sqlpipe.adf.dataflow.expressions import literal
from sqlpipe.adf.dataflow.expressions.table import Builder, sql
from sqlpipe.adf.dataflow.expressions.terms import array_of, fill
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import NotBuilt
from sqlpipe.adf.dataflow.types import BOOLEAN, LONG, STRING, array
from sqlpipe.adf.powerquery import operators
from sqlpipe.adf.powerquery.calling import Entry, fitted, only
from sqlpipe.adf.powerquery.conversions import convert
from sqlpipe.adf.powerquery.functions.lists import combined
from sqlpipe.adf.powerquery.values import Context, Mapper
from sqlpipe.sql.values import enclosed

_BLANKS = Value("(' ' || chr(9) || chr(10) || chr(13) || chr(160))", STRING)
_ONE, _EMPTY = literal(1), literal("")
_TEXTS = array(STRING)
_WORDS = r"regexp_extract_all($0, '\pL[\pL'']*|\PL+')"
_PROPER = f"array_to_string(list_transform({_WORDS}, lambda _w: upper(left(_w, 1)) || lower(substring(_w, 2))), '')"
_REPLACE = sql("replace($0, $1, $2)", STRING)
_REPLACE_RANGE = sql("(left($0, $1) || $3 || substring($0, $1 + $2 + 1))", STRING)


def _compared(comparer: str | None, *texts: Value) -> list[Value]:
    only(f"the comparer {comparer}", comparer, "Comparer.Ordinal", "Comparer.OrdinalIgnoreCase")
    return [fill("upper($0)", STRING, each) if comparer == "Comparer.OrdinalIgnoreCase" else each for each in texts]


def _test(function: str) -> Builder:
    return lambda text, part, comparer=None: fill(f"{function}($0, $1)", BOOLEAN, *_compared(comparer, text, part))


def _position(text: Value, part: Value, occurrence: int | None = None, comparer: str | None = None) -> Value:
    only("Occurrence.All", occurrence, 0, 1)
    last = "CASE WHEN contains($0, $1) THEN length($0) - length($1) + 1 - strpos(reverse($0), reverse($1)) ELSE -1 END"
    template = f"CASE WHEN $0 IS NOT NULL THEN {last} END" if occurrence else "(strpos($0, $1) - 1)"
    return fill(template, LONG, *_compared(comparer, text, part))


def _characters(context: Context, given: Any) -> Value:
    return literal("".join(fitted(given, "names", "a character", context)))


def _trim(function: str) -> Builder:
    def build(context: Context, text: Value, given: Any = None) -> Value:
        return fill(f"{function}($0, $1)", STRING, text, _BLANKS if given is None else _characters(context, given))

    return build


def _pad(template: str) -> Builder:
    """Unlike SQL's, it cuts nothing off."""
    padded = template.format("repeat($2, $1 - length($0))")
    return lambda text, size, mark=None: fill(padded, STRING, text, size, mark or literal(" "))


def _middle(text: Value, start: Value, count: Value | None = None) -> Value:
    return fill(f"substring($0, $1 + 1{', $2' * bool(count)})", STRING, text, start, count or _ONE)


def _from_delimiter(*, is_before: bool) -> Builder:
    def build(text: Value, mark: Value, skipped: int | None = None) -> Value:
        part = f":{(skipped or 0) + 1}" if is_before else f"{(skipped or 0) + 2}:"
        return fill(f"array_to_string(string_split($0, $1)[{part}], $1)", STRING, text, mark)

    return build


_before, _after = _from_delimiter(is_before=True), _from_delimiter(is_before=False)


def _replace_value(context: Context, value: Value, old: Value, new: Value) -> Value:
    return operators.chosen([operators.equal(value, old, context.culture)], [new, value])


def _by_delimiter(mark: str, quotes: int | None = None) -> Mapper:
    """With QuoteStyle.Csv, which is the default, a delimiter between quotes is text and the quotes are dropped."""
    if quotes == 0 or '"' in mark:
        return lambda text: fill("string_split($0, $1)", _TEXTS, text, literal(mark))
    # Of the pieces between quotes, the odd ones are outside; and an empty one of those was a doubled quote.
    outside = (
        "CASE WHEN _p = '' AND _n > 1 AND _n < len(string_split($0, '\"')) THEN '\"' ELSE replace(_p, $1, chr(0)) END"
    )
    pieces = f"list_transform(string_split($0, '\"'), lambda _p, _n: CASE WHEN _n % 2 = 1 THEN {outside} ELSE _p END)"
    quoted = f"string_split(array_to_string({pieces}, ''), chr(0))"
    template = f"CASE WHEN contains($0, '\"') THEN {quoted} ELSE string_split($0, $1) END"
    return lambda text: fill(template, _TEXTS, text, literal(mark))


def _by_each_delimiter(marks: list[str], quotes: int | None = None, from_end: bool | None = None) -> Mapper:
    if len(marks) != 1:
        raise NotBuilt("Splitter.SplitTextByEachDelimiter with several delimiters")
    once = "[array_to_string($0[:-2], $1), $0[-1]]" if from_end else "[$0[1], array_to_string($0[2:], $1)]"
    template, split = f"CASE WHEN len($0) > 1 THEN {once} ELSE $0 END", _by_delimiter(marks[0], quotes)
    return lambda text: fill(template, _TEXTS, split(text), literal(marks[0]))


def _by_positions(context: Context, given: list[Any], from_end: bool | None = None) -> Mapper:
    only("splitting at positions from the end", from_end, False)
    starts = [fitted(each, "whole!", "a position", context) for each in given]
    sizes = [*(literal(end - start) for start, end in pairwise(starts)), None]
    return lambda text: array_of([_middle(text, literal(at), size) for at, size in zip(starts, sizes, strict=False)])


def _combiner(context: Context, mark: Value, quotes: int | None = None) -> Mapper:
    """Unlike Text.Combine, it keeps the place of a null."""
    quoted = enclosed("$0", '"', '"', ['"'])
    needs_quotes = r"""contains($0, $1) OR regexp_matches($0, '["\r\n]')"""
    template = (
        "coalesce($0, '')" if quotes == 0 else f"CASE WHEN {needs_quotes} THEN {quoted} ELSE coalesce($0, '') END"
    )
    return lambda texts: combined(
        context, [fill(template, STRING, convert(each, STRING, context.culture), mark) for each in texts], mark
    )


def _select(context: Context, text: Value, given: Any) -> Value:
    return fill("translate($0, translate($0, $1, ''), '')", STRING, text, _characters(context, given))


FUNCTIONS = (
    Entry("Text.Contains", "text text text!?", _test("contains")),
    Entry("Text.StartsWith", "text text text!?", _test("starts_with")),
    Entry("Text.EndsWith", "text text text!?", _test("ends_with")),
    Entry("Text.PositionOf", "text text whole!? text!?", _position),
    Entry("Text.Length", "text", sql("length($0)", LONG)),
    Entry("Text.Start", "text whole", sql("left($0, $1)", STRING)),
    Entry("Text.End", "text whole", sql("right($0, $1)", STRING)),
    Entry("Text.Middle Text.Range", "text whole whole?", _middle),
    Entry("Text.At", "text whole", sql("substring($0, $1 + 1, 1)", STRING)),
    Entry("Text.Replace Replacer.ReplaceText", "text text text", _REPLACE),
    Entry("Replacer.ReplaceValue", "scope any any any", _replace_value),
    Entry("Text.ReplaceRange", "text whole whole text", _REPLACE_RANGE),
    Entry(
        "Text.RemoveRange", "text whole whole?", lambda text, at, n=None: _REPLACE_RANGE(text, at, n or _ONE, _EMPTY)
    ),
    Entry("Text.Insert", "text whole text", lambda text, at, new: _REPLACE_RANGE(text, at, literal(0), new)),
    Entry(
        "Text.Remove",
        "scope text raw",
        lambda context, text, given: fill("translate($0, $1, '')", STRING, text, _characters(context, given)),
    ),
    Entry("Text.Select", "scope text raw", _select),
    Entry("Text.Lower", "text", sql("lower($0)", STRING)),
    Entry("Text.Upper", "text", sql("upper($0)", STRING)),
    Entry("Text.Proper", "text", sql(_PROPER, STRING)),
    Entry("Text.Clean", "text", sql(r"regexp_replace($0, '\p{Cc}', '', 'g')", STRING)),
    Entry("Text.Reverse", "text", sql("reverse($0)", STRING)),
    Entry("Text.Repeat", "text whole", sql("repeat($0, $1)", STRING)),
    Entry("Text.Trim", "scope text raw?", _trim("trim")),
    Entry("Text.TrimStart", "scope text raw?", _trim("ltrim")),
    Entry("Text.TrimEnd", "scope text raw?", _trim("rtrim")),
    Entry("Text.PadStart", "text whole text?", _pad("({} || $0)")),
    Entry("Text.PadEnd", "text whole text?", _pad("($0 || {})")),
    Entry("Text.BeforeDelimiter", "text text whole!?", _before),
    Entry("Text.AfterDelimiter", "text text whole!?", _after),
    Entry(
        "Text.BetweenDelimiters",
        "text text text whole!? whole!?",
        lambda text, start, end, first=None, second=None: _before(_after(text, start, first), end, second),
    ),
    Entry("Text.Split", "text text", sql("string_split($0, $1)", _TEXTS)),
    Entry("Character.FromNumber", "whole", sql("chr(CAST($0 AS INTEGER))", STRING)),
    Entry("Splitter.SplitTextByDelimiter", "text! whole!?", _by_delimiter),
    Entry("Splitter.SplitTextByEachDelimiter", "names whole!? logical!?", _by_each_delimiter),
    Entry("Splitter.SplitTextByPositions", "scope list logical!?", _by_positions),
    Entry("Splitter.SplitByNothing", "", lambda: literal(None)),
    Entry("Combiner.CombineTextByDelimiter", "scope text whole!?", _combiner),
)
