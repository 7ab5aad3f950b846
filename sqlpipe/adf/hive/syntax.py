"""Reads one statement into a tree, and the values that its tokens spell."""

import re
from functools import cache
from typing import Any, TypeAlias

from lark import Lark, Token, Tree, UnexpectedInput

from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.grammars import parser_beside

Node: TypeAlias = Tree[Any]
_ESCAPE = re.compile(r"\\(?:([01][0-7]{2})|u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_ESCAPED = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": r"\%", "_": r"\_"}
_PROGRAMS = re.compile(
    r"\s*(!|(?:dfs|source|compile|(?:add|delete|list)\s+(?:jar|file|archive)s?"
    r"|create\s+(?:or\s+replace\s+)?(?:temporary\s+)?function)\b)",
    re.IGNORECASE,
)
_CALLS_OUT = ("transform", "reflect", "reflect2", "try_reflect", "java_method", "in_file")
_NOT_ALIASES = ("natural", "semi", "anti", "outer", "using", "tablesample")


@cache
def _parser() -> Lark:
    return parser_beside(__file__, propagate_positions=True)


def parse(text: str) -> Node:
    if found := _PROGRAMS.match(text):
        raise _outside(f"'{found[1]}'", found.start(1))
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        at = error.pos_in_stream or 0
        if found := re.search(r"\b(?:select\s+transform\s*\(|using\s+['\"])", text, re.IGNORECASE):
            raise _outside("TRANSFORM", found.start()) from None
        if getattr(getattr(error, "token", None), "type", "") == "$END":
            raise Mistake("the statement ends too soon", at=at) from None
        near = " ".join([*text[:at].split()[-2:], *text[at:].split()[:3]])[:100]
        raise Mistake(f'the HiveQL at "{near}" is mistaken, or is not supported by sqlpipe', at=at) from None
    for node in tree.iter_subtrees():
        if node.data == "call" and name(node.children[0]) in _CALLS_OUT:
            raise _outside(f"{node.children[0]}()", start(node))
        if node.data == "table" and str(node.children[1]).lower() in _NOT_ALIASES:
            raise NotBuilt(str(node.children[1]).upper(), at=start(node))
    return tree


def _outside(what: str, at: int | None) -> Mistake:
    hint = "Run that part as an activity of its own, or give this one a substitute."
    return Mistake(f"{what} is refused: a Hive script may not run a program or reach outside its storage", hint, at)


def parts(node: Node) -> list[Any]:
    """Trees, tokens, and None for what was left out."""
    return node.children


def tokens(node: Node) -> list[Token]:
    return list(node.scan_values(lambda value: isinstance(value, Token)))


def start(node: Node) -> int | None:
    return next((each.start_pos for each in tokens(node)), None)


def words(node: Node) -> str:
    """Its keywords."""
    return " ".join(tokens(node)).upper()


def name(token: Any) -> str:
    return str(token).strip("`").lower()


def text(token: Any) -> str:
    def unescaped(found: re.Match[str]) -> str:
        if found[3] is not None:
            return _ESCAPED.get(found[3], found[3])
        return chr(int(found[1], 8) if found[1] else int(found[2], 16))

    return _ESCAPE.sub(unescaped, token[1:-1])


def spelled(value: str) -> str:
    """The text as a literal of HiveQL."""
    return "'" + re.sub(r"[\\']", r"\\\g<0>", value) + "'"
