"""Walks an expression's tree, and hands each call's arguments to its row of the table."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import caches, table, terms
from sqlpipe.adf.dataflow.expressions.casts import cast
from sqlpipe.adf.dataflow.expressions.table import Function
from sqlpipe.adf.dataflow.expressions.terms import UNKNOWN, Undecided, known, literal, noted, reads
from sqlpipe.adf.dataflow.scope import UNDECIDED, Scope, Value
from sqlpipe.adf.dataflow.tree import Assignment, Call, Literal, Mistake, Name, Node, NotBuilt, UserFunction, Variable
from sqlpipe.adf.dataflow.walking import calls_in
from sqlpipe.spec.errors import nearest

MAX_SQL = 2**24
MAX_LAMBDAS = 6
"""DuckDB takes twice as long to read each further level."""
_LAMBDA_VARIABLES = ("item", "item1", "item2", "index", "key", "value", "acc", "result")
_DEPTH = "#"
"""Among a scope's variables: how many lambdas stand around an expression."""


def compile_value(node: Node, scope: Scope) -> Value:
    try:
        return _compile(node, scope)
    except RecursionError:
        raise Mistake("the expression nests too deeply", "Keep a part of it in a column.", node.at) from None


def condition(node: Node, scope: Scope) -> str:
    value = compile_value(node, scope)
    if value.type.name not in ("boolean", "null", "any"):
        raise Mistake(f"a condition must be a boolean, not {value.type}", "Compare it with something.", node.at)
    return cast(value, types.BOOLEAN).sql


def constant(node: Node, scope: Scope) -> Any:
    """The Python value of an expression that reads no row."""
    return _evaluated(compile_value(node, scope), scope, "this value", node.at)


def _evaluated(value: Value, scope: Scope, what: str, at: int) -> Any:
    if value.type == types.ANY:
        raise Undecided
    if known(value) is not UNKNOWN:
        return known(value)
    if names := reads(value):
        raise Mistake(f"{what} cannot depend on '{min(names)}'", "Use only literals and parameters in it.", at)
    return scope.around.fetch(f"SELECT {value.sql}")[0][0]


def _compile(node: Node, scope: Scope) -> Value:
    try:
        match node:
            case Literal():
                return literal(node.value, node.type)
            case Name() if not node.stream and node.name in scope.variables:
                return scope.variables[node.name]
            case Name():
                return noted(scope.column(node.name, node.stream), reads=frozenset([node.name]))
            case Variable():
                return _variable(node.name, scope)
            case Call():
                value = _call(node, scope)
                if len(value.sql) > MAX_SQL:
                    raise Mistake(f"the expression's SQL is longer than the limit of {MAX_SQL:,} characters")
                return value
        raise Mistake("a value is expected here", "To compare, write == and not =.")
    except Mistake as mistake:
        mistake.at = node.at if mistake.at is None else mistake.at
        raise


def _variable(name: str, scope: Scope) -> Value:
    if name in scope.variables:
        return scope.variables[name]
    if name[0] != "$" or name == "$$" or name[1:].isdigit():
        places = {"#": "a function such as map() or filter()", "$": "a column pattern", ":": "a step that defines it"}
        raise Mistake(f"{name} has no value here", f"It stands only inside {places[name[0]]}.")
    parameters = scope.around.parameters
    spelled = name[1:] if name[1:] in parameters else {each.lower(): each for each in parameters}.get(name[1:].lower())
    if spelled is None:
        raise Mistake(f"unknown parameter '{name}'", nearest(name, (f"${each}" for each in parameters)))
    return noted(parameters[spelled], reads=frozenset())


@cache
def functions() -> Mapping[str, Function]:
    from sqlpipe.adf.dataflow.expressions.functions import ALL

    return {name.lower(): function for function in ALL for name in function.names.split()}


def _call(node: Call, scope: Scope) -> Value:
    name = node.name.lower()
    if node.cache:
        return caches.call(node, [_compile(each, scope) for each in node.arguments], scope)
    if name == "@()":
        return _struct(node, scope)
    if defined := next((each for each in scope.around.functions.values() if each.name.lower() == name), None):
        return _call_defined(defined, node, scope)
    if name in functions():
        function = functions()[name]
        return (_apply_holding_caches if "lambda" in function.signature else _apply)(function, node, scope)
    if name == "error_function":
        raise Mistake("the expression was left unfinished, as ERROR_FUNCTION", "Complete it in ADF, or in the script.")
    names = [each for function in functions().values() for each in function.names.split() if each.isalnum()]
    hint = nearest(node.name, [*names, *scope.around.functions])
    raise NotBuilt(f"the function {node.name}()", hint if hint.startswith("Did") else "")


def call(function: Function, name: str, given: Sequence[Value], scope: Scope) -> Value:
    """A row of the table, on values that another language has compiled."""
    return _build(function, Call(name), list(given), scope)


def _apply_holding_caches(function: Function, node: Call, scope: Scope) -> Value:
    """DuckDB takes no subquery inside a lambda, so a cache's rows are read before it."""
    unread = (each for each in calls_in([node]) if each.cache and caches.held_name(each.cache) not in scope.variables)
    if _DEPTH in scope.variables or not (sinks := {each.cache: each for each in unread}):
        return _apply(function, node, scope)
    rows = {sink: caches.call(each._replace(name="outputs"), [], scope) for sink, each in sinks.items()}
    if any(each.type == types.ANY for each in rows.values()):
        return _apply(function, node, scope)
    held = terms.struct_of({f"c{index}": each for index, each in enumerate(rows.values())})
    names = {caches.held_name(sink): Value(f"_caches.c{i}", rows[sink].type) for i, sink in enumerate(rows)}
    value = _apply(function, node, replace(scope, variables={**scope.variables, **names}))
    if value.type == types.ANY:
        return value
    return noted(Value(f"list_transform([{held.sql}], lambda _caches: {value.sql})[1]", value.type), reads=reads(value))


def _apply(function: Function, node: Call, scope: Scope) -> Value:
    if function.step and (scope.grouping is None or (function.step == "window" and scope.grouping.over is None)):
        steps = "a window step" if function.step == "window" else "an aggregate, pivot or window step"
        raise Mistake(f"{node.name}() can be used only in {steps}, and not inside another such function")
    given = _arguments(function, node, replace(scope, grouping=None) if function.step else scope)
    try:
        result = _build(function, node, given, scope)
    except Undecided:
        for each in given:
            if isinstance(each, Lambda):
                each.check()
        return UNDECIDED
    names = frozenset().union(*(each.reads if isinstance(each, Lambda) else reads(each) for each in given))
    if function.step or function.reads_row:
        names |= {f"{node.name}()"}
    return noted(result, reads=names | (getattr(result, "reads", None) or frozenset()))


def _arguments(function: Function, node: Call, scope: Scope) -> list["Value | Lambda"]:
    """A function that takes any number of values gets those of columns() and byNames() one by one."""
    if function.signature.endswith("*"):
        values = [_compile(each, scope) for each in node.arguments]
        return [part for value in values for part in getattr(value, "columns", None) or [value]]
    pairs = zip(node.arguments, function.parameters_for(node.name, len(node.arguments)), strict=True)
    return [Lambda(each, scope) if parameter == "lambda" else _compile(each, scope) for each, parameter in pairs]


def _build(function: Function, node: Call, given: list["Value | Lambda"], scope: Scope) -> Value:
    """Where a type is undecided, the call is built on a stand-in, to find a format or an option that is wrong."""
    arguments: list[Any] = [scope] if function.signature.startswith("scope") else []
    guessed: set[str] = set()
    for index, parameter in enumerate(function.parameters_for(node.name, len(given))):
        if isinstance(value := given[index], Lambda):
            arguments.append(value)
            continue
        what = f"argument {index + 1} of {node.name}()" if node.name[0].isalpha() else f"an operand of {node.name}"
        if value.type == types.ANY:
            if "!" in parameter or "lambda" in function.signature:
                raise Undecided
            guessed.add(kind := table.kind_name(parameter))
            value = Value('"?"', table.KINDS[kind].usual)
        value = table.fitted(value, parameter, what)
        if "~" in parameter and known(value) is UNKNOWN and not reads(value):
            value = literal(_evaluated(value, scope, what, node.at), value.type)
        arguments.append(_evaluated(value, scope, what, node.at) if "!" in parameter else value)
    try:
        result = function.build(*arguments)
    except Mistake as mistake:
        if isinstance(mistake, NotBuilt) or not guessed & {"any", "array", "map"}:
            raise
        raise Undecided from None
    if guessed:
        raise Undecided
    return result


class Lambda:
    """An argument that is compiled once its function has said what #item and the like are."""

    def __init__(self, node: Node, scope: Scope) -> None:
        self.node, self.scope = node, scope
        self.depth = known(scope.variables.get(_DEPTH, literal(0))) + 1
        if self.depth > MAX_LAMBDAS:
            message = f"functions such as map() nest deeper than the limit of {MAX_LAMBDAS} levels"
            raise Mistake(message, "Keep an inner array in a column of an earlier step.")
        self.reads = frozenset[str]()
        self.is_compiled = False

    def name(self, variable: str) -> str:
        """In SQL."""
        return f"_{variable}{f'_{self.depth}' * (self.depth > 1)}"

    def of(self, **variables: Value) -> Value:
        own = frozenset(f"#{name}_{self.depth}" for name in variables)
        bound = {_DEPTH: literal(self.depth)}
        for name, value in variables.items():
            bound[f"#{name}"] = bound[f"#{name}_{self.depth}"] = noted(value, reads=own)
        self.is_compiled = True
        body = _compile(self.node, replace(self.scope, variables={**self.scope.variables, **bound}))
        if body.type == types.ANY:
            raise Undecided
        self.reads |= reads(body) - own
        return body

    def check(self) -> None:
        if not self.is_compiled:
            with suppress(Undecided):
                self.of(**dict.fromkeys(_LAMBDA_VARIABLES, UNDECIDED))


def _struct(node: Call, scope: Scope) -> Value:
    members = {}
    for each in node.arguments:
        target, value = (each.target, each.value) if isinstance(each, Assignment) else (each, each)
        if isinstance(target, Call) and target.name == "." and target is value:
            target = target.arguments[1]
        try:
            name = target.name if isinstance(target, Name) else str(constant(target, scope))
        except Undecided:
            return UNDECIDED
        if name in members:
            raise Mistake(f"the structure has two members called '{name}'", at=each.at)
        members[name] = _compile(value, scope)
    if any(each.type == types.ANY for each in members.values()):
        return UNDECIDED
    return noted(terms.struct_of(members), reads=frozenset().union(*map(reads, members.values())))


def _call_defined(function: UserFunction, node: Call, scope: Scope) -> Value:
    if (mark := f"{function.name}()") in scope.variables:
        raise Mistake(f"the function {mark} calls itself, which a data flow's function cannot do")
    if len(node.arguments) != len(function.arguments):
        raise Mistake(f"{mark} takes {len(function.arguments)} arguments, not {len(node.arguments)}")
    given = [cast(_compile(each, scope), kind) for each, kind in zip(node.arguments, function.arguments, strict=True)]
    outer = {name: value for name, value in scope.variables.items() if name.endswith("()") or name == _DEPTH}

    def body(*arguments: Value) -> Value:
        names = {
            f"i{number}": each if each is original else noted(each, reads=frozenset([f"i{number}"]))
            for number, (each, original) in enumerate(zip(arguments, given, strict=True), 1)
        }
        variables = {**outer, **names, mark: UNDECIDED}
        try:
            return cast(_compile(function.body, Scope(scope.around, variables=variables)), function.result)
        except Mistake as mistake:
            # Its place is in the library, which is another text.
            mistake.at, mistake.message = node.at, f"in {mark}: {mistake.message}"
            raise

    result = terms.let(body, *given)
    return UNDECIDED if result.type == types.ANY else noted(result, reads=frozenset().union(*map(reads, given)))
