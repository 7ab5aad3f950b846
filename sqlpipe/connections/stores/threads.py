"""Requests run on threads of their own: side by side, and so that a stop never waits for a server."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Cancelled, SqlpipeError

T = TypeVar("T")
R = TypeVar("R")
_TIDYING_SECONDS = 5


def each(work: Callable[[T], R], items: Iterable[T], width: int) -> list[R]:
    """The results in order, from at most `width` threads. After a failure no more is begun."""
    waiting, results = list(enumerate(items))[::-1], dict[int, R]()
    if not waiting:
        return []
    outer, inner, errors = Control.current(), Control(), list[BaseException]()
    count = min(width, len(waiting))
    ended, guard, running = threading.Event(), threading.Lock(), set(range(count))

    def serve(number: int) -> None:
        try:
            with inner.as_current():
                while not inner.reason:
                    with guard:
                        if not waiting:
                            return
                        index, item = waiting.pop()
                    results[index] = work(item)
        except BaseException as error:
            errors.append(error)
            inner.stop(Cancelled("another request failed"))
        finally:
            with guard:
                running.remove(number)
                if not running:
                    ended.set()

    try:
        with outer.stoppable(ended.set):
            for number in range(count):
                threading.Thread(target=serve, args=[number], daemon=True).start()
            ended.wait()
    finally:
        if running:
            inner.stop(Cancelled("cancelled"))
    outer.check()
    if errors:
        raise errors[0]
    return [results[index] for index in sorted(results)]


@contextmanager
def tidying() -> Iterator[None]:
    """Around clearing up, which goes on after a stop, though not for long. The next writer does what it leaves."""
    with suppress(SqlpipeError, OSError), Control().child(lambda _: None, _TIDYING_SECONDS):
        yield
