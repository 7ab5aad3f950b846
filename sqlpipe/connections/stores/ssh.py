"""An SSH connection, on an event loop of its own. A server is trusted only if its key is known beforehand."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import unquote, urlsplit

import asyncssh
from asyncssh import SFTPClient
from pydantic import model_validator

from sqlpipe.connections.stores.base import StoreSettings
from sqlpipe.spec.base import Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

R = TypeVar("R")
_PAUSE_SECONDS = 10
DROPPED = (asyncssh.ConnectionLost, asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.ChannelOpenError)


class SftpSettings(StoreSettings):
    user: Text | None = None
    """Who signs in, if the URL does not say."""
    password: Text | None = None
    """The user's password."""
    private_key: Text | None = None
    """A file's path, or the key itself. With neither key nor password, the agent and `~/.ssh/id_*` are tried."""
    passphrase: Text | None = None
    """The private key's."""
    host_key: Text | None = None
    """The server's public key, or its SHA256 or MD5 fingerprint."""
    known_hosts: Text = "~/.ssh/known_hosts"
    """Where the server's key is looked up if there is no `host_key`."""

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


class Line:
    """It carries all of a store's requests, and is made again when it has been dropped."""

    def __init__(self, settings: SftpSettings, folder: Path, label: str) -> None:
        self.settings, self.folder, self._label = settings, folder, label
        self._guard = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._ends: tuple[asyncssh.SSHClientConnection, SFTPClient] | None = None
        self._refused_until = 0.0

    @property
    def is_up(self) -> bool:
        return self._ends is not None

    def wait(self, start: Callable[[], Awaitable[R]]) -> R:
        return self.begin(start).result()

    def begin(self, start: Callable[[], Awaitable[R]]) -> Future[R]:
        async def bounded() -> R:
            async with asyncio.timeout(self.settings.timeout):
                return await start()

        assert self._loop is not None
        return asyncio.run_coroutine_threadsafe(bounded(), self._loop)

    @contextmanager
    def client(self) -> Iterator[SFTPClient]:
        with self._guard:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_serve, args=[self._loop], daemon=True).start()
            if self._ends is None or self._ends[0].is_closed():
                Control.current().check()
                if time.monotonic() < self._refused_until:
                    # Trying a wrong password again at once may lock the account.
                    raise asyncssh.PermissionDenied("")
                try:
                    self._ends = self.wait(self._connect)
                except asyncssh.PermissionDenied:
                    self._refused_until = time.monotonic() + _PAUSE_SECONDS
                    raise
            loop, (connection, client) = self._loop, self._ends
        try:
            yield client
        except (TimeoutError, *DROPPED):
            self._ends = None if self._ends == (connection, client) else self._ends
            loop.call_soon_threadsafe(connection.abort)
            raise

    async def _connect(self) -> tuple[asyncssh.SSHClientConnection, SFTPClient]:
        given, url, check = self.settings, urlsplit(self.settings.path), _HostCheck(self.settings.host_key)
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
            raise SqlpipeError(f"{self._label}: the server's key is not {where}", hint=hint) from None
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

    def close(self) -> None:
        loop, line, self._loop, self._ends = self._loop, self._ends, None, None
        if loop:
            if line:
                loop.call_soon_threadsafe(line[0].abort)
            loop.call_soon_threadsafe(loop.stop)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
