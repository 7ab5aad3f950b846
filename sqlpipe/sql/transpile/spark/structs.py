"""Structs and maps. Their members are read as a list's are."""

from sqlglot import exp

from sqlpipe.sql.transpile import oracle
from sqlpipe.sql.transpile.spark.casts import cast, struct
from sqlpipe.sql.transpile.spark.target import TARGET, plain, rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE

TARGET.rules |= {name: f"{name}({{0}})" for name in ("map_keys", "map_values", "map_entries", "map_from_entries")}


@rule(exp.Struct)
def struct_of(call: Call, *values: Operand) -> str:
    sql = struct(dict(zip(call.node.meta["names"], values, strict=True)))
    return plain(sql, call.type) if NULL_TYPE in call.type else sql


@rule("map")
def map_of(call: Call, *lists: Operand) -> str:
    return plain(f"map_from_arrays({', '.join(lists)})" if lists else "map()", call.type)


@rule("cardinality")
def size(call: Call, value: Operand) -> str:
    return plain(f"array_size(map_keys({value}))", call.type)


@rule("map_contains", "map_extract", "element_at")
def by_key(call: Call, value: Operand, key: Operand) -> str:
    wanted = cast(key, oracle.members(value.type).get("key", key.type))
    has_key = f"map_contains_key({value}, {wanted})"
    if call.name == "map_contains":
        return has_key
    return f"slice(array(try_element_at({value}, {wanted})), 1, CAST({has_key} AS INT))"
