"""Text that compares, groups and sorts as in DuckDB.

A binary collation tells case and accents apart, but still pads with spaces. So text is compared by its *key*: itself
and one low character. Text leaves a rule in the database's collation, or it would conflict with other text.
"""

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.nesting import nest
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql.target import BY_CODE, TEXT, failure, quoted, rule
from sqlpipe.sql.transpile.typing import outputs, type_of


def unbounded(sql: str) -> str:
    """Joined to text that has a length, text is cut at 4,000 characters."""
    is_cast = sql.startswith("CAST(") and sql.endswith(f" AS {TEXT})")
    return sql if is_cast else f"CAST({sql} AS {TEXT})"


def collated(value: str, collation: str = BY_CODE) -> str:
    return f"{unbounded(value)} {collation}"


def restored(sql: str) -> str:
    return f"{sql} COLLATE DATABASE_DEFAULT"


def key_sql(call: Call, value: Operand) -> str:
    if value.type != "VARCHAR" or not call.is_exact:
        return value
    is_literal = isinstance(value.constant, str) and len(value.constant) < 1000
    return f"({quoted(value.constant) if is_literal else unbounded(value)} + NCHAR(1)) {BY_CODE}"


def text_sql(call: Call, key: str) -> str:
    """The inverse of `key_sql`."""
    return restored(f"LEFT({key}, LEN({key}) - 1)") if call.type == "VARCHAR" and call.is_exact else key


rule("_key")(key_sql)
rule("_unkey")(text_sql)


@rule("_short_key")
def _short_key(call: Call, key: Operand, length: Operand) -> str:
    return f"CAST({key} AS nvarchar({length.constant + 1}))"


@rule("_if_short")
def _if_short(call: Call, result: Operand, value: Operand, length: Operand) -> str:
    """Fails where `_short_key` would have cut the text."""
    error = failure(call, f"a window without ROWS can be ordered by at most {length} characters", value, call.type)
    return f"CASE WHEN DATALENGTH({unbounded(value)}) > 2 * {length} THEN {error} ELSE {result} END"


@rule("_uuid_key")
def _uuid_key(call: Call, value: Operand) -> str:
    """A uniqueidentifier sorts by its last bytes first."""
    return f"CAST({value} AS char(36)) {BY_CODE}"


def key(value: Node, *, sorts: bool = False) -> Node:
    """What to compare in the value's place."""
    if tree.is_call(tree.bare(value), "_unkey"):
        inner: Node = tree.bare(value).expressions[0]
        return inner
    if (kind := type_of(value)) == "BLOB":
        raise tree.refuse("comparing a BLOB", value)
    if kind == "UUID" and sorts:
        return tree.typed_call("_uuid_key", "UUID", value)
    return tree.typed_call("_key", kind, value) if kind == "VARCHAR" else value


def unkey(value: Node) -> Node:
    return tree.typed_call("_unkey", "VARCHAR", value) if type_of(value) == "VARCHAR" else value


def comparison(node: Node) -> None:
    is_assignment = isinstance(node.parent, exp.Update)
    if not isinstance(node, (*tree.COMPARISONS, exp.In, exp.Between)) or is_assignment:
        return
    plain = node.copy() if isinstance(node, exp.EQ) and _can_use_an_index(node) else None
    for side in list(node.iter_expressions()):
        is_set = isinstance(side, exp.Any | exp.All) or side.arg_key == "query"
        query = side.this if isinstance(side, exp.Any | exp.All) else side
        if is_set and not isinstance(tree.bare(query), exp.Query):
            raise tree.refuse("ANY or ALL of a list", node)
        for value in [branch.expressions[0].this for branch in tree.branches(tree.bare(query))] if is_set else [side]:
            tree.swap(value, lambda each: key(each, sorts=isinstance(node, (*tree.ORDERINGS, exp.Between))))
    if plain:
        tree.swap(node, lambda exact: exp.Paren(this=tree.both(plain, exact)))


def _can_use_an_index(node: exp.EQ) -> bool:
    is_stored_text = node.this.meta.get("native", "").startswith(("nvarchar", "varchar"))
    return is_stored_text and isinstance(node.this, exp.Column) and bool(node.expression.is_string)


def _has_text(query: Node) -> bool:
    return any(column.type in ("VARCHAR", "BLOB") for column in outputs(query))


def _key_outputs(query: Node) -> None:
    for branch in tree.branches(query):
        for field in branch.expressions:
            tree.swap(field.this, key)


def distinct(select: Node) -> None:
    if select.args.get("distinct") and _has_text(select):
        nest(select, "distinct")
        _key_outputs(select.args["from_"].this.this)
        for column in [field.this for field in select.expressions]:
            tree.swap(column, unkey)


def set_operation(node: Node) -> None:
    """One whole chain at a time, so that its operators keep their precedence."""
    chain = node.walk(prune=lambda each: not isinstance(each, exp.SetOperation))
    compares = any(isinstance(each, exp.SetOperation) and each.args.get("distinct") for each in chain)
    if isinstance(node.parent, exp.SetOperation) or not (compares and _has_text(node)):
        return
    fields = [tree.named(unkey(tree.column("_set", column)), column.name) for column in outputs(node)]
    _key_outputs(node)
    ctes = node.args.pop("with_", None)
    tree.swap(node, lambda rows: tree.select(fields, tree.derived(rows, "_set"), with_=ctes))
