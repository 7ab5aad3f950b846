"""Which storage account a connection means, and how it signs in."""

import os
import re
from typing import Any, Self
from urllib.parse import unquote

from azure.core.credentials import AzureNamedKeyCredential, AzureSasCredential
from pydantic import model_validator

from sqlpipe.connections.azure_clients import AzureSettings, storage_account
from sqlpipe.connections.stores.base import StoreSettings
from sqlpipe.spec.base import Text

_URL = re.compile(r"(?P<scheme>\w+)://((?P<container>[^/@]+)@)?(?P<host>[^/?]*)(?P<path>[^?]*)\??(?P<sas>.*)", re.S)
_CREDENTIALS = ("account_key", "sas_token", "client_id", "token", "anonymous")
_VARIABLES = {"account": "ACCOUNT", "account_key": "KEY", "sas_token": "SAS_TOKEN"}


class BlobSettings(StoreSettings, AzureSettings):
    connection_string: Text | None = None
    """The storage account's. A key beside it wins."""
    account: Text | None = None
    """The storage account, if the URL does not say."""
    endpoint: Text | None = None
    """The service's URL, in place of `account`."""
    account_key: Text | None = None
    """The account's key."""
    sas_token: Text | None = None
    """A shared access signature. A writer's needs read, write, delete and list."""
    anonymous: bool = False
    """For a public container. It is the default for an `https://` URL with no credentials."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, data: Any) -> Any:
        """A key wins over the URL, and that over the connection string. The environment comes last."""
        given = {key: value for key, value in data.items() if value not in (None, "")}
        if not (url := _URL.fullmatch(str(given.get("path")))):
            return given
        is_web = url["scheme"] == "https"
        if url["container"] or is_web:
            given = {"endpoint": f"https://{url['host']}", "account": url["host"].partition(".")[0]} | given
        container, path = "" if is_web else url["container"] or url["host"], url["path"]
        given["path"] = f"az://{container}{unquote(path) if is_web else path}"
        given = ({"sas_token": url["sas"]} if url["sas"] else {}) | given
        if text := given.get("connection_string"):
            return storage_account(str(text), "blob") | given
        found, key = _in_environment(), "account" if "account" in given else "endpoint"
        # One account's credentials are not shown to another.
        if given.get(key, found.get(key)) == found.get(key):
            has_own = any(map(given.get, _CREDENTIALS))
            given = {name: value for name, value in found.items() if not (has_own and name in _CREDENTIALS)} | given
        return {"anonymous": is_web and not any(map(given.get, _CREDENTIALS))} | given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.account or self.endpoint):
            raise ValueError("give 'account' or 'connection_string', or set AZURE_STORAGE_CONNECTION_STRING")
        if self.account and not re.fullmatch(r"[\w-]+", self.account):
            raise ValueError("'account' is the storage account's name alone; a URL goes in 'endpoint'")
        if self.endpoint and not re.fullmatch(r"https?://[^?@\s]+", self.endpoint):
            raise ValueError("'endpoint' is a URL such as https://NAME.blob.core.windows.net, with no SAS")
        if self.account_key and not re.fullmatch(r"([\w+/]{4})*([\w+/]{2}==|[\w+/]{3}=)?", self.account_key):
            raise ValueError("the account's key is not whole: it should be base64")
        return self

    @property
    def origin(self) -> str:
        url = self.endpoint or f"https://{self.account}.blob.core.windows.net"
        return url.replace(".dfs.", ".blob.", 1).rstrip("/")

    def credential(self) -> Any:
        if self.account_key:
            # An emulator has the account's name as its path.
            named = re.findall(r"^\w+://.*/(.*)|^\w+://([^.]*)", self.origin)[0]
            return AzureNamedKeyCredential(self.account or "".join(named), self.account_key)
        if self.sas_token:
            return AzureSasCredential(self.sas_token.removeprefix("?"))
        return None if self.anonymous else self.identity()


def _in_environment() -> dict[str, str]:
    """The variables that Azure's own command reads."""
    if text := os.environ.get("AZURE_STORAGE_CONNECTION_STRING"):
        return storage_account(text, "blob")
    return {key: value for key, name in _VARIABLES.items() if (value := os.environ.get(f"AZURE_STORAGE_{name}"))}
