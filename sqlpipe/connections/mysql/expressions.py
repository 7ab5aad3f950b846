"""How a MySQL session compares, casts and writes down values."""

from abc import ABC
from dataclasses import replace

from sqlpipe.connections.mysql import types
from sqlpipe.connections.mysql.line import COMPLAINT, Line
from sqlpipe.connections.mysql.types import Native
from sqlpipe.connections.session import Session
from sqlpipe.spec.errors import unsupported
from sqlpipe.spec.tables import Column
from sqlpipe.sql import types as hub
from sqlpipe.sql.casts import text_shape
from sqlpipe.sql.times import moved_back, without_zone
from sqlpipe.sql.values import literal

_MEDIUM = {False: range(-(2**23), 2**23), True: range(2**24)}
_NARROWER_THAN_HUB = ("mediumint", "year", "bit", "timestamp", "enum", "set")
_SORTED_CHARACTERS = 1900
"""With a digest, they fit in the session's `max_sort_length`."""


def string(text: str) -> str:
    return literal(text, "mysql")


class Expressions(Session, ABC):
    _line: Line

    @property
    def exact_collation(self) -> str:
        """The others take 'a' for 'a ', and most for 'A' too."""
        return "utf8mb4_nopad_bin" if self._line.is_mariadb else "utf8mb4_0900_bin"

    def type_name(self, column: Column) -> str:
        stored = types.stored(column)
        return f"{stored.native} COLLATE {self.exact_collation}" if Native.of(stored).is_text else stored.native

    def widest(self, existing: Column, incoming: Column) -> Column | None:
        old, new = Native.of(existing), Native.of(incoming)
        if old.kind == "json" and new.is_text:
            return existing
        wide = super().widest(existing, incoming)
        if wide is not existing:
            return wide
        if old.kind in _NARROWER_THAN_HUB or ("decimal" in (old.kind, new.kind) and existing.type == "VARCHAR"):
            return existing if old.is_long else None
        if old.room >= new.room or hub.family(existing.type) == "number" or existing.type == "BOOLEAN":
            return existing
        native = types.stored(incoming).native + f" COLLATE {old.collation}" * bool(old.collation)
        return replace(existing, native=native)

    def comparable(self, sql: str, column: Column) -> str:
        """The server sorts and groups by the start of a long value, so a digest stands for the rest."""
        value, own = self._exact(sql, column), Native.of(column)
        if own.room > _SORTED_CHARACTERS or own.kind == "json":
            digested = f"CONCAT(LEFT({value}, {_SORTED_CHARACTERS}), SHA2({value}, 256))"
            return self._exact(f"IF(CHAR_LENGTH({value}) > {_SORTED_CHARACTERS}, {digested}, {value})", column)
        return value

    def _exact(self, sql: str, column: Column) -> str:
        return self._in_collation(sql, self.exact_collation) if Native.of(column).is_text else sql

    def _in_collation(self, sql: str, collation: str) -> str:
        return f"CONVERT({sql} USING {collation.partition('_')[0]}) COLLATE {collation}"

    def strictly(self, sql: str, column: Column) -> str:
        return self.comparable(sql, column)

    def sortable(self, sql: str, column: Column) -> str:
        """An enum sorts by its number, and compares by its name."""
        return self._exact(sql, column) if Native.of(column).kind in ("enum", "set") else sql

    def _compared(self, left: str, operator: str, right: str, column: Column) -> str:
        exact, own = f"{self._exact(left, column)} {operator} {self._exact(right, column)}", Native.of(column)
        return f"({left} {operator} {right} AND {exact})" if own.is_text and own.kind != "json" else exact

    def equal(self, left: str, right: str, column: Column) -> str:
        return self._compared(left, "=", right, column)

    def same(self, left: str, right: str, column: Column) -> str:
        return self._compared(left, "<=>", right, column)

    def differs(self, left: str, right: str, column: Column) -> str:
        return f"NOT ({self._exact(left, column)} <=> {self._exact(right, column)})"

    def _converted(self, sql: str, own: Native) -> str:
        """MySQL's own cast, which rounds and cuts short without an error."""
        if own.kind == "json":
            return f"CAST({sql} AS JSON)"
        if own.is_text:
            return self._in_collation(sql, own.collation or self.exact_collation)
        if own.kind.endswith(("int", "year", "bit")):
            return f"CAST({sql} AS {'UNSIGNED' if own.is_unsigned or own.kind == 'bit' else 'SIGNED'})"
        if own.kind in ("date", "time", "datetime", "timestamp", "decimal"):
            kind = "datetime" if own.kind == "timestamp" else own.kind
            return f"CAST({sql} AS {kind}{f'({own.size})' * bool(own.size)})"
        return f"CAST({sql} AS {own.kind if own.kind in ('float', 'double') else 'BINARY'})"

    def _fits(self, sql: str, column: Column) -> str | None:
        """The condition that a column of this type has room for the value, where its cast does not see to that."""
        own = Native.of(column)
        if own.kind.endswith("int"):
            span = _MEDIUM[own.is_unsigned] if own.kind == "mediumint" else hub.INTEGERS.get(column.type, range(2))
            return f"{sql} BETWEEN {span[0]} AND {span[-1]}"
        if own.kind == "enum" and own.size:
            return f"{self._exact(sql, column)} IN ({own.size})"
        if own.kind == "binary":
            return f"LENGTH({sql}) = {own.room}"
        if not (own.is_long or own.kind.endswith(("char", "binary"))):
            return None
        tests = [f"{'CHAR_' * own.kind.endswith('char')}LENGTH({sql}) <= {own.room}"] * (own.room < 2**32 - 1)
        tests += [f"{self._exact(sql, column)} NOT LIKE '% '"] * (own.kind == "char")
        if own.collation and not own.collation.startswith("utf8mb4"):
            tests.append(f"{self._exact(self._converted(sql, own), column)} = {self._exact(sql, column)}")
        return " AND ".join(tests)

    def _checked(self, value: str, sql: str, is_kept: str, complaint: str) -> str:
        """An expression has no way to raise an error, but one about a number out of range quotes its source."""
        failure = f"EXP(LENGTH(CONCAT({string(f'{COMPLAINT}{complaint};')}, {sql})) + 1000) > 0"
        return f"CASE WHEN {sql} IS NULL OR ({is_kept}) OR {failure} THEN {value} END"

    def cast(self, sql: str, column: Column) -> str:
        value, fits = self._converted(sql, Native.of(column)), self._fits(sql, column)
        if not fits or sql == "NULL":
            return value
        return self._checked(value, sql, fits, f"column {column.sql} has a value that does not fit its type")

    def exact_cast(self, column: Column, type_name: str) -> str:
        sql, wanted = column.sql, Column(column.name, type_name)
        if column.type == type_name:
            return sql
        if type_name == "VARCHAR":
            return self.as_text(sql, column)
        if (hub.family(type_name) == "other" and type_name not in ("TIME", "BLOB")) or type_name == hub.TIMESTAMPTZ:
            hint = "MySQL has no cast to it. Read the column as it is, and cast it in a model."
            raise unsupported(f"declaring the MySQL column '{column.name}' a {type_name}", hint=hint)
        own, given = Native.of(wanted), Native.of(column)
        if not given.is_text:
            value = self._converted(sql, own)
            tests = [f"{self._converted(value, given)} = {sql}", self._fits(sql, wanted)]
        else:
            sql = sql if type_name == "BLOB" else f"NULLIF(TRIM({self._exact(sql, column)}), '')"
            value = self._converted(sql, own)
            shape = text_shape(type_name) or (
                r"[-+]?[\d.]+([eE][-+]?\d+)?" if own.kind in ("float", "double") else ".*"
            )
            tests = [f"{sql} REGEXP {string(f'(?s)^({shape})$')} AND {value} IS NOT NULL"]
            if room := hub.digits(type_name):
                number = f"CAST({sql} AS DECIMAL(65,0))"
                tests.append(self._fits(number, wanted) or f"ABS({number}) <= {10 ** room[0]} AND {value} = {sql}")
        complaint = f"column {column.sql} has a value that is not exactly a {type_name}"
        return self._checked(value, sql, " AND ".join(filter(None, tests)), complaint)

    def as_text(self, sql: str, column: Column) -> str:
        own = Native.of(column)
        if column.type == "BOOLEAN":
            return f"CASE {sql} + 0 WHEN 0 THEN 'false' WHEN 1 THEN 'true' ELSE CONCAT({sql} + 0) END"
        # A float is written with six digits, and a bit as bytes.
        sql = {"float": f"{sql} + 0e0", "bit": f"{sql} + 0"}.get(own.kind, sql)
        return f"CONCAT({sql}, '+00')" if own.kind == "timestamp" else f"CONVERT({sql} USING utf8mb4)"

    def constant(self, text: str, column: Column) -> str:
        own = Native.of(column)
        if column.type == "BOOLEAN" and text in ("true", "false"):
            return text
        if own.is_text:
            return string(text)
        if hub.family(column.type) == "time":
            return f"CAST({string(without_zone(text))} AS DATETIME(6))"
        if room := hub.digits(column.type):
            return f"CAST({string(text)} AS DECIMAL(65,{room[1]}))" if room[1] else f"({int(text.partition('.')[0])})"
        return self._converted(string(text), own)

    def earlier(self, text: str, seconds: float, column: Column) -> str:
        return self.constant(moved_back(text, seconds).isoformat(" "), column)

    def now(self, column: Column) -> str:
        """A time with no zone may have been written in UTC or in the server's zone, so the earlier clock counts."""
        if column.type == hub.TIMESTAMPTZ:
            return "UTC_TIMESTAMP(6)"
        return "LEAST(UTC_TIMESTAMP(6), CONVERT_TZ(UTC_TIMESTAMP(6), '+00:00', @@global.time_zone))"

    def is_past(self, sql: str, column: Column) -> str:
        if hub.family(column.type) == "time":
            return f"{super().is_past(sql, column)} AND MONTH({sql}) * DAYOFMONTH({sql}) > 0"
        return f"{sql} IS NOT NULL"

    def is_null(self, sql: str, column: Column) -> str:
        """A zero date says no more than NULL does about when its row was written."""
        return f"{sql} IS NULL OR {sql} = 0" if hub.family(column.type) == "time" else f"{sql} IS NULL"
