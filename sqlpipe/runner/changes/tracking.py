"""Says which nodes of a build are due, and records those that it builds."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from sqlpipe.connections.pool import Connections
from sqlpipe.connections.reader import Reader
from sqlpipe.load.state import digest
from sqlpipe.runner.changes import signatures
from sqlpipe.runner.changes.line import Line
from sqlpipe.runner.changes.recipes import FILES, OPEN, Recipes
from sqlpipe.runner.changes.records import Record, Records, Slot
from sqlpipe.runner.changes.signatures import Tables
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import Node
from sqlpipe.spec.tables import Table

_VIEW = "view"
"""In place of a stamp: a view's rows are decided by what it reads, whenever it is read."""


class Tracker:
    """An input's signature is taken before the node reads it, so a change in between is seen by the next build."""

    def __init__(self, graph: Graph, connections: Connections, control: Control, *, is_thorough: bool) -> None:
        """Unless it `is_thorough`, it does not read a large source just to know it again."""
        self._graph, self._is_thorough, self._line = graph, is_thorough, Line(connections, control)
        self._tables, self._records = Tables(self._line), Records(self._line)
        self._recipes = Recipes(graph, connections, self._tables)
        with self._line.held():
            stored = {name: node.table for name, node in graph.nodes.items() if node.table and node.kind != "source"}
            self._names = {name: self._tables.canonical(table) for name, table in stored.items()}
        self._owners = {str(table): graph.nodes[name] for name, table in self._names.items()}
        self._schemas = {table.schema for table in stored.values()}
        self._signatures: dict[str, str | None] = {OPEN: None}
        self._identities: dict[str, str] = {}
        self._begun: dict[str, Record] = {}
        self._built: dict[str, Record] = {}

    def _slot(self, node: Node) -> Slot | None:
        """A test's record is kept beside the first table above it that the project builds."""
        line = [node]
        for each in line:
            if each.table and (table := self._names.get(each.name)):
                return Slot(table.database, each.table.schema, table.name if each is node else f"test {node.name}")
            line += (self._graph.nodes[name] for name in each.parents[:1])
        schema = self._line.database.schema
        return Slot(None, schema, f"test {node.name}") if self._is_thorough or schema in self._schemas else None

    def _identify(self, nodes: Sequence[Node], tables: Tables) -> dict[str, str]:
        """By name. One that is missing is gone, or cannot be watched."""
        found = tables.identities(self._names[node.name] for node in nodes if node.table)
        identities: dict[str, str] = {}
        for node in nodes:
            identity = found.get(self._names[node.name]) if node.table else None
            if files := node.elsewhere:
                is_shown = identity or self._line.database.dialect != "duckdb"
                identity = self._of_files(self._recipes.files_of(files)) if files.path and is_shown else None
            identities |= {node.name: identity} if identity else {}
        return identities

    def _standing(self, node: Node) -> Record | None:
        """The node's record, if its table is still the one that was built."""
        record = self._records.get(slot) if (slot := self._slot(node)) else None
        if record is None or node.table is None:
            return record
        if node.name not in self._identities:
            self._identities |= self._identify([node], self._tables)
        return record if record.identity == self._identities.get(node.name) else None

    def _of_files(self, key: str) -> str | None:
        return None if key == OPEN else signatures.of_files(key.removeprefix(FILES), self._line.connections.folder)

    def _signature(self, key: str) -> str | None:
        if key not in self._signatures:
            self._signatures[key] = None
            if key.startswith(FILES):
                self._signatures[key] = self._of_files(key)
            elif key in self._owners and (record := self._standing(self._owners[key])):
                self._signatures[key] = self._stamp(record)
            else:
                self._signatures[key] = self._tables.contents(Table.parse(key), only_if_small=not self._is_thorough)
        return self._signatures[key]

    def _stamp(self, record: Record) -> str | None:
        if record.stamp != _VIEW:
            return record.stamp
        inputs = [self._signature(key) for key in sorted(record.inputs)]
        return digest(record.recipe, inputs) if all(inputs) else None

    def due(self, nodes: Sequence[Node]) -> list[Node]:
        """Those of these nodes, which are in build order, that would not come out as they stand."""
        due, line = set[str](), self._line
        with line.held(), Reader(line.connections, line.control, is_dry=True):
            self._identities = self._identify(nodes, self._tables)
            # A source may be a seed's table, with no ref to say so.
            seeds_first = sorted(nodes, key=lambda node: node.kind != "seed")
            for node in (node for node in seeds_first if not self._is_fresh(node)):
                due.add(node.name)
                if node.table:
                    self._signatures[str(self._names[node.name])] = None
        self._signatures = {key: each for key, each in self._signatures.items() if each or key == OPEN}
        return [node for node in nodes if node.name in due or (node.unit and node.parents[0] in due)]

    def _is_fresh(self, node: Node) -> bool:
        record = self._standing(node)
        if record is None or not all(was and was == self._signature(key) for key, was in record.inputs.items()):
            return False
        try:
            render = node.local_render if node.local_render and self._line.database.dialect != "duckdb" else node.render
            recipe = self._recipes.of(node, render(incremental=record.was_increment) if render else None)
        except SqlpipeError:
            self._line.control.check()
            return False
        return recipe.digest == record.recipe and recipe.inputs == record.inputs.keys()

    @contextmanager
    def recording(self, nodes: Sequence[Node]) -> Iterator[None]:
        slots = {node.name: slot for node in nodes if (slot := self._slot(node))}
        try:
            with self._line.held():
                self._records.claim(slots.values())
        except SqlError:
            # A role that may only rebuild its tables can still build, and each of them is then a new one.
            if self._is_thorough:
                raise
            slots = {}
        try:
            yield
        finally:
            # What a cancelled build finished is recorded too.
            self._line.control = Control()
            with suppress(SqlpipeError), self._line.held():
                built = [node for node in nodes if node.name in self._built and not self._built[node.name].identity]
                identities = self._identify(built, Tables(self._line))
                for node in built:
                    self._built[node.name].identity = identities.get(node.name, "")
                self._records.settle({slot: self._built.get(name) for name, slot in slots.items()})

    def begin(self, node: Node, text: SqlText | None = None, *, is_increment: bool = False) -> None:
        """The node is about to be built from this SQL."""
        with self._line.held(), suppress(SqlpipeError):
            recipe = self._recipes.of(node, text)
            inputs = {key: self._signature(key) for key in recipe.inputs}
            self._begun[node.name] = Record(recipe.digest, inputs, was_increment=is_increment)

    def end(self, node: Node, rows: int | None) -> None:
        """It has been built, with so many rows written, or has passed."""
        with self._line.held():
            if record := self._begun.get(node.name):
                self._built[node.name] = record
                is_whole = node.write and node.write.mode == "replace" and not (node.hooks or node.elsewhere)
                record.identity = self._tables.identity_of(rows) if is_whole and rows is not None else ""
                is_seed = node.kind == "seed" and all(record.inputs.values())
                unique = digest(record.recipe, sorted(record.inputs.items())) if is_seed else os.urandom(8).hex()
                record.stamp = "" if node.is_test else unique if node.write else _VIEW
            if node.table:
                self._signatures[str(self._names[node.name])] = self._stamp(record) if record else None
