"""Reads a script, a library of functions or one expression into a tree."""

import re
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.tree import (
    Assignment,
    Call,
    Declared,
    Literal,
    Mistake,
    Name,
    Node,
    Option,
    Parameter,
    Script,
    Step,
    UserFunction,
    Variable,
)
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.adf.grammars import parser_beside
from sqlpipe.spec.errors import nearest
from sqlpipe.sql.types import INTEGERS, MAX_DIGITS

if TYPE_CHECKING:
    from lark import Lark, Token

MAX_DEPTH = 150
MAX_CHARACTERS = 2**22
_LEVELS = ("||", "&&", "|", "^", "&", "== != === <=>", "< <= > >=", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_KEYWORDS = {"true": (True, types.BOOLEAN), "false": (False, types.BOOLEAN), "null": (None, types.NULL)}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", "'": "'", '"': '"'}
_INTERPOLATION = re.compile(r"(?<!\\)\{((?:[^{}]|\{[^{}]*\})+)\}")
_HINT = "Put text in quotes and an odd column name in {braces}, part arguments with commas, and close each bracket."


@lru_cache(maxsize=256)
def script(text: str) -> Script:
    found: Script = _parse(text, "script")
    return found


@lru_cache(maxsize=256)
def library(text: str) -> tuple[UserFunction, ...]:
    return tuple(_parse(text, "library"))


def expression(text: str) -> Node:
    found: Node = _parse(text, "expression")
    return found


def _parse(text: str, start: str) -> Any:
    return parsed(_parser(), text, start, _HINT)


def parsed(parser: "Lark", text: str, start: str, hint: str) -> Any:
    from lark import UnexpectedInput

    if len(text) > MAX_CHARACTERS:
        raise Mistake(f"the script is longer than the limit of {MAX_CHARACTERS:,} characters", "Split the flow.", 0)
    try:
        return parser.parse(text, start)
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", "") == "$END":
            raise Mistake(f"the {start} ends too soon", hint, len(text.rstrip())) from None
        at = error.pos_in_stream or 0
        word = re.match(r"\w+|~>|.", text[at:], re.DOTALL)
        raise Mistake(f"unexpected {word[0] if word else ''!r}", hint, at) from None


@cache
def _parser() -> "Lark":
    return parser_beside(__file__, start=["script", "library", "expression"], transformer=_Builder())


def call(name: str, *arguments: Node, at: int = 0) -> Call:
    inner = (each.value if isinstance(each, Assignment | Option) else each for each in arguments)
    depth = 1 + max((each.depth for each in inner if isinstance(each, Call)), default=0)
    if depth > MAX_DEPTH:
        hint = "Keep a part of it in a column of an earlier step."
        raise Mistake(f"the expression nests deeper than the limit of {MAX_DEPTH} levels", hint, at)
    return Call(name, arguments, at, depth=depth)


def _at(token: "Token") -> int:
    return token.start_pos or 0


def _unescaped(text: str) -> str:
    """An unknown escape stays as written, so that '\\d' is still a pattern."""
    return re.sub(
        r"\\(u[0-9a-fA-F]{4}|.)",
        lambda found: chr(int(found[1][1:], 16)) if len(found[1]) > 1 else _ESCAPES.get(found[1], found[0]),
        text,
        flags=re.DOTALL,
    )


def _interpolated(text: str, at: int) -> Node:
    """Braces that hold no expression, as JSON's do not, are text."""
    parts: list[Node] = []
    end = 0
    for found in _INTERPOLATION.finditer(text):
        try:
            inner = _shifted(expression(found[1]), at + 1 + found.start(1))
        except Mistake:
            continue
        parts += [Literal(_unescaped(text[end : found.start()]), types.STRING, at), inner]
        end = found.end()
    rest = Literal(_unescaped(text[end:]), types.STRING, at)
    return call('""', *parts, rest, at=at) if parts else rest


def _shifted(node: Any, by: int) -> Any:
    """The tree of a text that starts so far into the script."""
    if isinstance(node, Node):
        parts: list[Any] = [_shifted(part, by) for part in node]
        return type(node)(*parts)._replace(at=node.at + by)
    return tuple(_shifted(part, by) for part in node) if isinstance(node, tuple) else node


def _nested(kind: Type, at: int) -> Type:
    if _depth(kind) > MAX_DEPTH:
        raise Mistake(f"a type nests deeper than the limit of {MAX_DEPTH} levels", at=at)
    return kind


def _depth(kind: Type) -> int:
    return 1 + max(map(_depth, kind.parts), default=0)


class _Builder:
    """A method for each rule of the grammar."""

    def script(self, children: list[Any]) -> Script:
        return Script(children[0] or {}, tuple(children[1:]))

    def library(self, children: list[UserFunction]) -> list[UserFunction]:
        return children

    def expression(self, children: list[Node]) -> Node:
        return children[0]

    def parameters(self, children: list[tuple[str, Parameter]]) -> dict[str, Parameter]:
        return dict(children)

    def parameter(self, children: list[Any]) -> tuple[str, Parameter]:
        return children[0].name, Parameter(*children[1:])

    def function(self, children: list[Any]) -> UserFunction:
        name, *arguments, result, body = children
        return UserFunction(name.value, tuple(arguments), result, body)

    def statement(self, children: list[Any]) -> Step:
        inputs, operation, name, branches = children
        return Step(name.name, operation.name, inputs or (), operation.arguments, branches or (), operation.at)

    def streams(self, children: list[Any]) -> tuple[str, ...]:
        return tuple(f"{each.stream}@{each.name}".lstrip("@") for each in children)

    def branches(self, children: list[Any]) -> tuple[str, ...]:
        return tuple(each.name for each in children if isinstance(each, Name))

    def option(self, children: list[Any]) -> Node:
        return Option(children[0].name, children[1], children[0].at)

    def local(self, children: list[Any]) -> Node:
        return Assignment(self.local_variable(children), children[1], children[0].at)

    def assignment(self, children: list[Any]) -> Node:
        return Assignment(children[0], children[1], children[0].at, children[2])

    def declared(self, children: list[Any]) -> Node:
        name, kind, *format = children
        return Declared(name.name, replace(kind, format=tuple(_unescaped(each[1:-1]) for each in format)), name.at)

    def scalar_type(self, children: list["Token"]) -> Type:
        name, *digits = re.findall(r"\w+", children[0].lower())
        if name == "decimal":
            precision, scale = map(int, digits or (10, 2))
            if not (scale <= precision and 0 < precision <= MAX_DIGITS):
                raise Mistake(f"{children[0]} is not a type", f"The most is {MAX_DIGITS} digits.", _at(children[0]))
            return types.decimal(precision, scale)
        if name not in (*types.SCALARS, "any"):
            raise Mistake(f"unknown type '{children[0]}'", nearest(name, [*types.SCALARS, "decimal"]), _at(children[0]))
        return Type(name)

    def struct_type(self, children: list[Declared]) -> Type:
        return _nested(
            types.struct({each.name or "_": each.type for each in children}), children[0].at if children else 0
        )

    def map_type(self, children: list[Any]) -> Type:
        return _nested(types.map_of(*children[1:]), _at(children[0]))

    def array_type(self, children: list[Any]) -> Type:
        return _nested(types.array(children[0]), _at(children[1]))

    def value(self, children: list[Any]) -> Node:
        return self._operations(children[::2], children[1::2])

    def _operations(self, operands: list[Node], signs: list["Token"]) -> Node:
        """Cuts at the loosest operators, which group from the left."""
        if not signs:
            return operands[0]
        loosest = min(_PRECEDENCE[sign] for sign in signs)
        cuts = [index for index, sign in enumerate(signs) if _PRECEDENCE[sign] == loosest]
        bounds = zip([0, *(cut + 1 for cut in cuts)], [*cuts, len(signs)], strict=True)
        first, *rest = (self._operations(operands[start : end + 1], signs[start:end]) for start, end in bounds)
        if (sign := signs[cuts[0]]) in ("&&", "||"):
            return call(sign.value, first, *rest, at=_at(sign))
        for cut, operand in zip(cuts, rest, strict=True):
            first = call(signs[cut].value, first, operand, at=_at(signs[cut]))
        return first

    def unary(self, children: list[Any]) -> Node:
        sign, operand = children
        if sign == "-" and isinstance(operand, Literal) and operand.type.name in types.NUMBERS:
            return Literal(-operand.value, operand.type, _at(sign))
        return call(sign.value, operand, at=_at(sign))

    def member(self, children: list[Any]) -> Node:
        owner, name = children
        return call(".", owner, Literal(name.name, types.STRING, name.at), at=name.at)

    def index(self, children: list[Any]) -> Node:
        return call("[", children[0], children[2], at=_at(children[1]))

    def string(self, children: list["Token"]) -> Node:
        text, at = children[0].value, _at(children[0])
        return _interpolated(text[1:-1], at) if text[0] == '"' else Literal(_unescaped(text[1:-1]), types.STRING, at)

    def pattern(self, children: list["Token"]) -> Node:
        return Literal(children[0].value[1:-1], types.STRING, _at(children[0]))

    def number(self, children: list["Token"]) -> Node:
        text, at = children[0].lower(), _at(children[0])
        digits = text.removesuffix("l")
        if (is_hex := text.startswith("0x")) or (digits.isdigit() and len(digits) <= MAX_DIGITS):
            value = int(digits, 16 if is_hex else 10)
            if value >= 10**MAX_DIGITS:
                raise Mistake(f"this number has more than the limit of {MAX_DIGITS} digits", at=at)
            if value not in INTEGERS["BIGINT"]:
                return Literal(value, types.decimal(MAX_DIGITS, 0), at)
            return Literal(value, types.INTEGER if digits == text and value in INTEGERS["INTEGER"] else types.LONG, at)
        return Literal(float(text.rstrip("lfd")), types.FLOAT if text.endswith("f") else types.DOUBLE, at)

    def variable(self, children: list["Token"]) -> Node:
        return Variable(re.sub(r"^\$\{(.*)\}$", r"$\1", children[0].value), _at(children[0]))

    def local_variable(self, children: list[Any]) -> Node:
        return Variable(f":{children[0].name}", children[0].at)

    def cached(self, children: list[Any]) -> Node:
        sink, item, *arguments = children
        return call(item[1:], *arguments, at=sink.at)._replace(cache=sink.name)

    def array(self, children: list[Any]) -> Node:
        return call("[]", *children[1:], at=_at(children[0]))

    def map(self, children: list[Any]) -> Node:
        return call("[->]", *children[1:], at=_at(children[0]))

    def struct(self, children: list[Any]) -> Node:
        return call("@()", *children[1:], at=_at(children[0]))

    def column(self, children: list[Name]) -> Node:
        *streams, last = children
        if not streams and last.stream != "{" and last.name.lower() in _KEYWORDS:
            return Literal(*_KEYWORDS[last.name.lower()], last.at)
        return Name(last.name, "@".join(each.name for each in streams), children[0].at)

    def call(self, children: list[Any]) -> Node:
        return call(children[0].value, *children[1:], at=_at(children[0]))

    def name(self, children: list["Token"]) -> Name:
        """Until `column` reads it, `stream` says that it stood in braces."""
        token = children[0]
        if token.type == "BRACED":
            return Name(re.sub(r"\\([{}\\])", r"\1", token.value[1:-1]), "{", _at(token))
        return Name(token.value, "", _at(token))
