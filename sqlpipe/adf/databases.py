"""An export's SQL, run on whichever database its linked service is bound to."""

import datetime as dt
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlpipe.adf.bindings import database_of
from sqlpipe.adf.expressions import to_text
from sqlpipe.adf.stores import TIME_TYPES, Shares, Store, name_parts
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.scripts import Script
from sqlpipe.connections.session import Query, Session
from sqlpipe.connections.tsql.errors import making_hint
from sqlpipe.runner.activities import data
from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.expressions import SqlText, Value
from sqlpipe.spec.tables import Table, quote
from sqlpipe.sql.lexer import code_only
from sqlpipe.sql.values import bind, is_list

_PARTITION_HOOK = re.compile(r"\?(Adf|Df)(DynamicRange|HanaDynamicRange|Hash)PartitionCondition\b", re.IGNORECASE)
_RANGE_HOOK = re.compile(r"\?AdfRangePartition(ColumnName|Lowbound|Upbound)\b", re.IGNORECASE)
_NAME_HOOK = re.compile(r"\?AdfTabularPartitionName\b", re.IGNORECASE)
_PARTITION_CLAUSE = re.compile(rf'\bPARTITION\s*\(\s*"?{_NAME_HOOK.pattern}"?\s*\)', re.IGNORECASE)
_NATIVE_DIALECTS = ("tsql", "duckdb")


def bracketed(name: str) -> str:
    return f"[{name.replace(']', ']]')}]"


def argument(value: Any, kind: str = "") -> Any:
    """ADF converts a parameter to its stated type, so SQL never sees the seven digits and Z of `utcnow()`."""
    if isinstance(value, Mapping) and value.keys() == {"value", "type"} and str(value["type"]).lower() in TIME_TYPES:
        return argument(value["value"], value["type"])
    if isinstance(value, str) and kind.lower() in TIME_TYPES:
        with suppress(ValueError):
            value = dt.datetime.fromisoformat(value) if value.strip() else None
    if isinstance(value, dt.datetime) and value.tzinfo and kind.lower() == "datetime":
        return value.astimezone(dt.UTC).replace(tzinfo=None)
    return to_text(value) if isinstance(value, Mapping) or is_list(value) else value


def call(procedure: str, arguments: Mapping[str, Any], dialect: str) -> SqlText:
    """Arguments are values, whatever text they hold."""
    if not all(re.fullmatch(r"@?\w+", name) for name in arguments):
        raise SqlpipeError(f"a parameter of {procedure} has a name that is not one")
    is_tsql = dialect == "tsql"
    name = ".".join(bracketed(part) if is_tsql else quote(part) for part in name_parts(procedure))
    pieces: list[str | Value] = []
    for key, value in arguments.items():
        pieces += [", " * bool(pieces), f"@{key.lstrip('@')} = " if is_tsql else f"{key} => ", Value(argument(value))]
    return SqlText(f"EXEC {name} ", *pieces) if is_tsql else SqlText(f"CALL {name}(", *pieces, ")")


def settings(connection: str, text: SqlText, dialect: str, context: Context) -> dict[str, Any]:
    """The keys of a native `sql` or `lookup` that runs this."""
    database = database_of(connection, context)
    if dialect not in (*_NATIVE_DIALECTS, database.dialect):
        text, dialect = SqlText(_as_duckdb(repr(text), dialect)), "duckdb"
    return {"sql": text, "connection": database.name, "dialect": dialect}


def _as_duckdb(sql: str, dialect: str) -> str:
    import sqlglot

    try:
        return ";\n".join(sqlglot.transpile(sql, dialect, "duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE))
    except sqlglot.errors.SqlglotError as error:
        hint = f"Bind the linked service to a {dialect} database, or give the activity a substitute."
        raise SqlpipeError(f"this {dialect} SQL cannot be run here: {str(error).splitlines()[0]}", hint=hint) from error


def execute(connection: str, text: SqlText, dialect: str, context: Context) -> int:
    return data.Sql.parse(settings(connection, text, dialect, context)).run(context)["rows"]


def text_of(store: Store) -> SqlText | None:
    """ADF builds a query as text, so it is sent as its expression made it."""
    if store.procedure:
        return call(store.procedure, store.arguments, store.dialect)
    return SqlText(_undivided(store.query, store.shares)) if store.query else None


def _undivided(query: str, shares: Shares) -> str:
    """Where ADF would put each parallel reader's share, the one reader takes all."""
    if _RANGE_HOOK.search(query) and (shares.low or shares.high) and not shares.column:
        raise unsupported("a partition's bounds with no 'partitionColumnName'", hint="Name the column.")
    ends = {"columnname": shares.column or "0", "lowbound": shares.low or "-1e38", "upbound": shares.high or "1e38"}
    query = _RANGE_HOOK.sub(lambda hook: ends[hook[1].lower()], _PARTITION_HOOK.sub("1 = 1", query))
    if not (shares.names and _NAME_HOOK.search(query)):
        return _PARTITION_CLAUSE.sub("", query)
    parts = (name.join(_NAME_HOOK.split(query.strip().removesuffix(";"))) for name in shares.names)
    return " UNION ALL ".join(f"SELECT * FROM ({part}\n) p" for part in parts)


def rows(store: Store, reader: Reader, context: Context, near: Session | None = None) -> Query:
    session = reader.session(database_of(store.connection, context), near)
    if (text := text_of(store)) is None:
        table = session.find(store.table_in(session.database))
        if session.columns(table) is None:
            raise missing_table(table.label, session)
        return Query(session, f"SELECT * FROM {table}", table=table)
    given = settings(store.connection, text, store.dialect, context)
    script = Script(reader, session, given["dialect"])
    if _is_one_select(text, store.dialect):
        return Query(session, script.statements(given["sql"])[0])
    # A procedure or batch must run exactly once, so its rows are kept.
    engine, table = reader.engine(), Table(f"_sqlpipe_result_{os.urandom(4).hex()}")
    with Script(reader, reader.session(session.database), given["dialect"]).rows(given["sql"]) as batches:
        engine.cursor.register("_sqlpipe_result", batches)
        engine.create_as(table, "FROM _sqlpipe_result")
    return Query(engine, f"SELECT * FROM {table}")


def _is_one_select(text: SqlText, dialect: str) -> bool:
    code = code_only(repr(text), "tsql" if dialect == "tsql" else "postgres").strip("; \t\r\n").lower()
    return bool(re.match(r"\(*\s*(select|with)\b", code)) and not re.search(
        r";|\b(into|exec|execute|update|delete|insert|declare|drop)\b", code
    )


def in_duckdb(query: Query, reader: Reader, near: Session | None = None) -> Query:
    """The rows in the engine, where conversions are written."""
    engine = reader.engine(near or query.session)
    if engine is query.session:
        return query
    engine.receive(table := Table(f"_sqlpipe_rows_{os.urandom(4).hex()}"), query)
    return Query(engine, f"SELECT * FROM {table}", query.inferred)


def missing_table(label: str, session: Session) -> SqlpipeError:
    name = session.database.name
    return SqlpipeError(f"there is no table {label} in {name}", hint=making_hint(name))


def shown(text: SqlText, dialect: str) -> str:
    """The SQL as the export has it, for `compile`."""
    return bind(text, dialect if dialect in _NATIVE_DIALECTS else "postgres", str).strip()
