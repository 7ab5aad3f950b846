"""The columns that the target's tables and the datasets really have, as far as a quick look can tell."""

from collections.abc import Iterable
from contextlib import suppress

from sqlpipe.connections.pool import Connections
from sqlpipe.connections.reader import Reader
from sqlpipe.report.site.vertices import Vertex
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.errors import SqlpipeError

Tables = dict[tuple[str, str], list[tuple[str, str]]]
Stored = dict[str, list[tuple[str, str]]]
"""For each vertex, its columns' names and types."""
_COLUMNS = (
    "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, DATA_TYPE FROM INFORMATION_SCHEMA.COLUMNS ORDER BY ORDINAL_POSITION"
)
_TARGET_SECONDS, _DATASET_SECONDS = 5, 10


def tables(connections: Connections, control: Control) -> Tables | None:
    """The target's catalogue, or None if it cannot be had at once."""
    if connections.entries[TARGET].type == "spark":
        return None  # It tells of one table at a time.
    try:
        with control.child(lambda _: None, _TARGET_SECONDS) as limited, Reader(connections, limited) as reader:
            rows = reader.session(connections.database(TARGET)).fetch(_COLUMNS)
    except SqlpipeError as error:
        control.notice(connections.secrets.mask(f"the target's own columns and types are left out: {error.message}"))
        return None
    found: Tables = {}
    for schema, table, column, type_name in rows:
        found.setdefault((schema.lower(), table.lower()), []).append((column, type_name))
    return found


def look_up(vertices: Iterable[Vertex], known: Tables, connections: Connections, *, connect: bool) -> Stored:
    """From the catalogue and local files; with `connect`, from datasets on other systems too."""
    found: Stored = {}
    with Control().child(lambda _: None, None if connect else _DATASET_SECONDS) as control:
        for vertex in vertices:
            if vertex.table and (key := (str(vertex.table.schema).lower(), vertex.table.name.lower())) in known:
                found[vertex.id] = known[key]
            elif vertex.dataset and not control.reason:
                with suppress(SqlpipeError), Reader(connections, control) as reader:
                    if connect or _is_local(vertex.dataset, connections):
                        found[vertex.id] = [(each.name, each.type) for each in reader.dataset(vertex.dataset).columns()]
    return found


def _is_local(dataset: Dataset, connections: Connections) -> bool:
    if not dataset.path or "://" in dataset.path.text:
        return False
    entry = connections.entries.get(dataset.connection or "")
    return not entry or (
        entry.type == "files" and not entry.asks_vault and "://" not in entry.settings().get("path", "")
    )
