"""The formats that DuckDB cannot read for itself."""

from abc import abstractmethod
from pathlib import Path

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import Format, NoView
from sqlpipe.connections.session import Query, Session


class Viewless(Format):
    """Its files are converted once a session, so they cannot back a view."""

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        assert isinstance(session, DuckDBSession)
        if pattern:
            raise NoView(self.dataset)
        return self.remembered(session, files, lambda: self._read(session, files), self.path_column)

    @abstractmethod
    def _read(self, session: DuckDBSession, files: list[Path]) -> Query: ...
