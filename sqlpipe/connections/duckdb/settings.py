"""A DuckDB profile's keys, and the extensions, secrets and other databases that they ask to have ready."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import duckdb
from pydantic import Field

from sqlpipe.spec.base import Keys, Seconds, Spec, Text, Texts
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import literal, string

MEMORY = ":memory:"
_LIMITS = ("memory_limit", "max_memory", "threads", "worker_threads")


class Attachment(Spec):
    inert_keys: ClassVar[Keys] = ("is_ducklake", "capabilities")

    path: Text
    """The database to attach."""
    alias: Text | None = None
    """The name that SQL calls it by."""
    type: Text | None = None
    """Its kind, such as `sqlite`."""
    secret: Text | None = None
    """The name of the secret that signs in to it."""
    read_only: bool = False
    """Never write to it."""
    options: dict[Text, Any] = {}
    """Further options of DuckDB's ATTACH."""


class Setup(Spec):
    config_options: dict[Text, Any] = {}
    """As in dbt-duckdb: settings that the database is opened with."""
    extensions: list[Text | dict[str, Text]] = []
    """As in dbt-duckdb. Only an extension that is named here is ever downloaded."""
    secrets: list[dict[str, Any]] = []
    """As in dbt-duckdb. A secret lasts for the process."""
    attach: list[Attachment] = []
    """As in dbt-duckdb: other databases to attach."""

    def load_extensions(self, root: duckdb.DuckDBPyConnection) -> None:
        """One that the profile names is downloaded if it is not here. No other ever is."""
        for each in self.extensions:
            name, repository = (each, None) if isinstance(each, str) else (each.get("name", ""), each.get("repo"))
            try:
                root.load_extension(name)
            except duckdb.IOException:
                origin = (
                    f" FROM {repository if repository.isidentifier() else string(repository)}" if repository else ""
                )
                root.execute(f"INSTALL {string(name)}{origin}")
                root.load_extension(name)

    def statements(self, folder: Path, *, read_only: bool) -> Iterator[str]:
        for index, secret in enumerate(self.secrets):
            name = quote(str(secret.get("name") or f"_sqlpipe_secret_{index}"))
            options = _options({key: value for key, value in secret.items() if key not in ("name", "persistent")})
            yield f"CREATE OR REPLACE SECRET {name} ({options})"
        for each in self.attach:
            is_file = each.type in (None, "duckdb", "sqlite") and ":" not in each.path
            path = folder / Path(each.path).expanduser() if is_file else each.path
            is_absent = isinstance(path, Path) and read_only and not path.exists()
            given = {"type": each.type, "secret": each.secret} | each.options
            given |= {"read_only": True} if (each.read_only or (read_only and is_file)) and not is_absent else {}
            alias = each.alias or (Path(each.path).stem if is_absent else None)
            statement = f"ATTACH IF NOT EXISTS {string(':memory:' if is_absent else str(path))}"
            if alias:
                statement += f" AS {quote(alias)}"
            yield f"{statement} ({options})" if (options := _options(given)) else statement


class DuckDBSettings(Setup):
    unsupported_keys: ClassVar[Keys] = ("plugins", "filesystems", "remote", "use_credential_provider")
    unsupported_keys += ("extension_repositories", "flights", "is_ducklake", "capabilities", "motherduck_token")
    inert_keys: ClassVar[Keys] = ("keep_open", "retries", "disable_transactions", "module_paths")
    inert_keys += ("database", "external_root")
    """The last two are the project's business: one is `target.database`, and the other is for `external` models."""

    path: Text = MEMORY
    """The database file. It admits one process at a time, and is held only while steps use it."""
    default_schema: Text = Field(default="main", alias="schema")
    """Where a table with no schema lives."""
    settings: dict[Text, Text] = {}
    """DuckDB's own, such as `memory_limit`, which also binds work on files. `TimeZone` is UTC unless set here."""
    lock_timeout: Seconds = 30
    """How long to wait for another process to let go of the file."""
    scripts: Texts = ()
    """Globs of T-SQL files that define its tables, views and procedures."""

    @property
    def limits(self) -> dict[str, str]:
        """The settings that say how much of the machine it may take."""
        given = self.config_options | self.settings
        return {name: str(value) for name, value in given.items() if name.lower() in _LIMITS}


def _options(given: Mapping[str, Any]) -> str:
    for key in (key for key in given if not re.fullmatch(r"\w+", key)):
        raise SqlpipeError(f"'{key}' cannot be the name of an option")
    written = (
        (key, "MAP " * isinstance(value, dict) + literal(value)) for key, value in given.items() if value is not None
    )
    return ", ".join(f"{key} {value}" for key, value in written)
