"""CASE, and the functions that choose among values."""

from sqlglot import exp

from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE
from sqlpipe.sql.transpile.tsql import exact
from sqlpipe.sql.transpile.tsql.target import cast, rule


@rule("coalesce")
def _coalesce(call: Call, *values: Operand) -> str:
    chosen = _alike(call, *values)
    return chosen[0] if len(chosen) == 1 else f"COALESCE({', '.join(chosen)})"


@rule("greatest", "least")
def _extreme(call: Call, *values: Operand) -> str:
    if call.type in ("UUID", "BLOB"):
        raise call.refuse(f"of type {call.type}")
    keys = [exact.key_sql(call, each) for each in values] if call.type == "VARCHAR" else _alike(call, *values)
    return exact.text_sql(call, f"{call.name.upper()}({', '.join(keys)})")


def _alike(call: Call, *values: Operand) -> list[str]:
    """Decimals of different scales would meet in a type that may round one."""
    return [each if each.type == call.type != NULL_TYPE else cast(call, each) for each in values]


@rule("nullif")
def _nullif(call: Call, value: Operand, other: Operand) -> str:
    if value.type == "VARCHAR":
        return f"CASE WHEN {exact.key_sql(call, value)} = {exact.key_sql(call, other)} THEN NULL ELSE {value} END"
    # NULLIF of a small constant would be a tinyint.
    return f"NULLIF({value if value.constant is None and value != 'NULL' else cast(call, value)}, {other})"


@rule(exp.Case)
def _case(call: Call) -> str | None:
    """As in `_alike`. Nor may every result be a bare NULL."""
    if call.type.startswith("DECIMAL(38") or call.type == NULL_TYPE:
        for holder, key in [*((branch, "true") for branch in call.node.args["ifs"]), (call.node, "default")]:
            holder.set(key, exp.Var(this=cast(call, call.writer.sql(holder.args.get(key) or exp.Null()))))
    return None
