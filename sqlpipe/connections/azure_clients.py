"""What the clients of Azure's SDK share: signing in to Entra ID, retries, and their errors in a user's words."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from azure.core.credentials import AccessToken, TokenCredential
from azure.core.exceptions import AzureError, ClientAuthenticationError
from pydantic import NonNegativeInt, model_validator

from sqlpipe.connections.keywords import read_keywords
from sqlpipe.spec.base import Seconds, Spec, Text
from sqlpipe.spec.errors import SqlpipeError

_KEYWORDS = {"accountname", "accountkey", "sharedaccesssignature", "defaultendpointsprotocol", "endpointsuffix"}
_KEYWORDS |= {f"{kind}{which}endpoint" for kind in ("blob", "queue", "table", "file") for which in ("", "secondary")}


class AzureSettings(Spec):
    tenant_id: Text | None = None
    """Of a service principal."""
    client_id: Text | None = None
    """Of a service principal, or else of a managed identity."""
    client_secret: Text | None = None
    """Of a service principal."""
    authority: Text | None = None
    """The sign-in host of another Azure cloud."""
    token: Text | None = None
    """A ready access token."""
    timeout: Seconds = 30
    """For each request."""
    retries: NonNegativeInt = 3
    """Further attempts at each request."""

    @model_validator(mode="after")
    def _check_principal(self) -> Self:
        if self.client_secret and not (self.tenant_id and self.client_id):
            raise ValueError("'client_secret' needs 'tenant_id' and 'client_id'")
        return self

    @property
    def client_options(self) -> dict[str, Any]:
        """The SDK retries 408, 429, 500, 502, 503, 504 and broken connections, and obeys Retry-After."""
        counts = dict.fromkeys(("retry_total", "retry_connect", "retry_read", "retry_status"), self.retries)
        return {**counts, "connection_timeout": self.timeout, "read_timeout": self.timeout}

    def identity(self) -> TokenCredential:
        if self.token:
            return _Given(self.token)
        from azure.identity import ClientSecretCredential, DefaultAzureCredential

        # Left to itself, the SDK would ask Microsoft's public cloud whether another authority is genuine.
        cloud: dict[str, Any] = (
            {"authority": self.authority, "disable_instance_discovery": True} if self.authority else {}
        )
        if self.tenant_id and self.client_id and self.client_secret:
            return ClientSecretCredential(
                self.tenant_id, self.client_id, self.client_secret, **cloud, **self.client_options
            )
        chosen = {"managed_identity_client_id": self.client_id} if self.client_id else {}
        return DefaultAzureCredential(**cloud, **chosen)


class _Given:
    def __init__(self, token: str) -> None:
        self._token = token

    def get_token(self, *_: Any, **__: Any) -> AccessToken:
        return AccessToken(self._token, int(time.time()) + 3600)


def storage_account(text: str, service: str) -> dict[str, str]:
    """What a connection string says of one service of a storage account, such as blob."""
    words = read_keywords(text, _KEYWORDS)
    account, suffix = words.get("accountname"), words.get("endpointsuffix", "core.windows.net")
    usual = account and f"{words.get('defaultendpointsprotocol', 'https')}://{account}.{service}.{suffix}"
    found = {
        "account": account,
        "endpoint": words.get(f"{service}endpoint", usual),
        "account_key": words.get("accountkey"),
    }
    return {key: value for key, value in (found | {"sas_token": words.get("sharedaccesssignature")}).items() if value}


@contextmanager
def azure_failures(what: str) -> Iterator[None]:
    """The SDK raises ValueError for a name, URL or key that it will not send."""
    try:
        yield
    except (AzureError, ValueError) as error:
        status = getattr(error, "status_code", None)
        is_refused = isinstance(error, ClientAuthenticationError) or status in (401, 403)
        hint = "Check the connection's credentials, and what they are allowed." if is_refused else ""
        reason = str(getattr(error, "message", error)).strip().partition("\n")[0][:400]
        raise SqlpipeError(f"{what}: {f'HTTP status {status}: ' * bool(status)}{reason}", hint=hint) from error
