"""Expressions that Spark would answer otherwise than Hive, written again around their operands."""

import re
from typing import Any

from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.hive.functions import URL_PATTERN, url_template
from sqlpipe.adf.hive.script import MAX_STATEMENT
from sqlpipe.adf.hive.spark_edits import Edit, edited
from sqlpipe.adf.hive.syntax import Node, name, parts, spelled, start, text

Rewrite = tuple[str, list[Any]]
"""A template, and what stands for its $0, $1 and so on: a part of the statement, or SQL."""
_NUMBER_TYPES = "(^| )((tiny|small|big)?int|float|double|decimal)"
_JSON_STRING = spelled(r'"(?:[^"\\]++|\\.)*+"')


def with_hives_meanings(tree: Node, sql: str, edits: list[Edit]) -> list[Edit]:
    """An operand may stand more than once, so the edits within a rewrite become a part of it."""

    def written(operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        own, first = _within(operand, edits), operand.meta.start_pos
        moved = [(at - first, end - first, new) for at, end, new in own]
        return f"({edited(sql[first : operand.meta.end_pos], moved)})"

    for node in tree.iter_subtrees():
        if rewrite := _rewrite(node):
            new, inner = _filled(rewrite[0], list(map(written, rewrite[1]))), set(_within(node, edits))
            if len(new) > MAX_STATEMENT:
                raise Mistake(f"the expression grows past the limit of {MAX_STATEMENT:,} characters", at=start(node))
            edits = [*(each for each in edits if each not in inner), (node.meta.start_pos, node.meta.end_pos, new)]
    return edits


def _filled(template: str, operands: list[str]) -> str:
    return re.sub(r"\$(\d+)", lambda found: operands[int(found[1])], f" {template} ")


def _within(node: Node, edits: list[Edit]) -> list[Edit]:
    return [each for each in edits if node.meta.start_pos <= each[0] < node.meta.end_pos]


def _rewrite(node: Node) -> Rewrite | None:
    match str(node.data), parts(node):
        case "binary", [left, operator, right] if operator.type == "COMPARISON":
            return _compared(f"$0 {operator} $1", [left, right])
        case "between", [value, is_negated, low, high]:
            return _compared(f"$0 {is_negated or ''} BETWEEN $1 AND $2", [value, low, high])
        case "among", [value, is_negated, _, *choices]:
            return _compared(f"$0 {is_negated or ''} IN ({_places(len(choices), 1)})", [value, *choices])
        case "cast", [value, kind] if name(parts(kind)[0]) == "varchar" and parts(kind)[1:]:
            return f"left(CAST($0 AS STRING), {parts(kind)[1]})", [value]
        case "call", [function, None, *arguments]:
            return _call(name(function), arguments)
    return None


def _call(function: str, arguments: list[Node]) -> Rewrite | None:
    match function, arguments:
        case (("greatest" | "least"), [_, _, *_]):
            known = " AND ".join(f"${at} IS NOT NULL" for at in range(len(arguments)))
            return f"CASE WHEN {known} THEN {function}({_places(len(arguments))}) END", arguments
        case "parse_url", [url, part, *key]:
            # Spark's own gives NULL for a URL with a space, a bar or a brace in it.
            if part.data != "text":
                raise NotBuilt("parse_url() of a part that is not text in quotes", at=start(part))
            template = url_template("".join(map(text, parts(part))), has_key=bool(key))
            return template, [url, spelled(URL_PATTERN), *key]
        case (("get_json_object" | "json_tuple"), [json, *keys]) if keys:
            # Spark's own takes single quotes for JSON's.
            sound = "IF(instr(regexp_replace($0, $1, ''), \"'\") > 0, NULL, $0)"
            return f"{function}({sound}, {_places(len(keys), 2)})", [json, _JSON_STRING, *keys]
    return None


def _places(count: int, first: int = 0) -> str:
    return ", ".join(f"${at}" for at in range(first, first + count))


def _compared(template: str, operands: list[Node]) -> Rewrite | None:
    """Hive compares text with a number as doubles. Spark settles `typeof` before it plans, so a join stays one."""
    if any(each.data in ("number", "typed_text") for each in operands):
        return None
    # One of them tells the type of all text in quotes.
    typed = {"text" if each.data == "text" else at: at for at, each in enumerate(operands)}.values()
    kinds = f"concat_ws(' ', {', '.join(f'typeof(${at})' for at in typed)})"
    is_mixed = f"{kinds} RLIKE '(^| )(string|varchar)' AND {kinds} RLIKE '{_NUMBER_TYPES}'"
    as_doubles = re.sub(r"\$\d+", r"CAST(CAST(\g<0> AS STRING) AS DOUBLE)", template)
    return f"CASE WHEN {is_mixed} THEN {as_doubles} ELSE {template} END", operands
