"""The digests that DuckDB lacks, written in SQL from their standards. Each takes its message as hex digits."""

from collections.abc import Iterable, Mapping
from itertools import count, islice
from math import isqrt

from sqlpipe.adf.dataflow.expressions.terms import fill
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.types import LONG, STRING

_CRC_POLYNOMIAL = 0xEDB88320
_SHA_SHIFTS = {
    32: ((2, 13, 22), (6, 11, 25), (7, 18, 3), (17, 19, 10)),
    64: ((28, 34, 39), (14, 18, 41), (1, 8, 7), (19, 61, 6)),
}
"""Of the functions that FIPS 180-4 calls big and small sigma, for each size of word."""
_BLAKE_ORDERS = (
    "0123456789abcdef ea489fd61c02b753 b8c052fdae367194 7931dcbe265a40f8 905724afe1bc683d"
    " 2c6a0b834d75fe19 c51fed4a0763928b db7ec13950f4862a 6fe9b308c2d714a5 a2847615fb9e3cd0"
)
"""The order in which each round of RFC 7693 takes the words of a block."""
_BLAKE_ROUNDS = 12


def _primes(size: int) -> list[int]:
    return list(islice((n for n in count(2) if all(n % factor for factor in range(2, isqrt(n) + 1))), size))


def _root_bits(number: int, degree: int) -> int:
    """The first 64 bits of the fraction of a root."""
    root = 0
    for bit in reversed(range(72)):
        if (root | 1 << bit) ** degree <= number << 64 * degree:
            root |= 1 << bit
    return root % 2**64


def _word(number: int) -> str:
    return f"CAST({number} AS UBIGINT)"


def _words(numbers: Iterable[int]) -> str:
    return f"CAST({list(numbers)} AS UBIGINT[])"


def _struct(members: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"'{name}': {sql}" for name, sql in members.items()) + "}"


def _sum(first: str, *rest: str, bits: int = 64) -> str:
    total = " + ".join((f"CAST({first} AS HUGEINT)" if bits == 64 else first, *rest))
    return f"CAST(({total}) & {2**bits - 1} AS UBIGINT)"


def _rotated(word: str, by: int, bits: int) -> str:
    return f"(({word} >> {by}) | (({word} & {_word(2**by - 1)}) << {bits - by}))"


def _blocks(padded: str, bits: int) -> str:
    """Lists of 16 words."""
    words = f"list_transform(regexp_extract_all(_text, '.{{{bits // 4}}}'), lambda _w: CAST('0x' || _w AS UBIGINT))"
    return f"list_transform(regexp_extract_all({padded}, '.{{{4 * bits}}}'), lambda _text: {words})"


def _reversed_words(digits: str) -> str:
    backwards = "".join(rf"\{group}" for group in range(8, 0, -1))
    return f"regexp_replace({digits}, '{'(..)' * 8}', '{backwards}', 'g')"


def _printed(words: str, bits: int) -> str:
    return f"array_to_string(list_transform({words}, lambda _w: printf('%0{bits // 4}x', _w)), '')"


def crc32(digits: Value) -> Value:
    """Four bits at a time, the lower half of each byte first."""
    table = list(range(16))
    for _ in range(4):
        table = [each >> 1 ^ _CRC_POLYNOMIAL * (each & 1) for each in table]
    halves = r"regexp_extract_all(regexp_replace($0, '(.)(.)', '\2\1', 'g'), '.')"
    numbers = f"list_transform({halves}, lambda _digit: strpos('123456789ABCDEF', _digit))"
    step = f"xor({table}[(xor(_crc, _half) & 15) + 1], _crc >> 4)"
    return fill(f"xor(list_reduce({numbers}, lambda _crc, _half: {step}, {2**32 - 1}), {2**32 - 1})", LONG, digits)


def sha2(digits: Value, length: int) -> Value:
    """224, 384 or 512. The state of a round is a to h, and the next 16 words of the schedule."""
    bits = 32 if length == 224 else 64
    roots = [_root_bits(prime, 2) % 2**bits for prime in _primes(16)]
    constants = [_root_bits(prime, 3) >> 64 - bits for prime in _primes(64 if bits == 32 else 80)]

    def sigma(which: int, name: str) -> str:
        *rotations, last = _SHA_SHIFTS[bits][which]
        first, second = (_rotated(f"_s.{name}", by, bits) for by in rotations)
        third = _rotated(f"_s.{name}", last, bits) if which < 2 else f"(_s.{name} >> {last})"
        return f"xor(xor({first}, {second}), {third})"

    shared = ("_s.h", sigma(1, "e"), "xor(_s.g, _s.e & xor(_s.f, _s.g))", "_k", "_s.w0")
    names = [*"abcdefgh", *(f"w{index}" for index in range(16))]
    step = dict(zip(names, [f"_s.{name}" for name in ("a", *names[:7], *names[9:], "a")], strict=True))
    step["a"] = _sum(*shared, sigma(0, "a"), "((_s.a & _s.b) | (_s.c & (_s.a | _s.b)))", bits=bits)
    step["e"] = _sum(*shared, "_s.d", bits=bits)
    step["w15"] = _sum("_s.w0", sigma(2, "w1"), "_s.w9", sigma(3, "w14"), bits=bits)
    start = [*(f"_hash[{index + 1}]" for index in range(8)), *(f"_block[{index + 1}]" for index in range(16))]
    first = _struct(dict(zip(names, start, strict=True)))
    rounds = f"list_reduce({_words(constants)}, lambda _s, _k: {_struct(step)}, {first})"
    added = ", ".join(_sum(start[index], f"_s.{names[index]}", bits=bits) for index in range(8))
    block = f"list_transform([{rounds}], lambda _s: [{added}])[1]"
    zeros = f"repeat('0', (-length($0) - {2 + bits // 2}) & {4 * bits - 1})"
    padded = f"$0 || '80' || {zeros} || printf('%0{bits // 2}x', length($0) * 4)"
    initial = _words(roots[:8] if length == 512 else roots[8:])
    words = f"list_reduce({_blocks(padded, bits)}, lambda _hash, _block: {block}, {initial})"
    return fill(f"left({_printed(words, bits)}, {length // 4})", STRING, digits)


def blake2b(digits: Value, length: int) -> Value:
    """The state is four rows, a to d, of four lanes. Every lane takes a quarter of the function G at each step."""
    roots = [_root_bits(prime, 2) for prime in _primes(8)]
    lanes = range(4)
    quarter: dict[str, str] = {}
    for lane in lanes:
        word = f"coalesce(_block[CASE _q[2] WHEN 0 THEN 17 ELSE _order[{2 * lane} + CAST(_q[2] AS BIGINT)] END], 0)"
        added = _sum(f"_g.a{lane}", f"_g.b{lane}", word)
        mixed = f"xor(_g.d{lane}, {added})"
        rotated = f"({mixed} >> _q[1]) | (({mixed} & (({_word(1)} << _q[1]) - 1)) << (64 - _q[1]))"
        # The rows change places, so that the next quarter is written the same way.
        quarter |= {f"a{lane}": f"_g.c{lane}", f"b{lane}": rotated, f"c{lane}": added, f"d{lane}": f"_g.b{lane}"}
    quarters = "CAST([[32, 1], [24, 0], [16, 2], [63, 0]] AS UBIGINT[][])"
    half = f"list_reduce({quarters}, lambda _g, _q: {_struct(quarter)}, _s)"
    # Between the halves of a round, the diagonals become the lanes, and then the columns again.
    turned = {
        f"{row}{lane}": f"CASE _order[9] WHEN 0 THEN _g.{row}{(lane + by) % 4} ELSE _g.{row}{(lane - by) % 4} END"
        for lane in lanes
        for by, row in enumerate("abcd")
    }
    orders = [
        [*(int(digit, 16) + 1 for digit in order[8 * side : 8 * side + 8]), side]
        for order in (_BLAKE_ORDERS.split() * 2)[:_BLAKE_ROUNDS]
        for side in (0, 1)
    ]
    start = [*(f"_hash[{index + 1}]" for index in range(8)), *map(_word, roots)]
    start[12] = f"xor({start[12]}, CAST(least(_hash[9] + 128, length($0) // 2) AS UBIGINT))"
    start[14] = f"CASE WHEN _hash[9] + 128 >= length($0) // 2 THEN ~{start[14]} ELSE {start[14]} END"
    first = _struct({f"{row}{lane}": start[4 * by + lane] for lane in lanes for by, row in enumerate("abcd")})
    step = f"list_transform([{half}], lambda _g: {_struct(turned)})[1]"
    names = [f"_s.{row}{lane}" for row in "abcd" for lane in lanes]
    merged = ", ".join(f"xor(_hash[{index + 1}], xor({names[index]}, {names[index + 8]}))" for index in range(8))
    rounds = f"list_reduce({orders}, lambda _s, _order: {step}, {first})"
    block = f"list_transform([{rounds}], lambda _s: [{merged}, _hash[9] + 128])[1]"
    padded = _reversed_words("$0 || repeat('0', CASE $0 WHEN '' THEN 256 ELSE -length($0) & 255 END)")
    # After the hash stands the number of bytes that it has taken.
    initial = _words([roots[0] ^ 0x01010000 ^ length // 8, *roots[1:], 0])
    words = f"list_reduce({_blocks(padded, 64)}, lambda _hash, _block: {block}, {initial})"
    return fill(f"left({_reversed_words(_printed(words, 64))}, {length // 4})", STRING, digits)
