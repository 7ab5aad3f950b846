"""Runs a model's SQL over a unit test's rows, and compares what it gives. Nothing is written."""

from collections.abc import Iterator
from typing import Any

from sqlpipe.runner.shapes import Shapes, alias
from sqlpipe.spec.errors import SqlpipeError, unknown
from sqlpipe.spec.expressions import SqlText, Value
from sqlpipe.spec.models import Node
from sqlpipe.spec.protocols import Catalog
from sqlpipe.spec.tables import Column, Columns, find_column, pick_columns
from sqlpipe.spec.unit_tests import THIS, Fixture
from sqlpipe.sql.locate import located
from sqlpipe.sql.selects import under, unterminated
from sqlpipe.sql.statements import names, subquery
from sqlpipe.sql.values import plain_text

_SHOWN = 5
_DATASET = "dataset:"


class Trial:
    def __init__(self, test: Node, shapes: Shapes, catalog: Catalog) -> None:
        assert test.unit is not None
        self.test, self.unit, self.shapes, self.catalog = test, test.unit, shapes, catalog
        self.model, self.dialect = shapes.graph.nodes[test.parents[0]], shapes.reader.connections.dialect

    def statement(self) -> tuple[SqlText, Columns]:
        """A SELECT of the model's rows and the expected ones, with `_sqlpipe_side` 1 and -1; and their columns."""
        actual, expect = self._actual(), self.unit.expect
        columns = self.shapes.describe(actual)
        if expect.rows:
            columns = tuple(dict.fromkeys(self._named(expect, columns, "the model")))
        expected = self._rows(expect, columns, "the model")
        if expect.sql:
            stated = self.shapes.describe(expected)
            columns = pick_columns(columns, tuple(column.name for column in stated), "expected")
        both = (
            f"SELECT {names(columns)}, 1 AS _sqlpipe_side FROM _sqlpipe_actual "
            f"UNION ALL SELECT {names(columns)}, -1 FROM _sqlpipe_expected"
        )
        return under({"_sqlpipe_actual": actual, "_sqlpipe_expected": expected}, SqlText(both), self.dialect), columns

    def run(self) -> tuple[int, str]:
        """How many rows differ, in any order, and a few of them."""
        session, (text, _) = self.shapes.session, self.statement()
        with located(text):
            both = self.shapes.select(text)
            columns = session.describe(both)[:-1]
            exact = ", ".join(session.comparable(column.sql, column) for column in columns)
            shown = ", ".join(f"min({session.as_text(column.sql, column)})" for column in columns)
            rows = session.fetch(
                f"SELECT sum(_sqlpipe_side), {shown} FROM {subquery(both)} "
                f"GROUP BY {exact} HAVING sum(_sqlpipe_side) <> 0 ORDER BY 1, 2"
            )
        lines = []
        for label, sign in (("expected, and missing", -1), ("not expected", 1)):
            for surplus, *values in [row for row in rows if row[0] * sign > 0][:_SHOWN]:
                pairs = zip(columns, values, strict=True)
                row = ", ".join(f"{each.name} = {'NULL' if value is None else value[:60]}" for each, value in pairs)
                lines.append(f"{label}: {row}" + f" ({abs(surplus)} times)" * (abs(surplus) > 1))
        return sum(abs(int(row[0])) for row in rows), "\n  ".join(lines)

    def _actual(self) -> SqlText:
        unit, model = self.unit, self.model
        read = [*model.parents, *(f"{_DATASET}{name}" for name in model.datasets)]
        for name in (name for name in read if name not in unit.given):
            hint = "Add it under 'given', with 'rows: []' if its rows do not matter."
            raise SqlpipeError(f"{model.name} reads {name}, which this test does not give", self.test.place, hint)
        inputs = {name: self._given(name) for name in unit.given if name != THIS}
        scope = {**unit.scope, "dataset": lambda name, /, **_: alias(f"{_DATASET}{name}")}
        this = None
        if THIS in unit.given:
            stored = self.shapes.session.columns(model.table) if model.table else None
            first = self.shapes.over(model, inputs, scope=scope | {"is_incremental": lambda: False})
            this = self._rows(unit.given[THIS], stored or self.shapes.describe(first), model.name)
        return self.shapes.over(model, inputs, this, scope)

    def _given(self, name: str) -> SqlText:
        fixture, shapes = self.unit.given[name], self.shapes
        if fixture.sql or not name.startswith(_DATASET):
            return self._rows(fixture, () if fixture.sql else shapes.of(name), name)
        if (dataset := self.catalog.fixed_datasets().get(name.removeprefix(_DATASET))) is None:
            raise SqlpipeError(f"the columns of {name} are not known", fixture.place, "Give it with 'format: sql'.")
        return self._rows(fixture, shapes.describe(SqlText("SELECT * FROM ", Value(dataset), " AS d")), name)

    def _named(self, fixture: Fixture, columns: Columns, owner: str) -> Iterator[Column]:
        for name in dict.fromkeys(name for row in fixture.rows for name in row):
            if (column := find_column(columns, name)) is None:
                raise unknown(f"column of {owner}:", name, (each.name for each in columns), fixture.place)
            yield column

    def _rows(self, fixture: Fixture, columns: Columns, owner: str) -> SqlText:
        """Columns that a row leaves out are NULL."""
        if fixture.sql:
            return unterminated(SqlText(fixture.sql), self.dialect)
        if not fixture.rows:
            return self.shapes.no_rows(columns)
        list(self._named(fixture, columns, owner))
        pieces: list[str | Value] = []
        # As in dbt, a value that its column cannot hold is NULL on DuckDB.
        cast = "TRY_CAST" if self.dialect == self.shapes.session.dialect == "duckdb" else "CAST"
        for row in fixture.rows:
            values = {name.lower(): value for name, value in row.items()}
            for index, column in enumerate(columns):
                start = ", " if index else "\nUNION ALL SELECT " if pieces else "SELECT "
                kind = self.shapes.type_name(column)
                # A cast to a sized text would cut a value short.
                kind = kind.partition("(")[0] if kind.startswith("character varying") else kind
                pieces += [f"{start}{cast}(", _value(values.get(column.name.lower())), f" AS {kind}) AS {column.sql}"]
        return SqlText(*pieces)


def _value(value: Any) -> Value | str:
    # A fraction is sent as it was typed, since a float would lose digits of a decimal.
    return plain_text(value) if isinstance(value, float) else Value(value)
