"""The YAML beside models: descriptions, configs, tests and sources."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from pydantic import Field, model_validator

from sqlpipe.project import versions, yaml
from sqlpipe.project.settings import Layout
from sqlpipe.project.trees import Trees
from sqlpipe.spec.base import Keys, Spec, Text, Texts
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, unknown
from sqlpipe.spec.expressions import Origin
from sqlpipe.spec.freshness import FRESHNESS_KEYS
from sqlpipe.spec.models import NodeConfig
from sqlpipe.spec.tables import quote
from sqlpipe.sql.jinja import Manner
from sqlpipe.sql.templates import ModelTemplate, has_jinja, written

_DOCS_BLOCK = re.compile(r"\{%-?\s*docs\s+(\w+)\s*-?%\}(.*?)\{%-?\s*enddocs\s*-?%\}", re.DOTALL)
_LONE_DOC = re.compile(r"""\s*\{\{\s*doc\(\s*['"](\w+)['"]\s*\)\s*\}\}\s*""")


class PropertiesFile(Spec):
    inert_keys: ClassVar[Keys] = (
        "version",
        "macros",
        "analyses",
        "groups",
        "metrics",
        "semantic_models",
        "saved_queries",
        "anchors",
    )

    models: list[Any] = []
    """Descriptions, configs and tests of models."""
    seeds: list[Any] = []
    """Descriptions, configs and tests of seeds."""
    snapshots: list[Any] = []
    """Snapshots, or their descriptions and tests."""
    unit_tests: list[Any] = []
    """Rows to give a model, and those to expect of it."""
    exposures: list[Any] = []
    """What reads the models from outside the project."""
    data_tests: list[Any] = []
    """Descriptions and configs of the tests in `tests/`."""
    sources: list[Any] = []
    """Tables that the project reads and does not build."""
    copies: list[Any] = []
    """Each makes one incremental model of each row of a catalogue."""
    datasets: Any = None
    """Datasets by name, for the whole project."""
    triggers: Any = None
    """When `sqlpipe tick` starts which pipelines."""


class _Tested(Spec):
    inert_keys: ClassVar[Keys] = ("docs",)

    name: Text
    """What it is called."""
    description: Text = ""
    """Shown by `docs`. It may call `doc()`."""
    tags: Texts = ()
    """Labels to select by."""
    meta: dict[str, Any] = {}
    """Any keys of your own."""
    config: dict[str, Any] = {}
    """Its settings."""
    tests: list[Any] = []
    """Generic tests, such as `unique`."""
    data_tests: list[Any] = []
    """Another name for `tests`."""


class ColumnEntry(_Tested):
    inert_keys: ClassVar[Keys] = (
        *_Tested.inert_keys,
        "policy_tags",
        "granularity",
    )

    data_type: Text | None = None
    """Its type, for a contract and for `compile`."""
    quote: bool = False
    """Its name is a name, even if it looks like an expression."""
    constraints: list[Any] = []
    """Checked under an enforced contract."""

    @property
    def sql(self) -> str:
        return quote(self.name) if self.quote else self.name


class Entry(_Tested):
    time_spine: dict[str, Any] | None = None
    """dbt's. It is only passed on to the manifest."""
    deprecation_date: Text | None = None
    """dbt's. It is only passed on to the manifest."""
    columns: list[ColumnEntry] = []
    """Descriptions, types and tests of its columns."""
    constraints: list[Any] = []
    """Checked under an enforced contract."""
    access: Text | None = None
    """A label to select by. It restricts no `ref()`."""
    group: Text | None = None
    """A label to select by."""
    relation: Text | None = None
    """What a snapshot reads, as in `source('erp', 'people')`."""

    @property
    def labels(self) -> dict[str, Any]:
        """The settings that may stand beside `config`, as well as in it."""
        return {key: value for key in ("tags", "meta", "access", "group") if (value := getattr(self, key))}


class _Aging(Spec):
    """dbt lets a source's or a table's freshness stand beside its `config`, and there a null turns it off."""

    @model_validator(mode="before")
    @classmethod
    def _into_config(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(config := data.get("config") or {}, dict):
            return data
        config = {key: data[key] for key in FRESHNESS_KEYS if key in data} | config
        if config.keys() & {"loaded_at_field", "loaded_at_query"}:
            config = {"loaded_at_field": None, "loaded_at_query": None} | config
        return {key: value for key, value in data.items() if key not in FRESHNESS_KEYS} | {"config": config}


class SourceTable(Entry, _Aging):
    inert_keys: ClassVar[Keys] = ("docs", "external")

    quoting: dict[str, bool | None] = {}
    """Whether `database`, `schema` and `identifier` are quoted."""
    identifier: Text | None = None
    """The table's name in the database, if that is not its `name`."""


class SourceConfig(NodeConfig):
    inert_keys: ClassVar[Keys] = (
        *NodeConfig.inert_keys,
        "freshness",
        "loaded_at_field",
        "loaded_at_query",
        "event_time",
        "external_location",
        "formatter",
        "plugin",
        "quoting",
    )


class Source(_Aging):
    name: Text
    """The first argument of `source()`."""
    loader: Text = ""
    """What loads it, as a note."""
    quoting: dict[str, bool | None] = {}
    """Whether `database`, `schema` and `identifier` are quoted."""
    description: Text = ""
    """Shown by `docs`."""
    source_schema: Text | None = Field(default=None, alias="schema")
    """Where its tables are: by default, its name."""
    database: Text | None = None
    """Its database, if that is not the target's."""
    tags: Texts = ()
    """Labels to select by."""
    meta: dict[str, Any] = {}
    """Any keys of your own, and dbt-duckdb's `external_location`."""
    config: dict[str, Any] = {}
    """Settings for all its tables."""
    tables: list[SourceTable] = []
    """Its tables."""


class Described(NamedTuple):
    entry: Entry
    place: Place
    version: versions.Version | None = None
    package: str = ""
    """Whose file it is in."""


class Properties:
    def __init__(
        self,
        layouts: Sequence[Layout],
        documents: Mapping[str, list[yaml.Document]],
        trees: Trees,
        problems: Problems,
        key: Callable[[str, str], str],
    ) -> None:
        """`documents` are by package. `key` gives the node that a package means by a name."""
        self._layouts, self._trees, self._key, self._is_dbt = layouts, trees, key, layouts[0].is_dbt
        self.described: dict[str, Described] = {}
        self.sources: list[tuple[Source, Place]] = []
        self.copies: list[tuple[Any, Place]] = []
        self.unit_tests: list[tuple[Any, Place]] = []
        self.exposures: list[tuple[Any, Place]] = []
        self.tests: dict[str, tuple[dict[str, Any], Place]] = {}
        """The config of singular tests."""
        self._overrides: dict[tuple[str, Any], dict[str, Any]] = {}
        """What the project, which is read first, says in place of a package's source."""
        self.packages = {place.file: package for package, listed in documents.items() for _, place in listed}
        """Whose each file is."""
        for layout in layouts:
            for tree, place in documents[layout.name]:
                with problems.gather():
                    PropertiesFile.parse(tree, place, lenient=self._is_dbt)
                for section in (
                    "models",
                    "seeds",
                    "snapshots",
                    "sources",
                    "copies",
                    "unit_tests",
                    "exposures",
                    "data_tests",
                ):
                    listed = tree[section] if isinstance(tree.get(section), list) else None
                    for entry, spot in yaml.entries(listed, place / section, ""):
                        with problems.gather(spot):
                            self._add(section, entry, spot, layout)

    def _add(self, section: str, tree: Any, place: Place, layout: Layout) -> None:
        if section in ("copies", "unit_tests", "exposures"):
            getattr(self, section).append((tree, place))
        elif section == "data_tests":
            entry = _Tested.parse(tree, place, lenient=self._is_dbt)
            self.tests[entry.name] = entry.config, place
        elif section == "sources" and isinstance(tree, dict) and tree.get("overrides"):
            self._overrides[tree.pop("overrides"), tree.get("name")] = tree
        elif section == "sources":
            if isinstance(tree, dict) and (over := self._overrides.get((layout.name, tree.get("name")))):
                tables = {each.get("name"): each for each in over.get("tables") or ()}
                tree = (
                    tree
                    | over
                    | {"tables": [each | tables.get(each.get("name"), {}) for each in tree.get("tables") or ()]}
                )
            self.sources.append((Source.parse(tree, place, lenient=self._is_dbt), place))
        elif isinstance(tree, dict) and tree.get("versions"):
            files = {file.stem for file, _, _ in layout.files(layout.settings.model_paths, ".sql")}
            for each, spot, version in versions.entries(tree, place, files):
                self._describe(Described(Entry.parse(each, spot, lenient=self._is_dbt), place, version, layout.name))
        else:
            self._describe(Described(Entry.parse(tree, place, lenient=self._is_dbt), place, None, layout.name))

    def _describe(self, described: Described) -> None:
        name = self._key(described.package, described.entry.name)
        if name in self.described:
            raise SqlpipeError(f"'{name}' is also described at {self.described[name].place}", hint="Keep one.")
        self.described[name] = described

    def description(self, described: Described) -> str:
        """The node's own. Its columns' are rendered too, so that a wrong doc() is found."""
        return self.texts(described)[""]

    def texts(self, described: Described) -> dict[str, str]:
        """The description of each column, and the node's own under no name."""
        entry, place = described.entry, described.place
        columns = ((each, place / "columns" / index) for index, each in enumerate(entry.columns) if each.description)
        return {each.name: self.text(each.description, at) for each, at in columns} | {
            "": self.text(entry.description, place)
        }

    def facts(self, described: Described) -> dict[str, Any]:
        entry, texts = described.entry, self.texts(described)
        columns = {
            column.name: {
                "name": column.name,
                "description": texts.get(column.name, ""),
                "meta": (meta := column.meta | (column.config.get("meta") or {})),
                "config": {"meta": meta, "tags": list(column.tags)},
                "data_type": self._trees.render(column.data_type, described.place / "columns"),
                "constraints": _constraints(column.constraints),
                "quote": column.quote or None,
                "tags": list(column.tags),
            }
            for column in entry.columns
        }
        own: dict[str, Any] = {"deprecation_date": entry.deprecation_date, "time_spine": entry.time_spine}
        own["constraints"] = _constraints(entry.constraints)
        return {"columns": columns} | {key: value for key, value in own.items() if value}

    def source_facts(
        self, source: Source, table: SourceTable, place: Place, config: Mapping[str, Any]
    ) -> dict[str, Any]:
        given = config.get("freshness") or {}
        unset = {"count": None, "period": None}
        freshness = {"warn_after": given.get("warn_after") or unset, "error_after": given.get("error_after") or unset}
        return self.facts(Described(table, place)) | {
            "source_description": self.text(source.description, place),
            "source_meta": source.meta,
            "meta": source.meta | table.meta | config.get("meta", {}),
            "loader": source.loader,
            "loaded_at_field": config.get("loaded_at_field"),
            "freshness": freshness,
            "config": {"enabled": True, "tags": config["tags"], "meta": config.get("meta", {}), "freshness": freshness},
        }

    def text(self, description: str, place: Place) -> str:
        """The description of the entry at `place`, with its docs blocks filled in."""
        if lone := _LONE_DOC.fullmatch(description):
            # Most are only this, and a project may have thousands.
            return self._doc(lone[1], place=place / "description")
        if self._is_dbt and has_jinja(description):
            # A name that means nothing prints as nothing, and there is no graph yet for `ref` to look in.
            template = ModelTemplate(description, place / "description", {})
            names = {**self._trees.functions, "doc": self._doc, "ref": str, "source": lambda *names: ".".join(names)}
            return repr(
                written(template.text, Origin("", template.place), names, Manner(is_dbt=True, is_dry=True))
            ).strip()
        return str(self._trees.render(description, place / "description", {"doc": self._doc})).strip()

    def _doc(self, *names: str, place: Place | None = None) -> str:
        if names[-1] not in self._docs:
            raise unknown("docs block", names[-1], self._docs, place)
        return self._docs[names[-1]]

    @cached_property
    def _docs(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for layout in reversed(self._layouts):
            for file, shown, _ in layout.files(layout.settings.docs_paths or layout.settings.resource_paths, ".md"):
                found |= {name: text.strip() for name, text in _DOCS_BLOCK.findall(yaml.read_text(file, shown))}
        return found


def _constraints(written: list[Any]) -> list[dict[str, Any]]:
    usual = {"type": None, "name": None, "expression": None, "warn_unenforced": True, "warn_unsupported": True}
    return [usual | {"to": None, "to_columns": []} | each for each in written if isinstance(each, dict)]


def tests_of(entry: Entry, place: Place) -> Iterator[tuple[Any, Place, ColumnEntry | None]]:
    owners: list[tuple[_Tested, Place, ColumnEntry | None]] = [(entry, place, None)]
    owners += [(column, place / "columns" / index, column) for index, column in enumerate(entry.columns)]
    for owner, spot, column in owners:
        for key in ("tests", "data_tests"):
            yield from ((test, spot / key / index, column) for index, test in enumerate(getattr(owner, key)))
