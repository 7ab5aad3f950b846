"""Steps that mark rows as errors."""

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import cast, compile_value, condition
from sqlpipe.adf.dataflow.scope import ERRORS
from sqlpipe.adf.dataflow.steps.joins import Pair, is_there
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Call, Literal, Mistake, Name, Node
from sqlpipe.adf.dataflow.walking import walk
from sqlpipe.sql.values import string

_NONE = "CAST([] AS STRUCT(id VARCHAR, message VARCHAR)[])"


def _error(failure: str, name: str, message: str) -> str:
    return f"CASE WHEN {failure} THEN [{{'id': {name}, 'message': {message}}}] ELSE {_NONE} END"


def _with_errors(base: Stream, errors: list[str]) -> str:
    return " || ".join([*filter(None, [base.hidden.get(ERRORS)]), *errors]) or _NONE


def cast_(step: Building) -> Stream:
    base, scope, fields, errors = step.input, step.scope(), [], []
    for name, kind in step.declared().items():
        value = compile_value(Name(name, at=step.step.at), scope)
        fields.append(step.field(name, converted := cast(value, kind)))
        failure = f"{value.sql} IS NOT NULL AND {converted.sql} IS NULL"
        errors.append(_error(failure, string(name), string(f"{name} cannot be read as {kind}")))
    if step.option("errors", False):
        base = step.hiding(base, {ERRORS: _with_errors(base, errors)})
    return step.adding(base, fields)


def assert_(step: Building) -> Stream:
    base, aborts = step.input, step.option("abort", False)
    judged = [_judged(step, clause) for clause in step.clauses("expectTrue", "expectUnique", "expectExists")]
    errors = [(_stop if aborts else _error)(*each) for each in judged]
    stream = step.hiding(base, {ERRORS: _with_errors(base, errors)}, inputs=tuple(step.inputs))
    # Kept, so that no later filter spares a row the test.
    return step.flow.keep(stream) if aborts else stream


def _stop(failure: str, name: str, message: str) -> str:
    text = f"concat_ws(': ', 'the assertion ''' || {name} || ''' failed', {message})"
    return f"CASE WHEN {failure} THEN error({text}) ELSE {_NONE} END"


def _judged(step: Building, clause: Call) -> tuple[str, str, str]:
    """`expect...(values, ignore_nulls, id, filter, message)`: when it fails, its id and its message."""
    scope, given = step.scope(), list(clause.arguments)
    flag = next((at for at, each in enumerate(given) if at and _is_boolean(each)), len(given))
    values, (ignores_nulls, name, only, message) = given[:flag], [*given[flag:], None, None, None, None][:4]
    if not values:
        raise Mistake(f"{clause.name}() needs an expression", at=clause.at)
    applies = "TRUE" if only is None or (isinstance(only, Literal) and only.value is None) else condition(only, scope)
    if clause.name == "expectUnique":
        keys = [compile_value(each, scope).sql for each in values]
        failure = f"count(*) FILTER (WHERE {applies}) OVER (PARTITION BY {', '.join(keys)}) > 1"
        is_null = " OR ".join(f"{key} IS NULL" for key in keys)
    elif clause.name == "expectExists":
        if len(step.inputs) != 2:
            raise Mistake("expectExists() needs a second stream", "Write first, second assert(...).", clause.at)
        failure = f"NOT {is_there(Pair.of(step, *step.inputs), values[0])}"
        own = (each for each in walk(values) if isinstance(each, Name) and each.stream != step.inputs[1].name)
        is_null = " OR ".join(f"{key.sql} IS NULL" for each in own if (key := scope.find(each.name))) or "FALSE"
    else:
        holds = condition(values[0], scope)
        failure, is_null = f"NOT coalesce({holds}, FALSE)", f"{holds} IS NULL"
    if ignores_nulls and step.value_of(ignores_nulls, False):
        failure += f" AND NOT ({is_null})"
    texts = (
        cast(compile_value(each or Literal(None, types.NULL), scope), types.STRING).sql for each in (name, message)
    )
    return f"{applies} AND {failure}".removeprefix("TRUE AND "), f"coalesce({next(texts)}, '')", next(texts)


def _is_boolean(node: Node) -> bool:
    return (isinstance(node, Literal) and node.type == types.BOOLEAN) or (
        isinstance(node, Call) and node.name in ("true", "false")
    )
