"""One connection of the driver: signing in, sending statements, and what their failures mean."""

import re
import struct
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import mysql.connector
from mysql.connector.constants import ClientFlag
from mysql.connector.protocol import MySQLProtocol

from sqlpipe.connections import remote
from sqlpipe.connections.mysql.settings import MySQLSettings
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
COMPLAINT = "sqlpipe: "
# Too many connections, of the server or the user; shutting down; no route or no answer; cut off.
_PASSING = {1040, 1053, 1203, 1226, 2002, 2003, 2006, 2013, 2055, 3024}
_SECONDS_TO_PART = 2
_ALL_THE_TIME = 86400
"""By default the server drops a client that has not taken a row for a minute, as happens when a destination stalls."""
_SETUP = (
    "SET SESSION sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION{modes}', "
    f"time_zone = '+00:00', net_write_timeout = {_ALL_THE_TIME}, wait_timeout = {_ALL_THE_TIME}, "
    "sql_select_limit = 18446744073709551615, sql_safe_updates = 0, sql_auto_is_null = 0, sql_notes = 1, "
    # A change to a table that waits for a reader holds up every reader behind it.
    "lock_wait_timeout = 60, "
    "max_sort_length = 8192, sort_buffer_size = 4194304"
)
_KEPT_MODES = ("PIPES_AS_CONCAT", "REAL_AS_FLOAT", "IGNORE_SPACE", "NO_UNSIGNED_SUBTRACTION")
"""The server's own that decide what a user's SQL means, and do no harm to sqlpipe's."""


class Field(NamedTuple):
    name: str
    code: int
    flags: int
    charset: int
    length: int
    decimals: int


class _Measuring(MySQLProtocol):
    """The driver leaves out a column's length and scale, though the server sends them."""

    @staticmethod
    def parse_column(packet: bytes, encoding: str = "utf-8") -> Any:
        charset, length, code, flags, decimals = struct.unpack("<HIBHBxx", packet[-12:])
        described = MySQLProtocol.parse_column(packet, encoding)
        return (*described, Field(described[0], code, flags, charset, length, decimals))


class Line:
    """A lost connection is never made again: its locks and its transaction went with it."""

    def __init__(self, settings: MySQLSettings, folder: Path, control: Control) -> None:
        self._settings, self._arguments = settings, settings.for_driver(folder)
        self.outbox = Path(tempfile.gettempdir()).resolve() / f"sqlpipe-{uuid.uuid4().hex}"
        """The only folder whose files the server may ask for."""
        self._id, self._connection = 0, self._open(control)
        self._id = self._connection.connection_id
        self._watch = remote.Watch(self._cancel, self._is_alive, settings.connect_timeout)
        self._connection._protocol = _Measuring()
        try:
            self._set_up(control)
        except BaseException:
            self.close()
            raise

    def _open(self, control: Control) -> Any:
        settings = self._settings

        def passing(error: Exception) -> str:
            return self.explain(error) * (isinstance(error, TimeoutError) or getattr(error, "errno", 0) in _PASSING)

        try:
            return remote.sign_in(self._connect, passing, settings, control)
        except (mysql.connector.Error, OSError, AttributeError) as error:
            hint = "Check that the server is up, and the host, port, database, user and password."
            raise SqlpipeError(f"cannot connect to {settings.server}: {self.explain(error)}", hint=hint) from None

    def _connect(self) -> Any:
        limits = {"client_flags": [-ClientFlag.MULTI_STATEMENTS], "allow_local_infile_in_path": str(self.outbox)}
        return mysql.connector.connect(**self._arguments, **limits, use_pure=True)

    def _set_up(self, control: Control) -> None:
        facts = "SELECT VERSION(), CONCAT(@@sql_mode), @@lower_case_table_names"
        [(self.version, modes, self.folds_names)] = self.fetch(facts, control)
        self.modes, self.is_mariadb = modes.split(","), "mariadb" in self.version.lower()
        number = tuple(map(int, re.findall(r"\d+", self.version)[:3]))
        if number < ((10, 6) if self.is_mariadb else (8, 0, 17)):
            raise SqlpipeError(f"{self._settings.server} is {self.version}; it takes MySQL 8.0.17 or MariaDB 10.6")
        if self._settings.tls == "required" and not self.fetch("SHOW STATUS LIKE 'Ssl_cipher'", control)[0][1]:
            raise SqlpipeError(f"'ssl_mode' is required, and {self._settings.server} offers no TLS")
        if self.is_mariadb:
            # It would answer a subquery for the key 'a ' with what it had found for 'A'.
            self.send("SET SESSION optimizer_switch = 'subquery_cache=off'", control)
        self.send(_SETUP.format(modes="".join(f",{mode}" for mode in _KEPT_MODES if mode in self.modes)), control)

    def _ask_beside(self, sql: str) -> list[Any]:
        with closing(self._connect()) as other:
            other.cmd_query(sql)
            return list(other.get_rows()[0]) if other.unread_result else []

    def _cancel(self) -> None:
        self._ask_beside(f"KILL QUERY {self._id}")

    def _is_alive(self) -> bool:
        try:
            self._ask_beside("DO 0")
        except mysql.connector.Error as error:
            # A refusal, as of one connection too many, is an answer.
            return 0 < error.errno < 2000
        return True

    def explain(self, error: Exception) -> str:
        text, number = getattr(error, "msg", None) or str(error), getattr(error, "errno", None) or 0
        if complaint := re.search(f"{COMPLAINT}(.*?)(;|$)", text) if number == 1690 else None:
            return complaint[1].replace("\\'", "'")
        return remote.masked(f"{text} (error {number})" if number > 0 else text, self._settings.password)

    def _call(self, work: Callable[[], T], sql: str, control: Control) -> T:
        try:
            return self._watch.call(work, control)
        except (mysql.connector.Error, OSError) as error:
            if isinstance(error, OSError) or error.errno >= 2000:
                raise SqlError(f"lost the connection to {self._settings.server}: {self.explain(error)}") from None
            raise SqlError(self.explain(error), sql) from None

    def send(self, sql: str | bytes, control: Control) -> dict[str, Any]:
        """The server's reply: `affected_rows` and `warning_count`, or `columns` if rows follow."""
        shown = sql if isinstance(sql, str) else ""
        return dict(self._call(lambda: self._connection.cmd_query(sql), shown, control))

    def rows(self, sql: str, control: Control, size: int, *, raw: bool) -> Iterator[list[Any]]:
        while self._connection.unread_result:
            yield self._call(lambda: self._connection.get_rows(size, raw=raw)[0], sql, control)

    def columns(self, sql: str, control: Control) -> Iterator[list["pa.Array"]]:
        """Sends a SELECT, and gives its rows as the server's text. The line is then good for nothing else."""
        from sqlpipe.connections.mysql import packets

        count, source = len(self.send(sql, control)["columns"]), packets.Packets(self._connection._socket.sock)
        while not source.has_ended:
            data, starts = self._call(source.take, sql, control)
            self._connection.unread_result = not source.has_ended
            if starts:
                yield packets.columns(data, starts, count)

    def fetch(self, sql: str, control: Control) -> list[tuple[Any, ...]]:
        self.send(sql, control)
        rows = [row for batch in self.rows(sql, control, 4096, raw=False) for row in batch]
        self.finish(sql, control)
        return rows

    def finish(self, sql: str, control: Control) -> None:
        """Takes what is left of a reply. A procedure's goes on after its first result, and may end in an error."""
        connection = self._connection

        def drain() -> None:
            while True:
                while connection.unread_result:
                    connection.get_rows(4096, raw=True)
                if not connection._have_next_result:
                    return
                connection._handle_result(connection._socket.recv())

        if connection.unread_result or connection._have_next_result:
            self._call(drain, sql, control)

    def close(self) -> None:
        # A goodbye would wait for any reply that is still on its way.
        is_busy = self._watch.is_abandoned or self._connection.unread_result
        with suppress(mysql.connector.Error, OSError):
            remote.apart(self._connection.shutdown if is_busy else self._connection.close).result(_SECONDS_TO_PART)
