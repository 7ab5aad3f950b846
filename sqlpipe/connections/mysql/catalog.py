"""What a MySQL server says of its tables, and of its other sessions."""

import re
from abc import ABC
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlpipe.connections.mysql.expressions import Expressions, string
from sqlpipe.connections.mysql.types import Native
from sqlpipe.connections.session import TableKind
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.tables import Columns, Table

if TYPE_CHECKING:
    from sqlpipe.connections.mysql.database import MySQL

KEY_INDEX = "_sqlpipe_key"
_SERVERS_OWN = "('information_schema', 'mysql', 'performance_schema', 'sys')"


class Catalog(Expressions, ABC):
    database: "MySQL"

    def _about(self, table: Table, view: str, fields: str, rest: str = "", owner: str = "table") -> list[Any]:
        """Rows of an `information_schema` view, where names may match in any case."""
        schema, name = f"{owner}_schema", "event_object_table" if view == "triggers" else f"{owner}_name"
        wanted = table.schema or self.database.schema, table.name
        where = f"{schema} = {string(wanted[0])} AND {name} = {string(wanted[1])}"
        rows = self.fetch(f"SELECT {schema}, {name}, {fields} FROM information_schema.{view} WHERE {where} {rest}")
        return [row[2:] for row in rows if row[:2] == wanted or self._line.folds_names]

    def find(self, table: Table) -> Table:
        if table.database:
            raise SqlpipeError(f"'{table.label}' is not a MySQL table's name", hint="Write name or database.name.")
        return Table(table.name.lower(), table.schema and table.schema.lower()) if self._line.folds_names else table

    def kind(self, table: Table) -> TableKind | None:
        rows = self._about(table, "tables", "table_type")
        return None if not rows else "view" if "VIEW" in rows[0][0] else "table"

    def engine(self, table: Table) -> str | None:
        return next((engine for (engine,) in self._about(table, "tables", "engine")), None)

    def tables(self, schema: str | None) -> list[Table]:
        within = f"= {string(schema)}" if schema else f"NOT IN {_SERVERS_OWN}"
        sql = f"SELECT table_name, table_schema FROM information_schema.tables WHERE table_schema {within}"
        rows = self.fetch(f"{sql} AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY 2, 1")
        return [Table(*row) for row in rows]

    def columns(self, table: Table) -> Columns | None:
        """With what a query's description lacks, and a write must respect: a text's true type and its collation."""
        fills_itself = "coalesce(column_default, 'NULL') <> 'NULL' OR extra <> ''"
        rows = self._about(table, "columns", f"column_name, column_type, collation_name, {fills_itself}")
        if not rows:
            return None
        facts, found = {name: rest for name, *rest in rows}, []
        for column in self.describe(f"SELECT * FROM {table}"):
            native, collation, has_default = facts[column.name]
            if Native.of(column).is_text or column.type == "BLOB":
                is_usual = collation in (None, self.exact_collation)
                column = replace(column, native=native if is_usual else f"{native} COLLATE {collation}")
            found.append(replace(column, has_default=bool(has_default)))
        return tuple(found)

    def indexes(self, table: Table) -> dict[str, tuple[str, ...]]:
        found: dict[str, tuple[str, ...]] = {}
        rest = "AND index_type = 'BTREE' ORDER BY seq_in_index"
        for index, name in self._about(table, "statistics", "index_name, column_name", rest):
            found[index] = (*found.get(index, ()), name)
        return found

    def primary_key(self, table: Table) -> tuple[str, ...]:
        return self.indexes(table).get("PRIMARY", ())

    def takes_upserts(self, table: Table, key: Columns) -> bool:
        """Whether a row can clash only by this key, and trying to insert one that is there would have no effect."""
        unique = self._about(table, "statistics", "index_name, column_name, sub_part", "AND non_unique = 0")
        is_only_key = set(unique) == {("PRIMARY", column.name, None) for column in key}
        return is_only_key and not self._about(table, "triggers", "1", owner="event_object")

    def definition(self, table: Table) -> list[str]:
        """The lines of its CREATE TABLE, between the parentheses."""
        lines: list[str] = self.fetch(f"SHOW CREATE TABLE {table}")[0][1].split("\n")
        return [line.strip().removesuffix(",") for line in lines if line.startswith("  ")]

    def has_dependents(self, table: Table) -> bool:
        """Views and grants go by name, so they outlive a rebuild."""
        rules = (
            "is_nullable = 'NO' OR column_comment <> '' OR extra <> '' OR coalesce(column_default, 'NULL') <> 'NULL'"
        )
        is_special = "AND (table_comment <> '' OR create_options <> '' OR table_type <> 'BASE TABLE')"
        return bool(
            self._about(table, "columns", "1", f"AND ({rules} OR collation_name <> '{self.exact_collation}')")
            or self._about(table, "statistics", "1", f"AND index_name <> '{KEY_INDEX}'")
            or self._about(table, "table_constraints", "1")
            or self._about(table, "triggers", "1", owner="event_object")
            or self._about(table, "tables", "1", is_special)
        )

    def referrers(self, table: Table) -> list[str]:
        rows = self._about(table, "key_column_usage", "table_name", owner="referenced_table")
        return [name for (name,) in rows if name != table.name]

    def is_quiet(self) -> bool:
        """Only a user with PROCESS sees the others, and no server sees what is open on its primary or its peers."""
        try:
            status = self.fetch("SHOW ENGINE INNODB STATUS")[0][2]
        except SqlError:
            return False
        shared = "'read_only', 'wsrep_on', 'group_replication_group_name'"
        settings = self.fetch(f"SHOW GLOBAL VARIABLES WHERE variable_name IN ({shared})")
        # A statement takes its next id a moment before InnoDB lists its transaction.
        running = self.fetch(
            "SELECT 1 FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND "
            "(user = 'system user' AND command <> 'Daemon' OR info NOT REGEXP '(?i)^(select|show) ')"
        )
        is_open = re.search(r"---TRANSACTION \w+, ACTIVE|\.\.\. ?truncated\.\.\.", status)
        return not (is_open or running or any(value not in ("OFF", "", None) for _, value in settings))
