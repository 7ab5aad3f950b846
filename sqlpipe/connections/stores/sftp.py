"""Files on an SFTP server."""

import hashlib
import os
import posixpath
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

import asyncssh
from asyncssh import SFTPAttrs

from sqlpipe.connections.stores import threads
from sqlpipe.connections.stores.base import NO_ANSWER, Changed, Entry, Failure, Store, no_answer
from sqlpipe.connections.stores.paths import DRAFT_PREFIX
from sqlpipe.connections.stores.ssh import DROPPED, Line, SftpSettings
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

LOGIN_FOLDER = "~"
_BLOCK = 2 * 2**20
_BLOCKS_AHEAD = 3
_DEEPEST = 64
_MISSING = (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath, asyncssh.SFTPNotADirectory)


class Sftp(Store):
    Settings = SftpSettings
    settings: SftpSettings
    login_folder = LOGIN_FOLDER

    def __init__(self, settings: SftpSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        url = urlsplit(settings.path)
        self.origin = f"sftp://{settings.user or unquote(url.username or '')}@{url.netloc.rpartition('@')[2]}"
        self.base = unquote(url.path).strip("/") if url.path else LOGIN_FOLDER
        self._ssh = Line(settings, folder, self.origin)

    def close(self) -> None:
        self._ssh.close()

    def failure(self, error: Exception) -> Failure | None:
        if isinstance(error, _MISSING):
            return Failure(404, "")
        if isinstance(error, asyncssh.PermissionDenied):
            return Failure(401, "the server refused this user's password or key")
        if isinstance(error, asyncssh.SFTPPermissionDenied):
            return Failure(403, "permission denied")
        if isinstance(error, DROPPED):
            return Failure(NO_ANSWER, "the connection was dropped")
        if isinstance(error, asyncssh.Error):
            return Failure(400, f"the server answered '{error.reason}'")
        is_network = isinstance(error, ConnectionError | TimeoutError) or (
            isinstance(error, OSError) and not self._ssh.is_up
        )
        return no_answer(error) if is_network else None

    def entry(self, key: str) -> Entry:
        with self._ssh.client() as client:
            return _entry(key, self._ssh.wait(lambda: client.stat(_name(key))))

    def listing(self, folder: str, prefix: str = "", depth: int | None = 1, limit: int | None = None) -> list[Entry]:
        found = level = self._children(folder, prefix)
        for reached in range(1, depth or _DEEPEST + 1):
            if not (folders := [entry.key for entry in level if entry.is_folder]):
                break
            if reached == _DEEPEST:
                raise SqlpipeError(f"{self.path(folder)} goes past the limit of {_DEEPEST} folders deep")
            level = [entry for entries in self.each(self._children, folders) for entry in entries]
            found = found + level
        return found

    def _children(self, folder: str, prefix: str = "") -> list[Entry]:
        def request(folder: str) -> list[Entry]:
            with self._ssh.client() as client:
                names, entries = aiter(client.scandir(_name(folder))), []
                while some := self._ssh.wait(lambda: _some(names)):
                    for each in some:
                        if (name := str(each.filename)) in (".", "..") or not name.startswith(prefix):
                            continue
                        key, is_link = posixpath.join(folder, name), each.attrs.type == asyncssh.FILEXFER_TYPE_SYMLINK
                        with suppress(*_MISSING):
                            entries.append(self.entry(key) if is_link else _entry(key, each.attrs))
                return entries

        with suppress(FileNotFoundError):
            return self.call(request, folder)
        return []

    @contextmanager
    def _open(self, key: str, mode: str) -> Iterator[asyncssh.SFTPClientFile]:
        with self._ssh.client() as client:
            file = self._ssh.wait(lambda: client.open(_name(key), mode))
            try:
                yield file
            except (TimeoutError, *DROPPED):
                raise
            except BaseException:
                with suppress(Exception):
                    self._ssh.wait(file.close)
                raise
            self._ssh.wait(file.close)

    def read(self, key: str, entry: Entry, out: IO[bytes], start: int, stop: int | None) -> None:
        assert stop is not None
        with self._open(key, "rb") as file:
            while start < stop and (block := self._ssh.wait(lambda: file.read(min(_BLOCK, stop - start), start))):  # noqa: B023
                start += out.write(block)  # type: ignore[call-overload]
            if _entry(key, self._ssh.wait(file.stat)).version != entry.version:
                raise Changed(f"{self.path(key)} changed while it was read", hint="Run again when it is complete.")

    def get(self, key: str) -> tuple[bytes, str]:
        with self._open(key, "rb") as file:
            content: Any = self._ssh.wait(lambda: file.read())
        return content, hashlib.sha256(content).hexdigest()

    def swap(self, key: str, content: bytes, version: str | None) -> str:
        """SFTP has no conditional write, so the version is compared just before the rename."""
        with self._draft(key) as draft:
            with self._open(draft, "wb") as file:
                self._ssh.wait(lambda: file.write(content))
            if self._version(key) != version:
                raise Changed(f"{self.path(key)} has changed")
            try:
                self._rename(draft, key, replacing=version is not None)
            except asyncssh.SFTPError:
                if version is None and self._version(key):
                    raise Changed(f"{self.path(key)} has changed") from None
                raise
        return hashlib.sha256(content).hexdigest()

    def _version(self, key: str) -> str | None:
        with suppress(*_MISSING):
            return self.get(key)[1]
        return None

    def upload(self, key: str, file: Path) -> None:
        control = Control.current()

        def request(key: str) -> None:
            with self._draft(key) as draft:
                with self._open(draft, "wb") as out, file.open("rb") as content:
                    # In order, since some servers cannot write at random, and without waiting for each answer.
                    sent = deque[Future[int]]()
                    for index, block in enumerate(iter(partial(content.read, _BLOCK), b"")):
                        control.check()
                        sent.append(self._ssh.begin(partial(out.write, block, index * _BLOCK)))
                        if len(sent) > _BLOCKS_AHEAD:
                            sent.popleft().result()
                    for answer in sent:
                        answer.result()
                self._rename(draft, key)

        self.call(request, key)

    @contextmanager
    def _draft(self, key: str) -> Iterator[str]:
        """A hidden name beside a file's, to write under."""
        self._make_folder(key)
        draft = posixpath.join(posixpath.dirname(key), f"{DRAFT_PREFIX}{os.urandom(8).hex()}")
        try:
            yield draft
        except BaseException:
            with threads.tidying():
                self.call(self.remove, draft)
            raise

    def _make_folder(self, key: str) -> None:
        """The one that a file is in. Other requests may be making it too."""
        folder = posixpath.dirname(key)
        with self._ssh.client() as client:
            if not folder or self._ssh.wait(lambda: client.isdir(_name(folder))):
                return
            self._make_folder(folder)
            try:
                self._ssh.wait(lambda: client.mkdir(_name(folder)))
            except asyncssh.SFTPError:
                if not self._ssh.wait(lambda: client.isdir(_name(folder))):
                    raise

    def _rename(self, key: str, to: str, *, replacing: bool = True) -> None:
        with self._ssh.client() as client:
            if replacing:
                with suppress(asyncssh.SFTPOpUnsupported):
                    return self._ssh.wait(lambda: client.posix_rename(_name(key), _name(to)))
                # Without OpenSSH's extension, a rename cannot replace a file.
                self.entry(key)
                with suppress(*_MISSING):
                    self.remove(to)
            return self._ssh.wait(lambda: client.rename(_name(key), _name(to)))

    def move(self, key: str, entry: Entry, to: str) -> None:
        def request(key: str) -> None:
            self._make_folder(to)
            try:
                self._rename(key, to)
            except _MISSING:
                # An attempt whose answer was lost has moved it.
                if self.entry(to).version != entry.version:
                    raise

        self.call(request, key)

    def remove(self, key: str) -> None:
        with self._ssh.client() as client:
            self._ssh.wait(lambda: client.remove(_name(key)))

    def remove_folder(self, key: str) -> None:
        with self._ssh.client() as client:
            self._ssh.wait(lambda: client.rmdir(_name(key)))


async def _some(names: Any) -> list[Any]:
    """The next few, so that a long listing has the whole timeout for each stretch."""
    some = list[Any]()
    while len(some) < 1000 and (name := await anext(names, None)):
        some.append(name)
    return some


def _name(key: str) -> str:
    first, _, rest = key.partition("/")
    return rest or "." if first == LOGIN_FOLDER else f"/{key}"


def _entry(key: str, about: SFTPAttrs) -> Entry:
    is_folder = about.type == asyncssh.FILEXFER_TYPE_DIRECTORY
    return Entry(key, 0 if is_folder else about.size or 0, about.mtime or 0, f"{about.size}-{about.mtime}", is_folder)
