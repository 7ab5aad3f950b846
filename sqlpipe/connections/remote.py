"""What the drivers of database servers have in common: signing in, trying again, and calls that may never return."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, ClassVar, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from sqlpipe.spec.base import Seconds, Spec, Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.secrets import Secrets

T = TypeVar("T")
_LONGEST_WAIT = 60
_SECONDS_TO_STOP = 3


class Patience(Spec):
    connect_timeout: Seconds = 10
    """For each attempt to connect. A statement may take any time, but after this much silence the server is asked
    on another connection whether it is alive, and has as long again to answer."""
    retries: NonNegativeInt = 2
    """Further attempts to reach a server that is down, full or starting. A wrong password gets none."""
    retry_interval: Seconds = 1
    """The first pause between them, which then doubles."""


class SignIn(Patience):
    """Keys win over the `url`, so that its password can be kept apart."""

    url_path: ClassVar[str] = "database"
    """The key that a URL's path stands for."""
    synonyms: ClassVar[dict[str, str]] = {"username": "user", "server": "host", "pass": "password"}

    host: Text | None = None
    """The server."""
    port: PositiveInt | None = None
    """The server's port."""
    user: Text
    """Who signs in."""
    password: Text = Field(default="", repr=False)
    """The user's password."""

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = {key: value for key, value in data.items() if value not in (None, "")}
        try:
            url = urlsplit(str(keys.pop("url", "")))
            given = {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password}
        except ValueError:
            raise ValueError(f"'url' is not of the form scheme://user:password@host:port/{cls.url_path}") from None
        given[cls.url_path] = url.path.removeprefix("/")
        in_url = {key: unquote(str(value)) for key, value in given.items() if value} | dict(parse_qsl(url.query))
        return {cls.synonyms.get(key, key): value for key, value in (*in_url.items(), *keys.items())}


def masked(text: str, *passwords: str | None) -> str:
    secrets = Secrets()
    secrets.add(passwords)
    return secrets.mask(text)


def retrying(
    attempt: Callable[[], T], passing: Callable[[Exception], str], retries: int, interval: float, control: Control
) -> T:
    """Tries again, waiting twice as long each time, while `passing` has words for the failure."""
    for failures in range(retries):
        try:
            return attempt()
        except Exception as error:
            if not (reason := passing(error)):
                raise
        wait = min(interval * 2**failures, _LONGEST_WAIT)
        control.notice(f"trying again in {wait:g} s: {reason}")
        control.sleep(wait)
    return attempt()


def sign_in(connect: Callable[[], T], passing: Callable[[Exception], str], settings: Patience, control: Control) -> T:
    """A driver's own timeout may end once the socket is open, though the server never greets it."""

    def attempt() -> T:
        return Watch(lambda: None, lambda: False, settings.connect_timeout).call(connect, control)

    return retrying(attempt, passing, settings.retries, settings.retry_interval, control)


def apart(work: Callable[[], T]) -> "Future[T]":
    """Starts work on a thread that the process will not wait for."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Watch:
    """Makes the blocking calls of one connection, and leaves one behind if its server hangs or will not stop it.

    A statement may rightly take hours, so silence is no failure. After `patience` seconds of it, `is_alive` asks
    the server by another way.
    """

    def __init__(self, cancel: Callable[[], object], is_alive: Callable[[], bool], patience: float) -> None:
        self._cancel, self._is_alive, self._patience = cancel, is_alive, patience
        self.is_abandoned = False

    def call(self, work: Callable[[], T], control: Control) -> T:
        if self.is_abandoned:
            raise TimeoutError("the server stopped answering")
        ended, woken = threading.Event(), threading.Event()

        def wake(_: "Future[Any]") -> None:
            ended.set()
            woken.set()

        with control.stoppable(woken.set):
            (future := apart(work)).add_done_callback(wake)
            try:
                while not woken.wait(self._patience) and self._answers(woken):
                    pass
            finally:
                if not ended.is_set():
                    apart(self._cancel)
                    self.is_abandoned = not ended.wait(_SECONDS_TO_STOP * bool(control.reason))
            if self.is_abandoned:
                raise TimeoutError("the server stopped answering")
            return future.result()

    def _answers(self, woken: threading.Event) -> bool:
        answer = apart(self._is_alive)
        for _ in range(100):
            if answer.done() or woken.wait(self._patience / 100):
                break
        return answer.done() and not answer.exception() and answer.result()
