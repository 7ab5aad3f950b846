"""What a SQL Server session asks about tables."""

from abc import ABC
from dataclasses import replace

from sqlpipe.connections.session import Session, TableKind
from sqlpipe.connections.sqlserver import types
from sqlpipe.connections.sqlserver.expressions import unicode
from sqlpipe.connections.sqlserver.portable import as_tsql
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Columns, Table, quote
from sqlpipe.sql.statements import subquery

KEY_INDEX = "_sqlpipe_key"
# Places in the answer of sp_describe_first_result_set.
_NAME, _TYPE, _COLLATION, _USER_TYPE = 2, 5, 9, 13
_DEPENDENTS = (
    "objects WHERE parent_object_id = {id}",
    f"indexes WHERE object_id = {{id}} AND name <> N'{KEY_INDEX}'",
    "columns WHERE object_id = {id} AND (is_nullable = 0 OR is_computed = 1 OR is_masked = 1)",
    "tables WHERE object_id = {id} AND (temporal_type <> 0 OR is_tracked_by_cdc = 1 OR is_replicated = 1)",
    "database_permissions WHERE class = 1 AND major_id = {id}",
    "extended_properties WHERE class = 1 AND major_id = {id}",
    "security_predicates WHERE target_object_id = {id}",
    "dm_sql_referencing_entities({name}, N'OBJECT')",
)


def system(table: Table) -> str:
    """The `sys` schema of the table's database."""
    return f"{quote(table.database)}.sys" if table.database else "sys"


def _id(table: Table) -> str:
    return f"OBJECT_ID({unicode(str(table))})"


class Catalog(Session, ABC):
    def describe(self, sql: str) -> Columns:
        sql = f"SELECT * FROM {subquery(sql)}"
        rows = self.fetch(f"EXEC sys.sp_describe_first_result_set {unicode(as_tsql(sql))}")
        return tuple(types.column(row[_NAME], row[_TYPE] or row[_USER_TYPE], row[_COLLATION]) for row in rows)

    def columns(self, table: Table) -> Columns | None:
        if not (filled := self.column_flags(table, "default_object_id <> 0 OR is_identity = 1 OR is_computed = 1")):
            return None
        return tuple(
            replace(column, has_default=filled[column.name] or column.native == "rowversion")
            for column in self.describe(f"SELECT * FROM {table}")
        )

    def column_flags(self, table: Table, condition: str) -> dict[str, bool]:
        """Whether each of the table's rows in sys.columns meets a condition."""
        flag = f"CASE WHEN {condition} THEN 1 ELSE 0 END"
        rows = self.fetch(f"SELECT name, {flag} FROM {system(table)}.columns WHERE object_id = {_id(table)}")
        return {name: bool(is_met) for name, is_met in rows}

    def kind(self, table: Table) -> TableKind | None:
        rows = self.fetch(f"SELECT type FROM {system(table)}.objects WHERE object_id = {_id(table)}")
        kinds: dict[str, TableKind] = {"U": "table", "V": "view"}
        return kinds.get(rows[0][0].strip()) if rows else None

    def tables(self, schema: str | None) -> list[Table]:
        within = f" AND s.name = {unicode(schema)}" if schema else ""
        rows = self.fetch(
            "SELECT t.name, s.name FROM sys.tables AS t JOIN sys.schemas AS s ON s.schema_id = t.schema_id "
            f"WHERE t.is_ms_shipped = 0{within} ORDER BY s.name, t.name"
        )
        return [Table(*row) for row in rows]

    def has_schema(self, table: Table) -> bool:
        return bool(self.fetch(f"SELECT 1 FROM {system(table)}.schemas WHERE name = {unicode(table.schema or '')}"))

    def primary_key(self, table: Table) -> tuple[str, ...]:
        return self.index_keys(table, "i.is_primary_key = 1")

    def index_keys(self, table: Table, condition: str) -> tuple[str, ...]:
        """The key columns of the table's indexes `i` that meet a condition."""
        rows = self.fetch(
            f"SELECT c.name FROM {system(table)}.indexes AS i "
            f"JOIN {system(table)}.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id "
            f"JOIN {system(table)}.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id "
            f"WHERE i.object_id = {_id(table)} AND k.key_ordinal > 0 AND {condition} ORDER BY k.key_ordinal"
        )
        return tuple(name for (name,) in rows)

    def has_dependents(self, table: Table) -> bool:
        """Also true for a user from whom other people's grants are hidden."""
        database = unicode(quote(table.database)) if table.database else "QUOTENAME(DB_NAME())"
        name = unicode(str(replace(table, database=None)))
        found = (
            f"EXISTS (SELECT 1 FROM {system(table)}.{place.format(id=_id(table), name=name)})" for place in _DEPENDENTS
        )
        is_blind = f"HAS_PERMS_BY_NAME({database}, N'DATABASE', N'VIEW DEFINITION') = 0"
        return bool(self.fetch(f"SELECT 1 WHERE {is_blind} OR {' OR '.join(found)}"))

    def is_quiet(self) -> bool:
        """A replica cannot tell, and nor can a user without VIEW SERVER STATE (on Azure, VIEW DATABASE STATE)."""
        try:
            return not self.fetch(
                "SELECT 1 WHERE DATABASEPROPERTYEX(DB_NAME(), N'Updateability') <> N'READ_WRITE' OR EXISTS ("
                "SELECT 1 FROM sys.dm_tran_database_transactions "
                "WHERE database_id <> 2 AND database_transaction_begin_time IS NOT NULL)"
            )
        except SqlError:
            return False
