"""What a dialect supplies, and the writing of a tree in it. Whatever has no rule is refused."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from string import Formatter
from typing import Any, TypeVar

from sqlglot import Dialect, ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from sqlpipe.spec.tables import Column
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.rewrites import Rewrite
from sqlpipe.sql.transpile.tree import Node, Untranslatable
from sqlpipe.sql.transpile.typing import operands, type_of

MAX_CHARACTERS = 4 * 2**20
Rule = str | Callable[..., str | None] | None
"""How a function or a kind of node is written.

Text is a format of the operands, as `"lower({0})"`. A function takes the `Call` and then each `Operand`; its signature
says how many it accepts. None, given or returned, leaves the node to sqlglot's generator.
"""
F = TypeVar("F", bound=Callable[..., str | None])

STRUCTURE: dict[str | type[Node], Rule] = dict.fromkeys(
    (
        *(exp.Select, exp.Union, exp.Intersect, exp.Except, exp.Subquery, exp.With, exp.CTE, exp.Values, exp.Tuple),
        *(exp.From, exp.Join, exp.Lateral, exp.Table, exp.TableAlias, exp.Alias, exp.Column, exp.Identifier, exp.Var),
        *(exp.Where, exp.Group, *tree.GROUPING_SETS, exp.Having, exp.Distinct, exp.Star),
        *(exp.Order, exp.Ordered, exp.Limit, exp.Offset, exp.Fetch, exp.LimitOptions, exp.Window, exp.WindowSpec),
        *(exp.Literal, exp.Null, exp.Boolean, exp.Paren, exp.Case, exp.If, exp.And, exp.Or, exp.Not, exp.Is),
        *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ),
        *(exp.In, exp.Between, exp.Exists, exp.Any, exp.All),
        *(exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Whens, exp.When, exp.Schema, exp.TruncateTable),
        *(exp.Create, exp.Drop, exp.Properties, exp.TemporaryProperty, exp.ColumnDef, exp.ColumnConstraint),
        *(exp.NotNullColumnConstraint, exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint, exp.PrimaryKey),
        *(exp.DefaultColumnConstraint, exp.CheckColumnConstraint, exp.Constraint, exp.IndexParameters),
        *(exp.Transaction, exp.Commit, exp.Rollback),
    )
)
"""The nodes that most targets can leave to sqlglot."""
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]""")
_NESTING = re.compile(r"[()]|\bCASE\b|\bEND\b|[^\w.()]")


@dataclass
class Target:
    name: str
    """sqlglot's name for the dialect."""
    title: str
    type_name: Callable[[str], str | None]
    """Its type for one of DuckDB's, if it has one."""
    rules: dict[str | type[Node], Rule] = field(default_factory=lambda: dict(STRUCTURE))
    """By DuckDB's name for a function, or by the class of a node. One in FROM is named as `FROM range`."""
    rewrites: Sequence[Rewrite] = ()
    """Applied after the common ones."""
    statements: Callable[[Node], Sequence[Node]] = lambda statement: [statement]
    """The statements that do the work of one, after the rewrites."""
    stored_column: Callable[[Column], Column] = lambda column: column
    """A column of the target as a query should see it."""
    syntax: type[Dialect] | None = None
    """What writes the nodes that have no rule, if not sqlglot's dialect of that name."""

    def rule(self, *keys: str | type[Node]) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.rules.update(dict.fromkeys(keys, function))
            return function

        return register

    def only_rewritten(self, where: str, *functions: str) -> None:
        """For functions that a rewrite takes away. Any call of one that is left is refused."""

        @self.rule(*functions)
        def refuse(call: Call, *_: Operand) -> str:
            raise call.refuse(where)


class Operand(str):
    """A value as the target writes it, in a form that can stand beside any operator."""

    type: str
    constant: Any
    """Its value if it is a literal, and otherwise None."""
    node: Node | None

    def __new__(cls, sql: str, type_name: str, constant: Any = None, node: Node | None = None) -> "Operand":
        operand = super().__new__(cls, enclosed(sql))
        operand.type, operand.constant, operand.node = type_name, constant, node
        return operand


@dataclass(frozen=True)
class Call:
    """A function or operator that a rule is writing. The nodes below it are written already."""

    node: Node
    writer: "Writer"
    operands: list[Operand]

    @property
    def name(self) -> str:
        return self.node.name if isinstance(self.node, exp.Anonymous) else self.node.key

    @property
    def type(self) -> str:
        return type_of(self.node)

    @property
    def is_exact(self) -> bool:
        """Whether text must compare and sort as in DuckDB, whatever the database's collation."""
        return self.writer.exact_text

    def part(self, key: str) -> str:
        """The SQL of `order` (with ORDER BY), `where` (the condition), `over` (with OVER) or any other child."""
        if not (node := self.node.args.get(key)):
            return ""
        if key != "over":
            return self.writer.sql(node).strip()
        keys = ", ".join(map(self.writer.sql, node.args.get("partition_by") or ()))
        rest = (self.writer.sql(node.args[each]).strip() for each in ("order", "spec") if node.args.get(each))
        return f"OVER ({' '.join(filter(None, (keys and f'PARTITION BY {keys}', *rest)))})"

    def for_subquery(self, value: Operand) -> Operand:
        """The value, unless a subquery that computed it would see other rows than this query does."""
        if " OVER (" in value or "count(*)" in value:
            raise self.refuse("of a window function or count(*)")
        return value

    def refuse(self, detail: str = "") -> Untranslatable:
        label = f"{self.name}()" if isinstance(self.node, exp.Anonymous) else _label(self.node)
        return tree.refuse(f"{label} {detail}".strip(), self.node)


class Writer:
    def __init__(self, target: Target, *, exact_text: bool, pretty: bool, extra: Mapping[str, Rule]) -> None:
        self.target, self.exact_text, self._extra = target, exact_text, extra
        dialect = Dialect.get_or_raise(target.syntax or target.name)
        self._inline, self._whole = (
            dialect.generator(unsupported_level=ErrorLevel.IMMEDIATE, pretty=each) for each in (False, pretty)
        )

    def statement(self, root: Node) -> str:
        try:
            return self._whole.generate(self.written(root), copy=False)
        except UnsupportedError as error:
            raise tree.refuse(f"this statement ({error})", root) from error

    def sql(self, written: Node) -> str:
        # sqlglot changes a query as it writes it: for T-SQL it takes the LIMIT away.
        return self._inline.sql(written.copy() if written.find(exp.Select) else written)

    def rule(self, node: Node) -> Rule:
        key: str | type[Node] = type(node)
        if isinstance(node, exp.Anonymous):
            key = f"FROM {node.name}" if isinstance(node.parent, exp.Table) else node.name
            if key in self._extra:
                return self._extra[key]
        if key not in self.target.rules:
            raise tree.refuse(f"{node.name}()" if isinstance(key, str) else _label(node), node)
        return self.target.rules[key]

    def written(self, node: Node) -> Node:
        """The node, with all that has a rule turned into text."""
        rule = self.rule(node)
        before = operands(node) if rule else []
        facts = [(type_of(each), tree.constant(each), each) for each in before]
        if rule and (before or isinstance(node, exp.Anonymous)):
            type_of(node)
        for key, value in list(node.args.items()):
            if isinstance(value, exp.Expr) and not isinstance(value, exp.DataType):
                if (child := self.written(value)) is not value:
                    node.set(key, child)
            elif isinstance(value, list):
                node.set(key, [self.written(each) if isinstance(each, exp.Expr) else each for each in value])
        if rule is None:
            return node
        after = (self.sql(tree.bare(each)) for each in operands(node))
        call = Call(node, self, [Operand(sql, *fact) for sql, fact in zip(after, facts, strict=True)])
        try:
            sql = _apply(rule, call)
        except Untranslatable as error:
            error.position = error.position or tree.position(node)
            raise
        if sql is None:
            return node
        if len(sql) > MAX_CHARACTERS:
            raise tree.refuse("so deep a nest of functions", node)
        parent = node.parent
        is_operand = isinstance(parent, exp.Binary | exp.Predicate | exp.Unary) and not isinstance(parent, exp.Paren)
        if self._whole.pretty:
            # Or the lines of a text literal would be indented.
            sql = sql.replace("\n", self._whole.SENTINEL_LINE_BREAK)
        text = exp.Var(this=enclosed(sql) if is_operand else sql)
        text.meta.update(node.meta, start=tree.start(node))
        return text


def _apply(rule: str | Callable[..., str | None], call: Call) -> str | None:
    if len(call.operands) not in _arity(rule):
        raise call.refuse(f"with {len(call.operands)} argument{'s' * (len(call.operands) != 1)}")
    return rule.format(*call.operands) if isinstance(rule, str) else rule(call, *call.operands)


@cache
def _arity(rule: str | Callable[..., str | None]) -> range:
    if isinstance(rule, str):
        count = len({name for _, name, _, _ in Formatter().parse(rule) if name})
        return range(count, count + 1)
    parameters = list(inspect.signature(rule).parameters.values())[1:]
    required = sum(each.default is each.empty and each.kind != each.VAR_POSITIONAL for each in parameters)
    return range(
        required, 2**31 if any(each.kind == each.VAR_POSITIONAL for each in parameters) else len(parameters) + 1
    )


def enclosed(sql: str) -> str:
    """The SQL in parentheses, unless it is one term already."""
    depth = 0
    for token in _NESTING.findall(_QUOTED.sub("x", sql)):
        depth += (token in ("(", "CASE")) - (token in (")", "END"))
        if not depth and token not in (")", "END") and sql != "*":
            return f"({sql})"
    return sql


def _label(node: Node) -> str:
    if isinstance(node, exp.Command):
        return f"this {node.name.upper()} statement"
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(node).__name__).upper()
