"""Names of tables, and their columns."""

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from itertools import count

from sqlpipe.spec.errors import SqlpipeError, unknown

_NAME_PART = r'"((?:[^"]|"")+)"|([^.]+)'


def quote(name: str) -> str:
    if "\0" in name or not name:
        raise SqlpipeError(f"{name!r} cannot be the name of a table or column")
    return '"' + name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Table:
    """A table or view. As text it is its quoted name, ready for SQL."""

    name: str
    schema: str | None = None
    database: str | None = None

    @classmethod
    def parse(cls, text: str, default_schema: str | None = None) -> "Table":
        """Reads `name`, `schema.name` or `database.schema.name`. Double quotes protect a dot."""
        parts = [quoted.replace('""', '"') or bare for quoted, bare in re.findall(_NAME_PART, text)]
        if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART})){{0,2}}", text):
            raise SqlpipeError(f"'{text}' is not a table name", hint="Write name or schema.name.")
        return cls(*reversed(parts)) if len(parts) > 1 else cls(parts[0], default_schema)

    def beside(self, name: str) -> "Table":
        return replace(self, name=name)

    @property
    def identifier(self) -> str:
        """dbt's word for the name."""
        return self.name

    @property
    def label(self) -> str:
        return ".".join(filter(None, (self.database, self.schema, self.name)))

    def __str__(self) -> str:
        return ".".join(quote(part) for part in (self.database, self.schema, self.name) if part)


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """DuckDB's name for the type, which is the hub that all systems' types pass through."""
    native: str = ""
    """The type in the words of `system`, for a destination of the same kind."""
    system: str = "duckdb"
    has_default: bool = False

    @property
    def sql(self) -> str:
        return quote(self.name)


Columns = tuple[Column, ...]


def find_column(columns: Columns, name: str) -> Column | None:
    """The column of exactly that name, or else of that name in another case."""
    exact = next((column for column in columns if column.name == name), None)
    return exact or next((column for column in columns if column.name.lower() == name.lower()), None)


def pick_columns(columns: Columns, names: tuple[str, ...], role: str) -> Columns:
    """The columns that the setting `role` names."""
    picked = []
    for name in names:
        if (column := find_column(columns, name)) is None:
            raise unknown(f"{role} column", name, (column.name for column in columns))
        picked.append(column)
    return tuple(picked)


def free_name(stem: str, taken: Container[str], suffix: str = "") -> str:
    """The first of `stem`, `stem_2`, `stem_3` and so on that is not taken."""
    names = (f"{stem}_{number}{suffix}" if number > 1 else stem + suffix for number in count(1))
    return next(name for name in names if name not in taken)
