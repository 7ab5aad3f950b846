"""`compile --to`: scripts for another dialect that do what sqlpipe would, as far as SQL alone can."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from sqlpipe.load.copies import CopyReading
from sqlpipe.load.strategies import DELETED_AT
from sqlpipe.runner import nodes
from sqlpipe.runner.activities import Action, Statement
from sqlpipe.runner.activities.data import Copy, Lookup, Sql
from sqlpipe.runner.context import Context
from sqlpipe.runner.plans import Plan
from sqlpipe.runner.rehearsal import Rehearsal, is_on_target
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.expressions import SqlText, Value
from sqlpipe.spec.models import CopySource, Node
from sqlpipe.spec.tables import Columns, Table, pick_columns, quote
from sqlpipe.spec.writes import AUTO_KEY, Write
from sqlpipe.sql.statements import all_of, names
from sqlpipe.sql.transpile import Source
from sqlpipe.sql.values import bind, literal

_ROWS_AN_INSERT = 1000


class Port(Rehearsal):
    """Each script is written in DuckDB's SQL, and transpiled as a model is."""

    pretty = True

    @cached_property
    def _preludes(self) -> list[str]:
        """What must come before the statement that is being written."""
        return []

    @cached_property
    def _schemas(self) -> set[str | None]:
        return {"default"} if self.dialect == "spark" else {"public", "dbo"}

    def sql(self, *pieces: str | SqlText, note: str = "") -> list[str]:
        statements = [sql for each in self.script(SqlText.join(*pieces)) for sql in each.statements]
        if note and statements:
            statements[0] = f"{nodes.comment(note)}\n{statements[0]}"
        preludes = self._preludes.copy()
        self._preludes.clear()
        return preludes + statements

    def inline(self, text: SqlText) -> Iterator[Statement]:
        return (("inline", sql) for sql in self.sql(text))

    def plan(self, plan: Plan) -> Iterator[Statement]:
        # Views go first, since a table cannot be dropped from under one.
        for view in reversed([node for node in plan.nodes if node.materialized == "view"]):
            yield from ((view.name, sql) for sql in self.sql(f"DROP VIEW IF EXISTS {view.table}"))
        yield from super().plan(plan)

    def activity(self, action: Action, context: Context) -> Iterator[Statement]:
        yield from super().activity(action, context)
        for name, query, tables in action.portable(context):
            for table, columns in tables.items():
                self.transpiler.declare(table, Source(table, columns))
            start = len(self.refusals)
            with self.refusals.gather():
                yield from ((name, sql) for sql in self.sql(query))
            for refusal in self.refusals[start:]:
                refusal.message, refusal.hint = f"{name}: {refusal.message}", "A run computes it in DuckDB."

    def arriving(self, dataset: Dataset, table: Table, columns: Columns) -> None:
        self._preludes.extend(self._create(table, columns, f"load this from {dataset.label} before going on"))

    def _create(self, table: Table, columns: Columns, note: str = "") -> list[str]:
        fields = ", ".join(f"{column.sql} {column.type}" for column in columns)
        return [*self._schema(table), *self.sql(f"CREATE TABLE IF NOT EXISTS {table} ({fields})", note=note)]

    def _schema(self, table: Table) -> list[str]:
        if (schema := self.named(table).schema) in self._schemas:
            return []
        self._schemas.add(schema)
        return self.sql(f"CREATE SCHEMA IF NOT EXISTS {quote(schema or '')}")

    def node(self, node: Node) -> list[str]:
        if node.copy and node.write and node.table:
            if node.kind == "seed":
                return self._seed(node.table, node.copy)
            return self._copy(node.copy, node.write, node.elsewhere or Dataset(table=str(node.table)))
        if node.render is None:
            return []
        super().node(node)
        rows = node.render()
        if node.table is None:
            return self.sql(rows, note="a test: each row that it gives is a failure" * node.is_test)
        if node.write is None:
            return [*self._schema(node.table), *self.sql(f"CREATE VIEW {node.table} AS\n", rows)]
        columns, later = self.transpiler.find(node.table).columns or (), node.render(incremental=True)
        if node.local_render:
            self._preludes.clear()
            return self._create(node.table, columns, "engine: duckdb, so sqlpipe computes these rows, and loads them")
        if node.elsewhere:
            return self.sql(rows, note=nodes.summary(node.write, node.elsewhere.label))
        if node.write.snapshot or node.write.increment:
            summary = nodes.summary(node.write, self.named(node.table).label)
            return self.sql(later, note=f"{summary}\nsqlpipe writes these rows; this script only reads them")
        return self._write(node.table, node.write, columns, rows, later)

    def _seed(self, table: Table, copy: CopySource) -> list[str]:
        query = CopyReading(self.reader, copy, None).rows()
        columns = query.columns()
        texts = query.select(", ".join(query.session.as_text(column.sql, column) for column in columns))
        rows = [f"({', '.join(map(literal, row))})" for row in query.session.fetch(texts.sql)]
        statements = [*self.sql(f"DROP TABLE IF EXISTS {table}"), *self._create(table, columns)]
        for start in range(0, len(rows), _ROWS_AN_INSERT):
            statements += self.sql(f"INSERT INTO {table} VALUES {', '.join(rows[start : start + _ROWS_AN_INSERT])}")
        return statements

    def copy(self, copy: Copy, context: Context) -> list[str]:
        if not (is_on_target(copy.source) or is_on_target(copy.to)):
            return self._elsewhere(copy, context, f"sqlpipe copies {copy.source.label} to {copy.to.label}")
        return self._copy(copy, copy.as_write(), copy.to)

    def _copy(self, copy: CopySource, write: Write, to: Dataset) -> list[str]:
        if not (is_on_target(copy.source) or is_on_target(to)):
            return [nodes.comment(f"sqlpipe copies {copy.source.label} to {to.label}; the target has no part in it")]
        renames = ", ".join(f"{quote(old)} AS {quote(new)}" for old, new in copy.mapping.items())
        added = [piece for name, value in copy.add.items() for piece in (", ", Value(value), f" AS {quote(name)}")]
        rows = SqlText(f"SELECT * {renames and f'RENAME ({renames})'}", *added, " FROM ", Value(copy.source))
        if write.unique_key == AUTO_KEY:
            write = write.model_copy(update={"unique_key": CopyReading(self.reader, copy, None).primary_key()})
        if not (to.table and is_on_target(to)):
            return self.sql(rows, note=nodes.summary(write, to.label))
        return self._write(self.target.table(to.table), write, self.script(rows)[0].columns, rows, rows)

    def query(self, action: Sql | Lookup, context: Context) -> list[str]:
        source = action.source if isinstance(action, Lookup) else None
        if source and is_on_target(source):
            return self.sql(SqlText("SELECT * FROM ", Value(source)))
        if action.sql and action.connection in (None, TARGET) and action.dialect in (None, "duckdb"):
            return self.sql(action.sql)
        if action.sql and action.connection in (None, TARGET) and action.dialect == self.dialect:
            return self._as_written(action.sql)
        return self._elsewhere(
            action, context, f"sqlpipe reads {source.label}" if source else "sqlpipe runs this SQL as written"
        )

    def _as_written(self, text: SqlText) -> list[str]:
        sql = bind(
            text, self.dialect, lambda value: str(self.dataset(value).name) if isinstance(value, Dataset) else ""
        )
        return [*self.sql(";"), sql.strip().rstrip(";")]

    def _elsewhere(self, action: Copy | Sql | Lookup, context: Context, what: str) -> list[str]:
        if self.target.dialect == self.dialect:
            return [sql for _, sql in action.statements(context)]
        return [nodes.comment(f"{what}; the target has no part in it")]

    def _write(self, table: Table, write: Write, columns: Columns, first: SqlText, later: SqlText) -> list[str]:
        statements, note = self._schema(table), nodes.summary(write, self.named(table).label)
        if write.mode == "replace" and write.owns_table:
            return statements + self.sql(f"CREATE OR REPLACE TABLE {table} AS\n", first)
        self.transpiler.declare(table, Source(self.named(table), None))
        if repr(first) == repr(later):
            statements += self._create(table, (*columns, *[DELETED_AT] * (write.deletes == "mark")))
        else:
            statements += self.sql(f"CREATE TABLE IF NOT EXISTS {table} AS\n", first)
        stage = replace(table, name="_sqlpipe_stage")
        note += "\nsqlpipe reads only the rows past its checkpoint; this script reads them all" * bool(write.cursor)
        statements += self.sql(f"CREATE OR REPLACE TABLE {stage} AS\n", later, note=note)
        steps = list(_publish(table, stage, write, columns))
        for sql in (*(steps if self.dialect == "spark" else ("BEGIN", *steps, "COMMIT")), f"DROP TABLE {stage}"):
            statements += self.sql(sql)
        return statements


def _publish(table: Table, stage: Table, write: Write, columns: Columns) -> Iterator[str]:
    key = pick_columns(columns, write.unique_key or write.replace_by, "key")
    equal = "IS NOT DISTINCT FROM" if write.null_keys_match else "="
    match = all_of(f"t.{column.sql} {equal} s.{column.sql}" for column in key)
    is_staged = f"EXISTS (SELECT 1 FROM {stage} AS s WHERE {match})"
    insert = f"INSERT INTO {table} ({names(columns)}) SELECT {names(columns)} FROM {stage} AS s"
    if write.mode == "replace" or write.replace_by:
        yield f"DELETE FROM {table} AS t" + f" WHERE {is_staged}" * bool(key)
        yield insert
    elif write.mode == "append" and write.cursor:
        cursor = quote(write.cursor)
        yield f"{insert} WHERE NOT EXISTS (SELECT 1 FROM {table} AS t WHERE t.{cursor} >= s.{cursor})"
    elif write.mode == "append":
        yield insert
    else:
        yield _merge(table, stage, write, columns, match)
    if write.deletes == "remove":
        yield f"DELETE FROM {table} AS t WHERE NOT {is_staged}"
    elif write.deletes:
        mark = DELETED_AT.sql
        yield f"UPDATE {table} AS t SET {mark} = CASE WHEN NOT {is_staged} THEN coalesce({mark}, now()) END"


def _merge(table: Table, stage: Table, write: Write, columns: Columns, match: str) -> str:
    key, source = pick_columns(columns, write.unique_key, "unique_key"), str(stage)
    if order := write.latest_by or tuple(filter(None, [write.cursor])):
        latest = ", ".join(f"{quote(name)} DESC" for name in order)
        source = f"(SELECT * FROM {stage} QUALIFY row_number() OVER (PARTITION BY {names(key)} ORDER BY {latest}) = 1)"
    is_current = ""
    for name in map(quote, reversed(write.latest_by)):
        is_tied = f"s.{name} IS NOT DISTINCT FROM t.{name}{is_current}"
        is_current = f" AND (s.{name} > t.{name} OR s.{name} IS NOT NULL AND t.{name} IS NULL OR {is_tied})"
    assignments = ", ".join(f"{column.sql} = s.{column.sql}" for column in columns if column not in key)
    return (
        f"MERGE INTO {table} AS t USING {source} AS s ON {match} "
        + f"WHEN MATCHED{is_current} THEN UPDATE SET {assignments} " * bool(assignments)
        + f"WHEN NOT MATCHED THEN INSERT ({names(columns)}) VALUES ({names(columns, 's')})"
    )
