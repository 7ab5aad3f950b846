"""Files whose columns have different types, as one relation."""

from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.tables import Column, quote
from sqlpipe.sql import types
from sqlpipe.sql.casts import exact_cast


def union(session: Session, selects: list[str], declared: dict[str, str]) -> Query:
    """Columns match by name. DuckDB's own union would round a large integer that meets a double."""
    if len(selects) == 1:
        return Query(session, selects[0])
    schemas = {sql: session.describe(sql) for sql in selects}
    common = common_types(session, list(schemas.values()), declared)
    parts = []
    for sql in selects:
        fields = (f"{_as(column, common[column.name.lower()])} AS {column.sql}" for column in schemas[sql])
        parts.append(f"SELECT {', '.join(fields)} FROM ({sql})")
    return Query(session, stacked(parts))


def stacked(selects: list[str]) -> str:
    """A balanced tree, since a chain of a thousand unions is deeper than DuckDB allows."""
    half = len(selects) // 2
    return f"({stacked(selects[:half])}) UNION ALL BY NAME ({stacked(selects[half:])})" if half else selects[0]


def common_types(session: Session, schemas: list[tuple[Column, ...]], declared: dict[str, str]) -> dict[str, str]:
    """By lower-case name. A declared column that files disagree on is text, which its declaration then checks."""
    common: dict[str, str] = {}
    named = {name.lower() for name in declared}
    for column in dict.fromkeys(column for schema in schemas for column in schema):
        name = column.name.lower()
        known = common.get(name, column.type)
        wide = types.widest(known, column.type)
        common[name] = wide or ("VARCHAR" if name in named else _meeting(session, known, column.type))
    return common


def _meeting(session: Session, first: str, second: str) -> str:
    if "VARCHAR" in (first, second) or types.family(first) != types.family(second):
        return "VARCHAR"
    return session.describe(
        " UNION ALL BY NAME ".join(f"SELECT CAST(NULL AS {kind}) AS {quote('x')}" for kind in (first, second))
    )[0].type


def _as(column: Column, type_name: str) -> str:
    is_safe = type_name == "VARCHAR" or types.holds(type_name, column.type)
    return f"CAST({column.sql} AS {type_name})" if is_safe else exact_cast(column, type_name)
