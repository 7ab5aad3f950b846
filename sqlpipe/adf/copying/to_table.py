"""A Copy into a table, through the one write path, or into a stored procedure."""

from collections.abc import Iterable

from sqlpipe.adf import databases
from sqlpipe.adf.bindings import database_of, is_sandbox
from sqlpipe.adf.copying.settings import Procedure
from sqlpipe.adf.copying.source import Source
from sqlpipe.adf.stores import name_parts
from sqlpipe.connections.session import Query, Session
from sqlpipe.load.tables import table_destination
from sqlpipe.load.watermark import WholeQuery
from sqlpipe.load.write import load
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.tables import Columns, Table, find_column, pick_columns
from sqlpipe.spec.writes import AUTO_KEY, Write
from sqlpipe.sql.statements import names


def write(source: Source) -> dict[str, int]:
    copy = source.copy
    session = source.reader.session(database_of(copy.to.connection, source.context))
    return {"rowsCopied": _call(source, copy.procedure, session) if copy.procedure else _load(source, session)}


def _before(source: Source) -> None:
    """Call it once the source is open, so that a missing one does not leave the sink emptied."""
    if (copy := source.copy).before:
        databases.execute(copy.to.connection, SqlText(copy.before), copy.to.dialect, source.context)


def _load(source: Source, session: Session) -> int:
    copy, context = source.copy, source.context
    table = session.find(copy.to.table_in(session.database))
    selection = source.select(source.files, session, sink := session.columns(table))
    if selection and sink is None and not copy.create and is_sandbox(session.database.name, context):
        context.control.notice(f"made the table {table.label} in the sandbox, from the source's columns")
        session.create_schema(table)
        session.create(table, source.converted(selection).columns())
    _before(source)
    if not selection:
        return 0
    if (sink := session.columns(table := session.find(table))) is None and not copy.create:
        raise databases.missing_table(table.label, session)
    query, key = source.converted(selection, sink), copy.unique_key
    if key == AUTO_KEY and not (key := session.primary_key(table)):
        raise SqlpipeError(f"an upsert with no keys needs a primary key, and {table.label} has none")
    if copy.skip_bad_rows and sink and not key:
        query = _without_known_keys(source, query, session, table)
    settings = {"mode": "merge" if key else "append", "unique_key": key}
    how = Write.parse(settings | {"schema_change": "convert", "null_keys_match": False})
    counts = load(lambda *_: WholeQuery(query), table_destination(session, table), how, context.load_id)
    if counts.rows_read:
        continue_identities(session, table, sink or (), (column.name for column in query.columns()))
    return counts.rows_read


def continue_identities(session: Session, table: Table, columns: Columns, written: Iterable[str]) -> None:
    """As on SQL Server, an identity column goes on from the values that were written to it."""
    lowered = {name.lower() for name in written}
    given = [column.name for column in columns if column.has_default and column.name.lower() in lowered]
    if not given or session.dialect not in ("duckdb", "postgres"):
        return
    from sqlpipe.connections.tsql.running import rows, state

    stand_in = state.State(session)
    stored = stand_in.catalog.find((table.schema or "", table.name))
    for column in (each for each in (stored.columns if stored else ()) if each.is_identity and each.name in given):
        rows.number_on(stand_in, column, session.fetch(f"SELECT max({column.sql}) FROM {table}")[0][0])


def _without_known_keys(source: Source, query: Query, session: Session, table: Table) -> Query:
    """Of rows with one primary key, the first wins."""
    key = session.primary_key(table)
    if not (key and all(find_column(query.columns(), name) for name in key)):
        return query
    query = source.in_duckdb(query)
    columns, keys = query.columns(), names(pick_columns(query.columns(), key, "key"))
    there = Query(session, f"SELECT {names(pick_columns(session.columns(table) or (), key, 'key'))} FROM {table}")
    known = databases.in_duckdb(there, source.reader, query.session).sql
    is_repeat = f"row_number() OVER (PARTITION BY {keys} ORDER BY _sqlpipe_row) > 1 OR ({keys}) IN ({known})"
    reason = f"CASE WHEN {is_repeat} THEN 'its primary key is already there' END"
    return source.skipping(query.select("*, row_number() OVER () AS _sqlpipe_row"), reason, columns)


def _call(source: Source, procedure: Procedure, session: Session) -> int:
    """The rows wait in a table of their own, from which the procedure's parameter is filled."""
    copy, selection = source.copy, source.select(source.files, session)
    _before(source)
    if not selection:
        return 0
    query, stage = source.converted(selection), Table(f"_sqlpipe_stage_{source.context.load_id}", "dbo")
    session.create_schema(stage)
    session.discard(stage)
    try:
        rows = session.receive(stage, query)
        call = databases.call(procedure.name, procedure.arguments, "tsql")
        parameter = (procedure.table_parameter or copy.to.table_in(session.database).name).lstrip("@")
        kind = ".".join(map(databases.bracketed, ["dbo", *name_parts(procedure.table_type)][-2:]))
        columns = ", ".join(databases.bracketed(column.name) for column in query.columns())
        filling = f"DECLARE @rows {kind};\nINSERT INTO @rows ({columns}) SELECT * FROM dbo.[{stage.name}];\n"
        passing = f"{', ' * bool(procedure.arguments)}@{parameter} = @rows"
        databases.execute(copy.to.connection, SqlText.join(filling, call, passing), "tsql", source.context)
    finally:
        with session.tidying():
            session.discard(stage)
    return rows
