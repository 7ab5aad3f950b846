"""What one statement on DuckDB does to files. All of it is staged before any of it is published."""

from collections.abc import Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from sqlpipe.adf.dataflow.expressions.terms import null
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.hive import writing
from sqlpipe.adf.hive.expressions import Rows
from sqlpipe.adf.hive.storage import Storage
from sqlpipe.adf.hive.tables import Table
from sqlpipe.adf.hive.text import stored_as
from sqlpipe.connections import moving
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.load.state import digest
from sqlpipe.spec.errors import nearest


class Changes(ExitStack):
    def __init__(self, storage: Storage, session: DuckDBSession, load: str) -> None:
        super().__init__()
        self._storage, self._session = storage, session
        self._loads = (digest(load, str(number)) for number in count())
        self._folders: dict[str, writing.Folder] = {}
        self.rows = 0

    def _folder(self, location: str) -> writing.Folder:
        if location not in self._folders:
            folder = writing.Folder(self._storage.path(location), self._session.control)
            self._folders[location] = self.enter_context(folder)
        return self._folders[location]

    def _inner(self, table: Table, partition: str) -> str:
        """A partition's folder, from its table's."""
        location = table.partitions.setdefault(partition, f"{table.location}/{partition}") if partition else ""
        if location and not f"{location}/".startswith(f"{table.location}/"):
            raise NotBuilt(f"writing to the partition {partition}, which lies outside its table's folder,")
        return location[len(table.location) + 1 :]

    def clear(self, table: Table, partition: str = "") -> None:
        inner = self._inner(table, partition)
        self._storage.require_replaceable(f"{table.location}/{inner}".rstrip("/"))
        self._folder(table.location).clear(inner)

    def insert(
        self, table: Table, rows: Rows, fixed: list[str | None], names: list[str] | None = None, *, replaces: bool
    ) -> None:
        """Columns are matched by position, to `names` if there are those."""
        columns = table.columns | dict(list(table.keys.items())[len(fixed) :])
        if stray := next((each for each in names or () if each not in columns), None):
            raise Mistake(f"the table has no column '{stray}'", nearest(stray, columns))
        if len(rows.fields) != len(names or columns):
            raise Mistake(f"the query gives {len(rows.fields)} columns, and the table takes {len(names or columns)}")
        given = {label: each.value for label, each in zip(names or columns, rows.fields, strict=True)}
        values = [stored_as(given.get(label) or null(kind), kind) for label, kind in columns.items()]
        staged, written = writing.stage(self._session, table, rows.sql, values, fixed, self._folder(table.location))
        self._add(table, {draft: (each, writing.FIRST_FILE) for draft, each in staged.items()}, replaces)
        self.rows += written

    def copy_in(self, table: Table, files: list[Path], partition: str, *, replaces: bool) -> None:
        drafts = {file: self._folder(table.location).draft() for file in files}
        moving.fetch(drafts)
        self._add(table, {draft: (partition, file.name) for file, draft in drafts.items()}, replaces)

    def _add(self, table: Table, staged: Mapping[Path, tuple[str, str]], replaces: bool) -> None:
        for partition in {partition for partition, _ in staged.values()} if replaces else ():
            self.clear(table, partition)
        names = {draft: str(Path(self._inner(table, partition), own)) for draft, (partition, own) in staged.items()}
        self._folder(table.location).add(next(self._loads), names)

    def publish(self) -> None:
        self._session.control.check()
        for folder in self._folders.values():
            folder.publish()
