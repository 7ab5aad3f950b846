"""Datasets and outputs as vertices. Whatever names the same table or path is joined up."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.sql_files import node_of
from sqlpipe.report.site.pipelines import place_label
from sqlpipe.report.site.privacy import as_written
from sqlpipe.report.site.vertices import Vertex
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.secrets import Secrets
from sqlpipe.spec.tables import Table
from sqlpipe.sql.values import plain_text

_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*%\}", re.DOTALL)
_NOT_FACTS = ("description", "columns", "query")


class Places:
    def __init__(self, catalog: ProjectCatalog, secrets: Secrets) -> None:
        self.catalog, self.secrets = catalog, secrets
        self.vertices: dict[str, Vertex] = {}
        self._at: dict[tuple[str, str], Vertex] = {}

    def add(self, vertex: Vertex) -> Vertex:
        self.vertices[vertex.id] = vertex
        if vertex.table and (first := self._at.setdefault(self._table_key(vertex.table), vertex)) is not vertex:
            # One project's model is often the same project's source.
            source, maker = (vertex, first) if vertex.kind == "source" else (first, vertex)
            source.parents[maker.id], source.mapping = None, {}
        return vertex

    def declare_all(self) -> None:
        fixed = self.catalog.fixed_datasets()
        for name, declaration in self.catalog.datasets.items():
            vertex = self._declare(name, declaration.settings.tree, declaration.settings.place.file)
            vertex.dataset = fixed.get(name)
            if declaration.parameters:
                vertex.facts["parameters"] = ", ".join(declaration.parameters)
            for parent in map(node_of, declaration.settings.references()):
                if parent and parent in self.vertices:
                    vertex.parents[parent] = None

    def named(self, name: str) -> Vertex:
        """A declared dataset: the project's, or else an export's."""
        if f"dataset:{name}" not in self.vertices:
            tree, file = dict[str, Any](), ""
            with suppress(SqlpipeError):
                tree, place = self.catalog.compat.declaration(name)
                file = place.file
            self._declare(name, tree, file)
        return self.vertices[f"dataset:{name}"]

    def of(self, dataset: Dataset, *, is_output: bool = False) -> Vertex:
        stated = {key: getattr(dataset, key) for key in ("connection", "path", "table", "query", "columns")}
        tree = {key: repr(value) if key in ("path", "query") else value for key, value in stated.items() if value}
        vertex = self.written(tree, is_output=is_output)
        if not vertex.table and not dataset.select:
            vertex.dataset = vertex.dataset or dataset
        return vertex

    def written(self, use: Any, *, is_output: bool = False) -> Vertex:
        """The dataset that an activity names, or gives the keys of."""
        if not isinstance(use, dict) or "dataset" in use:
            return self.named(place_label(use))
        if (key := self._key(use)) not in self._at:
            tree, kind = self._shown(use), "output" if is_output else "dataset"
            # Two places may be shown alike, once a URL has lost its path.
            name = f"{kind}:{key[0]}:{place_label(tree)}"
            vertex_id = f"{name} {len(self.vertices)}" if name in self.vertices else name
            self._at[key] = self._place(vertex_id, place_label(tree), kind, tree)
        return self._at[key]

    def among(self, names: Sequence[str], dataset: Dataset) -> Vertex:
        """Which of these declarations gave the dataset."""
        for name in names:
            tree = self.catalog.datasets[name].settings.tree
            given = {key: tree[key] for key in ("connection", "path", "table", "query") if tree.get(key)}
            if len(set(names)) == 1 or all(_could_give(value, getattr(dataset, key)) for key, value in given.items()):
                return self.named(name)
        return self.of(dataset)

    def _declare(self, name: str, given: Mapping[str, Any], file: str) -> Vertex:
        tree = self._shown(given)
        vertex = self._place(f"dataset:{name}", name, "dataset", tree)
        vertex.facts = ({"file": file} if file else {}) | vertex.facts
        is_fixed = not _JINJA.search(place_label(tree)) and ("path" in tree or "table" in tree)
        first = self._at.setdefault(self._key(given), vertex) if is_fixed else vertex
        if first is not vertex and first.kind != "dataset":
            vertex.parents[first.id], vertex.mapping = None, {}
        return vertex

    def _shown(self, given: Mapping[str, Any]) -> dict[str, Any]:
        tree: dict[str, Any] = as_written({key: given[key] for key in given if key != "columns"}, self.secrets)
        # A column may well be called `token`, and its type is no secret.
        return tree | {"columns": given.get("columns")}

    def _place(self, vertex_id: str, name: str, kind: str, tree: Mapping[str, Any]) -> Vertex:
        home = _connection(tree) or ("project files" if "path" in tree else TARGET)
        vertex = Vertex(vertex_id, name, kind, home, home, str(tree.get("description", "")))
        vertex.facts = {key: plain_text(value) for key, value in tree.items() if value and key not in _NOT_FACTS}
        vertex.sql = {"Source": str(tree["query"])} if tree.get("query") else {}
        for column, type_name in tree["columns"].items() if isinstance(tree["columns"], dict) else ():
            vertex.column(str(column)).type = str(getattr(type_name, "source", type_name))
        self.vertices[vertex_id] = vertex
        return vertex

    def _key(self, given: Mapping[str, Any]) -> tuple[str, str]:
        tree = {key: getattr(value, "source", value) for key, value in given.items()}
        connection = _connection(tree) or ("" if "path" in tree else TARGET)
        if connection == TARGET and "table" in tree:
            with suppress(SqlpipeError):
                return self._table_key(Table.parse(str(tree["table"]), self.catalog.target.schema))
        return connection, str(tree.get("query") or place_label(tree))

    def _table_key(self, table: Table) -> tuple[str, str]:
        return TARGET, f"{table.schema}.{table.name}".lower()


def _connection(tree: Mapping[str, Any]) -> str:
    """A linked service that takes parameters is written with them."""
    named = tree.get("connection") or ""
    return str(named.get("linked_service", "") if isinstance(named, dict) else named)


def _could_give(template: Any, value: Any) -> bool:
    fixed_parts = _JINJA.split(str(getattr(template, "source", template)))
    text = value if isinstance(value, str) else repr(value)
    return bool(re.fullmatch(".*".join(re.escape(part) for part in fixed_parts), text, re.DOTALL))
