"""Settings that dbt lets be either a column's name or a piece of SQL."""

import re
from collections.abc import Mapping

from sqlpipe.spec.errors import unknown
from sqlpipe.spec.tables import Column, Columns, find_column
from sqlpipe.sql.lexer import spans


def column_of(text: str, columns: Columns, role: str) -> Column | None:
    """The column that the text names, or None if it is an expression."""
    name = text.strip()
    if quoted := re.fullmatch(r'"((?:[^"]|"")+)"', name):
        name = quoted[1].replace('""', '"')
    column = find_column(columns, name)
    if column is None and (quoted or re.fullmatch(r"(?!(?i:current_|localtime))[^\W\d]\w*", name)):
        raise unknown(f"{role} column", name, (each.name for each in columns))
    return column


def expression(text: str, columns: Columns, role: str) -> str:
    column = column_of(text, columns, role)
    return column.sql if column else f"({text}\n)"


def with_aliases(sql: str, aliases: Mapping[str, str], dialect: str) -> str:
    """Puts another alias wherever one of these qualifies a column, outside strings and comments."""
    by_name = {name.lower(): alias for name, alias in aliases.items()}
    pattern = re.compile(rf"""(?<![\w."])({"|".join(map(re.escape, by_name))})\s*\.""", re.IGNORECASE)
    kept = [range(start, end) for kind, start, end in spans(sql, dialect) if kind not in ("code", "name")]
    return pattern.sub(
        lambda found: found[0] if any(found.start() in each for each in kept) else f"{by_name[found[1].lower()]}.", sql
    )
