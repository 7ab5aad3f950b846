"""Lists: one that is written out, one in a cell, or a column of a group's rows."""

from typing import Any

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import Undecided, literal
from sqlpipe.adf.dataflow.expressions.table import Builder
from sqlpipe.adf.dataflow.expressions.terms import array_of, fill, listed
from sqlpipe.adf.dataflow.scope import Grouping, Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import BOOLEAN, DOUBLE, LONG, STRING, Type
from sqlpipe.adf.powerquery import operators
from sqlpipe.adf.powerquery.calling import Entry, fitted
from sqlpipe.adf.powerquery.conversions import alike
from sqlpipe.adf.powerquery.values import Column, Context, Mapper, described, scalar


def _items(context: Context, given: Any, kind: str = "any") -> Column | Value:
    """A group's column, or else SQL's list, whose items are of this kind."""

    def fit(value: Any) -> Value:
        if scalar(value).type == types.ANY:
            raise Undecided
        found: Value = fitted(value, kind, "an item", context)
        return found

    if isinstance(given, Column):
        return given._replace(value=fit(given.value))
    if isinstance(given, list):
        return array_of(alike(*map(fit, given)))
    if scalar(given).type == types.ANY:
        raise Undecided
    if given.type.name != "array":
        raise Mistake(f"a list is expected here, not {described(given)}")
    item = fit(Value("_item", given.type.item))
    template = "$0" if item.sql == "_item" else f"list_transform($0, lambda _item: {item.sql})"
    return fill(template, types.array(item.type), given)


def _total_type(kind: Type) -> Type:
    return LONG if kind.name in types.INTEGRALS else types.decimal(38, kind.scale) if kind.name == "decimal" else DOUBLE


def _aggregate(function: str, kind: str = "any", result: Type | None = None) -> Builder:
    def build(context: Context, given: Any) -> Value:
        items = _items(context, given, kind)
        if isinstance(items, Column):
            own, is_ordered = items.value.type, function in ("first", "last")
            call = f"{function}({'DISTINCT ' * (items.is_distinct and not is_ordered)}{items.value.sql})"
            sql = Grouping(items.where).aggregate(call, is_ordered=is_ordered)
        else:
            own, sql = items.type.item, f"list_aggregate({items.sql}, '{function}')"
        made = result or (_total_type(own) if function == "sum" else own)
        return Value(f"CAST({sql} AS {made.sql})" if function in ("sum", "median") else sql, made)

    return build


def _count(context: Context, given: Any) -> Value:
    """Null counts."""
    if isinstance(given, list):
        return literal(len(given))
    if not isinstance(items := _items(context, given), Column):
        return fill("len($0)", LONG, items)
    return Value(
        Grouping(items.where).aggregate(f"count({f'DISTINCT [{items.value.sql}]' if items.is_distinct else '*'})"), LONG
    )


def _distinct(given: Any) -> Column:
    if not isinstance(given, Column):
        raise NotBuilt("List.Distinct of anything but a group's column", "List the values, as ADF also asks.")
    return given._replace(is_distinct=True)


def _remove_nulls(context: Context, given: Any) -> Column | Value:
    if isinstance(items := _items(context, given), Column):
        return items._replace(where=" AND ".join(filter(None, (items.where, f"{items.value.sql} IS NOT NULL"))))
    return fill("list_filter($0, lambda _item: _item IS NOT NULL)", items.type, items)


def combined(context: Context, given: Any, mark: Value | None = None) -> Value:
    """Nulls are left out."""
    mark, items = mark or literal(""), _items(context, given, "text")
    if isinstance(given, list) and given:
        return Value(
            f"concat_ws({listed([mark, *(fitted(each, 'text', 'an item', context) for each in given)])})", STRING
        )
    if isinstance(items, Column):
        every = Value(Grouping(items.where).aggregate(f"list({items.value.sql})", is_ordered=True), STRING)
        firsts = "list_filter($0, lambda _item, _n: list_position($0, _item) = _n)"
        items = fill(firsts if items.is_distinct else "$0", types.array(STRING), every)
    return fill("coalesce(array_to_string($0, $1), '')", STRING, items, mark)


def _contains(context: Context, given: Any, value: Value) -> Value:
    if isinstance(given, list):
        tests = [operators.equal(value, scalar(each), context.culture) for each in given]
        return Value(f"({listed(tests, ' OR ') or 'FALSE'})", BOOLEAN)
    items = _items(context, scalar(given))
    return fill("(list_position($0, $1) IS NOT NULL)", BOOLEAN, scalar(items), value)


def _transform(items: list[Any], change: Mapper) -> list[Any]:
    return [change(each) for each in items]


FUNCTIONS = (
    Entry("List.Sum", "scope raw", _aggregate("sum", "number")),
    Entry("List.Product", "scope raw", _aggregate("product", "double")),
    Entry("List.Average", "scope raw", _aggregate("avg", "number", DOUBLE)),
    Entry("List.Median", "scope raw", _aggregate("median", "double")),
    Entry("List.StandardDeviation", "scope raw", _aggregate("stddev_samp", "double")),
    *(Entry(f"List.{name}", "scope raw", _aggregate(name.lower())) for name in ("Min", "Max", "First", "Last")),
    Entry("List.NonNullCount", "scope raw", _aggregate("count", result=LONG)),
    Entry("List.Count", "scope raw", _count),
    Entry("List.Distinct", "raw", _distinct),
    Entry("List.RemoveNulls", "scope raw", _remove_nulls),
    Entry("List.Contains", "scope raw any", _contains),
    Entry("List.Transform", "list function", _transform),
    Entry("Text.Combine", "scope raw text?", combined),
)
