"""A sink into a table, a Delta table or a native dataset, through the one write path."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from sqlpipe.adf import databases
from sqlpipe.adf.bindings import database_of
from sqlpipe.adf.copying.conversions import converted
from sqlpipe.adf.copying.mappings import Mapped
from sqlpipe.adf.copying.to_table import continue_identities
from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.flow import Flow
from sqlpipe.adf.dataflow.running.engine import Endpoint, Engine
from sqlpipe.adf.dataflow.scope import CHANGE, Field
from sqlpipe.adf.dataflow.sinks import Sink
from sqlpipe.adf.stores import Store
from sqlpipe.connections.scripts import Script
from sqlpipe.connections.session import Session
from sqlpipe.load.destination import Destination
from sqlpipe.load.marks import MARK
from sqlpipe.load.state import digest
from sqlpipe.load.tables import TableDestination, table_destination
from sqlpipe.load.watermark import WholeQuery
from sqlpipe.load.write import destination_of, load
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.tables import Column, Columns, find_column, quote
from sqlpipe.spec.writes import Write
from sqlpipe.sql.types import INTEGERS
from sqlpipe.sql.values import string


def write(sink: Sink, endpoint: Endpoint, flow: Flow, engine: Engine) -> int:
    if sink.before:
        # The rows come first, so that a flow which fails has not emptied its table.
        flow.keep(sink.stream)
    destination, load_id = _destination(sink, endpoint, engine), digest(engine.context.load_id, sink.name)
    existing = destination.columns() or () if isinstance(destination, TableDestination) and not sink.recreates else ()
    query = engine.query(_rows(sink, existing, flow, engine))
    around = partial(_scripted, sink, endpoint, destination, load_id, engine)
    counts = load(lambda *_: WholeQuery(query), destination, _how(sink, endpoint, existing), load_id, around=around)
    if isinstance(destination, TableDestination) and isinstance(endpoint, Store) and counts.rows_written:
        written = (each.name for each in sink.stream.fields if sink.writes_keys or each not in sink.keys)
        continue_identities(destination.session, destination.table, existing, written)
    return counts.rows_read


def _how(sink: Sink, endpoint: Endpoint, existing: Columns) -> Write:
    path = endpoint.path if isinstance(endpoint, Dataset) else None
    has_new = any(not find_column(existing, each.name) for each in sink.stream.fields)
    grows = sink.merges_schema if endpoint.format == "delta" else sink.may_add_columns and has_new
    marks = tuple(change for change in sink.changes if change != "insert")
    is_whole = sink.truncates or sink.recreates or (path and not path.text.endswith("/") and not marks)
    return Write(
        mode="replace" if is_whole else "merge" if marks else "append",
        unique_key=(*(each.name for each in sink.keys), MARK.name) if marks else (),
        marks=marks,
        writes_key=sink.writes_keys,
        schema_change="append_new_columns" if grows else "convert",
        owns_table=sink.recreates,
        keeps_table=not sink.recreates,
        null_keys_match=False,
        allow_empty=True,
    )


@contextmanager
def _scripted(sink: Sink, endpoint: Endpoint, to: Destination, load_id: str, engine: Engine) -> Iterator[None]:
    """Runs the sink's own SQL around its load: in one transaction, on the engines that can load inside one."""
    if not (sink.before or sink.after):
        yield
        return
    if not isinstance(to, TableDestination):
        raise SqlpipeError("preSQLs and postSQLs need a table")
    # A retry does not repeat the load, so it must not empty the table again.
    before = [] if load_id in to.read_state(will_save=True).loads else sink.before
    with to.session.transaction() if to.session.dialect in ("duckdb", "postgres") else nullcontext():
        _run(before, endpoint, to.session, engine)
        yield
        _run(sink.after, endpoint, to.session, engine)


def _destination(sink: Sink, endpoint: Endpoint, engine: Engine) -> Destination:
    if isinstance(endpoint, Store):
        session = engine.reader.session(database_of(endpoint.connection, engine.context), engine.near)
        return table_destination(session, session.find(endpoint.table_in(session.database)))
    naming = sink.naming
    if naming.names or naming.pattern or naming.by_row:
        raise unsupported("naming the files of a native dataset or a Delta table in the script")
    is_partitioned = naming.keys and endpoint.path
    dataset = endpoint.model_copy(update={"partition_by": naming.keys}) if is_partitioned else endpoint
    return destination_of(engine.reader, dataset, engine.near, _how(sink, endpoint, ()))


def _rows(sink: Sink, existing: Columns, flow: Flow, engine: Engine) -> str:
    """Those whose change the sink allows, each marked with it."""
    stream, allowed = sink.stream, ", ".join(map(string, sink.changes)) or "NULL"
    # With no alterRow, a sink that cannot insert does the one thing that it can.
    usual = next((each for each in ("insert", "upsert", "update") if each in sink.changes), None)
    if not (change := stream.hidden.get(CHANGE) or (usual and string(usual))):
        raise SqlpipeError("no row is marked for anything that this sink may do", hint="Put an alterRow before it.")
    where = f" WHERE {change} IN ({allowed})" * (CHANGE in stream.hidden and not stream.changes <= {*sink.changes})
    if where:
        tally = f"SELECT {change}, count(*) FROM {stream.alias} WHERE {change} NOT IN ({allowed}) GROUP BY 1"
        for kind, count in flow.look(stream, tally) or ():
            engine.context.control.notice(
                f"{sink.name} may not {kind}, so {count:,} rows marked for that were left out"
            )
    items = []
    for each in stream.fields:
        is_spare = "delete" in sink.changes and each not in sink.keys
        value = (
            f"CASE WHEN {change} <> 'delete' THEN {_fitted(each, existing)} END"
            if is_spare
            else _fitted(each, existing)
        )
        items.append(f"{value} AS {quote(each.name)}")
    if {*sink.changes} - {"insert"}:
        items.append(f"nullif({change}, 'insert') AS {MARK.sql}")
    return flow.query(stream, stream.select(", ".join(items), where))


def _fitted(field: Field, existing: Columns) -> str:
    """SQL Server reads a date such as 1/31/2020, and cuts a fraction off where DuckDB and Postgres would round it."""
    there = find_column(existing, field.name)
    if there and field.type == types.STRING and there.type in ("DATE", "TIMESTAMP"):
        read = converted(Column(field.name, "VARCHAR"), there.type, None, Mapped())
        return f"coalesce({read}, CAST({field.sql} AS {there.type}))"
    is_cut = there and there.type in INTEGERS and field.type.name in {*types.NUMBERS} - {*types.INTEGRALS}
    return f"trunc({field.sql})" if is_cut else field.sql


def _run(scripts: Sequence[str], endpoint: Endpoint, session: Session, engine: Engine) -> None:
    for text in map(SqlText, filter(str.strip, scripts)):
        given: dict[str, Any] = {"sql": text, "dialect": None}
        if isinstance(endpoint, Store):
            given = databases.settings(endpoint.connection, text, endpoint.dialect, engine.context)
        Script(engine.reader, session, given["dialect"]).execute(given["sql"])
