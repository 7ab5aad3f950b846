"""Reads the files that nodes are made from: models, seeds, tests and their YAML."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NoReturn

from sqlpipe.project import snapshots, unit_tests, yaml
from sqlpipe.project.assembly import assemble
from sqlpipe.project.configs import FolderConfigs
from sqlpipe.project.functions import Vars
from sqlpipe.project.homes import GENERIC, Home
from sqlpipe.project.profiles import Target
from sqlpipe.project.properties import Properties, SourceConfig
from sqlpipe.project.settings import Found
from sqlpipe.project.sql_files import SqlFile
from sqlpipe.project.trees import Trees
from sqlpipe.spec.errors import Place, Problems, unsupported
from sqlpipe.spec.expressions import Origin
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import Kind, ModelConfig, SeedConfig, TestConfig
from sqlpipe.sql import jinja

_PYTHON_REF = re.compile(r"""\bdbt\.ref\(\s*['"](\w+)['"]\s*\)""")


class NodeFiles:
    """The files of the project and its packages, each read once. A graph is made from them for each set of vars."""

    def __init__(
        self,
        homes: Sequence[Home],
        target: Target,
        documents: Mapping[str, list[yaml.Document]],
        trees: Trees,
        variables: Vars,
    ) -> None:
        self.homes, layouts = {home.name: home for home in homes}, [home.layout for home in homes]
        self.layout, self.target, self.trees, self.problems = layouts[0], target, trees, Problems()
        self.unreadable: set[str] = set()
        models = {each.name: each.files(each.settings.model_paths, ".sql", ".py") for each in layouts}
        seeds = {each.name: each.files(each.settings.seed_paths, ".csv") for each in layouts}
        self._stems = {name: {file.stem for file, _, _ in (*models[name], *seeds[name])} for name in self.homes}
        self._uses = Counter(stem for stems in self._stems.values() for stem in stems)
        self.properties = Properties(layouts, documents, trees, self.problems, self._key)
        self.models = [each for home in homes for each in self._sql_files(home, models[home.name], "model")]
        self.seeds = [
            SqlFile(self._key(home.name, file.stem), folders, home, Origin("", Place(name)), str, "seed")
            for home in homes
            for file, name, folders in seeds[home.name]
        ]
        self.tests, self.snapshots, self.analyses = list[SqlFile](), list[SqlFile](), list[SqlFile]()
        for home in homes:
            self._read_others(home)
        configs = partial(FolderConfigs, layouts, trees=trees, variables=variables)
        self.model_configs = configs(("models",), ModelConfig)
        self.seed_configs = configs(("seeds",), SeedConfig)
        self.test_configs = configs(("tests", "data_tests"), TestConfig)
        self.source_configs = configs(("sources",), SourceConfig)
        self.snapshot_configs = configs(("snapshots",), snapshots.SnapshotConfig)
        self.unit_test_configs = configs(("unit_tests",), unit_tests.UnitTestConfig)
        self.seed_configs.check_used(((*seed.folders, seed.name) for seed in self.seeds), self.problems)
        if not self.unreadable and not self.properties.copies:
            self.model_configs.check_used(((*model.folders, model.name) for model in self.models), self.problems)
        self.unit_tests = {each.name: unit_tests.UnitTests(each) for each in layouts}

    def _key(self, package: str, name: str) -> str:
        """A node's name in the graph: its own, unless it is a package's and another has that name too."""
        is_shared = package != self.layout.name and self._uses[name] > 1 and name in self._stems[package]
        return f"{package}.{name}" if is_shared else name

    def home_of(self, place: Place) -> Home:
        """Of an entry in a YAML file."""
        return self.homes[self.properties.packages.get(place.file, self.layout.name)]

    def _read_others(self, home: Home) -> None:
        layout, settings = home.layout, home.layout.settings
        tests = layout.files(settings.test_paths, ".sql")
        singular = [found for found in tests if found[2][:1] not in ((GENERIC,), (unit_tests.FOLDER,))]
        self.tests += self._sql_files(home, singular, "test")
        if layout.is_dbt:
            self.analyses += self._sql_files(home, layout.files(settings.analysis_paths, ".sql"), "analysis")
        for name, folders, text, place in snapshots.texts(layout, self.properties, self.problems):
            self.unreadable.add(name)
            with self.problems.gather():
                self.snapshots.append(SqlFile.of(name, folders, home, text, place, "snapshot"))
                self.unreadable.remove(name)

    def _sql_files(self, home: Home, found: Sequence[Found], kind: Kind) -> Iterator[SqlFile]:
        for file, shown, folders in found:
            name, place = self._key(home.name, file.stem), Place.at(shown, 1)
            name = f"analysis:{file.stem}" if kind == "analysis" else name
            self.unreadable.add(name)
            with self.problems.gather():
                text = yaml.read_text(file, shown)
                if file.suffix == ".py":
                    yield SqlFile(name, folders, home, Origin(text, Place(shown)), partial(_python, text, shown), kind)
                else:
                    yield SqlFile.of(name, folders, home, text, place, kind)
                self.unreadable.remove(name)

    def graph(self, variables: Vars) -> Graph:
        return assemble(self, variables)


def _python(text: str, file: str) -> NoReturn:
    for name in _PYTHON_REF.findall(text):
        jinja.current().names["ref"](name)
    raise unsupported("a Python model", Place(file), "Write it in SQL, or as a pipeline's 'python' activity.")
