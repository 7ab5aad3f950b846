"""The tree that the stages pass along: sqlglot's, in which every function is a call by its DuckDB name.

A call is an `exp.Anonymous`. Beside its arguments it may have `distinct`, `ignore_nulls`, `order` (an `exp.Order`),
`where` (the condition of its FILTER) and `over` (an `exp.Window`). An `exp.Struct` holds only its values, and has their
`names` in its meta.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, TypeVar

from sqlglot import exp

from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Table

Node = exp.Expr
N = TypeVar("N", bound=exp.Expr)
NULL_TYPE = '"NULL"'
NEW_ROWS = "_sqlpipe_new_rows"
VARIABLE = "_variable"
"""The call that stands for a lambda's parameter, whose name is its argument."""
QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Pivot, exp.Values)
ORDERINGS = (exp.LT, exp.LTE, exp.GT, exp.GTE)
COMPARISONS = (*ORDERINGS, exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ)
GROUPING_SETS = (exp.Rollup, exp.Cube, exp.GroupingSets)
ROW_CLAUSES = ("from_", "joins", "where")
"""Those that give a SELECT its rows, before any grouping."""
AGGREGATES = frozenset(
    """any_value approx_count_distinct arg_max arg_min avg bit_and bit_or bit_xor bool_and bool_or
    corr count count_if covar_pop covar_samp first geomean last list max median min mode product quantile_cont
    quantile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy sem
    stddev_pop stddev_samp string_agg sum var_pop var_samp weighted_avg""".split()  # noqa: SIM905
)


class Untranslatable(SqlError):
    """The target has nothing that is known to mean the same as a construct."""


def refuse(construct: str, node: Node) -> Untranslatable:
    return Untranslatable(construct, position=position(node))


def start(node: Node) -> int | None:
    return next((each.meta["start"] for each in node.walk() if each.meta.get("start")), None)


def position(node: Node) -> int | None:
    """Where the node, or the nearest one around it that knows, starts in the SQL."""
    return start(node) or (position(node.parent) if node.parent else None)


def typed(node: N, type_name: str) -> N:
    node.meta["type"] = type_name
    return node


def name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=True)


def column(source: str, field: Column) -> exp.Column:
    node = typed(exp.Column(this=name(field.name), table=name(source) if source else None), field.type)
    node.meta["native"] = field.native
    return node


def unbound(text: str) -> exp.Column:
    """A column by its name alone, which binding has yet to find."""
    return exp.Column(this=name(text))


def number(value: int) -> Node:
    return exp.Paren(this=exp.Neg(this=exp.Literal.number(-value))) if value < 0 else exp.Literal.number(value)


def named(value: Node, label: str) -> exp.Alias:
    return exp.Alias(this=value, alias=name(label))


def fields_of(source: str, columns: Iterable[Column]) -> list[Node]:
    """Projections that pass a source's columns through."""
    return [named(column(source, each), each.name) for each in columns]


def table(stored: Table) -> exp.Table:
    db, catalog = (name(part) if part else None for part in (stored.schema, stored.database))
    return exp.Table(this=name(stored.name), db=db, catalog=catalog)


def table_of(node: Node) -> Table:
    return Table(node.name, node.text("db") or None, node.text("catalog") or None)


def rename_table(node: Node, real: Table | str) -> None:
    parts = table(real).args if isinstance(real, Table) else {"this": exp.Var(this=real)}
    for key in ("this", "db", "catalog"):
        node.set(key, parts.get(key))


def alias(source: str) -> exp.TableAlias:
    return exp.TableAlias(this=name(source))


def derived(query: Node, source: str) -> exp.Subquery:
    return exp.Subquery(this=query, alias=alias(source))


def lateral(query: Node, source: str) -> exp.Lateral:
    return exp.Lateral(this=exp.Subquery(this=query), alias=alias(source))


def union_all(queries: Iterable[Node]) -> Node:
    return reduce(lambda left, right: exp.Union(this=left, expression=right, distinct=False), queries)


def select(fields: list[Any], source: Node, **clauses: Any) -> exp.Select:
    return exp.Select(expressions=fields, from_=exp.From(this=source), **clauses)


def call(function: str, *arguments: Node, **clauses: Any) -> exp.Anonymous:
    node = exp.Anonymous(this=function, expressions=list(arguments))
    for key, value in clauses.items():
        node.set(key, value)
    return node


def typed_call(function: str, type_name: str, *arguments: Node) -> exp.Anonymous:
    """A call whose type DuckDB need not be asked for, or cannot be: a name with a leading underscore is a target's."""
    return typed(call(function, *arguments), type_name)


def cast(value: Node, type_name: str) -> exp.Cast:
    """A cast with DuckDB's meaning. Its type is `type_of` it, as any node's is."""
    return typed(exp.Cast(this=value, to=exp.DataType(this=exp.DType.USERDEFINED, kind=type_name)), type_name)


def grouped(value: Node) -> Node:
    """The value in a form that can stand beside any operator."""
    return exp.Paren(this=value) if isinstance(value, exp.Binary | exp.Predicate | exp.Not | exp.Neg) else value


def null_test(value: Node) -> exp.Is:
    return exp.Is(this=grouped(value), expression=exp.Null())


def both(*conditions: Node | None) -> Node:
    first, *rest = (each for each in conditions if each is not None)
    for condition in rest:
        first = exp.And(this=first if isinstance(first, exp.And) else grouped(first), expression=grouped(condition))
    return first


def conjuncts(condition: Node) -> list[Node]:
    condition = bare(condition)
    return [*conjuncts(condition.left), *conjuncts(condition.right)] if isinstance(condition, exp.And) else [condition]


def add_condition(query: Node, condition: Node, clause: type[exp.Where | exp.Having] = exp.Where) -> None:
    existing = query.args.get(clause.key)
    query.set(clause.key, clause(this=both(existing and existing.this, condition)))


def bare(node: Node) -> Node:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def swap(node: Node, make: Any) -> Node:
    """Puts `make(node)` in the node's place."""
    holder = exp.Null()
    node.replace(holder)
    made: Node = make(node)
    holder.replace(made)
    return made


def is_call(node: Node, *names: str) -> bool:
    return isinstance(node, exp.Anonymous) and node.name in names


def is_aggregate(node: Node) -> bool:
    return isinstance(node, exp.Anonymous) and node.name in AGGREGATES and not node.args.get("over")


def is_whole_partition(call: Node) -> bool:
    over = call.args.get("over")
    return over is not None and not (over.args.get("order") or over.args.get("spec"))


def group_keys(node: Node) -> list[Node]:
    if isinstance(node, (exp.Group, *GROUPING_SETS, exp.Tuple, exp.Paren)):
        return [key for inner in node.iter_expressions() for key in group_keys(inner)]
    return [node]


def sort_keys(node: Node) -> list[Node]:
    """The items of the ORDER BY of a query, a window or a call."""
    return list(order.expressions) if (order := node.args.get("order")) else []


def distinct_keys(query: Node) -> list[Node]:
    """Those of its DISTINCT ON."""
    keys = query.args.get("distinct") and query.args["distinct"].args.get("on")
    return list(keys.expressions) if keys else []


def own(node: Node) -> Iterator[Node]:
    """The node and those below it, less the insides of subqueries."""
    return node.walk(prune=lambda each: each is not node and isinstance(each, exp.Select | exp.SetOperation))


def source_names(select: Node) -> set[str]:
    """Those of the items in its FROM and its joins."""
    names, pending = set[str](), [*filter(None, [select.args.get("from_")]), *(select.args.get("joins") or ())]
    while pending:
        source = pending.pop().this
        pending += source.args.get("joins") or ()
        if source.alias:
            names.add(source.alias)
        elif isinstance(source, exp.Subquery):  # Joins in parentheses.
            pending.append(source)
    return names


def is_constant(node: Node) -> bool:
    return not any(
        (isinstance(each, exp.Column) and each.meta.get("type") != NULL_TYPE)
        or isinstance(each, exp.Select)
        or is_call(each, "uuid", "random", "unnest", VARIABLE)
        or (isinstance(each, exp.Anonymous) and (each.name in (*AGGREGATES, "grouping") or each.args.get("over")))
        for each in node.walk()
    )


def constant(node: Node) -> str | int | float | bool | None:
    """The value of a literal, and None for anything else."""
    node = bare(node)
    if isinstance(node, exp.Neg) and isinstance(value := constant(node.this), int | float):
        return -value
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    if not isinstance(node, exp.Literal):
        return None
    return node.name if node.is_string else int(node.name) if node.name.isdigit() else float(node.name)


def branches(query: Node) -> list[Node]:
    """The SELECTs that a query unites, or the query itself."""
    found: list[Node] = []
    while isinstance(query, exp.SetOperation | exp.Subquery):
        if isinstance(query, exp.SetOperation):
            found += reversed(branches(query.expression))
        query = query.this
    return [query, *reversed(found)]
