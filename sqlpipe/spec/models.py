"""The nodes of a project's graph: models, seeds, snapshots, sources and tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from sqlpipe.spec.base import Keys, Spec, Text, Texts
from sqlpipe.spec.contracts import Contract
from sqlpipe.spec.datasets import Dataset, DatasetField, FileOptions, OptionalDataset, PathField
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.hooks import Footprint, Hook, Judging
from sqlpipe.spec.tables import Table
from sqlpipe.spec.text import TextOptions
from sqlpipe.spec.unit_tests import UnitTest
from sqlpipe.spec.writes import Increment, Mode, SchemaChange, Write, WriteOptions

Kind = Literal["model", "seed", "snapshot", "source", "test", "unit_test", "exposure", "analysis", "operation"]
HOOK_KEYS = ("pre_hook", "post_hook", "pre-hook", "post-hook")
_USUAL_JUDGING = Judging()
_LABELS = ("docs", "meta", "group", "access", "description")


class NodeConfig(Spec):
    inert_keys: ClassVar[Keys] = _LABELS

    enabled: bool = True
    """With `false`, it is left out of the project."""
    tags: Texts = ()
    """Labels to select by. Those of every level add up."""


class StoredConfig(NodeConfig):
    inert_keys: ClassVar[Keys] = (*_LABELS, *HOOK_KEYS, "sql_header", "event_time", "static_analysis")
    """Hooks are read apart, each with its own place."""

    custom_schema: Text | None = Field(default=None, alias="schema")
    """It lands in `<target schema>_<schema>`, unless the project has a `generate_schema_name` macro."""
    database: Text | None = None
    """Its database, if that is not the target's."""
    alias: Text | None = None
    """Its table's name, if that is not its own."""
    quoting: dict[str, bool | None] = {}
    """Whether `database`, `schema` and `identifier` are quoted, as in dbt."""
    full_refresh: bool | None = None
    """Always or never rebuild it from nothing, whatever the command says."""
    persist_docs: dict[str, bool] = {}
    """Whether the descriptions of the `relation` and its `columns` become comments."""
    grants: dict[str, Texts] = {}
    """By privilege, who is granted it."""
    indexes: list[dict[str, Any]] = []
    """Indexes to make, each with `columns`, `unique` and `type`."""


class ContractConfig(Spec):
    inert_keys: ClassVar[Keys] = ("alias_types",)

    enforced: bool = False
    """The model must give exactly the columns, types and constraints of its YAML."""


class ModelConfig(StoredConfig, WriteOptions, Increment, FileOptions):
    unsupported_keys: ClassVar[Keys] = ("merge_clauses", "merge_on_using_columns", "merge_returning_columns")
    unsupported_keys += ("plugin", "glue_register", "partitioned_by", "catalog_name", "options")

    materialized: Literal["view", "table", "incremental", "ephemeral", "external"] = "view"
    """What the model is stored as."""
    engine: Literal["duckdb"] | None = None
    """Compute it in DuckDB and bulk-load the rows, whatever the target."""
    location: PathField = None
    """The path of an `external` model's files."""
    connection: Text | None = None
    """The `files` connection that `location` is on."""
    incremental_strategy: Literal["append", "merge", "delete+insert", "insert_overwrite"] | None = None
    """dbt's strategy. A model with a cursor and no key says `append`."""
    on_schema_change: SchemaChange | None = None
    """What an increment does when its columns are not the table's."""
    contract: ContractConfig = Field(default_factory=ContractConfig)
    """Holds the model to its YAML."""
    other_predicates: Texts = Field(default=(), alias="predicates")
    """Another name for `incremental_predicates`."""
    allow_empty: bool = False
    """Let an empty source empty the table under `deletes`."""

    @model_validator(mode="after")
    def _check_materialization(self) -> Self:
        native = self.model_fields_set & {"cursor", "page_size", "latest_by", "replace_by", "deletes"}
        if native and self.materialized not in ("incremental", "external"):
            raise ValueError(f"'{min(native)}' needs materialized='incremental', and this is a {self.materialized}")
        if self.engine and self.materialized in ("view", "ephemeral"):
            raise ValueError(f"'engine' needs materialized='table' or 'incremental', and this is a {self.materialized}")
        for_files = self.model_fields_set & {"location", "connection", *FileOptions.model_fields}
        for_files -= {"partition_by"} if self.materialized in ("table", "incremental") else set()
        if self.incremental_strategy == "insert_overwrite" and (
            self.unique_key or self.replace_by or not self.partition_by
        ):
            raise ValueError("'insert_overwrite' needs 'partition_by', and takes no 'unique_key' or 'replace_by'")
        if for_files and self.materialized != "external" and not (self.materialized == "incremental" and self.location):
            raise ValueError(f"'{min(for_files)}' needs materialized='external', and this is a {self.materialized}")
        return self


class SeedConfig(StoredConfig, TextOptions):
    inert_keys: ClassVar[Keys] = (*StoredConfig.inert_keys, "fast")

    quote_columns: bool = True
    """Whether the columns' names are quoted, as in dbt."""
    column_types: dict[Text, Text] = {}
    """Types by column."""
    encoding: Text | None = None
    """The file's, by default UTF-8."""


class TestConfig(StoredConfig):
    inert_keys: ClassVar[Keys] = (*_LABELS, "static_analysis")
    unsupported_keys: ClassVar[Keys] = ("sql_header",)

    severity: Annotated[Literal["error", "warn"], BeforeValidator(lambda value: str(value).lower())] = "error"
    """Whether wrong rows fail the test, or only warn."""
    where: Text | None = None
    """For a generic test: SQL that picks the rows to test."""
    fail_calc: Text = Judging.fail_calc
    """SQL for the number that the test is judged by."""
    warn_if: Text = Judging.warn_if
    """The comparison of that number which warns."""
    error_if: Text = Judging.error_if
    """The comparison of that number which fails."""
    limit: NonNegativeInt | None = None
    """The most wrong rows to look at."""
    store_failures: bool | None = None
    """Keep the wrong rows in a table."""
    store_failures_as: Literal["table", "view", "ephemeral"] | None = None
    """What the wrong rows are kept as."""


class CopySource(WriteOptions):
    """What to copy, and how: the settings that a `copy` activity and a row of `copies` share."""

    source: DatasetField = Field(alias="from")
    """The dataset to read."""
    mode: Mode | None = None
    """Required without a `unique_key` or `replace_by`, which mean `merge`."""
    mapping: dict[Text, Text] = {}
    """Columns to rename, as `old: new`."""
    add: dict[Text, Any] = {}
    """Constant columns to add, as `name: value`."""
    allow_empty: bool = False
    """Let an empty source empty the destination."""
    rejects: OptionalDataset = None
    """A dataset that takes the bad rows of delimited text, so that the rest are loaded."""
    new_files: bool = False
    """Load only files that the destination has not loaded."""

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        for name in ("rejects", "new_files"):
            if getattr(self, name) and self.source.path is None:
                raise ValueError(f"'{name}' applies to files, and 'from' has no 'path'")
        others: dict[str, object] = {
            "cursor": self.cursor,
            "deletes": self.deletes,
            "mode: replace": self.mode == "replace",
        }
        others |= {"sample": self.source.sample is not None, "page_size": self.page_size}
        if self.new_files and (other := next((name for name, is_set in others.items() if is_set), None)):
            raise ValueError(f"'new_files' loads each file whole and once, so it cannot go with '{other}'")
        return self

    def renamed(self, column: str) -> str:
        """A column's name after `mapping`."""
        return {old.lower(): new for old, new in self.mapping.items()}.get(column.lower(), column)

    def as_write(self, full_refresh: bool = False, default: Mode | None = None) -> Write:
        mode = self.mode or ("merge" if self.unique_key or self.replace_by else default)
        if mode is None:
            hint = "Say 'mode: append' or 'mode: replace', or give a 'unique_key' to merge by."
            raise SqlpipeError("'mode' is required without a 'unique_key' or 'replace_by'", hint=hint)
        policy = {"allow_empty": self.allow_empty, "full_refresh": full_refresh, "new_files": self.new_files}
        return self.write(mode, **policy)


@dataclass(frozen=True)
class NewRows:
    """Where a model places the watermark filter by hand."""

    column: str


class Renderer(Protocol):
    def __call__(
        self,
        *,
        incremental: bool = False,
        stand_ins: Mapping[str, str] | None = None,
        timeless: bool = False,
        scope: Mapping[str, Any] | None = None,
    ) -> SqlText:
        """The node's SELECT. `stand_ins` replace refs by name; `timeless` stops the clock, for a fingerprint.

        `scope` replaces any name that the template and its macros see, as a unit test does.
        """


@dataclass(frozen=True)
class Node:
    name: str
    kind: Kind
    place: Place
    tags: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    materialized: str = ""
    description: str = ""
    table: Table | None = None
    elsewhere: Dataset | None = None
    """Where the rows go, if not into `table`: files, or a table on another connection."""
    write: Write | None = None
    render: Renderer | None = None
    local_render: Renderer | None = None
    """For `engine: duckdb`: the SELECT with each of the target's tables as a dataset, to be fetched."""
    copy: CopySource | None = None
    """What a seed or a row of `copies` reads, in place of a SELECT."""
    full_refresh: bool | None = None
    warns: bool = False
    judging: Judging = _USUAL_JUDGING
    refusal: SqlpipeError | None = None
    """What it asks for that is not supported."""
    hooks: tuple[Hook, ...] = ()
    hook_footprint: Callable[[], Footprint] | None = None
    increment_footprint: Callable[[], Footprint] | None = None
    """That of its own template, since a first build does not render what is under `is_incremental()`."""
    code: str = ""
    """Its SQL, as it was written."""
    macros: tuple[tuple[str, str], ...] = ()
    """The package and name of each that it calls."""
    test_arguments: Mapping[str, Any] = field(default_factory=dict)
    datasets: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    """The types that a source declares."""
    missing_vars: Mapping[str, Place] = field(default_factory=dict)
    package: str = ""
    """The project's own name, or that of the package which it comes from."""
    prefix: str = ""
    """The way to that package's folder."""
    folders: tuple[str, ...] = ()
    properties: Callable[[], dict[str, Any]] = dict
    """What its YAML says of it and its columns, under dbt's keys."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """Its settings as they were written, for selection and the manifest."""
    described_in: str = ""
    """The YAML file that has its properties."""
    test_name: str = ""
    """Which generic test it is, such as `not_null`."""
    tested: str = ""
    """The node that a generic test is written under."""
    stem: str = ""
    """Its name as written, where `name` needs more to be unique."""
    contract: Contract | None = None
    unit: UnitTest | None = None
    location: SqlText | None = None
    """What a source reads in place of a table."""
    version: str = ""
    version_status: Literal["", "latest", "old", "prerelease"] = ""

    @property
    def short_name(self) -> str:
        return self.stem or self.name

    @property
    def fqn(self) -> tuple[str, ...]:
        """dbt's dotted path to it."""
        names = self.name.removeprefix("source:").split(".", 1) if self.kind == "source" else [self.short_name]
        return (self.package, *self.folders, *names, *([f"v{self.version}"] if self.version else ()))

    @property
    def is_test(self) -> bool:
        return self.kind in ("test", "unit_test")
