"""Reads DuckDB's SQL into the tree that `tree` describes, with one spelling for each thing."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.tokens import MARK, prepared
from sqlpipe.sql.transpile.tree import Node, Untranslatable

_DIALECT = DuckDB()
_SYNONYMS = {
    "arg_max": "argmax max_by",
    "arg_min": "argmin min_by",
    "array_to_string": "list_to_string",
    "avg": "mean favg",
    "ceil": "ceiling",
    "coalesce": "ifnull",
    "count": "count_star",
    "count_if": "countif",
    "date_diff": "datediff",
    "date_part": "datepart",
    "date_sub": "datesub",
    "date_trunc": "datetrunc",
    "dense_rank": "rank_dense",
    "ends_with": "suffix",
    "first": "arbitrary",
    "gcd": "greatest_common_divisor",
    "grouping": "grouping_id",
    "json_extract": "json_extract_path",
    "json_extract_string": "json_extract_path_text",
    "lcm": "least_common_multiple",
    "length": "len char_length character_length",
    "list": "array_agg",
    "list_aggregate": "list_aggr array_aggregate array_aggr aggregate",
    "list_append": "array_append",
    "list_concat": "list_cat array_concat array_cat",
    "list_contains": "array_contains list_has array_has",
    "list_extract": "array_extract list_element",
    "list_distinct": "array_distinct",
    "list_filter": "array_filter filter",
    "list_has_all": "array_has_all",
    "list_has_any": "array_has_any",
    "list_position": "array_position list_indexof array_indexof",
    "list_prepend": "array_prepend",
    "list_reduce": "array_reduce reduce",
    "list_reverse": "array_reverse",
    "list_reverse_sort": "array_reverse_sort",
    "list_slice": "array_slice",
    "list_sort": "array_sort",
    "list_transform": "array_transform list_apply array_apply apply",
    "list_value": "list_pack",
    "lower": "lcase",
    "now": "get_current_timestamp transaction_timestamp",
    "pow": "power",
    "quantile_cont": "percentile_cont",
    "quantile_disc": "quantile percentile_disc",
    "starts_with": "prefix",
    "stddev_samp": "stddev",
    "string_agg": "group_concat listagg",
    "string_split": "str_split split string_to_array",
    "string_split_regex": "str_split_regex regexp_split_to_array",
    "strpos": "instr",
    "substring": "substr",
    "today": "current_date",
    "unicode": "ord",
    "upper": "ucase",
    "uuid": "gen_random_uuid uuidv4",
    "var_samp": "variance",
}
_MAIN_NAME = {synonym: main for main, synonyms in _SYNONYMS.items() for synonym in synonyms.split()}
_INFIX = {"add": exp.Add, "subtract": exp.Sub, "multiply": exp.Mul, "divide": exp.IntDiv, "mod": exp.Mod}


def parse(sql: str) -> Node:
    oracle.parsed(sql)
    try:
        tokens = prepared(_DIALECT.tokenize(sql))
        _refuse_commands(tokens)
        root = _DIALECT.parser().parse(tokens, sql)[0]
    except SqlglotError as error:
        found = error.errors[0] if isinstance(error, ParseError) and error.errors else {}
        start = sum(len(line) + 1 for line in sql.split("\n")[: (found.get("line") or 1) - 1])
        raise Untranslatable(f"the syntax near '{found.get('highlight', '')}'", position=start) from error
    holder = exp.Paren(this=root)
    for node in reversed(list(holder.dfs())):
        node.comments = None
        if isinstance(node, exp.Identifier):
            node.set("this", node.name.removeprefix(MARK))
            continue
        if isinstance(node, exp.PositionalColumn):
            raise tree.refuse("a column by position, as in #1,", node)
        if isinstance(node, exp.Not | exp.Predicate) and isinstance(node.parent, exp.Predicate):
            # Written out, `a NOT IN (1) = b` would be NOT of the whole.
            tree.swap(node, lambda inner: inner if isinstance(inner, exp.Any | exp.All) else exp.Paren(this=inner))
        if isinstance(node.parent, exp.ToMap):
            continue
        if (respell := _SPELLINGS.get(type(node))) and node is not holder:
            made = tree.swap(node, respell)
            made.meta.update({"start": node.meta["start"]} if "start" in node.meta else {})
    statement: Node = holder.this.pop()
    return statement


def query_start(sql: str) -> int:
    """Where the query of a CREATE ... AS starts."""
    return next(token.end + 1 for token in _DIALECT.tokenize(sql) if token.token_type == TokenType.ALIAS)


def _refuse_commands(tokens: list[Token]) -> None:
    if tokens[0].token_type in _DIALECT.tokenizer_class.COMMANDS:
        raise Untranslatable(tokens[0].text.upper(), position=tokens[0].start)


def _call(node: Node) -> Node:
    function = node.name.removeprefix(MARK).lower()
    node.set("this", function := _MAIN_NAME.get(function, function))
    arguments = _lift_modifiers(node, node.expressions)
    node.set("expressions", arguments or ([exp.Star()] if function == "count" else []))
    if function == "if" and len(arguments) == 3:
        return exp.Case(ifs=[exp.If(this=arguments[0], true=arguments[1])], default=arguments[2])
    if function == "all" and len(arguments) == 1:
        return exp.All(this=arguments[0])
    if function == "date" and len(arguments) == 1:
        return tree.cast(arguments[0], "DATE")
    if function == "struct_pack":
        return _struct(exp.Struct(expressions=arguments))
    if function == "list_aggregate" and len(arguments) == 2 and arguments[1].is_string:
        return tree.call(f"list_{arguments[1].name.lower()}", arguments[0])
    if function in _INFIX and len(arguments) == 2:
        return exp.Paren(this=_INFIX[function](this=tree.grouped(arguments[0]), expression=tree.grouped(arguments[1])))
    return tree.typed(exp.Tuple(expressions=arguments), "ROW") if function == "row" else node


def _lift_modifiers(call: Node, arguments: list[Node]) -> list[Node]:
    plain = []
    for argument in arguments:
        if isinstance(argument, exp.Order):
            call.set("order", exp.Order(expressions=argument.expressions))
            plain += _lift_modifiers(call, [argument.this] if argument.this else [])
        elif isinstance(argument, exp.Distinct):
            call.set("distinct", True)
            plain += argument.expressions
        elif isinstance(argument, exp.IgnoreNulls | exp.RespectNulls):
            call.set("ignore_nulls", isinstance(argument, exp.IgnoreNulls))
            plain += _lift_modifiers(call, [argument.this])
        else:
            plain.append(argument)
    return plain


def _modifier(node: Node) -> Node:
    """FILTER, OVER and the like become parts of the call that they follow."""
    call: Node = node.this
    if not isinstance(call, exp.Anonymous) or (isinstance(node, exp.Window) and not node.args.get("over")):
        return node
    if isinstance(node, exp.Filter):
        call.set("where", node.expression.this)
    elif isinstance(node, exp.Window):
        node.set("this", None)
        call.set("over", node)
    elif call.name.startswith("quantile") or call.name == "mode":
        key = node.expression.expressions[0]
        if key.args.get("desc"):
            raise tree.refuse("WITHIN GROUP (ORDER BY ... DESC)", call)
        call.set("expressions", [key.this, *call.expressions])
    else:
        call.set("order", node.expression)
    return call


def _dot(node: Node) -> Node:
    """`name.lower()` is `lower(name)`."""
    subject, call = node.this, node.expression
    if isinstance(subject, exp.Identifier) and isinstance(call, exp.Identifier):
        return exp.Column(this=call, table=subject)
    if isinstance(call, exp.Identifier):
        return tree.call("struct_extract", subject, exp.Literal.string(call.name))
    if not isinstance(call, exp.Anonymous):
        return node
    call.set(
        "expressions", [exp.Column(this=subject) if isinstance(subject, exp.Identifier) else subject, *call.expressions]
    )
    return call


def _struct(node: Node) -> Node:
    pairs = [
        (each.this, each.expression) if isinstance(each, exp.PropertyEQ) else (each, each) for each in node.expressions
    ]
    node.meta["names"] = [name.name for name, _ in pairs]
    node.set("expressions", [value for _, value in pairs])
    return node


def _map(node: Node) -> Node:
    sides = ([pair.args[key] for pair in node.this.expressions] for key in ("this", "expression"))
    return tree.call("map", *(tree.call("list_value", *side) for side in sides))


def _lambda(node: Node) -> Node:
    """sqlglot leaves a parameter as a bare name."""
    parameters = {each.name.lower() for each in node.expressions}
    for name in list(node.this.find_all(exp.Identifier)):
        is_declared = isinstance(name.parent, exp.Lambda) and name.arg_key == "expressions"
        if name.name.lower() in parameters and not is_declared and not isinstance(name.parent, exp.Column):
            tree.swap(name, lambda bare: exp.Column(this=bare))
    return node


def _comprehension(node: Node) -> Node:
    """`[f(x) FOR x IN items IF test]`"""
    items, name = node.args["iterator"], node.expression
    if node.args.get("position"):
        raise tree.refuse("a list comprehension with a position", node)
    if test := node.args.get("condition"):
        items = tree.call("list_filter", items, exp.Lambda(this=test, expressions=[name.copy()]))
    return tree.call("list_transform", items, exp.Lambda(this=node.this, expressions=[name]))


def _bracket(node: Node) -> Node:
    # sqlglot counts from zero, where it can tell that the index is a number.
    index, *more = exp.apply_index_offset(node.this, node.expressions, 1, dialect=_DIALECT)
    if more or index.args.get("step"):
        return node
    if not isinstance(index, exp.Slice):
        return tree.call("list_extract", node.this, index)
    first, last = index.this or exp.Literal.number(1), index.expression or exp.Literal.number(-1)
    return tree.call("list_slice", node.this, first, last)


def _json(function: str) -> Callable[[Node], Node]:
    def respell(node: Node) -> Node:
        if isinstance(path := node.expression, exp.JSONPath):
            path = exp.Literal.string(path.sql("duckdb")[1:-1].replace("''", "'"))
        return tree.call(function, node.this, path)

    return respell


def _trim(node: Node) -> Node:
    function = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.text("position").upper(), "trim")
    return _function(function, "this", "expression")(node)


def _function(function: str, *keys: str) -> Callable[[Node], Node]:
    return lambda node: tree.call(function, *(node.args[key] for key in keys if node.args.get(key) is not None))


def _simple_case(node: Node) -> Node:
    if (subject := node.args.pop("this", None)) is not None:
        for branch in node.args["ifs"]:
            branch.set("this", exp.EQ(this=tree.grouped(subject.copy()), expression=tree.grouped(branch.this)))
    return node


def _negated(node: Node) -> Node:
    return exp.Not(this=exp.Paren(this=node)) if node.args.pop("negate", None) else node


def _like(node: Node) -> Node:
    """LIKE is the call `like_escape(text, pattern, escape)`."""
    function = "ilike_escape" if isinstance(node, exp.ILike) else "like_escape"
    call = tree.call(function, node.this, node.expression, exp.Literal.string(""))
    return exp.Not(this=call) if node.args.get("negate") else call


def _escape(node: Node) -> Node:
    like: Node = node.this
    (like.this if isinstance(like, exp.Not) else like).set("expressions", node.expression, 2)
    return like


def _interval(node: Node) -> Node:
    """An interval is a cast of text, or a call such as `to_days(n)`."""
    unit = node.text("unit").lower()
    if node.this.is_string:
        return tree.cast(exp.Literal.string(f"{node.name} {unit}".strip()), "INTERVAL")
    unit = {"century": "centuries", "millennium": "millennia"}.get(unit, f"{unit.removesuffix('s')}s")
    whole = tree.cast(tree.call("trunc", tree.cast(node.this, "DOUBLE")), "INTEGER")
    return tree.call(f"to_{unit}", node.this if unit in ("seconds", "milliseconds") else whole)


def _list(node: Node) -> Node:
    if node.expressions and isinstance(node.expressions[0], exp.Comprehension):
        return _comprehension(node.expressions[0])
    is_query = any(isinstance(item, exp.Select | exp.SetOperation) for item in node.expressions)
    return node if is_query else tree.call("list_value", *node.expressions)


def _select(node: Node) -> Node:
    """In a query that starts with FROM, sqlglot hangs the joins on the first table."""
    if (first := node.args.get("from_")) and (joins := first.this.args.pop("joins", None)):
        node.set("joins", [*joins, *(node.args.get("joins") or ())])
    return node


def _join(node: Node) -> Node:
    """`a JOIN b JOIN c ON x ON y` is `a JOIN (b JOIN c ON x) ON y`."""
    if node.this.args.get("joins"):
        node.set("this", exp.Subquery(this=node.this))
    return node


_SPELLINGS: dict[type[Node], Callable[[Any], Node]] = {
    exp.Select: _select,
    exp.Join: _join,
    exp.Anonymous: _call,
    exp.Filter: _modifier,
    exp.Window: _modifier,
    exp.WithinGroup: _modifier,
    exp.Dot: _dot,
    exp.Bracket: _bracket,
    exp.Array: _list,
    exp.Struct: _struct,
    exp.ToMap: _map,
    exp.Map: _function("map", "keys", "values"),
    exp.Lambda: _lambda,
    exp.ArrayFilter: _function("list_filter", "this", "expression"),
    exp.Case: _simple_case,
    exp.Interval: _interval,
    exp.Like: _like,
    exp.ILike: _like,
    exp.Escape: _escape,
    exp.Is: _negated,
    exp.Trim: _trim,
    exp.JSONExtract: _json("json_extract"),
    exp.JSONExtractScalar: _json("json_extract_string"),
    exp.Extract: lambda node: tree.call("date_part", exp.Literal.string(node.name.lower()), node.expression),
    exp.ByteString: lambda node: exp.Literal.string(node.name),
    exp.RawString: lambda node: exp.Literal.string(node.name),
    exp.Substring: _function("substring", "this", "start", "length"),
    exp.StrPosition: _function("strpos", "this", "substr"),
    exp.Replace: _function("replace", "this", "expression", "replacement"),
    exp.Abs: _function("abs", "this"),
    exp.Pow: _function("pow", "this", "expression"),
    exp.StartsWith: _function("starts_with", "this", "expression"),
    exp.RegexpLike: _function("regexp_matches", "this", "expression"),
    exp.RegexpFullMatch: _function("regexp_full_match", "this", "expression"),
    exp.SimilarTo: _function("regexp_full_match", "this", "expression"),
    exp.AtTimeZone: _function("timezone", "zone", "this"),
    exp.CurrentDate: _function("today"),
    exp.CurrentTimestamp: _function("now"),
    exp.Localtimestamp: lambda _: tree.cast(tree.call("now"), "TIMESTAMP"),
}
