"""Transactions. On both engines an error ends the open one, which is what SET XACT_ABORT ON asks of SQL Server."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from sqlpipe.connections.session import Session
from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.spec.errors import SqlpipeError


class _Undo(Exception):
    pass


class Transactions:
    def __init__(self, session: Session, on_rollback: Callable[[], None]) -> None:
        self.session, self._on_rollback = session, on_rollback
        self.depth, self.is_doomed = 0, False
        self._open = ExitStack()
        self._written: set[str] = set()
        self._lost: set[str] = set()
        self._undoing: list[str] = []
        self._atomic_depth = 0
        self._turn = session.database.cache.setdefault("tsql writer", threading.RLock())

    def begin(self) -> None:
        self.check_writable()
        if not self.depth:
            self._open.enter_context(self.writing())
            self._open.enter_context(self.session.transaction())
            self._written.clear()
        self.depth += 1

    def commit(self) -> None:
        if not self.depth:
            raise Failure(3902, "The COMMIT TRANSACTION request has no corresponding BEGIN TRANSACTION.")
        self.check_writable()
        self.depth -= 1
        if not self.depth:
            self._open.close()
            self._undoing.clear()

    def rollback(self) -> None:
        if not self.depth:
            raise Failure(3903, "The ROLLBACK TRANSACTION request has no corresponding BEGIN TRANSACTION.")
        self.doom()
        self.depth, self.is_doomed = 0, False

    def doom(self) -> None:
        """Undoes the work now, so that CATCH can read. The transaction stays open until its ROLLBACK."""
        if self.depth and not self.is_doomed:
            with self.session.tidying():
                self._open.__exit__(_Undo, _Undo(), None)
            self.is_doomed = True
            self._lost |= self._written
        while self._undoing and not self._atomic_depth:
            with self.session.tidying():
                self.session.fetch(self._undoing.pop())
        self._on_rollback()

    def on_undo(self, sql: str) -> None:
        self._undoing.append(sql)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Writers to one DuckDB file take turns, since it fails a conflict that SQL Server would wait out."""
        self.session.control.acquire(lambda: None if self._turn.acquire(timeout=0.05) else "another batch is writing")
        try:
            yield
        finally:
            self._turn.release()

    def check_writable(self) -> None:
        if self.is_doomed:
            message = "The current transaction cannot be committed and cannot support operations that write."
            raise Failure(3930, f"{message} Roll back the transaction.")

    def note_write(self, table: str) -> None:
        if self.depth and table.startswith("@"):
            self._written.add(table)

    def check_kept(self, table: str) -> None:
        if table in self._lost:
            raise refuse(f"keeping the rows of {table.partition('#')[0]} through a rollback")

    @contextmanager
    def atomic(self, is_pretended: bool = False) -> Iterator[None]:
        """Around the several statements that stand for one."""
        self.check_writable()
        if is_pretended:
            yield
            return
        try:
            with self.writing(), self.session.transaction(), self._counted():
                yield
        except SqlpipeError:
            self.doom()
            raise
        if not (self.depth or self._atomic_depth):
            self._undoing.clear()

    @contextmanager
    def _counted(self) -> Iterator[None]:
        self._atomic_depth += 1
        try:
            yield
        finally:
            self._atomic_depth -= 1
