"""The columns that the target's tables and the datasets really have, as far as a quick look can tell."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from sqlpipe.connections.pool import Connections
from sqlpipe.connections.reader import Reader
from sqlpipe.report.site.vertices import Vertex
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.errors import SqlpipeError

Stored = dict[str, list[tuple[str, str]]]
"""For each vertex, its columns' names and types."""
_COLUMNS = (
    "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, DATA_TYPE FROM INFORMATION_SCHEMA.COLUMNS ORDER BY ORDINAL_POSITION"
)
_TARGET_SECONDS, _DATASET_SECONDS = 5, 10


def look_up(vertices: Iterable[Vertex], connections: Connections, control: Control, *, connect: bool) -> Stored:
    """Reads the target's catalogue and local files; with `connect`, datasets on other systems too."""
    vertices = list(vertices)
    found = _tables([vertex for vertex in vertices if vertex.table], connections, control)
    with _reading(connections, control, None if connect else _DATASET_SECONDS) as reader:
        for vertex in vertices:
            if vertex.dataset and vertex.id not in found and not reader.control.reason:
                with suppress(SqlpipeError), Reader(connections, reader.control) as own:
                    if connect or _is_local(vertex.dataset, connections):
                        found[vertex.id] = [(each.name, each.type) for each in own.dataset(vertex.dataset).columns()]
    return found


@contextmanager
def _reading(connections: Connections, control: Control, seconds: float | None) -> Iterator[Reader]:
    with control.child(lambda _: None, seconds) as limited, Reader(connections, limited) as reader:
        yield reader


def _tables(vertices: list[Vertex], connections: Connections, control: Control) -> Stored:
    tables: dict[tuple[str, str], list[tuple[str, str]]] = {}
    try:
        with _reading(connections, control, _TARGET_SECONDS) as reader:
            rows = reader.session(connections.database(TARGET)).fetch(_COLUMNS) if vertices else []
    except SqlpipeError as error:
        control.notice(connections.secrets.mask(f"the target's own columns and types are left out: {error.message}"))
        return {}
    finally:
        connections.release()
    for schema, table, column, type_name in rows:
        tables.setdefault((schema.lower(), table.lower()), []).append((column, type_name))
    keys = {each.id: (str(each.table.schema).lower(), each.table.name.lower()) for each in vertices if each.table}
    return {vertex_id: tables[key] for vertex_id, key in keys.items() if key in tables}


def _is_local(dataset: Dataset, connections: Connections) -> bool:
    return bool(dataset.path) and "://" not in f"{connections.files(dataset.connection).address}{dataset.path}"
