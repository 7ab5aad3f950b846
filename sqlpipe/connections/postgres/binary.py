"""Arrow batches in the binary form of `COPY`, which costs the server half what text does.

A row is a count of fields and then, for each, its length and bytes, all big-endian. Arrow's kernels build whole
columns of those pieces, and join them.
"""

import array
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlpipe.connections.postgres import types
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Columns

Pieces = list[Any]
"""Arrays of binary values, and bytes that are the same for each row."""
_SIGNATURE, _END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_DAYS_TO_2000 = 10_957
_BASE, _NEGATIVE = 10_000, 0x4000


def can_encode(schema: pa.Schema, columns: Columns) -> bool:
    return all(_encoder(kind, column) for kind, column in zip(schema.types, columns, strict=True))


def encode(batches: Iterable[pa.RecordBatch], columns: Columns) -> Iterator[Any]:
    yield _SIGNATURE
    for batch in batches:
        pieces: Pieces = [struct.pack(">h", len(columns))]
        for values, column in zip(batch.columns, columns, strict=True):
            pieces += _field(values, column)
        rows = _joined(pieces, "replace")
        yield rows.buffers()[2][: memoryview(rows.buffers()[1]).cast("i")[len(rows)]]
    yield _END


def _encoder(kind: pa.DataType, column: Column) -> Callable[[pa.Array], Pieces] | None:
    native = types.base(column.native)
    if native == "numeric":
        return _numeric if pa.types.is_decimal128(kind) and kind.precision <= 18 and 0 <= kind.scale <= 16 else None
    if pa.types.is_timestamp(kind) and kind.unit == "us":
        is_same = native == f"timestamp {'with' if kind.tz else 'without'} time zone"
        return partial(_since_2000, pa.int64(), 86_400_000_000) if is_same else None
    return _ENCODERS.get((native, kind))


def _field(values: pa.Array, column: Column) -> Pieces:
    encoder = _encoder(values.type, column)
    assert encoder is not None
    try:
        pieces = encoder(values)
    except pa.ArrowInvalid as error:
        raise SqlError(f"column {column.sql}: a value is beyond the range of {column.native}") from error
    if not values.null_count and (width := _width(pieces)):
        return [struct.pack(">i", width), *pieces]
    value = _joined(pieces, "emit_null") if len(pieces) > 1 else pieces[0]
    return [_big_endian(pc.binary_length(value).fill_null(-1)), value]


def _width(pieces: Pieces) -> int | None:
    if any(isinstance(piece, pa.BinaryArray) for piece in pieces):
        return None
    return sum(len(piece) if isinstance(piece, bytes) else piece.type.byte_width for piece in pieces)


def _joined(pieces: Pieces, nulls: str) -> pa.Array:
    arguments: Pieces = []
    for is_constant, alike in groupby(pieces, lambda piece: isinstance(piece, bytes)):
        run = list(alike)
        arguments += [b"".join(run)] if is_constant else [piece.cast(pa.binary()) for piece in run]
    return pc.binary_join_element_wise(*arguments, b"", null_handling=nulls)


def _big_endian(values: pa.Array) -> pa.Array:
    width = values.type.byte_width
    words = array.array({1: "b", 2: "h", 4: "i", 8: "q"}[width])
    values = pa.concat_arrays([values]) if values.offset else values
    validity, data = values.buffers()
    words.frombytes(memoryview(data).cast("B")[: len(values) * width])
    if sys.byteorder == "little":
        words.byteswap()
    return pa.Array.from_buffers(pa.binary(width), len(values), [validity, pa.py_buffer(words)])


def _since_2000(counter: pa.DataType, per_day: int, values: pa.Array) -> Pieces:
    """DuckDB's infinities are the highest count and its negative. Postgres's are the highest and the lowest."""
    counts, top = values.view(counter), 2 ** (counter.bit_width - 1) - 1
    epoch = pa.scalar(_DAYS_TO_2000 * per_day, counter)
    if pc.max(pc.abs(counts)).as_py() != top:
        return [_big_endian(pc.subtract_checked(counts, epoch))]
    zero, one = pa.scalar(0, counter), pa.scalar(1, counter)
    shift = pc.if_else(pc.equal(counts, top), zero, pc.if_else(pc.equal(counts, -top), one, epoch))
    return [_big_endian(pc.subtract_checked(counts, shift))]


def _numeric(values: pa.Array) -> Pieces:
    """A count of digits in base 10,000, the first one's power, a sign, a scale, the digits. Spare zeros are fine."""
    scale = values.type.scale
    unscaled = values.view(pa.decimal128(values.type.precision, 0)).cast(pa.int64())
    whole, fraction = _divide(pc.abs(unscaled), 10**scale)
    before, after = -(-len(str(pc.max(whole).as_py() or 0)) // 4), -(-scale // 4)
    digits = _digits(whole, before) + _digits(pc.multiply(fraction, 10 ** (4 * after - scale)), after)
    is_negative = pc.less(unscaled, 0)
    sign = pc.if_else(is_negative, _NEGATIVE, 0) if is_negative.true_count else None
    return [
        struct.pack(">hh", before + after, before - 1),
        bytes(2) if sign is None else _big_endian(sign.cast(pa.int16())),
        struct.pack(">h", scale),
        *(_big_endian(digit.cast(pa.int16(), safe=False)) for digit in digits),
    ]


def _digits(number: pa.Array, count: int) -> list[pa.Array]:
    if count < 2:
        return [number] * count
    rest, last = _divide(number, _BASE)
    return [*_digits(rest, count - 1), last]


def _divide(number: pa.Array, divisor: int) -> tuple[pa.Array, pa.Array]:
    quotient = pc.divide(number, divisor)
    return quotient, pc.subtract(number, pc.multiply(quotient, divisor))


def _number(values: pa.Array) -> Pieces:
    return [_big_endian(values)]


def _bytes(values: pa.Array) -> Pieces:
    return [values.cast(pa.binary())]


_ENCODERS: dict[tuple[str, pa.DataType], Callable[[pa.Array], Pieces]] = {
    ("boolean", pa.bool_()): lambda values: _number(values.cast(pa.int8())),
    ("smallint", pa.int16()): _number,
    ("integer", pa.int32()): _number,
    ("bigint", pa.int64()): _number,
    ("real", pa.float32()): _number,
    ("double precision", pa.float64()): _number,
    ("date", pa.date32()): partial(_since_2000, pa.int32(), 1),
    ("bytea", pa.binary()): _bytes,
    **{(native, pa.string()): _bytes for native in (*types.TEXTS, "json")},
}
