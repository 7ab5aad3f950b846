"""Builds one model or seed, or runs one test."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Session
from sqlpipe.load import contracts
from sqlpipe.load.copies import CopyReading
from sqlpipe.load.destination import Audit, Counts, Destination
from sqlpipe.load.models import ModelReading
from sqlpipe.load.tables import table_destination
from sqlpipe.load.views import show_files
from sqlpipe.load.watermark import Reading
from sqlpipe.load.write import destination_of, load
from sqlpipe.runner.context import Context
from sqlpipe.runner.hooks import Hooks
from sqlpipe.spec.expressions import SqlText, Unknown, Value
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import Node
from sqlpipe.spec.writes import Write
from sqlpipe.sql.locate import located
from sqlpipe.sql.statements import subquery

if TYPE_CHECKING:
    import pyarrow as pa


def _text(node: Node, **options: object) -> SqlText:
    assert node.render is not None
    return node.render(**options)  # type: ignore[arg-type]


def destination(node: Node, reader: Reader, session: Session) -> Destination:
    assert node.table is not None
    return (
        destination_of(reader, node.elsewhere, session, node.write)
        if node.elsewhere
        else table_destination(session, node.table)
    )


def materialize(
    node: Node, graph: Graph, context: Context, reader: Reader, audit: Audit | None, *, full_refresh: bool
) -> Counts | None:
    """Writes the node's rows, or makes its view and returns None."""
    assert node.table is not None
    target = reader.connections.database()
    session = reader.session(target)
    rebuilds = full_refresh if node.full_refresh is None else node.full_refresh
    audit, hooks = contracts.auditing(node, graph, audit), Hooks(node, reader, rebuilds=rebuilds)
    around = partial(hooks.inside, audit if hooks.are_atomic else None)
    audit = None if hooks.are_atomic else audit
    if node.write is None:
        with hooks.outside(), table_destination(session, node.table).locked(), around(), session.transaction():
            with located(text := _text(node)):
                sql = reader.select(text, session, lasting=True)
                if audit and not session.has_transactions:
                    audit(session, session.for_audit(sql))
                session.replace_view(node.table, sql)
            if audit and session.has_transactions:
                audit(session, str(node.table))
        return None

    def source(near: Session | None, is_incremental: bool) -> Reading:
        if node.copy:
            return CopyReading(reader, node.copy, near, node.elsewhere)
        is_local = node.local_render and target.dialect != "duckdb"
        render = node.local_render if is_local else node.render
        assert render is not None
        reader.enter_context(located(text := render(incremental=is_incremental and not write.snapshot)))
        engine = reader.engine(near) if is_local else reader.session(target, near)
        return ModelReading(reader, engine, node, graph, render, text)

    write = node.write.model_copy(update={"full_refresh": True}) if rebuilds else node.write
    if write.snapshot and context.run.now:
        write = write.model_copy(update={"snapshot": write.snapshot.model_copy(update={"now": context.run.now})})
    with hooks.outside():
        if not node.elsewhere:
            return load(source, table_destination(session, node.table), write, context.load_id, audit, around)
        with around():
            counts = load(source, destination(node, reader, session), write, context.load_id, audit)
            if node.elsewhere.path and session.dialect == "duckdb":
                show_files(reader, session, node.table, node.elsewhere)
    return counts


def statements(nodes: Iterable[Node], context: Context) -> Iterator[tuple[str, str]]:
    for node in (node for node in nodes if not node.unit):
        with context.reader() as reader:
            yield node.name, _statement(node, reader, reader.session(reader.connections.database()))


def _statement(node: Node, reader: Reader, session: Session) -> str:
    label = node.elsewhere.label if node.elsewhere else node.table.label if node.table else ""
    if node.refusal:
        return comment(str(node.refusal))
    if node.copy and node.write:
        return commented(node.write, label, CopyReading(reader, node.copy, session).rows().sql)
    if node.local_render and node.write and session.dialect != "duckdb":
        return f"-- {summary(node.write, label)}; engine: duckdb, so sqlpipe computes these rows, and loads them"
    text = _text(node, incremental=_builds_on(node, session))
    sql = reader.select(text, session, new_rows=lambda column: Unknown(f"{column} is past the checkpoint")).strip()
    if node.kind in ("test", "analysis"):
        return sql
    if node.write and (node.elsewhere or node.write.mode != "replace"):
        return commented(node.write, label, sql)
    verb = "CREATE OR REPLACE" if session.dialect == "duckdb" else "CREATE"
    return f"{verb} {'TABLE' if node.write else 'VIEW'} {node.table} AS\n{sql}"


def comment(text: str) -> str:
    return "\n".join(f"-- {line}" for line in text.splitlines())


def commented(write: Write, label: str, sql: str) -> str:
    """A SELECT under a line that says how its rows are written."""
    return f"-- {summary(write, label)}\n{sql}"


def summary(write: Write, label: str) -> str:
    if snapshot := write.snapshot and write.snapshot.settings:
        return " ".join(
            f"{snapshot.strategy} snapshot into {label}; unique_key {', '.join(snapshot.unique_key)}".split()
        )
    settings = {name: getattr(write, name) for name in ("unique_key", "latest_by", "replace_by", "cursor", "deletes")}
    details = "".join(
        f"; {name} {value if isinstance(value, str) else ', '.join(value)}" for name, value in settings.items() if value
    )
    return " ".join(f"{write.mode} into {label}{details}".split())


def first_rows(subject: Node | SqlText, reader: Reader, limit: int) -> "pa.Table":
    """What a SELECT gives, or what a node's would if it were built now."""
    session, text = reader.target, subject if isinstance(subject, SqlText) else _rows_of(subject, reader)
    with located(text):
        sql = reader.select(text, session, new_rows=lambda _: "1 = 1")
        with session.run(sql if limit < 0 else f"SELECT * FROM {subquery(sql)} LIMIT {limit}") as batches:
            return batches.read_all()


def _rows_of(node: Node, reader: Reader) -> SqlText:
    if node.copy:
        return SqlText("SELECT * FROM ", Value(node.copy.source), " AS s")
    if node.kind == "source":
        return SqlText.join("SELECT * FROM ", node.location or str(node.table), " AS s")
    return _text(node, incremental=_builds_on(node, reader.target))


def _builds_on(node: Node, session: Session) -> bool:
    return bool(
        node.write
        and node.write.mode != "replace"
        and not node.write.snapshot
        and node.table
        and session.kind(node.table) == "table"
    )
