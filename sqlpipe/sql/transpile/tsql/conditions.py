"""A condition is no value in T-SQL, and a bit is no condition."""

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql.target import TARGET, rule

TESTS = {"_is_set"}
"""The functions whose rules write a condition."""


def truth_tests(node: exp.Is) -> None:
    """`x IS TRUE` is never NULL."""
    if isinstance(node.expression, exp.Boolean):
        node.replace(exp.NullSafeEQ(this=tree.grouped(node.this), expression=node.expression))


def bits_and_conditions(node: Node) -> None:
    if isinstance(node, exp.Paren) or (isinstance(node, exp.EQ) and isinstance(node.parent, exp.Update)):
        return
    is_condition = isinstance(node, exp.Predicate | exp.Connector | exp.Not) or tree.is_call(node, *TESTS)
    if is_condition != _wants_condition(node) and not isinstance(node, exp.Any | exp.All):
        tree.swap(node, lambda value: tree.typed_call("_as_bit" if is_condition else "_is_set", "BOOLEAN", value))


def _wants_condition(node: Node) -> bool:
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    if isinstance(node.parent, exp.Connector | exp.Not | exp.Where | exp.Having | exp.CheckColumnConstraint):
        return True
    places = ((exp.If, "this"), (exp.Join, "on"), (exp.Merge, "on"), (exp.When, "condition"), (exp.Anonymous, "where"))
    return (type(node.parent), node.arg_key) in places


@rule("_is_set")
def _is_set(call: Call, bit: Operand) -> str:
    return f"{bit.constant:d} = 1" if isinstance(bit.constant, bool) else f"{bit} = 1"


@rule("_as_bit")
def _as_bit(call: Call, condition: Operand) -> str:
    is_two_valued = isinstance(condition.node, exp.Is | exp.Exists | exp.NullSafeEQ | exp.NullSafeNEQ)
    return (
        f"CAST(CASE WHEN {condition} THEN 1 {'ELSE' if is_two_valued else f'WHEN NOT {condition} THEN'} 0 END AS bit)"
    )


TARGET.rules |= {
    exp.Boolean: lambda call: f"CAST({call.node.this:d} AS bit)",
    exp.NullSafeEQ: "{0} IS NOT DISTINCT FROM {1}",
    exp.NullSafeNEQ: "{0} IS DISTINCT FROM {1}",
    exp.Not: "NOT {0}",
}
