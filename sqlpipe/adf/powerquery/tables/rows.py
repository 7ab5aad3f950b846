"""Steps that choose or order rows."""

from typing import Any

from sqlpipe.adf.dataflow.scope import ROW
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.powerquery import operators
from sqlpipe.adf.powerquery.calling import Entry
from sqlpipe.adf.powerquery.tables.turns import Turn
from sqlpipe.adf.powerquery.values import Mapper, Row, column, family, scalar


def _select(turn: Turn, base: Stream, test: Mapper) -> Stream:
    return turn.step.where(base, operators.logical(test(Row(base))).sql)


def _sort(turn: Turn, base: Stream, given: Any, *, is_reversed: bool = False) -> Stream:
    """Null is the least value, and ties keep their order."""
    is_pair = isinstance(given, list) and len(given) == 2 and _is_order(given[1])
    terms = []
    for each in given if isinstance(given, list) and not is_pair else [given]:
        key, order = turn.lists(each if isinstance(each, list) and each else [each], "raw whole!?")[0]
        value = scalar(key(Row(base))) if callable(key) else column(base, turn.fit(key, "text!")).value
        terms.append(f"{value.sql} {'DESC NULLS LAST' if bool(order) != is_reversed else 'ASC NULLS FIRST'}")
    place = f"row_number() OVER (ORDER BY {', '.join([*terms, ROW])})"
    return turn.step.hiding(turn.step.numbered(base), {ROW: place}, is_sorted=True)


def _is_order(given: Any) -> bool:
    return not (isinstance(given, list) or callable(given)) and family(scalar(given).type) == "number"


def between(turn: Turn, base: Stream, skipped: int | None = None, count: int | None = None) -> Stream:
    if min(skipped or 0, count or 0) < 0:
        raise Mistake("a count of rows cannot be negative")
    clauses = f" ORDER BY {ROW}" * (ROW in base.hidden) + f" LIMIT {count}" * (count is not None)
    return turn.step.stream(f"SELECT * FROM {base.alias}{clauses}" + f" OFFSET {skipped}" * bool(skipped), base)


def _skip(turn: Turn, base: Stream, count: int | None = None) -> Stream:
    return between(turn, base, 1 if count is None else count)


def _extreme(*, is_reversed: bool) -> Mapper:
    return lambda turn, base, by, count: between(turn, _sort(turn, base, by, is_reversed=is_reversed), 0, count)


def _qualified(turn: Turn, base: Stream, condition: str) -> Stream:
    base = turn.step.numbered(base)
    return turn.step.stream(f"SELECT * FROM {base.alias} QUALIFY {condition}", base, is_sorted=True)


def _last(sign: str) -> Mapper:
    return lambda turn, base, count=None: _qualified(
        turn, base, f"row_number() OVER (ORDER BY {ROW} DESC) {sign} {1 if count is None else count}"
    )


def _distinct(turn: Turn, base: Stream, names: list[str] | None = None) -> Stream:
    """The first of each stays."""
    keys = ", ".join(each.sql for each in ([column(base, name) for name in names] if names else base.fields))
    return _qualified(turn, base, f"row_number() OVER (PARTITION BY {keys} ORDER BY {ROW}) = 1")


def _reverse(turn: Turn, base: Stream) -> Stream:
    return turn.step.hiding(turn.step.numbered(base), {ROW: f"-{ROW}"}, is_sorted=True)


STEPS = (
    Entry("Table.SelectRows", "table function", _select),
    Entry("Table.Sort", "table raw", _sort),
    Entry("Table.FirstN", "table whole!", lambda turn, base, count: between(turn, base, 0, count)),
    Entry("Table.Skip Table.RemoveFirstN", "table whole!?", _skip),
    Entry("Table.Range", "table whole! whole!?", between),
    Entry("Table.MinN", "table raw whole!", _extreme(is_reversed=False)),
    Entry("Table.MaxN", "table raw whole!", _extreme(is_reversed=True)),
    Entry("Table.LastN", "table whole!", _last("<=")),
    Entry("Table.RemoveLastN", "table whole!?", _last(">")),
    Entry("Table.Distinct", "table names?", _distinct),
    Entry("Table.ReverseRows", "table", _reverse),
)
