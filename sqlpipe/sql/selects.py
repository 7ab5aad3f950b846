"""A user's SELECT as part of a larger one."""

import re
from collections.abc import Mapping

from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.tables import Table
from sqlpipe.sql.lexer import code_only


def unterminated(text: SqlText, dialect: str) -> SqlText:
    """Less any closing semicolon."""
    *rest, last = text.parts or [""]
    if isinstance(last, str) and ";" in last:
        code = code_only("".join(part for part in text.parts if isinstance(part, str)), dialect)
        if code.rstrip().endswith(";"):
            last = last[: len(code.rstrip().rstrip("; \n")) - len(code)]
    return SqlText(*rest, last, origins=text.origins)


def under(ctes: Mapping[str, SqlText], select: SqlText, dialect: str) -> SqlText:
    """The SELECT, with these relations in sight by name."""
    pieces: list[str | SqlText] = []
    for name, text in ctes.items():
        pieces += [f"{', ' if pieces else 'WITH '}{name} AS (\n", unterminated(text, dialect), "\n)"]
    return SqlText.join(*pieces, " SELECT * FROM (\n", unterminated(select, dialect), "\n) AS m") if ctes else select


def reading(stand_ins: Mapping[Table | str, SqlText], select: SqlText, dialect: str) -> SqlText:
    """The SELECT, with other rows wherever it has one of these texts or tables, however they are quoted."""
    ctes = {}
    for index, (place, rows) in enumerate(stand_ins.items()):
        name, pattern = f"_sqlpipe_instead_{index}", re.compile(_spellings(place))
        if any(isinstance(part, str) and pattern.search(part) for part in select.parts):
            parts = (pattern.sub(name, part) if isinstance(part, str) else part for part in select.parts)
            select, ctes[name] = SqlText(*parts, origins=select.origins), rows
    return under(ctes, select, dialect)


def _spellings(place: Table | str) -> str:
    if isinstance(place, str):
        return re.escape(place)
    name, schema = (re.escape(each or "") for each in (place.name, place.schema))
    return rf"""(?i)(?<![\w"'.])(?:(?:"[^"]+"|\w+)\.)?"?{schema}"?\.(?:"{name}"|{name}\b)"""
