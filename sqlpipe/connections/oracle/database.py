"""An Oracle database, reached by python-oracledb with no client library."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlpipe.connections.base import Database
from sqlpipe.connections.oracle.line import Line, OracleSettings
from sqlpipe.connections.oracle.session import OracleSession
from sqlpipe.spec.control import Control
from sqlpipe.spec.tables import quote

# Numbers and times are sent as text here and there, and a checkpoint must sort the same for every user.
_FIXED = (
    "TIME_ZONE = '+00:00' NLS_NUMERIC_CHARACTERS = '.,' NLS_CALENDAR = GREGORIAN NLS_SORT = BINARY NLS_COMP = BINARY"
)


class Oracle(Database):
    Settings = OracleSettings
    settings: OracleSettings
    dialect = "oracle"

    @property
    def address(self) -> str:
        return f"oracle:{self.settings.server}/{self.schema}"

    @property
    def schema(self) -> str:
        # Of a sign-in by proxy, `etl[sales]`, the schema is the second user's.
        name = self.settings.default_schema or self.settings.user.removesuffix("]").rpartition("[")[2]
        return name.strip('"') if name.startswith('"') else name.upper()

    def probe(self, control: Control) -> str:
        with self.session(control) as session:
            return f"Oracle {session.line.version} at {self.settings.server}, as {self.settings.user}"

    @contextmanager
    def session(self, control: Control) -> Iterator[OracleSession]:
        with closing(Line(self.settings, self.folder, control)) as line:
            session = OracleSession(self, control, line)
            session.execute(f"ALTER SESSION SET {_FIXED} CURRENT_SCHEMA = {quote(self.schema)}")
            yield session
