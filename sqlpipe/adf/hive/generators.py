"""The functions that make rows, for LATERAL VIEW. Each gives lists, which are unnested side by side."""

from collections.abc import Callable

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import cast
from sqlpipe.adf.dataflow.expressions.terms import array_of, each_item, fill, known, member_of
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.hive.functions import json_at
from sqlpipe.adf.hive.syntax import Node, name, parts

Lists = dict[str, Value]
"""By the name that each column has unless it is given one."""


def _explode(*given: Value) -> Lists:
    if len(given) != 1 or (kind := given[0].type).name not in ("array", "map"):
        raise Mistake("explode() takes one array or map")
    if kind.name == "array":
        return {"col": given[0]}
    halves = zip(("key", "value"), kind.parts, strict=True)
    return {half: fill(f"map_{half}s($0)", types.array(part), given[0]) for half, part in halves}


def _with_positions(*given: Value) -> Lists:
    lists = _explode(*given)
    return {"pos": fill("CAST(range(len($0)) AS INTEGER[])", types.array(types.INTEGER), *lists.values())} | lists


def _inline(*given: Value) -> Lists:
    if len(given) != 1 or given[0].type.name != "array" or given[0].type.item.name != "struct":
        raise Mistake("inline() takes one array of structs")

    def members(member: str) -> Value:
        return each_item(given[0], lambda item: member_of(item, member))

    return {each: members(each) for each in given[0].type.item.names}


def _json_tuple(*given: Value) -> Lists:
    keys = [known(each) for each in given[1:]]
    if not keys or not all(isinstance(key, str) and '"' not in key for key in keys):
        raise Mistake("json_tuple() takes text, and then keys in quotes")
    text = cast(given[0], types.STRING)
    return {f"c{index}": array_of([json_at(text, f'$."{key}"')]) for index, key in enumerate(keys)}


GENERATORS: dict[str, Callable[..., Lists]] = {
    "explode": _explode,
    "posexplode": _with_positions,
    "inline": _inline,
    "json_tuple": _json_tuple,
}


def makes_rows(node: Node) -> bool:
    return node.data == "call" and name(parts(node)[0]) in (*GENERATORS, "stack")
