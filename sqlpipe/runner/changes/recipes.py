"""What a node is made from: a digest of its SQL and config, and the tables and files that it reads."""

import glob
import json
import os
import re
from dataclasses import dataclass, field
from functools import cache, cached_property

from sqlpipe.connections.files import Files
from sqlpipe.connections.pool import Connections
from sqlpipe.load.state import digest
from sqlpipe.runner.changes.signatures import Tables
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import HOOK_KEYS, NewRows, Node
from sqlpipe.spec.tables import Table
from sqlpipe.sql.inputs import inputs_of
from sqlpipe.sql.values import bind

_JINJA = re.compile(r"\{[{%].*?[%}]\}|\{#.*?#\}", re.DOTALL)
_DEFINES_A_FUNCTION = re.compile(r"\b(?:create|replace|temp|temporary)(?:\s|\\n)+(?:macro|function)\b", re.IGNORECASE)
_SESSION_KEYS = ("settings", "config_options", "scripts", "search_path")
FILES = "files "
OPEN = "anything"
"""Stands for an input that cannot be watched."""


@dataclass
class Recipe:
    digest: str = ""
    inputs: set[str] = field(default_factory=set)
    """Each is a table's quoted name, `FILES` and a pattern, or `OPEN`."""


class Recipes:
    def __init__(self, graph: Graph, connections: Connections, tables: Tables) -> None:
        self._graph, self._connections = graph, connections
        self._meant = cache(lambda parts: str(tables.meant(parts)))
        self._key = cache(lambda table: str(tables.canonical(table)))

    @cached_property
    def _surroundings(self) -> object:
        """What may change any SELECT's rows: the session's settings, and functions made at the start."""
        settings = self._connections.database().settings
        starts = (each.footprint() for each in self._graph.operations if not each.is_after)
        functions = [each for each in starts if _DEFINES_A_FUNCTION.search(repr(each))]
        return [getattr(settings, key, None) for key in _SESSION_KEYS], functions

    def _digest(self, node: Node, sql: str) -> str:
        config = json.dumps(node.config, default=str)
        contract = node.contract and (node.contract.columns, node.contract.constraints)
        unit = node.unit and (
            node.unit.written,
            [(each.rows, each.sql) for each in (*node.unit.given.values(), node.unit.expect)],
        )
        unrendered = [each() for each in (node.hook_footprint, node.increment_footprint) if each]
        # A seed's settings are all in its config.
        copy = (node.copy, node.write) if node.kind != "seed" and node.copy else None
        return digest(sql, config, contract, unit, copy, self._address(node.elsewhere), unrendered, self._surroundings)

    def _address(self, dataset: Dataset | None) -> object:
        return dataset and (dataset, dataset.connection and self._connections[dataset.connection].address)

    def of(self, node: Node, text: SqlText | None) -> Recipe:
        if node.unit:
            # It reads no rows, only its model's SQL.
            model = self._graph.nodes[node.parents[0]]
            return Recipe(
                self._digest(node, model.code + (self._sql(model.render(), Recipe()) if model.render else ""))
            )
        recipe = Recipe()
        sql = self._sql(text, recipe) if text else ""
        self._scan(sql, recipe)
        if node.copy:
            self._dataset(node.copy.source, recipe)
        hooks = _hook_templates(node)
        for hook in hooks:
            # A hook that only notes the time is no reason to build again.
            self._scan(_JINJA.sub("(SELECT 1)", hook), recipe, heeds_clock=False)
        hooks_read_sources = any(re.search(r"\bsource\s*\(", hook) for hook in hooks)
        # A parent that is about to be rebuilt may decide the SQL without being named in it.
        for parent in self._graph.stored_parents(node):
            if parent.table and (parent.kind != "source" or hooks_read_sources):
                recipe.inputs.add(self._key(parent.table))
        recipe.inputs.discard(self._key(node.table) if node.table else "")
        recipe.digest = self._digest(node, sql)
        return recipe

    def _sql(self, text: SqlText, recipe: Recipe) -> str:
        def expand(value: Dataset | NewRows) -> str:
            if isinstance(value, Dataset):
                self._dataset(value, recipe)
            return f"(SELECT '{digest(self._address(value) if isinstance(value, Dataset) else value)}')"

        return bind(text, self._connections.dialect, expand) if text.values else repr(text)

    def _scan(self, sql: str, recipe: Recipe, *, heeds_clock: bool = True) -> None:
        found = inputs_of(sql, self._connections.dialect)
        recipe.inputs.update(self._meant(parts) for parts in found.tables if all(parts))
        recipe.inputs.update(OPEN if "://" in path else FILES + path for path in found.files)
        if found.is_open and heeds_clock:
            recipe.inputs.add(OPEN)

    def _dataset(self, dataset: Dataset, recipe: Recipe) -> None:
        if dataset.path and isinstance(self._connections[dataset.connection or ""], Files):
            recipe.inputs.add(self.files_of(dataset))
        elif dataset.connection not in (None, "", TARGET):
            recipe.inputs.add(OPEN)
        elif dataset.query:
            self._scan(self._sql(dataset.query, recipe), recipe)
        else:
            table = Table.parse(dataset.table or "")
            recipe.inputs.add(self._meant(tuple(filter(None, (table.database, table.schema, table.name)))))

    def files_of(self, dataset: Dataset) -> str:
        home = self._connections.files(dataset.connection)
        if home.store or "://" in str(dataset.path):
            return OPEN
        pattern = home.find(dataset).pattern
        is_table = home.identified(dataset).format == "delta"
        pattern = f"{pattern.partition('/**/')[0]}/**/*" if is_table else pattern
        return FILES + pattern.removeprefix(glob.escape(f"{self._connections.folder}{os.sep}"))


def _hook_templates(node: Node) -> list[str]:
    """Its hooks as they were written, and the macros that they may call."""
    hooks = (hook for key in node.config.keys() & HOOK_KEYS for hook in node.config[key])
    written = [str(hook.get("sql") if isinstance(hook, dict) else hook) for hook in hooks]
    return [*written, *(node.hook_footprint().templates if node.hook_footprint else ())]
