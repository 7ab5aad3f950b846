"""SFTP. A server is trusted only if its key is known beforehand."""

import asyncio
import hashlib
import os
import posixpath
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Self, TypeVar
from urllib.parse import unquote, urlsplit

import asyncssh
from asyncssh import SFTPAttrs, SFTPClient
from pydantic import model_validator

from sqlpipe.connections.stores import threads
from sqlpipe.connections.stores.base import NO_ANSWER, Changed, Entry, Failure, Store, StoreSettings, no_answer
from sqlpipe.connections.stores.paths import DRAFT_PREFIX
from sqlpipe.spec.base import Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

R = TypeVar("R")
LOGIN_FOLDER = "~"
_BLOCK = 2 * 2**20
_BLOCKS_AHEAD = 3
_DEEPEST = 64
_PAUSE_SECONDS = 10
_DROPPED = (asyncssh.ConnectionLost, asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.ChannelOpenError)
_MISSING = (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath, asyncssh.SFTPNotADirectory)


class SftpSettings(StoreSettings):
    user: Text | None = None
    password: Text | None = None
    private_key: Text | None = None
    """A file's path, or the key itself."""
    passphrase: Text | None = None
    host_key: Text | None = None
    known_hosts: Text = "~/.ssh/known_hosts"

    @model_validator(mode="after")
    def _check(self) -> Self:
        url = urlsplit(self.path)
        if not url.hostname or url.port == 0 or not (self.user or url.username):
            raise ValueError("expected sftp://USER@HOST/FOLDER, or the user in 'user'")
        return self


class _HostCheck(asyncssh.SSHClient):
    """Asked about a key that is not among the known hosts."""

    def __init__(self, expected: str | None) -> None:
        self.expected, self.offered = (expected or "").split(), ""

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self.offered = f"{key.get_algorithm()} {key.get_fingerprint()}"
        whole, md5 = key.export_public_key().split()[1].decode(), key.get_fingerprint("md5")
        spellings = {whole, key.get_fingerprint(), key.get_fingerprint().removeprefix("SHA256:"), md5, md5[4:]}
        return any({word, word.rstrip("=")} & spellings for word in self.expected)


class Sftp(Store):
    """One connection carries all requests, on an event loop of its own."""

    Settings = SftpSettings
    settings: SftpSettings
    login_folder = LOGIN_FOLDER

    def __init__(self, settings: SftpSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._url = url = urlsplit(settings.path)
        self.origin = f"sftp://{settings.user or unquote(url.username or '')}@{url.netloc.rpartition('@')[2]}"
        self.base = unquote(url.path).strip("/") if url.path else LOGIN_FOLDER
        self._guard = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._line: tuple[asyncssh.SSHClientConnection, SFTPClient] | None = None
        self._refused_until = 0.0

    def _wait(self, start: Callable[[], Awaitable[R]]) -> R:
        return self._begin(start).result()

    def _begin(self, start: Callable[[], Awaitable[R]]) -> Future[R]:
        async def bounded() -> R:
            async with asyncio.timeout(self.settings.timeout):
                return await start()

        assert self._loop is not None
        return asyncio.run_coroutine_threadsafe(bounded(), self._loop)

    @contextmanager
    def _client(self) -> Iterator[SFTPClient]:
        with self._guard:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_serve, args=[self._loop], daemon=True).start()
            if self._line is None or self._line[0].is_closed():
                Control.current().check()
                if time.monotonic() < self._refused_until:
                    # Trying a wrong password again at once may lock the account.
                    raise asyncssh.PermissionDenied("")
                try:
                    self._line = self._wait(self._connect)
                except asyncssh.PermissionDenied:
                    self._refused_until = time.monotonic() + _PAUSE_SECONDS
                    raise
            loop, (connection, client) = self._loop, self._line
        try:
            yield client
        except (TimeoutError, *_DROPPED):
            self._line = None if self._line == (connection, client) else self._line
            loop.call_soon_threadsafe(connection.abort)
            raise

    async def _connect(self) -> tuple[asyncssh.SSHClientConnection, SFTPClient]:
        given, url, check = self.settings, self._url, _HostCheck(self.settings.host_key)
        password = given.password or (url.password and unquote(url.password))
        known = self.folder / Path(given.known_hosts).expanduser()
        options: dict[str, Any] = {
            "known_hosts": str(known) if known.is_file() and not given.host_key else ([], [], [])
        }
        if password or given.private_key:
            options |= {
                "client_keys": [self._key(given.private_key)] if given.private_key else None,
                "agent_path": None,
            }
        if kind := next((word for word in check.expected if word.startswith(("ssh-", "ecdsa-"))), None):
            options["server_host_key_algs"] = f"^{'rsa-sha2-512,rsa-sha2-256,' * (kind == 'ssh-rsa')}{kind}"
        user = given.user or unquote(url.username or "")
        options |= {"username": user, "password": password or None, "passphrase": given.passphrase, "config": None}
        # AES-GCM runs in hardware, at several times the speed of the client's first choice.
        options |= {"encryption_algs": "^aes128-gcm@openssh.com,aes256-gcm@openssh.com", "gss_host": None}
        try:
            connection = await asyncssh.connect(
                url.hostname or "", url.port or 22, client_factory=lambda: check, **options
            )
        except asyncssh.HostKeyNotVerifiable:
            where = "the one in 'host_key'" if given.host_key else f"in {known}"
            hint = f"It is {check.offered or 'revoked'}. If the server's owner confirms that, give it as 'host_key'."
            raise SqlpipeError(f"{self.origin}: the server's key is not {where}", hint=hint) from None
        try:
            return connection, await connection.start_sftp_client(path_errors="surrogateescape")
        except BaseException:
            connection.abort()
            raise

    def _key(self, given: str) -> asyncssh.SSHKey:
        try:
            text = given if "PRIVATE KEY" in given else (self.folder / Path(given).expanduser()).read_bytes()
            return asyncssh.import_private_key(text, self.settings.passphrase)
        except (OSError, ValueError) as error:
            raise SqlpipeError(f"'private_key' cannot be read: {getattr(error, 'strerror', error)}") from None

    def failure(self, error: Exception) -> Failure | None:
        if isinstance(error, _MISSING):
            return Failure(404, "")
        if isinstance(error, asyncssh.PermissionDenied):
            return Failure(401, "the server refused this user's password or key")
        if isinstance(error, asyncssh.SFTPPermissionDenied):
            return Failure(403, "permission denied")
        if isinstance(error, _DROPPED):
            return Failure(NO_ANSWER, "the connection was dropped")
        if isinstance(error, asyncssh.Error):
            return Failure(400, f"the server answered '{error.reason}'")
        is_network = isinstance(error, ConnectionError | TimeoutError) or (
            isinstance(error, OSError) and not self._line
        )
        return no_answer(error) if is_network else None

    def entry(self, key: str) -> Entry:
        with self._client() as client:
            return _entry(key, self._wait(lambda: client.stat(_name(key))))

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
            with self._client() as client:
                names, entries = aiter(client.scandir(_name(folder))), []
                while some := self._wait(lambda: _some(names)):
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
        with self._client() as client:
            file = self._wait(lambda: client.open(_name(key), mode))
            try:
                yield file
            except (TimeoutError, *_DROPPED):
                raise
            except BaseException:
                with suppress(Exception):
                    self._wait(file.close)
                raise
            self._wait(file.close)

    def read(self, key: str, entry: Entry, out: IO[bytes], start: int, stop: int | None) -> None:
        assert stop is not None
        with self._open(key, "rb") as file:
            while start < stop and (block := self._wait(lambda: file.read(min(_BLOCK, stop - start), start))):  # noqa: B023
                start += out.write(block)  # type: ignore[call-overload]
            if _entry(key, self._wait(file.stat)).version != entry.version:
                raise Changed(f"{self.path(key)} changed while it was read", hint="Run again when it is complete.")

    def get(self, key: str) -> tuple[bytes, str]:
        with self._open(key, "rb") as file:
            content: Any = self._wait(lambda: file.read())
        return content, hashlib.sha256(content).hexdigest()

    def swap(self, key: str, content: bytes, version: str | None) -> str:
        """SFTP has no conditional write, so the version is compared just before the rename."""
        with self._draft(key) as draft:
            with self._open(draft, "wb") as file:
                self._wait(lambda: file.write(content))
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
                        sent.append(self._begin(partial(out.write, block, index * _BLOCK)))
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
        with self._client() as client:
            if not folder or self._wait(lambda: client.isdir(_name(folder))):
                return
            self._make_folder(folder)
            try:
                self._wait(lambda: client.mkdir(_name(folder)))
            except asyncssh.SFTPError:
                if not self._wait(lambda: client.isdir(_name(folder))):
                    raise

    def _rename(self, key: str, to: str, *, replacing: bool = True) -> None:
        with self._client() as client:
            if replacing:
                with suppress(asyncssh.SFTPOpUnsupported):
                    return self._wait(lambda: client.posix_rename(_name(key), _name(to)))
                # Without OpenSSH's extension, a rename cannot replace a file.
                self.entry(key)
                with suppress(*_MISSING):
                    self.remove(to)
            return self._wait(lambda: client.rename(_name(key), _name(to)))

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
        with self._client() as client:
            self._wait(lambda: client.remove(_name(key)))

    def remove_folder(self, key: str) -> None:
        with self._client() as client:
            self._wait(lambda: client.rmdir(_name(key)))

    def close(self) -> None:
        loop, line, self._loop, self._line = self._loop, self._line, None, None
        if loop:
            if line:
                loop.call_soon_threadsafe(line[0].abort)
            loop.call_soon_threadsafe(loop.stop)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()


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
