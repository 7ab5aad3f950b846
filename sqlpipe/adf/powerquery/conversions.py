"""M's conversions: text is read and written as a culture has it, and halves round to even.

What cannot be converted is null, as when ADF runs a query on Spark.
"""

import re
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import cast, common_type, literal
from sqlpipe.adf.dataflow.expressions.terms import fill, null
from sqlpipe.adf.dataflow.scope import UNDECIDED, Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import DATE, DOUBLE, STRING, TIMESTAMP, Type
from sqlpipe.adf.powerquery.values import DURATION, TIME, family


class Culture(NamedTuple):
    point: str
    date: str
    time: str = "%H:%M:%S"


_CULTURES = {
    "en en-us": Culture(".", "%-m/%-d/%Y", "%-I:%M:%S %p"),
    "en-gb en-ie en-in es-mx": Culture(".", "%d/%m/%Y"),
    "de de-de de-at": Culture(",", "%d.%m.%Y"),
    "fr fr-fr es es-es it it-it pt pt-br pt-pt": Culture(",", "%d/%m/%Y"),
    "nl nl-nl da da-dk": Culture(",", "%d-%m-%Y"),
    "ja ja-jp": Culture(".", "%Y/%m/%d"),
}
_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_WORDY_DATES = ("%d/%b/%y", "%d/%b/%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%Y%m%d")
_DAY_ZERO = "TIMESTAMP '1899-12-30'"
_MICROSECONDS = "to_microseconds(TRY_CAST($0 * 864e8 AS BIGINT))"
_LETTERS = {"tt": "a", "ddd": "EEE", "dddd": "EEEE", "zzz": "XXX", "K": "XXX"}


def culture(name: str) -> Culture:
    if found := next((each for names, each in _CULTURES.items() if name.lower() in names.split()), None):
        return found
    raise NotBuilt(f"the culture '{name}'", f"These are: {', '.join(' '.join(_CULTURES).split())}.")


def convert(value: Value, to: Type, culture_name: str = "en-US") -> Value:
    if types.ANY in (value.type, to) or value.type == to:
        return value
    if value.type == types.NULL:
        return null(to)
    source, target = family(value.type), "whole" if to.name in types.INTEGRALS else family(to)
    rule = _RULES.get((source, target)) or _RULES.get((source, family(to)))
    if rule is None:
        raise Mistake(f"{source} cannot be converted to {family(to)}")
    return fill(rule.replace("TYPE", to.sql), to, value) if isinstance(rule, str) else rule(value, to, culture_name)


def alike(*values: Value) -> list[Value]:
    """In the one type that a column must have. Beside text, anything is text."""
    if (kind := common_type(*(each.type for each in values))) == types.ANY:
        return [UNDECIDED] * len(values)
    return [convert(each, kind) if kind == STRING else cast(each, kind) for each in values]


def java_pattern(pattern: str) -> str:
    """.NET's pattern of a time, as mapping data flows write it."""

    def one(found: re.Match[str]) -> str:
        run = found[0]
        if run in _LETTERS or run[0] in "yMdHhmsf":
            return _LETTERS.get(run, run.replace("f", "S"))
        if run[0] in "Fgtz%":
            raise NotBuilt(f"'{run}' in the format '{pattern}'")
        text = run[1:] if run[0] == "\\" else run.strip("'\"")
        return "'" + text.replace("'", "''") + "'"

    if len(pattern) == 1:
        raise NotBuilt(f"the standard format '{pattern}'", "Spell it out, as in yyyy-MM-dd.")
    return re.sub(r"""'[^']+'|"[^"]+"|\\.|([yMdHhmsfFgtzK%])\1*|[A-EGIJLN-Za-cei-ln-ru-x]+""", one, pattern)


def _text_to_number(value: Value, to: Type, name: str) -> Value:
    """Marks between thousands and of currencies are dropped. DuckDB would read 1_000."""
    bare = "translate($0, '_,%$£€', '?')" if culture(name).point == "." else "translate($0, '_,.%$£€ \u00a0', '?.')"
    number = f"TRY_CAST({bare} AS DOUBLE) / CASE WHEN ends_with($0, '%') THEN 100 ELSE 1 END"
    if culture(name).point == ".":
        # Most text is plain, and translate() costs several times the cast.
        number = f"coalesce(CASE WHEN NOT contains($0, '_') THEN TRY_CAST($0 AS DOUBLE) END, {number})"
    if to.name in types.INTEGRALS:
        # A double would round a long id.
        exact = "CAST(TRY_CAST($0 AS TYPE) AS VARCHAR) = $0 THEN TRY_CAST($0 AS TYPE)"
        template = f"CASE WHEN {exact} ELSE TRY_CAST(round_even({number}, 0) AS TYPE) END"
    elif to.name == "decimal":
        template = f"CASE WHEN ends_with($0, '%') THEN TRY_CAST({number} AS TYPE) ELSE TRY_CAST({bare} AS TYPE) END"
    else:
        template = f"CAST({number} AS TYPE)"
    return fill(template.replace("TYPE", to.sql), to, value)


def _number_to_whole(value: Value, to: Type, name: str) -> Value:
    whole = "$0" if value.type.name in types.INTEGRALS else "round_even($0, 0)"
    if value.type.name == "decimal":
        whole = "CASE WHEN abs($0 % 2) = 0.5 THEN trunc($0) ELSE round($0) END"
    return fill(f"TRY_CAST({whole} AS {to.sql})", to, value)


def _number_to_text(value: Value, to: Type, name: str) -> Value:
    if value.type.name in types.INTEGRALS:
        return cast(value, to)
    text = r"regexp_replace(CAST($0 AS VARCHAR), '\.0*$|(\.\d*[1-9])0+$', '\1')"
    if value.type.name != "decimal":
        text = f"replace(replace(replace({text}, 'e', 'E'), 'inf', 'Infinity'), 'nan', 'NaN')"
    return fill(text if culture(name).point == "." else f"replace({text}, '.', ',')", to, value)


def _text_to_moment(value: Value, to: Type, name: str) -> Value:
    """A year of two digits lies between 1950 and 2049."""
    order = "%d/%m" if culture(name).date.startswith("%d") else "%m/%d"
    clocks = ("", *(f" {each}" for each in _CLOCKS))
    days = [f"{order}/%y", f"{order}/%Y", "%Y/%m/%d"]
    formats = literal([*map("".join, product(days, clocks)), *_WORDY_DATES])
    local = fill("try_strptime(translate(trim($0), '-.', '//'), $1)", TIMESTAMP, value, formats)
    century = r"CASE WHEN year($1) >= 2050 AND NOT regexp_matches($0, '\d{4}') THEN $1 - INTERVAL 100 YEAR ELSE $1 END"
    local = fill(century, TIMESTAMP, value, local)
    either = fill(
        "CASE WHEN strpos(ltrim($0), '-') = 5 THEN $1 ELSE $2 END", TIMESTAMP, value, cast(value, TIMESTAMP), local
    )
    return cast(either, to)


def _moment_to_text(value: Value, to: Type, name: str) -> Value:
    found = culture(name)
    pattern = {DATE: found.date, TIME: found.time.replace(":%S", "")}.get(value.type, f"{found.date} {found.time}")
    moment = "DATE '1899-12-30' + $0" if value.type == TIME else "$0"
    return fill(f"strftime({moment}, $1)", to, value, literal(pattern))


def _through(template: str) -> Callable[[Value, Type, str], Value]:
    return lambda value, to, name: convert(fill(template, DOUBLE, value), to)


_SPAN = r"regexp_replace(trim($0, ' -'), '^(\d+)\.(\d+:)', '\1 days \2')"
_RULES: dict[tuple[str, str], str | Callable[[Value, Type, str], Value]] = {
    ("text", "number"): _text_to_number,
    ("text", "date"): _text_to_moment,
    ("text", "datetime"): _text_to_moment,
    ("text", "time"): f"coalesce(CAST(try_strptime(trim($0), {list(_CLOCKS)}) AS TIME), TRY_CAST($0 AS TIME))",
    ("text", "duration"): f"(TRY_CAST({_SPAN} AS INTERVAL) * CASE WHEN ltrim($0) LIKE '-%' THEN -1 ELSE 1 END)",
    ("text", "logical"): "CASE lower(trim($0)) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END",
    ("number", "whole"): _number_to_whole,
    ("number", "number"): lambda value, to, _: cast(value, to),
    ("number", "text"): _number_to_text,
    ("number", "logical"): "($0 <> 0)",
    ("number", "duration"): _MICROSECONDS,
    **{("number", moment): f"CAST({_DAY_ZERO} + {_MICROSECONDS} AS TYPE)" for moment in ("date", "datetime", "time")},
    **{(moment, "number"): _through(f"(epoch($0 - {_DAY_ZERO}) / 86400)") for moment in ("date", "datetime")},
    **{(span, "number"): _through("(epoch($0) / 86400)") for span in (DURATION.name, TIME.name)},
    **{(moment, "text"): _moment_to_text for moment in ("date", "datetime", "time")},
    **dict.fromkeys(
        [("logical", "text"), ("logical", "number"), ("date", "datetime"), ("datetime", "date"), ("datetime", "time")],
        "CAST($0 AS TYPE)",
    ),
}
