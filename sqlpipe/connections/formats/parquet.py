import re
from pathlib import Path

from sqlpipe.connections.formats import Format, file_list
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.tables import Column
from sqlpipe.sql.casts import exact_cast
from sqlpipe.sql.statements import subquery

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
    tells_file = True

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        options = "union_by_name = true, hive_partitioning = false"
        options += f", filename = '{self.path_column}'" if self.path_column else ""
        return Query(session, f"SELECT * FROM read_parquet({file_list(files, pattern)}, {options})")

    def write(self, session: Session, sql: str, file: Path, *, in_parts: bool = False) -> int:
        columns = session.describe(sql)
        if (fields := [_storable(column) for column in columns]) != [column.sql for column in columns]:
            sql = f"SELECT {', '.join(fields)} FROM {subquery(sql)}"
        return super().write(session, sql, file, in_parts=in_parts)

    def copy_options(self) -> str:
        return "FORMAT parquet"


def _storable(column: Column) -> str:
    stored = _TYPE_WORD.sub(lambda word: _STAND_INS.get(word[1], word[0]), column.type)
    return column.sql if stored == column.type else f"{exact_cast(column, stored)} AS {column.sql}"
