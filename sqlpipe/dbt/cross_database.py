"""dbt's macros for SQL that differs between databases: `dbt.dateadd` and the rest."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlpipe.spec.errors import unsupported
from sqlpipe.sql.jinja import printed
from sqlpipe.sql.taint import Trusted

_TYPES = ("string", "timestamp", "float", "numeric", "bigint", "int", "boolean")
_PARTS_IN_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_PARTS_IN_SECONDS = {"hour": 3600, "minute": 60, "second": 1, "millisecond": 0.001, "microsecond": 0.000001}

# Each is its parameters, and then its SQL: for DuckDB and Postgres, or for one dialect alone.
_PATTERNS: dict[str, tuple[str, dict[str, str]]] = {
    "any_value": ("expression", {"": "min({0})", "duckdb": "first({0})"}),
    "array_append": ("array new_element", {"": "array_append({0}, {1})", "tsql": "json_modify({0}, 'append $', {1})"}),
    "array_concat": ("array_1 array_2", {"": "array_cat({0}, {1})", "tsql": "", "spark": "concat({0}, {1})"}),
    "bool_or": ("expression", {"": "bool_or({0})", "tsql": "max(case when {0} then 1 else 0 end)"}),
    "cast": ("field type", {"": "cast({0} as {1})"}),
    "cast_bool_to_text": (
        "field",
        {
            "": "cast({0} as text)",
            "spark": "cast({0} as string)",
            "tsql": "case {0} when 1 then 'true' when 0 then 'false' end",
        },
    ),
    "current_timestamp": ("", {"": "now()", "tsql": "sysdatetime()"}),
    "current_timestamp_backcompat": ("", {"": "cast(now() as timestamp)", "tsql": "sysdatetime()"}),
    "current_timestamp_in_utc_backcompat": ("", {"": "(now() at time zone 'utc')", "tsql": "sysutcdatetime()"}),
    "date": ("year month day", {"": "make_date({0}, {1}, {2})", "tsql": "datefromparts({0}, {1}, {2})"}),
    "date_trunc": (
        "datepart date",
        {"": "date_trunc('{0}', {1})", "tsql": "datetrunc({0}, cast({1} as datetime2))"},
    ),
    "equals": ("expr1 expr2", {"": "({0} = {1})"}),
    "except": ("", {"": "except"}),
    "hash": (
        "field",
        {
            "": "md5(cast({0} as text))",
            "spark": "md5(cast({0} as string))",
            "tsql": "lower(convert(varchar(32), hashbytes('MD5', cast({0} as varchar(max))), 2))",
        },
    ),
    "intersect": ("", {"": "intersect"}),
    "length": ("expression", {"": "length({0})", "tsql": "len({0})"}),
    "position": ("substring_text string_text", {"": "position({0} in {1})", "tsql": "charindex({0}, {1})"}),
    "replace": ("field old_chars new_chars", {"": "replace({0}, {1}, {2})"}),
    "right": ("string_text length_expression", {"": "right({0}, {1})"}),
    "safe_cast": ("field type", {"": "try_cast({0} as {1})", "postgres": "cast({0} as {1})"}),
    "snapshot_get_time": ("", {"": "cast(now() as timestamp)", "tsql": "sysdatetime()"}),
    "split_part": (
        "string_text delimiter_text part_number",
        {
            "duckdb": "string_split({0}, {1})[{2}]",
            **dict.fromkeys(("postgres", "spark"), "split_part({0}, {1}, {2})"),
            "tsql": "(select value from (select value, ordinal, count(*) over () as parts "
            "from string_split({0}, {1}, 1)) as pieces where {2} in (ordinal, ordinal - parts - 1))",
        },
    ),
    "string_literal": ("value", {"": "'{0}'"}),
}


def _of_pattern(name: str, parameters: str, pattern: str) -> Callable[..., str]:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    names = parameters.split()

    def macro(*args: Any, **kwargs: Any) -> str:
        if not pattern:
            raise unsupported(f"dbt.{name} on this target")
        if kwargs or len(args) != len(names):
            args = inspect.Signature([inspect.Parameter(each, kind) for each in names]).bind(*args, **kwargs).args
        return Trusted(pattern.format(*map(printed, args)))

    return macro


class _Written:
    """Those that are more than a pattern. What a method takes is SQL, or a value that stays one."""

    def __init__(self, dialect: str, call: Callable[..., Any]) -> None:
        self._dialect, self._call = dialect, call

    def escape_single_quotes(self, expression: Any) -> str:
        return printed(expression).replace("'", "''")

    def concat(self, fields: Sequence[Any]) -> str:
        return (" + " if self._dialect == "tsql" else " || ").join(map(printed, fields))

    def array_construct(self, inputs: Sequence[Any] = (), data_type: str = "integer") -> str:
        items = ", ".join(map(printed, inputs))
        if self._dialect == "tsql":
            return f"json_array({items})"
        return f"array[{items}]" if items else f"cast(array[] as {printed(data_type)}[])"

    def dateadd(self, datepart: str, interval: Any, from_date_or_timestamp: Any) -> str:
        part, count, start = printed(datepart).lower(), printed(interval), printed(from_date_or_timestamp)
        if self._dialect == "tsql":
            return f"dateadd({part}, {count}, cast({start} as datetime2))"
        step = "3 month" if part == "quarter" else f"1 {part}"
        count = f"cast({count} as bigint)" if self._dialect == "duckdb" else f"({count})"
        return f"({start} + interval '{step}' * {count})"

    def datediff(self, first_date: Any, second_date: Any, datepart: str) -> str:
        """How many boundaries of that part lie between the two. Weeks start on Sunday."""
        part = printed(datepart)
        if self._dialect == "tsql":
            return f"datediff({part}, {printed(first_date)}, {printed(second_date)})"
        first, second = (f"cast({printed(each)} as timestamp)" for each in (first_date, second_date))
        if part == "week":
            sundays = [
                f"(cast({each} as date) - cast(extract(dow from {each}) as integer))" for each in (second, first)
            ]
            # dbt counts one more going back to the same weekday.
            extra = f"cast({first} > {second} and extract(dow from {first}) = extract(dow from {second}) as integer)"
            return f"(({' - '.join(sundays)}) {'//' if self._dialect == 'duckdb' else '/'} 7 - {extra})"
        if self._dialect == "duckdb":
            return f"date_diff('{part}', {first}, {second})"
        if part == "day":
            return f"(cast({second} as date) - cast({first} as date))"
        span = f"date_trunc('{part}', {second}), date_trunc('{part}', {first})"
        if part in _PARTS_IN_MONTHS:
            months = f"date_part('year', age({span})) * 12 + date_part('month', age({span}))"
            return f"(({months}) / {_PARTS_IN_MONTHS[part]})"
        if part not in _PARTS_IN_SECONDS:
            raise unsupported(f"dbt.datediff by '{part}' on Postgres")
        seconds = f"extract(epoch from date_trunc('{part}', {second}) - date_trunc('{part}', {first}))"
        return f"cast({seconds} / {_PARTS_IN_SECONDS[part]:f} as double precision)"

    def last_day(self, date: Any, datepart: str) -> str:
        following = self._call("dateadd", datepart, 1, self._call("date_trunc", datepart, date))
        return f"cast({self._call('dateadd', 'day', -1, following)} as date)"

    def listagg(
        self, measure: Any, delimiter_text: Any = "','", order_by_clause: Any = None, limit_num: Any = None
    ) -> str:
        value, mark, order = printed(measure), printed(delimiter_text), printed(order_by_clause or "")
        if self._dialect == "tsql":
            if limit_num:
                raise unsupported("dbt.listagg with a limit on SQL Server")
            return f"string_agg({value}, {mark})" + f" within group ({order})" * bool(order)
        if limit_num:
            return f"array_to_string((array_agg({value} {order}))[1:{printed(limit_num)}], {mark})"
        return f"string_agg({value}, {mark} {order})"

    def get_powers_of_two(self, upper_bound: Any) -> int:
        return max((int(upper_bound) - 1).bit_length(), 1)

    def generate_series(self, upper_bound: Any) -> str:
        numbers = f"generate_series(1, {printed(upper_bound)})"
        if self._dialect == "tsql":
            return f"select value as generated_number from {numbers}"
        return f"select generated_number from {numbers} as numbers(generated_number)"

    def get_intervals_between(self, start_date: Any, end_date: Any, datepart: str) -> int:
        found = self._call("run_query", f"select {self._call('datediff', start_date, end_date, datepart)}")
        return 1 if found is None else int(found[0][0])

    def date_spine(self, datepart: str, start_date: Any, end_date: Any) -> str:
        numbers = self._call("generate_series", self._call("get_intervals_between", start_date, end_date, datepart))
        name, value = f"date_{printed(datepart)}", self._call("dateadd", datepart, "generated_number - 1", start_date)
        periods = f"select {value} as {name} from ({numbers}) as numbers"
        return f"select * from ({periods}) as periods where {name} <= {printed(end_date)}"


def macros(dialect: str, call: Callable[..., Any], flags: Mapping[str, Any]) -> dict[str, Callable[..., Any]]:
    """`call` calls another of dbt's macros by name, or what the project has put in its place."""
    types = dict(
        zip(_TYPES, ("TEXT", "timestamp", "float", "numeric(28,6)", "bigint", "integer", "boolean"), strict=True)
    )
    if dialect == "tsql":
        types |= {"string": "varchar(8000)", "timestamp": "datetime2(6)", "boolean": "bit"}
    if dialect == "spark":
        types["string"] = "string"
    if dialect == "duckdb" and flags.get("duckdb_float_as_double"):
        types["float"] = "DOUBLE"
    patterns = _PATTERNS | {f"type_{name}": ("", {"": sql}) for name, sql in types.items()}
    if flags.get("enable_truthy_nulls_equals_macro"):
        patterns["equals"] = (
            "expr1 expr2",
            {"": "(case when {0} = {1} or ({0} is null and {1} is null) then 1 end is not null)"},
        )
    if dialect == "spark":
        patterns |= dict.fromkeys(("dateadd", "datediff", "last_day", "listagg", "array_construct"), ("", {}))
    written = _Written(dialect, call)
    found = {name: getattr(written, name) for name in vars(_Written) if not name.startswith("_")}
    return found | {
        name: _of_pattern(name, parameters, forms.get(dialect, forms.get("", "")))
        for name, (parameters, forms) in patterns.items()
    }
