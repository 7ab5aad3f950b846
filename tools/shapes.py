"""The YAML as people write it: the spec types, with the parts that the loader takes apart by hand put back in."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from sqlpipe.adf.blobs import Blobs
from sqlpipe.adf.stores import Store
from sqlpipe.connections.duckdb import DuckDBSettings
from sqlpipe.connections.remote import SignIn
from sqlpipe.connections.sqlserver.settings import SqlServerSettings
from sqlpipe.project import contracts, copies, pipelines, profiles, properties, triggers
from sqlpipe.project.exposures import _Exposure
from sqlpipe.project.settings import ProjectSettings
from sqlpipe.project.snapshots import SnapshotConfig
from sqlpipe.project.unit_tests import Entry as UnitTest
from sqlpipe.project.unit_tests import UnitTestConfig
from sqlpipe.runner.triggers import kinds
from sqlpipe.spec import models
from sqlpipe.spec.alerts import AlertSettings
from sqlpipe.spec.base import Spec, Text, Texts
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.freshness import Freshness, Limits
from sqlpipe.spec.pipelines import CONDITIONS, Block, Parameter, Policy

FIXED = object()
"""Marks a key whose value cannot be a template, among keys whose values can."""


@dataclass(frozen=True)
class Made:
    """Marks a value whose schema is made by the method of this name in `schemas`."""

    name: str


@dataclass(frozen=True)
class Tree:
    """Marks configs that are nested by folder."""

    config: type[Spec]


class Declared(Dataset):
    parameters: Texts | dict[str, Any] = ()
    """Names that its templates read, or names with defaults. Each defaults to the pipeline parameter or var of that
    name."""
    freshness: Limits | None = None
    """How old the newest row or file may be."""
    loaded_at_field: Text | None = None
    """The column of times that `freshness` goes by. For files without one, the time of the newest file counts."""


class Use(Spec):
    dataset: Text
    """The name of a declared dataset."""
    given: dict[str, Any] = Field(default={}, alias="with")
    """Values for its parameters."""


class AdfDataset(Store):
    parameters: dict[str, Any] = {}
    """Names that its expressions read, with their defaults."""


class AdfUse(AdfDataset, Use):
    pass


Condition = Literal[*CONDITIONS, *map(str.title, CONDITIONS)]  # type: ignore[valid-type]
Needs = Text | dict[str, Condition | list[Condition]]  # type: ignore[valid-type]


class Activity(Policy):
    name: Text
    """Its own among the activities beside it."""
    description: Text = ""
    """Shown by `docs`."""
    depends_on: Annotated[Needs | list[Needs], FIXED] = []
    """What must end first, in place of the activity above: a list of names (`[]` starts at once), or a map from names
    to one or more of `succeeded`, `failed`, `skipped` and `completed`."""


class AnyTrigger(kinds.Rule):
    parameters: dict[str, Any] = {}
    """The pipeline's. They can read `trigger` and `run`."""
    pipelines: Text | list[Text | triggers._Call] = []
    """Outside a pipeline's own file: what it starts."""


class Schedule(AnyTrigger, kinds.Schedule):
    pass


class Window(AnyTrigger, kinds.Window):
    pass


class Arrival(AnyTrigger, kinds.Arrival):
    file: Dataset | None = None
    """A dataset with a `path`, by name or inline."""
    blobs: Blobs | None = None
    """In place of `file`: the blobs that ADF's BlobEventsTrigger watches."""


TRIGGERS: tuple[type[Spec], ...] = (Schedule, Window, Arrival)
Triggers = Annotated[list[Annotated[Any, Made("trigger")]], FIXED]
Datasets = Annotated[dict[str, Annotated[Any, Made("declared")]], FIXED]
Alerts = Annotated[list[AlertSettings] | AlertSettings, FIXED]


class Pipeline(pipelines._Header):
    inert_keys = ("version",)

    parameters: dict[str, Parameter | Text | list[Any]] | list[Text] = {}
    datasets: Datasets = {}
    alerts: Alerts = []
    triggers: Triggers = []
    activities: Block | None = None
    on_success: Block | None = None
    on_failure: Block | None = None


class Shared(profiles._Shared):
    connections: Annotated[dict[str, Annotated[Any, Made("connection")]], FIXED] = {}
    substitutes: Annotated[dict[str, Annotated[Any, Made("substitute")]], FIXED] = {}


class Profile(Shared, profiles._Profile):
    outputs: Annotated[dict[str, Annotated[Any, Made("target")]], FIXED]


class _Hooks(Spec):
    pre_hook: Any = None
    """SQL to run before its rows are written: text, `{sql, transaction}`, or a list of those."""
    post_hook: Any = None
    """SQL to run after."""
    sql_header: Text | None = None
    """SQL to run just before its SELECT."""


class Model(models.ModelConfig, _Hooks):
    pass


class Seed(models.SeedConfig, _Hooks):
    pass


class Snapshot(SnapshotConfig, _Hooks):
    pass


class SourceConfig(properties.SourceConfig, Freshness):
    pass


Tests = list[Annotated[Any, Made("test")]]


class Column(properties.ColumnEntry):
    tests: Tests = []
    data_tests: Tests = []
    constraints: list[contracts._Entry] = []


class Entry(properties.Entry):
    columns: list[Column] = []  # type: ignore[assignment]
    tests: Tests = []
    data_tests: Tests = []
    constraints: list[contracts._Entry] = []


class ModelEntry(Entry):
    config: Model | None = None  # type: ignore[assignment]
    versions: list[dict[str, Any]] = []
    """Each has a `v`, and the keys in which it differs. It is a model of its own, named by its file."""
    latest_version: Text | None = None
    """What `ref()` means without `v`: by default, the highest."""


class SeedEntry(Entry):
    config: Seed | None = None  # type: ignore[assignment]


class SnapshotEntry(Entry):
    config: Snapshot | None = None  # type: ignore[assignment]


class TestEntry(properties._Tested):
    config: models.TestConfig | None = None  # type: ignore[assignment]


class SourceTable(Entry, properties.SourceTable, Freshness):
    config: SourceConfig | None = None  # type: ignore[assignment]


class Source(properties.Source, Freshness):
    config: SourceConfig | None = None  # type: ignore[assignment]
    tables: list[SourceTable] = []  # type: ignore[assignment]
    overrides: Text | None = None
    """The package whose source of this name it changes."""


class Copies(copies._Copy):
    each: Text | list[Any] = []
    """A CSV or YAML file in the project, or a list. The other keys read each of its rows as `item`."""


class Properties(properties.PropertiesFile):
    models: list[ModelEntry] = []
    seeds: list[SeedEntry] = []
    snapshots: list[SnapshotEntry] = []
    unit_tests: list[UnitTest] = []
    exposures: list[_Exposure] = []
    data_tests: list[TestEntry] = []
    sources: list[Source] = []
    copies: list[Copies] = []
    datasets: Datasets = {}
    triggers: Triggers = []


_TestTree = Annotated[Any, Tree(models.TestConfig)]


class Project(ProjectSettings):
    sources: Annotated[Any, Tree(SourceConfig)] = {}
    models: Annotated[Any, Tree(Model)] = {}
    seeds: Annotated[Any, Tree(Seed)] = {}
    snapshots: Annotated[Any, Tree(Snapshot)] = {}
    unit_tests: Annotated[Any, Tree(UnitTestConfig)] = {}
    tests: _TestTree = {}
    data_tests: _TestTree = {}
    datasets: Datasets = {}
    alerts: Alerts = []
    triggers: Triggers = []


class _Url(Spec):
    url: Text | None = None
    """The same as a URL. A key wins over it."""


class _ConnectionString(Spec):
    connection_string: Text | None = None
    """An ADO.NET or ODBC string. Any key beside it wins."""


class _ExternalRoot(Spec):
    external_root: Text = "."
    """Where an `external` model with no `location` goes."""


FURTHER: dict[type[Spec], type[Spec]] = {
    SignIn: _Url,
    SqlServerSettings: _ConnectionString,
    DuckDBSettings: _ExternalRoot,
}
"""The keys that a connection takes beside its fields."""
UNRENDERED = (Pipeline, Parameter, Properties, properties._Tested, Source, contracts._Entry)
"""Those whose own values are taken as they are written."""
PARTIAL = (models.NodeConfig, Store)
"""Those whose required keys may be given somewhere else."""
