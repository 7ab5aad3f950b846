"""One step's read of a dataset on a service."""

import time
from collections.abc import Iterator
from dataclasses import replace

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.services import Instalment, Service, Since
from sqlpipe.connections.session import Query
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, find_column, pick_columns, quote

NO_COLUMN = "_sqlpipe_none"
"""A SELECT needs a column, even when no record has told of any."""
_GLIMPSE_ROWS = 1000


class Fetch:
    """The service is asked once, when the rows are first needed. Until then a load may say what it wants."""

    def __init__(self, service: Service, dataset: Dataset, engine: DuckDBSession, *, is_glimpse: bool) -> None:
        service.check(dataset)
        if is_glimpse and dataset.sample is None:
            dataset = dataset.model_copy(update={"sample": _GLIMPSE_ROWS})
        self.service, self.dataset, self.engine = service, dataset, engine
        self.since: Since | None = None
        self.known: dict[str, str] = {}
        """The types of the fields that were seen before, which later records may all lack."""
        self.started_at = time.time()
        self.is_empty = False
        self._ordered_by: str | None = None
        self._size: int | None = None
        self._instalments: Iterator[Instalment] | None = None
        self._rows: Query | None = None
        self._is_last = True
        self._highest: str | None = None

    def in_instalments(self, cursor: str, rows: int | None) -> None:
        self._ordered_by, self._size = cursor, rows

    def rows(self) -> Query:
        if self._rows is None:
            if self._ordered_by:
                self._instalments = self.service.instalments(self.dataset, self.engine, self.since, self._size)
                self._rows = self._take(next(self._instalments))
            else:
                self._rows = self._take(Instalment(self.service.fetch(self.dataset, self.engine, self.since)))
        return self._rows

    def advance(self) -> bool:
        """Goes on to the next instalment, if there is one."""
        if self._is_last or self._instalments is None:
            return False
        self._rows = self._take(next(self._instalments))
        return True

    @property
    def is_blank(self) -> bool:
        """There are no records, and nothing else says what the columns are."""
        self.rows()
        return self.is_empty and not self.known

    def _take(self, instalment: Instalment) -> Query:
        self.is_empty, self._is_last = instalment.rows is None, instalment.is_last
        rows = self._padded(instalment.rows)
        if self._ordered_by and not self.is_empty and (self._highest or not self._is_last):
            self._check_order(rows, self._ordered_by)
        return rows

    def _padded(self, rows: Query | None) -> Query:
        found = rows.columns() if rows else ()
        expected = {column.name: column.type for column in self.engine.hub_columns(self.dataset.columns)}
        expected = self.known | {name: kind for name, kind in expected.items() if name not in self.known}
        fields = {column.name: column.sql for column in found}
        # A field that is always null is read as text, whatever it was before.
        vague = [each for each in found if each.type == "VARCHAR" != self.known.get(each.name, "VARCHAR")]
        if rows and vague:
            counts = self.engine.fetch(rows.select(", ".join(f"count({each.sql})" for each in vague)).sql)[0]
            nulls = (each for each, count in zip(vague, counts, strict=True) if not count)
            fields |= {each.name: f"CAST(NULL AS {self.known[each.name]})" for each in nulls}
        taken = {name.lower() for name in fields}
        for name, kind in (*expected.items(), *((name, "VARCHAR") for name in self.dataset.select if not rows)):
            if name.lower() not in taken:
                taken.add(name.lower())
                fields[name] = f"CAST(NULL AS {kind})"
        listed = ", ".join(f"{sql} AS {quote(name)}" for name, sql in (fields or {NO_COLUMN: "NULL"}).items())
        query = rows.select(listed) if rows else Query(self.engine, f"SELECT {listed} WHERE FALSE")
        if rows:
            self.known = {column.name: column.type for column in query.columns()}
        return replace(query, inferred=True, is_scan=True, is_fetched=True)

    def _check_order(self, rows: Query, cursor: str) -> None:
        """A checkpoint that moved past records still to come would lose them."""
        engine, (column,) = self.engine, pick_columns(rows.columns(), (cursor,), "cursor")
        column = engine.as_cursor(rows, column)
        value = engine.sortable(column.sql, column)
        floor = engine.constant(self._highest, column) if self._highest else "NULL"
        pairs = rows.select(f"{value} AS this, lag({value} IGNORE NULLS) OVER () AS before")
        summary = f"bool_or(this < coalesce(before, {floor})), {engine.as_text('max(this)', column)}"
        is_falling, highest = engine.fetch(pairs.select(summary).sql)[0]
        if is_falling:
            hint = "Remove 'ordered'." + " Then run `sqlpipe checkpoints reset`." * bool(self._highest)
            raise SqlpipeError(f"{self.dataset.label} is said to be ordered, and its {cursor} falls", hint=hint)
        self._highest = highest or self._highest

    def column(self, name: str) -> Column:
        """A field as it was last fetched."""
        return find_column(tuple(Column(*each) for each in self.known.items()), name) or Column(name, "")
