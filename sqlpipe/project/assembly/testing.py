"""Generic, singular and unit tests, as nodes."""

from dataclasses import replace
from typing import Any

from sqlpipe.dbt.internals import refuse_replaced
from sqlpipe.project import configs, generic_tests, unit_tests
from sqlpipe.project.assembly.draft import Draft, refused
from sqlpipe.project.configs import Setting
from sqlpipe.project.properties import ColumnEntry, Described, tests_of
from sqlpipe.project.sql_files import SqlFile
from sqlpipe.spec.errors import Place, SqlpipeError, Unsupported, unknown
from sqlpipe.spec.expressions import Origin
from sqlpipe.spec.models import Node, TestConfig
from sqlpipe.spec.tables import Table, free_name


def add_all(draft: Draft) -> None:
    """Call it once the models are there."""
    files, versioned = draft.files, [node for node in draft.nodes.values() if node.version]
    for name, described in files.properties.described.items():
        with draft.reading(described.place):
            add_generic(draft, name, described)
    for file in files.tests:
        with draft.reading(file.place, file.name):
            _add_singular(draft, file)
    for tree, place in files.properties.unit_tests:
        with draft.reading(place):
            _add_unit(draft, unit_tests.Entry.parse(tree, place), place, versioned)


def add_generic(draft: Draft, name: str, described: Described) -> None:
    if name not in draft.nodes:
        if draft.is_dbt or name in draft.disabled or name in draft.broken:
            return
        raise unknown("model or seed", name, draft.nodes, described.place)
    home, model = draft.files.home_of(described.place), draft.nodes[name]
    for tree, place, column in tests_of(described.entry, described.place):
        with draft.problems.gather(place):
            test = generic_tests.read(
                tree, place, model, column.sql if column else None, draft.render, is_dbt=draft.is_dbt
            )
            folders = home.layout.folders_of(place)
            file = SqlFile(free_name(test.name, draft.nodes), folders, home, Origin("", place), test.write, "test")
            about = {
                "stem": test.name,
                "test_name": test.kind,
                "tested": name,
                "test_arguments": test.arguments,
                "description": test.description,
            }
            _add(draft, file, [("tags", _tags_of(column, place), place), *test.settings], about)


def _tags_of(column: ColumnEntry | None, place: Place) -> list[str]:
    return [*column.tags, *configs.merged(configs.settings_of(column.config, place)).get("tags", ())] if column else []


def _add_singular(draft: Draft, file: SqlFile) -> None:
    if draft.is_dbt and file.name in draft.nodes:
        file = SqlFile.of(
            free_name(file.name, draft.nodes), file.folders, file.home, file.origin.text, file.place, "test"
        )
    entry, place = draft.files.properties.tests.get(file.stem, ({}, file.place))
    _add(draft, file, configs.rendered(entry, place / "config", draft.render), {})


def _add(draft: Draft, file: SqlFile, given: list[Setting], about: dict[str, Any]) -> None:
    """A generic test's YAML wins over its macro's `config()`, and a singular test's `config()` over its YAML."""
    node = replace(file.blank(), **about)
    this = Table(node.short_name, draft.files.target.schema)
    needs = file.needs(draft.variables, this)
    own = (*needs.settings, *given) if node.test_name else (*given, *needs.settings)
    settings = draft.files.test_configs.around(file.home.name, (*file.folders, node.short_name), own)
    if not configs.is_enabled(settings, file.place):
        return
    if needs.error and not draft.is_dbt:
        raise needs.error
    if not (about or draft.is_dbt) and (filters := [spot for key, _, spot in needs.settings if key == "where"]):
        raise SqlpipeError("'where' is for a generic test", filters[0], "Put the condition in the SELECT.")
    config = configs.combine(TestConfig, settings, file.place, lenient=draft.is_dbt)
    node = replace(node, config=configs.merged(settings), tags=config.tags, warns=config.severity == "warn")
    node = replace(
        node,
        render=draft.renderer(file, this),
        judging=generic_tests.judging(node, config, file.home, draft.variables),
        missing_vars=needs.missing_vars,
        datasets=tuple(needs.datasets),
        macros=tuple(needs.macros),
    )
    try:
        refuse_replaced("test", file.home.macros, file.place)
    except Unsupported as refusal:
        node = refused(node, refusal)
    draft.add(node, needs.parents)


def _add_unit(draft: Draft, entry: unit_tests.Entry, place: Place, versioned: list[Node]) -> None:
    files, home = draft.files, draft.files.home_of(place)
    usual = home.names({"var": draft.variables.within(home.name).var})
    unit = files.unit_tests[home.name].read(entry, place, draft.named, usual, draft.render)
    versions = [each for each in versioned if each.stem == entry.model]
    chosen = [each.name for each in versions if not entry.versions or entry.versions.has(each.version)]
    for model in chosen if versions else [entry.model]:
        folders = (*home.layout.folders_of(place), entry.model)
        own = configs.rendered(entry.config, place / "config", draft.render)
        settings = files.unit_test_configs.around(home.name, (*folders, entry.name), own)
        config = configs.combine(unit_tests.UnitTestConfig, settings, place, lenient=draft.is_dbt)
        stem = f"{entry.name}_v{draft.nodes[model].version}" if versions else entry.name
        name = f"{model}.{stem}" if stem in draft.nodes else stem
        node = Node(name, "unit_test", place, config.tags, unit=unit, folders=folders, stem=entry.name)
        if config.enabled:
            node = replace(node, description=entry.description, config=configs.merged(settings))
            draft.add(node, {model: place / "model"})
