"""Arrays, maps and structures."""

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import terms
from sqlpipe.adf.dataflow.expressions.casts import cast, comparable, unified
from sqlpipe.adf.dataflow.expressions.compiler import Lambda
from sqlpipe.adf.dataflow.expressions.table import Builder, Function, fitted
from sqlpipe.adf.dataflow.expressions.terms import UNKNOWN, array_of, fill, known, listed, literal, noted, null
from sqlpipe.adf.dataflow.expressions.widening import common_type
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import BOOLEAN, INTEGER, LONG, NULL, STRING, array
from sqlpipe.spec.errors import nearest
from sqlpipe.sql.types import MAX_DIGITS

_MOST_ITEMS = 2**28
_BITSET = array(LONG)
_TRIES_AT_A_TYPE = 3


def find_member(owner: Value, key: Value) -> Value | None:
    """An item by its index, a map's value by its key, or a member by its name: that of each item, in an array."""
    if owner.type == NULL:
        return owner
    if owner.type.name == "map":
        return fill("map_extract_value($0, $1)", owner.type.item, owner, cast(key, owner.type.parts[0]))
    if owner.type.name == "array" and key.type != STRING:
        index = fitted(key, "integral", "an index")
        template = "$1" if known(index) not in (UNKNOWN, None) and known(index) > 0 else "greatest($1, 0)"
        return fill(f"list_extract($0, {template})", owner.type.item, owner, index)
    if not isinstance(name := known(key), str):
        return None
    if owner.type.name == "array":
        inner = find_member(Value("_each", owner.type.item), key)
        return inner and terms.each_item(owner, lambda _: inner)
    spelled = name if name in owner.type.names else {each.lower(): each for each in owner.type.names}.get(name.lower())
    return terms.member_of(owner, spelled) if spelled else None


def _member(owner: Value, key: Value) -> Value:
    if found := find_member(owner, key):
        return found
    kind = owner.type
    while kind.name == "array":
        kind = kind.item
    if kind.name == "struct" and isinstance(known(key), str):
        raise Mistake(f"the structure has no member '{known(key)}'", nearest(known(key), kind.names))
    raise Mistake(f"{owner.type} has no " + (f"member '{known(key)}'" if isinstance(known(key), str) else "items"))


def keyed(keys: Value, items: Value) -> Value:
    """Of two values for one key, the later is kept. Keys and values that cannot be paired are an error."""
    latest = "list_extract($1, len($0) + 1 - list_position(list_reverse($0), _key))"
    merged = f"map($2, list_transform($2, lambda _key: {latest}))"
    is_plain = "len($2) = len($0) OR len($0) <> len($1)"
    template = f"CASE WHEN {is_plain} THEN map($0, $1) WHEN $1 IS NOT NULL THEN {merged} END"
    kind = types.map_of(keys.type.item, items.type.item)
    return terms.let(lambda keys, items: fill(template, kind, keys, items, distinct(keys)), keys, items, uses=12)


def _associate(*given: Value) -> Value:
    if len(given) % 2:
        raise Mistake("a map needs a value for each key")
    keys, items = array_of(given[::2]), array_of(given[1::2])
    spelled = {each.sql for each in given[::2] if known(each) is not UNKNOWN and each.type == keys.type.item}
    if 2 * len(spelled) == len(given):
        return fill("map($0, $1)", types.map_of(keys.type.item, items.type.item), keys, items)
    return keyed(keys, items)


def _size(value: Value) -> Value:
    if value.type.name not in ("array", "map", "null"):
        raise Mistake(f"size() takes an array or a map, not {value.type}", "Text has a length().")
    template = f"CAST({'cardinality' if value.type.name == 'map' else 'len'}($0) AS INTEGER)"
    return noted(fill(template, INTEGER, value), reach=_MOST_ITEMS)


def _is_in(items: Value, item: Value) -> Value:
    kind = common_type(*(each.type for each in comparable(Value("NULL", items.type.item), item)))
    if isinstance(choices := known(items), list) and choices:
        spelled = [cast(literal(each, items.type.item), kind) for each in choices]
        return Value(f"({cast(item, kind).sql} IN ({listed(spelled)}))", BOOLEAN)
    template = "(list_contains($0, $1) OR CASE WHEN list_count($0) < len($0) OR $1 IS NULL THEN NULL ELSE FALSE END)"
    return fill(template, BOOLEAN, cast(items, array(kind)), cast(item, kind))


def distinct(items: Value) -> Value:
    """The first of each, in their order. They are found by sorting, since an array may hold a whole group."""
    is_first = "_n = 1 OR list_extract($0, _at) IS DISTINCT FROM list_extract($0, _order[_n - 1])"
    places = f"list_sort(list_filter(_order, lambda _at, _n: {is_first}))"
    return fill(f"list_select($0, list_transform([list_grade_up($0)], lambda _order: {places})[1])", items.type, items)


def _sifted(test: str) -> Builder:
    def build(first: Value, second: Value) -> Value:
        first, second = unified(first, second)
        template = f"CASE WHEN $1 IS NOT NULL THEN list_filter($0, lambda _x: list_position($1, _x) {test}) END"
        return distinct(fill(template, first.type, first, second))

    return build


def _union(*arrays: Value) -> Value:
    alike = unified(*arrays)
    return distinct(Value(f"({listed(alike, ' || ')})", alike[0].type))


def _slice(items: Value, start: Value, count: Value | None = None) -> Value:
    first = "CASE WHEN $1 < 0 THEN len($0) + $1 + 1 ELSE $1 END"
    end = f"CAST({first} AS BIGINT) + $2 - 1" if count else "len($0)"
    empty = f"{first} < 1" + " AND $2 IS NOT NULL OR $2 < 1 AND $1 IS NOT NULL" * bool(count)
    template = f"CASE WHEN {empty} THEN list_slice($0, 1, 0) ELSE list_slice($0, {first}, {end}) END"
    return fill(template, items.type, items, start, *filter(None, [count]))


def _flatten(*given: Value) -> Value:
    is_deep = given[-1].type == BOOLEAN and known(given[-1])
    arrays = [
        fitted(each, "array", "what flatten() takes") for each in given[: -1 if given[-1].type == BOOLEAN else None]
    ]
    if not arrays or is_deep is UNKNOWN:
        raise Mistake("flatten() takes arrays, and then true or false")
    items = arrays[0] if len(arrays) == 1 else array_of(arrays)
    while items.type.item.name == "array":
        items = fill("CASE WHEN list_count($0) = len($0) THEN flatten($0) END", items.type.item, items)
        if not is_deep:
            break
    return items


def _each(function: str, items: Value, body: Lambda, *, is_test: bool = False) -> tuple[str, Value]:
    item, index = body.name("item"), body.name("index")
    position = noted(Value(f"CAST({index} AS INTEGER)", INTEGER), reach=_MOST_ITEMS)
    result = body.of(item=Value(item, items.type.item), index=position)
    result = fitted(result, "boolean", "the condition") if is_test else result
    names = f"{item}, {index}" if index in result.sql else item
    return f"{function}({items.sql}, lambda {names}: {result.sql})", result


def _map(items: Value, body: Lambda) -> Value:
    text, result = _each("list_transform", items, body)
    return Value(text, array(result.type))


def _filter(items: Value, body: Lambda) -> Value:
    return Value(_each("list_filter", items, body, is_test=True)[0], items.type)


def _map_if(items: Value, test: Lambda, body: Lambda) -> Value:
    item, index = body.name("item"), body.name("index")
    variables = {"item": Value(item, items.type.item), "index": Value(f"CAST({index} AS INTEGER)", INTEGER)}
    when, then = fitted(test.of(**variables), "boolean", "the condition"), body.of(**variables)
    boxes = f"list_transform({items.sql}, lambda {item}, {index}: CASE WHEN {when.sql} THEN [{then.sql}] END)"
    return Value(f"flatten({boxes})", array(then.type))


def _map_loop(count: Value, body: Lambda) -> Value:
    return _map(fill("generate_series(1, $0)", array(LONG), count), body)


def _contains(items: Value, body: Lambda) -> Value:
    if items.type == STRING:
        return fill("contains($0, $1)", BOOLEAN, items, fitted(body.of(), "string", "what contains() looks for"))
    tests = _map(items := fitted(items, "array", "argument 1 of contains()"), body)
    if tests.type.item not in (BOOLEAN, NULL):
        return _is_in(items, body.of())
    return _is_in(cast(tests, array(BOOLEAN)), literal(True))


def _reduce(items: Value, start: Value, step: Lambda, finish: Lambda) -> Value:
    """DuckDB would cast items to the accumulator's type, so both are members of one structure."""
    total, item, outcome = step.name("acc"), step.name("item"), finish.name("result")
    wider = start.type
    # The accumulator widens until it holds what a step gives. A decimal would gain a digit each time.
    for _ in range(_TRIES_AT_A_TYPE):
        kind = wider
        result = step.of(acc=Value(f"{total}.acc", kind), item=Value(f"{item}.item", items.type.item))
        if (wider := common_type(kind, result.type)) == kind:
            break
        wider = types.decimal(MAX_DIGITS, wider.scale) if wider.name == "decimal" else wider
    boxed = terms.each_item(items, lambda each: terms.struct_of({"acc": null(kind), "item": each}))
    first, then = (terms.struct_of({"acc": cast(e, kind), "item": null(items.type.item)}) for e in (start, result))
    folded = f"list_reduce({boxed.sql}, lambda {total}, {item}: {then.sql}, {first.sql})"
    last = finish.of(result=Value(f"{outcome}.acc", kind))
    return Value(f"list_transform([{folded}], lambda {outcome}: {last.sql})[1]", last.type)


def _sort(items: Value, order: Lambda) -> Value:
    """An item's place is the number of items that come before it. Each pair is compared both ways, to find ties."""
    whole, pair, mine, other = map(order.name, ("items", "pair", "mine", "other"))
    sides = {f"item{side}": Value(f"{pair}[{side}]", items.type.item) for side in (1, 2)}
    sign = fitted(order.of(**sides), "number", "the comparison")
    signs = f"list_transform([[{mine}, {other}], [{other}, {mine}]], lambda {pair}: sign({sign.sql}))"
    before = f"list_filter({whole}, lambda {other}: list_reduce({signs}, lambda _a, _b: _a - _b) > 0)"
    ordered = f"list_select({whole}, list_grade_up(list_transform({whole}, lambda {mine}: len({before}))))"
    return Value(f"list_transform([{items.sql}], lambda {whole}: {ordered})[1]", items.type)


def _over_entries(entries: Value, body: Lambda) -> tuple[str, Value]:
    entry = body.name("entry")
    key, value = entries.type.parts
    return entry, body.of(key=Value(f"{entry}.key", key), value=Value(f"{entry}.value", value))


def _map_association(entries: Value, body: Lambda) -> Value:
    entry, result = _over_entries(entries, body)
    return Value(f"list_transform(map_entries({entries.sql}), lambda {entry}: {result.sql})", array(result.type))


def _reassociate(entries: Value, body: Lambda) -> Value:
    entry, result = _over_entries(entries, body)
    changed = (
        f"list_transform(map_entries({entries.sql}), lambda {entry}: {{'key': {entry}.key, 'value': {result.sql}}})"
    )
    return Value(f"map_from_entries({changed})", types.map_of(entries.type.parts[0], result.type))


def _set_bits(words: Value, positions: Value) -> Value:
    bits = "list_transform(list_filter($1, lambda _p: _p // 64 = _w - 1), lambda _p: CAST(1 AS HUGEINT) << _p % 64)"
    word = (
        f"coalesce(($0)[_w], 0) | CAST(((coalesce(list_bit_or({bits}),"
        f" 0) + {2**63}) & {2**64 - 1}) - {2**63} AS BIGINT)"
    )
    words_needed = "generate_series(1, greatest(len($0), list_max($1) // 64 + 1))"
    template = f"CASE WHEN $0 IS NOT NULL AND $1 IS NOT NULL THEN list_transform({words_needed}, lambda _w: {word}) END"
    return fill(template, _BITSET, cast(words, _BITSET), cast(positions, _BITSET))


def _is_bit_set(words: Value, position: Value) -> Value:
    template = "CASE WHEN $0 IS NOT NULL THEN $1 >= 0 AND (coalesce(($0)[$1 // 64 + 1], 0) >> ($1 & 63)) & 1 = 1 END"
    return fill(template, BOOLEAN, cast(words, _BITSET), position)


FUNCTIONS = (
    Function("[] array", "any*", lambda *items: array_of(items)),
    Function("[->] associate", "any*", _associate),
    Function(". [ at", "any any", _member),
    Function("keyValues", "array array", keyed),
    Function("size", "any", _size),
    Function("in", "array any", _is_in),
    Function("distinct", "array", distinct),
    Function("except", "array array", _sifted("IS NULL")),
    Function("intersect", "array array", _sifted("IS NOT NULL")),
    Function("union", "array array", _union),
    Function("slice", "array integer integer?", _slice),
    Function("flatten", "any any*", _flatten),
    Function("map mapIndex", "array lambda", _map),
    Function("mapIf", "array lambda lambda", _map_if),
    Function("mapLoop", "integer lambda", _map_loop),
    Function("filter", "array lambda", _filter),
    Function("find", "array lambda", lambda items, test: _member(_filter(items, test), literal(1))),
    Function("contains", "any lambda", _contains),
    Function("reduce", "array any lambda lambda", _reduce),
    Function("sort", "array lambda", _sort),
    Function("mapAssociation", "map lambda", _map_association),
    Function("reassociate", "map lambda", _reassociate),
    Function("toBitSet", "array", lambda positions: _set_bits(literal([], _BITSET), positions)),
    Function("setBitSet", "array array", _set_bits),
    Function("isBitSet", "array integer", _is_bit_set),
)
