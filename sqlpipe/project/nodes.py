"""Reads the files that nodes are made from: models, seeds, tests and their YAML."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlpipe.project import snapshots, unit_tests, yaml
from sqlpipe.project.assembly import Assembly
from sqlpipe.project.configs import FolderConfigs
from sqlpipe.project.datasets import Datasets
from sqlpipe.project.functions import Vars
from sqlpipe.project.profiles import Target
from sqlpipe.project.properties import Properties
from sqlpipe.project.settings import Layout
from sqlpipe.project.sql_files import SqlFile, template_of
from sqlpipe.project.trees import Trees
from sqlpipe.spec.errors import Place, Problems, unsupported
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import ModelConfig, SeedConfig, TestConfig
from sqlpipe.sql.templates import ModelTemplate


@dataclass(frozen=True)
class Seed:
    name: str
    folders: tuple[str, ...]
    place: Place


class NodeFiles:
    """The files, each read once. A graph is made from them for each set of vars."""

    def __init__(
        self,
        layout: Layout,
        target: Target,
        documents: list[yaml.Document],
        trees: Trees,
        datasets: Callable[[], Datasets],
    ) -> None:
        self.layout, self.target, self.trees, self.problems = layout, target, trees, Problems()
        settings = layout.settings
        self.unreadable: set[str] = set()
        self.models = list(self._sql_files(settings.model_paths, datasets))
        self.tests = list(self._sql_files(settings.test_paths, datasets, unit_tests.FOLDER))
        self.seeds = [
            Seed(file.stem, folders, Place(name)) for file, name, folders in layout.files(settings.seed_paths, ".csv")
        ]
        self.properties = Properties(layout, documents, trees, self.problems)
        self.model_configs = FolderConfigs(layout, ("models",), ModelConfig, trees)
        self.seed_configs = FolderConfigs(layout, ("seeds",), SeedConfig, trees)
        self.test_configs = FolderConfigs(layout, ("tests", "data_tests"), TestConfig, trees)
        self.seed_configs.check_used(((*seed.folders, seed.name) for seed in self.seeds), self.problems)
        if not self.unreadable and not self.properties.copies:
            self.model_configs.check_used(((*model.folders, model.name) for model in self.models), self.problems)
        python = layout.files(settings.model_paths, ".py")
        self.problems.extend(unsupported("a Python model", Place(name)) for _, name, _ in python)
        self.snapshots = list(self._snapshots(datasets))
        self.snapshot_configs = FolderConfigs(layout, ("snapshots",), snapshots.SnapshotConfig, trees)
        self.unit_test_configs = FolderConfigs(layout, ("unit_tests",), unit_tests.UnitTestConfig, trees)
        self.unit_tests = unit_tests.UnitTests(layout)
        self.analyses = list(self._sql_files(settings.analysis_paths, datasets)) if layout.is_dbt else []

    def _snapshots(self, datasets: Callable[[], Datasets]) -> Iterator[SqlFile]:
        for name, folders, text, place in snapshots.texts(self.layout, self.properties, self.problems):
            self.unreadable.add(name)
            with self.problems.gather():
                yield SqlFile(name, folders, ModelTemplate(text, place, self.trees.functions), datasets)
                self.unreadable.remove(name)

    def _sql_files(self, paths: tuple[str, ...], datasets: Callable[[], Datasets], but: str = "") -> Iterator[SqlFile]:
        for file, name, folders in self.layout.files(paths, ".sql"):
            if folders[:1] == (but,):
                continue
            self.unreadable.add(file.stem)
            with self.problems.gather():
                yield SqlFile(
                    file.stem, folders, template_of(yaml.read_text(file, name), name, self.trees.functions), datasets
                )
                self.unreadable.remove(file.stem)

    def graph(self, variables: Vars, dialect: str) -> Graph:
        return Assembly(self, variables, dialect).graph()
