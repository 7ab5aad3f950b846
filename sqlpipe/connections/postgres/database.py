"""A Postgres database, and its pool of idle connections."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import psycopg

from sqlpipe.connections.base import Database
from sqlpipe.connections.postgres.line import Line, first_line
from sqlpipe.connections.postgres.session import PostgresSession
from sqlpipe.connections.postgres.settings import PostgresSettings
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import string

# Values cross as text, so its form must not depend on how the server, the role or this machine is set up.
_FIXED = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
}
_CURRENT_PATH = "nullif(current_setting('search_path'), '')"


class Postgres(Database):
    Settings = PostgresSettings
    settings: PostgresSettings
    dialect = "postgres"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.type_names: dict[tuple[int, int], str] = {}
        """By a type's oid and modifier."""
        self._idle: list[Line] = []
        self._guard = threading.Lock()

    @cached_property
    def address(self) -> str:
        given = self.settings.parameters
        return f"postgres:{given.get('host', '')}:{given.get('port', 5432)}/{given.get('dbname', '')}"

    @property
    def schema(self) -> str:
        return self.settings.default_schema

    def probe(self, control: Control) -> str:
        with self.session(control) as session:
            version, user = session.fetch("SELECT current_setting('server_version'), current_user")[0]
        return f"PostgreSQL {version} at {self.address.partition(':')[2]}, as {user}"

    @contextmanager
    def session(self, control: Control) -> Iterator[PostgresSession]:
        """A session never reconnects: its locks end with its connection, and so does its power to publish."""
        line = self._reuse() or self._connect(control)
        try:
            session = PostgresSession(self, control, line)
            session.execute(self._setup(line))
            yield session
        finally:
            if control.reason is None and line.reset():
                with self._guard:
                    self._idle.append(line)
            else:
                line.close()

    def _reuse(self) -> Line | None:
        with self._guard:
            while self._idle:
                if (line := self._idle.pop()).is_alive():
                    return line
                line.close()
        return None

    def _connect(self, control: Control) -> Line:
        attempts_left = self.settings.retries
        while True:
            control.check()
            try:
                return Line(psycopg.connect(**self.settings.parameters, autocommit=True, prepare_threshold=None))
            except psycopg.Error as error:
                if not attempts_left:
                    refusal = SqlError(f"cannot connect to {self.address}: {first_line(error)}")
                    refusal.hint = "Check that the server is up, and the host, port, dbname, user and password."
                    raise refusal from error
            attempts_left -= 1
            control.sleep(1)

    def _setup(self, line: Line) -> str:
        values = {name: string(value) for name, value in _FIXED.items()}
        if self.settings.role:
            values["role"] = string(self.settings.role)
        if self.settings.search_path:
            values["search_path"] = string(self.settings.search_path)
        else:
            values["search_path"] = f"concat_ws(',', {string(quote(self.schema))}, {_CURRENT_PATH})"
        if self.read_only:
            values["default_transaction_read_only"] = "'on'"
        if line.version >= 14:
            # A killed client's statement then ends, and frees its locks. Only some systems have the means.
            values["client_connection_check_interval"] = "CASE WHEN version() ~ 'linux' THEN '1s' ELSE '0' END"
        return "SELECT " + ", ".join(f"set_config('{name}', {value}, false)" for name, value in values.items())

    def close(self) -> None:
        with self._guard:
            while self._idle:
                self._idle.pop().close()
