"""Changes a table's folder through the record beside it, so that readers see all of a statement's files or none."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import cast
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.hive import reading, text
from sqlpipe.adf.hive.storage import data_files
from sqlpipe.adf.hive.tables import Table
from sqlpipe.connections import publishing
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.files import require_kind
from sqlpipe.connections.formats import file_list, partitioned
from sqlpipe.load.state import MAX_REMEMBERED
from sqlpipe.spec.control import Control
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import string

FIRST_FILE = "000000_0"
"""Hive's name for it, by which later activities often read it."""
_APPENDS = "hive_appends"
"""In the record: the files of recent appends, by load."""


class Folder(ExitStack):
    """Locked until its `with` block ends."""

    def __init__(self, path: Path, control: Control) -> None:
        super().__init__()
        require_kind(path, is_folder=True)
        self.path, self._sidecar, self._numbers = path, publishing.sidecar_of(path, is_folder=True), count()
        with ExitStack() as opening:
            opening.enter_context(self._sidecar.locked(control))
            self._staging = opening.enter_context(self._sidecar.staging())
            self.push(opening.pop_all())
        self._record = self._sidecar.read()
        self._earlier: dict[str, list[str]] = self._record.get(_APPENDS, {})
        self._appends: dict[str, list[str]] = {}
        self._moves: dict[Path, Path] = {}
        self._obsolete: set[Path] = set()

    def draft(self) -> Path:
        return self._staging / str(next(self._numbers))

    def clear(self, inner: str = "") -> None:
        self._obsolete.update(data_files(self.path / inner))
        # The checkpoint of another writer does not describe what is here now.
        self._record = {}

    def add(self, load: str, staged: Mapping[Path, str]) -> None:
        """Each draft comes with the name that it should have. What an earlier try of this load added is replaced."""
        self._obsolete.update(self.path / name for name in self._earlier.get(load, ()))
        taken = {*data_files(self.path)} - self._obsolete | {*self._moves.values()}
        for draft, name in staged.items():
            self._moves[draft] = next(each for each in _copies(self.path / name) if each not in taken)
            taken.add(self._moves[draft])
        self._appends[load] = [str(self._moves[draft].relative_to(self.path)) for draft in staged]

    def publish(self) -> None:
        gone = {str(file.relative_to(self.path)) for file in self._obsolete}
        left = [(load, [name for name in names if name not in gone]) for load, names in self._earlier.items()]
        appends = dict([each for each in (*left, *self._appends.items()) if each[1]][-MAX_REMEMBERED:])
        obsolete = sorted(self._obsolete - {*self._moves.values()})
        self._sidecar.publish(self._record | {_APPENDS: appends}, self._moves, obsolete)


def _copies(file: Path) -> Iterator[Path]:
    yield file
    yield from (file.with_name(f"{file.stem}_copy_{number}{file.suffix}") for number in count(1))


def stage(
    session: DuckDBSession, table: Table, source: str, values: list[Value], fixed: list[str | None], folder: Folder
) -> tuple[dict[Path, str], int]:
    """Writes drafts, and gives the partition of each and the number of rows.

    `values` are the table's columns, and then those of its keys that are not `fixed`.
    """
    columns, keys = values[: len(table.columns)], values[len(table.columns) :]
    is_text = table.layout.format == "text"
    if is_text:
        listed = [f"{text.line(columns, table.layout).sql} AS line"]
    else:
        listed = [f"{value.sql} AS {quote(name)}" for name, value in zip(table.columns, columns, strict=True)]
    # With a letter before it, no value is one that DuckDB's folders spell in a way of their own.
    listed += [f"concat('v', {cast(each, types.STRING).sql}) AS _sqlpipe_key{i}" for i, each in enumerate(keys)]
    sql, draft = f"SELECT {', '.join(listed)} FROM {source}", folder.draft()
    options = "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''" if is_text else "FORMAT parquet"
    if not keys and not is_text:
        return {draft: table.partition_name(fixed)}, reading.format_of(table).write(session, sql, draft)
    if not keys:
        return {draft: table.partition_name(fixed)}, session.execute(
            f"COPY ({sql}) TO {string(str(draft))} ({options})"
        )
    options += f", FILE_EXTENSION 'staged', PARTITION_BY ({', '.join(f'_sqlpipe_key{i}' for i in range(len(keys)))})"
    rows = session.execute(f"COPY ({sql}) TO {string(str(draft))} ({options})")
    staged = {}
    for file in sorted(draft.rglob("*.staged")):
        found = [str(value)[1:] for value in partitioned.values_in(file.parent.relative_to(draft)).values()]
        if table.layout.format == "orc":
            rows_there = f"FROM read_parquet({file_list([file])}, hive_partitioning = false)"
            reading.format_of(table).write(session, rows_there, file.with_suffix(".converted"))
        staged[file.with_suffix(".converted") if table.layout.format == "orc" else file] = table.partition_name(
            [*fixed, *found]
        )
    return staged, rows
