"""The project and each of its packages, as the home of nodes: the macros and names that its templates see."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlpipe.dbt import context
from sqlpipe.dbt.macros import DBT, Macros, Package
from sqlpipe.dbt.relations import Naming
from sqlpipe.project import yaml
from sqlpipe.project.profiles import Target
from sqlpipe.project.settings import Layout
from sqlpipe.spec.errors import Problems
from sqlpipe.sql.templates import ModelTemplate

if TYPE_CHECKING:
    from sqlpipe.project.datasets import Datasets

GENERIC = "generic"
"""The folder of tests that holds generic ones."""


@dataclass(frozen=True)
class Home:
    layout: Layout
    macros: Macros
    functions: Mapping[str, Any]
    naming: Naming
    datasets: Callable[[], "Datasets"]

    @property
    def name(self) -> str:
        return self.layout.name

    def stem(self, key: str) -> str:
        """A node's name as it was written."""
        return key.removeprefix(f"{self.name}.") if self.layout.prefix else key

    @cached_property
    def naming_macros(self) -> list[str]:
        """The parts of a table's name that a macro of the project's decides."""
        parts = ("database", "schema", "alias")
        return [part for part in parts if self.macros.is_replaced(f"generate_{part}_name", self.name)]

    @cached_property
    def _own_macros(self) -> dict[str, Any]:
        return {**self.macros.packages[self.macros.root], **self.macros.packages[self.name]}

    def names(self, of_node: dict[str, Any], over: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """A macro wins over anything else of its name, which it can still reach through `builtins`."""
        names = {**self.functions, **of_node, **self._own_macros, "builtins": of_node, **(over or {})}
        names["context"] = names
        return names


def naming_of(layouts: Sequence[Layout], target: Target, dialect: str) -> Naming:
    settings, is_dbt = layouts[0].settings, layouts[0].is_dbt
    return Naming(
        dialect,
        str(target.facts["database"]),
        target.schema,
        settings.quoting,
        has_views_of_files=target.type == "duckdb",
        is_dbt=is_dbt,
        shows_database=is_dbt and dialect == target.dialect != "tsql" and bool(target.facts["database"]),
        packages=tuple(layout.name for layout in layouts),
        prefers_own_package=bool(settings.flags.get("require_ref_prefers_node_package_to_root")),
    )


def read_macros(layouts: Sequence[Layout], dialect: str, problems: Problems) -> Macros:
    root = layouts[0]
    macros = Macros(root.name, dialect, {each.macro_namespace: each.search_order for each in root.settings.dispatch})
    for layout in layouts:
        settings = layout.settings
        macros.packages.setdefault(layout.name, Package())
        for file, name, _ in layout.files(
            (*settings.macro_paths, *(f"{each}/{GENERIC}" for each in settings.test_paths)), ".sql"
        ):
            with problems.gather():
                macros.read(layout.name, yaml.read_text(file, name), name)
    # A slip is found before anything runs. A dbt project may have thousands, most of them never called.
    for macro in () if root.is_dbt else macros.packages[root.name].values():
        with problems.gather():
            ModelTemplate(macro.source, macro.place, {})
    return macros


def shared_names(
    macros: Macros, naming: Naming, target: Target, flags: context.Flags, say: Callable[[str], None]
) -> dict[str, Any]:
    """What every template of the project sees: dbt's context and macros, the packages, and the project's macros."""
    names = context.names(macros, naming.dialect, target.facts, flags, say, is_dbt=naming.is_dbt)
    return {**macros.packages[DBT], **names, **macros.packages, **macros.packages[macros.root]}
