"""What a model's SELECT does with its datasets: what may be sent to their source, and what a watermark would break."""

import re
from collections.abc import Iterator, Mapping

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import Scope, build_scope

from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql.lexer import code_only

NEW_ROWS = "_sqlpipe_new_rows"
_LIMITED = "LIMIT or a sample with a 'cursor' would move the checkpoint past rows that were never read"


class Lineage:
    """`datasets` maps the name that stands for each in the SQL to its key. What is not understood is not narrowed."""

    def __init__(self, sql: str, dialect: str, datasets: Mapping[str, str]) -> None:
        self.code, self.datasets = code_only(sql, dialect).lower(), datasets
        try:
            self.root = build_scope(sqlglot.parse_one(sql, read=dialect))
        except sqlglot.errors.SqlglotError:
            self.root = None
        self.scopes = list(self.root.traverse()) if self.root else []

    def check_incremental(self) -> None:
        if self.root is None:
            if re.search(rf"\b(limit|sample|tablesample|fetch|offset|{NEW_ROWS})\b", self.code):
                raise SqlpipeError("sqlpipe cannot read this SELECT well enough to place a watermark in it safely")
            return
        for scope in self._feeding(self.root):
            if any(scope.expression.args.get(key) for key in ("limit", "offset")) or scope.find(exp.TableSample):
                raise SqlpipeError(_LIMITED, hint="Remove it.")
        self._check_groups(self.root, is_grouped=False)

    def _feeding(self, scope: Scope) -> Iterator[Scope]:
        """The scope, and those whose rows become its rows."""
        yield scope
        for inner in _inputs(scope):
            yield from self._feeding(inner)

    def _check_groups(self, scope: Scope, *, is_grouped: bool) -> None:
        select = scope.expression
        group = select.args.get("group")
        for marker in _markers(scope):
            is_after = isinstance(marker.find_ancestor(exp.Having, exp.Qualify, exp.Select), exp.Having | exp.Qualify)
            keeps_groups = group and marker.expressions[0] in group.expressions and not scope.find(exp.Window)
            if is_grouped or (_combines_rows(scope) and not is_after and not keeps_groups):
                raise SqlpipeError(
                    "new_rows() here would leave a group with only some of its rows",
                    hint="Pick the changed groups instead: where key in (select key from ... where new_rows(...)).",
                )
        for inner in _inputs(scope):
            self._check_groups(inner, is_grouped=is_grouped or _combines_rows(scope))

    def origin(self, output: str) -> tuple[str, str] | None:
        """The dataset and column that an output column passes through from, row for row."""
        return self._trace(self.root, output.lower()) if self.root else None

    def only_picks_columns(self) -> bool:
        """Whether it has no filter, join, order or expression at all."""
        return bool(self.scopes) and all(
            isinstance(select := scope.expression, exp.Select)
            and {key for key, value in select.args.items() if value} <= {"with_", "expressions", "from_"}
            and all(isinstance(field.unalias(), exp.Column | exp.Star) for field in select.selects)
            and not select.find(exp.TableSample)
            for scope in self.scopes
        )

    def filtered(self) -> tuple[str, str] | None:
        """The dataset and column that the only new_rows() filters outright."""
        found = [(scope, marker) for scope in self.scopes for marker in _markers(scope)]
        if len(found) != 1:
            return None
        scope, marker = found[0]
        parent = marker.parent
        while isinstance(parent, exp.And | exp.Paren):
            parent = parent.parent
        column = marker.expressions[0]
        return self._follow(scope, column) if isinstance(parent, exp.Where) and isinstance(column, exp.Column) else None

    def _trace(self, scope: Scope, name: str) -> tuple[str, str] | None:
        select = scope.expression
        if (
            not isinstance(select, exp.Select)
            or _combines_rows(scope)
            or scope.outer_columns
            or select.args.get("limit")
        ):
            return None
        stars = [field for field in select.selects if field.is_star]
        named = [field.unalias() for field in select.selects if field.alias_or_name.lower() == name]
        if len(named) == 1 and not stars and isinstance(named[0], exp.Column):
            return self._follow(scope, named[0])
        if len(stars) == 1 and not named and not any((stars[0].find(exp.Star) or stars[0]).args.values()):
            return self._follow(scope, exp.column(name, stars[0].args.get("table")))
        return None

    def _follow(self, scope: Scope, column: exp.Column) -> tuple[str, str] | None:
        sources = {alias.lower(): found for alias, found in scope.selected_sources.items()}
        alias = column.table.lower() or (next(iter(sources)) if len(sources) == 1 else "")
        if alias not in sources or scope.pivots:
            return None
        for join in scope.expression.args.get("joins") or ():
            # Filtering the side that an outer join may pad would turn its rows into NULLs, not remove them.
            is_padded = join.side in ("RIGHT", "FULL") or (join.side and join.alias_or_name.lower() == alias)
            if is_padded or join.method in ("ASOF", "POSITIONAL"):
                return None
        source = sources[alias][1]
        if self._times_read(source) > 1:
            return None
        if isinstance(source, Scope):
            return self._trace(source, column.name.lower())
        is_plain = source.name in self.datasets and not source.alias_column_names
        return (self.datasets[source.name], column.name) if is_plain else None

    def _times_read(self, source: Scope | exp.Table) -> int:
        if isinstance(source, exp.Table):
            return len(re.findall(rf"\b{re.escape(source.name)}\b", self.code))
        return sum(found is source for scope in self.scopes for _, found in scope.selected_sources.values())

    def columns_used(self, key: str, columns: list[str]) -> list[str]:
        if self.root is None:
            return columns
        mentioned = {name.name.lower() for name in self.root.expression.find_all(exp.Identifier)}
        readers = [
            (scope, alias, source)
            for scope in self.scopes
            for alias, (_, source) in scope.selected_sources.items()
            if isinstance(source, exp.Table) and self.datasets.get(source.name) == key
        ]
        if (
            not readers
            or len(readers) != self._times_read(readers[0][2])
            or any(_reads_all(*found) for found in readers)
        ):
            return columns
        return [name for name in columns if name.lower() in mentioned] or columns[:1]


def _reads_all(scope: Scope, alias: str, table: exp.Table) -> bool:
    select = scope.expression
    stars = [star for star in scope.find_all(exp.Star) if not isinstance(star.parent, exp.Count)]
    return bool(
        any(not isinstance(star.parent, exp.Column) or star.parent.table.lower() == alias.lower() for star in stars)
        or table.alias_column_names
        or scope.pivots
        or select.find(exp.Columns, exp.PositionalColumn)
        or any(join.method == "NATURAL" for join in select.args.get("joins") or ())
        or any(column.name.lower() == alias.lower() for column in select.find_all(exp.Column))
    )


def _inputs(scope: Scope) -> list[Scope]:
    sources = [source for _, source in scope.selected_sources.values() if isinstance(source, Scope)]
    return [inner for inner in (*sources, *scope.set_operation_scopes) if not isinstance(inner.expression, exp.Lateral)]


def _markers(scope: Scope) -> list[exp.Anonymous]:
    return [call for call in scope.find_all(exp.Anonymous) if call.name.lower() == NEW_ROWS]


def _combines_rows(scope: Scope) -> bool:
    select = scope.expression
    distinct = select.args.get("distinct")
    is_picking = isinstance(distinct, exp.Distinct) and distinct.args.get("on")
    is_grouping = any(select.args.get(key) for key in ("group", "having", "qualify"))
    return bool(is_picking or is_grouping or scope.pivots or scope.find(exp.Window, exp.AggFunc))
