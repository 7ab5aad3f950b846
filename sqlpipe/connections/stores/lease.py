"""One writer at a time, among machines: a file in the store, which its holder keeps rewriting.

A waiter takes it over once it has watched it stand still for a whole lease, so no two clocks have to agree.
"""

import hashlib
import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlpipe.connections import locks
from sqlpipe.connections.stores import threads
from sqlpipe.connections.stores.base import Changed
from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

_RENEWALS = 6
"""In each lease, so that a few may fail."""
_POLL_SECONDS = 0.5


class Note:
    """A small file that is only ever written over the version that was last read."""

    def __init__(self, file: RemotePath) -> None:
        self.file, self.store = file, file.store
        self.version: str | None = None

    def read(self) -> bytes | None:
        try:
            content, self.version = self.store.call(self.store.get, self.file.key)
        except FileNotFoundError:
            self.version = None
            return None
        return content

    def write(self, content: bytes) -> bool:
        """False if another has written it since."""
        try:
            self.version = self.store.call(self.store.swap, self.file.key, content, self.version)
        except (Changed, FileNotFoundError):
            # An attempt whose answer was lost has changed it too.
            again = Note(self.file)
            if again.read() != content:
                return False
            self.version = again.version
        return True


class Lease:
    def __init__(self, file: RemotePath, token: str) -> None:
        self._note, self._token, self._seconds = Note(file), token, file.store.settings.lease
        self._guard, self._ended = threading.Lock(), threading.Event()
        self._watched: tuple[bytes | None, float] = (None, 0)

    def attempt(self, obstacle: str) -> str | None:
        content = self._note.read()
        if content != self._watched[0]:
            self._watched = content, time.monotonic()
        holder = {}
        with suppress(ValueError):
            holder = json.loads(content or "")
        is_silent = time.monotonic() - self._watched[1] > holder.get("seconds", self._seconds)
        if (content is None or holder.get("token") == self._token or is_silent) and self.renew():
            return None
        Control.current().sleep(min(_POLL_SECONDS, self._seconds / _RENEWALS))
        return f"{obstacle} ({holder.get('holder', 'on another machine')})"

    def renew(self) -> bool:
        """False if another has taken it."""
        holder = f"PID {os.getpid()} on {socket.gethostname()}"
        content = {"holder": holder, "token": self._token, "seconds": self._seconds, "beat": os.urandom(8).hex()}
        with self._guard:
            return not self._ended.is_set() and self._note.write(json.dumps(content).encode())

    def keep(self) -> None:
        while not self._ended.wait(self._seconds / _RENEWALS):
            with suppress(SqlpipeError):
                if not self.renew():
                    return

    def end(self) -> None:
        self._ended.set()
        threads.each(lambda _: self._remove(), [None], 1)

    def _remove(self) -> None:
        with self._guard:
            if self._token.encode() in (self._note.read() or b""):
                self._note.file.unlink()


@contextmanager
def hold(file: RemotePath, control: Control, obstacle: str) -> Iterator[Lease]:
    own = locks.named(file)
    with locks.hold([own.with_suffix(".lock")], control, obstacle):
        # A token that is still here is that of a writer on this machine which died, so there is no need to wait.
        kept = own.with_suffix(".token")
        if not kept.exists():
            kept.write_text(os.urandom(16).hex())
        lease = Lease(file, hashlib.sha256(f"{socket.gethostname()} {kept.read_text()}".encode()).hexdigest())
        control.acquire(lambda: lease.attempt(obstacle))
        threading.Thread(target=lease.keep, daemon=True).start()
        try:
            yield lease
        finally:
            with threads.tidying():
                lease.end()
                kept.unlink()
