"""Functions over groups and windows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.functions.numbers import widened
from sqlpipe.connections.tsql.meaning import collation
from sqlpipe.connections.tsql.meaning.conversions import as_int, as_text, convert
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.operators import divided
from sqlpipe.connections.tsql.meaning.values import Value, typed
from sqlpipe.connections.tsql.types import BIGINT, FLOAT, INT, MAX_DIGITS, Type


@dataclass
class Call:
    engine: Engine
    name: str
    args: list[Value]
    distinct: bool
    within: list[tuple[Value, bool]]
    over: str = ""
    ignores_nulls: bool = False

    def of(self, function: str, *arguments: object) -> str:
        return f"{function}({'DISTINCT ' * self.distinct}{', '.join(map(str, arguments))}){self.over}"

    @property
    def number(self) -> Value:
        if not (value := self.args[0]).type.is_number:
            raise Failure(8117, f"Operand data type {value.type.name} is invalid for {self.name.lower()} operator.")
        return convert(self.engine, value, FLOAT) if value.type.is_float else value


def _count(kind: Type) -> Callable[[Call], Value]:
    def build(call: Call) -> Value:
        call.distinct |= call.name.startswith("APPROX")
        counted = collation.key(call.engine, call.args[0]) if call.distinct else call.args[0]
        return typed(call.of("count", counted), kind, call.engine)

    return build


def _sum(call: Call) -> Value:
    return typed(call.of("sum", call.number), widened(call.number.type), call.engine)


def _avg(call: Call) -> Value:
    engine, kind = call.engine, widened(call.number.type)
    if kind.is_float:
        return Value(call.of("avg", call.number), kind)
    total = typed(call.of("sum", call.number), Type("decimal", MAX_DIGITS, kind.scale), engine)
    kind = replace(kind, scale=max(kind.scale, 6)) if kind.name == "decimal" else kind
    return divided(engine, total, Value(f"nullif({call.of('count', call.number)}, 0)", BIGINT), kind)


def _extreme(call: Call) -> Value:
    engine, value, name = call.engine, call.args[0], call.name.lower()
    if value.type.name == "bit":
        raise Failure(8117, f"Operand data type bit is invalid for {name} operator.")
    if value.type.is_text and not collation.is_binary(value.type):
        which = "first text" if name == "min" else "last text"
        return Value(engine(which, value, collation.sort_key(engine, value), call.over), value.type)
    if value.type.is_text:
        sql = f"{name}({engine('by code point', value)}){call.over}"
        return Value(sql if engine.is_duckdb else f'({sql} COLLATE "default")', value.type)
    if value.type.name == "uniqueidentifier":
        raise refuse(f"{call.name} of a uniqueidentifier")
    return Value(call.of(name, value), value.type)


def _statistic(function: str) -> Callable[[Call], Value]:
    return lambda call: Value(call.of(function, convert(call.engine, call.number, FLOAT)), FLOAT)


def _string_agg(call: Call) -> Value:
    engine = call.engine
    value, separator = (as_text(engine, value) for value in call.args)
    order = ", ".join(collation.ordering(engine, *key) for key in call.within)
    joint = f"coalesce({separator}, '')" if separator.constant is None else separator
    return Value(call.of("string_agg", value, f"{joint}{' ORDER BY ' * bool(order)}{order}"), value.type.varying)


def _ranking(kind: Type) -> Callable[[Call], Value]:
    return lambda call: typed(
        call.of(call.name.lower(), *(as_int(call.engine, n) for n in call.args)), kind, call.engine
    )


def _neighbour(call: Call) -> Value:
    engine, (value, *rest) = call.engine, call.args
    arguments = [value, *(as_int(engine, n) for n in rest[:1]), *(convert(engine, v, value.type) for v in rest[1:])]
    listed = ", ".join(map(str, arguments))
    return Value(
        call.of(call.name.lower(), engine("IGNORE NULLS", listed) if call.ignores_nulls else listed), value.type
    )


def _percentile(call: Call) -> Value:
    if len(call.within) != 1 or call.within[0][0].type.is_text:
        raise refuse(f"{call.name} of anything but one number or time")
    engine, (value, descending) = call.engine, call.within[0]
    value = convert(engine, value, FLOAT) if call.name.endswith("CONT") else value
    if descending and call.name.endswith("DISC"):
        raise refuse("PERCENTILE_DISC in descending order")
    sql = engine(call.name, value, f"1 - {call.args[0]}" if descending else call.args[0])
    return Value(sql + call.over, value.type)


# Each with the fewest and the most arguments that it takes.
Row = tuple[int, int, Callable[[Call], Value]]
AGGREGATES: dict[str, Row] = {
    "APPROX_COUNT_DISTINCT": (1, 1, _count(BIGINT)),
    "AVG": (1, 1, _avg),
    "COUNT": (1, 1, _count(INT)),
    "COUNT_BIG": (1, 1, _count(BIGINT)),
    "MAX": (1, 1, _extreme),
    "MIN": (1, 1, _extreme),
    "STDEV": (1, 1, _statistic("stddev_samp")),
    "STDEVP": (1, 1, _statistic("stddev_pop")),
    "STRING_AGG": (2, 2, _string_agg),
    "SUM": (1, 1, _sum),
    "VAR": (1, 1, _statistic("var_samp")),
    "VARP": (1, 1, _statistic("var_pop")),
}
WINDOWS: dict[str, Row] = {
    **dict.fromkeys(("ROW_NUMBER", "RANK", "DENSE_RANK"), (0, 0, _ranking(BIGINT))),
    **dict.fromkeys(("CUME_DIST", "PERCENT_RANK"), (0, 0, _ranking(FLOAT))),
    **dict.fromkeys(("LAG", "LEAD"), (1, 3, _neighbour)),
    **dict.fromkeys(("FIRST_VALUE", "LAST_VALUE"), (1, 1, _neighbour)),
    **dict.fromkeys(("PERCENTILE_CONT", "PERCENTILE_DISC"), (1, 1, _percentile)),
    "NTILE": (1, 1, _ranking(BIGINT)),
}
