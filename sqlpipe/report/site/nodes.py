"""The project's nodes as vertices: models, seeds, sources and any other kind, with their tests and SQL."""

import posixpath
from collections.abc import Callable, Iterator
from typing import Any

from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.properties import Described, tests_of
from sqlpipe.project.sql_files import source_name
from sqlpipe.report.site.places import Places
from sqlpipe.report.site.vertices import Check, Vertex
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import NewRows, Node
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import bind

_WRITE_FACTS = ("mode", "unique_key", "latest_by", "replace_by", "cursor", "deletes", "page_size")


class Nodes:
    def __init__(self, catalog: ProjectCatalog, graph: Graph, places: Places) -> None:
        self.catalog, self.graph, self.places, self.vertices = catalog, graph, places, places.vertices
        self.described = dict(_described(catalog))
        self._tests: dict[Place, tuple[str, str]] = {
            place: (_test_kind(tree), column.name if column else "")
            for each in self.described.values()
            for tree, place, column in tests_of(each.entry, each.place)
        }

    def add_all(self) -> None:
        others = [node for node in self.graph.nodes.values() if not node.is_test]
        for node in others:
            self._add(node)
        self.places.declare_all()
        for node in others:
            self._connect(node, self.vertices[node.name])
        for test in (node for node in self.graph.nodes.values() if node.is_test):
            self._add_test(test)

    def _add(self, node: Node) -> None:
        name = node.name.removeprefix(f"{node.kind}:")
        folder = posixpath.dirname(node.place.file)
        group = name.partition(".")[0] if node.kind == "source" else folder.partition("/")[2] or folder
        vertex = Vertex(node.name, name, node.kind, group, node.materialized, node.description, node.tags)
        vertex.parents, vertex.facts = dict.fromkeys(node.parents), {"file": node.place.file}
        if node.table and not node.elsewhere:
            vertex.table, vertex.facts["table"] = node.table, node.table.label
        for key in _WRITE_FACTS if node.write and node.write.mode != "replace" else ():
            if value := getattr(node.write, key):
                vertex.facts[key] = ", ".join(value) if isinstance(value, tuple) else str(value)
        if limits := node.config.get("freshness") if node.kind == "source" else None:
            vertex.facts["freshness"] = _words(limits)
        if node.kind == "exposure":
            stated = {key: node.config.get(key) for key in ("label", "maturity", "url", "owner")}
            vertex.facts |= {key: _words(value) for key, value in stated.items() if value}
            vertex.detail = node.config.get("type", "")
        if described := self.described.get(node.name):
            text = self.catalog.properties.text
            vertex.description = vertex.description or text(described.entry.description, described.place)
            for column in described.entry.columns:
                found = vertex.column(column.name)
                found.type, found.description = column.data_type or "", text(column.description, described.place)
        self.places.add(vertex)

    def _connect(self, node: Node, vertex: Vertex) -> None:
        for name in node.datasets:
            vertex.parents[self.places.named(name).id] = None
        if node.copy and node.kind == "seed":
            vertex.dataset, vertex.detail = node.copy.source, ""
        elif node.copy:
            vertex.parents[self.places.of(node.copy.source).id] = None
            vertex.mapping, vertex.chosen = node.copy.mapping, node.copy.source.select
        if node.elsewhere:
            output = self.places.of(node.elsewhere, is_output=True)
            output.parents[vertex.id], output.mapping, vertex.dataset = None, {}, node.elsewhere
        if node.render:
            try:
                self._compile(node, vertex)
            except SqlpipeError as error:
                vertex.problem = str(error)

    def _compile(self, node: Node, vertex: Vertex) -> None:
        assert node.render is not None
        text = node.render()
        vertex.sql["Compiled"] = self._shown(text)
        if node.materialized == "incremental":
            later = self._shown(node.render(incremental=True))
            vertex.sql |= {"Incremental": later} if later != vertex.sql["Compiled"] else {}
        if text.origins:
            vertex.sql["Source"] = text.origins[-1].text

        def alias(vertex_id: str) -> str:
            vertex.aliases[name := f"_sqlpipe_{len(vertex.aliases)}"] = vertex_id
            return name

        parents = (self.graph.nodes[name] for name in node.parents)
        if stand_ins := {each.name: alias(each.name) for each in parents if each.elsewhere or not each.table}:
            text = node.render(stand_ins=stand_ins)
        vertex.select = self._bound(text, lambda dataset: alias(self.places.among(node.datasets, dataset).id))

    def _bound(self, text: SqlText, name_of: Callable[[Dataset], str]) -> str:
        def expand(value: Dataset | NewRows) -> str:
            return name_of(value) if isinstance(value, Dataset) else "TRUE /* past the checkpoint */"

        return bind(text, self.catalog.dialect, expand)

    def _shown(self, text: SqlText) -> str:
        """A dataset stands as its place, since what reads it is chosen by looking at it."""
        return self._bound(text, lambda dataset: quote(dataset.label)).strip()

    def _add_test(self, test: Node) -> None:
        label, column = self._tests.get(test.place, ("", ""))
        try:
            sql = self._shown(test.render()) if test.render else ""
        except SqlpipeError as error:
            sql = f"-- {error.message}"
        owners = (
            test.parents[:1]
            if label or test.unit
            else (*test.parents, *(self.places.named(n).id for n in test.datasets))
        )
        for owner in filter(self.vertices.__contains__, owners):
            self.vertices[owner].checks.append(Check(test.name, label or test.name, column, test.warns, sql))


def _described(catalog: ProjectCatalog) -> Iterator[tuple[str, Described]]:
    yield from catalog.properties.described.items()
    for source, place in catalog.properties.sources:
        for index, entry in enumerate(source.tables):
            inherited = entry if entry.description else entry.model_copy(update={"description": source.description})
            yield source_name(source.name, entry.name), Described(inherited, place / "tables" / index)


def _words(value: Any) -> str:
    if not isinstance(value, dict):
        return str(value)
    if value.keys() == {"count", "period"}:
        return f"{value['count']} {value['period']}"
    return ", ".join(f"{key} {_words(each)}" for key, each in value.items() if each)


def _test_kind(tree: Any) -> str:
    return str(tree.get("test_name") or next(iter(tree), "") if isinstance(tree, dict) else tree)
