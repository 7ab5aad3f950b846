"""Hive's functions. Most mean what a data flow's do, since both have Spark's meaning."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import cast, compiler, literal, time_formats
from sqlpipe.adf.dataflow.expressions.casts import comparable, unified
from sqlpipe.adf.dataflow.expressions.functions.arithmetic import calculate
from sqlpipe.adf.dataflow.expressions.functions.collections import distinct
from sqlpipe.adf.dataflow.expressions.functions.numbers import HALF_EVEN, rounded
from sqlpipe.adf.dataflow.expressions.table import Builder, Function, by_count, fitted, sql
from sqlpipe.adf.dataflow.expressions.terms import fill, known, null, struct_of
from sqlpipe.adf.dataflow.scope import Scope, Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import BOOLEAN, DATE, DOUBLE, INTEGER, LONG, STRING, TIMESTAMP

_SAME = """abs acos array ascii asin atan avg cbrt ceil coalesce concat cos degrees exp factorial floor initcap
    instr lag lead length levenshtein locate log10 lower lpad ltrim max min month pmod power radians rank replace
    reverse rpad rtrim sin soundex sqrt substring sum tan translate upper uuid year dayofmonth dayofweek weekofyear
    ntile count like rlike * / % & | and or not isnull case"""
_RENAMED = """regexp rlike, isnotnull notnull, if iif, nvl coalesce, ceiling ceil, pow power,
    lcase lower, ucase upper, substr substring, substring_index substringindex, concat_ws concatws, chr char,
    char_length length, character_length length, regexp_extract regexextract, regexp_replace regexreplace,
    day dayofmonth, last_day lastdayofmonth, from_utc_timestamp fromutc, to_utc_timestamp toutc,
    months_between monthsbetween, current_date currentdate, current_timestamp currenttimestamp, map associate,
    negative negate, row_number rownumber, dense_rank denserank, cume_dist cumedist, stddev_pop stddevpopulation,
    stddev_samp stddevsample, var_pop variancepopulation, var_samp variancesample, covar_pop covariancepopulation,
    covar_samp covariancesample, std stddevpopulation, stddev stddevpopulation, variance variancepopulation"""
_USUAL = "yyyy-MM-dd HH:mm:ss"
URL_PATTERN = r"^([A-Za-z][\w+.-]*)://((?:([^@/?#]*)@)?([^:/?#]*)[^/?#]*)(([^?#]*)(\?[^#]*)?)(#.*)?$"
_URL_PARTS = {"PROTOCOL": 1, "AUTHORITY": 2, "USERINFO": 3, "HOST": 4, "FILE": 5, "PATH": 6, "QUERY": 7, "REF": 8}


def _of_flows(name: str) -> Builder:
    return compiler.functions()[name].build


def _arithmetic(operator: str) -> Builder:
    """In a data flow, + joins text."""
    return lambda left, right: calculate(operator, left, right)


def _as_numbers(*operands: Value) -> list[Value]:
    """Hive compares text with a number as doubles, where Spark would cut '1.5' to the number's type."""
    kinds = {each.type.name for each in operands}
    return [cast(each, DOUBLE) if "string" in kinds and kinds & {*types.NUMBERS} else each for each in operands]


def compared(left: Value, right: Value) -> list[Value]:
    return comparable(*_as_numbers(left, right))


def _comparison(operator: str) -> Builder:
    return lambda left, right: fill(f"($0 {operator} $1)", BOOLEAN, *compared(left, right))


def _whole_quotient(left: Value, right: Value) -> Value:
    if not {left.type.name, right.type.name} <= {*types.INTEGRALS, "null"}:
        raise NotBuilt("DIV of anything but whole numbers")
    return fill("(CAST($0 AS BIGINT) // nullif($1, 0))", LONG, left, right)


def _null_if(value: Value, other: Value) -> Value:
    return fill("CASE WHEN $1 = $2 THEN NULL ELSE $0 END", value.type, value, *compared(value, other))


def _from_unix_time(seconds: Value, pattern: str | None = _USUAL) -> Value:
    time = fill("make_timestamp(CAST($0 AS BIGINT) * 1000000)", TIMESTAMP, seconds)
    return null(STRING) if pattern is None else time_formats.write(time, pattern)


def _unix_time(scope: Scope, time: Value | None = None, pattern: str | None = _USUAL) -> Value:
    if time is None:
        time = _of_flows("currenttimestamp")(scope)
    elif time.type.name not in ("date", "timestamp"):
        time = time_formats.read(cast(time, STRING), pattern, "", scope.around.now) if pattern else null(TIMESTAMP)
    return cast(cast(time, TIMESTAMP), LONG)


def _days_later(sign: str) -> Builder:
    return lambda time, days: fill(f"($0 {sign} $1)", DATE, cast(time, DATE), days)


def _truncated(time: Value, unit: str | None) -> Value:
    units = dict.fromkeys(("MONTH", "MON", "MM"), "month") | dict.fromkeys(("YEAR", "YYYY", "YY"), "year")
    if (part := (units | {"QUARTER": "quarter"}).get((unit or "").upper())) is None:
        raise NotBuilt(f"trunc() to '{unit}'")
    return fill(f"CAST(date_trunc('{part}', $0) AS DATE)", DATE, time)


def _of_clock(part: str) -> Builder:
    """Text may be a time of day alone."""

    def build(time: Value) -> Value:
        if time.type == STRING:
            time = fill("CASE WHEN strpos($0, ':') IN (2, 3) THEN '1970-01-01 ' || $0 ELSE $0 END", STRING, time)
        return _of_flows(part)(fitted(time, "timestamp", f"the argument of {part}()"))

    return build


def _split(text: Value, pattern: Value) -> Value:
    # Java ends with an empty item where a pattern matches nothing, and DuckDB does not.
    with suppress(re.error):
        if isinstance(spelled := known(pattern), str) and spelled and re.fullmatch(spelled, ""):
            raise NotBuilt(f"split() at '{spelled}', which matches empty text,", r"To split at a bar, write '\\|'.")
    return _of_flows("regexsplit")(text, pattern)


def _size(value: Value) -> Value:
    return fill("coalesce($0, -1)", INTEGER, _of_flows("size")(value))


def _contains(items: Value, item: Value) -> Value:
    return _of_flows("in")(items, item)


def _named_struct(*given: Value) -> Value:
    names = [known(each) for each in given[::2]]
    if len(given) % 2 or not all(isinstance(each, str) for each in names) or len(set(names)) < len(names):
        raise Mistake("named_struct() takes a different name in quotes before each value")
    return struct_of({name.lower(): value for name, value in zip(names, given[1::2], strict=True)})


def json_at(text: Value, path: str | None) -> Value:
    if path is None or not path.startswith("$"):
        return null(STRING)
    if "*" in path or ".." in path:
        raise NotBuilt(f"the JSON path '{path}', with a wildcard,")
    return fill("CASE WHEN json_valid($0) THEN json_extract_string($0, $1) END", STRING, text, literal(path))


def url_template(part: str | None, *, has_key: bool) -> str:
    """For either engine: $0 is the URL, $1 is URL_PATTERN, and $2 the key."""
    if part not in _URL_PARTS or (has_key and part != "QUERY"):
        return "CAST(NULL AS STRING)"
    found = f"regexp_extract($0, $1, {_URL_PARTS[part]})"
    if part in ("QUERY", "REF"):
        found = f"substring(nullif({found}, ''), 2)"
    elif part not in ("PATH", "FILE"):
        found = f"nullif({found}, '')"
    if has_key:
        found = f"substring(nullif(regexp_extract({found}, '(?:&|^)' || $2 || '(=[^&]*)', 1), ''), 2)"
    return f"CASE WHEN regexp_extract($0, $1, 1) <> '' THEN {found} END"


def _url_part(url: Value, part: str | None, *key: Value) -> Value:
    return fill(url_template(part, has_key=bool(key)), STRING, url, literal(URL_PATTERN), *key)


def _extreme(function: str) -> Builder:
    """A data flow's passes over NULL."""

    def build(*given: Value) -> Value:
        value = _of_flows(function)(*_as_numbers(*given))
        known_ones = " AND ".join(f"${at} IS NOT NULL" for at in range(1, len(given) + 1))
        return fill(f"CASE WHEN {known_ones} THEN $0 END", value.type, value, *given)

    return build


def _digest(function: str) -> Builder:
    return lambda value: fill(f"{function}($0)", STRING, value)


def _sha2(value: Value, bits: int | None) -> Value:
    return fill("CASE WHEN $0 IS NOT NULL THEN $1 END", STRING, value, _of_flows("sha2")(bits, value))


def _aggregated(template: str, kind: types.Type) -> Builder:
    def build(scope: Scope, *operands: Value) -> Value:
        assert scope.grouping
        return Value(scope.grouping.aggregate(fill(template, kind, *operands).sql), kind)

    return build


def _collected(scope: Scope, value: Value) -> Value:
    assert scope.grouping
    items = scope.grouping.aggregate(f"list({value.sql})", f"{value.sql} IS NOT NULL")
    return Value(f"coalesce({items}, [])", types.array(value.type))


def _percentile(scope: Scope, value: Value, share: float) -> Value:
    return _aggregated("quantile_cont($0, $1)", DOUBLE)(scope, value, literal(float(share)))


def _index(owner: Value, key: Value) -> Value:
    if owner.type.name == "array":
        index = fitted(key, "integer", "an index")
        return fill(
            "list_extract($0, CASE WHEN $1 >= 0 THEN CAST($1 AS BIGINT) + 1 END)", owner.type.item, owner, index
        )
    return _of_flows("at")(owner, key)


def _log(base: Value, value: Value) -> Value:
    return _of_flows("log")(value, base)


_OWN = (
    *(
        Function(operator, "any any", _comparison(operator))
        for operator in ["=", "==", "!=", "<>", "<", "<=", ">", ">="]
    ),
    Function("<=>", "any any", _comparison("IS NOT DISTINCT FROM")),
    Function("+", "number number", _arithmetic("+")),
    Function("-", "number number", _arithmetic("-")),
    Function("||", "string string", _of_flows("concat")),
    Function("[", "any any", _index),
    Function(".", "any any", _of_flows("at")),
    Function("div", "any any", _whole_quotient),
    Function("positive", "number", lambda value: value),
    Function("sign", "double", sql("CAST(sign($0) AS DOUBLE)", DOUBLE)),
    Function("round", "number integer!?", rounded),
    Function("bround", "number integer!?", lambda value, scale=0: rounded(value, scale, HALF_EVEN)),
    Function("ln", "double", _of_flows("log")),
    Function("log", "double double?", by_count(_of_flows("log"), _log)),
    Function("log2", "double", lambda value: _log(literal(2.0), value)),
    Function("pi", "", sql("pi()", DOUBLE)),
    Function("e", "", sql("exp(1e0)", DOUBLE)),
    Function("rand", "", _of_flows("random")),
    Function("nullif", "any any", _null_if),
    *(Function(function, "any any*", _extreme(function)) for function in ("greatest", "least")),
    *(Function(part, "any", _of_clock(part)) for part in ("hour", "minute", "second")),
    Function("split", "string string~", _split),
    Function("trim", "string", _of_flows("trim")),
    Function("repeat", "string integer", sql("repeat($0, $1)", STRING)),
    Function("space", "integer", sql("repeat(' ', $0)", STRING)),
    Function("md5", "binary", _digest("md5")),
    Function("sha1 sha", "binary", _digest("sha1")),
    Function("sha2", "string integer!", _sha2),
    Function("get_json_object", "string string!", json_at),
    Function("parse_url", "string string! string?", _url_part),
    Function("to_date", "any", lambda time: cast(fitted(time, "datetime", "a date"), DATE)),
    Function("quarter", "datetime", sql("CAST(quarter($0) AS INTEGER)", INTEGER, 4)),
    Function("date_add", "datetime integer", _days_later("+")),
    Function("date_sub", "datetime integer", _days_later("-")),
    Function("datediff", "datetime datetime", lambda end, start: _of_flows("daysbetween")(start, end)),
    Function("add_months", "datetime integer", lambda time, months: _of_flows("addmonths")(cast(time, DATE), months)),
    Function("trunc", "datetime string!", _truncated),
    Function("date_format", "timestamp string!", lambda time, form: time_formats.write(time, form or "")),
    Function("from_unixtime", "integral string!?", _from_unix_time),
    Function("unix_timestamp to_unix_timestamp", "scope any? string!?", _unix_time),
    Function("size", "any", _size),
    Function("array_contains", "array any", _contains),
    Function("sort_array", "array", lambda items: fill("list_sort($0, 'ASC', 'NULLS FIRST')", items.type, items)),
    Function("map_keys", "map", lambda owner: fill("map_keys($0)", types.array(owner.type.parts[0]), owner)),
    Function("map_values", "map", lambda owner: fill("map_values($0)", types.array(owner.type.item), owner)),
    Function("named_struct", "any any any*", _named_struct),
    Function("collect_list", "scope any", _collected, "aggregate"),
    Function("collect_set", "scope any", lambda scope, value: distinct(_collected(scope, value)), "aggregate"),
    Function("corr", "scope double double", _aggregated("corr($0, $1)", DOUBLE), "aggregate"),
    Function("percentile", "scope double double!", _percentile, "aggregate"),
    Function("percent_rank", "scope", _aggregated("percent_rank()", DOUBLE), "window"),
    Function("first_value", "scope any boolean!?", _of_flows("first"), "window"),
    Function("last_value", "scope any boolean!?", _of_flows("last"), "window"),
)


def among(value: Value, *choices: Value) -> Value:
    first, *rest = unified(*_as_numbers(value, *choices))
    return Value(f"({first.sql} IN ({', '.join(each.sql for each in rest)}))", BOOLEAN)


def _rows() -> Iterator[tuple[str, Function]]:
    flows = compiler.functions()
    yield from ((name, flows[name]) for name in _SAME.split())
    yield from ((own, flows[theirs]) for own, theirs in map(str.split, _RENAMED.split(",")))
    yield from ((f"{name} distinct", flows[f"{name}distinct"]) for name in ("count", "sum"))
    yield from ((name, function) for function in _OWN for name in function.names.split())


@cache
def table() -> Mapping[str, Function]:
    return dict(_rows())


def find(name: str) -> Function:
    if name not in table():
        raise NotBuilt(f"the function {name}(), on DuckDB,", "Bind the cluster to Spark, if that has it.")
    return table()[name]
