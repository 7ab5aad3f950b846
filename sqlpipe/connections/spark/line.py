"""One session on a Spark Connect server: calls that can be stopped, and errors in a user's words."""

import logging
import re
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import pyarrow as pa

from sqlpipe.connections.remote import Watch, apart, masked
from sqlpipe.connections.spark.settings import SparkSettings
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError


@contextmanager
def _as_if_at_a_prompt() -> Iterator[None]:
    """With no prompt and no main file, as under `python -c`, pyspark takes itself to be in its own tests, and exits."""
    has_prompt = "ps1" in vars(sys)
    vars(sys).setdefault("ps1", "")
    try:
        yield
    finally:
        if not has_prompt:
            del sys.ps1


with warnings.catch_warnings(action="ignore"), _as_if_at_a_prompt():
    from pyspark.errors import PySparkException
    from pyspark.logger import PySparkLogger
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.dataframe import DataFrame
    from pyspark.sql.connect.plan import SQL, LocalRelation
    from pyspark.sql.connect.session import SparkSession

T = TypeVar("T")
_SECONDS_TO_CLOSE = 3
_TRAILER = re.compile(r"\s*(\n\nJVM stacktrace:|\n+== SQL| SQLSTATE: |; line \d+ pos \d+)")

# The client logs each error, with its statement, to stderr.
for _name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger", "pyspark.sql.connect.logging"):
    PySparkLogger.getLogger(_name).setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", module=r"pyspark\.")


class Line:
    """SQL is sent as it is, under the cluster's own settings, then `fixed`, then the connection's `conf`."""

    def __init__(self, settings: SparkSettings, control: Control, fixed: Mapping[str, str] = {}) -> None:
        if not settings.url:
            raise SqlpipeError("this spark connection has no 'url'", hint="Give it one, such as sc://localhost:15002.")
        self._settings = settings
        self.spark: Any = SparkSession(settings.remote)
        # A session that the URL names is someone else's to end.
        self.spark.release_session_on_close = ";session_id=" not in settings.url
        # The client's own policy keeps trying for ten minutes.
        first_wait = int(settings.retry_interval * 1000)
        self.spark.client.set_retry_policies([DefaultPolicy(settings.retries, 2, first_wait)])
        self._watch = Watch(self.spark.interruptAll, self._is_alive, max(settings.connect_timeout * 6, 60))
        patience = (settings.connect_timeout + settings.retry_interval * 2**settings.retries) * (settings.retries + 1)
        greeting = Watch(lambda: None, lambda: False, patience)
        try:
            self._watched(greeting, lambda: self._configure(fixed), control, "")
        except BaseException:
            self.spark.release_session_on_close &= not greeting.is_abandoned
            self.close()
            raise

    def _configure(self, fixed: Mapping[str, str]) -> None:
        # In one call. A serverless cluster lets only a few be set, and has the others as they are wanted.
        self.spark.conf._set_all(fixed, silent=True)
        for name, value in self._settings.conf.items():
            self.spark.conf.set(name, value)

    def _is_alive(self) -> bool:
        return bool(self.spark.conf.get("spark.sql.session.timeZone"))

    def call(self, work: Callable[[], T], control: Control, sql: str = "") -> T:
        """A stop interrupts the work on the cluster too."""
        return self._watched(self._watch, work, control, sql)

    def _watched(self, watch: Watch, work: Callable[[], T], control: Control, sql: str) -> T:
        try:
            return watch.call(work, control)
        except (PySparkException, TimeoutError) as error:
            raise self._explained(error, sql) from error

    def _explained(self, error: Exception, sql: str) -> SqlpipeError:
        text = masked(str(error), self._settings.token)
        if isinstance(error, TimeoutError) or re.search(r"RETRIES_EXCEEDED|StatusCode\.(UNAVAILABLE|UNAUTH)", text):
            reason = found[1] if (found := re.search(r'details = "(.*)"', f"{text}{error.__cause__}")) else text
            hint = "Check 'url' and 'token', and that its Spark Connect server is running."
            return SqlpipeError(f"cannot reach Spark at {self._settings.server}: {reason}", hint=hint)
        message = _TRAILER.split(text.strip())[0].removeprefix("[USER_RAISED_EXCEPTION] ")
        # A failure in a task is wrapped in one that names only the file.
        causes = re.findall(r"\nCaused by: [\w.$]+: (.+)", text) if "FAILED_" in message[:40] else []
        message += "".join(f"\n  {_TRAILER.split(cause)[0][:500]}" for cause in causes[-1:])
        line = re.search(r"\bline (\d+)[, ]+pos", text)
        position = sum(len(each) + 1 for each in sql.split("\n")[: int(line[1]) - 1]) if line and sql else None
        return SqlError(message, sql, position)

    def send(self, sql: str, control: Control) -> Any:
        """A DataFrame. A command has been run by now, and a query has not."""
        return self.call(lambda: self.spark.sql(sql), control, sql)

    def plan(self, sql: str) -> Any:
        """A DataFrame of a statement that changes nothing, without the call that `send` makes."""
        return DataFrame(SQL(sql), self.spark)

    def holding(self, rows: pa.Table, schema: str) -> Any:
        """A DataFrame of these rows. `createDataFrame` first asks for settings that older servers lack."""
        return DataFrame(LocalRelation(rows, schema), self.spark)

    def tables(self, frame: Any, control: Control, sql: str = "") -> Generator[pa.Table, None, None]:
        """A DataFrame's rows as they arrive. Its own `toArrow` would hold them all."""
        client = self.spark.client
        replies = client.to_table_as_iterator(frame._plan.to_proto(client), {})
        try:
            while (reply := self.call(lambda: next(replies, None), control, sql)) is not None:
                if isinstance(reply, pa.Table):
                    yield reply
        except GeneratorExit:
            replies.close()
            raise

    def close(self) -> None:
        """The server ends whatever the session was still running."""
        with suppress(TimeoutError):
            apart(self.spark.stop).result(_SECONDS_TO_CLOSE)
