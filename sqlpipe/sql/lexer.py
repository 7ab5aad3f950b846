"""Tells code from quoted text and comments, which is all that placing a value needs.

A full tokenizer would add a tenth of a second to the start of every run.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal["code", "string", "escape_string", "dollar_string", "name", "comment"]

_STANDARD = r"""(?P<string>'[^']*(?:''[^']*)*'?)|(?P<name>"[^"]*(?:""[^"]*)*"?{names})|(?P<comment>--[^\r\n]*|/\*)"""
_POSTGRES = (
    r"(?P<escape_string>(?<![\w$])[eE]'(?:[^'\\]+|\\.|''|(?!))*+'?)"
    r"|(?P<dollar_string>(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z))|"
) + _STANDARD.format(names="")
_PATTERNS = {
    "duckdb": _POSTGRES,
    "postgres": _POSTGRES,
    "sqlite": _STANDARD.format(names=r"|\[[^\]]*\]?|`[^`]*`?"),
    "tsql": _STANDARD.format(names=r"|\[[^\]]*(?:\]\][^\]]*)*\]?"),
    "mysql": r"""(?P<escape_string>'(?:[^'\\]+|\\.|''|(?!))*+'?)|(?P<name>"[^"]*(?:""[^"]*)*"?|`[^`]*`?)"""
    r"|(?P<comment>(?:#|--(?=\s|$))[^\n]*|/\*(?![!+]|M!))",
    "spark": r"(?P<dollar_string>(?<!\w)[rR]'[^']*'?)|(?P<escape_string>'(?:[^'\\]+|\\.|(?!))*+'?)"
    r"""|(?P<name>"[^"]*(?:""[^"]*)*"?|`[^`]*`?)|(?P<comment>--[^\r\n]*|/\*(?!\+))""",
    "oracle": r"(?P<dollar_string>(?<![\w$#])[nN]?[qQ]'"
    r"(?:(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<tag>\S).*?(?P=tag))'|\S.*))|" + _STANDARD.format(names=""),
}
_NESTS_COMMENTS = ("duckdb", "postgres", "tsql", "spark")
_HAS_A_BODY = re.compile(
    r"(?i)\s*(declare|begin\s+(?!work)\w|create\s[^(;]*?\b(procedure|function|trigger|event|package)\s)"
)
DIALECTS = tuple(_PATTERNS)
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Span(NamedTuple):
    kind: Kind
    start: int
    end: int


def spans(sql: str, dialect: str) -> Iterator[Span]:
    pattern, position = re.compile(_PATTERNS[dialect], re.DOTALL), 0
    while match := pattern.search(sql, position):
        yield Span("code", position, match.start())
        position = _comment_end(sql, match.end(), dialect in _NESTS_COMMENTS) if match[0] == "/*" else match.end()
        yield Span(match.lastgroup, match.start(), position)  # type: ignore[arg-type]
    yield Span("code", position, len(sql))


def _comment_end(sql: str, start: int, nests: bool) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += nests if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)


def code_only(sql: str, dialect: str) -> str:
    """The text with comments blanked and quoted text filled in, so that positions hold."""
    fill = {"comment": " "}
    return "".join(
        sql[start:end] if kind == "code" else fill.get(kind, "'") * (end - start)
        for kind, start, end in spans(sql, dialect)
    )


def outermost(code: str) -> str:
    """What `code_only` gave, with whatever stands in parentheses filled in too."""
    depth, kept = 0, []
    for piece in re.split(r"([()])", code):
        depth += (piece == "(") - (piece == ")")
        kept.append("'" * len(piece) if depth else piece)
    return "".join(kept)


def words(sql: str, dialect: str) -> list[str]:
    """The text less its comments and layout."""
    pieces = ((kind, sql[start:end]) for kind, start, end in spans(sql, dialect) if kind != "comment")
    return [word for kind, text in pieces for word in (text.split() if kind == "code" else [text])]


def split_statements(sql: str, dialect: str) -> list[str]:
    if dialect == "tsql":
        return _batches(sql)
    if ";" not in sql:
        return [sql]
    statements: list[str] = []
    for piece in re.finditer(r"[^;]+", code_only(sql, dialect)):
        if dialect in ("mysql", "oracle") and _HAS_A_BODY.match(piece[0]):
            # Its body has semicolons of its own, so it runs to the end of the text.
            return [*statements, sql[piece.start() :]]
        statements += [sql[piece.start() : piece.end()]] * bool(piece[0].strip())
    return statements


def _batches(sql: str) -> list[str]:
    """T-SQL is sent a batch at a time, since its variables live for one. Only a MERGE needs its last semicolon."""
    code, batches, start = code_only(sql, "tsql"), [], 0
    for end in (*re.finditer(r"(?im)^[ \t]*go[ \t\r;]*$", code), None):
        piece = code[start : end.start() if end else None]
        batch = list(sql[start : start + len(piece)])
        ends = r"\A[\s;]+" if re.search(r"(?i)\bmerge\b", piece) else r"\A[\s;]+|(?<![\s;])[\s;]++\Z"
        for index in (index for found in re.finditer(ends, piece) for index in range(*found.span())):
            batch[index] = " " if piece[index] == ";" else batch[index]
        batches += ["".join(batch)] * bool(piece.replace(";", "").strip())
        start = end.end() if end else 0
    return batches
