"""Builds the graph of models, seeds, sources and tests, under one set of vars."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpipe.project import (
    configs,
    contracts,
    copies,
    exposures,
    external_sources,
    generic_tests,
    selectors,
    snapshots,
    unit_tests,
)
from sqlpipe.project.configs import FolderConfigs, Setting
from sqlpipe.project.functions import Vars
from sqlpipe.project.materializations import exact_path, files_of, write_of
from sqlpipe.project.properties import Described, Source, SourceConfig, SourceTable, tests_of
from sqlpipe.project.relations import Relations
from sqlpipe.project.sql_files import SqlFile, ref_name, source_name, template_of
from sqlpipe.spec.datasets import Dataset, FileOptions
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, unknown
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import CopySource, ModelConfig, Node, SeedConfig, StoredConfig, TestConfig
from sqlpipe.spec.tables import Table
from sqlpipe.sql.templates import ModelTemplate

if TYPE_CHECKING:
    from sqlpipe.project.nodes import NodeFiles, Seed


class Assembly:
    def __init__(self, files: "NodeFiles", variables: Vars, dialect: str) -> None:
        self.files, self.variables, self.target = files, variables, files.target
        self.dialect = dialect
        self.problems = Problems(files.problems)
        self.nodes: dict[str, Node] = {}
        self.relations = Relations(self.nodes, dialect, has_views_of_files=self.target.type == "duckdb")
        self.wanted: dict[str, Mapping[str, Place]] = {}
        self.disabled: set[str] = set()
        self.broken = set(files.unreadable)

    def graph(self) -> Graph:
        files = self.files
        makers: list[tuple[str, Place, Callable[[], None]]] = [
            *((seed.name, seed.place, partial(self._seed, seed)) for seed in files.seeds),
            *((model.name, model.place, partial(self._model, model)) for model in files.models),
            *((each.name, each.place, partial(self._snapshot, each)) for each in files.snapshots),
            *(("", place, partial(self._copies, tree, place)) for tree, place in files.properties.copies),
            *(("", place, partial(self._source, source, place)) for source, place in files.properties.sources),
            *(("", each.place, partial(self._tests, name, each)) for name, each in files.properties.described.items()),
            *((test.name, test.place, partial(self._singular_test, test)) for test in files.tests),
            *(("", place, partial(self._unit_test, tree, place)) for tree, place in files.properties.unit_tests),
            *(("", place, partial(self._exposure, tree, place)) for tree, place in files.properties.exposures),
            *(("", each.place, partial(self._analysis, each)) for each in files.analyses),
        ]
        for name, place, make in makers:
            before = len(self.problems)
            with self.problems.gather(place):
                make()
            if len(self.problems) > before:
                self.broken.add(name)
        self._link()
        with self.problems.gather():
            named = cache(partial(selectors.read, files.layout.folder, files.trees))
            graph = Graph(self.nodes.values(), files.layout.name, self.wanted, named, is_dbt=files.layout.is_dbt)
        self.problems.refuse()
        return graph

    def _render(self, tree: Any, place: Place) -> Any:
        return self.files.trees.render(tree, place, {"var": self.variables.var})

    def _add(self, node: Node, parents: Mapping[str, Place] | None = None) -> None:
        if node.name in self.nodes:
            raise SqlpipeError(
                f"the name '{node.name}' is also used by {self.nodes[node.name].place}", node.place, "Rename one."
            )
        if described := self.files.properties.described.get(node.name):
            description = self.files.properties.description(described)
            node = replace(node, description=description, described_in=described.place.file)
            if version := described.version:
                node = replace(node, stem=version.model, version=version.number, version_status=version.status)
        folders = node.folders or tuple(node.place.file.split("/")[1:-1])
        self.nodes[node.name] = replace(node, package=node.package or self.files.layout.name, folders=folders)
        self.wanted[node.name] = parents or {}

    def _link(self) -> None:
        """Gives each node its parents, and drops the tests of disabled models."""
        tables: dict[str, Node] = {}
        for name, node in list(self.nodes.items()):
            wanted = self.wanted[name] = {self.relations.resolve(key): at for key, at in self.wanted[name].items()}
            if node.unit:
                given = {self.relations.resolve(key): rows for key, rows in node.unit.given.items()}
                node = replace(node, unit=replace(node.unit, given=given))
            if node.is_test and self.disabled.intersection(wanted) - self.nodes.keys():
                del self.nodes[name]
                continue
            for parent, place in wanted.items():
                if parent not in self.nodes and parent not in self.broken:
                    self.problems.append(self.relations.missing(parent, place, is_disabled=parent in self.disabled))
            self.nodes[name] = replace(node, parents=tuple(parent for parent in wanted if parent in self.nodes))
            if (
                node.table
                and node.kind != "source"
                and (first := tables.setdefault(node.table.label.lower(), node)) is not node
            ):
                self.problems.add(
                    f"'{name}' and '{first.name}' would both be {node.table.label}", node.place, "Give one an alias."
                )

    def _settings(self, folders: FolderConfigs, path: tuple[str, ...]) -> list[Setting]:
        settings = list(folders.of(path))
        if described := self.files.properties.described.get(path[-1]):
            place = described.place
            settings += configs.settings_of(described.entry.labels | {"tags": list(described.entry.tags)}, place)
            settings += configs.settings_of(self._render(described.entry.config, place / "config"), place / "config")
        return settings

    def _table(self, name: str, kind: str, config: StoredConfig) -> Table:
        """dbt's names, or those of the project's own macros for them."""
        custom, functions = config.custom_schema, self.files.trees.functions
        chosen = {"generate_schema_name": f"{self.target.schema}_{custom.strip()}" if custom else self.target.schema}
        chosen["generate_alias_name"] = config.alias or name
        for macro, given in (("generate_schema_name", custom), ("generate_alias_name", config.alias)):
            if macro in functions:
                call = template_of(f"{{{{ {macro}(given, node) }}}}", macro, functions)
                chosen[macro] = repr(
                    call.evaluate({"given": given, "node": {"name": name, "resource_type": kind}})
                ).strip()
        return Table(chosen["generate_alias_name"], chosen["generate_schema_name"])

    def _seed(self, seed: "Seed") -> None:
        settings = self._settings(self.files.seed_configs, (*seed.folders, seed.name))
        config = configs.combine(SeedConfig, settings, seed.place)
        if not config.enabled:
            self.disabled.add(seed.name)
            return
        stated = config.model_fields_set & FileOptions.model_fields.keys()
        options = {"columns": config.column_types} | {key: getattr(config, key) for key in stated}
        copy = CopySource.parse({"from": Dataset.parse({"path": exact_path(seed.place.file), **options})})
        write = copy.write("replace", allow_empty=True, owns_table=True)
        table = self._table(seed.name, "seed", config)
        node = Node(
            seed.name, "seed", seed.place, config.tags, materialized="table", table=table, write=write, copy=copy
        )
        self._add(replace(node, folders=seed.folders, config=configs.merged(settings)))

    def _model(self, model: SqlFile) -> None:
        needs = model.needs(self.variables, Table(model.name, self.target.schema))
        node = Node(model.name, "model", model.place, missing_vars=needs.missing_vars)
        parents = dict(needs.parents)
        with self.problems.gather(model.place):
            if needs.error:
                raise needs.error
            settings = self._settings(self.files.model_configs, (*model.folders, model.name)) + needs.settings
            place = needs.settings[-1][2] if needs.settings else model.place
            config = configs.combine(ModelConfig, settings, place)
            if not config.enabled:
                self.disabled.add(model.name)
                return
            table = self._table(model.name, "model", config)
            render = partial(model.render, self.variables, table)
            described, dialect = self.files.properties.described.get(model.name), self.dialect
            contract = contracts.read(config, described, dialect, self._render, self._named)
            parents |= dict.fromkeys(contract.parents - {model.name}, place) if contract else {}
            write = write_of(config, needs, place, is_dbt=self.files.layout.is_dbt)
            node = replace(
                node,
                tags=config.tags,
                folders=model.folders,
                config=configs.merged(settings),
                materialized=config.materialized,
                table=None if config.materialized == "ephemeral" else table,
                elsewhere=files_of(model.name, config),
                write=write.model_copy(update={"contract": contract}) if write and contract else write,
                contract=contract,
                render=self.relations.renderer(render),
                local_render=self.relations.renderer(render, is_local=True) if config.engine else None,
                full_refresh=config.full_refresh,
                datasets=tuple(needs.datasets),
            )
        self._add(node, parents)

    def _named(self, call: str, place: Place) -> str:
        """The node that the text of a call, such as `ref('orders')`, names."""
        names = {"ref": ref_name, "source": source_name, "dataset": lambda name, /, **_: f"dataset:{name}"}
        if not (found := re.fullmatch(r"(?s)[\s{]*((?:ref|source|dataset)\s*\(.*\))[\s}]*", call)):
            raise SqlpipeError(f"'{call}' names no model or source", place, "Write it as ref('orders').")
        return str(self.files.trees.render(f"{{{{ {found[1]} }}}}", place, {"var": self.variables.var, **names}))

    def _snapshot(self, file: SqlFile) -> None:
        needs = file.needs(self.variables, Table(file.name, self.target.schema))
        if needs.error:
            raise needs.error
        settings = self._settings(self.files.snapshot_configs, (*file.folders, file.name)) + needs.settings
        if str((written := configs.merged(settings)).get("enabled")).lower() == "false":
            self.disabled.add(file.name)
            return
        config = configs.combine(snapshots.SnapshotConfig, settings, file.place)
        table = self._table(file.name, "snapshot", config)
        table = replace(table, schema=config.target_schema or table.schema)
        node = Node(
            file.name,
            "snapshot",
            file.place,
            config.tags,
            materialized="snapshot",
            table=replace(table, database=config.target_database or table.database),
            write=config.write(),
            render=self.relations.renderer(partial(file.render, self.variables, table)),
            full_refresh=False,
            datasets=tuple(needs.datasets),
            missing_vars=needs.missing_vars,
            folders=file.folders,
            config=written,
        )
        self._add(node, needs.parents)

    def _unit_test(self, tree: Any, place: Place) -> None:
        entry = unit_tests.Entry.parse(tree, place)
        usual = {**self.files.trees.functions, "var": self.variables.var}
        unit = self.files.unit_tests.read(entry, place, self._named, usual, self._render)
        versions = [each for each in self.nodes.values() if each.version and each.stem == entry.model]
        chosen = [each.name for each in versions if not entry.versions or entry.versions.has(each.version)]
        for model in chosen if versions else [entry.model]:
            folders = (*place.file.split("/")[1:-1], entry.model)
            settings = [*self.files.unit_test_configs.of((*folders, entry.name))]
            settings += configs.settings_of(self._render(entry.config, place / "config"), place / "config")
            config = configs.combine(unit_tests.UnitTestConfig, settings, place)
            stem = f"{entry.name}_v{self.nodes[model].version}" if versions else entry.name
            name = f"{model}.{stem}" if stem in self.nodes else stem
            node = Node(name, "unit_test", place, config.tags, unit=unit, folders=folders, stem=entry.name)
            if config.enabled:
                described = replace(node, description=entry.description, config=configs.merged(settings))
                self._add(described, {model: place / "model"})

    def _exposure(self, tree: Any, place: Place) -> None:
        if found := exposures.read(tree, place, self._render, self._named, self.files.properties.text):
            self._add(*found)

    def _analysis(self, file: SqlFile) -> None:
        this = Table(file.name, self.target.schema)
        needs, render = file.needs(self.variables, this), partial(file.render, self.variables, this)
        written = configs.merged(needs.settings)
        node = Node(f"analysis:{file.name}", "analysis", file.place, tuple(written.get("tags", ())), stem=file.name)
        if str(written.get("enabled")).lower() != "false":
            node = replace(node, render=self.relations.renderer(render), missing_vars=needs.missing_vars)
            self._add(replace(node, folders=("analysis", *file.folders), config=written), needs.parents)

    def _copies(self, tree: Any, place: Place) -> None:
        for node in copies.read(tree, place, self.files.layout, self.files.trees, self.target.schema, self.variables):
            with self.problems.gather(place):
                self._add(node)

    def _source(self, source: Source, place: Place) -> None:
        for index, entry in enumerate(source.tables):
            spot, name = place / "tables" / index, source_name(source.name, entry.name)
            parts = [entry.identifier or entry.name, source.source_schema or source.name, source.database]
            settings = [*self._source_settings(source, place), *self._source_settings(entry, spot)]
            config = configs.combine(SourceConfig, settings, spot)
            if not config.enabled:
                self.disabled.add(name)
                continue
            table, tags = Table(*self._render(parts, spot)), config.tags
            columns = {column.name: column.data_type for column in entry.columns if column.data_type}
            written = configs.merged(settings)
            meta = {**self._render(source.meta | entry.meta, spot), **written.get("meta", {}), **written}
            with self.problems.gather(spot):
                location = external_sources.location(entry.name, table, meta) if self.target.type == "duckdb" else None
                self._add(
                    Node(name, "source", spot, tags, table=table, columns=columns, config=written, location=location)
                )
            self._tests(name, Described(entry, spot))

    def _source_settings(self, entry: Source | SourceTable, place: Place) -> list[Setting]:
        config = configs.settings_of(self._render(entry.config, place / "config"), place / "config")
        return [("tags", list(entry.tags), place / "tags"), *config]

    def _tests(self, name: str, described: Described) -> None:
        if (
            not any(name in names for names in (self.nodes, self.disabled, self.broken))
            and not self.files.layout.is_dbt
        ):
            raise unknown("model or seed", name, self.nodes, described.place)
        for tree, place, column in tests_of(described.entry, described.place) if name in self.nodes else ():
            with self.problems.gather(place):
                test = generic_tests.read(tree, place, name, column.sql if column else None, self._render)
                tags = [("tags", list(column.tags), place)] if column else []
                folders = Path(place.file).parts[1:-1]
                settings = [*self.files.test_configs.of((*folders, test.name)), *tags, *test.settings]
                config = configs.combine(TestConfig, settings, place)
                where = self._condition(config.where, settings) if config.where else None
                unique_name = next(each for each in _numbered(test.name) if each not in self.nodes)
                render = self.relations.renderer(
                    lambda relation, test=test, where=where, **_: test.select(where, relation)
                )
                parents = dict.fromkeys(filter(None, (name, test.check.other)), place)
                node = Node(
                    unique_name, "test", place, render=render, config=configs.merged(settings), test_name=test.kind
                )
                self._test(node, config, parents)

    def _condition(self, where: str, settings: list[Setting]) -> SqlText:
        """A test's `where` is SQL as a model is, so a var that a pipeline passes stays a value in it."""
        place = [spot for key, _, spot in settings if key == "where"][-1]
        template = ModelTemplate(where, place, self.files.trees.functions)
        return SqlText(*template.evaluate({"var": self.variables.var}, has_data=bool(self.variables.passed)).parts)

    def _singular_test(self, test: SqlFile) -> None:
        this = Table(test.name, self.target.schema)
        needs = test.needs(self.variables, this)
        if needs.error:
            raise needs.error
        for spot in (spot for key, _, spot in needs.settings if key == "where"):
            raise SqlpipeError("'where' is for a built-in test", spot, "Put the condition in the SELECT.")
        settings = [*self.files.test_configs.of((*test.folders, test.name)), *needs.settings]
        config = configs.combine(TestConfig, settings, test.place)
        render = self.relations.renderer(partial(test.render, self.variables, this))
        node = Node(
            test.name,
            "test",
            test.place,
            render=render,
            config=configs.merged(settings),
            missing_vars=needs.missing_vars,
            datasets=tuple(needs.datasets),
        )
        self._test(node, config, needs.parents)

    def _test(self, node: Node, config: TestConfig, parents: Mapping[str, Place]) -> None:
        if config.enabled:
            self._add(replace(node, tags=config.tags, warns=config.severity == "warn"), parents)


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(2))
