"""EXEC: stored procedures, and the few system ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from sqlpipe.connections.session import Stream
from sqlpipe.connections.tsql import functions, types
from sqlpipe.connections.tsql.errors import Failure, Rejection, refuse
from sqlpipe.connections.tsql.meaning import values
from sqlpipe.connections.tsql.meaning.conversions import convert
from sqlpipe.connections.tsql.meaning.scopes import Relation
from sqlpipe.connections.tsql.meaning.values import Value
from sqlpipe.connections.tsql.running import changes, objects, tables
from sqlpipe.connections.tsql.running.interpreter import Interpreter
from sqlpipe.connections.tsql.running.routines import Routine
from sqlpipe.connections.tsql.running.state import Frame, State
from sqlpipe.connections.tsql.syntax import batches
from sqlpipe.connections.tsql.syntax.statements import Argument, Batch, Execute, Insert, Parameter
from sqlpipe.spec.errors import nearest
from sqlpipe.spec.tables import Column, Table

MAX_DEPTH = 32
# They describe or tune, and change no answer.
_INERT = ("sp_addextendedproperty", "sp_updateextendedproperty", "sp_dropextendedproperty", "sp_updatestats")


@lru_cache(maxsize=256)
def read(text: str) -> Batch:
    with batches.quoting(text):
        batch = batches.Parser(text, batches.split(text)[0]).routine()
        for call in batch.calls:
            functions.check(call)
    return batch


def execute(interpreter: Interpreter, statement: Execute | Insert) -> None:
    if isinstance(statement, Insert):
        return _insert_result(interpreter, statement)
    state, name = interpreter.state, statement.procedure
    label = state.catalog.place(name).label
    if routine := state.routines.get("PROCEDURE", label) or (
        len(name) == 1 and state.routines.get("PROCEDURE", f"dbo.{name[0]}")
    ):
        return _call(interpreter, routine, statement)
    if name[-1].lower() in _INERT:
        return None
    if name[-1].lower() in ("sp_rename", "create schema"):
        return None if state.is_checking else _system(interpreter, statement)
    if name[-1].lower().startswith(("sp_", "xp_")) and (name[0].lower() == "sys" or not state.is_checking):
        hint = "If it is your own, create it, or list its file under the connection's 'scripts'."
        raise refuse(f"the procedure {name[-1]}", hint=hint)
    failure = Failure(2812, f"Could not find stored procedure '{'.'.join(name)}'.")
    failure.hint = nearest(label, (each.name for each in state.routines.all.values() if each.kind == "PROCEDURE"))
    raise failure


def _system(interpreter: Interpreter, statement: Execute) -> None:
    parameters = [Parameter(name, types.NVARCHAR, None, False) for name in ("@objname", "@newname", "@objtype")]
    given = _matched(statement, parameters)
    old, new, kind = (
        interpreter.constant(given[each.name].value, each.type) or "" if each.name in given else ""
        for each in parameters
    )
    if statement.procedure == ("create schema",):
        tables.create_schema(interpreter.state, old)
    else:
        objects.rename(interpreter.state, old, new, kind)


def _matched(statement: Execute, parameters: list[Parameter]) -> dict[str, Argument]:
    known, given, label = [each.name for each in parameters], {}, statement.procedure[-1]
    if len(statement.arguments) > len(known):
        raise Failure(8144, f"Procedure or function {label} has too many arguments specified.")
    for name, argument in zip(known, statement.arguments, strict=False):
        if (name := argument.name or name) not in known:
            raise Failure(8145, f"{name} is not a parameter for procedure {label}.")
        if name in given:
            raise Failure(8143, f"Parameter '{name}' was supplied multiple times.")
        given[name] = argument
    return {name: argument for name, argument in given.items() if argument.value.kind != "default"}


def _call(interpreter: Interpreter, routine: Routine, statement: Execute) -> None:
    state = interpreter.state
    if state.is_checking and routine.name in state.checked:
        return
    if len(state.frames) > MAX_DEPTH:
        raise Failure(217, f"Maximum stored procedure nesting level exceeded (limit {MAX_DEPTH}).")
    state.checked.add(routine.name)
    with blaming(routine):
        frame = Frame(read(routine.text), routine.name)
        given = _matched(statement, frame.batch.parameters)
        passed = {name: each.value.text for name, each in given.items() if each.value.kind == "table"}
        if stray := passed.keys() ^ (given.keys() & frame.batch.typed_tables.keys()):
            raise Failure(206, f"Operand type clash: only one of {min(stray)} and its argument is a table.")
        for parameter in (each for each in frame.batch.parameters if each.name not in frame.batch.typed_tables):
            frame.variables[parameter.name] = _argument(interpreter, routine, parameter, given.get(parameter.name))
        status = interpreter.run(frame, {name: state.stored((table,)) for name, table in passed.items()})
    for name, argument in given.items():
        if argument.is_output:
            interpreter.assign(argument.value.text, frame.variables[name])
    if statement.status_variable:
        interpreter.assign(statement.status_variable, status or values.integer(0))


def _argument(interpreter: Interpreter, routine: Routine, parameter: Parameter, argument: Argument | None) -> Value:
    if argument and argument.is_output and not parameter.is_output:
        raise Failure(8162, f"The formal parameter {parameter.name} was not declared as an OUTPUT parameter.")
    if not (node := argument.value if argument else parameter.default):
        raise Failure(201, f"Procedure '{routine.name}' expects parameter '{parameter.name}', which was not supplied.")
    state = interpreter.state
    return state.evaluate(convert(state.engine, interpreter.value(node), parameter.type))


@contextmanager
def blaming(routine: Routine) -> Iterator[None]:
    """Says where in the routine an error is, and leaves it to be placed at the call."""
    try:
        yield
    except (Failure, Rejection) as error:
        if error.sql == routine.text:
            line = routine.text.count("\n", 0, error.position) + 1
            error.message = f"in {routine.name}, line {line}: {error.message}"
        error.sql, error.position = "", None
        raise


def _insert_result(interpreter: Interpreter, statement: Insert) -> None:
    """INSERT ... EXEC, of the procedure's last result set."""
    assert isinstance(statement.rows, Execute)
    state: State = interpreter.state
    earlier, state.result = state.result, None
    try:
        execute(interpreter, statement.rows)
    finally:
        result, state.result = state.result, earlier
    if result is None:
        return state.changed(0)
    import duckdb

    result = result.rename_columns([f"c{index}" for index in range(result.num_columns)])
    kinds = duckdb.cursor().from_arrow(result.slice(0, 0)).types
    columns = tuple(Column(name, str(kind)) for name, kind in zip(result.column_names, kinds, strict=True))
    state.session.create(held := Table("_sqlpipe_result"), columns)
    try:
        state.session.append(held, Stream(columns, result.to_reader()))
        shown = [Value(column.name, types.from_hub(column.type)) for column in columns]
        return state.changed(changes.insert(state, statement, Relation([], shown, f" FROM {held}")))
    finally:
        with state.session.tidying():
            state.session.discard(held)
