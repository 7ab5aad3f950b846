"""An expression written for the engine, with its SQL Server type."""

import hashlib
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.types import CONDITION, INT, NULL, Type
from sqlpipe.sql.values import literal, string

_SHORT = 80
_VOLATILE = re.compile(r"random\(|random_uuid\(")
_WINDOW = re.compile(r"\) OVER \(|\dw\0")
"""A window, or the mark that stands for one."""
_MARKS = itertools.count()


@dataclass(frozen=True)
class Value:
    sql: str
    """Safe to use as an operand, with no more parentheses."""
    type: Type
    constant: str | int | None = None
    """The text or whole number, if it is known before the statement runs."""
    is_variable: bool = False
    """Whether it is made of variables and literals alone."""

    def __str__(self) -> str:
        return self.sql

    @property
    def is_null(self) -> bool:
        return bool(re.fullmatch(r"NULL|CAST\(NULL AS [\w ]+(\([\d, ]+\))?\)", self.sql))

    @property
    def is_fixed(self) -> bool:
        """Whether it is the same for every row."""
        return self.is_variable or self.constant is not None or self.is_null

    def known(self, what: str) -> str:
        """The text of an argument that decides how its function is written."""
        if self.constant is not None:
            return str(self.constant)
        if self.is_null:
            raise Failure(8116, f"{what} is NULL.")
        raise refuse(f"{what} that is not a literal or a variable")


NOTHING = Value("NULL", NULL)


def text(written: str, *, is_unicode: bool = False) -> Value:
    size = max(len(written), 1)
    kind = Type("nvarchar" if is_unicode else "varchar", size if size <= (4000 if is_unicode else 8000) else None)
    return Value(string(written), kind, written)


def integer(whole: int) -> Value:
    return Value(literal(whole), INT, whole)


def number(written: str, engine: Engine) -> Value:
    if written.startswith("$"):
        return typed(written[1:], Type("money", scale=4), engine)
    if "e" in written.lower():
        return typed(string(written), types.FLOAT, engine)
    whole, _, fraction = written.lstrip("0").partition(".")
    if len(whole + fraction) > types.MAX_DIGITS:
        raise Failure(1007, "This number is out of the range for numeric representation (maximum precision 38).")
    if "." not in written and int(whole or 0) < 2**31:
        # Beside a decimal, a literal counts only the digits that it has.
        return replace(integer(int(whole or 0)), type=Type("int", len(whole) or 1))
    return typed(format(Decimal(written), "f"), types.decimal(len(whole), len(fraction)), engine)


def constant(written: str | None, kind: Type, engine: Engine) -> Value:
    """A variable's value, from the text that the engine gives for it."""
    known = None if written is None else int(written) if kind.is_integer else written if kind.is_text else None
    return Value(engine.cast(literal(written), kind), kind, known, is_variable=True)


def typed(sql: str, kind: Type, engine: Engine) -> Value:
    return Value(engine.cast(sql, kind), kind)


def condition(sql: str) -> Value:
    return Value(f"({sql})", CONDITION)


def once(engine: Engine, build: Callable[..., Value], *values: Value) -> Value:
    """`build(*values)`, with no long or random argument written twice, which nesting would make exponential."""
    marks = {
        index: f"\0{next(_MARKS)}{'w' * bool(_WINDOW.search(value.sql))}\0"
        for index, value in enumerate(values)
        if len(value.sql) > _SHORT or "SELECT" in value.sql or "\0" in value.sql or _VOLATILE.search(value.sql)
    }
    result = build(*(replace(value, sql=marks.get(index, value.sql)) for index, value in enumerate(values)))
    pieces = {mark: values[index].sql for index, mark in marks.items()}
    # A window cannot move into the subquery that Postgres would need.
    is_pinned = not engine.is_duckdb and any(map(_WINDOW.search, pieces.values()))
    is_shared = not is_pinned and any(result.sql.count(mark) > 1 for mark in pieces)
    needs_binding = is_shared or (engine.is_duckdb and pieces and " lambda " in result.sql)
    bindings = {}
    if needs_binding:
        # Named by content, so that equal expressions stay equal.
        record = "l" + hashlib.blake2b(repr([*pieces.values()]).encode(), digest_size=4).hexdigest()
        bindings = {f"{record}.v{index}": sql for index, sql in enumerate(pieces.values())}
        pieces = dict(zip(pieces, bindings, strict=True))
    sql = re.sub("\0\\d+w?\0", lambda mark: pieces.get(mark[0], mark[0]), result.sql) if pieces else result.sql
    return replace(result, sql=engine.let(bindings, sql) if bindings else sql)
