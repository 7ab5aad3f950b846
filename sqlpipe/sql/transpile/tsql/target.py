"""The target that the other modules add their rules to: its types, literals and shared phrases."""

import re

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.target import Call, Operand, Target
from sqlpipe.sql.transpile.tree import NULL_TYPE
from sqlpipe.sql.values import literal

TEXT = "nvarchar(max)"
BY_CODE = "COLLATE Latin1_General_100_BIN2"
BY_CHARACTER = "COLLATE Latin1_General_100_CS_AS_SC"
"""Counts a character outside the first 65,536 as one, and not as two."""
_DEEPEST_CASE = 10
_LONGEST_NAME = 128
_TYPES = {
    "BOOLEAN": "bit",
    "UTINYINT": "tinyint",
    **dict.fromkeys(("TINYINT", "SMALLINT"), "smallint"),
    **dict.fromkeys(("USMALLINT", "INTEGER", NULL_TYPE), "int"),
    **dict.fromkeys(("UINTEGER", "BIGINT"), "bigint"),
    "UBIGINT": "decimal(20,0)",
    "HUGEINT": "decimal(38,0)",
    "FLOAT": "real",
    "DOUBLE": "float",
    "VARCHAR": TEXT,
    "DATE": "date",
    "TIME": "time(6)",
    "TIMESTAMP": "datetime2(6)",
    types.TIMESTAMPTZ: "datetimeoffset(6)",
    "UUID": "uniqueidentifier",
    "BLOB": "varbinary(max)",
}
# Stored types that would compute otherwise than their hub types do.
_READ_AS = {"datetime": "datetime2(3)", "smalldatetime": "datetime2(0)"}
_READ_AS |= {"money": "decimal(19,4)", "smallmoney": "decimal(10,4)", "text": TEXT, "ntext": TEXT, "xml": TEXT}


def type_name(hub: str) -> str | None:
    return hub.lower().replace(" ", "") if re.fullmatch(r"DECIMAL\(\d+, ?\d+\)", hub) else _TYPES.get(hub)


TARGET = Target("tsql", "SQL Server", type_name)
rule = TARGET.rule


def cast(call: Call, sql: str, hub: str | None = None) -> str:
    """T-SQL's own cast: to the type of the call's result, unless another is given."""
    if (name := type_name(hub or call.type)) is None:
        raise call.refuse(f"of type {hub or call.type}")
    return f"CAST({sql} AS {name})"


def quoted(text: str) -> str:
    return literal(text, "tsql")


def failure(call: Call, message: str, value: str, hub: str) -> str:
    """Fails unless the value is NULL. An expression cannot raise an error, but a failed conversion quotes its input."""
    return cast(call, f"CAST(CAST({quoted(message + ': ')} + LEFT({value}, 40) AS int) AS nvarchar(11))", hub)


def need(call: Call, family: str, *operands: Operand) -> None:
    """Refuses an operand of another family of types."""
    for operand in operands:
        if operand.type != NULL_TYPE and types.family(operand.type) != family:
            raise call.refuse(f"of a value of type {operand.type}")


def fixed_text(call: Call, operand: Operand) -> str:
    if not isinstance(operand.constant, str):
        raise call.refuse("with an argument that is not constant text")
    return operand.constant


def fixed_integer(call: Call, operand: Operand) -> int:
    if not isinstance(operand.constant, int):
        raise call.refuse("with an argument that is not a constant whole number")
    return operand.constant


@rule(exp.Literal)
def _literal(call: Call) -> str:
    written = call.node.name
    if call.node.is_string:
        return quoted(written)
    if written.isdigit():
        return written if int(written) < 2**31 else cast(call, written)
    return f"{float(written)!r}{'' if 'e' in repr(float(written)) else 'e0'}" if call.type == "DOUBLE" else written


@rule(exp.Identifier)
def _short_enough(call: Call) -> None:
    """A column with no alias is named by its whole expression. Postgres cuts a long name itself; SQL Server fails."""
    call.node.set("this", call.node.name.encode("utf-16-le")[: 2 * _LONGEST_NAME].decode("utf-16-le", "ignore"))


@rule(exp.Column)
def _column(call: Call) -> str | None:
    name = _READ_AS.get(call.node.meta.get("native", "").partition(" ")[0])
    is_set = isinstance(call.node.parent, exp.EQ) and isinstance(call.node.parent.parent, exp.Update)
    return (
        f"CAST({call.writer.sql(call.node)} AS {name})"
        if name and not (is_set and call.node.arg_key == "this")
        else None
    )


@rule(exp.Alias, exp.Where, exp.Having)
def _shallow_enough(call: Call) -> None:
    depth = 0
    for word in re.findall(r"'[^']*'|\[[^\]]*\]|\bCASE\b|\bEND\b", call.writer.sql(call.node.this)):
        depth += (word == "CASE") - (word == "END")
        if depth > _DEEPEST_CASE:
            raise tree.refuse(f"an expression that needs CASE nested more than {_DEEPEST_CASE} deep", call.node)
