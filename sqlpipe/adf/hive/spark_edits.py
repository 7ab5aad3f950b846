"""Changes to a statement's text, for where Spark would not do as Hive does."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.hive.generators import makes_rows
from sqlpipe.adf.hive.storage import URL, Storage
from sqlpipe.adf.hive.syntax import Node, name, parts, spelled, start, text, tokens
from sqlpipe.adf.hive.tables import PROPERTIES, mark_of, marks_in, pairs_in

Edit = tuple[int, int, str]
"""Where a piece of the statement starts and ends, and what takes its place."""
_MONTHS_LATER = "IF(m.d = last_day(m.d), last_day(add_months(m.d, m.n)), add_months(m.d, m.n))"
"""In Hive, the last day of a month leads to the last day of another."""
_EXACT_DIGITS = 15
_TEXT_SERDE = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
_PATHS = ("path", "location", "avro.schema.url")
_OF_POPULATION = {"std": "stddev_pop", "stddev": "stddev_pop", "variance": "var_pop"}
"""In Spark these names mean a sample's."""


def edited(sql: str, edits: list[Edit]) -> str:
    for first, end, new in sorted(edits, key=lambda edit: edit[:2])[::-1]:
        sql = sql[:first] + new + sql[end:]
    return sql


def instead_of(node: Node, new: str) -> Edit:
    own = tokens(node)
    return own[0].start_pos or 0, own[-1].end_pos or 0, new


def edits_of(tree: Node, storage: Storage, *, is_here: bool) -> Iterator[Edit]:
    for node in tree.iter_subtrees():
        if node.data == "path":
            yield instead_of(node, spelled(_location(text(parts(node)[0]), storage, is_here=is_here)))
        elif node.data == "directory":
            storage.require_replaceable(storage.key(text(parts(parts(node)[1])[0])))
        elif node.data == "row_format" and parts(node):
            yield node.meta.start_pos, node.meta.end_pos, _as_serde(node)
        elif node.data == "call" and (function := _OF_POPULATION.get(name(parts(node)[0]))):
            yield instead_of(Node("name", parts(node)[:1]), function)
        elif node.data == "call" and name(parts(node)[0]) == "add_months":
            yield instead_of(Node("name", parts(node)[:1]), "transform(array(CAST(struct")
            end = node.meta.end_pos
            yield end - 1, end, f") AS STRUCT<d: DATE, n: INT>)), m -> {_MONTHS_LATER})[0]"
        elif node.data == "projection":
            yield from _named(node, may_repeat=any(tree.find_data("directory")))
        else:
            yield from _compared_as_numbers(node)
    for key in pairs_in(tree):
        if key.lower() in _PATHS or re.match(r"skip\.footer|spark\.sql\.", key):
            raise NotBuilt(f"the property {key}", at=start(tree))


def _as_serde(row_format: Node) -> str:
    """Spark passes over NULL DEFINED AS, and refuses a line end that is given as a number."""
    marks = marks_in(row_format)
    if mark_of(marks.pop("lines", "\n")) != "\n":
        raise NotBuilt("LINES TERMINATED BY anything but a line feed", at=start(row_format))
    # Hive 2 knows one of them only by a misspelling.
    names = PROPERTIES | {"colelction.delim": "collection", "serialization.format": "fields"}
    pairs = ", ".join(f"'{key}' = {spelled(marks[what])}" for key, what in names.items() if what in marks)
    return f"ROW FORMAT SERDE '{_TEXT_SERDE}' WITH SERDEPROPERTIES ({pairs})" if pairs else ""


def _named(projection: Node, *, may_repeat: bool) -> Iterator[Edit]:
    """Hive calls a column that has no name `_c0` and so on. Spark stores none without a name of its own."""
    seen = set()
    for index, item in enumerate(parts(projection)[1:]):
        if item.data == "item" and not parts(item)[1]:
            expression = parts(item)[0]
            own = name(parts(expression)[-1]) if expression.data in ("column", "member") else ""
            if (not own and not makes_rows(expression)) or (own and own in seen and may_repeat):
                yield item.meta.end_pos, item.meta.end_pos, f" AS `{own}_c{index}`"
            seen.add(own)


def _compared_as_numbers(node: Node) -> Iterator[Edit]:
    """Beside a double, Spark reads text as a double, as Hive does beside any number."""
    if node.data == "between" or (node.data == "binary" and parts(node)[1].type == "COMPARISON"):
        yield from (instead_of(number, f"{parts(number)[0]}D") for number in map(_whole, parts(node)) if number)
    elif node.data == "among" and all(map(_whole, parts(node)[3:])):
        at = (parts(node)[1] or parts(node)[2]).start_pos
        yield at, at, " + 0D "


def _whole(node: Any) -> Node | None:
    kind = getattr(node, "data", "")
    if kind == "unary":
        return _whole(parts(node)[1])
    return node if kind == "number" and parts(node)[0].isdecimal() and len(parts(node)[0]) <= _EXACT_DIGITS else None


def _location(path: str, storage: Storage, *, is_here: bool) -> str:
    key = storage.key(path)
    if is_here and not storage.files.store:
        return f"file://{Path(storage.path(key)).absolute()}"
    if is_here and not URL.fullmatch(path):
        raise Mistake(f"on this Spark, '{path}' would be a folder of this machine", "Write its whole URL.")
    return path
