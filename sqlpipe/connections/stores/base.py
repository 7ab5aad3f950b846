"""What every store offers, and the one way in which a request to it is tried again or explained."""

import errno
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, ClassVar, Concatenate, NamedTuple, ParamSpec, TypeVar

from pydantic import Field, NonNegativeInt, PositiveInt

from sqlpipe.connections.stores import threads
from sqlpipe.connections.stores.paths import RemotePath, StoreError
from sqlpipe.spec.base import Seconds, Spec, Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.once import once

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")
PART_BYTES = 8 * 2**20
NO_ANSWER = 0
_TRANSIENT = {NO_ANSWER, 408, 429, 500, 502, 503, 504}
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 60


class StoreSettings(Spec):
    path: Text
    """The URL of a folder."""
    timeout: Seconds = Field(30, gt=0)
    """How long a server may be silent."""
    retries: NonNegativeInt = 5
    """Further attempts at a request after a dropped line, a timeout, or 408, 429, 500, 502, 503 or 504. The waits
    double from 0.25 s. `Retry-After` is obeyed, in seconds up to 60."""
    concurrency: PositiveInt = 8
    """Requests at once: for many files, or the 8 MB parts of one."""
    lease: Seconds = Field(60, gt=0)
    """How long a writer may be silent before another takes over."""


class Entry(NamedTuple):
    """A file or folder as it was when it was looked at. Its key is its path on the server, with no / at either end."""

    key: str
    size: int | None = 0
    modified: float = 0
    version: str = ""
    """Changes whenever the bytes do. Empty if the server does not say."""
    is_folder: bool = False


class Failure(NamedTuple):
    """What went wrong, as the HTTP status that means the same."""

    status: int
    reason: str
    retry_after: str | None = None


class Denied(StoreError):
    """The server does not know these credentials, or they do not allow this."""


class Changed(StoreError):
    """A file is no longer the version that was expected."""


class Store(ABC):
    """A subclass makes single requests, and lets its client's errors out. Others make them through `call`."""

    Settings: ClassVar[type[StoreSettings]]
    is_read_only: ClassVar[bool] = False
    has_ranges: ClassVar[bool] = True
    """Whether `read` can give a part of a file."""
    is_lazy: ClassVar[bool] = False
    """Whether parts that are fetched far apart in time are sure to be of one version."""
    login_folder: ClassVar[str] = ""
    """The key of the folder that a user finds on signing in."""
    origin: str
    """The URL that keys start from, with no secret."""
    base: str
    """The key of the connection's folder."""

    def __init__(self, settings: Any, folder: Path) -> None:
        self.settings, self.folder = settings, folder

    @property
    def address(self) -> str:
        return str(self.path(self.base))

    def hadoop_url(self, key: str) -> str | None:
        """What a Spark cluster calls the file, if it can reach such a store."""
        return None

    def probe(self) -> str:
        is_there = self.path(self.base).is_dir() if self.base else self.listing("", limit=1) is not None
        return f"folder {self.path(self.base)}{'' if is_there else ' (not made yet)'}"

    def path(self, key: str, entry: Entry | None = None) -> RemotePath:
        path = self._paths(self.origin, key)
        path.known = entry
        return path

    @once
    def _paths(self) -> type[RemotePath]:
        # pathlib makes each new path from the class alone, so that is where the store has to be.
        return type("RemotePath", (RemotePath,), {"store": self, "depth": len(Path(self.origin).parts)})

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return threads.each(work, items, self.settings.concurrency)

    def call(self, request: Callable[Concatenate[str, P], R], key: str, *more: P.args, **named: P.kwargs) -> R:
        """Makes a request, again if its failure may pass. A stop ends the wait for it."""
        return threads.each(lambda _: self._insist(lambda: request(key, *more, **named), key), [key], 1)[0]

    def _insist(self, request: Callable[[], R], key: str) -> R:
        attempt = 0
        while True:
            try:
                return request()
            except SqlpipeError:
                raise
            except Exception as error:
                if (failure := self.failure(error)) is None:
                    raise
            attempt += 1
            wait = _FIRST_WAIT * 2 ** min(attempt - 1, 6) * random.uniform(1, 1.5)
            if (failure.retry_after or "").isdecimal():
                wait = max(wait, int(failure.retry_after or 0))
            if failure.status not in _TRANSIENT or attempt > self.settings.retries or wait > _LONGEST_WAIT:
                # Raised out here, with no cause: a client's own message may quote a signed URL.
                raise self._explained(failure, str(self.path(key)), attempt)
            Control.current().sleep(wait)

    def _explained(self, failure: Failure, url: str, attempts: int) -> Exception:
        message = f"{url}: {failure.reason}"
        match failure.status:
            case 404:
                return FileNotFoundError(errno.ENOENT, "No such file", url)
            case 401 | 403:
                return Denied(message, hint="Check the connection's credentials, and what they allow.")
            case 412:
                return Changed(f"{url} changed while it was read", hint="Run again when it is complete.")
            case status if status in _TRANSIENT:
                tries = f"{attempts} attempt{'s' * (attempts > 1)}"
                return StoreError(f"{message}; gave up after {tries}", hint="See 'timeout' and 'retries'.")
        return StoreError(message)

    @abstractmethod
    def failure(self, error: Exception) -> Failure | None:
        """None if the error is not the server's or the network's, as a full disk here is not."""

    @abstractmethod
    def entry(self, key: str) -> Entry:
        """Raises what `failure` calls 404 if nothing has this very key."""

    @abstractmethod
    def listing(self, folder: str, prefix: str = "", depth: int | None = 1, limit: int | None = None) -> list[Entry]:
        """What is in a folder and starts with `prefix`, to at least `depth` levels. It makes its own calls.

        Folders are given for certain only if `depth` is 1. It may stop once it has `limit` entries.
        """

    @abstractmethod
    def read(self, key: str, entry: Entry, out: IO[bytes], start: int, stop: int | None) -> None:
        """Writes these bytes of that version to `out`. `stop` is None only if the store has no ranges."""

    @abstractmethod
    def get(self, key: str) -> tuple[bytes, str]:
        """A small file, and a version of it for `swap`."""

    @abstractmethod
    def swap(self, key: str, content: bytes, version: str | None) -> str:
        """Writes a small file if it is still that version, or with None still absent. Gives the new version."""

    @abstractmethod
    def upload(self, key: str, file: Path) -> None:
        """The file appears whole or not at all. It makes its own calls."""

    @abstractmethod
    def move(self, key: str, entry: Entry, to: str) -> None:
        """Over whatever is there. It makes its own calls."""

    @abstractmethod
    def remove(self, key: str) -> None: ...

    def remove_folder(self, key: str) -> None:  # noqa: B027
        """Only if it is empty. Where folders are only a part of files' names, there is nothing to do."""

    def close(self) -> None:  # noqa: B027
        """Hangs up."""


def no_answer(error: BaseException) -> Failure:
    """A failure of the network, in the words of its deepest cause, which names no URL."""
    causes = [error]
    for cause in causes:
        deeper = getattr(cause, "inner_exception", None) or cause.__cause__ or cause.__context__
        if deeper and deeper not in causes:
            causes.append(deeper)
    for cause in reversed(causes):
        if reason := getattr(cause, "verify_message", None):
            return Failure(495, f"the server's certificate is not trusted: {reason}")
        if isinstance(cause, TimeoutError):
            return Failure(NO_ANSWER, "the server gave no answer in time")
        if isinstance(cause, OSError) and isinstance(cause.strerror, str):
            return Failure(NO_ANSWER, f"the connection failed: {cause.strerror}")
    return Failure(NO_ANSWER, "the connection was dropped")
