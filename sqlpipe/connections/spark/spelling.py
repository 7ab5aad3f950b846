"""Between Spark's spelling of SQL and the standard's: in Spark, double quotes make a string."""

import re

from sqlpipe.spec.expressions import SqlText
from sqlpipe.sql.lexer import spans
from sqlpipe.sql.spark_types import backticked

_QUOTED = re.compile(
    r"""(?s)(?<!\w)[rR]'[^']*'|'(?:[^'\\]|\\.|(?!))*+'|`[^`]*`|--[^\n]*|/\*.*?\*/"""
    r"""|(?<!\w)[rR]"(?P<raw>[^"]*)"|(?P<string>"(?:[^"\\]|\\.|""|(?!))*+")"""
)


def portable(sql: str) -> str:
    """With each name in backticks."""
    if '"' not in sql:
        return sql
    return "".join(
        backticked(sql[start + 1 : end - 1].replace('""', '"'))
        if kind == "name" and sql[start] == '"'
        else sql[start:end]
        for kind, start, end in spans(sql, "spark")
    )


def as_written(text: SqlText) -> SqlText:
    """A user's strings, in single quotes. What has a dot beside it is a name, as `ref` gives."""

    def respelled(quoted: re.Match[str]) -> str:
        if quoted["raw"] is not None:
            return "'" + re.sub(r"[\\']", r"\\\g<0>", quoted["raw"]) + "'"
        start, end = quoted.span()
        if not quoted["string"] or "." in (quoted.string[start - 1 : start], quoted.string[end : end + 1]):
            return quoted[0]
        escapes = {'""': '"', "'": "\\'"}
        return "'" + re.sub(r"""(?s)\\.|""|'""", lambda piece: escapes.get(piece[0], piece[0]), quoted[0][1:-1]) + "'"

    return text.respelled(lambda sql: _QUOTED.sub(respelled, sql))
