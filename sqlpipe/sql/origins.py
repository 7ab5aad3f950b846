"""Which columns of which tables each column of a SELECT is computed from. What cannot be told is left without."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, zip_longest

import sqlglot
from sqlglot import exp

Origins = frozenset[tuple[str, str]]
"""Pairs of a relation, by the caller's name for it, and a column."""
NOTHING: Origins = frozenset()


@dataclass(frozen=True)
class Shape:
    """What is known of a relation's columns."""

    columns: tuple[tuple[str, Origins], ...] = ()
    others: tuple[frozenset[str], ...] = ()
    """One for each `*` over columns that are not all known: the relations whose columns it passes on."""

    @classmethod
    def of(cls, relation: str, names: Iterable[str], *, is_whole: bool) -> "Shape":
        columns = tuple((name, frozenset({(relation, name)})) for name in names)
        return cls(columns, () if is_whole else (frozenset({relation}),))

    @cached_property
    def by_name(self) -> dict[str, Origins]:
        return {name.lower(): origins for name, origins in reversed(self.columns)}

    def origins(self, name: str) -> Origins:
        if name.lower() in self.by_name:
            return self.by_name[name.lower()]
        return frozenset((relation, name) for relation in self.others[0]) if len(self.others) == 1 else NOTHING

    def renamed(self, names: list[str]) -> "Shape":
        """With its first columns named as an alias lists them."""
        if self.others and names:
            return Shape(tuple((name, NOTHING) for name in names), OPAQUE.others)
        first = zip_longest(names, (origins for _, origins in self.columns[: len(names)]))
        return replace(self, columns=(*((a, b or NOTHING) for a, b in first), *self.columns[len(names) :]))


OPAQUE = Shape(others=(frozenset(),))
Tables = Callable[[str, str], Shape]
"""Gives the shape of a table from its schema, which may be empty, and its name; both in lower case."""


def trace(sql: str, dialect: str, tables: Tables) -> Shape:
    try:
        return _Scope(tables).query(sqlglot.parse_one(sql, read=dialect))
    except (sqlglot.errors.SqlglotError, RecursionError):
        return OPAQUE


@dataclass
class _Scope:
    tables: Tables
    ctes: Mapping[str, Shape] = field(default_factory=dict)
    outer: "_Scope | None" = None
    sources: dict[str, Shape] = field(default_factory=dict)
    row: Shape = field(default_factory=Shape)
    """All the sources, joined."""
    aliases: dict[str, Origins] = field(default_factory=dict)
    windows: dict[str, exp.Expr] = field(default_factory=dict)

    def query(self, query: exp.Expr) -> Shape:
        """The shape of a query that stands in this scope."""
        inner = _Scope(self.tables, self.ctes, self)
        for cte in query.ctes if isinstance(query, exp.Query) else ():
            is_recursive = cte.parent and cte.parent.args.get("recursive") and isinstance(cte.this, exp.Union)
            for body in (cte.this.this, cte.this) if is_recursive else (cte.this,):
                inner.ctes = {**inner.ctes, cte.alias.lower(): inner.query(body).renamed(cte.alias_column_names)}
        if isinstance(query, exp.Subquery):
            return inner.query(query.this)
        if isinstance(query, exp.SetOperation):
            return inner._combined(query)
        return inner._select(query) if isinstance(query, exp.Select) else OPAQUE

    def _combined(self, query: exp.SetOperation) -> Shape:
        # A long UNION leans left, and is walked without recursion.
        steps = [query]
        while isinstance(steps[-1].this, exp.SetOperation):
            steps.append(steps[-1].this)
        shape = self.query(steps[-1].this)
        for step in reversed(steps):
            if not isinstance(step, exp.Except):
                shape = _united(shape, self.query(step.expression), by_name=bool(step.args.get("by_name")))
        return shape

    def _select(self, select: exp.Select) -> Shape:
        for clause in filter(None, (select.args.get("from_"), *(select.args.get("joins") or ()))):
            self._join(clause)
        self.windows = {window.name.lower(): window for window in select.args.get("windows") or ()}
        columns, others = list[tuple[str, Origins]](), list[frozenset[str]]()
        for item in select.expressions:
            if (isinstance(item, exp.Star | exp.Column) and item.is_star) or item.find(exp.Columns):
                spread = self._star(item)
                columns += spread.columns
                others += spread.others
            else:
                name = item.alias_or_name if isinstance(item, exp.Alias | exp.Column | exp.Dot) else item.sql()
                columns.append((name, self._origins(item)))
                self.aliases[name.lower()] = columns[-1][1]
        return Shape(tuple(columns), tuple(others))

    def _join(self, clause: exp.Expr) -> None:
        source, side = clause.this, clause.text("side").upper()
        shape = self.sources[source.alias_or_name.lower()] = self._source(source)
        if clause.text("kind").upper() in ("SEMI", "ANTI"):
            return
        shared = [name.name for name in clause.args.get("using") or ()]
        if clause.text("method").upper() == "NATURAL":
            shared = [name for name in shape.by_name if name in self.row.by_name]
        merged = {
            name.lower(): (NOTHING if side == "RIGHT" else self.row.origins(name))
            | (shape.origins(name) if side in ("RIGHT", "FULL") else NOTHING)
            for name in shared
        }
        left = [(name, merged.get(name.lower(), origins)) for name, origins in self.row.columns]
        left += [(name, merged[name.lower()]) for name in shared if name.lower() not in self.row.by_name]
        right = [column for column in shape.columns if column[0].lower() not in merged]
        self.row = Shape((*left, *right), self.row.others + shape.others)

    def _source(self, source: exp.Expr) -> Shape:
        names, body = source.alias_column_names, source.this
        if source.args.get("pivots"):
            return OPAQUE
        if isinstance(source, exp.Table) and isinstance(body, exp.Identifier):
            schema, name = source.db.lower(), source.name.lower()
            return (self.ctes[name] if not schema and name in self.ctes else self.tables(schema, name)).renamed(names)
        if isinstance(source, exp.Subquery | exp.Lateral) and isinstance(body, exp.Query):
            return self.query(body).renamed(names)
        # VALUES, UNNEST or a table function: each of its columns comes from whatever it is given.
        given = self._origins(source)
        return Shape(tuple((name, given) for name in names)) if names else OPAQUE

    def _star(self, item: exp.Expr) -> Shape:
        star = item if isinstance(item, exp.Star) else item.this
        if not isinstance(star, exp.Star) or isinstance(item, exp.Columns):
            return OPAQUE
        shape = self.sources.get(item.table.lower(), OPAQUE) if isinstance(item, exp.Column) else self.row
        dropped = {each.name.lower() for each in star.args.get("except_") or ()}
        renames = {each.this.name.lower(): each.alias for each in star.args.get("rename") or ()}
        changed = {each.alias.lower(): self._origins(each) for each in star.args.get("replace") or ()}
        unseen = [(name, shape.origins(name)) for name in (*renames, *changed) if name not in shape.by_name]
        kept = (
            (renames.get(name.lower(), name), changed.get(name.lower(), origins))
            for name, origins in (*shape.columns, *unseen)
            if name.lower() not in dropped
        )
        return Shape(tuple(kept), shape.others)

    def _origins(self, expression: exp.Expr) -> Origins:
        found: set[tuple[str, str]] = set()
        for node in expression.walk(prune=lambda node: isinstance(node, exp.Query | exp.Column)):
            if isinstance(node, exp.Column):
                found |= self._column([part.name for part in node.parts]) if not node.is_star else NOTHING
            elif isinstance(node, exp.Query):
                found.update(*(origins for _, origins in self.query(node).columns))
            elif isinstance(node, exp.Window) and (named := self.windows.get(node.text("alias").lower())):
                found |= self._origins(named)
        return frozenset(found)

    def _column(self, parts: list[str]) -> Origins:
        """`parts` may begin with a schema and a table, and may end with the fields of a struct."""
        for table, name in pairwise(parts):
            scope: _Scope | None = self
            while scope:
                if table.lower() in scope.sources:
                    return scope.sources[table.lower()].origins(name)
                scope = scope.outer
        name = parts[0].lower()
        if name not in self.row.by_name and name in self.aliases:
            return self.aliases[name]
        if name in self.row.by_name or self.row.others or not self.outer:
            return self.row.origins(parts[0])
        return self.outer._column(parts)


def _united(left: Shape, right: Shape, *, by_name: bool) -> Shape:
    if not (by_name or left.others or right.others):
        pairs = zip(left.columns, right.columns, strict=False)
        return Shape(tuple((name, origins | more) for (name, origins), (_, more) in pairs))
    if not (by_name or (left.others and right.others)):
        return left
    names = [name for name, _ in left.columns] + [name for name, _ in right.columns if name.lower() not in left.by_name]
    is_plain = len(left.others) <= 1 and len(right.others) <= 1
    others = left.others + right.others
    return Shape(
        tuple((name, left.origins(name) | right.origins(name)) for name in names),
        (frozenset[str]().union(*others),) if others and is_plain else others,
    )
