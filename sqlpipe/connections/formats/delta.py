"""Delta tables. deltalake keeps the log, and DuckDB reads and writes the Parquet files that it lists."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import DELTA_LOG, NoView, partitioned
from sqlpipe.connections.formats.arrow import rescanned, storable
from sqlpipe.connections.formats.parquet import Parquet
from sqlpipe.connections.session import Query, Session
from sqlpipe.connections.stores.delta_log import LogCopy
from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.once import once
from sqlpipe.sql.values import plain_text

PLAIN_FEATURES = {"timestampNtz"}
"""Those that leave each file's rows to be read as they stand."""


class Delta(Parquet):
    extension = ""
    is_table = True

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        """`files` are all those in the table's folder, of which only the log knows the current ones."""
        assert isinstance(session, DuckDBSession)
        if pattern:
            raise NoView(self.dataset)
        roots = {file.parent.parent for file in files if file.parent.name == DELTA_LOG}
        if len(roots) != 1:
            raise SqlpipeError(f"{self.dataset.label} is not one Delta table: it has {len(roots)} {DELTA_LOG} folders")
        with failures(root := roots.pop()):
            snapshot = Snapshot(session, root, log_copy(session, root))
            if snapshot.is_plain:
                return partitioned.read(session, snapshot.files, snapshot.types)
            if snapshot.copy:
                snapshot.copy.fetch([file for file in files if DELTA_LOG not in file.parts])
            schema = pa.schema(snapshot.table.scan().schema)
            return Query(
                session, rescanned(session, schema, lambda: pa.RecordBatchReader.from_stream(snapshot.table.scan()))
            )

    def storable(self, session: Session, sql: str) -> str:
        assert isinstance(session, DuckDBSession)
        return storable(session, sql)


def log_copy(session: DuckDBSession, root: Path) -> LogCopy | None:
    return LogCopy(root, session.scratch_file()) if isinstance(root, RemotePath) else None


class Snapshot:
    """The latest version of a table."""

    def __init__(self, session: DuckDBSession, root: Path, copy: LogCopy | None) -> None:
        self.session, self.root, self.copy = session, root, copy
        self.table = DeltaTable(copy.here if copy else root)

    @property
    def is_plain(self) -> bool:
        protocol = self.table.protocol()
        return protocol.min_reader_version == 1 or set(protocol.reader_features or ["columnMapping"]) <= PLAIN_FEATURES

    @once
    def types(self) -> dict[str, str]:
        schema = pa.schema(self.table.schema().to_arrow())
        return {column.name: column.type for column in self.session.describe(rescanned(self.session, schema, list))}

    @once
    def files(self) -> dict[Path, partitioned.Values]:
        """Oldest first."""
        actions = pa.table(self.table.get_add_actions())
        if not actions.num_rows:
            return {}
        kept = [name for name in ("path", "partition") if name in actions.schema.names]
        return {
            self._file(unquote(action["path"]).removeprefix("file://")): {
                key: None if value is None else plain_text(value)
                for key, value in (action.get("partition") or {}).items()
            }
            for action in actions.select([*kept, "modification_time"]).sort_by("modification_time").to_pylist()
        }

    def _file(self, name: str) -> Path:
        return self.copy.listed.get(self.root / name, self.root / name) if self.copy else self.root / name


@contextmanager
def failures(root: Path) -> Iterator[None]:
    try:
        yield
    except (DeltaError, OSError) as error:
        raise SqlpipeError(f"Delta: {error}".partition("\n")[0], Place(str(root))) from error
