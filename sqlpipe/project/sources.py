"""A table of a source, as a node."""

from dataclasses import replace
from functools import partial

from sqlpipe.project import configs, external_sources
from sqlpipe.project.configs import FolderConfigs, Render, Setting
from sqlpipe.project.homes import Home
from sqlpipe.project.properties import Properties, Source, SourceConfig, SourceTable
from sqlpipe.project.sql_files import source_name
from sqlpipe.project.tables import as_stored
from sqlpipe.spec.errors import Place, Unsupported
from sqlpipe.spec.models import Node
from sqlpipe.spec.tables import Table


def _settings(entry: Source | SourceTable, place: Place, render: Render) -> list[Setting]:
    beside = {"tags": list(entry.tags)} | ({"quoting": entry.quoting} if entry.quoting else {})
    return [*configs.settings_of(beside, place), *configs.rendered(entry.config, place / "config", render)]


def read(
    source: Source, index: int, place: Place, home: Home, folders: FolderConfigs, properties: Properties, render: Render
) -> Node | None:
    """None if it is disabled."""
    entry, spot, naming = source.tables[index], place / "tables" / index, home.naming
    own = (*_settings(source, place, render), *_settings(entry, spot, render))
    settings = folders.around(home.name, (*home.layout.folders_of(place), source.name, entry.name), own)
    config, written = configs.combine(SourceConfig, settings, spot, lenient=naming.is_dbt), configs.merged(settings)
    if not config.enabled:
        return None
    parts = render([entry.identifier or entry.name, source.source_schema or source.name, source.database], spot)
    table = as_stored(Table(*(part and str(part).strip() for part in parts)), written.get("quoting", {}), home)
    node = Node(
        source_name(source.name, entry.name),
        "source",
        spot,
        config.tags,
        table=table,
        columns={column.name: column.data_type for column in entry.columns if column.data_type},
        config=written,
        description=properties.text(entry.description, spot),
        properties=partial(properties.source_facts, source, entry, spot, written),
    )
    if not naming.has_views_of_files:
        return node
    meta = {**render(source.meta | entry.meta, spot), **written.get("meta", {}), **written}
    try:
        return replace(node, location=external_sources.location(entry.name, table, meta))
    except Unsupported as refusal:
        if not naming.is_dbt:
            raise
        refusal.place = spot
        return replace(node, refusal=refusal)
