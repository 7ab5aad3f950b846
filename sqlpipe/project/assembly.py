"""Builds the graph of models, seeds, sources and tests, under one set of vars."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import count
from typing import TYPE_CHECKING, Any, NoReturn

from sqlpipe.dbt.internals import refuse_replaced
from sqlpipe.project import (
    configs,
    contracts,
    copies,
    exposures,
    footprints,
    generic_tests,
    hooks,
    selectors,
    snapshots,
    sources,
    unit_tests,
)
from sqlpipe.project.configs import FolderConfigs, Setting
from sqlpipe.project.functions import Vars
from sqlpipe.project.materializations import files_of, seed_of, usable, write_of
from sqlpipe.project.properties import Described, Source, tests_of
from sqlpipe.project.relations import Relations, missing
from sqlpipe.project.sql_files import Needs, SqlFile, ref_name, source_name
from sqlpipe.project.tables import as_stored, table_of
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, Unsupported, nearest, unknown, unsupported
from sqlpipe.spec.expressions import Origin
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import ModelConfig, Node, SeedConfig, StoredConfig, TestConfig
from sqlpipe.spec.tables import Table

if TYPE_CHECKING:
    from sqlpipe.project.nodes import NodeFiles


class Assembly:
    def __init__(self, files: "NodeFiles", variables: Vars) -> None:
        self.files, self.variables, self.target = files, variables, files.target
        self.naming, self.is_dbt = files.homes[files.layout.name].naming, files.layout.is_dbt
        self.problems = Problems(files.problems)
        self.nodes: dict[str, Node] = {}
        self.relations = Relations(self.nodes, self.naming)
        self.wanted: dict[str, Mapping[str, Place]] = {}
        self.disabled: set[str] = set()
        self.notices: list[str] = []
        self.broken = set(files.unreadable)

    def graph(self) -> Graph:
        files = self.files
        makers: list[tuple[str, Place, Callable[[], None]]] = [
            *(
                (seed.name, seed.place, partial(self._stored, seed, files.seed_configs, self._seed))
                for seed in files.seeds
            ),
            *(
                (model.name, model.place, partial(self._stored, model, files.model_configs, self._model))
                for model in files.models
            ),
            *(
                (each.name, each.place, partial(self._stored, each, files.snapshot_configs, self._snapshot))
                for each in files.snapshots
            ),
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
            graph = Graph(self.nodes.values(), files.layout.name, self.wanted, named, is_dbt=self.is_dbt)
            graph.notices += dict.fromkeys(self.notices)
            graph.operations += hooks.operations(
                [*files.homes.values()], self.target.schema, self.variables, self.relations
            )
        self.problems.refuse()
        return graph

    def _render(self, tree: Any, place: Place) -> Any:
        return self.files.trees.render(tree, place, {"var": self.variables.within(self.files.home_of(place).name).var})

    def _add(self, node: Node, parents: Mapping[str, Place] | None = None) -> None:
        if node.name in self.nodes:
            raise SqlpipeError(
                f"the name '{node.name}' is also used by {self.nodes[node.name].place}", node.place, "Rename one."
            )
        if not node.is_test and (described := self.files.properties.described.get(node.name)):
            description = self.files.properties.description(described)
            node = replace(
                node,
                description=description,
                described_in=described.place.file,
                properties=partial(self.files.properties.facts, described),
            )
            if version := described.version:
                node = replace(node, stem=version.model, version=version.number, version_status=version.status)
        if not node.package:
            home = self.files.home_of(node.place)
            node = replace(
                node,
                package=home.name,
                prefix=home.layout.prefix,
                folders=node.folders or home.layout.folders_of(node.place),
            )
        self.nodes[node.name] = node
        self.wanted[node.name] = parents or {}

    def _link(self) -> None:
        """Gives each node its parents, and drops the tests of disabled models."""
        tables: dict[str, Node] = {}
        for name, node in list(self.nodes.items()):
            resolve = partial(self.relations.resolve, package=node.package)
            wanted = self.wanted[name] = {resolve(key): at for key, at in self.wanted[name].items()}
            if node.unit:
                given = {resolve(key): rows for key, rows in node.unit.given.items()}
                node = replace(node, unit=replace(node.unit, given=given))
            absent = [parent for parent in wanted if parent not in self.nodes and parent not in self.broken]
            # dbt only warns of a test that names what is not there.
            if node.is_test and absent and (self.is_dbt or self.disabled.intersection(absent)):
                self.notices += (
                    f"{wanted[each]}: a test is left out, since there is no '{each.removeprefix('source:')}'"
                    for each in set(absent) - self.disabled
                )
                del self.nodes[name]
                continue
            for parent in absent:
                disabled = SqlpipeError(f"'{parent}' is disabled", wanted[parent], "Enable it, or disable this too.")
                self.problems.append(
                    disabled if parent in self.disabled else missing(parent, self.nodes, wanted[parent])
                )
            self.nodes[name] = replace(node, parents=tuple(parent for parent in wanted if parent in self.nodes))
            if (
                node.table
                and node.kind != "source"
                and (first := tables.setdefault(node.table.label.lower(), node)) is not node
            ):
                self.problems.add(
                    f"'{name}' and '{first.name}' would both be {node.table.label}", node.place, "Give one an alias."
                )

    def _settings(self, folders: FolderConfigs, file: SqlFile, own: Sequence[Setting] = ()) -> list[Setting]:
        settings: list[Setting] = []
        if described := self.files.properties.described.get(file.name):
            place = described.place
            settings += configs.settings_of(described.entry.labels | {"tags": list(described.entry.tags)}, place)
            settings += configs.rendered(described.entry.config, place / "config", self._render)
        return folders.around(file.home.name, (*file.folders, file.stem), (*settings, *own))

    def _stored(self, file: SqlFile, folders: FolderConfigs, make: Callable[..., Node]) -> None:
        """Adds a model, seed or snapshot. In a dbt project, one that asks for what is not supported fails alone."""
        this = Table(file.stem, self.target.schema)
        needs = Needs() if file.kind == "seed" else file.needs(self.variables, this)
        settings, parents = self._settings(folders, file, needs.settings), dict(needs.parents)
        place = needs.settings[-1][2] if needs.settings else file.place
        if not configs.is_enabled(settings, place):
            self.disabled.add(file.stem)
            return
        node = replace(
            file.blank(this, configs.merged(settings)),
            datasets=tuple(needs.datasets),
            missing_vars=needs.missing_vars,
            macros=tuple(needs.macros),
        )
        found = Problems()
        with found.gather(file.place):
            shared = configs.combine(StoredConfig, settings, place, lenient=True)
            node = replace(node, tags=shared.tags, table=table_of(node, shared, file.home, self.variables))
            if needs.error:
                raise needs.error
            kind = node.config.get("materialized", "view") if file.kind == "model" else file.kind
            refuse_replaced(str(kind), file.home.macros, place)
            node = make(file, node, settings, needs, parents)
            node = self._with_hooks(file, node, settings, parents)
        if found and all(isinstance(problem, Unsupported) for problem in found):
            node = replace(_refused(node, found[0]), materialized="view")
        else:
            self.problems += found
        self._add(node, parents)

    def _with_hooks(self, file: SqlFile, node: Node, settings: list[Setting], parents: dict[str, Place]) -> Node:
        if node.table is None or node.config.keys().isdisjoint(hooks.KEYS):
            return node
        written, needed = hooks.read(file, node.table, settings, self.variables, self.relations)
        parents |= {name: place for name, place in needed.items() if name not in (file.name, file.stem)}
        properties, described = self.files.properties, self.files.properties.described.get(file.name)
        texts = properties.texts(described) if described else {}
        said = repr([*map(node.config.get, hooks.KEYS), node.config.get("persist_docs") and texts])
        node = replace(node, hook_footprint=footprints.of(said, file.home, self.variables))
        return replace(node, hooks=(*written, *hooks.finishing(node, texts, self.target.dialect)))

    def _seed(self, file: SqlFile, node: Node, settings: list[Setting], *_: object) -> Node:
        config = configs.combine(SeedConfig, settings, file.place, lenient=self.is_dbt)
        copy = seed_of(file.place, config, file.home)
        write = copy.write("replace", allow_empty=True, owns_table=True)
        return replace(node, materialized="table", write=write, copy=copy)

    def _model(
        self, file: SqlFile, node: Node, settings: list[Setting], needs: Needs, parents: dict[str, Place]
    ) -> Node:
        place = needs.settings[-1][2] if needs.settings else file.place
        config = configs.combine(ModelConfig, usable(settings, file.home), place, lenient=self.is_dbt)
        assert node.table is not None
        render = partial(file.render, self.variables, node.table)
        self.notices += configs.slips(ModelConfig, settings)
        described = self.files.properties.described.get(file.name)
        contract = contracts.read(config, described, self.naming.dialect, self._render, self._named)
        parents |= dict.fromkeys(contract.parents - {file.name}, place) if contract else {}
        write = write_of(config, needs, place, is_dbt=self.is_dbt)
        has_branches = config.materialized == "incremental" and needs.asks_if_incremental
        return replace(
            node,
            materialized=config.materialized,
            table=None if config.materialized == "ephemeral" else node.table,
            elsewhere=files_of(node.table.name if self.is_dbt else file.name, config, self.target.external_root),
            write=write.model_copy(update={"contract": contract}) if write and contract else write,
            contract=contract,
            render=self.relations.renderer(render),
            local_render=self.relations.renderer(render, is_local=True) if config.engine else None,
            full_refresh=config.full_refresh,
            increment_footprint=footprints.of(node.code, file.home, self.variables) if has_branches else None,
        )

    def _named(self, call: str, place: Place) -> str:
        """The node that the text of a call, such as `ref('orders')`, names."""
        names = {"ref": ref_name, "source": source_name, "dataset": lambda name, /, **_: f"dataset:{name}"}
        if not (found := re.fullmatch(r"(?s)[\s{]*((?:ref|source|dataset)\s*\(.*\))[\s}]*", call)):
            raise SqlpipeError(f"'{call}' names no model or source", place, "Write it as ref('orders').")
        return str(
            self.files.trees.render(
                f"{{{{ {found[1]} }}}}",
                place,
                {"var": self.variables.within(self.files.home_of(place).name).var, **names},
            )
        )

    def _snapshot(self, file: SqlFile, node: Node, settings: list[Setting], *_: object) -> Node:
        if self.is_dbt and (strategy := node.config.get("strategy")) not in (None, *snapshots.STRATEGIES):
            raise unsupported(
                f"the snapshot strategy '{strategy}'", file.place, nearest(strategy, snapshots.STRATEGIES)
            )
        config = configs.combine(snapshots.SnapshotConfig, settings, file.place, lenient=self.is_dbt)
        assert node.table is not None
        moved = Table(
            node.table.name, config.target_schema or node.table.schema, config.target_database or node.table.database
        )
        table = as_stored(moved, {}, file.home)
        render = self.relations.renderer(partial(file.render, self.variables, table))
        return replace(
            node, materialized="snapshot", table=table, write=config.write(), render=render, full_refresh=False
        )

    @cached_property
    def _versioned(self) -> list[Node]:
        """Asked for only once every model has been added."""
        return [node for node in self.nodes.values() if node.version]

    def _unit_test(self, tree: Any, place: Place) -> None:
        entry, home = unit_tests.Entry.parse(tree, place), self.files.home_of(place)
        usual = home.names({"var": self.variables.within(home.name).var})
        unit = self.files.unit_tests[home.name].read(entry, place, self._named, usual, self._render)
        versions = [each for each in self._versioned if each.stem == entry.model]
        chosen = [each.name for each in versions if not entry.versions or entry.versions.has(each.version)]
        for model in chosen if versions else [entry.model]:
            folders = (*home.layout.folders_of(place), entry.model)
            own = configs.rendered(entry.config, place / "config", self._render)
            settings = self.files.unit_test_configs.around(home.name, (*folders, entry.name), own)
            config = configs.combine(unit_tests.UnitTestConfig, settings, place, lenient=self.is_dbt)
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
        this = Table(file.stem, self.target.schema)
        needs, render = file.needs(self.variables, this), partial(file.render, self.variables, this)
        written = configs.merged(needs.settings)
        node = replace(file.blank(), tags=tuple(written.get("tags", ())))
        if str(written.get("enabled")).lower() != "false":
            node = replace(node, render=self.relations.renderer(render), missing_vars=needs.missing_vars)
            self._add(replace(node, folders=("analysis", *file.folders), config=written), needs.parents)

    def _copies(self, tree: Any, place: Place) -> None:
        for node in copies.read(tree, place, self.files.layout, self.files.trees, self.target.schema, self.variables):
            with self.problems.gather(place):
                self._add(node)

    def _source(self, source: Source, place: Place) -> None:
        files = self.files
        for index, entry in enumerate(source.tables):
            name, spot = source_name(source.name, entry.name), place / "tables" / index
            with self.problems.gather(spot):
                if node := sources.read(
                    source, index, place, files.home_of(place), files.source_configs, files.properties, self._render
                ):
                    self._add(node)
                    self._tests(name, Described(entry, spot))
                else:
                    self.disabled.add(name)

    def _tests(self, name: str, described: Described) -> None:
        if (
            not any(name in names for names in (self.nodes, self.disabled, self.broken))
            and not self.files.layout.is_dbt
        ):
            raise unknown("model or seed", name, self.nodes, described.place)
        if name not in self.nodes:
            return
        home = self.files.home_of(described.place)
        for tree, place, column in tests_of(described.entry, described.place):
            with self.problems.gather(place):
                test = generic_tests.read(
                    tree, place, self.nodes[name], column.sql if column else None, self._render, is_dbt=self.is_dbt
                )
                tags = (
                    [*column.tags, *configs.merged(configs.settings_of(column.config, place)).get("tags", ())]
                    if column
                    else []
                )
                file = SqlFile(
                    self._free(test.name), home.layout.folders_of(place), home, Origin("", place), test.write, "test"
                )
                about = {
                    "stem": test.name,
                    "test_name": test.kind,
                    "tested": name,
                    "test_arguments": test.arguments,
                    "description": test.description,
                }
                self._test(file, [("tags", tags, place), *test.settings], about)

    def _free(self, name: str) -> str:
        return next(each for each in _numbered(name) if each not in self.nodes)

    def _singular_test(self, file: SqlFile) -> None:
        if self.is_dbt and file.name in self.nodes:
            file = SqlFile.of(self._free(file.name), file.folders, file.home, file.origin.text, file.place, "test")
        entry, place = self.files.properties.tests.get(file.stem, ({}, file.place))
        self._test(file, configs.rendered(entry, place / "config", self._render), {})

    def _test(self, file: SqlFile, given: list[Setting], about: dict[str, Any]) -> None:
        """A generic test's YAML wins over its macro's `config()`, and a singular test's `config()` over its YAML."""
        node = replace(file.blank(), **about)
        this = Table(node.short_name, self.target.schema)
        needs = file.needs(self.variables, this)
        own = (*needs.settings, *given) if node.test_name else (*given, *needs.settings)
        settings = self.files.test_configs.around(file.home.name, (*file.folders, node.short_name), own)
        if not configs.is_enabled(settings, file.place):
            return
        if needs.error and not self.is_dbt:
            raise needs.error
        for spot in (spot for key, _, spot in needs.settings if key == "where" and not (about or self.is_dbt)):
            raise SqlpipeError("'where' is for a generic test", spot, "Put the condition in the SELECT.")
        config = configs.combine(TestConfig, settings, file.place, lenient=self.is_dbt)
        node = replace(node, config=configs.merged(settings), tags=config.tags, warns=config.severity == "warn")
        node = replace(
            node,
            render=self.relations.renderer(partial(file.render, self.variables, this)),
            judging=generic_tests.judging(node, config, file.home, self.variables),
            missing_vars=needs.missing_vars,
            datasets=tuple(needs.datasets),
            macros=tuple(needs.macros),
        )
        try:
            refuse_replaced("test", file.home.macros, file.place)
        except Unsupported as refusal:
            node = _refused(node, refusal)
        self._add(node, needs.parents)


def _refused(node: Node, refusal: SqlpipeError) -> Node:
    def refuse(**_: object) -> NoReturn:
        raise refusal

    return replace(node, refusal=refusal, render=refuse, write=None, copy=None, elsewhere=None)


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(2))
