"""DuckDB's names for declared types, and how its nested types grow."""

from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import quote
from sqlpipe.sql import types
from sqlpipe.sql.lexer import split_statements


def hub_type(text: str) -> str:
    """DuckDB's own name for a declared type."""
    try:
        return str(duckdb.sqltype(text))
    except duckdb.Error:
        raise SqlpipeError(f"'{text}' is not a type") from None


def widest_nested(first: DuckDBPyType, second: DuckDBPyType) -> str | None:
    """A struct grows by a field, as a table does by a column."""
    if first.id != second.id or first.id not in ("struct", "list"):
        return types.widest(str(first), str(second))
    ours: dict[str, Any] = dict(first.children)
    theirs: dict[str, Any] = dict(second.children)
    fields = {name: widest_nested(ours.get(name, kind), kind) for name, kind in (ours | theirs).items()}
    if None in fields.values() or len(set(map(str.lower, fields))) < len(fields) or not ours.keys() & theirs.keys():
        return None
    if first.id == "list":
        return f"{fields['child']}[]"
    return f"STRUCT({', '.join(f'{quote(name)} {kind}' for name, kind in fields.items())})"


def type_text(text: str) -> str:
    """A declared type. A decimal with no size would be DuckDB's DECIMAL(18,3)."""
    if text.strip().lower() in ("decimal", "numeric"):
        return "DECIMAL(38,9)"
    if len(split_statements(f"{text};x", "duckdb")) != 2 or text.count("(") != text.count(")"):
        raise SqlpipeError(f"'{text}' is not a type")
    return text
