"""Reads the rows of cache sinks: sink#lookup(), #mlookup(), #output() and #outputs()."""

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import terms
from sqlpipe.adf.dataflow.expressions.functions.logic import comparable
from sqlpipe.adf.dataflow.scope import UNDECIDED, Scope, Value
from sqlpipe.adf.dataflow.tree import Call, Mistake
from sqlpipe.spec.errors import nearest
from sqlpipe.spec.tables import quote

_FUNCTIONS = ("lookup", "mlookup", "output", "outputs")


def call(node: Call, keys: list[Value], scope: Scope) -> Value:
    if (name := node.name.lower()) not in _FUNCTIONS:
        raise Mistake(f"a cache has no function {node.name}()", nearest(name, _FUNCTIONS))
    if scope.around.cache is None:
        raise Mistake(f"there is no cache sink called '{node.cache}' here")
    cache = scope.around.cache(node.cache)
    wanted = cache.keys if name.endswith("lookup") else ()
    if cache.is_open or types.ANY in (*(key.type for key in keys), *(each.type for each in cache.fields)):
        return UNDECIDED
    if len(keys) != len(wanted) or (name.endswith("lookup") and not keys):
        hint = f"Its keys are: {', '.join(each.name for each in cache.keys) or 'none'}."
        raise Mistake(f"{node.cache}#{node.name}() takes {len(wanted)} keys, not {len(keys)}", hint)
    row = terms.struct_of({each.name: each.value for each in cache.fields})
    # The cache's columns get names of their own, so that none hides a column that a key reads.
    columns = [f"{row.sql} AS _row", "row_number() OVER () AS _place"]
    columns += [f"{key.sql} AS _key{index}" for index, key in enumerate(wanted)]
    alias = quote(f"_{node.cache}")
    pairs = (comparable(Value(f"{alias}._key{i}", key.type), keys[i]) for i, key in enumerate(wanted))
    where = " AND ".join(terms.listed(pair, " = ") for pair in pairs)
    rows = f"(SELECT {', '.join(columns)} FROM {cache.relation}) AS {alias}{' WHERE ' * bool(where)}{where}"
    if name in ("lookup", "output"):
        value = Value(f"(SELECT arg_min(_row, _place) FROM {rows})", row.type)
    else:
        value = Value(f"(SELECT coalesce(list(_row ORDER BY _place), []) FROM {rows})", types.array(row.type))
    return terms.noted(value, reads=frozenset().union(*map(terms.reads, keys)))
