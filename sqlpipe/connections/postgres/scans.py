"""Runs `COPY ... TO STDOUT`. The scan of a large table is shared between connections that see one snapshot."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from sqlpipe.connections import streams
from sqlpipe.connections.postgres.line import copied_rows
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Table
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    from sqlpipe.connections.postgres.session import PostgresSession

SPLIT_PAGES = 4096
"""A table of 32 MB or more is worth further connections."""
Parts = dict["PostgresSession", str]


@contextmanager
def scan(session: "PostgresSession", sql: str, *, ordered: bool = False) -> Iterator[Iterator[bytearray]]:
    """A SELECT's rows, as chunks of CSV."""
    plan = plan_of(session, sql)
    session.control.total = session.control.rows + int(plan["Plan Rows"])
    with ExitStack() as stack:
        parts = {session: sql} if ordered else _split(session, sql, plan, stack)
        chunks = stack.enter_context(copying(parts))
        # The server's processes would otherwise stand still while a chunk is parsed.
        yield stack.enter_context(streams.ahead(chunks)) if len(parts) > 1 else chunks


def plan_of(session: "PostgresSession", sql: str) -> dict[str, Any]:
    return dict(json.loads(session.fetch(f"EXPLAIN (VERBOSE, FORMAT JSON) {sql}")[0][0])[0]["Plan"])


def copying(parts: Parts) -> "closing[Generator[bytearray, None, None]]":
    """CSV from each session's statement, all running at once."""

    def chunks() -> Generator[bytearray, None, None]:
        with ExitStack() as stack:
            for session, sql in parts.items():
                statement = f"COPY (\n{sql}\n) TO STDOUT (FORMAT csv)"
                stack.callback(session.line.abandon_copy)
                stack.enter_context(session.failures(statement))
                session.line.start_copy(statement)
            yield from copied_rows([session.line for session in parts])

    return closing(chunks())


@contextmanager
def snapshot(session: "PostgresSession") -> Iterator[None]:
    """Statements inside see the same rows."""
    if session.is_in_transaction:
        yield
        return
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    try:
        yield
    finally:
        with session.tidying():
            session.execute("COMMIT")


def _split(session: "PostgresSession", sql: str, plan: dict[str, Any], stack: ExitStack) -> Parts:
    """A range of the table's pages for each session, if the plan is one scan: each row then stands alone."""
    if plan["Node Type"] != "Seq Scan" or "Plans" in plan or plan["Total Cost"] < SPLIT_PAGES:
        return {session: sql}
    table = Table(plan["Relation Name"], plan["Schema"])
    around = re.split(f"(?m)^{re.escape(f'SELECT * FROM {table}')}(?=\\Z|\n\\))", sql)
    pages = session.fetch(f"SELECT pg_relation_size({string(str(table))}) / current_setting('block_size')::int")[0][0]
    # Before version 14, each range would cost a scan of the whole table.
    if len(around) != 2 or pages < SPLIT_PAGES or session.line.version < 14 or session.is_writing:
        return {session: sql}
    sessions = _on_one_snapshot(session, table, stack)
    starts = [pages * index // len(sessions) for index in range(len(sessions))]
    ranges = [f"ctid >= '({start},0)'" for start in starts]
    for index, end in enumerate(starts[1:]):
        ranges[index] += f" AND ctid < '({end},0)'"
    return {
        each: f"SELECT * FROM {table} WHERE {part}".join(around) for each, part in zip(sessions, ranges, strict=True)
    }


def _on_one_snapshot(first: "PostgresSession", table: Table, stack: ExitStack) -> list["PostgresSession"]:
    stack.enter_context(snapshot(first))
    first.execute(f"SELECT FROM {table} LIMIT 0")
    name, sessions = first.fetch("SELECT pg_export_snapshot()")[0][0], [first]
    # With no connection to spare, or behind an ALTER TABLE that waits for the first, fewer sessions do the work.
    with suppress(SqlError):
        while len(sessions) < first.database.settings.read_connections:
            other = stack.enter_context(first.database.session(first.control))
            stack.enter_context(snapshot(other))
            other.execute(f"SET TRANSACTION SNAPSHOT {string(name)}")
            other.execute(f"SET LOCAL lock_timeout = '100ms'; SELECT FROM {table} LIMIT 0")
            sessions.append(other)
    return sessions
