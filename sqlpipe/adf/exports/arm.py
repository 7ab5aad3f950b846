"""ARM templates: the few functions of theirs that factories use."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

_TOKEN = re.compile(r"\s*('(?:[^']|'')*'|-?\d+|\w+|\S)")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "concat": lambda *parts: (
        [item for part in parts for item in part] if isinstance(parts[0], list) else "".join(map(str, parts))
    ),
    "format": lambda pattern, *values: re.sub(r"\{(\d+)\}", lambda field: str(values[int(field[1])]), pattern),
    "json": json.loads,
    "string": lambda value: value if isinstance(value, str) else json.dumps(value),
    "int": int,
    "tolower": str.lower,
    "toupper": str.upper,
    "replace": str.replace,
    "true": lambda: True,
    "false": lambda: False,
}


class Secret(str):
    """A credential in an export. It is never printed, and `import` leaves it out."""


class Unset(str):
    """Stands for a template parameter that has no value, and reads as its name."""


def resources(template: dict[str, Any], given: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The last word of each resource's type, its own name, and its properties."""
    resolver = _Resolver(template, given)
    waiting = list(template["resources"])
    for resource in waiting:
        if isinstance(resource, dict):
            waiting.extend(resource.get("resources") or ())
            name = str(resolver.resolve(resource.get("name", ""))).rpartition("/")[2]
            properties = resolver.resolve(resource.get("properties"))
            yield (
                str(resource.get("type", "")).rpartition("/")[2],
                name,
                properties if isinstance(properties, dict) else {},
            )


class _Resolver:
    def __init__(self, template: dict[str, Any], given: dict[str, Any]) -> None:
        self._tables = {
            key: {name.lower(): value for name, value in (template.get(key) or {}).items()}
            for key in ("parameters", "variables")
        }
        self._given = {name.lower(): value for name, value in given.items()}
        self._known: dict[tuple[str, str], Any] = {}

    def resolve(self, tree: Any) -> Any:
        if isinstance(tree, dict):
            return {key: self.resolve(value) for key, value in tree.items()}
        if isinstance(tree, list):
            return [self.resolve(value) for value in tree]
        if not (isinstance(tree, str) and tree.startswith("[") and tree.endswith("]")):
            return tree
        if tree.startswith("[["):
            return tree[1:]
        tokens = [*reversed(_TOKEN.findall(tree[1:-1]))]
        try:
            value = self._expression(tokens)
        except (LookupError, TypeError, ValueError, RecursionError):
            # Such as [dbo].[T], which a hand-made template did not escape.
            return tree
        return tree if tokens else value

    def _expression(self, tokens: list[str]) -> Any:
        token = tokens.pop()
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if token.lstrip("-").isdigit():
            return int(token)
        if tokens.pop() != "(":
            raise ValueError(token)
        arguments = []
        while tokens[-1] != ")":
            arguments.append(self._expression(tokens))
            if tokens[-1] == ",":
                tokens.pop()
        tokens.pop()
        name = token.lower()
        value = self._named(name, *arguments) if name in self._tables else _FUNCTIONS[name](*arguments)
        while tokens[-1:] == ["."]:
            tokens.pop()
            value = value[tokens.pop()]
        return (
            Secret(value) if isinstance(value, str) and any(isinstance(each, Secret) for each in arguments) else value
        )

    def _named(self, table: str, name: str) -> Any:
        key = (table, name.lower())
        if key not in self._known:
            self._known[key] = Unset(name)
            entry = self._tables[table].get(name.lower())
            value = entry if table == "variables" else self._given.get(name.lower(), (entry or {}).get("defaultValue"))
            if value is not None:
                is_secure = table == "parameters" and str((entry or {}).get("type")).lower() == "securestring"
                self._known[key] = Secret(value) if is_secure else self.resolve(value)
        return self._known[key]
