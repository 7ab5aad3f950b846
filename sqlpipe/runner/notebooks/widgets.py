"""Databricks's widgets, which hold a notebook's parameters, in Python and in SQL."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

_STRING = r"""'(?:[^'\\]|\\.|(?!))*+'|"(?:[^"\\]|\\.|(?!))*+\""""
_COMMENT = r"--[^\n]*|/\*(?!\+).*?\*/"
_PIECE = re.compile(rf"(?P<comment>{_COMMENT})|{_STRING}|`[^`]*+`|;", re.DOTALL)
_VARIABLE = r"(?<!\\)\$(?:\{(?P<braced>\w+)\}|(?P<bare>\w+))"
_USE = re.compile(
    rf"""(?i:getArgument)\(\s*['"](?P<argument>\w+)['"]\s*\)|(?P<quoted>{_STRING})|(?<!:):(?P<marker>\w+)|{_VARIABLE}""",
    re.DOTALL,
)
_DECLARATION = re.compile(
    rf"(?:create\s+widget\s+\w+|remove\s+widget)\s+`?(\w+)`?(?:\s+default\s+({_STRING}))?", re.IGNORECASE
)


class Widgets:
    """The names of its methods and their arguments are Databricks's."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = {
            name: each if isinstance(each, str) else json.dumps(each, default=str).strip('"')
            for name, each in given.items()
        }
        self._defaults: dict[str, str] = {}

    def text(self, name: str, defaultValue: str, *_: Any, **__: Any) -> None:
        self._defaults.setdefault(name, defaultValue)

    dropdown = combobox = multiselect = text

    def getAll(self) -> dict[str, str]:
        return self._defaults | self.given

    def get(self, name: str) -> str:
        if name not in self.getAll():
            raise ValueError(f"no widget is named '{name}', and no parameter of that name was passed")
        return self.getAll()[name]

    def getArgument(self, name: str, defaultValue: str | None = None) -> str:
        return self.get(name) if defaultValue is None else self.getAll().get(name, defaultValue)

    def remove(self, name: str) -> None:
        self._defaults.pop(name, None)

    def removeAll(self) -> None:
        self._defaults.clear()


def statements(text: str, widgets: Widgets) -> Iterator[tuple[str, dict[str, str]]]:
    """Those of an SQL cell, each with the values of its `:markers`. Those that declare a widget are done here."""
    text = _PIECE.sub(lambda piece: " " if piece["comment"] else "\0" if piece[0] == ";" else piece[0], text)
    for statement in filter(None, map(str.strip, text.split("\0"))):
        if not (declared := _DECLARATION.match(statement)):
            yield _bound(statement, widgets)
        elif statement[0] in "rR":
            widgets.remove(declared[1])
        else:
            widgets.text(declared[1], re.sub(r"\\(.)", r"\1", (declared[2] or "''")[1:-1]))


def _bound(statement: str, widgets: Widgets) -> tuple[str, dict[str, str]]:
    """A value stays a value. A variable that is no widget is left to Spark, which takes it from its settings."""
    values, used = widgets.getAll(), {}

    def in_quotes(found: re.Match[str]) -> str:
        value = values.get(found["braced"] or found["bare"])
        return found[0] if value is None else re.sub(r"""['"\\$]""", lambda mark: f"\\u{ord(mark[0]):04x}", value)

    def filled(found: re.Match[str]) -> str:
        if found["quoted"]:
            return re.sub(_VARIABLE, in_quotes, found[0])
        if name := found["argument"]:
            used[name] = widgets.get(name)
            return f":{name}"
        if (name := found["marker"] or found["braced"] or found["bare"]) not in values:
            return found[0]
        if found["marker"]:
            used[name] = values[name]
            return found[0]
        if not re.fullmatch(r"-?[\w.]*", values[name]):
            raise ValueError(f"{found[0]} stands outside quotes, so it can be only a name or a number; write :{name}")
        return f" {values[name]}" if values[name].startswith("-") else values[name]

    return _USE.sub(filled, statement), used
