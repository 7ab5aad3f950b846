"""Azure Key Vault's secrets."""

import re
from typing import ClassVar

from azure.core.exceptions import ResourceNotFoundError
from azure.keyvault.secrets import SecretClient
from pydantic import field_validator

from sqlpipe.connections.azure_clients import AzureSettings, azure_failures
from sqlpipe.connections.vaults import Vault
from sqlpipe.spec.base import Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.once import once

_NAME = re.compile(r"[0-9A-Za-z-]{1,127}")
_PROBED = "sqlpipe-probe"


class KeyVaultSettings(AzureSettings):
    synonyms: ClassVar[dict[str, str]] = {"vault_url": "url", "base_url": "url"}

    url: Text | None = None
    """As in `https://NAME.vault.azure.net`. Without one, secrets come from the environment."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url and not url.lower().startswith("https://"):
            raise ValueError("expected https://NAME.vault.azure.net")
        return url


class KeyVault(Vault):
    Settings = KeyVaultSettings
    settings: KeyVaultSettings

    @property
    def address(self) -> str:
        return f"key_vault:{self.settings.url or ''}"

    @property
    def is_remote(self) -> bool:
        return self.settings.url is not None

    @once
    def _client(self) -> SecretClient:
        return SecretClient(self.settings.url or "", self.settings.identity(), **self.settings.client_options)

    def get(self, name: str, version: str | None = None) -> str | None:
        if not all(map(_NAME.fullmatch, (name, version or "0"))):
            raise SqlpipeError(f"'{name}' cannot be a secret in Key Vault", hint="Use letters, digits and dashes.")
        with azure_failures(f"cannot read the secret '{name}' from '{self.name}'"):
            try:
                return self._client.get_secret(name, version).value or ""
            except ResourceNotFoundError:
                return None

    def probe(self, control: Control) -> str:
        if not self.is_remote:
            return "no url, so its secrets are environment variables"
        # Listing needs a permission of its own, which a reader of secrets may lack.
        self.get(_PROBED)
        return f"Key Vault at {self.settings.url}"
