"""Asks DuckDB itself, over empty tables, what a query or an expression gives."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache

import duckdb

from sqlpipe.spec.tables import Column, Columns, Table, quote
from sqlpipe.sql.locate import duckdb_error
from sqlpipe.sql.transpile.tree import NEW_ROWS

_GUARD = threading.Lock()
_DECLARED: dict[str, Columns] = {}


@cache
def _database() -> duckdb.DuckDBPyConnection:
    off = ("autoinstall_known_extensions", "python_enable_replacements", "enable_external_access")
    database = duckdb.connect(config={**dict.fromkeys(off, False), "threads": 1})
    return database.execute(f"SET TimeZone = 'UTC'; CREATE MACRO {NEW_ROWS}(value) AS value IS NULL")


@contextmanager
def _asking(sql: str) -> Iterator[duckdb.DuckDBPyConnection]:
    with _GUARD:
        try:
            yield _database()
        except duckdb.Error as error:
            raise duckdb_error(error, sql) from error


@lru_cache(maxsize=64)
def parsed(sql: str) -> duckdb.Statement:
    """One statement, if DuckDB takes its syntax. It is kept, because a query is described soon after."""
    with _asking(sql) as database:
        return database.extract_statements(sql)[-1]


def describe(sql: str, tables: Mapping[Table, Columns]) -> Columns:
    """The columns of a query that reads these tables. It is not run."""
    statement = parsed(sql)
    with _asking(sql) as database:
        for table, columns in tables.items():
            if _DECLARED.get(key := str(table).lower().removeprefix('"main".')) != columns:
                _declare(database, table, columns)
                _DECLARED[key] = columns
        relation = database.sql(statement)
        return tuple(Column(name, str(kind)) for name, kind in zip(relation.columns, relation.types, strict=True))


def _declare(database: duckdb.DuckDBPyConnection, table: Table, columns: Columns) -> None:
    if table.database:
        database.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {quote(table.database)}")
    if table.schema:
        database.execute(f"CREATE SCHEMA IF NOT EXISTS {Table(table.schema, table.database)}")
    database.execute(f"CREATE OR REPLACE TABLE {table} ({', '.join(f'{each.sql} {each.type}' for each in columns)})")


@lru_cache(maxsize=8192)
def result_type(expression: str, *types: str) -> str:
    """The type of an expression over the columns c0, c1, ... of these types."""
    fields = ", ".join(f"CAST(NULL AS {kind}) AS c{index}" for index, kind in enumerate(types))
    return describe(f"SELECT {expression} FROM (SELECT {fields or 1})", {})[0].type


@lru_cache(maxsize=1024)
def united_type(*types: str) -> str:
    """The type of a column in which a UNION brings these together."""
    return describe(" UNION ALL ".join(f"SELECT CAST(NULL AS {kind})" for kind in types), {})[0].type


@lru_cache(maxsize=8192)
def as_text(expression: str) -> str | None:
    """The value of a constant expression, as DuckDB writes it."""
    with _asking("") as database:
        return database.execute(f"SELECT CAST({expression} AS VARCHAR)").fetchall()[0][0]  # type: ignore[no-any-return]


@lru_cache(maxsize=1024)
def members(type_name: str) -> dict[str, str]:
    """The types in a struct by name; a map's as `key` and `value`, and a list's as `child`. Other types have none."""
    if not type_name.endswith("[]") and not type_name.startswith(("STRUCT(", "MAP(")):
        return {}
    with _asking("") as database:
        return {name: str(kind) for name, kind in database.dtype(type_name).children}
