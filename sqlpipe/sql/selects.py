"""A user's SELECT as part of a larger one."""

from collections.abc import Mapping

from sqlpipe.spec.expressions import SqlText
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
