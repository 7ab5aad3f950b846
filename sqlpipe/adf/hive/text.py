"""Hive's delimited text, in SQL. Nothing is quoted, and what cannot be read as its type is NULL."""

from collections.abc import Iterable

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import cast, literal
from sqlpipe.adf.dataflow.expressions.terms import each_item, fill, let, member_of, struct_of
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import NotBuilt
from sqlpipe.adf.dataflow.types import STRING, Type
from sqlpipe.adf.hive.tables import Layout

TEXTS = types.array(STRING)
_STAND_INS = "".join(map(chr, range(0xFDD0, 0xFDD9)))
_TIME = "%Y-%m-%d %H:%M:%S"
_READ = {
    "boolean": "CASE lower($0) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END",
    "binary": "coalesce(TRY(from_base64($0)), encode($0))",
    "date": "CASE WHEN strpos($0, '-') = 5 AND strlen($0) <= 10 THEN TRY_CAST($0 AS DATE) END",
    "timestamp": f"CASE WHEN strpos($0, '-') = 5 THEN try_strptime($0, ['{_TIME}', '{_TIME}.%n']) END",
}
_WHOLE = (
    r"CASE WHEN CAST(TRY_CAST($0 AS TYPE) AS VARCHAR) = $0 THEN TRY_CAST($0 AS TYPE)"
    r" ELSE TRY_CAST(regexp_extract($0, '^([+-]?\d+)(\.\d*)?$', 1) AS TYPE) END"
)


def stored_as(value: Value, kind: Type) -> Value:
    """Hive's cast, which cuts text to the length of a varchar."""
    if kind.name == "string" and kind.precision:
        return fill(f"left($0, {kind.precision})", STRING, cast(value, STRING))
    return cast(value, kind)


def _separator(layout: Layout, level: int) -> Value:
    if level >= len(layout.separators):
        raise NotBuilt(f"text whose values nest more than {len(layout.separators) - 1} deep")
    return literal(layout.separators[level])


def _split(text: Value, layout: Layout, level: int = 0) -> Value:
    return fill("string_split($0, $1)", TEXTS, text, _separator(layout, level))


def cells(line: Value, layout: Layout) -> Value:
    """Until its cell is read, a mark that was escaped is one of Unicode's noncharacters."""
    for mark, stand_in in zip(layout.escape and layout.escape + layout.separators, _STAND_INS, strict=False):
        line = fill("replace($0, $1, $2)", STRING, line, literal(layout.escape + mark), literal(stand_in))
    return _split(line, layout)


def _unescaped(cell: Value, layout: Layout) -> Value:
    pattern, marks = f"\\x{ord(layout.escape):02x}(.)", layout.escape + layout.separators
    template = "translate(regexp_replace($0, $1, '\\1', 'g'), $2, $3)"
    return fill(template, STRING, cell, *map(literal, (pattern, _STAND_INS, marks)))


def _escaped(text: Value, layout: Layout) -> Value:
    marks = "".join(f"\\x{ord(mark):02x}" for mark in layout.escape + layout.separators)
    new = layout.escape.replace("\\", "\\\\") + "\\0"
    return fill("regexp_replace($0, $1, $2, 'g')", STRING, text, literal(f"[{marks}]"), literal(new))


def read(cell: Value, kind: Type, layout: Layout, level: int = 1) -> Value:
    # Hive's usual mark is no number or time anyway.
    if layout.null != Layout.null or kind.parts or kind.name in ("string", "binary"):
        cell = fill("nullif($0, $1)", STRING, cell, literal(layout.null))
    if kind.name in types.INTEGRALS:
        return fill(_WHOLE.replace("TYPE", kind.sql), kind, cell)
    if kind.name in _READ:
        return fill(f"CAST({_READ[kind.name]} AS {kind.sql})", kind, cell)
    if not kind.parts:
        return stored_as(_unescaped(cell, layout) if layout.escape and kind.name == "string" else cell, kind)
    items = _split(cell, layout, level)
    if kind.name == "struct":

        def members(texts: Value) -> Value:
            found = {
                name: read(Value(f"{texts.sql}[{index}]", STRING), member, layout, level + 1)
                for index, (name, member) in enumerate(kind.members.items(), 1)
            }
            return fill("CASE WHEN $0 IS NOT NULL THEN $1 END", kind, texts, struct_of(found))

        return let(members, items)
    items = fill("CASE WHEN $0 = '' THEN [] ELSE $1 END", TEXTS, cell, items)
    if kind.name == "array":
        return each_item(items, lambda item: read(item, kind.item, layout, level + 1))

    def entry(item: Value) -> Value:
        mark = _separator(layout, level + 1)
        key = fill("split_part($0, $1, 1)", STRING, item, mark)
        rest = fill("substring($0, nullif(strpos($0, $1), 0) + 1)", STRING, item, mark)
        found = zip(("key", "value"), (key, rest), kind.parts, strict=True)
        return struct_of({name: read(part, own, layout, level + 2) for name, part, own in found})

    # Of two entries for one key, the first counts.
    is_first = "_e.key IS NOT NULL AND list_position(list_transform($0, lambda _k: _k.key), _e.key) = _n"
    return fill(f"map_from_entries(list_filter($0, lambda _e, _n: {is_first}))", kind, each_item(items, entry))


def line(values: Iterable[Value], layout: Layout, level: int = 0) -> Value:
    listed = ", ".join(_written(each, layout, level + 1).sql for each in values)
    return Value(f"concat_ws({_separator(layout, level).sql}, {listed})", STRING)


def _written(value: Value, layout: Layout, level: int) -> Value:
    def entry(item: Value) -> Value:
        halves = (_written(member_of(item, name), layout, level + 2) for name in ("key", "value"))
        return fill("($1 || $0 || $2)", STRING, _separator(layout, level + 1), *halves)

    def members(owner: Value) -> Value:
        joined = line((member_of(owner, name) for name in owner.type.names), layout, level)
        return fill("CASE WHEN $0 IS NOT NULL THEN $1 END", STRING, owner, joined)

    kind = value.type
    if kind.name == "struct":
        text = let(members, value)
    elif kind.name == "array":
        items = each_item(value, lambda item: _written(item, layout, level + 1))
        text = fill("array_to_string($0, $1)", STRING, items, _separator(layout, level))
    elif kind.name == "map":
        entries = fill("map_entries($0)", types.array(types.struct({"key": kind.parts[0], "value": kind.item})), value)
        text = fill("array_to_string($0, $1)", STRING, each_item(entries, entry), _separator(layout, level))
    elif kind == STRING and layout.escape:
        text = _escaped(value, layout)
    else:
        text = fill("to_base64($0)", STRING, value) if kind == types.BINARY else cast(value, STRING)
    return fill("coalesce($0, $1)", STRING, text, literal(layout.null))
