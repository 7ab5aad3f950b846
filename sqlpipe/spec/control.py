"""How running work is stopped, and how it speaks up."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from sqlpipe.spec.errors import Cancelled, SqlpipeError

_REPEAT_SECONDS = 0.05
_STATEMENTS = 100
_CURRENT: ContextVar["Control"] = ContextVar("control")


class Control:
    """Given to each attempt of a step. Stopping it stops everything started under it."""

    def __init__(self, notice: Callable[[str], None] = lambda _: None) -> None:
        self.notice = notice
        self.rows = 0
        """Rows moved, or items done, so far: for the progress view."""
        self.total: int | None = None
        self.sent: deque[str] = deque(maxlen=_STATEMENTS)
        """The latest SQL, for history."""
        self.patience: float | None = None
        """How long to wait for a file that another process holds, where no setting says."""
        self.reason: SqlpipeError | None = None
        self._stoppers: list[Callable[[], object]] = []
        self._lock = threading.RLock()

    @staticmethod
    def current() -> "Control":
        """That of the step which this thread is running, for code that cannot be handed it: a path's methods."""
        return _CURRENT.get(None) or Control()

    @contextmanager
    def as_current(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)

    def stop(self, reason: SqlpipeError) -> None:
        with self._lock:
            if self.reason is None:
                self.reason = reason
                threading.Thread(target=self._insist, daemon=True).start()

    def _insist(self) -> None:
        # An interrupt that lands between two statements is lost, so it is repeated until the work lets go.
        while self._stoppers:
            with self._lock:
                for stopper in self._stoppers:
                    with suppress(Exception):
                        stopper()
            time.sleep(_REPEAT_SECONDS)

    def check(self) -> None:
        if self.reason is not None:
            raise self.reason

    @contextmanager
    def stoppable(self, stopper: Callable[[], object]) -> Iterator[None]:
        """Calls `stopper`, from another thread, if a stop comes while the block runs."""
        with self._lock:
            self.check()
            self._stoppers.append(stopper)
        try:
            yield
        except Exception:
            self.check()
            raise
        finally:
            with self._lock:
                self._stoppers.remove(stopper)

    @contextmanager
    def child(self, notice: Callable[[str], None], timeout: float | None = None) -> Iterator["Control"]:
        child = Control(notice)
        child.patience = self.patience
        timer = None
        if timeout is not None:
            expiry = SqlpipeError(f"timed out after {timeout:g} s")
            timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), child.stop, [expiry])
            timer.daemon = True
            timer.start()
        try:
            with (
                self.stoppable(lambda: child.stop(Cancelled(self.reason.message if self.reason else "cancelled"))),
                child.as_current(),
            ):
                yield child
        finally:
            if timer:
                timer.cancel()

    def sleep(self, seconds: float) -> None:
        woken = threading.Event()
        with self.stoppable(woken.set):
            woken.wait(min(seconds, threading.TIMEOUT_MAX))
        self.check()

    def acquire(self, attempt: Callable[[], str | None], timeout: float | None = None, hint: str = "") -> None:
        """Repeats `attempt` until it returns None. Any other answer says what stands in the way."""
        started, announced = time.monotonic(), False
        while (obstacle := attempt()) is not None:
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise SqlpipeError(f"{obstacle}; gave up after {timeout:g} s", hint=hint)
            if waited > 0.1 and not announced:
                self.notice(f"waiting: {obstacle}")
                announced = True
            self.sleep(min(0.002 + waited / 10, 0.2))
