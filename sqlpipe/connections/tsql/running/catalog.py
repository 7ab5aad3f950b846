"""Finds tables by T-SQL's rules, and remembers the types that it declared them with."""

import re
from dataclasses import replace

from sqlpipe.connections.session import Session
from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.scopes import Stored, StoredColumn
from sqlpipe.connections.tsql.running.routines import Routines
from sqlpipe.connections.tsql.running.system_views import system_view
from sqlpipe.connections.tsql.syntax.tree import Name
from sqlpipe.connections.tsql.types import Type
from sqlpipe.spec.tables import Table
from sqlpipe.sql.values import string

# An engine has no nvarchar(40) or datetime, so the declared type is kept in the column's comment.
_DECLARED = re.compile(
    r"T-SQL: (\w+)(?:\((\w+)(?:,(\d+))?\))?(?: collate (\w+))?( computed| identity\((-?\d+),(-?\d+)\))?"
)
_PG_TYPES = re.compile(r"character( varying)?\((\d+)\)")
_TABLES = {
    "duckdb": """
        SELECT * FROM (
            SELECT schema_name, table_name AS name, TRUE, database_name FROM duckdb_tables() UNION ALL
            SELECT schema_name, view_name, FALSE, database_name FROM duckdb_views() WHERE NOT internal
        ) WHERE database_name = current_database() AND lower(name) = lower({0})""",
    "postgres": """
        SELECT nspname, relname, relkind IN ('r', 'f'), current_database() FROM pg_class
        JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND lower(relname) = lower({0}) ORDER BY relname = {0} DESC""",
}
_DETAILS = {
    "duckdb": """
        SELECT column_name, comment, column_default, FALSE FROM duckdb_columns()
        WHERE table_name = {name} AND schema_name = {schema} AND database_name = {database}""",
    "postgres": """
        SELECT attname, col_description(attrelid, attnum), coalesce(
            'nextval(' || quote_literal(pg_get_serial_sequence({table}, attname)) || ')', pg_get_expr(adbin, adrelid)
        ), attidentity <> ''
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = to_regclass({table}) AND attnum > 0 AND NOT attisdropped""",
}
_SCHEMAS = {
    "duckdb": "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()",
    "postgres": "SELECT nspname FROM pg_namespace",
}


class Catalog:
    def __init__(self, session: Session, routines: Routines) -> None:
        self.session, self.routines = session, routines
        self.datasets: dict[str, str] = {}
        """The engine's SQL for each name that stands for a dataset."""
        self.pretended: dict[Table, Stored | None] = {}
        """What a batch that is only being checked would have made."""
        self._found: dict[Name, Stored | None] = {}
        self._own_schema = session.database.schema or "dbo"

    def forget(self) -> None:
        self._found.clear()

    def schema(self, name: str) -> str | None:
        known = [found for (found,) in self.session.fetch(_SCHEMAS[self.session.dialect])]
        return name if name in known else next((found for found in known if found.lower() == name.lower()), None)

    def place(self, name: Name) -> Table:
        """Where a new object of this name goes."""
        if name[-1].startswith(("#", "@")):
            return Table(name[-1].lower())
        if len(name) > 3 or (len(name) == 3 and not self.routines.is_this_database(name[0])):
            raise refuse(f"another database or server ({'.'.join(name)})")
        if len(name) > 1 and name[-2]:
            return Table(name[-1], name[-2])
        return Table(name[-1], "dbo" if self._own_schema in ("main", "public") else self._own_schema)

    def require(self, name: Name) -> Stored:
        if found := self.find(name):
            return found
        raise Failure(208, f"Invalid object name '{'.'.join(name)}'.")

    def find(self, name: Name) -> Stored | None:
        if self.pretended and (key := _folded(self.place(name))) in self.pretended:
            return self.pretended[key]
        if name not in self._found:
            self._found[name] = self._look_up(name)
        return self._found[name]

    def pretend(self, name: Name, columns: list[StoredColumn] | None) -> None:
        table = self.place(name)
        self.pretended[_folded(table)] = Stored(str(table), tuple(columns), table, True) if columns else None

    def _look_up(self, name: Name) -> Stored | None:
        if sql := self.datasets.get(name[-1]) or system_view(name, self.session.dialect, self.routines):
            columns = self.session.describe(f"SELECT * FROM {sql} AS q")
            return Stored(sql, tuple(StoredColumn(column.name, types.from_hub(column.type)) for column in columns))
        table = self.place(name)
        if not table.schema:
            return self._read(table, True) if self.session.kind(table) else None
        is_qualified = len(name) > 1 and name[-2]
        rows = self.session.fetch(_TABLES[self.session.dialect].format(string(table.name)))
        for wanted in [table.schema] if is_qualified else [table.schema, "dbo", self._own_schema]:
            for schema, found, is_table, _ in rows:
                if schema.lower() == wanted.lower():
                    return self._read(Table(found, schema), is_table)
        return None

    def _read(self, table: Table, is_table: bool) -> Stored:
        sql = _DETAILS[self.session.dialect].format(
            table=string(str(table)),
            name=string(table.name),
            schema=string(table.schema or "main"),
            database="current_database()" if table.schema else "'temp'",
        )
        details = {name: rest for name, *rest in self.session.fetch(sql)}
        columns = []
        for column in self.session.describe(f"SELECT * FROM {table}"):
            comment, default, is_identity = details.get(column.name, (None, None, False))
            found = StoredColumn(column.name, kind := types.from_hub(column.type), default, False, 1, int(is_identity))
            if sized := _PG_TYPES.fullmatch(column.native):
                found = replace(found, type=Type("nvarchar", int(sized[2])))
            if (declared := _DECLARED.match(comment or "")) and self._fits(stated := _declared(declared), kind):
                seed, step = (int(number or 0) if default else 0 for number in declared.group(6, 7))
                found = StoredColumn(column.name, stated, default, declared[5] == " computed", seed, step)
            columns.append(found)
        return Stored(str(table), tuple(columns), table, is_table)

    def _fits(self, declared: Type, actual: Type) -> bool:
        """Whether the comment still holds: something else may have changed the column since."""
        storage = Engine(self.session.dialect).storage
        return storage(declared) == storage(actual)

    def remember(self, table: Table, column: StoredColumn) -> str:
        """The statement that keeps a column's declared type."""
        role = f" identity({column.seed},{column.step})" if column.is_identity else " computed" * column.is_computed
        return f"COMMENT ON COLUMN {table}.{column.sql} IS {string(f'T-SQL: {column.type}{role}')}"


def _folded(table: Table) -> Table:
    return Table(table.name.lower(), table.schema and table.schema.lower())


def _declared(comment: re.Match[str]) -> Type:
    if comment[1].isupper():
        return Type(comment[1])
    sizes = [None if size == "max" else int(size) for size in comment.group(2, 3) if size]
    return replace(types.declared(comment[1], sizes, 1), collation=comment[4] or "")
