"""sqlpipe.yml, over dbt_project.yml."""

import os
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from sqlpipe.project import yaml
from sqlpipe.project.locations import DBT_FILE, project_files
from sqlpipe.project.trees import Trees
from sqlpipe.spec.base import Keys, Spec, Text, Texts, fields_by_key
from sqlpipe.spec.errors import Place

_TREES: Keys = ("vars", "models", "seeds", "snapshots", "unit_tests", "tests", "data_tests", "sources", "datasets")
_TREES += ("triggers", "alerts")
_TREES += ("on-run-start", "on-run-end")
Found = tuple[Path, str, tuple[str, ...]]


class Dispatch(Spec):
    macro_namespace: Text
    """The package whose macros are dispatched."""
    search_order: Texts
    """The packages to look in, first to last."""


class ProjectSettings(Spec):
    synonyms: ClassVar[Mapping[str, str]] = {"source-paths": "model-paths", "data-paths": "seed-paths"}
    inert_keys: ClassVar[Keys] = ("version", "config-version", "require-dbt-version", "query-comment")
    inert_keys += ("log-path", "asset-paths", "dbt-cloud", "restrict-access")
    inert_keys += ("analyses", "exposures", "metrics", "semantic-models", "saved-queries")

    name: Text | None = None
    """The project's name: by default, its folder's."""
    profile: Text | None = None
    """Which profile of `profiles.yml` to use. A lone one needs no naming."""
    dialect: Literal["duckdb", "postgres", "tsql", "spark"] | None = None
    """The SQL that models are written in: by default DuckDB's, or in a dbt project the target's."""
    model_paths: Texts = Field(default=("models",), alias="model-paths")
    """The folders of models."""
    seed_paths: Texts = Field(default=("seeds",), alias="seed-paths")
    """The folders of seeds."""
    test_paths: Texts = Field(default=("tests",), alias="test-paths")
    """The folders of tests."""
    macro_paths: Texts = Field(default=("macros",), alias="macro-paths")
    """The folders of macros."""
    snapshot_paths: Texts = Field(default=("snapshots",), alias="snapshot-paths")
    """The folders of snapshots."""
    analysis_paths: Texts = Field(default=("analyses",), alias="analysis-paths")
    """The folders of a dbt project's analyses."""
    pipeline_paths: Texts = Field(default=("pipelines",), alias="pipeline-paths")
    """The folders of pipelines."""
    docs_paths: Texts = Field(default=(), alias="docs-paths")
    """The folders of docs blocks: by default, all of dbt's."""
    packages_path: Text = Field(default="dbt_packages", alias="packages-install-path")
    """Where `deps` installs packages."""
    target_path: Text = Field(default="target", alias="target-path")
    """Where dbt's artifacts go."""
    clean_targets: Texts = Field(default=(), alias="clean-targets")
    """What `clean` removes."""
    dispatch: list[Dispatch] = []
    """Where `adapter.dispatch` looks for a package's macros."""
    quoting: dict[str, bool] = {}
    """Whether `database`, `schema` and `identifier` are quoted."""
    flags: dict[str, Any] = {}
    """What templates read as `flags`."""
    on_run_start: Any = Field(default=None, alias="on-run-start")
    """SQL to run before a build."""
    on_run_end: Any = Field(default=None, alias="on-run-end")
    """SQL to run after a build."""
    vars: dict[str, Any] = {}
    """Values for `var()`, by name."""
    sources: dict[str, Any] = {}
    """Configs of sources, by folder and name."""
    models: dict[str, Any] = {}
    """Configs of models, by folder and name."""
    seeds: dict[str, Any] = {}
    """Configs of seeds, by folder and name."""
    snapshots: dict[str, Any] = {}
    """Configs of snapshots, by folder and name."""
    unit_tests: dict[str, Any] = {}
    """Configs of unit tests, by folder and name."""
    tests: dict[str, Any] = {}
    """Configs of tests, by folder and name."""
    data_tests: dict[str, Any] = {}
    """Another name for `tests`."""
    datasets: dict[str, Any] = {}
    """Datasets by name, for the whole project."""
    alerts: Any = None
    """Whom to tell of any run."""
    triggers: Any = None
    """When `sqlpipe tick` starts which pipelines."""

    @property
    def resource_paths(self) -> tuple[str, ...]:
        """Where dbt looks for YAML and docs blocks."""
        others = (*self.snapshot_paths, *self.analysis_paths, *self.macro_paths, *self.test_paths)
        return (*self.model_paths, *self.seed_paths, *others)


@dataclass(frozen=True)
class Layout:
    """Where a project's files are, and what its project files say."""

    folder: Path
    settings: ProjectSettings
    documents: tuple[yaml.Document, ...]
    """The project files, the one underneath first."""
    prefix: str = ""
    """For a package, the way to it from the project's folder."""

    @property
    def name(self) -> str:
        return self.settings.name or self.folder.name

    @cached_property
    def is_dbt(self) -> bool:
        return any(is_dbt_file(document.place) for document in self.documents)

    @cached_property
    def _ignored(self) -> Callable[[str], bool]:
        if not (file := self.folder / ".dbtignore").is_file():
            return lambda _: False
        from pathspec import GitIgnoreSpec

        return GitIgnoreSpec.from_lines(yaml.read_text(file, file.name).splitlines()).match_file

    def folders_of(self, place: Place) -> tuple[str, ...]:
        """Those that a file is in, below the path for its kind."""
        name = place.file.removeprefix(self.prefix)
        paths = (posixpath.normpath(path) for path in self.settings.resource_paths)
        top = next((path for path in paths if name.startswith(f"{path}/")), name.partition("/")[0])
        return tuple(name.removeprefix(top).split("/")[1:-1])

    def files(self, folders: tuple[str, ...], *suffixes: str) -> list[Found]:
        """Each file with one of these suffixes, its name in the project, and the folders that it is in."""
        found = []
        for folder in dict.fromkeys(folders):
            root = self.folder / folder
            for home, inner, names in os.walk(root, followlinks=True):
                inner[:] = sorted(name for name in inner if not name.startswith("."))
                within = Path(home).relative_to(root).parts
                for name in sorted(name for name in names if name.lower().endswith(suffixes) and name[0] not in ".~#"):
                    if not self._ignored(shown := posixpath.normpath("/".join((folder, *within, name)))):
                        found.append((Path(home, name), self.prefix + shown, within))
        return found


def is_dbt_file(place: Place) -> bool:
    return posixpath.basename(place.file) == DBT_FILE


def load(folder: Path, trees: Trees, prefix: str = "") -> Layout:
    documents = project_files(folder, prefix)
    merged: dict[str, Any] = {}
    known = fields_by_key(ProjectSettings).keys() - _TREES
    for tree, place in documents:
        given = yaml.mapping(tree, place, "the project file")
        given = {key: trees.render(value, place / key) if key in known else value for key, value in given.items()}
        ProjectSettings.parse(given, place, lenient=is_dbt_file(place))
        merged |= given
    return Layout(folder, ProjectSettings.parse(merged, lenient=True), documents, prefix)
