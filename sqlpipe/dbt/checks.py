"""The four built-in generic tests. Each is a SELECT of what is wrong, with dbt's names for its columns."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from sqlpipe.dbt.relations import Relation
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import quote as quoted
from sqlpipe.sql import jinja
from sqlpipe.sql.jinja import printed
from sqlpipe.sql.values import is_list, plain_text

NAMES = ("unique", "not_null", "accepted_values", "relationships")
_NAME = re.compile(r"(?!\d+$)(?!.*\b(case|is|and|or)\b.)[\w ]+", re.IGNORECASE)


class Checks:
    def __init__(self, *, folds_names: bool) -> None:
        self._folds_names = folds_names

    def _column(self, text: Any) -> str:
        """Quoted if it is a name, which may be a reserved word; otherwise an expression, as dbt allows."""
        sql = printed(text)
        return quoted(sql.lower() if self._folds_names else sql) if _NAME.fullmatch(sql) else sql

    def _rows(self, model: Any) -> str:
        """A subquery needs a name, which one that has a `where` already has."""
        return f"{model} AS m" if isinstance(model, Relation) and str(model).startswith("(") else printed(model)

    def get_where_subquery(self, relation: Any) -> Any:
        where = jinja.current().names["config"].get("where")
        return f"(select * from {self._rows(relation)} where {where}\n) dbt_subquery" if where else relation

    def test_not_null(self, model: Any, column_name: Any) -> str:
        return f"SELECT * FROM {self._rows(model)} WHERE {self._column(column_name)} IS NULL"

    def test_unique(self, model: Any, column_name: Any) -> str:
        column = self._column(column_name)
        return (
            f"SELECT {column} AS unique_field, count(*) AS n_records FROM {self._rows(model)} "
            f"WHERE {column} IS NOT NULL GROUP BY {column} HAVING count(*) > 1"
        )

    def test_accepted_values(self, model: Any, column_name: Any, values: Sequence[Any], quote: bool = True) -> str:
        if not is_list(values):
            raise SqlpipeError("'values': expected a list")
        # A NULL in the list would make NOT IN hold for no row.
        column, listed = self._column(column_name), [value for value in values if value is not None]
        if quote or not listed:
            accepted = str(jinja.current().hold([plain_text(value) for value in listed]))
        else:
            accepted = f"({', '.join(map(printed, listed))})"
        return (
            f"SELECT {column} AS value_field, count(*) AS n_records FROM {self._rows(model)} "
            f"WHERE {column} IS NOT NULL AND {column} NOT IN {accepted} GROUP BY {column}"
        )

    def test_relationships(self, model: Any, column_name: Any, to: Any, field: Any) -> str:
        return (
            f"SELECT * FROM (SELECT {self._column(column_name)} AS from_field FROM {self._rows(model)}) AS child "
            "WHERE from_field IS NOT NULL AND NOT EXISTS (SELECT 1 FROM "
            f"(SELECT {self._column(field)} AS to_field FROM {self._rows(to)}) AS parent WHERE to_field = from_field)"
        )

    def macros(self) -> dict[str, Callable[..., Any]]:
        return {name: getattr(self, name) for name in ("get_where_subquery", *(f"test_{each}" for each in NAMES))}
