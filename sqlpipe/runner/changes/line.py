"""The line to the target on which a build keeps its records."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock

from sqlpipe.connections.pool import Connections
from sqlpipe.connections.session import Session
from sqlpipe.spec.control import Control


class Line:
    """One thread has it at a time. It is open only while it is used, since DuckDB limits memory for a lone step."""

    def __init__(self, connections: Connections, control: Control) -> None:
        self.connections, self.control, self.database = connections, control, connections.database()
        self._guard, self._open = RLock(), ExitStack()
        self._session: Session | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._guard, self._open:
            try:
                yield
            finally:
                self._session = None

    @property
    def session(self) -> Session:
        if self._session is None:
            self._session = self._open.enter_context(self.connections.session(self.database, self.control))
        return self._session
