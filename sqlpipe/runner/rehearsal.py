"""Transpiles what would run, in order, and runs none of it. A table not built yet is known by what its SQL gives."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial

from sqlpipe.connections.base import Database
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.scripts import table_meant
from sqlpipe.connections.session import Query, Session
from sqlpipe.load import snapshots
from sqlpipe.load.copies import CopyReading
from sqlpipe.runner.activities import Action, Statement
from sqlpipe.runner.activities.data import Build, Copy, Lookup, Sql
from sqlpipe.runner.context import Context
from sqlpipe.runner.plans import Plan
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.errors import Problems, Refused, SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import CopySource, NewRows, Node
from sqlpipe.spec.tables import Column, Columns, Table, pick_columns, quote
from sqlpipe.sql.lexer import split_statements
from sqlpipe.sql.locate import located
from sqlpipe.sql.statements import nulls
from sqlpipe.sql.transpile import Source, Translation, Transpiler, Untranslatable
from sqlpipe.sql.values import bind

_DEFAULT_SCHEMAS = {"duckdb": "main", "postgres": "public", "tsql": "dbo", "spark": "default"}


class Rehearsal:
    pretty = False

    def __init__(self, reader: Reader, dialect: str) -> None:
        self.reader, self.dialect = reader, dialect
        self.transpiler = Transpiler(
            dialect, self._stored, exact_text=reader.connections.exact_text, pretty=self.pretty, is_rehearsal=True
        )
        self.problems = Problems()
        """Of every kind. Only the `refusals` are sure to stop a run, since a step may yet make what another lacks."""
        self._copied: dict[str, Callable[[], Columns]] = {}
        self._declared: dict[str, Callable[[], Columns]] = {}
        self._datasets: dict[str, Source] = {}
        self._unknown: SqlpipeError | None = None

    @cached_property
    def target(self) -> Database:
        return self.reader.connections.database()

    @property
    def refusals(self) -> Problems:
        return Problems(problem for problem in self.problems if isinstance(problem, Untranslatable))

    def plan(self, plan: Plan) -> Iterator[Statement]:
        return self.nodes(plan.nodes, plan.graph)

    def nodes(self, nodes: Iterable[Node], graph: Graph) -> Iterator[Statement]:
        self.declare_sources(graph)
        failed: set[str] = set()
        for node in nodes:
            found, statements = Problems(), list[str]()
            with found.gather(node.place):
                statements = self.node(node)
            # Below a model that failed, a missing table is no news.
            self.problems += [
                each for each in found if isinstance(each, Untranslatable) or failed.isdisjoint(node.parents)
            ]
            if found:
                failed.add(node.name)
            yield from ((node.name, sql) for sql in statements)

    def declare_sources(self, graph: Graph) -> None:
        for node in graph.nodes.values():
            if node.table and node.columns:
                self._declared[self._key(node.table)] = partial(self._typed, node.columns)

    def activity(self, action: Action, context: Context) -> Iterator[Statement]:
        """Raises what cannot be known yet, and keeps what is refused."""
        start = len(self.problems)
        with self.problems.gather():
            if isinstance(action, Build):
                yield from self.plan(action.plan(context))
            elif isinstance(action, Copy):
                yield from ((context.path, sql) for sql in self.copy(action, context))
            elif isinstance(action, Sql | Lookup):
                yield from ((context.path, sql) for sql in self.query(action, context))
        if found := [problem for problem in self.problems[start:] if not isinstance(problem, Untranslatable)]:
            raise Refused(*found)

    def node(self, node: Node) -> list[str]:
        if node.copy and node.table:
            self._expect(node.table, node.copy)
        elif node.render:
            columns = self.columns(node)
            if node.write and node.write.snapshot:
                columns += snapshots.own_columns(node.write.snapshot.settings, columns)
            if node.table:
                self.transpiler.declare(node.table, Source(self.named(node.table), columns))
            if node.write and node.write.mode != "replace" and not node.local_render:
                self.script(node.render(incremental=True))
            for setting in ("unique_key", "latest_by", "replace_by") if node.write else ():
                pick_columns(columns, getattr(node.write, setting), setting)
            if node.materialized == "view":
                self._refuse_files(node)
        return []

    def columns(self, node: Node) -> Columns:
        if node.local_render:
            return self._local_columns(node.local_render())
        assert node.render is not None
        found = self.script(node.render())
        if len(found) != 1:
            raise SqlpipeError(f"expected one SELECT, and found {len(found)} statements")
        return found[0].columns

    def _refuse_files(self, node: Node) -> None:
        assert node.render is not None
        for value in node.render().values:
            if isinstance(value, Dataset) and not is_on_target(value):
                refusal = Untranslatable(f"a view on {self.transpiler.target.title} cannot read {value.label}")
                refusal.hint = "Use materialized='table'."
                raise refusal

    def _local_columns(self, text: SqlText) -> Columns:
        def empty(value: Dataset | NewRows) -> str:
            if isinstance(value, NewRows):
                return "TRUE"
            return f"(SELECT {nulls(self.dataset(value).columns or ())})"

        with self._explaining(text):
            return self.reader.engine().describe(
                next(iter(split_statements(bind(text, "duckdb", empty), "duckdb")), "")
            )

    def copy(self, copy: Copy, context: Context) -> list[str]:
        if copy.to.table and is_on_target(copy.to):
            self._expect(self.target.table(copy.to.table), copy)
        if copy.source.query and is_on_target(copy.source):
            self.script(copy.source.query)
        return []

    def query(self, action: Sql | Lookup, context: Context) -> list[str]:
        source = action.source if isinstance(action, Lookup) else None
        text = source.query if source and is_on_target(source) else action.sql
        if not text or action.connection not in (None, TARGET) or action.dialect not in (None, "duckdb"):
            return []
        return [sql for each in self.script(text) for sql in each.statements]

    def script(self, text: SqlText) -> list[Translation]:
        with self._explaining(text):
            return self.transpiler.script(text, self.dataset, lambda _: "1 = 1")

    @contextmanager
    def _explaining(self, text: SqlText) -> Iterator[None]:
        """Where a dataset's columns are not known, that is the reason to give."""
        self._unknown = None
        with located(text):
            try:
                yield
            except Refused:
                raise
            except SqlpipeError as error:
                raise self._unknown or error from None

    def named(self, table: Table) -> Table:
        """A table's name on the system that the SQL is for."""
        table = replace(table, schema=table.schema or self.target.schema)
        is_default = table.schema == _DEFAULT_SCHEMAS[self.target.dialect]
        return replace(table, schema=_DEFAULT_SCHEMAS[self.dialect]) if is_default else table

    def _key(self, table: Table) -> str:
        return str(self.named(table)).lower()

    def _expect(self, table: Table, copy: CopySource) -> None:
        """A source is asked for its columns only if some SQL reads the copy."""
        self._copied[self._key(table)] = partial(self.copied_columns, copy)
        self.transpiler.forget(self.named(table))

    def copied_columns(self, copy: CopySource) -> Columns:
        with suppress(SqlpipeError):
            return _portable(CopyReading(self.reader, copy, self._session).columns())
        if (columns := self.dataset(copy.source).columns) is None:
            raise self._unknown or SqlpipeError(f"there is no table {copy.source.label}")
        kept = (replace(column, name=copy.renamed(column.name)) for column in columns)
        return (*kept, *(Column(name, "VARCHAR") for name in copy.add))

    @cached_property
    def _session(self) -> Session | None:
        try:
            return self.reader.session(self.target)
        except SqlpipeError as error:
            self.reader.control.notice(f"only declared types are known, since the target cannot be reached: {error}")
            return None

    def _stored(self, written: Table) -> Source:
        table, key = self.target.table(str(written)), self._key(written)
        if key in self._copied:
            return Source(self.named(table), self._copied[key]())
        columns = None
        if session := self._session:
            table, columns = table_meant(session, written)
        return Source(self.named(table), columns or (self._declared[key]() if key in self._declared else None))

    def dataset(self, dataset: Dataset) -> Source:
        if is_on_target(dataset):
            return self._on_target(dataset)
        if (key := repr(dataset)) not in self._datasets:
            label = re.sub(r"\W+", "_", dataset.label).strip("_").lower()[-40:]
            table = self.named(Table(f"_sqlpipe_in_{len(self._datasets) + 1}_{label}"))
            try:
                columns = _portable(self.reader.dataset(dataset).columns())
            except SqlpipeError as error:
                if not dataset.columns:
                    hint = "Declare its 'columns'."
                    self._unknown = SqlpipeError(
                        f"the columns of {dataset.label} are not known: {error.message}", hint=hint
                    )
                    return Source(table, None)
                columns = self._declared_columns(dataset)
            self._datasets[key] = Source(table, columns)
            self.arriving(dataset, table, columns)
        return self._datasets[key]

    def _typed(self, declared: Mapping[str, str]) -> Columns:
        texts = Query(self.reader.engine(), f"SELECT {nulls(Column(name, 'VARCHAR') for name in declared)}")
        return _portable(self.reader.declare(texts, dict(declared)).columns())

    def _declared_columns(self, dataset: Dataset) -> Columns:
        columns = self._typed(dataset.columns)
        return pick_columns(columns, dataset.select, "select") if dataset.select else columns

    def _on_target(self, dataset: Dataset) -> Source:
        rows = dataset.query or SqlText(f"SELECT * FROM {self.target.table(dataset.table or '')}")
        if dataset.table and not (dataset.columns or dataset.select or dataset.sample is not None):
            return self.transpiler.find(self.target.table(dataset.table))
        declared = self._typed(dataset.columns) if dataset.columns else ()
        if dataset.table and declared and not self.transpiler.find(table := self.target.table(dataset.table)).columns:
            self.transpiler.declare(table, Source(self.named(table), declared))
        if declared or dataset.select or dataset.sample is not None:
            casts = ", ".join(f"CAST({column.sql} AS {column.type}) AS {column.sql}" for column in declared)
            rows = SqlText.join(f"SELECT * {casts and f'REPLACE ({casts})'} FROM (", rows, "\n)")
            chosen = ", ".join(map(quote, dataset.select)) or "*"
            rows = SqlText.join(
                f"SELECT {chosen} FROM (", rows, ")" if dataset.sample is None else f") LIMIT {dataset.sample}"
            )
        with located(rows):
            found = self.transpiler.script(rows, self.dataset)[-1]
        return Source(f"(\n{found.statements[-1]}\n)", found.columns)

    def arriving(self, dataset: Dataset, table: Table, columns: Columns) -> None:
        """Rows from another system are read for the first time, as this table."""


def is_on_target(dataset: Dataset) -> bool:
    return not dataset.path and dataset.connection in (None, "", TARGET)


def _portable(columns: Columns) -> Columns:
    return tuple(Column(column.name, column.type) for column in columns)
