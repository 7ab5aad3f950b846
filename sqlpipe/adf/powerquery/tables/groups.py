"""Steps that look at many rows at once, or turn rows into columns and back."""

from collections.abc import Sequence
from typing import Any

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import Undecided, literal
from sqlpipe.adf.dataflow.expressions.terms import listed
from sqlpipe.adf.dataflow.scope import ROW, Field, Value
from sqlpipe.adf.dataflow.streams import Stream, named
from sqlpipe.adf.dataflow.tree import NotBuilt
from sqlpipe.adf.powerquery import operators
from sqlpipe.adf.powerquery.calling import Entry, only
from sqlpipe.adf.powerquery.conversions import alike
from sqlpipe.adf.powerquery.tables.turns import Turn, require_different
from sqlpipe.adf.powerquery.values import Column, Group, Mapper, column, described


def _grouped(turn: Turn, base: Stream, keys: Sequence[Field], values: Sequence[Field], **changes: Any) -> Stream:
    """After a sort, groups come in the order of their first rows."""
    require_different(each.name for each in (*keys, *values))
    base = turn.step.numbered(base) if any(ROW in each.sql for each in values) else base
    hidden = {ROW: ROW} if base.is_sorted else {}
    fields, items = named([*keys, *values])
    groups = f"GROUP BY {', '.join(str(at + 1) for at in range(len(keys)))}" if keys else "HAVING count(*) > 0"
    sql = f"SELECT {', '.join(items + [f'min({each}) AS {each}' for each in hidden])} FROM {base.alias} {groups}"
    return turn.step.stream(sql, base, fields=fields, hidden=hidden, **changes)


def _group(turn: Turn, base: Stream, names: list[str], given: list[Any], kind: int | None = None) -> Stream:
    only("GroupKind.Local", kind, 1)
    aggregates = turn.lists(given, "text! function type?")
    values = [turn.field(name, compute(Group(base)), claimed) for name, compute, claimed in aggregates]
    return _grouped(turn, base, [column(base, name) for name in names], values, is_open=False, may_drift=False)


def _pivot(
    turn: Turn, base: Stream, names: list[str], attribute: str, value: str, compute: Mapper | None = None
) -> Stream:
    key, cells = column(base, attribute).value, column(base, value).value
    key, fields = turn.fit(key, "text"), []
    for name in names:
        where = operators.equal(key, literal(name), turn.context.culture).sql
        fields.append(turn.field(name, (compute or _only_one)(Column(cells, where=where))))
    return _grouped(turn, base, [each for each in base.fields if each.name not in (attribute, value)], fields)


def _only_one(cells: Column) -> Value:
    rows = f"FILTER (WHERE {cells.where})"
    failure = "error('Table.Pivot has several values for one cell. Give it a function such as List.Sum.')"
    return Value(
        f"CASE WHEN count(*) {rows} > 1 THEN {failure} ELSE first({cells.value.sql}) {rows} END", cells.value.type
    )


def _unpivot(*, is_listed: bool) -> Mapper:
    """A null gives no row."""

    def build(turn: Turn, base: Stream, names: list[str], attribute: str, value: str) -> Stream:
        given = [column(base, name) for name in names]
        others = [each for each in base.fields if each.name not in names]
        turned, kept = (given, others) if is_listed else (others, given)
        if base.is_open:
            raise Undecided
        values = alike(*(each.value for each in turned))
        made = [
            turn.field(attribute, Value(f"unnest([{listed([literal(each.name) for each in turned])}])", types.STRING)),
            turn.field(value, Value(f"unnest([{listed(values)}])", values[0].type if values else types.NULL)),
        ]
        stream = turn.having(base, [*kept, *made])
        return turn.step.where(stream, f"{stream.fields[-1].sql} IS NOT NULL")

    return build


def _row_count(rows: Any) -> Value:
    if not isinstance(rows, Group) or rows.is_whole:
        raise NotBuilt(f"Table.RowCount of {described(rows)}", "Count the rows in Table.Group.")
    return Value("count(*)", types.LONG)


def _column_names(rows: Any) -> list[Value]:
    if not isinstance(rows, Group):
        raise NotBuilt(f"Table.ColumnNames of {described(rows)}")
    if rows.stream.is_open:
        raise Undecided
    return [literal(each.name) for each in rows.stream.fields]


STEPS = (
    Entry("Table.Group", "table names list whole!?", _group),
    Entry("Table.Pivot", "table names text! text! function?", _pivot),
    Entry("Table.Unpivot", "table names text! text!", _unpivot(is_listed=True)),
    Entry("Table.UnpivotOtherColumns", "table names text! text!", _unpivot(is_listed=False)),
)
FUNCTIONS = (Entry("Table.RowCount", "raw", _row_count), Entry("Table.ColumnNames", "raw", _column_names))
