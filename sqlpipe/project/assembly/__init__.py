"""Builds the graph of models, seeds, sources and tests, under one set of vars."""

from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from sqlpipe.project import configs, copies, exposures, hooks, selectors, sources
from sqlpipe.project.assembly import stored, testing
from sqlpipe.project.assembly.draft import Draft
from sqlpipe.project.functions import Vars
from sqlpipe.project.properties import Described, Source
from sqlpipe.project.sql_files import SqlFile, source_name
from sqlpipe.spec.errors import Place
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.tables import Table

if TYPE_CHECKING:
    from sqlpipe.project.nodes import NodeFiles


def assemble(files: "NodeFiles", variables: Vars) -> Graph:
    draft = Draft(files, variables)
    _add_data(draft)
    testing.add_all(draft)
    _add_readers(draft)
    draft.link()
    with draft.problems.gather():
        named = cache(partial(selectors.read, files.layout.folder, files.trees))
        graph = Graph(draft.nodes.values(), files.layout.name, draft.wanted, named, is_dbt=draft.is_dbt)
        graph.notices += dict.fromkeys(draft.notices)
        graph.operations += hooks.operations([*files.homes.values()], files.target.schema, variables, draft.relations)
    draft.problems.refuse()
    return graph


def _add_data(draft: Draft) -> None:
    files = draft.files
    for file in (*files.seeds, *files.models, *files.snapshots):
        with draft.reading(file.place, file.name):
            stored.add(draft, file)
    for tree, place in files.properties.copies:
        with draft.reading(place):
            for node in copies.read(tree, place, files.layout, files.trees, files.target.schema, draft.variables):
                with draft.reading(place):
                    draft.add(node)
    for source, place in files.properties.sources:
        _add_source(draft, source, place)


def _add_source(draft: Draft, source: Source, place: Place) -> None:
    files, home = draft.files, draft.files.home_of(place)
    for index, entry in enumerate(source.tables):
        name, spot = source_name(source.name, entry.name), place / "tables" / index
        with draft.reading(spot):
            if node := sources.read(source, index, place, home, files.source_configs, files.properties, draft.render):
                draft.add(node)
                testing.add_generic(draft, name, Described(entry, spot))
            else:
                draft.disabled.add(name)


def _add_readers(draft: Draft) -> None:
    properties = draft.files.properties
    for tree, place in properties.exposures:
        with draft.reading(place):
            if found := exposures.read(tree, place, draft.render, draft.named, properties.text):
                draft.add(*found)
    for file in draft.files.analyses:
        with draft.reading(file.place):
            _add_analysis(draft, file)


def _add_analysis(draft: Draft, file: SqlFile) -> None:
    this = Table(file.stem, draft.files.target.schema)
    needs = file.needs(draft.variables, this)
    config = configs.merged(needs.settings)
    if str(config.get("enabled")).lower() != "false":
        node = replace(
            file.blank(config=config),
            tags=tuple(config.get("tags", ())),
            folders=("analysis", *file.folders),
            render=draft.renderer(file, this),
            missing_vars=needs.missing_vars,
        )
        draft.add(node, needs.parents)
