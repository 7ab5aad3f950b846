"""`adapter`, `run_query` and `statement`: what a template asks of the target while it is rendered."""

import functools
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NoReturn, TypeVar

from sqlpipe.connections.answers import answer
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Session
from sqlpipe.dbt.macros import Macros
from sqlpipe.dbt.relations import Column, Relation, ServerColumn
from sqlpipe.dbt.results import Result, cell
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.tables import Columns, Table, quote
from sqlpipe.sql import jinja
from sqlpipe.sql.taint import holds_data
from sqlpipe.sql.values import string

F = TypeVar("F", bound=Callable[..., Any])


def is_executing() -> bool:
    return bool(jinja.current().names["execute"])


def _is_dry() -> bool:
    return Reader.active().is_dry or jinja.current().is_dry


def connected(until_then: Callable[[], Any] = lambda: None) -> Callable[[F], F]:
    """For what needs the target. While a template is only read for its refs, it gives `until_then()`."""

    def wrap(method: Any) -> Any:
        return functools.wraps(method)(
            lambda *args, **kwargs: method(*args, **kwargs) if is_executing() else until_then()
        )

    return wrap


def _text(sql: Any) -> SqlText:
    if holds_data(sql):
        hint = "Write the query in a {% set %} block, where such a var stays a value."
        raise SqlpipeError("text made from a var that a pipeline passes cannot be run as SQL", hint=hint)
    return SqlText(*jinja.current().parts(str(sql)))


class Adapter:
    def __init__(self, macros: Macros, dialect: str, target: Mapping[str, Any], say: Callable[[str], object]) -> None:
        self._dialect, self._target, self._say = dialect, target, say
        self.dispatch, self.Relation = macros.dispatch, Relation
        self.Column = Column if dialect == "duckdb" else ServerColumn

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith(("_", "jinja_")):
            raise AttributeError(name)

        def refuse(*_: object, **__: object) -> NoReturn:
            raise unsupported(f"adapter.{name}")

        return refuse

    @property
    def _session(self) -> Session:
        return Reader.active().target

    def _table(self, relation: Any) -> Table:
        """By the name that the target has for it."""
        if not isinstance(relation, Relation):
            relation = Relation(**vars(Table.parse(str(relation))))
        folds = self._dialect == "postgres"
        parts = {
            part: name.lower() if name and folds and not relation.quote_policy.get(part, True) else name
            for part, name in relation.path.items()
        }
        is_home = parts["database"] == self._target["database"] and (self._dialect != "duckdb" or not parts["schema"])
        return Table(parts["identifier"] or "", parts["schema"], None if is_home else parts["database"])

    def _run(self, sql: Any) -> tuple[SimpleNamespace, Result]:
        names, rows, count = answer(_text(sql), Reader.active(), is_dry=_is_dry())
        response = SimpleNamespace(code="OK", _message="OK", rows_affected=count)
        return response, Result(names, (map(cell, row) for row in rows), self._say)

    def type(self) -> str:
        return str(self._target["type"])

    def quote(self, identifier: Any) -> str:
        return quote(jinja.printed(identifier))

    def quote_as_configured(self, identifier: str, quote_key: str) -> str:
        this = jinja.current().names.get("this")
        return self.quote(identifier) if not this or this.quote_policy.get(quote_key, True) else identifier

    def quote_seed_column(self, column: str, quote_config: bool | None) -> str:
        return column if quote_config is False else self.quote(column)

    def commit(self) -> str:
        """Statements commit by themselves, or with the model whose hook they are."""
        return ""

    def verify_database(self, database: str) -> str:
        return ""

    @connected(lambda: (None, Result((), (), print)))
    def execute(self, sql: Any, auto_begin: bool = False, fetch: bool = False, limit: int | None = None) -> Any:
        response, result = self._run(sql)
        return response, result if limit is None else result.limit(limit)

    @connected()
    def run_query(self, sql: Any) -> Result:
        return self._run(sql)[1]

    @connected(str)
    def statement(self, name: str | None = None, *_: Any, caller: Callable[[], str], **__: Any) -> str:
        response, result = self._run(caller())
        jinja.current().kept[name] = {"response": response, "table": result, "data": [row.values() for row in result]}
        return ""

    def load_result(self, name: str) -> Any:
        return jinja.current().kept.get(name)

    def _columns(self, columns: Columns) -> list[Column]:
        if self._dialect == "duckdb":
            return [Column(column.name, column.type) for column in columns]
        return [self.Column.from_description(column.name, column.native) for column in columns]

    @connected(list)
    def get_column_schema_from_query(self, sql: Any, select_sql_header: Any = None) -> list[Column]:
        return self._columns(self._session.describe(Reader.active().select(_text(sql), self._session)))

    def get_columns_in_query(self, select_sql: Any) -> list[str]:
        return [column.name for column in self.get_column_schema_from_query(select_sql)]

    @connected(list)
    def get_columns_in_relation(self, relation: Any) -> list[Column]:
        rows = (relation.rows or relation.text) if isinstance(relation, Relation) else str(relation)
        if rows:
            alias = " AS r" * rows.endswith(")")
            return self.get_column_schema_from_query(f"SELECT * FROM {rows}{alias}")
        return self._columns(self._session.columns(self._table(relation)) or ())

    def get_columns_in_table(self, schema: str, identifier: str) -> list[Column]:
        return self.get_columns_in_relation(Relation(identifier, schema))

    def get_missing_columns(self, from_relation: Any, to_relation: Any) -> list[Column]:
        there = {column.name for column in self.get_columns_in_relation(to_relation)}
        return [column for column in self.get_columns_in_relation(from_relation) if column.name not in there]

    @connected()
    def expand_target_column_types(self, from_relation: Any, to_relation: Any) -> None:
        wanted = {column.name: column for column in self.get_columns_in_relation(from_relation)}
        for column in self.get_columns_in_relation(to_relation):
            if column.char_size and column.name in wanted and column.can_expand_to(wanted[column.name]):
                self.alter_column_type(to_relation, column.name, wanted[column.name].data_type)

    @connected(str)
    def alter_column_type(self, relation: Any, column_name: str, new_column_type: str) -> str:
        to = "" if self._dialect == "tsql" else "TYPE "
        return self._change(f"ALTER TABLE {relation} ALTER COLUMN {quote(column_name)} {to}{new_column_type}")

    @connected()
    def load_relation(self, relation: Relation) -> Relation | None:
        kind = self._session.kind(self._table(relation))
        return relation.incorporate(type=kind) if kind else None

    def get_relation(self, database: Any = None, schema: Any = None, identifier: Any = None) -> Relation | None:
        return self.load_relation(Relation.create(database, schema, identifier)) if identifier else None

    def already_exists(self, schema: str, name: str) -> bool:
        return self.get_relation(None, schema, name) is not None

    def _catalogue(self, fields: str, view: str, **wanted: str | None) -> list[tuple[Any, ...]]:
        conditions = [f"lower({key}) = lower({string(value)})" for key, value in wanted.items() if value]
        return self._session.fetch(f"SELECT {fields} FROM information_schema.{view} WHERE {' AND '.join(conditions)}")

    @connected(list)
    def list_relations(self, database: str | None, schema: str | None) -> list[Relation]:
        home = database or self._target["database"]
        found = self._catalogue(
            "table_name, table_schema, table_type", "tables", table_catalog=home, table_schema=schema
        )
        return [
            Relation(name, schema, home, "view" if kind == "VIEW" else "table")
            for name, schema, kind in sorted(found)
            if not name.startswith("_sqlpipe")
        ]

    def list_relations_without_caching(self, schema_relation: Relation) -> list[Relation]:
        return self.list_relations(schema_relation.database, schema_relation.schema)

    @connected(list)
    def list_schemas(self, database: str | None = None) -> list[str]:
        home = (database or self._target["database"]).strip('"')
        return sorted(name for (name,) in self._catalogue("schema_name", "schemata", catalog_name=home))

    def check_schema_exists(self, database: str | None, schema: str) -> bool:
        return schema.lower() in map(str.lower, self.list_schemas(database))

    def _change(self, sql: str) -> str:
        self._run(sql)
        return ""

    @connected(str)
    def create_schema(self, relation: Relation) -> str:
        if not _is_dry():
            self._session.create_schema(self._table(relation))
        return ""

    @connected(str)
    def drop_schema(self, relation: Relation) -> str:
        table, cascade = self._table(relation), " CASCADE" * (self._dialect != "tsql")
        return self._change(f"DROP SCHEMA IF EXISTS {Table(table.schema or '', table.database)}{cascade}")

    @connected(str)
    def drop_relation(self, relation: Relation) -> str:
        kind, cascade = self._session.kind(table := self._table(relation)), " CASCADE" * (self._dialect == "postgres")
        return self._change(f"DROP {kind.upper()} {table}{cascade}") if kind else ""

    @connected(str)
    def truncate_relation(self, relation: Relation) -> str:
        return self._change(f"TRUNCATE TABLE {relation}")

    @connected(str)
    def rename_relation(self, from_relation: Relation, to_relation: Relation) -> str:
        table = self._table(from_relation)
        if self._dialect == "tsql":
            return self._change(f"EXEC sp_rename {string(str(table))}, {string(to_relation.name)}")
        kind = self._session.kind(table) or "table"
        return self._change(f"ALTER {kind.upper()} {table} RENAME TO {quote(self._table(to_relation).name)}")
