"""The bits of numbers."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.spark.casts import INFINITY, cast, double, integer
from sqlpipe.sql.transpile.spark.target import plain, rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.typing import type_of

_SIGNS = {"bitwiseand": "&", "bitwiseor": "|", "xor": "^"}
_BYTES = {"TINYINT": 1, "SMALLINT": 2, "INTEGER": 4, "BIGINT": 8, "FLOAT": 4, "DOUBLE": 8}
_IEEE = {"FLOAT": (23, 127), "DOUBLE": (52, 1023)}
"""The bits of the fraction, and the bias of the exponent."""


def _bits(call: Call) -> int:
    """How many bits a positive value may have."""
    if call.type not in types.INTEGERS or types.INTEGERS[call.type].stop > 2**63:
        raise call.refuse(f"of {call.type}")
    return (types.INTEGERS[call.type].stop - 1).bit_length()


@rule(exp.BitwiseAnd, exp.BitwiseOr, "xor")
def bitwise(call: Call, left: Operand, right: Operand) -> str:
    _bits(call)
    return f"{cast(left, call.type)} {_SIGNS[call.name]} {cast(right, call.type)}"


@rule(exp.BitwiseNot)
def inverted(call: Call, value: Operand) -> str:
    return f"{2 ** _bits(call) - 1} - {value}" if call.type.startswith("U") else f"{plain('-1', call.type)} - {value}"


@rule(exp.BitwiseLeftShift, exp.BitwiseRightShift)
def shifted(call: Call, value: Operand, places: Operand) -> str:
    """Java takes the count modulo 64, and lets bits fall off the top."""
    bits, count = _bits(call), integer(places)
    if call.name == "bitwiseleftshift":
        return cast(Operand(f"{cast(value, 'BIGINT')} * CAST(pow(2, {count}) AS BIGINT)", "BIGINT"), call.type)
    most = bits - call.type.startswith("U")
    return plain(f"shiftright({value}, {count}) * CAST({count} BETWEEN 0 AND {most} AS INT)", call.type)


@rule("bit_count")
def bit_count(call: Call, value: Operand) -> str:
    if value.type not in ("INTEGER", "BIGINT"):
        raise call.refuse(f"of {value.type}")
    return plain(f"bit_count({value}{' & 4294967295L' * (value.type == 'INTEGER')})", call.type)


def through_bits(node: exp.Cast) -> None:
    """Spark has no BIT, but a number may pass through one on its way to bytes."""
    bits = tree.bare(node.this)
    if (
        type_of(node) == "BLOB"
        and isinstance(bits, exp.Cast)
        and type_of(bits) == "BIT"
        and type_of(bits.this) in _BYTES
    ):
        node.replace(tree.typed_call("_bytes", "BLOB", bits.this))


@rule("_bytes")
def _bytes(call: Call, value: Operand) -> str:
    whole = _float_bits(value) if value.type in _IEEE else cast(value, "BIGINT")
    return f"unhex(right(lpad(hex({whole}), 16, '0'), {2 * _BYTES[value.type]}))"


def _float_bits(value: Operand) -> str:
    (width, bias), size = _IEEE[value.type], f"abs({double(value)})"
    near = f"rint(log2({size}))"
    power = f"greatest({near} - CAST(pow(2, {near}) > {size} AS INT), {1 - bias})"
    fraction = f"CAST({size} / pow(2, {power}) * {2**width} AS BIGINT)"
    finite = f"shiftleft(CAST({power} AS BIGINT) + {bias - 1}, {width}) + {fraction}"
    other = f"{(2 * bias + 1) << width}L + CAST(isnan({size}) AS INT) * {1 << width - 1}L"
    sign = f"shiftleft(CAST(CAST({value} AS STRING) LIKE '-%' AS BIGINT), {8 * _BYTES[value.type] - 1})"
    return f"CASE WHEN {size} < {INFINITY} THEN {finite} ELSE {other} END | {sign}"
