"""How a SQL Server session compares, casts and writes down values."""

import re
from abc import ABC

from sqlpipe.connections.session import Session
from sqlpipe.connections.sqlserver import types
from sqlpipe.connections.sqlserver.types import BYTES, TEXT
from sqlpipe.spec.tables import Column
from sqlpipe.sql.times import moved_back
from sqlpipe.sql.types import TIMESTAMPTZ, family
from sqlpipe.sql.values import literal

_FIRST_YEARS = {"datetime": 1753, "smalldatetime": 1900}
_PADDED = ("char", "nchar")


def unicode(value: str) -> str:
    return literal(value, "tsql")


def _is_text(column: Column) -> bool:
    return column.type == "VARCHAR" or types.native(column).name == TEXT


class Expressions(Session, ABC):
    def type_name(self, column: Column) -> str:
        return types.stored(column).name

    def widest(self, existing: Column, incoming: Column) -> Column | None:
        if existing.type == incoming.type:
            return types.widest(existing, incoming)
        wide = super().widest(existing, incoming)
        # These hold less than their hub types do.
        is_narrow = types.native(existing).kind in ("money", "smallmoney", "datetime", "smalldatetime")
        return None if wide is existing and is_narrow else wide

    def comparable(self, sql: str, column: Column) -> str:
        """No collation tells 'a' from 'a ', and no comparison 0x01 from 0x0100, unless something follows them."""
        if column.type == "BLOB":
            return sql if types.stored(column).kind == "binary" else f"CAST({sql} AS {BYTES}) + 0x01"
        if not _is_text(column):
            return sql
        whole = f"CAST({sql} AS {TEXT})"
        exact = f"RTRIM({whole})" if types.native(column).kind in _PADDED else f"({whole} + NCHAR(1))"
        return f"{exact} COLLATE Latin1_General_100_BIN2"

    def strictly(self, sql: str, column: Column) -> str:
        return self.comparable(sql, column)

    def equal(self, left: str, right: str, column: Column) -> str:
        exact, own = super().equal(left, right, column), types.native(column)
        if own.kind not in ("nvarchar", "varchar", *_PADDED):
            return exact
        return f"({left} = {right} COLLATE {own.collation or 'DATABASE_DEFAULT'} AND {exact})"

    def cast(self, sql: str, column: Column) -> str:
        """Never to a length, at which CAST would cut a value short without a word."""
        own = types.stored(column)
        if own.collation:
            return f"CAST(CAST({sql} AS {TEXT}) COLLATE {own.collation} AS varchar(max))"
        if own.kind == "datetime2":
            # Straight from a datetime, .003 would become .003333.
            sql = f"CONVERT(varchar(40), {sql}, 121)"
        name = {"nvarchar": TEXT, "nchar": TEXT, "varbinary": BYTES}.get(own.kind, own.name)
        return f"CAST({sql} AS {name})"

    def exact_cast(self, column: Column, type_name: str) -> str:
        value, wanted = column.sql, Column(column.name, type_name)
        if column.type == type_name:
            return value
        if _is_text(wanted):
            return f"CAST({self.as_text(value, column)} AS {TEXT})"
        cast = f"TRY_CAST({value} AS {self.type_name(wanted)})"
        if _is_text(column):
            finest = {"DATE": "datetime2", "TIMESTAMP": "datetimeoffset"}.get(type_name, self.type_name(wanted))
            finest = "decimal(38,18)" if finest.startswith("decimal") else finest
            is_kept = f"{value} <> N'' AND {cast} = TRY_CAST({value} AS {finest})"
            is_kept += f" AND {value} NOT LIKE N'0[0-9]%'" * (family(type_name) == "number")
        else:
            is_kept = f"TRY_CAST({cast} AS {self.type_name(column)}) = {value}"
        # An expression has no way to raise an error, but a failed conversion quotes its input.
        complaint = unicode(f"column {column.name} has a value that is not exactly a {type_name}: ")
        fail = f"CAST({complaint} + LEFT({self.as_text(value, column)}, 40) AS int)"
        never = f"CAST(CAST({fail} AS varchar(11)) AS {self.type_name(wanted)})"
        return f"CASE WHEN {value} IS NULL OR {is_kept} THEN {cast} ELSE {never} END"

    def as_text(self, sql: str, column: Column) -> str:
        match column.type:
            case "TIMESTAMP" | "DATE" | "TIME":
                return f"CONVERT(varchar(40), {sql}, 121)"
            case kind if kind == TIMESTAMPTZ:
                return f"CONVERT(varchar(40), CAST(SWITCHOFFSET({sql}, '+00:00') AS datetime2), 121) + '+00:00'"
            case "FLOAT" | "DOUBLE":
                return f"CONVERT(varchar(40), {sql}, 3)"
            case "BLOB":
                return f"CONVERT(varchar(max), CAST({sql} AS {BYTES}), 1)"
            case "BOOLEAN":
                return f"CASE {sql} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END"
            case "UUID":
                return f"LOWER(CAST({sql} AS varchar(36)))"
        # As money, it would be cut to two decimals.
        is_money = types.native(column).kind.endswith("money")
        return f"CAST({f'CAST({sql} AS decimal(19,4))' if is_money else sql} AS {TEXT})"

    def constant(self, text: str, column: Column) -> str:
        own = types.stored(column)
        if _is_text(column):
            return unicode(text)
        if column.type == "BLOB":
            return f"CONVERT({own.name}, {unicode(text)}, 1)"
        if column.type == TIMESTAMPTZ:
            return f"CAST({unicode(re.sub(r'(:[0-9.]+[-+][0-9]{2})$', _with_minutes, text))} AS datetimeoffset)"
        if column.type == "TIMESTAMP":
            # Only datetime2 reads ISO text alike in every language, and only a datetime equals a datetime's .003.
            moment = f"CAST({unicode(text)} AS datetime2)"
            return f"CAST({moment} AS datetime)" if own.kind == "datetime" else moment
        return f"CAST({unicode(text)} AS {own.name})"

    def earlier(self, text: str, seconds: float, column: Column) -> str:
        moment = moved_back(text, seconds, _FIRST_YEARS.get(types.native(column).kind, 1))
        return self.constant(moment.date().isoformat() if column.type == "DATE" else moment.isoformat(" "), column)

    def now(self, column: Column) -> str:
        if column.type == TIMESTAMPTZ:
            return "SYSDATETIMEOFFSET()"
        # The column may be in either, and a checkpoint that lags loses nothing.
        return "CASE WHEN SYSDATETIME() < SYSUTCDATETIME() THEN SYSDATETIME() ELSE SYSUTCDATETIME() END"

    def is_past(self, sql: str, column: Column) -> str:
        if types.native(column).kind == "rowversion":
            return f"{sql} < MIN_ACTIVE_ROWVERSION()"
        return super().is_past(sql, column)


def _with_minutes(offset: re.Match[str]) -> str:
    return f"{offset[0]}:00"
