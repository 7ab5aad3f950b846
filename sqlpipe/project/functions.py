"""The functions that every template has, and vars."""

import datetime as dt
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from sqlpipe.connections.vaults import Vaults
from sqlpipe.dbt.context import BASICS
from sqlpipe.project.settings import Layout, is_dbt_file
from sqlpipe.project.trees import Trees
from sqlpipe.spec.errors import Place, SqlpipeError, nearest
from sqlpipe.spec.expressions import Unknown
from sqlpipe.spec.secrets import Secrets
from sqlpipe.sql import jinja
from sqlpipe.sql.taint import as_data
from sqlpipe.sql.templates import ModelTemplate, has_jinja

UNSET: Any = object()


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

    return {**BASICS, "env_var": env_var, "now": lambda: now or dt.datetime.now(dt.UTC), "secret": secret}


@dataclass(frozen=True)
class Late:
    """A var of dbt's that is a template. Each model that reads it renders it, so it may hold a `ref`."""

    template: ModelTemplate
    learn: Callable[[str], None]

    def text(self) -> str:
        self.learn(text := self.template.text())
        return text


def expanded(value: Any) -> Any:
    return value.text() if isinstance(value, Late) else value


@dataclass(frozen=True)
class Vars:
    """In falling order: those that a pipeline passes, those of the command line, and the project's."""

    packages: Mapping[str, Mapping[str, Callable[[], Any]]]
    """What the project files give each package, the project itself among them."""
    package: str
    command: Mapping[str, Any]
    passed: Mapping[str, Any] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The running pipeline's, which a dataset's parameters default to."""

    @property
    def project(self) -> Mapping[str, Callable[[], Any]]:
        return self.packages[self.package]

    def within(self, package: str) -> "Vars":
        return self if package == self.package else replace(self, package=package)

    def get(self, name: str, default: Any = UNSET) -> Any:
        if name in self.passed:
            return as_data(self.passed[name])
        if name in self.command:
            return self.command[name]
        return self.project[name]() if name in self.project else default

    def var(self, name: str, default: Any = UNSET) -> Any:
        if (value := self.get(name, default)) is UNSET:
            raise SqlpipeError(f"the var '{name}' has no value", hint=nearest(name, (*self.project, *self.command)))
        return expanded(value)

    def var_in_dbt_file(self, name: str, default: Any = UNSET) -> Any:
        """dbt reads its project file before that file's vars, so there a default wins over them."""
        return self.var(name) if name in self.command or default is UNSET else default

    def for_dataset(self, name: str) -> Any:
        is_parameter = name in self.parameters and name not in self.passed
        value = self.parameters[name] if is_parameter else self.get(name)
        return repr(value.template.evaluate({})) if isinstance(value, Late) else value


def project_vars(layouts: Sequence[Layout], trees: Trees, secrets: Secrets) -> dict[str, dict[str, Callable[[], Any]]]:
    """For each package: its own vars, under the project's, which is first. One set for a package wins in either."""

    def value(name: str, tree: Any, place: Place) -> Any:
        if not is_dbt_file(place):
            tree = trees.render(tree, place)
        elif isinstance(tree, str) and has_jinja(tree):
            return Late(ModelTemplate(tree, place, trees.functions), partial(secrets.add_setting, name))
        secrets.add_setting(name, tree)
        return tree

    found: dict[str, dict[str, Callable[[], Any]]] = {layout.name: {} for layout in layouts}
    for layout in layouts:
        for tree, place in (*layout.documents, *layouts[0].documents):
            shared = (tree or {}).get("vars") or {}
            own = shared[layout.name] if isinstance(shared.get(layout.name), dict) else {}
            for values, spot in ((shared, place / "vars"), (own, place / "vars" / layout.name)):
                found[layout.name] |= {
                    name: cache(partial(value, name, each, spot / name)) for name, each in values.items()
                }
    return found


def plain(value: Any) -> Any:
    """An argument of a template function, as an ordinary value."""
    return jinja.current().plain(value)
