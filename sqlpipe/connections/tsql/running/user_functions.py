"""Functions that CREATE FUNCTION made.

One that is a single RETURN is written into the query. Any other is run beforehand, so it cannot take a column.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.meaning import values
from sqlpipe.connections.tsql.meaning.conversions import convert
from sqlpipe.connections.tsql.meaning.expressions import ExpressionTranslator
from sqlpipe.connections.tsql.meaning.scopes import Relation, Scope
from sqlpipe.connections.tsql.meaning.values import Value
from sqlpipe.connections.tsql.running import procedures
from sqlpipe.connections.tsql.running.interpreter import Interpreter
from sqlpipe.connections.tsql.running.state import Frame, State
from sqlpipe.connections.tsql.syntax.statements import Block, Command, Read
from sqlpipe.connections.tsql.syntax.tree import Expr


def interpreter(state: State) -> Interpreter:
    """One that can call procedures and functions."""
    made = Interpreter(state, procedures.execute)
    state.call = lambda translator, call, scope: _call(made, translator, call, scope)
    return made


def _call(interpreter: Interpreter, translator: ExpressionTranslator, call: Expr, scope: Scope) -> Value | Relation:
    state = interpreter.state
    if not (routine := state.routines.get("FUNCTION", state.catalog.place(tuple(call.text.split("."))).label)):
        raise refuse(f"the function {call.text}", hint="If it is your own, create it, or list it under 'scripts'.")
    if len(state.frames) > procedures.MAX_DEPTH:
        raise refuse(f"a function that calls itself, as {routine.name} does,")
    with procedures.blaming(routine):
        frame = Frame(procedures.read(routine.text), routine.name)
    batch = frame.batch
    if len(call.args) != len(batch.parameters):
        raise Failure(313, f"The function {routine.name} takes {len(batch.parameters)} arguments.")
    given = [
        translator.value(parameter.default or Expr("null", call.at) if node.kind == "default" else node, scope)
        for parameter, node in zip(batch.parameters, call.args, strict=True)
    ]
    for parameter, value in zip(batch.parameters, given, strict=True):
        frame.variables[parameter.name] = convert(state.engine, value, parameter.type)
    body = batch.body.statements[0]
    body = body.statements[0] if isinstance(body, Block) and len(body.statements) == 1 else body
    with procedures.blaming(routine):
        if isinstance(body, Read) and not batch.returns:
            with _inside(state, translator, frame):
                return translator.query(body.query, None)
        assert batch.returns
        if isinstance(body, Command) and body.verb == "RETURN" and body.args:
            with _inside(state, translator, frame):
                return convert(state.engine, translator.value(body.args[0], Scope()), batch.returns)
        if state.is_lasting or not all(value.is_fixed for value in given):
            raise refuse(f"calling {routine.name}, which has several statements, for each row or in a view")
        frame.variables = {name: state.evaluate(value) for name, value in frame.variables.items()}
        rowcount = state.rowcount
        result = None if state.is_checking else interpreter.run(frame)
        state.rowcount = rowcount
        return result or values.constant(None, batch.returns, state.engine)


@contextmanager
def _inside(state: State, translator: ExpressionTranslator, frame: Frame) -> Iterator[None]:
    """The function's text sees its own parameters, and not the caller's WITH."""
    outer, translator.ctes = translator.ctes, {}
    state.frames.append(frame)
    try:
        yield
    finally:
        state.frames.pop()
        translator.ctes = outer
