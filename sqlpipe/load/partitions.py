"""A folder of Parquet files with a sub-folder for each value of `partition_by`, as a destination."""

from pathlib import Path

from sqlpipe.connections.formats import partitioned
from sqlpipe.connections.formats.parquet import Parquet
from sqlpipe.connections.session import Query
from sqlpipe.load.files import FileDestination, in_order
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Columns, pick_columns
from sqlpipe.sql.statements import no_rows
from sqlpipe.sql.types import is_nested


class PartitionedDestination(FileDestination):
    _format: Parquet

    @property
    def _keys(self) -> tuple[str, ...]:
        return self.dataset.partition_by

    def _values(self, file: Path) -> partitioned.Values:
        return partitioned.values_in(self._folder_of(file))

    def _read(self, files: list[Path], types: dict[str, str]) -> Query:
        return partitioned.read(self.session, {file: self._values(file) for file in files}, types)

    def _rows(self) -> Query:
        if "types" not in self._record:
            self._published = self._published or self.reader.files(self.dataset, self.session)
        return super()._rows()

    def _key_columns(self, columns: Columns) -> Columns:
        return key_columns(columns, self._keys)

    def _write(self, sql: str, *, in_parts: bool = False) -> tuple[list[Path], int]:
        if not self._keys:
            return super()._write(sql, in_parts=in_parts)
        place, keys = self._new_place(), self._key_columns(columns := self.session.describe(sql))
        rows = self._format.write_partitions(self.session, sql, place, keys)
        if not rows:
            # So that the folder still tells its columns.
            empty = place / partitioned.folder_of_nulls([key.name for key in keys]) / "0.staged"
            empty.parent.mkdir(parents=True)
            self._format.write(self.session, no_rows(tuple(each for each in columns if each not in keys)), empty)
        return in_order(place.rglob("*.staged")), rows


def key_columns(columns: Columns, partition_by: tuple[str, ...]) -> Columns:
    keys = pick_columns(columns, partition_by, "partition_by")
    if len(set(keys)) == len(columns):
        raise SqlpipeError("'partition_by' must leave at least one column to be stored in the files")
    if nested := [key for key in keys if is_nested(key.type)]:
        raise SqlpipeError(f"'partition_by': column '{nested[0].name}' is nested, and cannot name a folder")
    return keys
