"""One connection, and the parts of libpq that psycopg does not offer in bulk."""

import re
import selectors
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import pq
from psycopg.types.string import TextLoader

from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError

COMPLAINT = "sqlpipe: "
"""Plain SQL can raise no error of its own, so it casts text with this prefix to a number."""
_CHUNK_BYTES = 4 << 20
_SEND_BYTES = 256 << 10
_NAME_TOO_LONG = "42622"


class Line:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection, self.pq = connection, connection.pgconn
        self.version = connection.info.server_version // 10000
        self.server_zone = connection.info.parameter_status("TimeZone") or "UTC"
        self.truncations: list[str] = []
        """What the server said of names that it cut short."""
        connection.add_notice_handler(self._hear)
        for name in ("json", "jsonb", "uuid"):
            connection.adapters.register_loader(name, TextLoader)

    def _hear(self, notice: psycopg.errors.Diagnostic) -> None:
        if notice.sqlstate == _NAME_TOO_LONG:
            self.truncations.append(notice.message_primary or "")

    @contextmanager
    def failures(self, sql: str, control: Control) -> Iterator[None]:
        with control.stoppable(self.cancel):
            try:
                yield
            except psycopg.Error as error:
                raise _explain(error, sql, is_lost=self.connection.broken) from error

    def cancel(self) -> None:
        self.connection.cancel_safe(timeout=5)

    def reset(self) -> bool:
        """Forgets settings, temporary tables and locks. False if the connection is not fit for another step."""
        self.truncations.clear()
        if self.pq.transaction_status != pq.TransactionStatus.IDLE:
            return False
        with suppress(psycopg.Error):
            self.connection.execute("DISCARD ALL")
            return True
        return False

    def is_alive(self) -> bool:
        with suppress(psycopg.Error):
            self.connection.execute("")
            return True
        return False

    def close(self) -> None:
        self.connection.close()

    def fields(self, sql: str) -> list[tuple[str, int, int]]:
        """The name, type and type modifier of each column that a statement would give. It is not run."""
        self.pq.send_prepare(b"", sql.encode())
        self._result()
        self.pq.send_describe_prepared(b"")
        found = self._result()
        return [((found.fname(n) or b"").decode(), found.ftype(n), found.fmod(n)) for n in range(found.nfields)]

    def texts(self, sql: str) -> list[list[bytes | None]]:
        """The rows of a statement, as the server spells them."""
        self.pq.send_query(sql.encode())
        found = self._result()
        return [[found.get_value(row, field) for field in range(found.nfields)] for row in range(found.ntuples)]

    def start_copy(self, sql: str) -> None:
        self.pq.send_query(sql.encode())
        self._result()

    def copy_in(self, sql: str, chunks: Iterable[Any]) -> int:
        """Sends buffers to a `COPY FROM STDIN`, no faster than the server takes them."""
        self.start_copy(sql)
        try:
            for chunk in (memoryview(data) for data in chunks):
                for start in range(0, len(chunk), _SEND_BYTES):
                    self.pq.put_copy_data(chunk[start : start + _SEND_BYTES])
                    self._flush()
        except BaseException:
            with suppress(psycopg.Error):
                self.pq.put_copy_end(b"the source failed")
                self._result()
            raise
        self.pq.put_copy_end()
        return self._result().command_tuples or 0

    def take_rows(self, rows: bytearray) -> bool:
        """Adds the rows of a `COPY TO STDOUT` that have arrived. False once there are no more to come."""
        self.pq.consume_input()
        take = self.pq.get_copy_data
        size, row = take(1)
        while size > 0:
            rows += row
            size, row = take(1)
        if size:
            self._result()
        return not size

    def abandon_copy(self) -> None:
        """Ends a `COPY TO STDOUT` that was not read to its end."""
        if self.pq.transaction_status == pq.TransactionStatus.ACTIVE:
            with suppress(psycopg.Error):
                self.cancel()
                for _ in copied_rows([self]):
                    pass

    def _flush(self) -> None:
        while self.pq.flush():
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE)

    def _wait(self, events: int) -> None:
        with _Selector() as selector:
            selector.register(self.pq.socket, events)
            selector.select()
        self.pq.consume_input()

    def _result(self) -> pq.abc.PGresult:
        self._flush()
        results: list[pq.abc.PGresult] = []
        while not results or results[-1].status not in (pq.ExecStatus.COPY_IN, pq.ExecStatus.COPY_OUT):
            while self.pq.is_busy():
                self._wait(selectors.EVENT_READ)
            if (result := self.pq.get_result()) is None:
                break
            results.append(result)
        if not results:
            raise psycopg.OperationalError("the server gave no answer")
        if results[0].status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(results[0])
        return results[0]


_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def copied_rows(lines: Sequence[Line]) -> Iterator[bytearray]:
    """Chunks of whole rows from lines that have each started a `COPY TO STDOUT`, in the order they arrive."""
    rows, ready = bytearray(), list(lines)
    with _Selector() as selector:
        sockets = {line: selector.register(line.pq.socket, selectors.EVENT_READ, line).fd for line in lines}
        while True:
            for line in ready:
                if not line.take_rows(rows):
                    selector.unregister(sockets.pop(line))
            # A slow query's rows are passed on as they come.
            ready = [key.data for key, _ in selector.select(0.2)] if sockets else []
            if rows and (len(rows) >= _CHUNK_BYTES or not ready):
                yield rows
                rows = bytearray()
            if not sockets:
                return


def first_line(error: Exception) -> str:
    return re.sub(r"\s+", " ", str(error).strip().partition("\n")[0])


def _explain(error: psycopg.Error, sql: str, *, is_lost: bool) -> SqlError:
    """The server's message, less its quote of the statement, which may cut a secret in two."""
    facts = error.diag
    message = facts.message_primary or first_line(error)
    if is_lost:
        return SqlError(f"the connection to Postgres was lost: {message}", sql)
    if complaint := re.search(f'"{COMPLAINT}(.*)"', message, re.DOTALL):
        return SqlError(complaint[1], sql)
    if column := re.search(r'^COPY .*?, line \d+, column (.*?)(: "|$)', facts.context or "", re.MULTILINE):
        message = f'column "{column[1]}": {message}'
    position = int(facts.statement_position) - 1 if facts.statement_position else None
    return SqlError("\n  ".join(filter(None, (message, facts.message_detail, facts.message_hint))), sql, position)
