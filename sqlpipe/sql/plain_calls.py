"""Most models are text, and calls with constant arguments. Reading those directly spares parsing and compiling them."""

import ast
import copy
import re
from functools import lru_cache
from typing import Any, NamedTuple

_CALL = re.compile(r"\{\{\s*([A-Za-z_]\w*\s*\([^\\]*?\))\s*\}\}")
_JINJA = re.compile(r"\{[{%#]|\r")
_WORDS = {"true": True, "false": False, "none": None}


class Call(NamedTuple):
    line: int
    name: str
    args: list[Any]
    kwargs: dict[str, Any]
    is_mutable: bool

    def of(self, function: Any) -> Any:
        args, kwargs = copy.deepcopy((self.args, self.kwargs)) if self.is_mutable else (self.args, self.kwargs)
        return function(*args, **kwargs)


def steps(source: str) -> list[str | Call] | None:
    """None if there is more to it than that."""
    found: list[str | Call] = []
    line, position = 1, 0
    while mark := _JINJA.search(source, position):
        if not (written := _CALL.match(source, mark.start())) or not (call := _read(written[1])):
            return None
        line += source.count("\n", position, mark.start())
        found += filter(None, (source[position : mark.start()], Call(line, *call)))
        line, position = line + written[0].count("\n"), written.end()
    return [*found, source[position:]] if position < len(source) else found


@lru_cache(maxsize=4096)
def _read(text: str) -> tuple[str, list[Any], dict[str, Any], bool] | None:
    """With no backslash in it, such a call reads the same in Python as in Jinja."""
    try:
        match ast.parse(text, mode="eval").body:
            case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords) if all(each.arg for each in keywords):
                values = [*map(_constant, args)], {str(each.arg): _constant(each.value) for each in keywords}
                return name, *values, "[" in text or "{" in text
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    return None


def _constant(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.Name(id=word) if word in _WORDS:
            return _WORDS[word]
        case ast.List(elts=items):
            return list(map(_constant, items))
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(_constant, keys), map(_constant, values), strict=True))
    raise ValueError("not a constant")
