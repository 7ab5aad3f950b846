"""sqlpipe.yml, over dbt_project.yml."""

import os
import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from sqlpipe.project import yaml
from sqlpipe.project.trees import Trees
from sqlpipe.spec.base import Keys, Spec, Text, Texts

DBT_FILE = "dbt_project.yml"
FILE = "sqlpipe.yml"
_TREES = ("vars", "models", "seeds", "snapshots", "unit_tests", "tests", "data_tests", "datasets")


class ProjectSettings(Spec):
    unsupported_keys: ClassVar[Keys] = ("on-run-start", "on-run-end", "quoting", "sources", "triggers")
    inert_keys: ClassVar[Keys] = (
        "version",
        "config-version",
        "require-dbt-version",
        "clean-targets",
        "flags",
        "dispatch",
        "query-comment",
    )
    inert_keys += ("target-path", "log-path", "packages-install-path", "asset-paths", "dbt-cloud")
    inert_keys += (
        "analyses",
        "exposures",
        "metrics",
        "semantic-models",
        "saved-queries",
        "restrict-access",
    )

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
    vars: dict[str, Any] = {}
    models: dict[str, Any] = {}
    seeds: dict[str, Any] = {}
    snapshots: dict[str, Any] = {}
    unit_tests: dict[str, Any] = {}
    tests: dict[str, Any] = {}
    data_tests: dict[str, Any] = {}
    datasets: dict[str, Any] = {}


@dataclass(frozen=True)
class Layout:
    """Where a project's files are, and what its project files say."""

    folder: Path
    settings: ProjectSettings
    documents: tuple[yaml.Document, ...]
    """The project files, the one underneath first."""

    @property
    def name(self) -> str:
        return self.settings.name or self.folder.name

    @property
    def is_dbt(self) -> bool:
        return any(document.place.file == DBT_FILE for document in self.documents)

    def files(self, folders: tuple[str, ...], *suffixes: str) -> list[tuple[Path, str, tuple[str, ...]]]:
        """Each file with one of these suffixes, its name in the project, and the folders that it is in."""
        found = []
        for folder in folders:
            root = self.folder / folder
            for home, inner, names in os.walk(root, followlinks=True):
                inner[:] = sorted(name for name in inner if not name.startswith("."))
                within = Path(home).relative_to(root).parts
                for name in sorted(name for name in names if name.lower().endswith(suffixes) and name[0] not in ".~"):
                    found.append((Path(home, name), posixpath.normpath("/".join((folder, *within, name))), within))
        return found


def load(folder: Path, trees: Trees) -> Layout:
    documents = tuple(yaml.read(folder / name, name) for name in (DBT_FILE, FILE) if (folder / name).is_file())
    merged: dict[str, Any] = {}
    for tree, place in documents:
        given = yaml.mapping(tree, place, "the project file")
        known = {field.alias or name for name, field in ProjectSettings.model_fields.items()}.difference(_TREES)
        given = {key: trees.render(value, place / key) if key in known else value for key, value in given.items()}
        ProjectSettings.parse(given, place)
        merged |= given
    return Layout(folder, ProjectSettings.parse(merged), documents)
