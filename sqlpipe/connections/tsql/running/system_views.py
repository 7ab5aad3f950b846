"""The catalogue views that scripts test for objects with, and that pipelines list tables from."""

import hashlib

from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.running.routines import Routines
from sqlpipe.connections.tsql.syntax.tree import Name
from sqlpipe.sql.values import string

_VISIBLE = "{0} !~ '^(information_schema|pg_.*|_sqlpipe.*)$'"
_OURS = f"WHERE table_catalog = current_database() AND {_VISIBLE.format('table_schema')}"
_TABLES, _COLUMNS = (f"FROM information_schema.{view} {_OURS}" for view in ("tables", "columns"))
_SCHEMAS = (
    f"FROM information_schema.schemata WHERE catalog_name = current_database() AND {_VISIBLE.format('schema_name')}"
)
_DESCRIPTION = "CASE type WHEN 'U' THEN 'USER_TABLE' WHEN 'V' THEN 'VIEW' ELSE 'SQL_STORED_PROCEDURE' END"
_PLACE = "CAST(ordinal_position AS INTEGER)"


def number(name: str) -> int:
    """The id of a schema or a qualified name."""
    return int(hashlib.md5(name.lower().encode(), usedforsecurity=False).hexdigest()[:7], 16)


def _numbered(sql: str, dialect: str) -> str:
    digits = f"left(md5(lower({sql})), 7)"
    bits = f"'0x' || {digits}" if dialect == "duckdb" else f"CAST('x' || {digits} AS BIT(28))"
    return f"CAST({bits} AS INTEGER)"


def _texts(*columns: str) -> str:
    return ", ".join(f'CAST({column} AS TEXT) AS "{column}"' for column in columns)


def _objects(dialect: str, routines: Routines) -> str:
    kind = "CASE table_type WHEN 'VIEW' THEN 'V' ELSE 'U' END"
    rows = [f"SELECT {_texts('table_schema', 'table_name')}, {kind} {_TABLES}"]
    procedures = (each.name.split(".", 1) for each in routines.all.values() if each.kind == "PROCEDURE")
    rows += (f"SELECT {string(schema)}, {string(name)}, 'P'" for schema, name in procedures)
    own_id, schema_id = (_numbered(sql, dialect) for sql in ("owner || '.' || name", "owner"))
    return (
        f"SELECT name, {own_id} AS object_id, {schema_id} AS schema_id, type, {_DESCRIPTION} AS type_desc, "
        f"FALSE AS is_ms_shipped FROM ({' UNION ALL '.join(rows)}) AS o(owner, name, type)"
    )


def system_view(name: Name, dialect: str, routines: Routines) -> str | None:
    schema, view = ("", *(part.lower() for part in name))[-2:]
    if schema not in ("sys", "information_schema"):
        return None
    named, objects = _texts("TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME"), _objects(dialect, routines)
    table_id, schema_id = (_numbered(sql, dialect) for sql in ("table_schema || '.' || table_name", "schema_name"))
    views = {
        "information_schema.schemata": f"SELECT {_texts('CATALOG_NAME', 'SCHEMA_NAME')} {_SCHEMAS}",
        "information_schema.tables": f"SELECT {named}, {_texts('TABLE_TYPE')} {_TABLES}",
        "information_schema.columns": (
            f'SELECT {named}, {_texts("COLUMN_NAME", "IS_NULLABLE")}, {_PLACE} AS "ORDINAL_POSITION" {_COLUMNS}'
        ),
        "sys.schemas": f"SELECT CAST(schema_name AS TEXT) AS name, {schema_id} AS schema_id {_SCHEMAS}",
        "sys.columns": (
            f"SELECT CAST(column_name AS TEXT) AS name, {table_id} AS object_id, {_PLACE} AS column_id {_COLUMNS}"
        ),
        "sys.objects": objects,
        "sys.tables": f"{objects} WHERE type = 'U'",
        "sys.views": f"{objects} WHERE type = 'V'",
        "sys.procedures": f"{objects} WHERE type = 'P'",
    }
    if (sql := views.get(f"{schema}.{view}")) is None:
        raise refuse(f"the system view {schema}.{view}")
    return f"({sql})"
