"""Where history and triggers are kept: one set of tables and locks, in SQLite or in Postgres."""

import datetime as dt
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

from sqlpipe.runner.state.schema import MIGRATIONS
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Place, SqlpipeError


class Store(ABC):
    """Runs SQL that both engines read alike, with `?` for values, from any thread. It is made on first use.

    SQLite plans without statistics, so a query may say INDEXED BY, which Postgres does not get.
    """

    failures: ClassVar[tuple[type[Exception], ...]]
    begin: str
    """Starts a transaction that has the store to itself."""

    def __init__(self, label: str) -> None:
        self.label = label
        self._guard = threading.RLock()
        self._in_transaction = False

    @abstractmethod
    def exists(self) -> bool:
        """Whether anything was ever stored. Asking makes nothing."""

    @abstractmethod
    def take(self, lock: str) -> bool:
        """Takes a lock if it is free. It stays taken until `free`, or the death of this process."""

    @abstractmethod
    def free(self, lock: str, *, for_good: bool = False) -> None:
        """`for_good` is for a lock that nobody will take again."""

    @abstractmethod
    def is_held(self, lock: str) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _run(self, sql: str, values: Sequence[Any]) -> list[Any]: ...

    def execute(self, sql: str, *values: Any) -> list[Any]:
        with self._using():
            return self._run(sql, [storable(value) for value in values])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """No other transaction runs beside it, in any process. A nested one joins the outer."""
        with self._guard:
            if self._in_transaction:
                yield
                return
            try:
                self.execute(self.begin)
                self._in_transaction = True
                yield
                self.execute("COMMIT")
            except BaseException as error:
                # Ctrl-C may land just after the transaction began.
                if self._in_transaction or not isinstance(error, SqlpipeError):
                    with suppress(SqlpipeError):
                        self.execute("ROLLBACK")
                raise
            finally:
                self._in_transaction = False

    @contextmanager
    def holding(self, lock: str) -> Iterator[None]:
        Control().acquire(lambda: None if self.take(lock) else lock)
        try:
            yield
        finally:
            self.free(lock)

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._guard:
            try:
                yield
            except self.failures as error:
                reason = str(error).partition("\n")[0]
                raise SqlpipeError(f"cannot use the run history: {reason}", Place(self.label)) from error

    def _migration(self, version: int) -> str:
        """The statements that bring a store of this version up to date."""
        if version > len(MIGRATIONS):
            raise SqlpipeError("a later sqlpipe wrote this history", Place(self.label), "Upgrade sqlpipe.")
        return "".join(MIGRATIONS[version:])


def storable(value: Any) -> Any:
    """A value that both engines take. Times become text that sorts as they do."""
    if value is None or type(value) in (int, float):
        return value
    if isinstance(value, str):
        text = value if value.isascii() else value.encode(errors="backslashreplace").decode()
        return str(text).replace("\0", "\\0")
    if isinstance(value, dt.datetime):
        return value.astimezone(dt.UTC).isoformat()
    return int(value) if isinstance(value, bool) else value


def moment(text: str | None) -> Any:
    """A stored time, or None."""
    return text and dt.datetime.fromisoformat(text)
