"""A sink into a table, a Delta table or a native dataset, through the one write path."""

from sqlpipe.adf import databases
from sqlpipe.adf.copying.to_table import continue_identities
from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.flow import Flow
from sqlpipe.adf.dataflow.running.engine import Endpoint, Engine
from sqlpipe.adf.dataflow.scope import CHANGE, Field
from sqlpipe.adf.dataflow.sinks import Sink
from sqlpipe.adf.stores import Store, database_of
from sqlpipe.connections.session import Query
from sqlpipe.load.destination import Destination
from sqlpipe.load.marks import MARK
from sqlpipe.load.state import digest
from sqlpipe.load.tables import TableDestination
from sqlpipe.load.watermark import WholeQuery
from sqlpipe.load.write import destination_of, load
from sqlpipe.runner.activities.data import Sql
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.tables import Columns, find_column, quote
from sqlpipe.spec.writes import Write
from sqlpipe.sql.types import INTEGERS
from sqlpipe.sql.values import string


def write(sink: Sink, endpoint: Endpoint, flow: Flow, engine: Engine) -> int:
    if sink.before:
        # The rows come first, so that a flow which fails has not emptied its table.
        flow.keep(sink.stream)
    _run(sink.before, endpoint, engine)
    destination = _destination(sink, endpoint, engine)
    is_table = isinstance(destination, TableDestination)
    existing = destination.columns() or () if is_table and not sink.recreates else ()
    query = Query(engine.session, _rows(sink, existing, flow, engine))
    is_delta = isinstance(endpoint, Dataset) and endpoint.format == "delta"
    is_one_file = isinstance(endpoint, Dataset) and bool(endpoint.path and not endpoint.path.text.endswith("/"))
    has_new = not is_table or any(not find_column(existing, each.name) for each in sink.stream.fields)
    grows = sink.merges_schema if is_delta else sink.may_add_columns and has_new
    marks = tuple(change for change in sink.changes if change != "insert")
    is_whole = sink.truncates or sink.recreates or (is_one_file and not marks)
    how = {
        "mode": "replace" if is_whole else "merge" if marks else "append",
        "unique_key": (*(each.name for each in sink.keys), MARK.name) if marks else (),
        "marks": marks,
        "writes_key": sink.writes_keys,
        "schema_change": "append_new_columns" if grows else "convert",
        "owns_table": sink.recreates,
        "keeps_table": not sink.recreates,
        "null_keys_match": False,
        "allow_empty": True,
    }
    counts = load(
        lambda *_: WholeQuery(query), destination, Write.parse(how), digest(engine.context.load_id, sink.name)
    )
    if isinstance(destination, TableDestination) and isinstance(endpoint, Store) and counts.rows_written:
        written = (each.name for each in sink.stream.fields if sink.writes_keys or each not in sink.keys)
        continue_identities(destination.session, destination.table, existing, written)
    _run(sink.after, endpoint, engine)
    return counts.rows_read


def _destination(sink: Sink, endpoint: Endpoint, engine: Engine) -> Destination:
    if isinstance(endpoint, Store):
        session = engine.reader.session(database_of(endpoint.connection, engine.context), engine.session)
        return TableDestination(session, session.find(endpoint.table_in(session.database)))
    naming = sink.naming
    if naming.names or naming.pattern or naming.by_row:
        raise unsupported("naming the files of a native dataset or a Delta table in the script")
    is_partitioned = naming.keys and endpoint.path
    dataset = endpoint.model_copy(update={"partition_by": naming.keys}) if is_partitioned else endpoint
    return destination_of(engine.reader, dataset, engine.session)


def _rows(sink: Sink, existing: Columns, flow: Flow, engine: Engine) -> str:
    """Those whose change the sink allows, each marked with it."""
    stream, allowed = sink.stream, ", ".join(map(string, sink.changes)) or "NULL"
    # With no alterRow, a sink that cannot insert does the one thing that it can.
    usual = next((each for each in ("insert", "upsert", "update") if each in sink.changes), None)
    if not (change := stream.hidden.get(CHANGE) or (usual and string(usual))):
        raise SqlpipeError("no row is marked for anything that this sink may do", hint="Put an alterRow before it.")
    where = f" WHERE {change} IN ({allowed})" * (CHANGE in stream.hidden and len(sink.changes) < 4)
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
    """Spark and SQL Server cut a fraction off, where DuckDB and Postgres would round it."""
    there = find_column(existing, field.name)
    is_cut = there and there.type in INTEGERS and field.type.name in {*types.NUMBERS} - {*types.INTEGRALS}
    return f"trunc({field.sql})" if is_cut else field.sql


def _run(scripts: list[str], endpoint: Endpoint, engine: Engine) -> None:
    if scripts and (not isinstance(endpoint, Store) and endpoint.path):
        raise SqlpipeError("preSQLs and postSQLs need a table, and this sink writes files")
    for text in filter(str.strip, scripts):
        if isinstance(endpoint, Store):
            databases.execute(endpoint.connection, SqlText(text), endpoint.dialect, engine.context)
        else:
            Sql.parse({"sql": SqlText(text), "connection": endpoint.connection}).run(engine.context)
