"""A dataset's rows, and the steps with which the editor makes a table of a file."""

from collections import Counter
from typing import Any

from sqlpipe.adf.dataflow import sources, types
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import Undecided
from sqlpipe.adf.dataflow.expressions.terms import member_of
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import NotBuilt
from sqlpipe.adf.powerquery.calling import Entry
from sqlpipe.adf.powerquery.conversions import convert
from sqlpipe.adf.powerquery.tables import rows
from sqlpipe.adf.powerquery.tables.turns import Turn
from sqlpipe.adf.powerquery.values import Context, column, is_null, scalar


def source(step: Building, *, has_header: bool) -> Stream:
    """A dataset that has a header has promoted it already."""
    stream = sources.source(step)
    if not stream.fields or any(each.name != f"Column_{at}" for at, each in enumerate(stream.fields, 1)):
        return stream
    turn = Turn(step, Context(step.flow.around, "en-US"), "Table.PromoteHeaders")
    stream = turn.having(stream, [each._replace(name=each.name.replace("_", "")) for each in stream.fields])
    return _promote_headers(turn, stream) if has_header else stream


def _promote_headers(turn: Turn, base: Stream, options: Any = None) -> Stream:
    texts = ", ".join(convert(each.value, types.STRING).sql for each in base.fields)
    if base.is_open or (found := turn.step.flow.look(base, f"{base.select(texts)} LIMIT 1")) is None:
        raise Undecided
    fields, seen, repeats = [], Counter[str](), 0
    for each, text in zip(base.fields, found[0] if found else [None] * len(base.fields), strict=True):
        seen[name := text or each.name] += 1
        repeats += seen[name] > 1
        fields.append(each._replace(name=f"{name}_{repeats}" if seen[name] > 1 else name))
    return turn.having(rows.between(turn, base, 1), fields)


def member(name: str, turn: Turn, base: Stream) -> Stream:
    """A field of a JSON document, which is a record or a list of them."""
    if (value := column(base, name).value).type == types.ANY:
        raise Undecided
    if value.type.name == "array":
        base = turn.having(base, [turn.field(name, Value(f"unnest({value.sql})", value.type.item))])
        value = base.fields[0].value
    if value.type.name != "struct":
        raise NotBuilt(f"a table of the field '{name}', which holds no records,")
    return turn.having(base, [turn.field(each, member_of(value, each)) for each in value.type.names])


def _from_list(turn: Turn, base: Stream, splitter: Any, names: list[str] | None = None, *rest: Any) -> Stream:
    """A JSON dataset's rows are the records of the list."""
    if not is_null(splitter) or len(names or ()) > 1:
        raise NotBuilt("Table.FromList with anything but Splitter.SplitByNothing()")
    if base.is_open:
        raise Undecided
    record = scalar({each.name: each.value for each in base.fields})
    return turn.having(base, [turn.field((names or ["Column1"])[0], record)])


def _from_records(turn: Turn, bases: list[Stream]) -> Stream:
    if len(bases) != 1:
        raise NotBuilt("Table.FromRecords of anything but one JSON document")
    return bases[0]


STEPS = (
    Entry("Table.PromoteHeaders", "table record?", _promote_headers),
    Entry("Table.FromList", "table raw names? raw? raw?", _from_list),
    Entry("Table.FromRecords", "tables", _from_records),
    Entry("Table.Buffer Table.StopFolding", "table", lambda turn, base: base),
)
