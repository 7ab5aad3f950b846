"""Comparisons, conditions and choices."""

from sqlpipe.adf.dataflow.expressions.casts import comparable, unified
from sqlpipe.adf.dataflow.expressions.table import Builder, Function, fitted, sql
from sqlpipe.adf.dataflow.expressions.terms import fill, let, listed, literal, noted
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.types import BOOLEAN, INTEGER


def _comparison(operator: str) -> Builder:
    return lambda left, right: Value(f"({listed(comparable(left, right), f' {operator} ')})", BOOLEAN)


def _compare(left: Value, right: Value) -> Value:
    template = "CASE WHEN $0 < $1 THEN -1 WHEN $0 > $1 THEN 1 WHEN $0 = $1 THEN 0 END"
    return noted(fill(template, INTEGER, *comparable(left, right)), reach=1)


def _between(value: Value, low: Value, high: Value) -> Value:
    def body(value: Value, low: Value, high: Value) -> Value:
        return _joined("AND")(_comparison(">=")(value, low), _comparison("<=")(value, high))

    return let(body, value, low, high, uses=2)


def _joined(operator: str) -> Builder:
    return lambda *operands: Value(f"({listed(operands, f' {operator} ')})", BOOLEAN)


def _case(*arguments: Value) -> Value:
    conditions = [fitted(each, "boolean", "a condition") for each in arguments[:-1:2]]
    results = unified(*arguments[1::2], *arguments[2 * len(conditions) :])
    branches = [f"WHEN {when.sql} THEN {then.sql}" for when, then in zip(conditions, results, strict=False)]
    branches += [f"ELSE {otherwise.sql}" for otherwise in results[len(conditions) :]]
    return Value(f"CASE {' '.join(branches)} END", results[0].type)


def _among(function: str) -> Builder:
    def build(*operands: Value) -> Value:
        alike = unified(*operands)
        return Value(f"{function}({listed(alike)})", alike[0].type)

    return build


FUNCTIONS = (
    Function("true", "", lambda: literal(True)),
    Function("false", "", lambda: literal(False)),
    Function("null", "", lambda: literal(None)),
    Function("== equals", "any any", _comparison("=")),
    Function("!= notEquals", "any any", _comparison("<>")),
    Function("===", "any any", _comparison("IS NOT DISTINCT FROM")),
    Function("< lesser", "any any", _comparison("<")),
    Function("<= lesserOrEqual", "any any", _comparison("<=")),
    Function("> greater", "any any", _comparison(">")),
    Function(">= greaterOrEqual", "any any", _comparison(">=")),
    Function("<=> equalsIgnoreCase", "string string", sql("(lower($0) = lower($1))", BOOLEAN)),
    Function("compare", "any any", _compare),
    Function("between", "any any any", _between),
    Function("&& and", "boolean boolean boolean*", _joined("AND")),
    Function("|| or", "boolean boolean boolean*", _joined("OR")),
    Function("xor", "boolean boolean", _joined("<>")),
    Function("! not", "boolean", sql("(NOT $0)", BOOLEAN)),
    Function("isNull", "any", sql("($0 IS NULL)", BOOLEAN)),
    Function("notNull", "any", sql("($0 IS NOT NULL)", BOOLEAN)),
    Function("iif", "boolean any any?", _case),
    Function("case", "boolean any any*", _case),
    Function("coalesce iifNull", "any any*", _among("coalesce")),
    Function("greatest", "any any*", _among("greatest")),
    Function("least", "any any*", _among("least")),
)
