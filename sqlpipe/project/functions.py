"""The functions that every template has, and vars."""

import datetime as dt
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NoReturn

from sqlpipe.connections.vaults import Vaults
from sqlpipe.spec.errors import SqlpipeError, nearest, unsupported
from sqlpipe.spec.expressions import Unknown
from sqlpipe.spec.secrets import Secrets
from sqlpipe.sql import jinja
from sqlpipe.sql.taint import as_data

UNSET: Any = object()
_DBT_ONLY = ("adapter", "api", "dbt", "dbt_utils", "graph", "load_relation", "load_result", "run_query", "statement")


def basics(secrets: Secrets, vaults: Vaults, now: dt.datetime | None) -> dict[str, Any]:
    def env_var(name: str, default: Any = UNSET) -> Any:
        if name not in os.environ:
            if default is UNSET:
                hint = f"Set it, or give a default: env_var('{name}', '...')"
                raise SqlpipeError(f"the environment variable {name} is not set", hint=hint)
            return default
        secrets.add_setting(name, os.environ[name])
        return os.environ[name]

    def secret(vault: str, name: str, version: str | None = None) -> str:
        if isinstance(name := plain(name), Unknown):
            return Unknown(f"secret {name}")
        return vaults.secret(str(plain(vault)), str(name), version and str(plain(version)))

    def raise_error(message: str) -> NoReturn:
        raise SqlpipeError(message)

    return {
        "env_var": env_var,
        "now": lambda: now or dt.datetime.now(dt.UTC),
        "modules": SimpleNamespace(datetime=dt),
        "exceptions": SimpleNamespace(raise_compiler_error=raise_error),
        **{name: _Unsupported(f"dbt's '{name}'") for name in _DBT_ONLY},
        "secret": secret,
    }


class _Unsupported:
    def __init__(self, what: str) -> None:
        self._what = what

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise unsupported(self._what)

    def __getitem__(self, name: str) -> NoReturn:
        raise unsupported(self._what)


@dataclass(frozen=True)
class Vars:
    """In falling order: those that a pipeline passes, those of the command line, and the project's."""

    project: Mapping[str, Callable[[], Any]]
    command: Mapping[str, Any]
    passed: Mapping[str, Any] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The running pipeline's, which a dataset's parameters default to."""

    def get(self, name: str, default: Any = UNSET) -> Any:
        if name in self.passed:
            return as_data(self.passed[name])
        if name in self.command:
            return self.command[name]
        return self.project[name]() if name in self.project else default

    def var(self, name: str, default: Any = UNSET) -> Any:
        if (value := self.get(name, default)) is UNSET:
            raise SqlpipeError(f"the var '{name}' has no value", hint=nearest(name, (*self.project, *self.command)))
        return value

    def for_dataset(self, name: str) -> Any:
        is_parameter = name in self.parameters and name not in self.passed
        return self.parameters[name] if is_parameter else self.get(name)


def plain(value: Any) -> Any:
    """An argument of a template function, as an ordinary value."""
    return jinja.current().plain(value)
