"""Functions of text. Searches go by code, and positions by character, whatever the database's collation."""

import re

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql.casts import converted
from sqlpipe.sql.transpile.tsql.exact import collated, restored, unbounded
from sqlpipe.sql.transpile.tsql.target import (
    BY_CHARACTER,
    BY_CODE,
    TARGET,
    TEXT,
    cast,
    failure,
    fixed_integer,
    fixed_text,
    need,
    quoted,
    rule,
)

MARK = "NCHAR(65535)"
"""Unicode promises that this is no character, so it can stand for something else."""
_SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_LAST_PART = 20
_ALL = 2**31 - 1
_HASHES = {"md5": ("MD5", 32), "sha1": ("SHA1", 40), "sha256": ("SHA2_256", 64)}
_JSON_PATH = re.compile(r"\$(\.[A-Za-z_]\w*|\.\"[^\"\\]+\"|\[\d+\])+", re.ASCII)


def by_code(call: Call, value: Operand) -> str:
    need(call, "text", value)
    return collated(value)


def beside(call: Call, value: Operand) -> str:
    """A further argument of a function whose first is `by_code`."""
    return value if isinstance(value.constant, str) else by_code(call, value)


def _by_character(call: Call, value: Operand) -> str:
    need(call, "text", value)
    return collated(value, BY_CHARACTER)


def _count(call: Call, value: Operand) -> str:
    """LEN leaves out trailing spaces."""
    return f"(LEN({_by_character(call, value)} + N'.') - 1)"


def through_lists(call: Node) -> None:
    """T-SQL has no list, but these make one only to take it apart."""
    inner = tree.bare(call.expressions[0]) if call.expressions else call
    if call.name == "array_to_string" and tree.is_call(inner, "list"):
        inner.set("this", "string_agg")
        inner.append("expressions", call.expressions[1])
        call.replace(tree.typed(inner, "VARCHAR"))
    elif call.name == "list_extract" and tree.is_call(inner, "string_split"):
        call.replace(tree.typed_call("_list_part", "VARCHAR", *inner.expressions, call.expressions[1]))
    elif call.name in ("length", "array_length") and tree.is_call(inner, "string_split"):
        call.replace(tree.typed_call("_part_count", "BIGINT", *inner.expressions))
    elif call.name in ("contains", "list_contains") and tree.is_call(inner, "string_split"):
        call.replace(tree.typed_call("_has_part", "BOOLEAN", *inner.expressions, call.expressions[1]))


TARGET.only_rewritten(
    "that gives or takes a list", "array_to_string", "list", "list_contains", "string_split", "array_length"
)


@rule(exp.DPipe)
def _joined(call: Call, left: Operand, right: Operand) -> str:
    if call.type not in ("VARCHAR", tree.NULL_TYPE):
        raise call.refuse(f"of type {call.type}")
    first = converted(call, left, "VARCHAR")
    return f"{first if isinstance(left.node, exp.DPipe) else unbounded(first)} + {converted(call, right, 'VARCHAR')}"


@rule("concat", "concat_ws")
def _concat(call: Call, *values: Operand) -> str:
    """T-SQL's want two values at least."""
    texts = [converted(call, each, "VARCHAR") for each in values]
    start = call.name == "concat_ws"
    texts[start] = unbounded(texts[start])
    sql = f"{call.name.upper()}({', '.join(texts)}{', NULL' * (len(texts) < start + 2)})"
    return f"CASE WHEN {texts[0]} IS NOT NULL THEN {sql} END" if start and values[0].constant is None else sql


@rule("length")
def _length(call: Call, value: Operand) -> str:
    return cast(call, _count(call, value))


@rule("lower", "upper")
def _cased(call: Call, value: Operand) -> str:
    text = by_code(call, value)
    return restored(f"LOWER({text})" if call.name == "lower" else f"REPLACE(UPPER({text}), N'ß', N'ẞ')")


@rule("trim", "ltrim", "rtrim")
def _trimmed(call: Call, value: Operand, characters: Operand | None = None) -> str:
    """DuckDB trims every kind of space."""
    which, text = quoted(fixed_text(call, characters) if characters else _SPACES), by_code(call, value)
    return restored(f"TRIM({which} FROM {text})" if call.name == "trim" else f"{call.name.upper()}({text}, {which})")


@rule("substring")
def _substring(call: Call, value: Operand, start: Operand, length: Operand | None = None) -> str:
    """A negative start counts from the end, and a negative length goes backwards."""
    first: str = start
    if start.constant is None or start.constant < 0:
        from_end = f"{_count(call, value)} + {start} + 1"
        first = f"({from_end})" if start.constant else f"IIF({start} < 0, {from_end}, {start})"
    if length is None:
        span = f"{first}, {_ALL}"
    elif length.constant is not None and length.constant >= 0:
        span = f"{first}, {length}"
    else:
        span = f"{first} + IIF({length} < 0, {length}, 0), ABS({length})"
    return restored(f"SUBSTRING({_by_character(call, value)}, {span})")


@rule("list_extract", "list_slice")
def _slice(call: Call, value: Operand, first: Operand, last: Operand | None = None) -> str:
    """`name[2]` and `name[2:4]`."""
    if value.type != "VARCHAR":
        raise call.refuse("that gives or takes a list")
    if last is None:
        return _substring(call, value, first, Operand("1", "INTEGER", 1))
    start, end = (
        f"({_count(call, value)} + {each} + 1)" if fixed_integer(call, each) < 0 else each for each in (first, last)
    )
    return restored(f"SUBSTRING({_by_character(call, value)}, {start}, GREATEST({end} - {start} + 1, 0))")


@rule("left", "right")
def _end(call: Call, value: Operand, length: Operand) -> str:
    """A negative length is how much to leave out."""
    count: str = length
    if length.constant is None or length.constant < 0:
        count = f"IIF({length} < 0, GREATEST({_count(call, value)} + {length}, 0), {length})"
    return restored(f"{call.name.upper()}({_by_character(call, value)}, {count})")


@rule("lpad", "rpad")
def _padded(call: Call, value: Operand, length: Operand, filling: Operand) -> str:
    if not fixed_text(call, filling):
        raise call.refuse("with nothing to fill with")
    size = f"IIF({length} < 0, 0, {length})" if length.constant is None or length.constant < 0 else length
    padding = f"REPLICATE({collated(filling, BY_CHARACTER)}, {size})"
    parts = [
        f"LEFT({padding}, GREATEST({size} - {_count(call, value)}, 0))",
        f"LEFT({_by_character(call, value)}, {size})",
    ]
    return restored(f"({' + '.join(parts if call.name == 'lpad' else reversed(parts))})")


@rule("repeat")
def _repeated(call: Call, value: Operand, times: Operand) -> str:
    need(call, "text", value)
    return f"REPLICATE({unbounded(value)}, IIF({times} < 0, 0, {times}))"


@rule("reverse")
def _reversed(call: Call, value: Operand) -> str:
    return restored(f"REVERSE({_by_character(call, value)})")


@rule("replace")
def _replaced(call: Call, value: Operand, old: Operand, new: Operand) -> str:
    return restored(f"REPLACE({by_code(call, value)}, {beside(call, old)}, {beside(call, new)})")


@rule("translate")
def _translated(call: Call, value: Operand, old: Operand, new: Operand) -> str:
    """Characters with no counterpart are dropped."""
    sources, targets = fixed_text(call, old), fixed_text(call, new)
    if not sources or max(sources + targets) > "\ufffe" or len(set(sources)) < len(sources):
        raise call.refuse("of these characters")
    missing = len(sources) - len(targets)
    to = quoted(targets[: len(sources)]) + f" + REPLICATE({MARK}, {missing})" * (missing > 0)
    sql = f"TRANSLATE({by_code(call, value)}, {old}, {to})"
    return restored(f"REPLACE({sql}, {MARK}, N'')" if missing > 0 else sql)


@rule("strpos")
def _position(call: Call, value: Operand, wanted: Operand) -> str:
    """CHARINDEX finds no empty text, and counts some characters as two."""
    text = by_code(call, value)
    place = f"CHARINDEX({beside(call, wanted)}, {text})"
    before = collated(f"LEFT({text}, NULLIF({place}, 0) - 1)", BY_CHARACTER)
    found = f"IIF({place} = 0, 0, LEN({before} + N'.'))"
    return cast(
        call, found if wanted.constant else f"IIF(DATALENGTH({wanted}) = 0 AND {value} IS NOT NULL, 1, {found})"
    )


def _marked(call: Call, value: Operand, separator: Operand) -> str:
    if not fixed_text(call, separator):
        raise call.refuse("with an empty separator")
    return f"REPLACE({by_code(call, value)}, {separator}, {MARK})"


@rule("_part_count")
def _part_count(call: Call, value: Operand, separator: Operand) -> str:
    marked = _marked(call, value, separator)
    return f"(DATALENGTH({marked}) - DATALENGTH(REPLACE({marked}, {MARK}, N''))) / 2 + 1"


@rule("_has_part")
def _has_part(call: Call, value: Operand, separator: Operand, part: Operand) -> str:
    parts = f"{MARK} + {_marked(call, value, separator)} + {MARK}"
    return cast(call, f"CHARINDEX({MARK} + {beside(call, part)} + {MARK}, {parts})")


@rule("split_part", "_list_part")
def _part(call: Call, value: Operand, separator: Operand, number: Operand) -> str:
    """Past the last part, split_part gives '' and a list gives NULL."""
    if not 0 < (place := abs(fixed_integer(call, number))) <= _LAST_PART:
        raise call.refuse(f"of a part that is not among the first or last {_LAST_PART}")
    marked = _marked(call, value, separator)
    text = f"{marked if number.constant > 0 else f'REVERSE({marked})'} + REPLICATE({MARK}, {place})"
    start = "1"
    for _ in range(place - 1):
        start = f"CHARINDEX({MARK}, {text}, {start}) + 1"
    part = f"SUBSTRING({text}, {start}, CHARINDEX({MARK}, {text}, {start}) - ({start}))"
    part = restored(part if number.constant > 0 else f"REVERSE({part})")
    return (
        part
        if call.name == "split_part"
        else f"CASE WHEN {_part_count(call, value, separator)} >= {place} THEN {part} END"
    )


@rule("unicode", "ascii")
def _code(call: Call, value: Operand) -> str:
    return f"IIF(DATALENGTH({value}) = 0, {-1 if call.name == 'unicode' else 0}, UNICODE({_by_character(call, value)}))"


@rule("chr")
def _character(call: Call, code: Operand) -> str:
    if not 0 < fixed_integer(call, code) < 0xD800:
        raise call.refuse("of this code")
    return f"NCHAR({code})"


@rule(*_HASHES, "strlen")
def _of_utf8(call: Call, value: Operand) -> str:
    need(call, "text", value)
    encoded = f"CAST({collated(value, f'{BY_CODE}_UTF8')} AS varchar(max))"
    if call.name == "strlen":
        return f"DATALENGTH({encoded})"
    algorithm, digits = _HASHES[call.name]
    return f"LOWER(CONVERT(nvarchar({digits}), HASHBYTES('{algorithm}', {encoded}), 2))"


@rule("json_extract_string")
def _json_scalar(call: Call, document: Operand, path: Operand) -> str:
    """DuckDB would give an object or a list as text of its own making, so there this fails."""
    written = fixed_text(call, path)
    written = written if written.startswith(("$", "/")) else f'$."{written}"'
    if document.type != "VARCHAR" or not _JSON_PATH.fullmatch(written):
        raise call.refuse("of anything but text, at a plain path,")
    place = f"{document}, {quoted(written)}"
    error = failure(call, f"{written} is not a single value", f"JSON_QUERY({place})", "VARCHAR")
    return f"COALESCE(CAST(JSON_VALUE({place}) AS {TEXT}), {error})"
