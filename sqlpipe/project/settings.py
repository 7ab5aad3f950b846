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
from sqlpipe.project.trees import Trees
from sqlpipe.spec.base import Keys, Spec, Text, Texts, fields_by_key
from sqlpipe.spec.errors import Place

DBT_FILE = "dbt_project.yml"
FILE = "sqlpipe.yml"
_TREES: Keys = ("vars", "models", "seeds", "snapshots", "unit_tests", "tests", "data_tests", "sources", "datasets")
_TREES += ("triggers", "alerts")
_TREES += ("on-run-start", "on-run-end")
Found = tuple[Path, str, tuple[str, ...]]


class Dispatch(Spec):
    macro_namespace: Text
    search_order: Texts


class ProjectSettings(Spec):
    synonyms: ClassVar[Mapping[str, str]] = {"source-paths": "model-paths", "data-paths": "seed-paths"}
    inert_keys: ClassVar[Keys] = ("version", "config-version", "require-dbt-version", "query-comment")
    inert_keys += ("log-path", "asset-paths", "dbt-cloud", "restrict-access")
    inert_keys += ("analyses", "exposures", "metrics", "semantic-models", "saved-queries")

    name: Text | None = None
    profile: Text | None = None
    dialect: Literal["duckdb", "postgres", "tsql"] | None = None
    model_paths: Texts = Field(default=("models",), alias="model-paths")
    seed_paths: Texts = Field(default=("seeds",), alias="seed-paths")
    test_paths: Texts = Field(default=("tests",), alias="test-paths")
    macro_paths: Texts = Field(default=("macros",), alias="macro-paths")
    snapshot_paths: Texts = Field(default=("snapshots",), alias="snapshot-paths")
    analysis_paths: Texts = Field(default=("analyses",), alias="analysis-paths")
    pipeline_paths: Texts = Field(default=("pipelines",), alias="pipeline-paths")
    docs_paths: Texts = Field(default=(), alias="docs-paths")
    packages_path: Text = Field(default="dbt_packages", alias="packages-install-path")
    target_path: Text = Field(default="target", alias="target-path")
    clean_targets: Texts = Field(default=(), alias="clean-targets")
    dispatch: list[Dispatch] = []
    quoting: dict[str, bool] = {}
    flags: dict[str, Any] = {}
    on_run_start: Any = Field(default=None, alias="on-run-start")
    on_run_end: Any = Field(default=None, alias="on-run-end")
    vars: dict[str, Any] = {}
    sources: dict[str, Any] = {}
    models: dict[str, Any] = {}
    seeds: dict[str, Any] = {}
    snapshots: dict[str, Any] = {}
    unit_tests: dict[str, Any] = {}
    tests: dict[str, Any] = {}
    data_tests: dict[str, Any] = {}
    datasets: dict[str, Any] = {}
    alerts: Any = None
    triggers: Any = None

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
    documents = tuple(
        yaml.read(folder / name, prefix + name, is_dbt=name == DBT_FILE)
        for name in (DBT_FILE, FILE)
        if (folder / name).is_file()
    )
    merged: dict[str, Any] = {}
    known = fields_by_key(ProjectSettings).keys() - _TREES
    for tree, place in documents:
        given = yaml.mapping(tree, place, "the project file")
        given = {key: trees.render(value, place / key) if key in known else value for key, value in given.items()}
        ProjectSettings.parse(given, place, lenient=is_dbt_file(place))
        merged |= given
    return Layout(folder, ProjectSettings.parse(merged, lenient=True), documents, prefix)
