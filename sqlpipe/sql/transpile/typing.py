"""The type that DuckDB gives each node of a bound tree."""

from collections.abc import Sequence

from sqlglot import exp

from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Columns, quote
from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.tree import NULL_TYPE, Node
from sqlpipe.sql.types import TIMESTAMPTZ

FLOATS = ("FLOAT", "DOUBLE")
MOMENTS = ("DATE", "TIMESTAMP", TIMESTAMPTZ)
_OPERATORS: dict[type[Node], str] = {
    exp.Add: "{} + {}",
    exp.Sub: "{} - {}",
    exp.Mul: "{} * {}",
    exp.Div: "{} / {}",
    exp.IntDiv: "{} // {}",
    exp.Mod: "{} % {}",
    exp.DPipe: "{} || {}",
    exp.BitwiseAnd: "{} & {}",
    exp.BitwiseOr: "{} | {}",
    exp.BitwiseLeftShift: "{} << {}",
    exp.BitwiseRightShift: "{} >> {}",
    exp.BitwiseNot: "~ {}",
    exp.Neg: "- {}",
}
_FIXED: dict[type[Node], str] = {
    exp.Var: NULL_TYPE,
    exp.Null: NULL_TYPE,
    exp.Interval: "INTERVAL",
    exp.Star: NULL_TYPE,
    exp.Tuple: "ROW",
}


def type_of(node: Node) -> str:
    """DuckDB's name for the type of an expression."""
    if "type" not in node.meta:
        try:
            node.meta["type"] = _infer(node)
        except SqlError as error:
            if type(error) is SqlError and error.sql:
                raise SqlError(error.message, position=tree.position(node)) from error
            raise
    return str(node.meta["type"])


def outputs(query: Node) -> Columns:
    """The columns of a bound query. One that is passed through keeps the target's own name for its type."""
    first, *others = tree.branches(query)
    return tuple(
        Column(field.alias, type_of(field.this), "" if others else field.this.meta.get("native", ""))
        for field in first.expressions
    )


def convert(value: Node, type_name: str) -> None:
    """Casts a value, in place, if it is of another type."""
    if type_of(value) != type_name and type_name != tree.NULL_TYPE:
        tree.swap(value, lambda node: tree.cast(node, type_name))


def convert_outputs(query: Node, types: list[str]) -> None:
    for branch in tree.branches(query):
        for field, kind in zip(branch.expressions, types, strict=True):
            convert(field.this, kind)


def operands(node: Node) -> list[Node]:
    """What a call or an operator is applied to."""
    if isinstance(node, exp.Anonymous | exp.Struct):
        return list(node.expressions)
    if isinstance(node, exp.Binary):
        return [node.this, node.expression]
    return [node.this] if isinstance(node, exp.Unary | exp.Cast | exp.Interval | exp.Ordered | exp.Lambda) else []


def results(case: Node) -> list[Node]:
    return [*(branch.args["true"] for branch in case.args["ifs"]), *filter(None, [case.args.get("default")])]


def _infer(node: Node) -> str:
    if isinstance(node, exp.Anonymous):
        return _of_call(node)
    if isinstance(node, exp.Predicate | exp.Connector | exp.Not | exp.Boolean | exp.Escape):
        return "BOOLEAN"
    if isinstance(node, exp.Paren | exp.Alias | exp.Ordered | exp.Lambda):
        return type_of(node.this)
    if isinstance(node, exp.Struct):
        names = (quote(name).replace("{", "{{").replace("}", "}}") for name in node.meta["names"])
        return _ask(f"struct_pack({', '.join(f'{name} := {{}}' for name in names)})", node.expressions)
    if isinstance(node, exp.Literal):
        is_small = node.name.isdigit() and len(node.name) < 10
        return "VARCHAR" if node.is_string else "INTEGER" if is_small else oracle.result_type(node.name)
    if isinstance(node, exp.Cast):
        return declared_type(node.args["to"])
    if isinstance(node, exp.Case):
        return common_type(results(node))
    if isinstance(node, exp.Subquery | exp.Select | exp.SetOperation):
        return outputs(node)[0].type
    if type(node) in _OPERATORS:
        return _ask(_OPERATORS[type(node)], operands(node))
    if type(node) in _FIXED:
        return _FIXED[type(node)]
    raise tree.refuse(node.key.upper(), node)


def declared_type(written: Node) -> str:
    return oracle.result_type("c0", written.sql("duckdb"))


def common_type(values: Sequence[Node]) -> str:
    """The type of a CASE or COALESCE of these."""
    if len(kinds := {type_of(value) for value in values} - {NULL_TYPE}) < 2:
        return next(iter(kinds), NULL_TYPE)
    return _ask(f"coalesce({', '.join(['{}'] * len(values))})", values)


def _of_call(node: Node) -> str:
    arguments = [each for each in node.expressions if not isinstance(each, exp.Star)]
    if node.name in ("count", "grouping"):
        return "BIGINT"
    if node.name == "try" and len(arguments) == 1:
        return type_of(arguments[0])
    if node.name == "list_extract" and arguments and type_of(arguments[0]).endswith(")"):
        return _ask("{}" + "[{}]" * (len(arguments) - 1), arguments)
    if node.name == "coalesce":
        return common_type(arguments)
    over = " OVER ()" if node.args.get("over") and node.name not in tree.AGGREGATES else ""
    return _ask(f'"{node.name}"({", ".join(["{}"] * len(arguments))}){over}', arguments)


def _ask(form: str, values: Sequence[Node]) -> str:
    """Literals stay, because DuckDB fits their types to what is around them."""
    texts, types = [], list[str]()
    for value in values:
        if tree.constant(value) is not None or isinstance(value, exp.Null):
            texts.append(f"({value.sql('duckdb')})")
        elif tree.is_call(value, "list_value") and all(tree.constant(item) is not None for item in value.expressions):
            texts.append(value.sql("duckdb"))
        elif isinstance(value, exp.Lambda):
            texts.append(f"lambda {', '.join(f'p{n}' for n in range(len(value.expressions)))}: c{len(types)}")
            types.append(type_of(value))
        else:
            texts.append(f"c{len(types)}")
            types.append(type_of(value))
    return oracle.result_type(form.format(*texts), *types)
