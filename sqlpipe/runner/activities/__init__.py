"""Activities. Each is a class whose fields are its keys, and a row in the table here."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Spec
from sqlpipe.spec.errors import Problems
from sqlpipe.spec.registry import Registry
from sqlpipe.spec.tables import Columns, Table

Statement = tuple[str, str]
"""A name, and SQL."""


class Portable(NamedTuple):
    """A SELECT in DuckDB's SQL, with the tables that it reads, for `compile` to write for another target."""

    name: str
    sql: str
    tables: Mapping[Table, Columns]


class Action(Spec):
    shorthand: ClassVar[str | None] = None
    """The key that a bare value stands for, as in `wait: 5`."""
    is_map: ClassVar[bool] = False
    """Its keys are the user's own, and go to `shorthand` whole."""
    is_container: ClassVar[bool] = False
    is_instant: ClassVar[bool] = False
    """Nobody could see it running, so history is told only of its end."""
    is_external: ClassVar[bool] = False
    """It calls a URL or compute that an export names, and so needs a binding or a substitute."""
    outputs: ClassVar[tuple[str, ...] | None] = ()
    """The keys of its output, or None if they cannot be known."""

    def run(self, context: Context) -> Any:
        """Does the work and returns the output, or raises."""
        raise TypeError(f"{type(self).__name__} does not define run()")

    def statements(self, context: Context) -> Iterator[Statement]:
        """The SQL that `run` would send, for `compile`."""
        return iter(())

    def portable(self, context: Context) -> Iterator[Portable]:
        return iter(())

    @classmethod
    def problems(cls, tree: Mapping[str, Any]) -> Problems:
        """Those that its settings' types cannot find, before any expression in `tree` has a value."""
        return Problems()

    @classmethod
    def has_statements(cls) -> bool:
        return cls.statements is not Action.statements


def homes(package: str, **families: str) -> dict[str, str]:
    return {
        name: f"{package}.{module}:{name.title().replace('_', '')}"
        for module, names in families.items()
        for name in names.split()
    }


ACTIVITIES: Registry[type[Action]] = Registry(
    "activity",
    "sqlpipe.activities",
    homes(
        __name__,
        data="build copy sql lookup",
        files="get_metadata wait_for move delete",
        containers="for_each if switch until pipeline",
        basics="filter set append wait fail log",
        freshness="freshness",
        web="web",
        webhook="webhook",
        programs="command python",
        spark="spark",
        databricks="databricks",
    ),
)
