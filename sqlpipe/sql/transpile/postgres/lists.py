"""Lists, which are arrays on Postgres, and the functions that make rows."""

from sqlpipe.sql.transpile.postgres.casts import cast, integer, plain, text
from sqlpipe.sql.transpile.postgres.target import exact, rule
from sqlpipe.sql.transpile.postgres.text import substring
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE


def _array(call: Call, value: Operand) -> Operand:
    if not value.type.endswith("[]"):
        raise call.refuse(f"of {value.type}")
    return value


def _from_start(items: Operand, index: Operand, size: str = "cardinality") -> str:
    """A negative index counts from the end."""
    number = integer(index)
    if isinstance(index.constant, int):
        return number if index.constant >= 0 else f"{size}({items}) + {number} + 1"
    return f"CASE WHEN {number} < 0 THEN {size}({items}) + {number} + 1 ELSE {number} END"


@rule("list_value")
def list_value(call: Call, *items: Operand) -> str:
    return plain(f"ARRAY[{', '.join(items)}]", call.type.replace(NULL_TYPE, "INTEGER"))


@rule("list_extract")
def list_extract(call: Call, items: Operand, index: Operand) -> str:
    if items.type == "VARCHAR":
        return substring(call, items, index, Operand("1", "INTEGER", 1))
    return f"({_array(call, items)})[{_from_start(items, index)}]"


@rule("list_slice")
def list_slice(call: Call, items: Operand, first: Operand, last: Operand) -> str:
    if items.type != "VARCHAR":
        return f"({_array(call, items)})[{_from_start(items, first)}:{_from_start(items, last)}]"
    start, end = (_from_start(items, each, "length") for each in (first, last))
    return f"substr(substr({items}, 0, abs({end} + 1) * CAST({end} >= 0 AS integer)), {start})"


@rule("contains", "list_contains")
def contains(call: Call, whole: Operand, part: Operand) -> str:
    if whole.type in ("VARCHAR", NULL_TYPE):
        return f"strpos({text(whole)}, {text(part)}) > 0"
    return f"{part} = ANY(array_remove({_array(call, whole)}, NULL)) OR {part} <> {part}"


@rule("list_position")
def list_position(call: Call, items: Operand, item: Operand) -> str:
    return f"array_position({_array(call, items)}, {item})"


@rule("list_append", "list_prepend", "list_concat")
def extended(call: Call, left: Operand, right: Operand) -> str:
    function = {"list_append": "array_append", "list_prepend": "array_prepend", "list_concat": "array_cat"}[call.name]
    values = (
        cast(each, call.type if each.type.endswith("]") or call.name == "list_concat" else call.type[:-2])
        for each in (left, right)
    )
    return f"{function}({', '.join(values)})"


@rule("list_has_any", "list_has_all")
def overlaps(call: Call, items: Operand, others: Operand) -> str:
    operator = "&&" if call.name == "list_has_any" else "@>"
    return f"{_array(call, items)} {operator} array_remove({cast(others, items.type)}, NULL)"


@rule("array_to_string")
def joined(call: Call, items: Operand, separator: Operand) -> str:
    """A list of nothing but NULLs gives NULL."""
    has_text = f"cardinality({_array(call, items)}) = 0 OR cardinality(array_remove({items}, NULL)) > 0"
    return f"CASE WHEN {has_text} THEN array_to_string({cast(items, 'VARCHAR[]')}, {text(separator)}) END"


@rule("list_sum", "list_min", "list_max", "list_count", "list_unique", "array_unique")
def summary(call: Call, items: Operand) -> str:
    item = exact(call, Operand("_item", _array(call, items).type[:-2]))
    total = f"count(DISTINCT {item})" if call.name.endswith("unique") else f"{call.name.removeprefix('list_')}({item})"
    rows = f"SELECT {plain(total, call.type)} FROM unnest({call.for_subquery(items)}) AS _item"
    return f"CASE WHEN {items} IS NOT NULL THEN ({rows}) END"


@rule("generate_subscripts")
def subscripts(call: Call, items: Operand, dimension: Operand) -> str:
    return plain(f"generate_subscripts({_array(call, items)}, {integer(dimension)})", "BIGINT")


@rule("list_sort")
def list_sort(call: Call, items: Operand) -> str:
    key = exact(call, Operand("_item", items.type[:-2]))
    rows = f"SELECT _item FROM unnest({call.for_subquery(_array(call, items))}) AS _item ORDER BY {key}"
    return f"CASE WHEN {items} IS NOT NULL THEN ARRAY({rows}) END"


@rule("unnest", "FROM unnest")
def unnest(call: Call, items: Operand) -> str:
    return f"unnest({_array(call, items)})"


@rule("FROM range", "FROM generate_series")
def series(call: Call, first: Operand, last: Operand | None = None, step: Operand | None = None) -> str:
    """`range` stops short of its end."""
    if last is None:
        first, last = Operand("0", "INTEGER"), first
    kind, is_time = call.type[:-2], bool(step and step.type == "INTERVAL")
    start, end, stride = cast(first, kind), str(cast(last, kind)), step or "1"
    if call.name == "range":
        tick = "INTERVAL '1 microsecond'" if is_time else "1"
        end += f" - CASE WHEN {stride} > {stride} * 0 THEN 1 ELSE -1 END * {tick}" if step else " - 1"
    return f"generate_series({start}, {end}, {stride})"


@rule("range", "generate_series")
def series_list(call: Call, first: Operand, last: Operand | None = None, step: Operand | None = None) -> str:
    known = " AND ".join(f"{call.for_subquery(each)} IS NOT NULL" for each in call.operands)
    return f"CASE WHEN {known} THEN ARRAY(SELECT {series(call, first, last, step)}) END"
