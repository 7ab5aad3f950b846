"""Files whose columns have different types, as one relation. DuckDB's own union rounds a number that does not fit."""

from collections import defaultdict
from contextlib import suppress

from sqlpipe.connections.session import Session
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql import types
from sqlpipe.sql.casts import exact_cast


class Union:
    """Columns match by name. Each takes a type that all its values survive, which at worst is text."""

    def __init__(self, session: Session, selects: list[str]) -> None:
        self.session = session
        self.schemas: dict[str, Columns] = {sql: session.describe(sql) for sql in selects}
        sources = defaultdict(list)
        for sql, columns in self.schemas.items():
            for column in columns:
                sources[column.name.lower()].append((sql, column))
        self.types = {name: self._common(each) for name, each in sources.items()}
        """By lower-case name."""

    @property
    def sql(self) -> str:
        parts = []
        for sql, columns in self.schemas.items():
            fields = (f"CAST({column.sql} AS {self.types[column.name.lower()]}) AS {column.sql}" for column in columns)
            parts.append(f"SELECT {', '.join(fields)} FROM ({sql})")
        return stacked(parts)

    def _common(self, sources: list[tuple[str, Column]]) -> str:
        if wide := _widest([column.type for _, column in sources]):
            return wide
        sources = [(sql, column) for sql, column in sources if self._count(sql, column.sql)] or sources[:1]
        kinds = list(dict.fromkeys(column.type for _, column in sources))
        if wide := _widest(kinds):
            return wide
        if len(set(map(types.family, kinds))) == 1:
            with suppress(SqlError):
                nulls = " UNION ALL ".join(f"SELECT CAST(NULL AS {kind})" for kind in kinds)
                met = self.session.describe(nulls)[0].type
                for sql, column in sources:
                    self._count(sql, exact_cast(column, met))
                return met
        return "VARCHAR"

    def _count(self, sql: str, value: str) -> int:
        return int(self.session.fetch(f"SELECT count({value}) FROM ({sql})")[0][0])


def _widest(kinds: list[str]) -> str | None:
    wide: str | None = kinds[0]
    for kind in dict.fromkeys(kinds):
        wide = wide and types.widest(wide, kind)
    return wide


def stacked(selects: list[str]) -> str:
    """A balanced tree, since a chain of a thousand unions is deeper than DuckDB allows."""
    half = len(selects) // 2
    return f"({stacked(selects[:half])}) UNION ALL BY NAME ({stacked(selects[half:])})" if half else selects[0]
