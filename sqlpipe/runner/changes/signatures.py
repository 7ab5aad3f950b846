"""Short texts that change whenever a table's rows, or a pattern's files, do."""

import glob
import hashlib
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sqlpipe.load.state import digest
from sqlpipe.runner.changes.line import Line
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Table

_SMALL_FILE = 4 << 20
_FEW_ROWS = 200_000
_AT_ONCE = 200
_CATALOGS = {
    "duckdb": """
        SELECT database_name, schema_name, table_name, estimated_size * column_count <= 2000000, NULL
        FROM duckdb_tables() WHERE NOT internal UNION ALL
        SELECT database_name, schema_name, view_name, FALSE, md5(sql) FROM duckdb_views() WHERE NOT internal""",
    "postgres": """
        SELECT current_database(), nspname, relname, relkind = 'r' AND NOT relhassubclass AND relpages <= 1000,
            concat(c.oid, ':', relfilenode, ':', (SELECT xmin FROM pg_rewrite WHERE ev_class = c.oid LIMIT 1))
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND nspname !~ '^pg_|^information_schema$'""",
}
_ROW_HASHES = {
    "duckdb": "hash(_sqlpipe_row)",
    "postgres": "hashtextextended(CAST(_sqlpipe_row AS text), 0)",
}
DIALECTS = tuple(_CATALOGS)


class _Listed(NamedTuple):
    is_small: bool
    identity: str | None


class Tables:
    """The target's tables and views, as they were when this first looked."""

    def __init__(self, line: Line) -> None:
        self._line, self._dialect = line, line.database.dialect

    @cached_property
    def _database(self) -> str:
        return str(self._line.session.fetch("SELECT current_database()")[0][0])

    def _folded(self, name: str) -> str:
        return name.lower() if self._dialect == "duckdb" else name

    def canonical(self, table: Table) -> Table:
        """One spelling for each table."""
        database = self._folded(table.database or "")
        is_elsewhere = database and database != self._folded(self._database)
        schema = table.schema or self._line.database.schema or ""
        return Table(self._folded(table.name), self._folded(schema), database if is_elsewhere else None)

    @cached_property
    def _listed(self) -> dict[Table, _Listed]:
        rows = self._line.session.fetch(_CATALOGS[self._dialect])
        return {
            self.canonical(Table(name, schema, database)): _Listed(*facts) for database, schema, name, *facts in rows
        }

    def meant(self, parts: tuple[str, ...]) -> Table:
        """The table that SQL means by a name: a bare one may be in the default schema, and `a.b` in a database `a`."""
        written = self.canonical(Table(*reversed(parts[-3:])))
        if written in self._listed or len(parts) > 2:
            return written
        usual = "main" if self._dialect == "duckdb" else "public"
        other = self.canonical(Table(parts[-1], usual, *parts[:-1]))
        return other if other in self._listed else written

    def identities(self, tables: Iterable[Table]) -> dict[Table, str]:
        """Of those that exist. DuckDB's catalogue keeps nothing that lasts, but it counts a table's rows at once."""
        listed = {table: self._listed[table].identity for table in tables if table in self._listed}
        found = {table: identity for table, identity in listed.items() if identity}
        uncounted = iter([table for table in listed if table not in found])
        while batch := list(islice(uncounted, _AT_ONCE)):
            counts = (f"SELECT {index}, count(*) FROM {table}" for index, table in enumerate(batch))
            found |= {
                batch[index]: self.identity_of(rows)
                for index, rows in self._line.session.fetch(" UNION ALL ".join(counts))
            }
        return found

    def identity_of(self, rows: int) -> str:
        """That of a table with so many rows, or nothing where the catalogue must be asked."""
        return f"{rows} rows" if self._dialect == "duckdb" else ""

    def contents(self, table: Table, *, only_if_small: bool) -> str | None:
        """A digest of its columns and rows, in any order. It reads them all."""
        if only_if_small and not (table in self._listed and self._listed[table].is_small):
            return None
        session, rows = self._line.session, f"SELECT * FROM {table} LIMIT {_FEW_ROWS}" if only_if_small else None
        try:
            with session.transaction():
                if self._dialect == "postgres":
                    # The step that asks may hold a lock on this very table.
                    session.execute("SET LOCAL lock_timeout = '1s'")
                sums = f"count(*), sum({_ROW_HASHES[self._dialect]})"
                ((count, total),) = session.fetch(
                    f"SELECT {sums} FROM {f'({rows})' if rows else table} AS _sqlpipe_row"
                )
                columns = [(each.name, each.native) for each in session.describe(f"SELECT * FROM {table}")]
            return None if only_if_small and count == _FEW_ROWS else digest(count, total, columns)
        except SqlError:
            return None


def of_files(pattern: str, folder: Path) -> str | None:
    """Small files go by their bytes, so that a fresh checkout changes nothing. Others go by size and times."""
    path = Path(pattern).expanduser()
    names = [str(path)] if (folder / path).is_file() else glob.glob(str(path), root_dir=folder, recursive=True)
    marks: list[object] = []
    try:
        for name in sorted(name for name in names if (folder / name).is_file()):
            facts = (folder / name).stat()
            is_small = facts.st_size * len(names) <= _SMALL_FILE
            data = hashlib.blake2b((folder / name).read_bytes()).digest() if is_small else None
            marks.append((name, data or (facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)))
    except OSError:
        return None
    return digest(marks) if marks else None
