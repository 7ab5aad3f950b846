"""What `ref()` and `source()` stand for."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from graphlib import TopologicalSorter
from typing import Any

from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Place, SqlpipeError, unknown
from sqlpipe.spec.expressions import SqlText, Value
from sqlpipe.spec.models import Node, Renderer
from sqlpipe.spec.tables import Table
from sqlpipe.sql.selects import unterminated

_RENDER = Callable[..., SqlText]


class Relation(SqlText):
    """A table's name. Templates get the table itself, so that they can ask for its parts."""

    def __init__(self, table: Table) -> None:
        super().__init__(str(table))
        self.table = table


class Relations:
    def __init__(self, nodes: Mapping[str, Node], dialect: str, *, has_views_of_files: bool) -> None:
        self._nodes, self._dialect, self._has_views = nodes, dialect, has_views_of_files

    def missing(self, name: str, place: Place | None = None, *, is_disabled: bool = False) -> SqlpipeError:
        if is_disabled:
            return SqlpipeError(f"'{name}' is disabled", place, "Enable it, or disable this too.")
        if name.startswith("source:"):
            sources = (each.removeprefix("source:") for each, node in self._nodes.items() if node.kind == "source")
            return unknown("source", name.removeprefix("source:"), sources, place)
        return unknown(
            "model",
            name,
            (each for each, node in self._nodes.items() if node.kind in ("model", "seed", "snapshot")),
            place,
        )

    def resolve(self, name: str) -> str:
        """The node that a ref means, which for a model with versions is one of those."""
        return self._versions.get(name, name)

    @cached_property
    def _versions(self) -> dict[str, str]:
        versioned = [node for node in self._nodes.values() if node.version]
        latest = {node.stem: node.name for node in versioned if node.version_status == "latest"}
        return latest | {f"{node.stem}.v{node.version}": node.name for node in versioned}

    def of(self, name: str, stand_ins: Mapping[str, str] | None = None, *, timeless: bool = False) -> SqlText:
        """What goes in a FROM clause: a name, a dataset, or an ephemeral model's own SELECT."""
        name = self.resolve(name)
        if stand_ins and name in stand_ins:
            return SqlText(stand_ins[name])
        if (node := self._nodes.get(name)) is None:
            raise self.missing(name)
        if node.location:
            return node.location
        if node.elsewhere and not (self._has_views and node.elsewhere.path):
            return SqlText(Value(node.elsewhere))
        if node.table:
            return Relation(node.table)
        return self._written_out(name, dict(stand_ins or {}), timeless)

    def _written_out(self, name: str, stand_ins: dict[str, str], timeless: bool) -> SqlText:
        """An ephemeral model's SELECT. Those above it are CTEs, so each is written once however often it is read."""
        pieces: list[str | SqlText] = []
        for each in self._ephemeral_line(name, stand_ins):
            if (render := self._nodes[each].render) is None:
                raise self.missing(each)
            select = SqlText.join(
                "(\n", unterminated(render(stand_ins=stand_ins, timeless=timeless), self._dialect), "\n)"
            )
            if each == name and not pieces:
                return select
            stand_ins[each] = f"_sqlpipe_cte_{len(stand_ins)}"
            pieces += [f"{',' if pieces else '(WITH'} {stand_ins[each]} AS ", select]
        return SqlText.join(*pieces, f" SELECT * FROM {stand_ins[name]})")

    def _ephemeral_line(self, name: str, stand_ins: Mapping[str, str]) -> Iterator[str]:
        """The ephemeral models that this one is made from, in order, and then itself."""
        parents: dict[str, list[str]] = {}
        waiting = [name]
        for each in waiting:
            if each not in parents:
                above = (parent for parent in self._nodes[each].parents if parent not in stand_ins)
                parents[each] = [parent for parent in above if self._nodes[parent].materialized == "ephemeral"]
                waiting += parents[each]
        return iter(TopologicalSorter(parents).static_order())

    def renderer(self, render: _RENDER, *, is_local: bool = False) -> Renderer:
        def rendered(
            *,
            incremental: bool = False,
            stand_ins: Mapping[str, str] | None = None,
            timeless: bool = False,
            scope: Mapping[str, Any] | None = None,
        ) -> SqlText:
            relation = partial(self.of, stand_ins=stand_ins, timeless=timeless)
            text = render(relation, incremental=incremental, timeless=timeless, scope=scope or {})
            return self._fetched(text) if is_local else text

        return rendered

    def _fetched(self, text: SqlText) -> SqlText:
        """The text with a dataset wherever ref(), source() or `this` wrote the name of a table."""
        tables = sorted((str(node.table) for node in self._nodes.values() if node.table), key=len, reverse=True)
        names = re.compile(f"({'|'.join(map(re.escape, tables))})")
        parts: list[str | Value] = []
        for part in text.parts:
            pieces = names.split(part) if isinstance(part, str) else [part]
            parts += (Value(Dataset(table=str(piece))) if index % 2 else piece for index, piece in enumerate(pieces))
        return SqlText(*parts, origins=text.origins)
