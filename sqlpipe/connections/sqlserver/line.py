"""One connection of the driver: signing in, sending batches, and what their failures mean."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import mssql_python

from sqlpipe.connections import remote
from sqlpipe.connections.sqlserver.settings import SqlServerSettings
from sqlpipe.connections.streams import Scan
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError

T = TypeVar("T")

# From Microsoft's "Troubleshoot transient connection errors", and SqlClient's list of transient errors.
_TRANSIENT_SIGN_INS = {233, 615, 926, 4060, 4221, 10053, 10054, 10060, 10928, 10929, 40143, 40197, 40501, 40540}
_TRANSIENT_SIGN_INS |= {40613, 42108, 42109, 49918, 49919, 49920}
_TIMED_OUT_OR_CUT_OFF = ("HYT00", "08S01")
_LOST_A_LOCK = {1204, 1205, 1222}
_VENDOR = re.compile(r"^(?:\[[^\]]*\])+")
_LIBRARIES_HINT = (
    "It needs libltdl and Kerberos. On Debian or Ubuntu: apt-get install libltdl7 libkrb5-3 libgssapi-krb5-2."
    " On Red Hat: dnf install libtool-ltdl krb5-libs. On macOS: brew install openssl."
)


class Line:
    """A lost connection is never made again: its locks and its transaction went with it."""

    def __init__(self, settings: SqlServerSettings, control: Control) -> None:
        self._settings = settings
        try:
            self._connection = self._retrying(self._connect, _is_transient_sign_in, control)
        except (mssql_python.Error, RuntimeError, ImportError) as error:
            raise self._cannot_connect(error) from None
        self.cursor = self._connection.cursor()

    def _connect(self) -> mssql_python.Connection:
        seconds = max(round(self._settings.login_timeout), 1)
        return mssql_python.connect(self._settings.for_driver(), autocommit=True, timeout=seconds)

    def _cannot_connect(self, error: Exception) -> SqlpipeError:
        reason = self.explain(error)
        if "load the driver" in reason or "libltdl" in reason:
            return SqlpipeError(f"the SQL Server driver cannot be loaded: {reason}", hint=_LIBRARIES_HINT)
        hint = "If the server's certificate is self-signed and you trust the network, set 'trust_cert: true'."
        return SqlpipeError(f"cannot connect to {self._settings.server}: {reason}", hint=hint * ("certif" in reason))

    def _retrying(self, attempt: Callable[[], T], is_transient: Callable[[Any], bool], control: Control) -> T:
        def passing(error: Exception) -> str:
            return self.explain(error) if isinstance(error, mssql_python.Error) and is_transient(error) else ""

        return remote.retrying(attempt, passing, self._settings.retries, self._settings.retry_interval, control)

    def explain(self, error: Exception) -> str:
        text = _VENDOR.sub("", getattr(error, "ddbc_error", "") or str(error)).strip()
        number = getattr(error, "native_error", None) or 0
        return remote.masked(f"{text} (error {number})" if number > 0 else text, self._settings.password)

    @contextmanager
    def failures(self, sql: str, control: Control) -> Iterator[None]:
        with control.stoppable(self.cursor.cancel):
            try:
                yield
            except (mssql_python.Error, RuntimeError, ValueError) as error:
                raise SqlError(self.explain(error), sql) from None

    def send(self, sql: str, control: Control, *, is_repeatable: bool) -> None:
        with self.failures(sql, control):
            self._retrying(
                lambda: self.cursor.execute(sql),
                lambda error: is_repeatable and error.native_error in _LOST_A_LOCK,
                control,
            )

    def results(self) -> Iterator[bool]:
        """Steps to each result of a batch, saying if it has rows. A later statement's error comes only this way."""
        yield bool(self.cursor.description)
        while self.cursor.nextset():
            yield bool(self.cursor.description)

    def bulk_copy(self, table: str, names: list[str], batches: Scan) -> int:
        """Signs in again, on a connection of its own, which sees only committed tables."""
        result = self.cursor.bulkcopy_arrow(
            table,
            batches,
            timeout=0,
            column_mappings=names,
            table_lock=True,
            keep_nulls=True,
            use_internal_transaction=True,
        )
        return int(result["rows_copied"])

    def close(self) -> None:
        with suppress(mssql_python.Error, RuntimeError):
            self._connection.close()


def _is_transient_sign_in(error: mssql_python.Error) -> bool:
    return error.native_error in _TRANSIENT_SIGN_INS or error.sqlstate in _TIMED_OUT_OR_CUT_OFF
