"""Lays out generated SQL for a person. Only white space changes, so it is still the SQL that runs."""

import re

from sqlpipe.sql.lexer import code_only

_BREAKS = re.compile(
    r"[()\[\]{}\n]|, |(?<=SELECT) |(?<!DISTINCT) (?=FROM |WHERE |GROUP BY |ORDER BY |QUALIFY |LIMIT |\w+ JOIN )"
)
_WIDTH = 100


def laid_out(sql: str) -> str:
    """Each long line of a query gets a line for each clause and for each column."""
    code, pieces, start = code_only(sql, "duckdb"), [], 0
    for line in code.split("\n"):
        text = sql[start : start + len(line)]
        pieces.append(_broken(text, line) if len(line) > _WIDTH else text)
        start += len(line) + 1
    return "\n".join(pieces)


def _broken(text: str, code: str) -> str:
    margin = "\n" + " " * (len(code) - len(code.lstrip()))
    pieces, depth, start, is_listing = [], 0, 0, False
    for found in _BREAKS.finditer(code):
        if found[0] not in (" ", ", "):
            depth += 1 if found[0] in "([{" else -1
        elif not depth and (found[0] == " " or is_listing):
            is_listing = found[0] == ", " or code.endswith("SELECT", 0, found.start())
            pieces += [text[start : found.end() - 1], margin, "    " * is_listing]
            start = found.end()
    return "".join(pieces) + text[start:]
