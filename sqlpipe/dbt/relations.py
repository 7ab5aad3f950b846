"""Relations and columns, as dbt's templates know them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Table, quote

PARTS = ("database", "schema", "identifier")
CTE_PREFIX = "__dbt__cte__"
_INTEGERS = re.compile(r"u?(tiny|small|big|huge)?int(eger|[1248])?|(small|big)?serial[248]?|short|long|signed")


def _policy(current: Mapping[str, bool], given: Mapping[str, Any]) -> dict[str, bool]:
    return {part: current.get(part, True) if given.get(part) is None else bool(given[part]) for part in PARTS}


@dataclass(frozen=True, eq=False)
class Relation(Table):
    """What `ref`, `source` and `this` give. As text it is ready for a FROM clause."""

    type: str | None = None
    quote_policy: Mapping[str, bool] = field(default_factory=dict)
    include_policy: Mapping[str, bool] = field(default_factory=dict)
    text: str | None = None
    """What it prints in place of its name: a CTE's name, a subquery, or the reading of a file."""
    rows: str | None = None
    """Where its rows can be read outside the statement that is being written, if not at `text`."""

    Table: ClassVar[str] = "table"
    View: ClassVar[str] = "view"
    CTE: ClassVar[str] = "cte"
    MaterializedView: ClassVar[str] = "materialized_view"
    metadata: ClassVar[Mapping[str, str]] = {"type": "Relation"}

    @classmethod
    def create(
        cls, database: Any = None, schema: Any = None, identifier: Any = None, type: Any = None, **policies: Any
    ) -> Self:
        named = cls(str(identifier or ""), str(schema) if schema else None, str(database) if database else None)
        return named.incorporate(type=type or None, **policies)

    @staticmethod
    def add_ephemeral_prefix(name: str) -> str:
        return CTE_PREFIX + name

    @property
    def table(self) -> str:
        return self.name

    @property
    def path(self) -> dict[str, str | None]:
        return {"database": self.database, "schema": self.schema, "identifier": self.name or None}

    @property
    def is_table(self) -> bool:
        return self.type == "table"

    @property
    def is_view(self) -> bool:
        return self.type == "view"

    @property
    def is_cte(self) -> bool:
        return self.type == "cte"

    @property
    def is_materialized_view(self) -> bool:
        return self.type == "materialized_view"

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key, default)

    def incorporate(
        self,
        path: Mapping[str, Any] | None = None,
        quote_policy: Mapping[str, Any] | None = None,
        include_policy: Mapping[str, Any] | None = None,
        **others: Any,
    ) -> Self:
        parts = self.path | dict(path or {})
        return replace(
            self,
            name=parts["identifier"] or "",
            schema=parts["schema"],
            database=parts["database"],
            type=others.get("type", self.type),
            quote_policy=_policy(self.quote_policy, quote_policy or {}),
            include_policy=_policy(self.include_policy, include_policy or {}),
            text=None if path else self.text,
            rows=None if path else self.rows,
        )

    def replace_path(self, **path: Any) -> Self:
        return self.incorporate(path)

    def include(self, database: Any = None, schema: Any = None, identifier: Any = None) -> Self:
        return self.incorporate(include_policy=dict(zip(PARTS, (database, schema, identifier), strict=True)))

    def quote(self, database: Any = None, schema: Any = None, identifier: Any = None) -> Self:
        return self.incorporate(quote_policy=dict(zip(PARTS, (database, schema, identifier), strict=True)))

    def without_identifier(self) -> Self:
        return self.incorporate({"identifier": None})

    def information_schema(self, view_name: str | None = None) -> Self:
        path = {"schema": "INFORMATION_SCHEMA", "identifier": view_name}
        return self.incorporate(path, {"schema": False, "identifier": False}, {"schema": True})

    information_schema_only = information_schema

    def matches(self, database: Any = None, schema: Any = None, identifier: Any = None) -> bool:
        given = zip(self.path.values(), (database, schema, identifier), strict=True)
        return all(wanted is None or str(own).lower() == wanted.lower() for own, wanted in given)

    def quoted(self, identifier: str) -> str:
        return quote(identifier)

    def render(self) -> str:
        return self.text or ".".join(
            quote(name) if self.quote_policy.get(part, True) else name
            for part, name in self.path.items()
            if name and self.include_policy.get(part, True)
        )

    __str__ = render

    def __repr__(self) -> str:
        return f"<Relation {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Relation) and (self.path, self.text) == (other.path, other.text)

    def __hash__(self) -> int:
        return hash(self.label)


@dataclass(frozen=True)
class Naming:
    """How a project writes the names of its tables."""

    dialect: str
    database: str
    schema: str
    quoting: Mapping[str, bool]
    has_views_of_files: bool
    is_dbt: bool
    shows_database: bool
    packages: tuple[str, ...]
    prefers_own_package: bool = False

    def relation(self, table: Table, quoting: Mapping[str, Any] | None = None, *, timeless: bool = False) -> Relation:
        # A fingerprint must outlast a new name for the database.
        shown = {"database": bool(table.database) or (self.shows_database and not timeless)}
        policy = self.quoting if quoting is None else quoting
        return Relation(table.name, table.schema, table.database or self.database, None, policy, shown)


@dataclass(frozen=True)
class Column:
    column: str
    dtype: str
    char_size: int | None = None
    numeric_precision: int | None = None
    numeric_scale: int | None = None

    @classmethod
    def translate_type(cls, dtype: str) -> str:
        return "TEXT" if dtype.lower() == "string" else dtype

    @classmethod
    def create(cls, name: str, label_or_dtype: str) -> Self:
        return cls(name, cls.translate_type(label_or_dtype))

    @classmethod
    def from_description(cls, name: str, raw_data_type: str) -> Self:
        """Takes the sizes out of a type such as `numeric(10, 2)`."""
        if not (sized := re.fullmatch(r"([^(]+)\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)(.*)", raw_data_type)):
            return cls(name, raw_data_type)
        dtype, size = sized[1] + sized[4], int(sized[2])
        return cls(name, dtype, None, size, int(sized[3])) if sized[3] else cls(name, dtype, size)

    @classmethod
    def string_type(cls, size: int) -> str:
        return f"character varying({size})"

    @classmethod
    def numeric_type(cls, dtype: str, precision: Any, scale: Any) -> str:
        return dtype if precision is None or scale is None else f"{dtype}({precision},{scale})"

    @property
    def name(self) -> str:
        return self.column

    @property
    def quoted(self) -> str:
        return quote(self.column)

    @property
    def data_type(self) -> str:
        if self.is_string():
            return self.string_type(self.string_size())
        return (
            self.numeric_type(self.dtype, self.numeric_precision, self.numeric_scale)
            if self.is_numeric()
            else self.dtype
        )

    @property
    def expanded_data_type(self) -> str:
        return self.data_type

    def is_string(self) -> bool:
        return self.dtype.lower() in ("text", "character varying", "character", "varchar", "nvarchar", "char", "nchar")

    def is_integer(self) -> bool:
        return bool(_INTEGERS.fullmatch(self.dtype.lower()))

    def is_float(self) -> bool:
        return self.dtype.lower() in ("real", "float", "float4", "float8", "double", "double precision")

    def is_numeric(self) -> bool:
        return self.dtype.lower() in ("numeric", "decimal")

    def is_number(self) -> bool:
        return self.is_integer() or self.is_float() or self.is_numeric()

    def is_struct(self) -> bool:
        return self.dtype.lower().startswith("struct")

    @property
    def fields(self) -> list["Column"]:
        import duckdb

        if not self.is_struct() or self.dtype.endswith("]"):
            return []
        return [Column(name, str(kind)) for name, kind in duckdb.sqltype(self.dtype).children]

    def flatten(self) -> list["Column"]:
        leaves = (leaf for inner in self.fields for leaf in inner.flatten())
        return [Column(f"{self.column}.{leaf.column}", leaf.dtype) for leaf in leaves] or [self]

    def string_size(self) -> int:
        if not self.is_string():
            raise SqlpipeError(f"string_size() is for text, and '{self.column}' is {self.dtype}")
        return self.char_size or 256

    def can_expand_to(self, other: "Column") -> bool:
        return self.is_string() and other.is_string() and other.string_size() > self.string_size()

    def literal(self, value: Any) -> str:
        return f"CAST({value} AS {self.data_type})"


class ServerColumn(Column):
    """A server cuts text to the size that it is cast to, so text of no size is given none."""

    @property
    def data_type(self) -> str:
        if self.is_string():
            return f"{self.dtype}({self.char_size})" if self.char_size else self.dtype
        return super().data_type
