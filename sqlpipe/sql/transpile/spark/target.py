"""The target that the other modules add their rules to: its types, literals and shared phrases."""

import re
from collections.abc import Callable
from functools import wraps

from sqlglot import Dialect, exp, tokens

from sqlpipe.sql import types
from sqlpipe.sql.spark_types import spark_type
from sqlpipe.sql.transpile import oracle
from sqlpipe.sql.transpile.target import Call, F, Operand, Target
from sqlpipe.sql.transpile.tree import NEW_ROWS, NULL_TYPE, Node, Untranslatable
from sqlpipe.sql.transpile.typing import MOMENTS
from sqlpipe.sql.values import spark_string

_OTHER_TYPES = ("VARCHAR", "BOOLEAN", "BLOB", "UUID", "JSON", NULL_TYPE)
_REPEATED_CHARACTERS = 1500
_VOLATILE = re.compile(r"\b(uuid|rand)\(\)")
_STRING = re.compile(r"'[^']*'")


class PlainSpark(Dialect):
    """Standard SQL with backticks. sqlglot's own Spark would move CTEs, and drop constraints."""

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS = ["`"]


def _is_computed(hub: str) -> bool:
    """Spark would keep any other type as text."""
    if inner := oracle.members(hub):
        return "" not in inner and all(each != "INTERVAL" and _is_computed(each) for each in inner.values())
    return hub in (*MOMENTS, *_OTHER_TYPES) or (types.family(hub) == "number" and hub != "UHUGEINT")


def type_name(hub: str) -> str | None:
    if hub == "INTERVAL":
        return "INTERVAL DAY TO SECOND"
    return spark_type(hub.replace(NULL_TYPE, "INTEGER")) if _is_computed(hub) else None


TARGET = Target("spark", "Spark", type_name, syntax=PlainSpark)
TARGET.rules |= {NEW_ROWS: "{0} IS NULL", "uuid": "uuid()", "random": "rand()"}


def rule(*keys: str | type[Node]) -> Callable[[F], F]:
    """For a function of one row, which may repeat its operands.

    One that is random, or so long that a nest of such calls would explode, is computed once, as a lambda's argument.
    """

    def register(function: F) -> F:
        @wraps(function)
        def write(call: Call, *operands: Operand) -> str | None:
            if (sql := function(call, *operands)) is None:
                return None
            once = {f"_v{index}": each for index, each in enumerate(operands) if _is_costly(each, sql)}
            if once:
                named = (
                    Operand(f"_v{index}", each.type, None, each.node) if f"_v{index}" in once else each
                    for index, each in enumerate(operands)
                )
                sql = str(function(call, *named))
                for name, operand in once.items():
                    sql = f"transform(array({operand}), {name} -> {sql})[0]"
            if "(SELECT " in (code := _STRING.sub("", sql)) and _holds_subquery(code):
                raise call.refuse("of a subquery")
            return sql

        TARGET.rule(*keys)(write)
        return function

    return register


def _is_costly(operand: Operand, sql: str) -> bool:
    if operand.constant is not None or isinstance(operand.node, exp.Lambda) or "(SELECT " in sql:
        return False
    repeats = sql.count(operand) - 1
    return repeats * len(operand) > _REPEATED_CHARACTERS or (repeats > 0 and bool(_VOLATILE.search(operand)))


def _holds_subquery(code: str) -> bool:
    """Whether a function that takes a lambda has a subquery anywhere in its arguments, which Spark rejects."""
    calls: list[set[str]] = [set()]
    for token in re.findall(r"`[^`]*`|[()]|SELECT | -> ", code):
        if token == "(":
            calls.append(set())
        elif token != ")":
            calls[-1].add(token)
        elif {"inner", " -> "} <= (closed := calls.pop()):
            return True
        elif closed & {"inner", "SELECT "}:
            calls[-1].add("inner")
    return False


def quoted(text: str) -> str:
    """With no quote inside, so that `enclosed` can tell where it ends."""
    return "'" + spark_string(text)[1:-1].replace("\\'", "\\u0027") + "'"


def plain(sql: str, hub: str, function: str = "CAST") -> Operand:
    """Spark's own cast."""
    if (name := type_name(hub)) is None:
        raise Untranslatable(f"the type {hub}")
    return Operand(f"{function}({sql} AS {name})", hub)


def or_failure(sql: str, value: str, problem: str) -> str:
    """Fails where the SQL is NULL, though the text that it reads is not."""
    return f"coalesce({sql}, CASE WHEN {value} IS NOT NULL THEN raise_error({quoted(problem + ': ')} || {value}) END)"


@rule(exp.Literal)
def literal(call: Call) -> str:
    written = call.node.name.replace("_", "")
    if call.node.is_string:
        return quoted(call.node.name)
    if call.type == "DOUBLE":
        return f"{float(written)!r}D"
    return written if call.type == "INTEGER" else f"{written}L" if call.type == "BIGINT" else plain(written, call.type)


@TARGET.rule(exp.Column)
def column(call: Call) -> str | None:
    """What is taken for text has a native type only if it has a collation, or is no text to Spark."""
    is_text = call.node.meta.get("type") == "VARCHAR" and call.node.text("table")
    native = call.node.meta.get("native", "") if is_text else ""
    if native.startswith("string collate") and call.is_exact:
        return f"collate({call.writer.sql(call.node)}, 'UTF8_BINARY')"
    is_odd = native.startswith(("variant", "time(", "interval "))
    return f"CAST({call.writer.sql(call.node)} AS STRING)" if is_odd else None


@rule("typeof")
def type_text(call: Call, value: Operand) -> str:
    return quoted(value.type)


@rule("error")
def error(call: Call, message: Operand) -> str:
    return f"raise_error({message})"
