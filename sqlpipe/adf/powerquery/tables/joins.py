"""Steps with more than one table. A null key matches a null key, unless the comparer is Value.NullableEquals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import Undecided, literal
from sqlpipe.adf.dataflow.scope import ROW, Field
from sqlpipe.adf.dataflow.steps.joins import Pair
from sqlpipe.adf.dataflow.streams import Stream, named
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.powerquery import operators
from sqlpipe.adf.powerquery.calling import Entry, only
from sqlpipe.adf.powerquery.conversions import alike
from sqlpipe.adf.powerquery.tables import columns
from sqlpipe.adf.powerquery.tables.turns import Turn, require_different
from sqlpipe.adf.powerquery.values import column, find, scalar

_INNER, _LEFT = 0, 1
_KINDS = ("INNER", "LEFT", "RIGHT", "FULL", "LEFT", "RIGHT")
"""By JoinKind. The last two keep only the rows that have no match."""
_UNMATCHED = {4: 1, 5: 0}
"""For those, the side that is then missing."""


class _Join(NamedTuple):
    left: Stream
    left_keys: list[str]
    right: Stream
    right_keys: list[str]
    kind: int
    comparers: list[Any] | None

    def paired(self, turn: Turn, *, is_numbered: bool = False) -> tuple["_Join", Pair]:
        """Numbers keep a sorted table's order and show which rows had no match. They cost many times the join."""
        join = self
        if is_numbered or self.left.is_sorted or self.kind in _UNMATCHED:
            join = self._replace(left=turn.step.numbered(self.left), right=turn.step.numbered(self.right))
        return join, Pair.of(turn.step, join.left, join.right)

    def rows(self, turn: Turn, pair: Pair, fields: Sequence[Field], **changes: Any) -> Stream:
        only("a semi join", self.kind, *range(len(_KINDS)))
        require_different(each.name for each in fields)
        places = [each.hidden.get(ROW) for each in (pair.left, pair.right)]
        made, items = named(fields)
        if is_sorted := self.left.is_sorted:
            items.append(f"row_number() OVER (ORDER BY {places[0]} NULLS LAST, {places[1]}) AS {ROW}")
        where = f" WHERE {places[_UNMATCHED[self.kind]]} IS NULL" if self.kind in _UNMATCHED else ""
        joined = f"{self.left.alias} {_KINDS[self.kind]} JOIN {pair.right_side} ON {self._on(turn, pair)}{where}"
        changes |= {"fields": made, "hidden": {ROW: ROW} if is_sorted else {}}
        return turn.step.stream(f"SELECT {', '.join(items)} FROM {joined}", self.left, self.right, **changes)

    def _on(self, turn: Turn, pair: Pair) -> str:
        comparers = self.comparers or [None] * len(self.left_keys)
        if not len(self.left_keys) == len(self.right_keys) == len(comparers):
            raise Mistake("a join takes as many keys of each table, and as many comparers if any")
        tests = []
        for left, right, comparer in zip(self.left_keys, self.right_keys, comparers, strict=True):
            keys = column(pair.left, left).value, column(pair.right, right).value
            test = turn.fit(comparer, "function")(*keys) if comparer else operators.equal(*keys, turn.context.culture)
            tests.append(operators.logical(test).sql)
        return " AND ".join(tests) or "TRUE"


def _join(
    turn: Turn,
    left: Stream,
    left_keys: list[str],
    right: Stream,
    right_keys: list[str],
    kind: int | None = None,
    algorithm: int | None = None,
    comparers: list[Any] | None = None,
) -> Stream:
    """In an inner join, a key that has one name in both tables comes once."""
    join, pair = _Join(left, left_keys, right, right_keys, kind or _INNER, comparers).paired(turn)
    shared = {a for a, b in zip(left_keys, right_keys, strict=False) if a == b and join.kind == _INNER}
    return join.rows(turn, pair, [*pair.left.fields, *(each for each in pair.right.fields if each.name not in shared)])


def _nesting(
    left: Stream,
    left_keys: list[str],
    right: Stream,
    right_keys: list[str],
    name: str,
    kind: int | None = None,
    comparers: list[Any] | None = None,
) -> _Join:
    return _Join(left, left_keys, right, right_keys, _LEFT if kind is None else kind, comparers)


def _nested_join(turn: Turn, *given: Any) -> Stream:
    """The new column holds a list of records."""
    join, pair = _nesting(*given).paired(turn, is_numbered=True)
    if join.left.is_open or join.right.is_open:
        join.rows(turn, pair, [])
        raise Undecided
    record = scalar({each.name: each.value for each in pair.right.fields})
    marks = [Field(f"_sqlpipe_{at}", types.LONG, each.hidden[ROW]) for at, each in enumerate((pair.left, pair.right))]
    flat = join.rows(turn, pair, [*pair.left.fields, turn.field(given[4], record), *marks])
    *own, nested, left, right = flat.fields
    listed = f"list({nested.sql} ORDER BY {right.sql}) FILTER (WHERE {right.sql} IS NOT NULL)"
    fields, items = named([*own, nested._replace(sql=listed, type=types.array(nested.type))])
    keys = ", ".join(each.sql for each in (left, *own))
    items += [f"min({each}) AS {each}" for each in flat.hidden]
    sql = f"SELECT {', '.join(items)} FROM {flat.alias} GROUP BY {keys}"
    return turn.step.stream(sql, flat, fields=fields)


def expanded_join(function: str, count: int, turn: Turn, *given: Any) -> Stream:
    """The first `count` arguments are the join's, and the rest are those of Table.ExpandTableColumn."""
    join, pair = _nesting(*turn._replace(function=function).arguments(NESTING[function], given[:count])).paired(turn)
    _, _, names, *new = turn.arguments(_EXPAND, [None, *given[count:]])
    values = (found.value if (found := find(pair.right, name)) else literal(None) for name in names)
    added = [turn.field(*each) for each in zip(columns.new_names(names, new[0] if new else None), values, strict=True)]
    return join.rows(turn, pair, [*pair.left.fields, *added], is_open=join.left.is_open)


def _expand_table(turn: Turn, base: Stream, name: str, names: list[str], new: list[str] | None = None) -> Stream:
    return columns.expand_record(turn, columns.expand_list(turn, base, name), name, names, new)


def _combine(turn: Turn, bases: list[Stream]) -> Stream:
    """By name. A column that a table lacks is null."""
    if not bases:
        raise Mistake("Table.Combine needs a table")
    bases = [turn.step.numbered(each) for each in bases]
    names = dict.fromkeys(each.name for base in bases for each in base.fields)
    cells = {
        name: alike(*((find(base, name) or turn.field(name, literal(None))).value for base in bases)) for name in names
    }
    selects = []
    for at, base in enumerate(bases):
        fields, items = named([turn.field(name, values[at]) for name, values in cells.items()])
        selects.append(f"SELECT {', '.join(items)}, {at} AS _sqlpipe_table, {ROW} FROM {base.alias}")
    hidden = {name: name for name in ("_sqlpipe_table", ROW)}
    every = turn.step.stream("\n    UNION ALL ".join(selects), *bases, fields=fields, hidden=hidden)
    return turn.step.hiding(every, {ROW: f"row_number() OVER (ORDER BY _sqlpipe_table, {ROW})"}, is_sorted=True)


NESTING = {
    "Table.NestedJoin": Entry("Table.NestedJoin", "table names table names text! whole!? list?", _nested_join),
    "Table.AddJoinColumn": Entry("Table.AddJoinColumn", "table names table names text!", _nested_join),
}
_EXPAND = Entry("Table.ExpandTableColumn", "table text! names names?", _expand_table)
STEPS = (
    *NESTING.values(),
    _EXPAND,
    Entry("Table.Join", "table names table names whole!? whole!? list?", _join),
    Entry("Table.Combine", "tables", _combine),
)
