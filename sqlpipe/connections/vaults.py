"""Secrets by the name of their vault, for which environment variables may stand in."""

import os
import re
import threading
from abc import abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path

from sqlpipe.connections.base import Connection
from sqlpipe.connections.pool import connection_of
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.protocols import ConnectionEntry, binding
from sqlpipe.spec.secrets import Secrets


class Vault(Connection):
    @property
    @abstractmethod
    def is_remote(self) -> bool:
        """If not, it is only a name for environment variables."""

    @abstractmethod
    def get(self, name: str, version: str | None = None) -> str | None:
        """None if it has no such secret."""


class Vaults:
    """Apart from the other connections, whose own settings may ask for secrets. Each is fetched once."""

    def __init__(self, folder: Path, secrets: Secrets) -> None:
        self.entries: Mapping[str, ConnectionEntry] = {}
        self._folder, self._secrets = folder, secrets
        self._made: dict[str, Vault] = {}
        self._fetched: dict[tuple[str, str, str | None], str | None] = {}
        self._guard = threading.RLock()

    def secret(
        self, vault: str, name: str, version: str | None = None, unbound: Callable[[], ConnectionEntry] | None = None
    ) -> str:
        """`unbound` gives the vault, should no connection have its name."""
        variable = _variable(f"{vault}_{name}")
        if (value := os.environ.get(variable)) is None:
            with self._guard:
                found = self._find(vault, unbound)
            if found and found.is_remote:
                value, remedy = self._fetch(found, name, version), "add it to the vault"
            else:
                # Beside a real vault this would be too easy to set by chance: a secret `user` would be $USER.
                value, remedy = os.environ.get(_variable(name)), f"give a key_vault connection named {vault} its 'url'"
            if value is None:
                hint = f"Set the environment variable {variable}, or {remedy}."
                raise SqlpipeError(f"there is no secret '{name}' in '{vault}'", hint=hint)
        self._secrets.add(value)
        return value

    def _fetch(self, vault: Vault, name: str, version: str | None) -> str | None:
        with self._guard:
            if (key := (vault.name, name, version)) not in self._fetched:
                self._fetched[key] = vault.get(name, version)
            return self._fetched[key]

    def _find(self, name: str, unbound: Callable[[], ConnectionEntry] | None) -> Vault | None:
        if (entry := binding(name, self.entries) or (unbound() if unbound else None)) is None:
            return None
        if entry.name not in self._made:
            if not isinstance(made := connection_of(entry, self._folder, self._secrets), Vault):
                raise SqlpipeError(f"connection '{name}' holds no secrets", hint="Name one of type key_vault.")
            self._made[entry.name] = made
        return self._made[entry.name]


def _variable(name: str) -> str:
    return re.sub(r"\W", "_", name).upper()
