"""The target that the other modules add their rules to, with those for columns, literals and casts."""

from dataclasses import replace

from sqlglot import exp

from sqlpipe.spec.tables import Column
from sqlpipe.sql import types
from sqlpipe.sql.transpile.postgres import casts
from sqlpipe.sql.transpile.target import Call, Operand, Target
from sqlpipe.sql.transpile.tree import NEW_ROWS, NULL_TYPE

TEXTS = ("VARCHAR", "VARCHAR[]")
_OWN_TEXT = ("text", "character varying", "VARCHAR")


def stored_column(column: Column) -> Column:
    """Keeps the native type only where Postgres would not treat it as DuckDB does the column's own."""
    if column.native != "numeric" and (column.type != "VARCHAR" or column.native.startswith(_OWN_TEXT)):
        return replace(column, native="")
    # A numeric too wide for DuckDB travels as text, but in a query it is a number.
    if column.native.startswith("numeric"):
        return replace(column, type="HUGEINT" if column.native.endswith(",0)") else "DECIMAL(38,9)")
    return column


TARGET = Target("postgres", "Postgres", casts.type_name, stored_column=stored_column)
rule = TARGET.rule
TARGET.rules |= dict.fromkeys((exp.OnConflict, exp.Alter, exp.AlterRename, exp.RenameColumn, exp.Index))
TARGET.rules |= {"_bytewise": '{0} COLLATE "C"', "uuid": "gen_random_uuid()", NEW_ROWS: "{0} IS NULL"}
TARGET.rules["_or_empty"] = "coalesce({0}, '{{}}')"


@rule("_exact")
def exact(call: Call, value: Operand) -> str:
    return f'{value} COLLATE "C"' if call.is_exact and value.type in TEXTS else value


@rule("_typed")
def _typed(call: Call, value: Operand) -> str:
    return casts.plain(value, call.type.replace(NULL_TYPE, "INTEGER"))


@rule(exp.Column)
def column(call: Call) -> str | None:
    """A char(n), citext or enum would not compare as text does, and a NULL with no type would be text."""
    kind, native = call.node.meta.get("type"), call.node.meta.get("native")
    if kind == NULL_TYPE:
        return "NULL"
    is_odd = kind == "VARCHAR" and native and not native.startswith(_OWN_TEXT) and call.node.text("table")
    return f"CAST({call.writer.sql(call.node)} AS text)" if is_odd else None


@rule(exp.Literal)
def literal(call: Call) -> str | None:
    is_plain = call.node.is_string or call.type in ("INTEGER", "BIGINT") or call.type.startswith("DECIMAL")
    return None if is_plain else casts.plain(call.node.name, call.type)


@rule(exp.Cast)
def cast(call: Call, value: Operand) -> str:
    is_resized = value.type == call.type and types.digits(call.type)
    return casts.plain(value, call.type) if is_resized else casts.cast(value, call.type)


@rule(exp.TryCast)
def try_cast(call: Call, value: Operand) -> str:
    if (sql := casts.try_cast(value, call.type)) is None:
        raise call.refuse(f"from {value.type} to {call.type}")
    return sql


@rule("coalesce", "nullif", "greatest", "least")
def choose(call: Call, first: Operand, *rest: Operand) -> str:
    lead = exact(call, first) if call.name in ("greatest", "least") else first
    sql = f"{call.name}({', '.join((lead, *rest))})"
    return casts.plain(sql, call.type) if call.name == "nullif" and rest[0].type != call.type != NULL_TYPE else sql


@rule("typeof")
def type_text(call: Call, value: Operand) -> str:
    return f"'{value.type}'"
