"""What JSON values look like, and the SQL that turns them into typed columns without changing one.

A shape is a dict of shapes for objects, a list of one shape for arrays, or the name of a kind of scalar.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from duckdb.sqltypes import DuckDBPyType

from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import quote
from sqlpipe.sql.inference import Conversion
from sqlpipe.sql.values import string

Shape: TypeAlias = "dict[str, Shape] | list[Shape] | str"
KeyPath: TypeAlias = tuple[str | None, ...]
"""The keys that lead to a value, with None for each array on the way."""

NULL, TEXT, NUMBER, BOOLEAN, MIXED, ANY, MAP = "null", "text", "number", "boolean", "mixed", "any", "map"
"""MIXED scalars become text. ANY also has objects or arrays, and stays JSON, as does a MAP: an object keyed by data."""
MAX_FIELDS = 1000
TYPED_DEPTH = 8
"""The time that DuckDB takes to plan nested lambdas doubles with each level."""
NESTED = ("struct", "list", "array", "map")
_KINDS = {"NULL": NULL, "VARCHAR": TEXT, "BOOLEAN": BOOLEAN}

# DuckDB parses each fraction into a double. Any that would not come back as written is first made a marked string.
MARK = "\ufdd0\ufdd1"
_AT_RISK = r"[:,\[]\s*-?(\d+\.\d*0|[\d.]{17,}|0\.0000\d*|[\d.]+[eE][-+]?\d+)\s*[,}\]]|^-?\d"
_UP_TO_NUMBER = r'((?:"(?:[^"\\]|\\.)*"|[^"\d-]|-[iInN])*)(-?\d[\d.eE+-]*)'


def marked(document: str) -> str:
    """SQL for JSON text that can be parsed without rounding a number."""
    # The number put at the end keeps the search from starting again inside a string.
    quoted = f"regexp_replace({document}::VARCHAR || ' 0', {string(_UP_TO_NUMBER)}, '\\1\"{MARK}\\2\"', 'g')"
    is_at_risk = f"regexp_matches({document}, {string(_AT_RISK)})"
    return f"CASE WHEN {is_at_risk} THEN left({quoted}, -{len(MARK) + 3}) ELSE {document}::VARCHAR END"


def unmarked(text: str) -> str:
    """SQL for a scalar or a piece of JSON, taken as text from a `marked` document, as it was written."""
    restored = f"replace(regexp_replace({text}, '\"{MARK}([^\"]*)\"', '\\1', 'g'), '{MARK}', '')"
    return f"CASE WHEN contains({text}, '{MARK}') THEN {restored} ELSE {text} END"


def scalar_text(sql: str, shape: Shape) -> str:
    """`unmarked`, at less cost where the shape allows."""
    if shape in (TEXT, BOOLEAN, NULL):
        return sql
    return f"replace({sql}, '{MARK}', '')" if shape in (NUMBER, MIXED) else unmarked(sql)


def of_structure(structure: object, in_array: bool = False) -> Shape:
    """The shape that DuckDB's `json_structure` describes."""
    if isinstance(structure, dict):
        return {key: of_structure(inner, in_array) for key, inner in structure.items()}
    if isinstance(structure, list):
        return [of_structure(structure[0], in_array=True)]
    # It says JSON both of an empty object and of array items that disagree.
    return (ANY if in_array else {}) if structure == "JSON" else _KINDS.get(str(structure), NUMBER)


def merge(known: Shape, new: Shape, *, is_record: bool = False) -> Shape:
    """The shape that holds both. `known` is used up."""
    if NULL in (known, new):
        return new if known == NULL else known
    if isinstance(known, dict) and isinstance(new, dict):
        for key, inner in new.items():
            known[key] = merge(known.get(key, NULL), inner)
        return known if is_record or len(known) <= MAX_FIELDS else MAP
    if isinstance(known, list) and isinstance(new, list):
        return [merge(known[0], new[0])]
    if known == new or (known == MAP and isinstance(new, dict)):
        return known
    return MIXED if all(shape in (TEXT, NUMBER, BOOLEAN, MIXED) for shape in (known, new)) else ANY


def settled(shape: Shape, room: int = TYPED_DEPTH) -> Shape:
    """The shape, with JSON in place of each object that cannot be a struct, and of whatever lies too deep."""
    if not room and not isinstance(shape, str):
        return ANY
    if isinstance(shape, dict):
        names = {key.lower() for key in shape if key and "\0" not in key}
        is_struct = 0 < len(shape) == len(names) <= MAX_FIELDS
        return {key: settled(inner, room - 1) for key, inner in shape.items()} if is_struct else ANY
    return [settled(shape[0], room - 1)] if isinstance(shape, list) else ANY if shape == MAP else shape


def text_structure(shape: Shape) -> object:
    """What `json_transform` takes to read each scalar as text."""
    if isinstance(shape, dict):
        return {key: text_structure(inner) for key, inner in shape.items()}
    return [text_structure(shape[0])] if isinstance(shape, list) else "JSON" if shape == ANY else "VARCHAR"


def leaves(shape: Shape, sql: str, path: KeyPath) -> Iterator[tuple[KeyPath, str, str]]:
    """The path and kind of each scalar, with SQL for all its values, as a list if there is an array on the way."""
    if isinstance(shape, dict):
        for key, inner in shape.items():
            field = f"list_transform({sql}, lambda item: item.{quote(key)})" if None in path else _field(sql, key)
            yield from leaves(inner, field, (*path, key))
    elif isinstance(shape, list):
        yield from leaves(shape[0], f"flatten({sql})" if None in path else sql, (*path, None))
    else:
        yield path, shape, sql


def typed(shape: Shape, sql: str, path: KeyPath, scalar: Callable[[KeyPath, str, str], str]) -> str:
    """SQL for a value read by `text_structure`, with each scalar put through `scalar`."""
    if isinstance(shape, dict):
        fields = (
            f"{string(key)}: {typed(inner, _field(sql, key), (*path, key), scalar)}" for key, inner in shape.items()
        )
        return f"CASE WHEN {sql} IS NOT NULL THEN {{{', '.join(fields)}}} END"
    if isinstance(shape, list):
        item = f"_item{len(path)}"
        return f"list_transform({sql}, lambda {item}: {typed(shape[0], item, (*path, None), scalar)})"
    return scalar(path, shape, sql)


def declared(kind: DuckDBPyType, found: Shape, sql: str, name: str, depth: int = 0) -> str:
    """SQL for a JSON value as a declared type, which fails if anything in it would be changed or left out."""
    item, type_name = f"_item{depth}", str(kind)
    is_null = f"coalesce({sql}::VARCHAR = 'null', true)"
    if type_name == "JSON":
        return f"CASE WHEN NOT {is_null} THEN CAST({unmarked(f'{sql}::VARCHAR')} AS JSON) END"
    if kind.id not in NESTED:
        return Conversion(type_name).of(unmarked(f"json_extract_string({sql}, '$')"), name, checked=True)
    children: dict[str, Any] = dict(kind.children)
    if kind.id == "struct":
        members = found if isinstance(found, dict) else {}
        spelling = {key.lower(): key for key in members} | {key: key for key in members}
        keys = {field: spelling.get(field, spelling.get(field.lower(), field)) for field in children}
        if extra := [key for key in members if key not in keys.values()]:
            raise SqlpipeError(f"column '{name}' has the field '{extra[0]}', and its declared type does not")
        fields = (
            f"{string(field)}: "
            + declared(children[field], members.get(key, NULL), member(sql, key), f"{name}.{key}", depth)
            for field, key in keys.items()
        )
        value = f"{{{', '.join(fields)}}}"
    elif kind.id == "map":
        key = Conversion(str(children["key"])).of(f"{item}.key", name, checked=True)
        entry = declared(children["value"], NULL, f"{item}.value", name, depth + 1)
        value = (
            f"map_from_entries(list_transform(map_entries({sql}::MAP(VARCHAR, JSON)), lambda {item}: ({key}, {entry})))"
        )
    else:
        inner = declared(children["child"], found[0] if isinstance(found, list) else NULL, item, name, depth + 1)
        value = f"list_transform(json_extract({sql}, '$[*]'), lambda {item}: {inner})"
    opens = "{" if kind.id in ("struct", "map") else "["
    complaint = f"{string(f'column {quote(name)}: the value ')} || {unmarked(f'{sql}::VARCHAR')}"
    return (
        f"CASE WHEN {is_null} THEN NULL WHEN starts_with({sql}::VARCHAR, '{opens}') THEN CAST({value} AS {type_name}) "
        f"ELSE error({complaint} || {string(f' is not a {type_name}')}) END"
    )


def member(document: str, key: str) -> str:
    return f"json_extract({document}, {pointer(key)})"


def pointer(key: str) -> str:
    return string("/" + key.replace("~", "~0").replace("/", "~1"))


def _field(sql: str, key: str) -> str:
    return f"struct_extract({sql}, {string(key)})"


def depth(structure: object) -> int:
    level, count = [structure], 0
    while level := [each for each in level if isinstance(each, dict | list)]:
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
        count += 1
    return count


def as_structure(shape: Shape) -> str:
    return string(json.dumps(text_structure(shape)))
