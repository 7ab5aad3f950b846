"""Between MySQL's spelling of SQL and the standard's.

Sessions run with ANSI_QUOTES, so that sqlpipe's own names need no change, and a user's strings are respelled to suit.
"""

import re

from sqlpipe.spec.expressions import SqlText
from sqlpipe.sql.lexer import code_only, outermost, spans

_QUOTED = r"""(?s)'(?:[^'\\]|{0}|''|(?!))*+'|"(?:[^"\\]|{0}|""|(?!))*+"|`[^`]*`|(?:#|--\s)[^\n]*|/\*.*?\*/"""
_TARGET = r"(?P<table>[\w'.]+) AS (?P<alias>\w+)"
_DELETE = re.compile(rf"DELETE FROM {_TARGET} WHERE ")
_UPDATE = re.compile(rf"UPDATE {_TARGET} SET ")
_USUAL_NULLS = re.compile(r"(?<=DESC) NULLS LAST|(?<!DESC) NULLS FIRST")


def as_written(text: SqlText, modes: list[str]) -> SqlText:
    """A user's SQL, with the meaning that it has under the server's own `sql_mode`."""
    is_plain = "NO_BACKSLASH_ESCAPES" in modes

    def respelled(quoted: re.Match[str]) -> str:
        mark, inside = quoted[0][0], quoted[0][1:-1]
        if mark not in "'\"" or (mark == '"' and "ANSI_QUOTES" in modes):
            return quoted[0]
        inside = inside.replace("\\", "\\\\") if is_plain else inside
        if mark == '"':
            inside = re.sub(r"""(?s)\\.|""|'""", lambda piece: {'""': '"', "'": "''"}.get(piece[0], piece[0]), inside)
        return f"'{inside}'"

    pattern = _QUOTED.format(r"\\" if is_plain else r"\\.")
    return text.respelled(lambda sql: re.sub(pattern, respelled, sql))


def portable(sql: str) -> str:
    """The forms that the write path uses and MySQL lacks, in its own."""
    if " NULLS " in sql:
        sql = "".join(
            _USUAL_NULLS.sub("", sql[start:end]) if kind == "code" else sql[start:end]
            for kind, start, end in spans(sql, "mysql")
        )
    if not sql.startswith(("DELETE", "UPDATE")):
        return sql
    code = code_only(sql, "mysql")
    if deletion := _DELETE.match(code):
        return f"DELETE {deletion['alias']} {sql.removeprefix('DELETE ')}"
    if (update := _UPDATE.match(code)) and (joined := re.search(" FROM ", outer := outermost(code))):
        where = outer.index(" WHERE ", joined.end())
        commas = [update.end() + comma.start() for comma in re.finditer(",", outer[update.end() : joined.start()])]
        bounds = zip([update.end() - 1, *commas], [*commas, joined.start()], strict=True)
        assignments = ", ".join(f"{update['alias']}.{sql[start + 1 : end].strip()}" for start, end in bounds)
        return f"{sql[: update.end('alias')]}, {sql[joined.end() : where]} SET {assignments}{sql[where:]}"
    return sql
