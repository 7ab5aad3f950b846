"""The macros of a project and its packages. A file is only searched for their names; each is compiled when called."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlpipe.spec.errors import Place, SqlpipeError, nearest
from sqlpipe.sql import jinja
from sqlpipe.sql.templates import ModelTemplate

DBT = "dbt"
_PREFIXES = {"duckdb": ("duckdb",), "postgres": ("postgres",), "tsql": ("sqlserver", "fabric")}
_PREFIXES["spark"] = ("databricks", "spark")
_STRING = r"""'(?:[^'\\]|\\.|(?!))*+'|"(?:[^"\\]|\\.|(?!))*+\""""
_TAG = re.compile(
    r"\{\#.*?\#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}"
    r"|(?P<head>\{%[-+]?\s*(?P<end>end)?(?P<kind>macro|test|data_test|materialization)\b\s*(?P<name>\w*))"
    rf"(?P<rest>(?:[^%'\"]++|{_STRING}|%(?!\}})|(?!))*+)%\}}"
    rf"|\{{\{{(?:[^}}'\"]++|{_STRING}|\}}(?!\}})|(?!))*+\}}\}}|\{{%(?:[^%'\"]++|{_STRING}|%(?!\}})|(?!))*+%\}}",
    re.DOTALL,
)


class Block(NamedTuple):
    kind: str
    name: str
    source: str
    """As a macro, even if it was written as a test."""
    place: Place


def blocks(text: str, file: str) -> Iterator[Block]:
    """The outermost macros, tests and materializations of a file."""
    opened: list[re.Match[str]] = []
    line, counted = 1, 0
    for tag in _TAG.finditer(text):
        if tag["kind"] and not tag["end"]:
            opened.append(tag)
        elif tag["kind"] and opened and (start := opened.pop()) and not opened:
            line, counted = line + text.count("\n", counted, start.start()), start.start()
            kind, name = start["kind"].removeprefix("data_"), start["name"]
            name = f"test_{name}" if kind == "test" else name
            head = "{% macro " + name + "\n" * start["head"].count("\n") + "()" * ("(" not in start["rest"])
            tail = tag["head"].replace(f"end{tag['kind']}", "endmacro")
            yield Block(kind, name, f"{head}{text[start.end('head') : tag.start()]}{tail}%}}", Place.at(file, line))
    if opened:
        kind, place = opened[0]["kind"], Place.at(file, text.count("\n", 0, opened[0].start()) + 1)
        raise SqlpipeError(f"Jinja: this {kind} never ends", place, f"Close it with {{% end{kind} %}}.")


class Package(dict[str, Any]):
    """A package's macros by name."""


class Macros:
    def __init__(self, root: str, dialect: str, search_orders: Mapping[str, Sequence[str]]) -> None:
        self.root, self._search_orders = root, search_orders
        self.prefixes = (*_PREFIXES[dialect], "default")
        self.packages: defaultdict[str, Package] = defaultdict(Package, {root: Package()})
        self.materializations: set[tuple[str, str]] = set()
        """The package and name of each one that is written for this kind of target."""

    def read(self, package: str, text: str, file: str) -> None:
        macros = self.packages[package]
        for block in blocks(text, file):
            if block.kind == "materialization":
                adapter = re.search(r"""adapter\s*=\s*['"](\w+)""", block.source.partition("%}")[0])
                if not adapter or adapter[1] in self.prefixes:
                    self.materializations.add((package, block.name))
            elif first := macros.get(block.name):
                raise SqlpipeError(f"the macro '{block.name}' is also at {first.place}", block.place, "Rename one.")
            else:
                macros[block.name] = jinja.NamedMacro(
                    block.name, package, block.place, block.source, partial(_compiled, block)
                )

    def provide(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        """Makes dbt's own macros of these. A project may put its own in the place of any, as `default__NAME`."""
        for name, function in functions.items():
            self.packages[DBT] |= {f"{prefix}__{name}": function for prefix in self.prefixes}
            self.packages[DBT][name] = partial(self._dispatched, name)

    def _dispatched(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return jinja.current().call(DBT, name, self.dispatch(name, DBT), *args, **kwargs)

    def dispatch(self, macro_name: str, macro_namespace: str | None = None) -> Any:
        if "." in macro_name:
            raise SqlpipeError(
                "adapter.dispatch takes a macro's own name", hint="Give its package as the second value."
            )
        homes: list[Mapping[str, Any]]
        if macro_namespace is None:
            homes = [jinja.current().names]
        else:
            order = self._search_orders.get(macro_namespace) or (self.root, macro_namespace)
            homes = [self.packages.get(package, {}) for package in order]
        for home in homes:
            for prefix in self.prefixes:
                if found := home.get(f"{prefix}__{macro_name}"):
                    return found
        tried = " or ".join(f"'{prefix}__{macro_name}'" for prefix in self.prefixes)
        hint = nearest(f"default__{macro_name}", (name for home in homes for name in home if "__" in name))
        raise SqlpipeError(f"there is no macro {tried} in {macro_namespace or 'the project'}", hint=hint)

    def is_replaced(self, name: str, package: str) -> bool:
        """Whether one of dbt's own macros means something else for this package's nodes."""
        if name in self.packages[package] or name in self.packages[self.root]:
            return True
        return isinstance(self.dispatch(name, DBT), jinja.NamedMacro)


def _compiled(block: Block) -> Callable[..., Any]:
    return ModelTemplate(block.source, block.place, {}).macro(block.name)
