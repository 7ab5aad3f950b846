"""Gives rows the values of the staged rows that they match."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.session import Session
from sqlpipe.load.destination import Counts, Edit, Stage
from sqlpipe.spec.tables import Column, Table

LARGE_BYTES = 16 * 2**20
_CELL_BYTES = 16
_DUE = Table("_sqlpipe_due")


def update(stage: Stage, match: str, values: Mapping[Column, str], source: str = "") -> Edit:
    """`source` is some of the stage's rows, if not all."""
    assignments = ", ".join(f"{column.sql} = {sql}" for column, sql in values.items())
    return _Update(source or stage.relation, match, assignments, counts_as="rows_written", stage=stage, values=values)


@dataclass(frozen=True)
class _Update(Edit):
    """DuckDB holds all of an UPDATE in memory until the commit, so there a large one deletes and inserts."""

    stage: Stage = field(kw_only=True)
    values: Mapping[Column, str] = field(kw_only=True)

    def apply(self, session: Session, table: Table, counts: Counts) -> int:
        # A temporary table is a file's rows, which keep their order.
        if not (
            isinstance(session, DuckDBSession) and table.schema and self._is_large() and session.can_reinsert(table)
        ):
            return super().apply(session, table, counts)
        values = ", ".join(f"{sql} AS {column.sql}" for column, sql in self.values.items())
        pairs = f"{table} AS t, {self.source} AS s WHERE {self.match}"
        rows = session.create_as(_DUE, f"SELECT t.* REPLACE ({values}), t.rowid AS _sqlpipe_rowid FROM {pairs}")
        if session.fetch(f"SELECT 1 FROM {_DUE} GROUP BY _sqlpipe_rowid HAVING count(*) > 1 LIMIT 1"):
            rows = super().apply(session, table, counts)
        else:
            deleted = session.execute(f"DELETE FROM {table} WHERE rowid IN (SELECT _sqlpipe_rowid FROM {_DUE})")
            assert deleted == rows
            counts.rows_written += session.execute(f"INSERT INTO {table} SELECT * EXCLUDE (_sqlpipe_rowid) FROM {_DUE}")
        session.discard(_DUE)
        return rows

    def _is_large(self) -> bool:
        size = self.stage.rows * len(self.values) * _CELL_BYTES
        texts = [column.sql for column in self.values if column.type in ("VARCHAR", "JSON")]
        if texts and size < LARGE_BYTES:
            sums = ", ".join(f"sum(strlen({name}))" for name in texts)
            size += sum(filter(None, self.stage.session.fetch(f"SELECT {sums} FROM {self.stage.relation} AS s")[0]))
        return size >= LARGE_BYTES
