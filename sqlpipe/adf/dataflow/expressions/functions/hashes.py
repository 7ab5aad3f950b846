"""Digests of several values, whose bytes are laid end to end."""

from sqlpipe.adf.dataflow.expressions import digests
from sqlpipe.adf.dataflow.expressions.casts import cast
from sqlpipe.adf.dataflow.expressions.table import Builder, Function
from sqlpipe.adf.dataflow.expressions.terms import fill, listed
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import BINARY, STRING

_WIDTHS = {"boolean": 1, "byte": 1, "short": 2, "integer": 4, "date": 4, "float": 4}
_WIDTHS |= {"long": 8, "double": 8, "timestamp": 8}


def _hex(value: Value) -> Value:
    """Numbers are little-endian. What has no fixed width is its text."""
    if value.type.name not in _WIDTHS:
        return fill("hex($0)", STRING, value if value.type == BINARY else cast(value, STRING))
    width = _WIDTHS[value.type.name]
    backwards = "".join(rf"\{group}" for group in range(width, 0, -1))
    return fill(f"regexp_replace(hex($0), '{'(..)' * width}', '{backwards}')", STRING, cast(value, BINARY))


def _message(parts: tuple[Value, ...]) -> Value:
    """Text or binary. A null adds nothing."""
    if any(each.type.name in (*_WIDTHS, "binary") for each in parts):
        return fill("unhex($0)", BINARY, _digits(parts))
    return Value(f"concat({listed([cast(each, STRING) for each in parts])})", STRING)


def _native(function: str) -> Builder:
    return lambda *parts: fill(f"{function}($0)", STRING, _message(parts))


def _digits(parts: tuple[Value, ...]) -> Value:
    return Value(f"concat({listed([_hex(each) for each in parts])})", STRING)


def _sha2(bits: int | None, *parts: Value) -> Value:
    if bits in (0, 256):
        return _native("sha256")(*parts)
    if bits not in (224, 384, 512):
        raise Mistake(f"sha2() has no length {bits}", "Choose from 224, 256, 384 and 512.")
    return digests.sha2(_digits(parts), bits)


def _blake2b(bits: int | None, *parts: Value) -> Value:
    if bits is None or bits not in range(8, 513, 8):
        raise Mistake(f"blake2b() has no length {bits}", "Choose a multiple of 8, up to 512.")
    return digests.blake2b(_digits(parts), bits)


FUNCTIONS = (
    Function("md5", "any any*", _native("md5")),
    Function("sha1", "any any*", _native("sha1")),
    Function("sha2", "integer! any any*", _sha2),
    Function("blake2b", "integer! any any*", _blake2b),
    Function("blake2bBinary", "integer! any any*", lambda *given: fill("unhex($0)", BINARY, _blake2b(*given))),
    Function("crc32", "any any*", lambda *parts: digests.crc32(_digits(parts))),
)
