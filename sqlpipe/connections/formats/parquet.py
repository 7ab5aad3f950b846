import re
from pathlib import Path

from sqlpipe.connections.formats import PART_SIZE, Format, NoView, file_list, unions
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql.casts import exact_cast
from sqlpipe.sql.statements import names, subquery
from sqlpipe.sql.values import string

ROW_GROUP_SIZE = "64MB"
"""A row group is built in memory, and DuckDB by itself ends one only at 122,880 rows, however long they are."""
# DuckDB would write a 128-bit integer as a double and a time's zone as UTC. Parquet's own interval has no sign and no
# microseconds, and few programs read it.
_STAND_INS = {
    "HUGEINT": "DECIMAL(38,0)",
    "UHUGEINT": "DECIMAL(38,0)",
    "INTERVAL": "VARCHAR",
    "TIME WITH TIME ZONE": "VARCHAR",
}
_TYPE_WORD = re.compile(rf"""'[^']*'|"[^"]*"|\b({"|".join(_STAND_INS)})\b""")


class Parquet(Format):
    extension = ".parquet"
    options = ("partition_by",)
    tells_file = reads_in_parts = True

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        kinds = _by_schema(session, files)
        if len(kinds) > 1:
            union = unions.Union(session, list(map(self._select, kinds)))
            if union.types != _types_of(session, self._select(files, are_alike=False)):
                if pattern:
                    raise NoView(self.dataset)
                return Query(session, union.sql)
        return Query(session, self._select(files, pattern, are_alike=len(kinds) == 1 and not pattern))

    def _select(self, files: list[Path], pattern: str | None = None, *, are_alike: bool = True) -> str:
        # To unite by name, DuckDB opens every file each time it plans a statement.
        options = f"union_by_name = {not are_alike}, hive_partitioning = false"
        options += f", filename = '{self.path_column}'" if self.path_column else ""
        return f"SELECT * FROM read_parquet({file_list(files, pattern)}, {options})"

    def write(self, session: Session, sql: str, file: Path, *, in_parts: bool = False) -> int:
        return super().write(session, self.storable(session, sql), file, in_parts=in_parts)

    def write_partitions(self, session: Session, sql: str, folder: Path, keys: Columns) -> int:
        """As `write` in parts, with a folder for each value of the keys. DuckDB percent-encodes its name."""
        options = f"PARTITION_BY ({names(keys)}), FILE_SIZE_BYTES '{PART_SIZE}', FILE_EXTENSION 'staged'"
        rows = self.storable(session, sql)
        return session.execute(f"COPY (\n{rows}\n) TO {string(str(folder))} ({self.copy_options()}, {options})")

    def storable(self, session: Session, sql: str) -> str:
        columns = session.describe(sql)
        if (fields := [_storable(column) for column in columns]) == [column.sql for column in columns]:
            return sql
        return f"SELECT {', '.join(fields)} FROM {subquery(sql)}"

    def copy_options(self) -> str:
        return f"FORMAT parquet, ROW_GROUP_SIZE_BYTES '{ROW_GROUP_SIZE}'"


def _by_schema(session: Session, files: list[Path]) -> list[list[Path]]:
    if len(files) == 1:
        return [files]
    facts = "name, type, type_length, repetition_type, converted_type, logical_type, scale, precision, num_children"
    fields = f"list(({facts}) ORDER BY column_id)"
    sql = f"SELECT file_name, {fields} AS fields FROM parquet_schema({file_list(files)}) GROUP BY 1"
    groups = session.fetch(f"SELECT list(file_name ORDER BY file_name) FROM ({sql}) GROUP BY fields ORDER BY 1")
    named = {str(file): file for file in files}
    return [[named[name] for name in group] for (group,) in groups]


def _types_of(session: Session, sql: str) -> dict[str, str]:
    """Empty if DuckDB finds no common types."""
    try:
        return {column.name.lower(): column.type for column in session.describe(sql)}
    except SqlError:
        return {}


def _storable(column: Column) -> str:
    stored = _TYPE_WORD.sub(lambda word: _STAND_INS.get(word[1], word[0]), column.type)
    return column.sql if stored == column.type else f"{exact_cast(column, stored)} AS {column.sql}"
