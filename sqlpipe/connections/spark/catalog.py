"""What the cluster's catalog says of its tables."""

import re
from abc import ABC
from itertools import takewhile
from typing import NamedTuple

from sqlpipe.connections.session import Session, TableKind
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Columns, Table, quote
from sqlpipe.sql.values import spark_string

_WITH_MERGE = ("delta", "iceberg", "hudi", "paimon")
_MISSING = ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND", "Database not found")


def has_merge(format: str) -> bool:
    """These formats also replace a table in one commit."""
    return any(name in format.lower() for name in _WITH_MERGE)


def is_text(format: str) -> bool:
    """What such a format gives back depends on its options. By default CSV trims text, and cuts times short."""
    return format.lower().rpartition(".")[2].removesuffix("fileformat") in ("csv", "json", "xml", "text", "hive")


class Stored(NamedTuple):
    kind: TableKind
    format: str
    partition_by: tuple[str, ...]
    is_external: bool = False
    widths: tuple[tuple[str, int], ...] = ()
    """Of its CHAR and VARCHAR columns, which a SELECT shows as plain text."""
    is_text: bool = False

    @property
    def spares_partitions(self) -> bool:
        """In Hive's formats an overwrite leaves each partition that it has no rows for, whatever the settings."""
        return bool(self.partition_by) and self.format.lower() == "hive"


class Catalog(Session, ABC):
    def stored(self, table: Table) -> Stored | None:
        rows = self._unless_missing(f"DESCRIBE TABLE EXTENDED {table}")
        if not rows:
            return None
        labels = [label for label, *_ in rows]
        details = {label: value for label, value, *_ in rows[labels.index("") :]} if "" in labels else {}
        start = labels.index("# Partition Information") + 2 if "# Partition Information" in labels else len(rows)
        keys = takewhile(lambda label: label and not label.startswith("# "), labels[start:])
        kind: TableKind = "view" if details.get("Type", "VIEW") == "VIEW" else "table"
        sized = ((name, re.fullmatch(r"(?:var)?char\((\d+)\)", of or "")) for name, of, *_ in rows)
        widths = tuple((name, int(size[1])) for name, size in sized if size)
        is_external = details.get("Type") == "EXTERNAL"
        return Stored(kind, details.get("Provider", ""), tuple(keys), is_external, widths, _is_text(details))

    def _unless_missing(self, sql: str) -> list[tuple[str, ...]]:
        try:
            return self.fetch(sql)
        except SqlError as error:
            if any(mark in error.message for mark in _MISSING):
                return []
            raise

    def kind(self, table: Table) -> TableKind | None:
        return stored.kind if (stored := self.stored(table)) else None

    def columns(self, table: Table) -> Columns | None:
        try:
            return self.describe(f"SELECT * FROM {table}")
        except SqlError:
            if self.kind(table):
                raise
        return None

    def names(self, beside: Table, pattern: str = "*") -> list[str]:
        """Of the tables and views in a schema."""
        rows = self._unless_missing(f"SHOW TABLES IN {schema_of(beside)} LIKE {spark_string(pattern)}")
        return [name for _, name, is_temporary in rows if not is_temporary]

    def schemas(self) -> list[str]:
        return [name for name, *_ in self.fetch("SHOW SCHEMAS")]

    def tables(self, schema: str | None) -> list[Table]:
        found = (
            Table(name, each)
            for each in ([schema] if schema else self.schemas())
            for name in self.names(Table("", each))
        )
        return [table for table in found if self.kind(table) == "table"]

    def primary_key(self, table: Table) -> tuple[str, ...]:
        return ()

    def has_dependents(self, table: Table) -> bool:
        """A table that is not sqlpipe's own has a format and a place that someone chose."""
        return True


def _is_text(details: dict[str, str]) -> bool:
    if (format := details.get("Provider", "")).lower() != "hive":
        return is_text(format)
    return not re.search("(?i)parquet|orc|avro", details.get("Serde Library", ""))


def schema_of(table: Table) -> str:
    return ".".join(quote(part) for part in (table.database, table.schema) if part)
