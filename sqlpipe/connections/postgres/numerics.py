"""A `numeric` with no declared size. Only its values say which decimal holds it, if any does."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa

from sqlpipe.connections import streams
from sqlpipe.connections.session import Query
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql import types

_ARROW_DIGITS = 76


def sized(query: Query, columns: Columns) -> Columns:
    """Gives each the decimal that its values need, from one more scan. Past 38 digits, or with a NaN, it is text."""
    unsized = [column for column in columns if column.native == "numeric"]
    facts = ", ".join(f"max(abs({column.sql})), max(scale({column.sql}))" for column in unsized)
    found = query.session.fetch(query.select(facts).sql)[0]
    kinds = {column: types.decimal_for(*found[2 * index : 2 * index + 2]) for index, column in enumerate(unsized)}
    return tuple(replace(column, type=kinds.get(column, column.type)) for column in columns)


def check(texts: pa.Array, column: Column) -> None:
    """A query with a volatile function may give other values than it gave to `sized`."""
    size, room = _size(texts), types.digits(column.type)
    if room and size and size[1] > room[1]:
        hint = "Cast it to a numeric of a declared size."
        raise SqlError(f"column {column.sql} gave more decimal places when it was read again. {hint}")


def _size(texts: pa.Array) -> tuple[int, int] | None:
    """The most digits before and after the point, or None if some value is not finite."""
    import pyarrow.compute as pc

    parts = pc.extract_regex(texts, r"^-?(?P<whole>\d+)\.?(?P<scale>\d*)$")
    whole, scale = (pc.max(pc.binary_length(part)).as_py() or 0 for part in parts.flatten())
    return (whole, scale) if parts.null_count == texts.null_count else None


def as_decimals(batches: pa.RecordBatchReader, indexes: list[int], stack: ExitStack) -> pa.RecordBatchReader:
    """For a statement that must run only once: its rows wait in a file while they are measured."""
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    sizes = dict.fromkeys(indexes, (0, 0))
    with pa.ipc.new_stream(file, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            found = {index: (known, _size(batch[index])) for index, known in sizes.items()}
            sizes = {index: (max(old[0], new[0]), max(old[1], new[1])) for index, (old, new) in found.items() if new}
    schema = batches.schema
    for index, (whole, scale) in sizes.items():
        if whole + scale <= _ARROW_DIGITS:
            kind = pa.decimal128(38, scale) if whole + scale <= 38 else pa.decimal256(_ARROW_DIGITS, scale)
            schema = schema.set(index, schema.field(index).with_type(kind))
    file.seek(0)
    return streams.reader(schema, (batch.cast(schema) for batch in pa.ipc.open_stream(file)))
