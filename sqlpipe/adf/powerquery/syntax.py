"""Reads M into a tree."""

import re
from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlpipe.adf.dataflow.syntax import MAX_DEPTH, parsed
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.grammars import parser_beside

if TYPE_CHECKING:
    from lark import Lark, Token

ONLY_QUERY = "UserQuery"
"""The name of a script that is one expression."""
_HINT = 'Part steps with commas, end them with `in` and a name, and write a name with spaces as #"a name".'
_CONTROLS = {"cr": "\r", "lf": "\n", "tab": "\t", "#": "#"}
_ESCAPE = r"(?:cr|lf|tab|#|00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[0-9a-fA-F]{4})"
_LANDMARK = re.compile(r'(?:,|\blet|\bshared)(?:\s|//.*|(?!))*+(#"[^"]*+"|[\w.]++)\s*+=|"[^"]*+"|//.*|[][(){}]')


class Node(NamedTuple):
    kind: str
    """The rule of the grammar that made it."""
    detail: Any
    """Its value, name or operators; or the names of its parts."""
    parts: Sequence["Node"]
    at: int
    depth: int


def queries(text: str) -> dict[str, Node]:
    found: Node = parsed(_parser(), text, "script", _HINT)
    return dict(zip(found.detail, found.parts, strict=True))


def step_at(text: str, at: int) -> str:
    """For text that cannot be parsed: the last name before this place that is defined outside of all brackets."""
    depth, step = 0, ""
    for found in _LANDMARK.finditer(text, 0, at):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        step = _name(found[1]) if found[1] and not depth else step
    return step


@cache
def _parser() -> "Lark":
    return parser_beside(__file__, start="script", transformer=_Builder())


def _node(kind: str, start: "Token | Node", detail: Any = None, *parts: Node | None) -> Node:
    at = start.at if isinstance(start, Node) else start.start_pos or 0
    present = tuple(filter(None, parts))
    if (depth := 1 + max((each.depth for each in present), default=0)) > MAX_DEPTH:
        hint = "Keep a part of it in a column of an earlier step."
        raise Mistake(f"the expression nests deeper than the limit of {MAX_DEPTH} levels", hint, at)
    return Node(kind, detail, present, at, depth)


def _unquoted(text: str) -> str:
    def characters(found: re.Match[str]) -> str:
        return "".join(_CONTROLS.get(each) or chr(int(each, 16)) for each in found[1].split(","))

    return re.sub(rf"#\(({_ESCAPE}(?:,{_ESCAPE})*)\)", characters, text[1:-1].replace('""', '"'))


def _name(token: str) -> str:
    return _unquoted(token[1:]) if token.startswith('#"') else token.strip()


def _named(kind: str, start: "Token | Node", pairs: list[Any], *more: Node) -> Node:
    named: dict[str, Node] = {}
    for token, value in filter(None, pairs):
        if named.setdefault(_name(token), value) is not value:
            raise Mistake(f"'{_name(token)}' is defined twice", "Rename one.", token.start_pos)
    return _node(kind, start, tuple(named), *named.values(), *more)


class _Builder:
    """A method for each rule of the grammar."""

    def script(self, children: list[Any]) -> Node:
        return _named("record", Node("", None, (), 0, 0), children[2:])

    def single(self, children: list[Node]) -> Node:
        return _node("record", children[0], (ONLY_QUERY,), children[0])

    def binding(self, children: list[Any]) -> tuple["Token", Node]:
        return children[-2], children[-1]

    member = entry = binding

    def let(self, children: list[Any]) -> Node:
        return _named("let", children[0], children[1:-1], children[-1])

    def record(self, children: list[Any]) -> Node:
        return _named("record", children[0], children[1:])

    def choice(self, children: list[Any]) -> Node:
        """`else if` makes it longer, not deeper. It is read from its end, so its parts grow at their start."""
        start, condition, then, otherwise = children
        if otherwise.kind != "choice":
            last = _node("choice", start, None, condition, then, otherwise)
            return last._replace(parts=deque(last.parts))
        first = _node("choice", start, None, condition, then)
        otherwise.parts.extendleft((then, condition))
        return first._replace(parts=otherwise.parts, depth=max(first.depth, otherwise.depth))

    def each(self, children: list[Any]) -> Node:
        return _node("function", children[0], {"_": False}, children[1])

    def function(self, children: list[Any]) -> Node:
        return _node("function", children[0], dict(filter(None, children[1:-2])), children[-1])

    def parameter(self, children: list[Any]) -> tuple[str, bool]:
        return _name(children[1]), bool(children[0])

    def refused(self, children: list[Any]) -> Node:
        hint = "ADF handles no errors in rows either. A value that cannot be converted is null, so ?? can replace it."
        raise NotBuilt(f"`{children[0]}`", hint, children[0].start_pos)

    def chain(self, children: list[Any]) -> Node:
        first: Node = children[0]
        return _node("chain", first, tuple(map(str, children[1::2])), *children[::2]) if children[1:] else first

    def test(self, children: list[Any]) -> Node:
        return _node("test", children[0], None, children[0], children[2])

    def first(self, children: list[Node]) -> Node:
        return children[0]

    def signed(self, children: list[Any]) -> Node:
        return _node("signed", children[0], str(children[0]), children[1])

    def number(self, children: list["Token"]) -> Node:
        text = children[0].lower()
        is_hex = text.startswith("0x")
        value = int(text[:66], 16) if is_hex else int(text) if text.isdigit() and len(text) < 20 else float(text)
        return _node("literal", children[0], value)

    def text(self, children: list["Token"]) -> Node:
        return _node("literal", children[0], _unquoted(children[0]))

    def name(self, children: list["Token"]) -> Node:
        return _node("name", children[0], _name(children[0]))

    def range(self, children: list[Node]) -> Node:
        return _node("range", children[0], None, *children)

    def own_field(self, children: list[Any]) -> Node:
        return self.field([_node("name", children[0], "_"), *children])

    def field(self, children: list[Any]) -> Node:
        return _node("field", children[1], (_name(children[2]), bool(children[3])), children[0])

    def index(self, children: list[Any]) -> Node:
        return _node("index", children[1], None, children[0], children[2])

    def call(self, children: list[Any]) -> Node:
        return _node("call", children[0], None, *children)

    def type(self, children: list[Any]) -> Node:
        return _node("type", children[0], _name(children[0]))

    def shaped(self, children: list["Token"]) -> Node:
        return _node("type", children[0], "any")

    def shape(self, children: list[Any]) -> Any:
        return children[0]

    def items(self, children: list[Any]) -> Node:
        return _node("list", children[0], None, *children[1:])
