"""One connection of the driver: its keys, signing in, and what its failures mean."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar

import oracledb
from pydantic import Field, model_validator

from sqlpipe.connections import remote
from sqlpipe.spec.base import Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError

T = TypeVar("T")
COMPLAINT = "sqlpipe: "
# No listener, or cut off; out of sessions or processes; starting up or shutting down; no handler free.
_PASSING = re.compile(r"DPY-(6005|4011)|ORA-(00018|00020|01033|01089|125(16|18|19|20|28))")
# The driver reports these two, a service or SID that the listener does not know, inside DPY-6005.
_LASTING = re.compile(r"DPY-600[13]|CERTIFICATE_VERIFY_FAILED")
_FAILURES = (oracledb.Error, OSError, ValueError)


class OracleSettings(remote.SignIn):
    url_path: ClassVar[str] = "service"
    synonyms: ClassVar[dict[str, str]] = remote.SignIn.synonyms | {"service_name": "service", "tns_name": "dsn"}

    port: int = 1521
    service: Text | None = None
    """The service's name."""
    sid: Text | None = None
    """The instance, in place of `service`."""
    protocol: Literal["tcp", "tcps"] = "tcp"
    """`tcps` is TLS. Oracle's own network encryption needs a client library, which is not used."""
    dsn: Text | None = None
    """In place of host and service: an Easy Connect string, a descriptor, or a name in `tnsnames.ora`."""
    config_dir: Text | None = None
    """The folder of `tnsnames.ora`."""
    wallet_location: Text | None = None
    """The folder of the wallet, for TLS."""
    wallet_password: Text | None = Field(default=None, repr=False)
    """The wallet's password."""
    default_schema: Text | None = Field(default=None, alias="schema")
    """Where a table with no schema lives: by default, the user's."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.dsn or (self.host and (self.service or self.sid))):
            raise ValueError("give 'host' and 'service' (or 'sid'), or a 'dsn'")
        if "@" in (self.dsn or ""):
            raise ValueError("give 'user' and 'password' apart from the 'dsn'")
        return self

    @property
    def server(self) -> str:
        return self.dsn or f"{self.host}:{self.port}/{self.service or self.sid}"

    def for_driver(self, folder: Path) -> dict[str, Any]:
        keys = {"user", "password", "wallet_password", *(["dsn"] if self.dsn else ["host", "port", "protocol", "sid"])}
        arguments = self.model_dump(include=keys, exclude_none=True)
        folders = self.model_dump(include={"config_dir", "wallet_location"}, exclude_none=True)
        arguments |= {key: str(folder / Path(path).expanduser()) for key, path in folders.items()}
        arguments |= {"service_name": self.service} if self.service and not self.dsn else {}
        # A cached statement would remember the types that it was last fetched as.
        return arguments | {"tcp_connect_timeout": self.connect_timeout, "expire_time": 1, "stmtcachesize": 0}


class Line:
    def __init__(self, settings: OracleSettings, folder: Path, control: Control) -> None:
        self._settings, self._arguments = settings, settings.for_driver(folder)

        def passing(error: Exception) -> str:
            is_passing = isinstance(error, TimeoutError) or _PASSING.search(str(error))
            return self._explain(error) if is_passing and not _LASTING.search(str(error)) else ""

        try:
            self.connection = remote.sign_in(self._connect, passing, settings, control)
        except _FAILURES as error:
            hint = "Check that the server is up, and the host, port, service, user and password."
            raise SqlpipeError(f"cannot connect to {settings.server}: {self._explain(error)}", hint=hint) from None
        self.connection.autocommit, self.version = True, self.connection.version
        self._watch = remote.Watch(self.connection.cancel, self._is_alive, settings.connect_timeout)

    def _connect(self) -> oracledb.Connection:
        return oracledb.connect(**self._arguments)

    def _is_alive(self) -> bool:
        try:
            self._connect().close()
        except oracledb.Error as error:
            # A refusal, as of one session too many, is an answer.
            return "ORA-" in str(error)
        return True

    def _explain(self, error: Exception) -> str:
        text = re.sub(r"\s*Help: https\S+| \(CONNECTION_ID=\S+\)", "", str(error))
        return remote.masked(" ".join(text.split()), self._settings.password, self._settings.wallet_password)

    def call(self, work: Callable[[], T], sql: str, control: Control) -> T:
        try:
            return self._watch.call(work, control)
        except _FAILURES as error:
            reason = self._explain(error)
            if isinstance(error, OSError) or "DPY-4011" in reason:
                raise SqlError(f"lost the connection to {self._settings.server}: {reason}") from None
            # Before 23ai, the server does not say which text it could not make a number of.
            complaints = re.findall(f"{COMPLAINT}([^;]*);", sql) if "ORA-01722" in reason else ()
            raise SqlError(", or ".join(dict.fromkeys(complaints)) or reason, sql) from None

    def close(self) -> None:
        if not self._watch.is_abandoned:
            with suppress(*_FAILURES):
                remote.apart(self.connection.close).result(self._settings.connect_timeout)
