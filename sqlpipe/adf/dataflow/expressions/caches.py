"""Reads the rows of cache sinks: sink#lookup(), #mlookup(), #output() and #outputs()."""

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import terms
from sqlpipe.adf.dataflow.expressions.casts import comparable
from sqlpipe.adf.dataflow.scope import UNDECIDED, Cache, Scope, Value
from sqlpipe.adf.dataflow.tree import Call, Mistake
from sqlpipe.spec.errors import nearest

_FUNCTIONS = ("lookup", "mlookup", "output", "outputs")


def held_name(sink: str) -> str:
    """Among a scope's variables: all the sink's rows, as an array that was read outside a lambda."""
    return f"{sink}#"


def call(node: Call, keys: list[Value], scope: Scope) -> Value:
    if (name := node.name.lower()) not in _FUNCTIONS:
        raise Mistake(f"a cache has no function {node.name}()", nearest(name, _FUNCTIONS))
    if scope.around.cache is None:
        raise Mistake(f"there is no cache sink called '{node.cache}' here")
    cache = scope.around.cache(node.cache)
    if cache.is_open or types.ANY in (*(key.type for key in keys), *(each.type for each in cache.fields)):
        return UNDECIDED
    if name.endswith("lookup") and not cache.keys:
        raise Mistake(f"the cache sink {node.cache} has no key columns", f"Give it some, or use {node.cache}#output().")
    if len(keys) != (wanted := len(cache.keys) * name.endswith("lookup")):
        hint = f"Its keys are: {', '.join(each.name for each in cache.keys) or 'none'}."
        raise Mistake(f"{node.cache}#{node.name}() takes {wanted} key{'s' * (wanted != 1)}, not {len(keys)}", hint)
    is_first = name in ("lookup", "output")
    if held := scope.variables.get(held_name(node.cache)):
        value = _from_array(held, cache, keys, is_first=is_first)
    else:
        value = _from_relation(cache, keys, is_first=is_first)
    return terms.noted(value, reads=frozenset().union(*map(terms.reads, keys)))


def _matching(row: Value, cache: Cache, keys: list[Value]) -> str:
    own = (terms.member_of(row, each.name) for each in cache.keys)
    return " AND ".join(terms.listed(comparable(*pair), " = ") for pair in zip(own, keys, strict=False))


def _from_relation(cache: Cache, keys: list[Value], *, is_first: bool) -> Value:
    """Each row is one structure, so that no column of the cache hides one that a key reads."""
    row = terms.struct_of({each.name: each.value for each in cache.fields})
    name = terms.unused("_row", *keys)
    rows = f"(SELECT {row.sql} AS {name}, row_number() OVER () AS _place FROM {cache.relation})"
    rows += f" WHERE {_matching(Value(name, row.type), cache, keys)}" if keys else ""
    if is_first:
        return Value(f"(SELECT arg_min({name}, _place) FROM {rows})", row.type)
    return Value(f"(SELECT coalesce(list({name} ORDER BY _place), []) FROM {rows})", types.array(row.type))


def _from_array(rows: Value, cache: Cache, keys: list[Value], *, is_first: bool) -> Value:
    sql, row = rows.sql, Value(terms.unused("_row", *keys), rows.type.item)
    if keys:
        sql = f"list_filter({sql}, lambda {row.sql}: {_matching(row, cache, keys)})"
    return Value(f"{sql}[1]", row.type) if is_first else Value(sql, rows.type)
