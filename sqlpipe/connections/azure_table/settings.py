"""Which account's tables a connection means, and how it signs in."""

import re
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

from azure.core.credentials import AzureNamedKeyCredential, AzureSasCredential
from pydantic import PositiveInt, model_validator

from sqlpipe.connections.azure_clients import AzureSettings, storage_account
from sqlpipe.spec.base import Text


class AzureTableSettings(AzureSettings):
    synonyms: ClassVar[dict[str, str]] = {
        "account_name": "account",
        "key": "account_key",
        "sas": "sas_token",
        "url": "endpoint",
        "account_url": "endpoint",
    }

    connection_string: Text | None = None
    """The storage account's. A key beside it wins."""
    account: Text | None = None
    """The storage account's name."""
    endpoint: Text | None = None
    """The service's URL, in place of `account`."""
    account_key: Text | None = None
    """The account's key."""
    sas_token: Text | None = None
    """A shared access signature."""
    concurrency: PositiveInt = 8
    """How many transactions are sent at once."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, data: Any) -> Any:
        """A key wins over the connection string."""
        given = {cls.synonyms.get(key, key): value for key, value in data.items() if value not in (None, "")}
        endpoint, _, sas = str(given.get("endpoint", "")).partition("?")
        given |= {"endpoint": endpoint, "sas_token": given.get("sas_token", sas)} if sas else {}
        return (
            storage_account(str(given["connection_string"]), "table") | given if "connection_string" in given else given
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.account or self.endpoint):
            raise ValueError("give 'account', 'endpoint' or 'connection_string'")
        if not re.fullmatch(r"https?://[^?@#\s]+", self.origin) or not re.fullmatch(r"[\w-]*", self.account or ""):
            raise ValueError("'account' is a name, and 'endpoint' a URL such as https://NAME.table.core.windows.net")
        return self

    @property
    def origin(self) -> str:
        return (self.endpoint or f"https://{self.account}.table.core.windows.net").rstrip("/")

    def credential(self) -> Any:
        if self.account_key:
            # An emulator has the account's name as its path.
            url = urlsplit(self.origin)
            name = self.account or url.path.strip("/") or url.netloc.partition(".")[0]
            return AzureNamedKeyCredential(name, self.account_key)
        return AzureSasCredential(self.sas_token.removeprefix("?")) if self.sas_token else self.identity()
