"""What `ref()` and `source()` stand for."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import chain
from typing import Any

from sqlpipe.dbt.context import Facts
from sqlpipe.dbt.relations import CTE_PREFIX, Naming, Relation
from sqlpipe.project import facts
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Place, SqlpipeError, unknown
from sqlpipe.spec.expressions import Origin, SqlText, Value
from sqlpipe.spec.models import Node, Renderer
from sqlpipe.spec.tables import Table, quote
from sqlpipe.sql import jinja
from sqlpipe.sql.lexer import code_only
from sqlpipe.sql.selects import unterminated

_WITH = re.compile(r"\s*with\b(\s+recursive\b)?", re.IGNORECASE)


def missing(name: str, nodes: Mapping[str, Node], place: Place | None = None) -> SqlpipeError:
    if name.startswith("source:"):
        sources = (each.removeprefix("source:") for each, node in nodes.items() if node.kind == "source")
        return unknown("source", name.removeprefix("source:"), sources, place)
    return unknown(
        "model", name, (each for each, node in nodes.items() if node.kind in ("model", "seed", "snapshot")), place
    )


class Relations:
    def __init__(self, nodes: Mapping[str, Node], naming: Naming) -> None:
        self.nodes, self.naming = nodes, naming
        self.graph = Facts(lambda: facts.graph(nodes, naming))

    def resolve(self, name: str, package: str = "") -> str:
        """The node that a ref means. A package's model is `package.model` only where another has its name."""
        home, _, bare = name.partition(".")
        choices: Iterable[str]
        if bare and home in self.naming.packages:
            choices, name = (name, bare), bare
        else:
            first = (f"{package}.{name}",) if self.naming.prefers_own_package else ()
            choices = chain(first, (name,), (f"{each}.{name}" for each in (package, *self.naming.packages)))
        return self._versions.get(name) or next((each for each in choices if each in self.nodes), name)

    @cached_property
    def _versions(self) -> dict[str, str]:
        versioned = [node for node in self.nodes.values() if node.version]
        latest = {node.stem: node.name for node in versioned if node.version_status == "latest"}
        return latest | {f"{node.stem}.v{node.version}": node.name for node in versioned}

    def renderer(self, render: Callable[..., SqlText], *, is_local: bool = False, inlines: bool = False) -> Renderer:
        """`inlines` is for SQL that may not be a SELECT, and so can have no CTEs put above it."""

        def rendered(
            *,
            incremental: bool = False,
            stand_ins: Mapping[str, str] | None = None,
            timeless: bool = False,
            scope: Mapping[str, Any] | None = None,
        ) -> SqlText:
            as_ctes = self.naming.is_dbt and not (timeless or inlines)
            uses = Uses(self, stand_ins or {}, timeless=timeless, as_ctes=as_ctes)
            text = uses.completed(render(uses, incremental=incremental, timeless=timeless, scope=scope or {}))
            return self._fetched(text) if is_local else text

        return rendered

    @cached_property
    def _table_names(self) -> re.Pattern[str]:
        tables = sorted((str(node.table) for node in self.nodes.values() if node.table), key=len, reverse=True)
        database = re.escape(quote(self.naming.database)) if self.naming.database else "(?!)"
        return re.compile(rf"(?:{database}\.)?({'|'.join(map(re.escape, tables))})")

    def _fetched(self, text: SqlText) -> SqlText:
        """The text with a dataset wherever ref(), source() or `this` wrote the name of a table."""
        parts: list[str | Value] = []
        for part in text.parts:
            pieces = self._table_names.split(part) if isinstance(part, str) else [part]
            parts += (Value(Dataset(table=str(piece))) if index % 2 else piece for index, piece in enumerate(pieces))
        return SqlText(*parts, origins=text.origins)


class Uses:
    """The refs of one rendering. With `as_ctes`, what has no name of its own is given one above the statement."""

    def __init__(
        self, relations: Relations, stand_ins: Mapping[str, str], *, timeless: bool = False, as_ctes: bool = False
    ) -> None:
        self.relations, self.nodes, self.naming = relations, relations.nodes, relations.naming
        self._stand_ins, self._timeless, self._as_ctes = dict(stand_ins), timeless, as_ctes
        self._ctes: dict[str, SqlText] = {}
        self._origins: list[Origin] = []

    def __call__(self, name: str, package: str = "") -> Relation:
        name = self.relations.resolve(name, package)
        if (node := self.nodes.get(name)) is None:
            raise missing(name, self.nodes)
        if node.refusal and node.kind == "source":
            raise node.refusal
        relation = self.named(node.table or Table(node.short_name), node)
        if name in self._stand_ins:
            return self._standing_in(relation, node, self._stand_ins[name])
        if node.location:
            return replace(relation, text=jinja.current().inline(node.location))
        if node.elsewhere and not (self.naming.has_views_of_files and node.elsewhere.path):
            return replace(relation, text=jinja.current().hold(node.elsewhere))
        if node.table:
            return relation
        if not self._as_ctes:
            select = self._written_out(name)
            self._origins += select.origins
            return replace(relation, type="cte", text=jinja.current().inline(select))
        for each in self._ephemeral_line(name):
            self._ctes[label := _cte_name(self.nodes[each])] = self._select(each, self._stand_ins)
            self._stand_ins[each] = label
        return self._standing_in(relation, node, self._stand_ins[name])

    def named(self, table: Table, node: Node | None) -> Relation:
        quoting = dict(node.config.get("quoting") or {}) if node else {}
        shared = {} if node and node.kind == "source" else self.naming.quoting
        return self.naming.relation(table, {**shared, **quoting}, timeless=self._timeless)

    def _standing_in(self, relation: Relation, node: Node, text: str) -> Relation:
        if text == str(node.table):
            return relation
        if self._as_ctes and text.startswith("("):
            self._ctes[label := _cte_name(node)] = SqlText(text)
            return replace(relation, text=label, rows=text)
        if text in self._ctes:
            rows = jinja.current().inline(SqlText.join("(", self.completed(SqlText(f"SELECT * FROM {text}")), ")"))
            return Relation(text, type="cte", text=text, rows=rows)
        stored = str(node.table) if node.table and text.strip('"').isidentifier() else None
        return replace(relation, type=None if node.table else "cte", text=text, rows=stored)

    def completed(self, text: SqlText) -> SqlText:
        """The statement with its CTEs, and with the files that its parts were written in."""
        if not self._ctes or not text.parts:
            return SqlText(*text.parts, origins=(*self._origins, *text.origins))
        pieces: list[str | SqlText] = []
        for label, select in self._ctes.items():
            pieces += [f"{',' if pieces else ''} {label} AS ", select]
        first, rest = text.parts[0], SqlText(*text.parts[1:], origins=text.origins)
        if isinstance(first, str) and (own := _WITH.match(code_only(first, self.naming.dialect))):
            return SqlText.join(first[: own.end()], *pieces, ",", first[own.end() :], rest)
        return SqlText.join("WITH", *pieces, "\n", text)

    def _select(self, name: str, stand_ins: Mapping[str, str]) -> SqlText:
        if (render := self.nodes[name].render) is None:
            raise missing(name, self.nodes)
        select = render(stand_ins=stand_ins, timeless=self._timeless)
        return SqlText.join("(\n", unterminated(select, self.naming.dialect), "\n)")

    def _written_out(self, name: str) -> SqlText:
        """An ephemeral model's SELECT. Those above it are CTEs, so each is written once however often it is read."""
        pieces: list[str | SqlText] = []
        stand_ins = dict(self._stand_ins)
        for each in self._ephemeral_line(name):
            select = self._select(each, stand_ins)
            if each == name and not pieces:
                return select
            stand_ins[each] = f"_sqlpipe_cte_{len(stand_ins)}"
            pieces += [f"{',' if pieces else '(WITH'} {stand_ins[each]} AS ", select]
        return SqlText.join(*pieces, f" SELECT * FROM {stand_ins[name]})")

    def _ephemeral_line(self, name: str) -> Iterator[str]:
        """The ephemeral models that this one is made from, in order, and then itself."""
        parents: dict[str, list[str]] = {}
        waiting = [name]
        for each in waiting:
            if each not in parents:
                above = (parent for parent in self.nodes[each].parents if parent not in self._stand_ins)
                parents[each] = [parent for parent in above if self.nodes[parent].materialized == "ephemeral"]
                waiting += parents[each]
        return iter(TopologicalSorter(parents).static_order())


def _cte_name(node: Node) -> str:
    return CTE_PREFIX + re.sub(r"\W", "_", node.config.get("alias") or node.name)
