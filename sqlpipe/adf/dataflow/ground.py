"""What a flow is compiled against. This one reads nothing, and serves `check`."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.spec.tables import Columns
from sqlpipe.sql.locate import duckdb_error

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from sqlpipe.adf.dataflow.sources import Source


class Rows(NamedTuple):
    """A source as it is stored."""

    relation: str
    """For a FROM clause."""
    columns: Columns
    is_nameless: bool = False
    """Its file has no header, so its columns go by position."""
    is_sheet: bool = False
    """A cell that holds a time is given in ISO's spelling, however it is shown."""


@cache
def _calculator() -> "DuckDBPyConnection":
    import duckdb

    return duckdb.connect(config={"threads": 1, "enable_external_access": False})


class Ground:
    prefix = ""
    """Of each CTE's name."""
    reserved_names: Iterable[str] = ()
    reads = keeps = counts_sources = False

    def constant(self, sql: str) -> list[tuple[Any, ...]]:
        import duckdb

        try:
            with _calculator().cursor() as cursor:
                return cursor.execute(sql).fetchall()
        except duckdb.Error as error:
            raise Mistake(duckdb_error(error, sql).message) from error

    def read(self, source: "Source") -> Rows | None:
        """None if its columns cannot be known."""
        return None

    def look(self, sql: str) -> list[tuple[Any, ...]] | None:
        return None

    def keep(self, stream: Stream, sql: str) -> None:
        """If it `keeps`: makes a table of these rows, which has the stream's alias."""

    def binds(self, sql: str) -> bool:
        return True
