"""A graph in the making: the nodes so far, what each refers to, and what is wrong."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from sqlpipe.project.functions import Vars
from sqlpipe.project.relations import Relations, missing
from sqlpipe.project.sql_files import SqlFile, ref_name, source_name
from sqlpipe.spec.errors import Place, Problems, SqlpipeError
from sqlpipe.spec.models import Node, Renderer
from sqlpipe.spec.tables import Table

if TYPE_CHECKING:
    from sqlpipe.project.nodes import NodeFiles


class Draft:
    def __init__(self, files: "NodeFiles", variables: Vars) -> None:
        self.files, self.variables, self.is_dbt = files, variables, files.layout.is_dbt
        self.problems = Problems(files.problems)
        self.notices: list[str] = []
        self.nodes: dict[str, Node] = {}
        self.relations = Relations(self.nodes, files.homes[files.layout.name].naming)
        self.wanted: dict[str, Mapping[str, Place]] = {}
        """Where each node names each of its parents."""
        self.disabled: set[str] = set()
        self.broken = set(files.unreadable)
        """Those that have a problem of their own, so that a ref to one is not a second problem."""

    @contextmanager
    def reading(self, place: Place, name: str | None = None) -> Iterator[None]:
        before = len(self.problems)
        with self.problems.gather(place):
            yield
        if name and len(self.problems) > before:
            self.broken.add(name)

    def render(self, tree: Any, place: Place, **names: Any) -> Any:
        """YAML, with the vars of the package that it is in."""
        variables = self.variables.within(self.files.home_of(place).name)
        return self.files.trees.render(tree, place, {"var": variables.var, **names})

    def named(self, call: str, place: Place) -> str:
        """The node that the text of a call, such as `ref('orders')`, names."""
        names = {"ref": ref_name, "source": source_name, "dataset": lambda name, /, **_: f"dataset:{name}"}
        if not (found := re.fullmatch(r"(?s)[\s{]*((?:ref|source|dataset)\s*\(.*\))[\s}]*", call)):
            raise SqlpipeError(f"'{call}' names no model or source", place, "Write it as ref('orders').")
        return str(self.render(f"{{{{ {found[1]} }}}}", place, **names))

    def renderer(self, file: SqlFile, this: Table, *, is_local: bool = False) -> Renderer:
        return self.relations.renderer(partial(file.render, self.variables, this), is_local=is_local)

    def add(self, node: Node, parents: Mapping[str, Place] | None = None) -> None:
        properties = self.files.properties
        if first := self.nodes.get(node.name):
            raise SqlpipeError(f"the name '{node.name}' is also used by {first.place}", node.place, "Rename one.")
        if not node.is_test and (described := properties.described.get(node.name)):
            node = replace(
                node,
                description=properties.description(described),
                described_in=described.place.file,
                properties=partial(properties.facts, described),
            )
            if version := described.version:
                node = replace(node, stem=version.model, version=version.number, version_status=version.status)
        if not node.package:
            layout = self.files.home_of(node.place).layout
            folders = node.folders or layout.folders_of(node.place)
            node = replace(node, package=layout.name, prefix=layout.prefix, folders=folders)
        self.nodes[node.name] = node
        self.wanted[node.name] = parents or {}

    def link(self) -> None:
        """Gives each node its parents, and drops the tests of disabled models."""
        owners: dict[str, Node] = {}
        for name, node in list(self.nodes.items()):
            resolve = partial(self.relations.resolve, package=node.package)
            wanted = self.wanted[name] = {resolve(key): at for key, at in self.wanted[name].items()}
            if node.unit:
                given = {resolve(key): rows for key, rows in node.unit.given.items()}
                node = replace(node, unit=replace(node.unit, given=given))
            absent = [parent for parent in wanted if parent not in self.nodes and parent not in self.broken]
            # dbt only warns of a test that names what is not there.
            if node.is_test and absent and (self.is_dbt or self.disabled.intersection(absent)):
                self.notices += (
                    f"{wanted[each]}: a test is left out, since there is no '{each.removeprefix('source:')}'"
                    for each in absent
                    if each not in self.disabled
                )
                del self.nodes[name]
                continue
            self.problems += (self._absence(parent, wanted[parent]) for parent in absent)
            self.nodes[name] = replace(node, parents=tuple(parent for parent in wanted if parent in self.nodes))
            table = node.table.label if node.table and node.kind != "source" else None
            if table and (first := owners.setdefault(table.lower(), node)) is not node:
                self.problems.add(
                    f"'{name}' and '{first.name}' would both be {table}", node.place, "Give one an alias."
                )

    def _absence(self, name: str, place: Place) -> SqlpipeError:
        if name in self.disabled:
            return SqlpipeError(f"'{name}' is disabled", place, "Enable it, or disable this too.")
        return missing(name, self.nodes, place)


def refused(node: Node, refusal: SqlpipeError) -> Node:
    """It stays in the graph, and fails only if it is built."""

    def refuse(**_: object) -> NoReturn:
        raise refusal

    return replace(node, refusal=refusal, render=refuse, write=None, copy=None, elsewhere=None)
