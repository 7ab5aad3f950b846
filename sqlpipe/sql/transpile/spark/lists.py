"""Lists, which are arrays on Spark, with their lambdas."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.spark.casts import cast, double, integer, member, text
from sqlpipe.sql.transpile.spark.ordering import nulls_last, sortable
from sqlpipe.sql.transpile.spark.target import TARGET, plain, rule
from sqlpipe.sql.transpile.spark.text import from_start, substring
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE
from sqlpipe.sql.transpile.typing import type_of

# A lambda is written as its body. The rule that takes it writes its parameters.
TARGET.rules |= {exp.Lambda: "{0}", tree.VARIABLE: "{0}"}


def item_type(call: Call, items: Operand) -> str:
    if not items.type.endswith("[]"):
        raise call.refuse(f"of {items.type}")
    return items.type[:-2]


def _alike(call: Call, items: Operand, item: str) -> tuple[Operand, str]:
    """The list with items of a type that the other item has too, and that type."""
    own = item_type(call, items)
    kind = oracle.united_type(own, item).replace(NULL_TYPE, "INTEGER") if item not in (own, "VARCHAR") else own
    sortable("", kind)
    return cast(items, f"{kind}[]"), kind


@rule("list_value")
def list_value(call: Call, *items: Operand) -> str:
    sql = f"array({', '.join(items)})"
    return plain(sql, call.type) if NULL_TYPE in call.type else sql


@rule("list_extract", "struct_extract", "map_extract_value")
def extract(call: Call, whole: Operand, index: Operand) -> str:
    if whole.type == "VARCHAR":
        return substring(call, whole, index, Operand("1", "INTEGER", 1))
    inner = oracle.members(whole.type)
    if whole.type.endswith("[]"):
        return f"try_element_at({whole}, {integer(index) if index.constant else f'nullif({integer(index)}, 0)'})"
    if whole.type.startswith("MAP"):
        return f"try_element_at({whole}, {cast(index, inner['key'])})"
    if name := next((name for name in inner if name.lower() == str(index.constant).lower()), None):
        return member(whole, name)
    raise call.refuse(f"of {whole.type}")


@rule("list_slice")
def list_slice(call: Call, items: Operand, first: Operand, last: Operand) -> str:
    is_text = items.type == "VARCHAR" or not item_type(call, items)
    size = f"{'length' if is_text else 'array_size'}({items})"
    start, end = f"greatest({from_start(first, size)}, 1)", f"least({from_start(last, size)}, {size})"
    sql = f"{'substring' if is_text else 'slice'}({items}, {start}, greatest({end} - {start} + 1, 0))"
    return f"CASE WHEN {first} IS NOT NULL AND {last} IS NOT NULL THEN {sql} END"


@rule("contains", "list_contains")
def contains(call: Call, whole: Operand, part: Operand) -> str:
    if whole.type in ("VARCHAR", NULL_TYPE):
        return f"contains({text(whole)}, {text(part)})"
    items, kind = _alike(call, whole, part.type)
    return f"array_position({items}, {cast(part, kind)}) > 0"


@rule("list_position")
def list_position(call: Call, items: Operand, item: Operand) -> str:
    items, kind = _alike(call, items, item.type)
    found = f"array_position(transform({items}, _item -> _item <=> {cast(item, kind)}), TRUE)"
    return plain(f"nullif({found}, 0)", call.type)


@rule("list_has_any", "list_has_all")
def overlaps(call: Call, items: Operand, others: Operand) -> str:
    items, kind = _alike(call, items, item_type(call, others))
    wanted = f"array_compact({cast(others, f'{kind}[]')})"
    if call.name == "list_has_any":
        return f"array_size(array_intersect({wanted}, {items})) > 0"
    return f"array_size(array_except({wanted}, {items})) = 0"


@rule("list_append", "list_prepend")
def extended(call: Call, left: Operand, right: Operand) -> str:
    items, item = (left, right) if call.name == "list_append" else (right, left)
    parts = [f"coalesce({cast(items, call.type)}, array())", f"array({cast(item, call.type[:-2])})"]
    return f"concat({', '.join(parts if call.name == 'list_append' else reversed(parts))})"


@rule("list_reverse", "flatten", "list_distinct")
def rearranged(call: Call, items: Operand) -> str:
    item_type(call, items)
    forms = {"list_reverse": "reverse({})", "flatten": "flatten(array_compact({}))"}
    return forms.get(call.name, "array_distinct(array_compact({}))").format(items)


@rule("list_select")
def selected(call: Call, items: Operand, indexes: Operand) -> str:
    picked = f"transform({indexes}, _item -> get({items}, CAST(_item AS INT) - 1))"
    return f"CASE WHEN {items} IS NOT NULL THEN {picked} END"


@rule("list_sort", "list_reverse_sort", "list_grade_up")
def list_sort(call: Call, items: Operand, *options: Operand) -> str:
    words = {str(each.constant).upper() for each in options} | ({"DESC"} if "reverse" in call.name else set())
    if words - {"ASC", "DESC", "NULLS FIRST", "NULLS LAST"}:
        raise call.refuse("with an order that is not a constant")
    is_down = "DESC" in words
    key = nulls_last("_item", item_type(call, items), is_last=is_down == ("NULLS FIRST" in words))
    value = "_index + 1L" if call.name == "list_grade_up" else "_item"
    rows = f"transform({items}, (_item, _index) -> named_struct('k', {key}, 'i', {'-' * is_down}_index, 'v', {value}))"
    return f"sort_array({rows}, {str(not is_down).upper()}).v"


@rule("array_to_string")
def joined(call: Call, items: Operand, separator: Operand) -> str:
    """A list of nothing but NULLs gives NULL."""
    item_type(call, items)
    has_text = f"array_size({items}) = 0 OR array_size(array_compact({items})) > 0"
    return f"CASE WHEN {has_text} THEN array_join({cast(items, 'VARCHAR[]')}, {text(separator)}) END"


@rule("list_count", "list_unique", "array_unique")
def counted(call: Call, items: Operand) -> str:
    item_type(call, items)
    return plain(
        f"array_size({'' if call.name == 'list_count' else 'array_distinct'}(array_compact({items})))", call.type
    )


@rule("list_min", "list_max", "list_first", "list_last", "list_any_value", "list_bool_and", "list_bool_or")
def one_item(call: Call, items: Operand) -> str:
    if oracle.members(item_type(call, items)):
        raise call.refuse(f"of {items.type}")
    forms = {"first": "get({}, 0)", "last": "try_element_at({}, -1)", "any_value": "get(array_compact({}), 0)"}
    other = "array_min({})" if call.name.endswith(("min", "and")) else "array_max({})"
    return forms.get(call.name.removeprefix("list_"), other).format(cast(items, f"{call.type}[]"))


@rule("list_sum", "list_avg", "list_product", "list_bit_or", "list_bit_and", "list_bit_xor")
def folded(call: Call, items: Operand) -> str:
    signs = {"product": "*", "bit_or": "|", "bit_and": "&", "bit_xor": "^"}
    sign, item = (
        signs.get(call.name.removeprefix("list_"), "+"),
        cast(Operand("_item", item_type(call, items)), call.type),
    )
    if types.family(call.type) != "number" or (types.digits(call.type) or (0, 0))[1] > 6:
        raise call.refuse(f"of {items.type}")
    step = f"coalesce({plain(f'_total {sign} {item}', call.type)}, _total, {item})"
    sql = f"aggregate({items}, {plain('NULL', call.type)}, (_total, _item) -> {step})"
    count = double(Operand(f"array_size(array_compact({items}))", "INTEGER"))
    return f"try_divide({sql}, {count})" if call.name == "list_avg" else sql


def _parameters(call: Call, function: Operand) -> list[str]:
    if not isinstance(function.node, exp.Lambda):
        raise call.refuse("without a lambda")
    return [each.name for each in function.node.expressions]


def positions(call: exp.Anonymous) -> None:
    """Spark counts a lambda's position from zero."""
    if tree.is_call(call, "list_transform", "list_filter"):
        for position in call.expressions[-1].expressions[1:]:
            for use in list(call.expressions[-1].this.find_all(exp.Anonymous)):
                if use.name == tree.VARIABLE and use.expressions[0].name == position.name:
                    use.expressions[0].set("this", f"{position.name} + 1L")


@rule("list_transform", "list_filter")
def each_item(call: Call, items: Operand, function: Operand) -> str:
    item_type(call, items)
    body = cast(function, "BOOLEAN") if call.name == "list_filter" else function
    names = ", ".join(_parameters(call, function))
    sql = f"{call.name.removeprefix('list_')}({items}, {f'({names})' if ',' in names else names} -> {body})"
    return plain(sql, call.type) if NULL_TYPE in call.type else sql


@rule("list_reduce")
def reduced(call: Call, items: Operand, function: Operand, start: Operand | None = None) -> str:
    total, item, *position = _parameters(call, function)
    assert function.node is not None
    if position or type_of(function.node.expressions[0]) != call.type:
        raise call.refuse("with a position, or a lambda that changes the type of its result,")
    if start is None:
        start = Operand(f"element_at({items}, 1)", item_type(call, items))
        items = Operand(f"slice({items}, 2, array_size({items}))", items.type)
    first = plain(cast(start, call.type), call.type)
    return f"aggregate({items}, {first}, ({total}, {item}) -> {cast(function, call.type)})"
