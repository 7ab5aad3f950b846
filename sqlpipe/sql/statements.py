"""Small builders of portable SQL."""

from collections.abc import Iterable

from sqlpipe.spec.tables import Column


def names(columns: Iterable[Column], alias: str = "") -> str:
    return ", ".join(f"{alias}.{column.sql}" if alias else column.sql for column in columns)


def nulls(columns: Iterable[Column]) -> str:
    """A NULL for each column, with its name and hub type."""
    return ", ".join(f"CAST(NULL AS {column.type}) AS {column.sql}" for column in columns)


def no_rows(columns: Iterable[Column]) -> str:
    return f"SELECT {nulls(columns)} WHERE FALSE"


def subquery(sql: str, alias: str = "q") -> str:
    # On lines of its own, so that a closing comment ends and line numbers can be traced.
    return f"(\n{sql}\n) AS {alias}"


def reselect(sql: str, fields: str, *, ordered: bool) -> str:
    """Other fields of a SELECT. An order holds only at the outermost level, and an ordered read is a `Query.select`."""
    is_star = sql.startswith("SELECT * FROM ")
    return sql.replace("*", fields, 1) if ordered and is_star else f"SELECT {fields} FROM {subquery(sql)}"


def any_of(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(conditions) or 'FALSE'})"


def all_of(conditions: Iterable[str]) -> str:
    return " AND ".join(conditions) or "TRUE"
