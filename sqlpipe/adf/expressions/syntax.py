"""Reads an expression into a tree. Each node knows the character at which it starts."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlpipe.adf.expressions.functions import Function, find
from sqlpipe.adf.expressions.functions.maths import read_number
from sqlpipe.adf.expressions.values import Mistake, shown
from sqlpipe.adf.grammars import parser_beside

if TYPE_CHECKING:
    from lark import Lark, Token

MAX_DEPTH = 100
_KEYWORDS = {"true": True, "false": False, "null": None}
_HINT = "Put text in single quotes, double a quote inside it, and close each bracket. A literal @ is written @@."


class Constant(NamedTuple):
    value: Any
    depth: int = 0


class Call(NamedTuple):
    function: Function
    arguments: tuple["Node", ...]
    position: int
    depth: int


class Step(NamedTuple):
    key: "Node"
    is_optional: bool
    position: int


class Access(NamedTuple):
    owner: "Node"
    steps: tuple[Step, ...]
    depth: int


Node = Constant | Call | Access


@lru_cache(maxsize=4096)
def parse(source: str) -> Node:
    """Text with expressions inside reads as a call of concat()."""
    from lark import UnexpectedInput

    if source in ("", "@"):
        return Constant(source)
    is_whole = source.startswith("@") and not source.startswith(("@@", "@{"))
    try:
        tree: Any = _parser().parse(source, "whole" if is_whole else "template")
    except UnexpectedInput as error:
        position = error.pos_in_stream or 0
        if getattr(getattr(error, "token", None), "type", "") == "$END":
            raise Mistake("the expression ends too soon", _HINT, len(source)) from None
        problem = "a quote is not closed" if source[position:].count("'") % 2 and source[position] == "'" else ""
        raise Mistake(problem or f"unexpected {shown(source[position])}", _HINT, position) from None
    node: Node = tree
    return node


@cache
def _parser() -> "Lark":
    return parser_beside(__file__, start=["whole", "template"], transformer=_Builder())


def _start(token: "Token") -> int:
    return token.start_pos or 0


def _depth(children: list[Node], position: int) -> int:
    depth = 1 + max((child.depth for child in children), default=0)
    if depth > MAX_DEPTH:
        hint = "Keep a part of it in a variable."
        raise Mistake(f"the expression nests deeper than the limit of {MAX_DEPTH} levels", hint, position)
    return depth


def _call(name: str, arguments: list[Node], position: int) -> Call:
    return Call(find(name, len(arguments), position), tuple(arguments), position, _depth(arguments, position))


class _Builder:
    """A method for each rule of the grammar."""

    def whole(self, children: list[Node]) -> Node:
        return children[0]

    def template(self, children: list[Node]) -> Node:
        return _call("concat", children, 0)

    def text(self, children: list["Token"]) -> Node:
        text = children[0].value
        if _start(children[0]) == 0 and text.startswith("@@") and not text.startswith("@@{"):
            return Constant("@" + text[2:].replace("@@{", "@{"))
        return Constant(text.replace("@@{", "@{"))

    def string(self, children: list["Token"]) -> Node:
        return Constant(children[0].value[1:-1].replace("''", "'"))

    def number(self, children: list["Token"]) -> Node:
        try:
            return Constant(read_number(children[0].value))
        except Mistake as mistake:
            mistake.position = _start(children[0])
            raise

    def keyword(self, children: list["Token"]) -> Node:
        word = children[0].value
        if word.lower() not in _KEYWORDS:
            hint = "Put text in single quotes, and () after a function's name. A literal @ is written @@."
            raise Mistake(f"unexpected word {shown(word)}", hint, _start(children[0]))
        return Constant(_KEYWORDS[word.lower()])

    def call(self, children: list[Any]) -> Node:
        return _call(children[0].value, children[1:], _start(children[0]))

    def array(self, children: list[Any]) -> Node:
        return _call("createArray", children[1:], _start(children[0]))

    def path(self, children: list[Any]) -> Node:
        owner, *steps = children
        return Access(owner, tuple(steps), max(owner.depth, *(_depth([step.key], step.position) for step in steps)))

    def property(self, children: list[Any]) -> Step:
        optional, name = children
        return Step(Constant(name.value), optional is not None, _start(name))

    def index(self, children: list[Any]) -> Step:
        optional, bracket, key = children
        return Step(key, optional is not None, _start(bracket))
