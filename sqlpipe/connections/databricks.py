"""A Databricks workspace, for running jobs. Its SDK signs in, retries and reads errors."""

import time
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

# Only the namespace, to know that the SDK is installed. The SDK itself takes over a second to import.
import databricks  # noqa: F401
from pydantic import Field, model_validator

from sqlpipe.connections.base import Connection
from sqlpipe.connections.stores import threads
from sqlpipe.spec.base import Seconds, Spec, Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.once import once


class DatabricksSettings(Spec):
    """A Databricks workspace. With no credential, its SDK looks in the environment and asks the CLIs."""

    synonyms: ClassVar[dict[str, str]] = {"url": "host", "existing_cluster_id": "cluster_id"}

    host: Text | None = None
    """The workspace's URL."""
    token: Text | None = None
    """A personal access token."""
    client_id: Text | None = None
    """A service principal, for OAuth."""
    client_secret: Text | None = None
    """Its OAuth secret."""
    profile: Text | None = None
    """One in `~/.databrickscfg`."""
    auth_type: Text | None = None
    """The SDK's name for a way to sign in, such as `azure-cli`."""
    cluster_id: Text | None = None
    """The cluster to run on. With no cluster, a notebook is serverless."""
    new_cluster: dict[Text, Any] = {}
    """A cluster to make for each run, with the Jobs API's keys."""
    code: Text | None = None
    """The folder or URI there under which an export's relative paths are."""
    request_timeout: Seconds = Field(60, gt=0)
    """For each request."""
    retry_timeout: Seconds = Field(120, ge=1)
    """How long a request is tried again."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.host or self.profile):
            raise ValueError("give 'host', the workspace's URL")
        if self.cluster_id and self.new_cluster:
            raise ValueError("give 'cluster_id' or 'new_cluster', not both")
        if self.client_secret and (self.token or not self.client_id):
            raise ValueError("give 'token', or else 'client_id' and 'client_secret'")
        return self


class Databricks(Connection):
    Settings = DatabricksSettings
    settings: DatabricksSettings

    @property
    def address(self) -> str:
        return f"databricks:{self.settings.host or self.settings.profile}"

    def probe(self, control: Control) -> str:
        self.call("GET", "list", control, limit=1)
        return f"Databricks at {urlsplit(self._client.config.host).netloc}"

    def call(self, method: str, action: str, control: Control, **fields: Any) -> dict[str, Any]:
        """One request of the Jobs API."""

        def send(path: str) -> Any:
            try:
                client = self._client
                Control.current().check()
                workspace = getattr(client.config, "workspace_id", None)
                headers = {"Accept": "application/json"} | (
                    {"X-Databricks-Workspace-Id": workspace} if workspace else {}
                )
                query, body = (fields, None) if method == "GET" else (None, fields)
                return client.api.do(method, path, query=query, body=body, headers=headers)
            except (OSError, ValueError) as error:
                # The SDK's errors are OSErrors. When it gives up retrying, the reason is the cause.
                cause = (error.__cause__ or error) if isinstance(error, TimeoutError) else error
                reason = self.secrets.mask(str(cause)).partition(". Config:")[0]
                raise SqlpipeError(f"Databricks, at connection '{self.name}': {reason[:1000]}") from None

        with control.as_current():
            answer: dict[str, Any] = threads.each(send, [f"/api/2.2/jobs/{action}"], 1)[0]
        return answer

    @once
    def _client(self) -> "_Client":
        return _Client(self.settings)


class _Client:
    def __init__(self, settings: DatabricksSettings) -> None:
        from databricks.sdk.core import ApiClient, Config

        given = settings.model_dump(include={"host", "token", "client_id", "client_secret", "profile"})
        # With a credential in the profile, the SDK must not go looking for another.
        implied = "pat" if settings.token else "oauth-m2m" if settings.client_secret else None
        clock: Any = _StoppableClock()
        self.config = Config(
            **given,
            auth_type=settings.auth_type or implied,
            http_timeout_seconds=settings.request_timeout,
            retry_timeout_seconds=settings.retry_timeout,
            product="sqlpipe",
            clock=clock,
        )
        self.api = ApiClient(self.config)


class _StoppableClock:
    """So that the SDK sends nothing again once its step is stopped."""

    time = staticmethod(time.time)

    def sleep(self, seconds: float) -> None:
        Control.current().sleep(seconds)
