"""Statements, clauses, comparisons and names on Postgres."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from sqlpipe.spec.tables import Column
from sqlpipe.sql import types
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.postgres import casts, windows
from sqlpipe.sql.transpile.rewrites import COMPARISONS, grouped_subqueries, lift_inputs, nest
from sqlpipe.sql.transpile.target import Call, Operand, Target
from sqlpipe.sql.transpile.tree import NEW_ROWS, NULL_TYPE, Node
from sqlpipe.sql.transpile.typing import type_of

_TEXTS = ("VARCHAR", "VARCHAR[]")
_OWN_TEXT = ("text", "character varying", "VARCHAR")


def stored_column(column: Column) -> Column:
    """Keeps the native type only where Postgres would not treat it as DuckDB does the column's own."""
    if column.native != "numeric" and (column.type != "VARCHAR" or column.native.startswith(_OWN_TEXT)):
        return replace(column, native="")
    # A numeric too wide for DuckDB travels as text, but in a query it is a number.
    if column.native.startswith("numeric"):
        return replace(column, type="HUGEINT" if column.native.endswith(",0)") else "DECIMAL(38,9)")
    return column


def exact_order(node: Node) -> None:
    """Text is ordered by its bytes."""
    if type_of(node.this) in _TEXTS:
        tree.swap(node.this, lambda value: tree.typed(tree.call("_exact", value), type_of(value)))


def recursive_collation(cte: exp.CTE) -> None:
    """Postgres wants the first rows of a recursion in the collation of the later ones."""
    for field in tree.branches(cte.this)[0].expressions if cte.meta.get("recursive") else ():
        if type_of(field) in _TEXTS:
            tree.swap(field.this, lambda value: tree.typed(tree.call("_bytewise", value), type_of(value)))


def output_types(field: exp.Alias) -> None:
    """Postgres forgets the size of a computed decimal, and widens small integers."""
    kind = type_of(field)
    owner = field.parent.parent if field.parent else None
    is_recursive = isinstance(owner, exp.Union) and owner.meta.get("recursive")
    is_sized = kind.startswith("DECIMAL") or kind in ("TINYINT", "SMALLINT", "HUGEINT")
    is_stored = isinstance(field.this, exp.Column) and field.this.meta.get("native")
    if is_recursive or (
        is_sized and field.meta.get("output") and not is_stored and not isinstance(field.this, exp.Cast)
    ):
        field.set("this", tree.typed(tree.call("_typed", field.this), kind))


def null_safe_join(node: exp.Join | exp.Merge) -> None:
    """IS NOT DISTINCT FROM joins by a nested loop. Arrays hash, and their NULLs are equal."""
    for test in tree.conjuncts(node.args["on"]) if node.args.get("on") else ():
        if (
            isinstance(test, exp.NullSafeEQ)
            and type_of(test.left) == type_of(test.right)
            and "]" not in type_of(test.left)
        ):
            test.replace(
                exp.EQ(this=tree.call("list_value", test.left), expression=tree.call("list_value", test.right))
            )


def full_join(join: exp.Join) -> None:
    if join.side == "FULL" and not any(
        isinstance(each, exp.EQ | exp.Boolean) for each in tree.conjuncts(join.args["on"])
    ):
        raise tree.refuse("a FULL JOIN with no equality in its condition", join)


def nested_unnest(select: exp.Select) -> None:
    """Postgres takes no unnest() inside a CASE or coalesce(), and many rules write one."""
    order = select.args.get("order")
    values = [each.this for each in (*select.expressions, *(order.expressions if order else ()))]
    if inner := [
        node for value in values for node in tree.own(value) if tree.is_call(node, "unnest") and node is not value
    ]:
        if select.args.get("group") or any(value.find(exp.Select) for value in values):
            raise tree.refuse("unnest() inside an expression, beside a GROUP BY or a subquery,", inner[0])
        fields = select.args.pop("expressions")
        select.set("order", None)
        lift = nest(select)
        for each in (*fields, *([order] if order else ())):
            lift_inputs(each, lift)
        select.set("expressions", fields)
        select.set("order", order)


def comparable_types(node: Node) -> None:
    if "JSON" in (type_of(node.this), isinstance(node, exp.Binary) and node.expression.meta.get("type")):
        raise tree.refuse("comparing or sorting JSON values, and not their text (->>),", node)


def any_of_list(node: exp.Any | exp.All) -> None:
    """To DuckDB, a NULL list has no items."""
    if not node.find(exp.Select):
        items = tree.bare(node.this)
        node.set("this", exp.Paren(this=tree.typed(tree.call("_or_empty", items), type_of(items))))


def merge_clauses(when: exp.When) -> None:
    if when.args.get("source"):
        raise tree.refuse("WHEN NOT MATCHED BY SOURCE", when)


def statements(statement: Node) -> Sequence[Node]:
    """Postgres replaces no table, and no view whose columns change."""
    if isinstance(statement, exp.Create) and statement.args.pop("replace", None):
        table = statement.find(exp.Table)
        assert table is not None
        name = (
            exp.Table(**{**table.copy().args, "db": exp.Var(this="pg_temp")})
            if statement.find(exp.TemporaryProperty)
            else table.copy()
        )
        return [exp.Drop(kind=statement.args["kind"], tables=[name], exists=True), statement]
    return [statement]


TARGET = Target(
    "postgres",
    "Postgres",
    casts.type_name,
    rewrites=(
        ((exp.Join, exp.Merge), null_safe_join),
        (exp.Join, full_join),
        (exp.Select, nested_unnest),
        (exp.Select, grouped_subqueries),
        (exp.Window, windows.range_of_days),
        (exp.Anonymous, windows.nearest_value),
        (exp.When, merge_clauses),
        ((exp.Any, exp.All), any_of_list),
        ((*COMPARISONS, exp.In, exp.Ordered), comparable_types),
        ((exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.Ordered), exact_order),
        (exp.Alias, output_types),
        (exp.CTE, recursive_collation),
    ),
    statements=statements,
    stored_column=stored_column,
)
rule = TARGET.rule
TARGET.rules |= dict.fromkeys((exp.OnConflict, exp.Alter, exp.AlterRename, exp.RenameColumn, exp.Index))
TARGET.rules |= {"_bytewise": '{0} COLLATE "C"', "uuid": "gen_random_uuid()", NEW_ROWS: "{0} IS NULL"}
TARGET.rules["_or_empty"] = "coalesce({0}, '{{}}')"


@rule("_exact")
def exact(call: Call, value: Operand) -> str:
    return f'{value} COLLATE "C"' if call.is_exact and value.type in _TEXTS else value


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
