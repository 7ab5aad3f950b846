"""What a DuckDB profile asks to have ready, under dbt-duckdb's keys: extensions, secrets and other databases."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import duckdb

from sqlpipe.spec.base import Keys, Spec, Text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import literal, string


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
            yield statement + (f" AS {quote(alias)}" if alias else "") + (f" ({o})" if (o := _options(given)) else "")


def _options(given: Mapping[str, Any]) -> str:
    for key in (key for key in given if not re.fullmatch(r"\w+", key)):
        raise SqlpipeError(f"'{key}' cannot be the name of an option")
    written = (
        (key, "MAP " * isinstance(value, dict) + literal(value)) for key, value in given.items() if value is not None
    )
    return ", ".join(f"{key} {value}" for key, value in written)
