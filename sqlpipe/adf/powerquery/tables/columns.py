"""Steps that choose, name or compute columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import Undecided, literal
from sqlpipe.adf.dataflow.expressions.terms import fill, member_of, never_empty
from sqlpipe.adf.dataflow.scope import ROW, UNDECIDED, Field, Value
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.adf.powerquery import operators
from sqlpipe.adf.powerquery.calling import Entry, only
from sqlpipe.adf.powerquery.conversions import convert, culture
from sqlpipe.adf.powerquery.tables.turns import Turn
from sqlpipe.adf.powerquery.values import Mapper, Row, column, described, find, scalar

_IGNORE, _USE_NULL = 1, 2
"""Of MissingField."""


def _found(turn: Turn, base: Stream, names: Sequence[str], missing: int | None) -> list[Field]:
    """One that is missing is an error, unless the step says otherwise."""
    if missing == _USE_NULL:
        return [find(base, name) or turn.field(name, literal(None)) for name in names]
    return [column(base, name) for name in names if missing != _IGNORE or find(base, name)]


def _select(turn: Turn, base: Stream, names: list[str], missing: int | None = None) -> Stream:
    return turn.having(base, _found(turn, base, names, missing), is_open=False, may_drift=False)


def _remove(turn: Turn, base: Stream, names: list[str], missing: int | None = None) -> Stream:
    gone = {each.name for each in _found(turn, base, names, missing)}
    return turn.having(base, [each for each in base.fields if each.name not in gone])


def _rename(turn: Turn, base: Stream, given: list[Any], missing: int | None = None) -> Stream:
    names = dict(turn.lists(given, "text! text!"))
    fields = {each.name: each for each in (*base.fields, *_found(turn, base, list(names), missing))}
    return turn.having(base, [each._replace(name=names.get(name, name)) for name, each in fields.items()])


def _reorder(turn: Turn, base: Stream, names: list[str], missing: int | None = None) -> Stream:
    """Those that are not listed keep their places."""
    listed = {each.name: each for each in _found(turn, base, names, missing)}
    moved, every = iter(listed.values()), {each.name: each for each in base.fields} | listed
    return turn.having(base, [next(moved) if name in listed else each for name, each in every.items()])


def _transform_names(turn: Turn, base: Stream, change: Mapper) -> Stream:
    texts = [turn.fit(change(literal(each.name)), "text") for each in base.fields]
    names = turn.context.constants(texts) if texts else []
    return turn.having(base, [each._replace(name=str(name)) for each, name in zip(base.fields, names, strict=True)])


def _prefix(turn: Turn, base: Stream, prefix: str) -> Stream:
    return turn.having(base, [each._replace(name=f"{prefix}.{each.name}") for each in base.fields])


def _add(turn: Turn, base: Stream, name: str, compute: Mapper, kind: Type | None = None) -> Stream:
    return turn.changing(base, [], [turn.field(name, compute(Row(base)), kind)])


def _duplicate(turn: Turn, base: Stream, name: str, copy: str, kind: Type | None = None) -> Stream:
    return turn.changing(base, [], [turn.field(copy, column(base, name).value, kind)])


def _add_index(
    turn: Turn,
    base: Stream,
    name: str,
    first: Value | None = None,
    stride: Value | None = None,
    kind: Type | None = None,
) -> Stream:
    place = Value(f"(row_number() OVER ({f'ORDER BY {ROW}' * (ROW in base.hidden)}) - 1)", types.LONG)
    number = operators.chained("*+", [place, stride or literal(1), first or literal(0)], turn.context.culture)
    return turn.changing(base, [], [turn.field(name, number, kind)])


def _transform(
    turn: Turn, base: Stream, given: list[Any], default: Mapper | None = None, missing: int | None = None
) -> Stream:
    changes = turn.lists(given, "text! function type?")
    fields = [
        turn.field(name, change(each.value), kind)
        for name, change, kind in changes
        for each in _found(turn, base, [name], missing)
    ]
    named = {name for name, _, _ in changes}
    fields += [turn.field(each.name, default(each.value)) for each in base.fields if default and each.name not in named]
    return turn.changing(base, fields)


def _transform_types(turn: Turn, base: Stream, given: list[Any], options: Any = None) -> Stream:
    options = options if isinstance(options, dict) else {"Culture": options or literal(None)}
    for name in options:
        only(f"the option '{name}'", name, "Culture", "MissingField")
    missing = turn.fit(options.get("MissingField", literal(None)), "whole!?")
    culture(name := turn.fit(options.get("Culture", literal(None)), "text!?") or turn.context.culture)
    kinds = dict(turn.lists(given, "text! type"))
    fields = _found(turn, base, list(kinds), missing)
    values = (
        Value("NULL", kinds[f.name]) if f.type == types.ANY else convert(f.value, kinds[f.name], name) for f in fields
    )
    return turn.changing(base, [turn.field(each.name, value) for each, value in zip(fields, values, strict=True)])


def _replace_value(turn: Turn, base: Stream, old: Any, new: Any, replacer: Mapper, names: list[str]) -> Stream:
    old, new = (each(Row(base)) if callable(each) else each for each in (old, new))
    return turn.changing(base, [turn.field(name, replacer(column(base, name).value, old, new)) for name in names])


def _fill(frame: str, function: str) -> Mapper:
    def build(turn: Turn, base: Stream, names: list[str]) -> Stream:
        base = turn.step.numbered(base)
        template = f"{function}($0 IGNORE NULLS) OVER (ORDER BY {ROW} ROWS BETWEEN {frame})"
        fields = [each._replace(sql=template.replace("$0", each.sql)) for each in _found(turn, base, names, None)]
        return replace(turn.changing(base, fields), is_sorted=True)

    return build


def _split(turn: Turn, base: Stream, name: str, splitter: Mapper, names: list[str]) -> Stream:
    """Parts past the last name are dropped."""
    value = column(base, name).value
    parts = scalar(splitter(Value('"?"', types.STRING) if value.type == types.ANY else turn.fit(value, "text")))
    if parts.type.name != "array":
        raise Mistake(f"a splitter must give a list, not {described(parts)}")
    values = (fill(f"($0)[{at + 1}]", parts.type.item, parts) for at in range(len(names)))
    return turn.replacing(base, name, [turn.field(*each) for each in zip(names, values, strict=True)])


def _combine(turn: Turn, base: Stream, names: list[str], combiner: Mapper, name: str) -> Stream:
    """The new column takes the place of the last."""
    new = turn.field(name, combiner([each.value for each in _found(turn, base, names, None)]))
    last = next((each for each in reversed(base.fields) if each.name in names), None)
    return turn.having(
        base, [new if each is last else each for each in base.fields if each is last or each.name not in names]
    )


def expand_record(turn: Turn, base: Stream, name: str, names: list[str], new: list[str] | None = None) -> Stream:
    """A field that the records lack is null."""
    record = column(base, name).value
    if record.type.name not in ("struct", "any", "null"):
        raise Mistake(f"the column '{name}' holds {described(record)}, not records")
    absent = UNDECIDED if record.type == types.ANY else literal(None)
    values = (member_of(record, each) if each in record.type.members else absent for each in names)
    return turn.replacing(base, name, [turn.field(*each) for each in zip(new_names(names, new), values, strict=True)])


def new_names(names: list[str], new: list[str] | None) -> list[str]:
    if new is not None and len(new) != len(names):
        raise Mistake(f"{len(names)} columns are given {len(new)} new names")
    return new or names


def expand_list(turn: Turn, base: Stream, name: str) -> Stream:
    """An empty list still gives a row."""
    if (items := column(base, name).value).type == types.ANY:
        raise Undecided
    if items.type.name != "array":
        raise NotBuilt(f"expanding '{name}', which holds {described(items)} and not lists,")
    item = Value(f"unnest({never_empty(items)})", items.type.item)
    return turn.changing(base, [turn.field(name, item)])


STEPS = (
    Entry("Table.SelectColumns", "table names whole!?", _select),
    Entry("Table.RemoveColumns", "table names whole!?", _remove),
    Entry("Table.RenameColumns", "table list whole!?", _rename),
    Entry("Table.ReorderColumns", "table names whole!?", _reorder),
    Entry("Table.PrefixColumns", "table text!", _prefix),
    Entry("Table.TransformColumnNames", "table function", _transform_names),
    Entry("Table.AddColumn", "table text! function type?", _add),
    Entry("Table.DuplicateColumn", "table text! text! type?", _duplicate),
    Entry("Table.AddIndexColumn", "table text! number? number? type?", _add_index),
    Entry("Table.TransformColumns", "table list function? whole!?", _transform),
    Entry("Table.TransformColumnTypes", "table list raw?", _transform_types),
    Entry("Table.ReplaceValue", "table raw raw function names", _replace_value),
    Entry("Table.FillDown", "table names", _fill("UNBOUNDED PRECEDING AND CURRENT ROW", "last_value")),
    Entry("Table.FillUp", "table names", _fill("CURRENT ROW AND UNBOUNDED FOLLOWING", "first_value")),
    Entry("Table.SplitColumn", "table text! function names", _split),
    Entry("Table.CombineColumns", "table names function text!", _combine),
    Entry("Table.ExpandRecordColumn", "table text! names names?", expand_record),
    Entry("Table.ExpandListColumn", "table text!", expand_list),
)
