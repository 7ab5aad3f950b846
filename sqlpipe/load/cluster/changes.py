"""An increment in Spark's words: as a SELECT of the table that it leaves, or as MERGE statements."""

from collections.abc import Iterator
from dataclasses import replace

from sqlpipe.load.destination import Change, Edit
from sqlpipe.spec.tables import Columns, Table, find_column
from sqlpipe.sql.lexer import code_only
from sqlpipe.sql.statements import names


class Increment:
    """Each step is a relation, so that what a change would do can be counted and tested before it is done."""

    def __init__(self, change: Change, existing: str, columns: Columns) -> None:
        self.change, self.session, self.columns = change, change.stage.session, change.reshape.of(columns)
        self._before = self._kept = f"(SELECT {self._fields(columns, 't')} FROM {existing} AS t)"
        self._met: list[str] = []
        for edit in change.edits:
            self._met.append(f"{self._kept} AS t WHERE {edit.condition}")
            if not edit.assignments:
                is_spared = replace(edit, when_unmatched=not edit.when_unmatched).condition
                self._kept = f"(SELECT * FROM {self._kept} AS t WHERE {is_spared})"
        self.additions = (
            f"(SELECT {self._fields(change.stage.columns, 's')} FROM ({change.additions(self._kept)}) AS s)"
        )

    def _fields(self, given: Columns, alias: str) -> str:
        """Every column of the table in its new type, NULL where it is not given."""
        values = (f"{alias}.{each.sql}" if find_column(given, each.name) else "NULL" for each in self.columns)
        return ", ".join(
            f"{self.session.cast(value, each)} AS {each.sql}" for value, each in zip(values, self.columns, strict=True)
        )

    def tally(self) -> list[int]:
        """How many rows there are now, how many are added, and how many each edit meets."""
        counted = (f"{self._before} AS t", f"{self.additions} AS s", *self._met)
        each = (f"SELECT {at} AS place, count(*) AS amount FROM {rows}" for at, rows in enumerate(counted))
        return [amount for _, amount in sorted(self.session.fetch(" UNION ALL ".join(each)))]

    @property
    def result(self) -> str:
        rows = self._kept
        for edit in (edit for edit in self.change.edits if edit.assignments):
            values = {name.lower(): value for name, value in _assigned(edit.assignments)}
            is_due = f"{edit.guard} AND s._sqlpipe_found IS {'NULL' if edit.when_unmatched else 'NOT NULL'}"
            fields = ", ".join(
                f"CASE WHEN {is_due} THEN {value} ELSE t.{each.sql} END AS {each.sql}"
                if (value := values.get(each.sql.lower()))
                else f"t.{each.sql}"
                for each in self.columns
            )
            source = f"(SELECT *, TRUE AS _sqlpipe_found FROM {edit.source} AS s)"
            rows = f"(SELECT {fields} FROM {rows} AS t LEFT JOIN {source} AS s ON {edit.match})"
        return f"SELECT * FROM {rows} AS t UNION ALL SELECT * FROM {self.additions} AS s"

    def statements(self, table: Table, edits: list[Edit], *, adds: bool) -> Iterator[str]:
        """New rows go with the edit that they belong to, so that a plain merge is one commit."""
        plain = (edit for edit in reversed(edits) if not edit.when_unmatched and edit.guard == "TRUE")
        main, given = next(plain, None) if adds else None, self.change.stage.columns
        for edit in edits:
            action = f"UPDATE SET {edit.assignments}" if edit.assignments else "DELETE"
            if edit is not main:
                source, match = edit.source, edit.match
                when = "NOT MATCHED BY SOURCE" if edit.when_unmatched else "MATCHED"
                clauses = f"WHEN {when} AND {edit.guard} THEN {action}"
            elif edit is self.change.update:
                source, match = edit.source, self.change.is_known or ""
                insert = f"INSERT ({names(given)}) VALUES ({names(given, 's')})"
                clauses = f"WHEN MATCHED AND {edit.match} THEN {action} WHEN NOT MATCHED THEN {insert}"
            else:
                source, match = self._stacked(edit.source), f"NOT s._sqlpipe_is_new AND {edit.match}"
                values = ", ".join(f"s._sqlpipe_new_{at}" for at in range(len(self.columns)))
                insert = f"INSERT ({names(self.columns)}) VALUES ({values})"
                clauses = f"WHEN MATCHED THEN {action} WHEN NOT MATCHED AND s._sqlpipe_is_new THEN {insert}"
            yield f"MERGE INTO {table} AS t USING (SELECT * FROM {source} AS s) AS s ON {match} {clauses}"
        if adds and main is None:
            yield f"INSERT INTO {table} ({names(self.columns)}) SELECT * FROM {self.additions} AS s"

    def _stacked(self, source: str) -> str:
        """An edit's rows, and below them the new ones in columns of their own."""
        cast, own = self.session.cast, self.session.describe(f"SELECT * FROM {source} AS s")
        blanks = ", ".join(f"{cast('NULL', each)} AS _sqlpipe_new_{at}" for at, each in enumerate(self.columns))
        nulls = ", ".join(f"{cast('NULL', each)} AS _sqlpipe_own_{at}" for at, each in enumerate(own))
        return (
            f"(SELECT {names(own)}, {blanks}, FALSE AS _sqlpipe_is_new FROM {source} AS s UNION ALL SELECT "
            f"{nulls}, {names(self.columns)}, TRUE FROM {self.additions} AS s)"
        )


def _assigned(assignments: str) -> Iterator[tuple[str, str]]:
    code, depth, start = code_only(assignments, "spark") + ",", 0, 0
    for at, mark in enumerate(code):
        depth += (mark == "(") - (mark == ")")
        if mark == "," and not depth:
            equals = code.index("=", start)
            yield assignments[start:equals].strip(), assignments[equals + 1 : at].strip()
            start = at + 1
