"""Runs the SQL of a hook, or of a query that a template makes, on the session of the step that it belongs to."""

import re
from typing import Any, NamedTuple

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Session
from sqlpipe.spec.expressions import SqlText
from sqlpipe.sql.lexer import code_only

_NOTHING = re.compile(r"\s*((begin|start|commit|end)(\s+(transaction|tran|work))?)?[\s;]*", re.IGNORECASE)
_READS = re.compile(r"[\s(]*(select|with|from|values|table|describe|show|summarize|pivot|unpivot)\b", re.IGNORECASE)
_WRITES = re.compile(r"\b(into|update\s+\S+\s+set|delete\s+from)\b", re.IGNORECASE)
_ALONE = re.compile(
    r"(^|;)\s*(vacuum|checkpoint|force|attach|detach|alter\s+system|(create|drop)\s+database)\b|\sconcurrently\b",
    re.IGNORECASE,
)


class Answer(NamedTuple):
    names: list[str]
    rows: list[tuple[Any, ...]]
    changed: int


def runs_alone(sql: str, dialect: str) -> bool:
    """Whether it has a statement that cannot be part of a transaction."""
    return bool(_ALONE.search(code_only(sql, dialect)))


def answer(text: SqlText, reader: Reader, *, is_dry: bool = False, dialect: str | None = None) -> Answer:
    """What the last statement gives. All of them commit together, so the text's own BEGIN and COMMIT are left out."""
    session, found = reader.target, Answer([], [], 0)
    if not code_only(repr(text), session.dialect).strip():
        return found
    codes = ((sql, code_only(sql, session.dialect)) for sql in reader.script(text, session, dialect=dialect))
    statements = [
        sql
        for sql, code in codes
        if not _NOTHING.fullmatch(code) and (not is_dry or (_READS.match(code) and not _WRITES.search(code)))
    ]
    with session.atomically(statements):
        for sql in statements:
            found = _run(sql, session)
    return found


def _run(sql: str, session: Session) -> Answer:
    if isinstance(session, DuckDBSession):
        # Without Arrow, which takes longer to import than most projects' queries take to run.
        rows = session.fetch(sql)
        names = [column[0] for column in session.cursor.description]
        return Answer(names, rows, rows[0][0] if rows and names == ["Count"] else len(rows))
    code = code_only(sql, session.dialect)
    if not (_READS.match(code) or re.search(r"(?i)\b(select|returning|output|explain|exec)\b", code)):
        return Answer([], [], session.execute(sql))
    with session.run(sql) as batches:
        table = batches.read_all()
    return Answer(table.column_names, list(zip(*(each.to_pylist() for each in table.columns), strict=True)), len(table))
