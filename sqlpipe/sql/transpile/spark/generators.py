"""The functions that make rows: unnest(), range() and generate_series()."""

from sqlglot import exp

from sqlpipe.spec.tables import Column
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.constants import is_early_in_month
from sqlpipe.sql.transpile.nesting import nest
from sqlpipe.sql.transpile.spark import intervals
from sqlpipe.sql.transpile.spark.casts import cast
from sqlpipe.sql.transpile.spark.lists import item_type
from sqlpipe.sql.transpile.spark.target import TARGET, plain, rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import type_of

_SERIES = ("range", "generate_series")
_VALUES = (exp.Anonymous, exp.Column, exp.Cast, exp.Case, exp.Binary, exp.Subquery, exp.Exists)


def _is_unnest(node: Node) -> bool:
    return tree.is_call(node, "unnest", "generate_subscripts") and not isinstance(node.parent, exp.Table)


def unnested(select: exp.Select) -> None:
    """Spark takes unnest() in no expression, and would cross two of them. So the lists are joined, side by side."""
    fields, order = select.expressions, select.args.get("order")
    if not any(_is_unnest(node) for part in (*fields, order) if part for node in tree.own(part)):
        return
    select.set("expressions", [])
    select.set("order", None)
    lift, lists = nest(select), dict[str, tuple[Node, Column]]()

    def visit(node: Node) -> None:
        is_whole = not any(_is_unnest(each) or tree.is_call(each, tree.VARIABLE) for each in tree.own(node))
        if _is_unnest(node):
            items = node.expressions[0]
            is_nested = any(map(_is_unnest, tree.own(items)))
            if is_nested or not type_of(items).endswith("[]") or (node.name == "unnest" and node.expressions[1:]):
                raise tree.refuse("unnest() of a struct or of another unnest(), or with options,", node)
            if node.name == "generate_subscripts":
                items = tree.call("generate_series", exp.Literal.number(1), tree.call("length", items))
            item = Column(f"_item_{len(lists)}", type_of(items)[:-2])
            node.replace(tree.column("_items", lists.setdefault(repr(items), (lift(items), item))[1]))
        elif is_whole and isinstance(node, _VALUES) and not tree.is_constant(node):
            node.replace(lift(node, node.parent.alias if isinstance(node.parent, exp.Alias) else "_key"))
        else:
            for child in list(node.iter_expressions()):
                visit(child)

    for part in filter(None, (*fields, order)):
        visit(part)
    names = exp.TableAlias(this=tree.name("_items"), columns=[tree.name(item.name) for _, item in lists.values()])
    rows = exp.Table(this=tree.typed_call("_zipped", "ROW", *(items for items, _ in lists.values())), alias=names)
    select.set("joins", [exp.Join(this=rows, kind="CROSS")])
    select.set("expressions", fields)
    select.set("order", order)


def _rows(call: Call, sql: str) -> str:
    return f"LATERAL {sql}" if call.node.meta.get("lateral") else sql


def source(table: exp.Table) -> None:
    """Subqueries among the arguments are computed first, since Spark takes none beside a lambda."""
    if not isinstance(call := table.this, exp.Anonymous) or call.name == "_zipped":
        return
    call.meta["lateral"] = not isinstance(table.parent, exp.From) and bool(call.find(exp.Column))
    arguments = exp.Select()
    for index, value in enumerate([each for each in call.expressions if each.find(exp.Select)]):
        column = Column(f"_argument_{index}", type_of(value))
        value.replace(tree.column("_arguments", column))
        arguments.append("expressions", tree.named(value, column.name))
    if arguments.expressions:
        call.meta["lateral"] = True
        fields = tree.fields_of(table.alias, table.meta["columns"])
        rows = tree.select(fields, tree.derived(arguments, "_arguments"))
        table.replace(tree.lateral(rows, table.alias))
        rows.set("joins", [exp.Join(this=table, kind="CROSS")])


@TARGET.rule("FROM _zipped")
def zipped(call: Call, first: Operand, *others: Operand) -> str:
    if not others:
        return f"LATERAL explode({first})"
    return f"LATERAL inline(arrays_zip({', '.join(f'coalesce({each}, array())' for each in (first, *others))}))"


@TARGET.rule("FROM unnest")
def unnest(call: Call, items: Operand) -> str:
    item_type(call, items)
    return _rows(call, f"explode({items})")


TARGET.only_rewritten("here", "unnest", "generate_subscripts")


def stepped(call: exp.Anonymous) -> None:
    """A step of months is given as their count."""
    if call.name in _SERIES and len(call.expressions) == 3 and type_of(step := call.expressions[2]) == "INTERVAL":
        type_of(call)
        months, rest = intervals.parts(step.copy())
        if months and (rest or not isinstance(count := tree.constant(months), int) or count < 0):
            raise tree.refuse("a series by months and days, or by months that are not a positive constant,", call)
        step.replace(months or rest)
        call.meta["is_regular"] = not months or is_early_in_month(call.expressions[0])


@rule(*_SERIES)
def series(call: Call, first: Operand, last: Operand | None = None, step: Operand | None = None) -> str:
    """`range` stops short of its end. Spark fails where the step leads away from it."""
    if last is None:
        first, last = Operand("0", "INTEGER", 0), first
    kind, step = call.type[:-2], step or Operand("1", "INTEGER", 1)
    start, end, stride = cast(first, kind), str(cast(last, kind)), str(step)
    tick = "1" if kind == "BIGINT" else intervals.span_of(1)
    way = "1" if isinstance(step.constant, int) and step.constant > 0 else f"CAST(signum({step}) AS INT)"
    if call.name == "range":
        end = f"({end} - {tick} * {way})"
    if kind != "BIGINT" and step.type != "INTERVAL":
        stride = f"make_ym_interval(0, {step})"
    items = f"sequence({start}, {end}, {cast(step, kind) if kind == 'BIGINT' else stride})"
    if call.node.meta.get("is_regular") is False:
        # DuckDB adds a month at a time, so after a short month it stays on an earlier day.
        longer = f"concat(_items, array(element_at(_items, -1) + {stride}))"
        every = f"aggregate({items}, {plain(f'array({start})', call.type)}, (_items, _item) -> {longer})"
        items = f"filter({every}, _item -> _item <= {end})"
    is_empty = f"{start} > {end}" if way == "1" else f"CASE {way} WHEN 1 THEN {start} > {end} ELSE {start} < {end} END"
    return f"CASE WHEN {is_empty} THEN array() ELSE {items} END"


@TARGET.rule(*(f"FROM {name}" for name in _SERIES))
def series_rows(call: Call, *bounds: Operand) -> str:
    """Spark's range() spreads its rows over the cluster, but takes only constants."""
    if not all(isinstance(each.constant, int) for each in bounds):
        return _rows(call, f"explode({series(call, *bounds)})")
    numbers = [0, bounds[0].constant] if len(bounds) == 1 else [each.constant for each in bounds]
    start, end, step = (*numbers, 1)[:3]
    return f"range({start}, {end if call.name == 'range' else end + (1 if step > 0 else -1)}, {step})"
