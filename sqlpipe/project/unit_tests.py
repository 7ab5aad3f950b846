"""Unit tests, and their fixtures, from YAML."""

import csv
import io
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from sqlpipe.project import yaml
from sqlpipe.project.settings import Layout
from sqlpipe.spec.base import Keys, Spec, Text, Texts
from sqlpipe.spec.errors import Place, SqlpipeError, unknown
from sqlpipe.spec.models import NodeConfig
from sqlpipe.spec.unit_tests import THIS, Fixture, UnitTest

FOLDER = "fixtures"


class _Rows(Spec):
    format: Literal["dict", "csv", "sql"] = "dict"
    """How `rows` or the fixture is written."""
    rows: Any = None
    """A list of maps, CSV text or a SELECT."""
    fixture: Text | None = None
    """The name of a file in `tests/fixtures/`, in place of `rows`."""


class _Given(_Rows):
    input: Text
    """A `ref()`, `source()` or `dataset()` of the model, or `this`."""


class _Overrides(Spec):
    macros: dict[str, Any] = {}
    """What macros give, such as `is_incremental`."""
    vars: dict[str, Any] = {}
    """Values for `var()`."""
    env_vars: dict[str, Text] = {}
    """Values for `env_var()`."""


class _Versions(Spec):
    include: Texts = ()
    """Only these versions."""
    exclude: Texts = ()
    """Not these versions."""

    def has(self, version: str) -> bool:
        return (not self.include or version in self.include) and version not in self.exclude


class Entry(Spec):
    inert_keys: ClassVar[Keys] = ("meta",)

    name: Text
    """What it is called."""
    model: Text
    """The model that it tests."""
    description: Text = ""
    """What it shows."""
    config: dict[str, Any] = {}
    """Its `enabled` and `tags`."""
    given: list[_Given] = []
    """The rows of each of the model's inputs."""
    expect: _Rows
    """The rows that the model must give, in any order."""
    overrides: _Overrides | None = None
    """What stands in for macros, vars and the environment."""
    versions: _Versions | None = None
    """Which of the model's versions it tests."""


class UnitTestConfig(NodeConfig):
    inert_keys: ClassVar[Keys] = (*NodeConfig.inert_keys, "static_analysis")


class UnitTests:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def read(
        self,
        entry: Entry,
        place: Place,
        node_named: Callable[[str, Place], str],
        usual: Mapping[str, Any],
        render: Callable[[Any, Place], Any],
    ) -> UnitTest:
        """`usual` holds the names that a template has."""
        given = {}
        for index, each in enumerate(entry.given):
            spot = place / "given" / index
            name = THIS if each.input.strip("{} ") == THIS else node_named(each.input, spot / "input")
            if name in given:
                raise SqlpipeError(f"{each.input} is given twice", spot, "Keep one.")
            given[name] = self._fixture(each, spot, render)
        overrides = entry.overrides and _Overrides.parse(render(entry.overrides.model_dump(), place / "overrides"))
        scope = _scope(overrides, usual) if overrides else {}
        written = entry.model_dump(include={"model", "given", "expect", "overrides"})
        return UnitTest(given, self._fixture(entry.expect, place / "expect", render), scope, written)

    @cached_property
    def _files(self) -> dict[str, tuple[Path, str]]:
        folders = tuple(f"{path}/{FOLDER}" for path in self._layout.settings.test_paths)
        return {file.name.lower(): (file, shown) for file, shown, _ in self._layout.files(folders, ".csv", ".sql")}

    def _fixture(self, given: _Rows, place: Place, render: Callable[[Any, Place], Any]) -> Fixture:
        rows = render(given.rows, place / "rows")
        if given.fixture:
            if given.format == "dict" or rows is not None:
                raise SqlpipeError("'fixture' takes the place of 'rows', and needs 'format: csv' or 'sql'", place)
            if (name := f"{given.fixture}.{given.format}".lower()) not in self._files:
                raise unknown(f"file in tests/{FOLDER}:", name, self._files, place / "fixture")
            rows, place = yaml.read_text(*self._files[name]), Place(self._files[name][1])
        if given.format == "dict":
            entries = yaml.entries(rows, place / "rows", "'rows'")
            return Fixture(place, tuple(yaml.mapping(row, spot, "a row") for row, spot in entries))
        if not isinstance(rows, str):
            raise SqlpipeError(f"'format: {given.format}' needs 'rows' as text, or a 'fixture'", place)
        return Fixture(place, sql=rows) if given.format == "sql" else Fixture(place, _csv_rows(rows, place))


def _csv_rows(text: str, place: Place) -> tuple[dict[str, str | None], ...]:
    try:
        rows = list(csv.DictReader(io.StringIO(text.strip("\n"))))
    except csv.Error as error:
        raise SqlpipeError(f"these rows are not CSV: {error}", place) from None
    for number, row in enumerate(rows, 1):
        if None in row:
            raise SqlpipeError(f"row {number} has more values than the header has names", place)
    return tuple({name.strip(): value or None for name, value in row.items()} for row in rows)


class _Package:
    """A package of macros, with some of them replaced."""

    def __init__(self, usual: Any) -> None:
        self._usual = usual

    def __getattr__(self, name: str) -> Any:
        return self._usual[name] if isinstance(self._usual, Mapping) else getattr(self._usual, name)


def _scope(overrides: _Overrides, usual: Mapping[str, Any]) -> dict[str, Any]:
    def replacing(function: str, values: Mapping[str, Any]) -> Callable[..., Any]:
        return lambda name, *rest, **more: values[name] if name in values else usual[function](name, *rest, **more)

    scope: dict[str, Any] = {"var": replacing("var", overrides.vars)} if overrides.vars else {}
    scope |= {"env_var": replacing("env_var", overrides.env_vars)} if overrides.env_vars else {}
    for written, value in overrides.macros.items():
        package, _, name = written.rpartition(".")
        if name in ("invocation_id", "run_started_at"):
            scope[name] = value
            continue
        constant = lambda *_, value=value, **__: value  # noqa: E731
        # dbt's own macros go by both names.
        if package in ("", "dbt"):
            scope[name] = constant
        setattr(scope.setdefault(package or "dbt", _Package(usual.get(package or "dbt"))), name, constant)
    return scope
