"""Runs batches: variables, control flow and errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sqlpipe.connections.tsql import errors, types
from sqlpipe.connections.tsql.errors import Failure, Rejection, refuse
from sqlpipe.connections.tsql.meaning import values
from sqlpipe.connections.tsql.meaning.conversions import as_text, convert
from sqlpipe.connections.tsql.meaning.ctes import Translator
from sqlpipe.connections.tsql.meaning.scopes import Scope, Stored
from sqlpipe.connections.tsql.meaning.values import Value
from sqlpipe.connections.tsql.running import changes, messages, objects, tables
from sqlpipe.connections.tsql.running.state import Frame, State
from sqlpipe.connections.tsql.syntax import batches
from sqlpipe.connections.tsql.syntax import statements as s
from sqlpipe.connections.tsql.syntax.tree import Expr, Name, Query, Select
from sqlpipe.connections.tsql.types import Type
from sqlpipe.spec.errors import SqlError

_DEFINITIONS: dict[type, Callable[[State, Any], object]] = {
    s.CreateTable: tables.create,
    s.AddToTable: tables.add,
    s.AlterColumn: tables.alter_column,
    s.DropFromTable: tables.drop_from,
    s.CreateView: objects.create_view,
    s.CreateRoutine: objects.create_routine,
    s.Drop: objects.drop,
}
_CHANGES: dict[type, Callable[[State, Any], int]] = {
    s.Insert: changes.insert,
    s.Modify: changes.modify,
    s.Merge: changes.merge,
}


@dataclass
class _Jump(Exception):
    verb: str
    status: Value | None = None


class Interpreter:
    def __init__(self, state: State, execute: Callable[["Interpreter", s.Execute | s.Insert], None]) -> None:
        self.state, self._execute = state, execute

    def run(self, frame: Frame, given_tables: dict[str, Stored] | None = None) -> Value | None:
        """Runs a batch or a procedure's body, and gives the value of its RETURN."""
        state = self.state
        state.frames.append(frame)
        try:
            typed = [self._of_type(*each) for each in frame.batch.typed_tables.items()]
            self.statement(s.Block([*frame.batch.tables, *typed]))
            for name, given in (given_tables or {}).items():
                state.execute(f"INSERT INTO {state.stored((name,)).sql} SELECT * FROM {given.sql}")
            self.statement(frame.batch.body)
        except _Jump as jump:
            return jump.status
        finally:
            state.frames.pop()
            state.discard(frame)
        return None

    def _of_type(self, variable: str, name: Name) -> s.CreateTable:
        if not (found := self.state.routines.get("TYPE", self.state.catalog.place(name).label)):
            raise Failure(2715, f"Cannot find the table type {'.'.join(name)}.")
        return batches.Parser(found.text, batches.split(found.text)[0]).table_type(variable)

    def statement(self, statement: s.Statement) -> None:
        state = self.state
        state.session.control.check()
        try:
            self._dispatch(statement)
        except Failure as failure:
            self._fail(failure, statement)
        except Rejection as rejection:
            self._place(rejection, statement)
            raise
        except SqlError as error:
            state.transactions.doom()
            self._fail(errors.from_engine(error), statement)

    def _fail(self, failure: Failure, statement: s.Statement) -> None:
        # A check cannot know what an earlier statement would have made, so only running reports these.
        if not self.state.is_checking:
            if failure.line is None:
                failure.line = self.state.frame.batch.sql.count("\n", 0, statement.at) + 1
                failure.procedure = self.state.procedure
            self._place(failure, statement)
            raise failure

    def _place(self, error: SqlError, statement: s.Statement) -> None:
        if not error.sql:
            error.sql = self.state.frame.batch.sql
            error.position = statement.at if error.position is None else error.position

    def _dispatch(self, statement: s.Statement) -> None:
        state = self.state
        match statement:
            case s.Block():
                for inner in statement.statements:
                    self.statement(inner)
            case s.If() | s.While() | s.Try() if state.is_checking:
                self._check_all_ways(statement)
            case s.If():
                chosen = next((then for test, then in statement.branches if self._holds(test)), statement.otherwise)
                state.rowcount = state.error_number = 0
                self.statement(chosen or s.Statement())
            case s.While():
                self._loop(statement)
            case s.Try():
                self._try(statement)
            case s.Execute() | s.Insert(rows=s.Execute()):
                self._execute(self, statement)
            case s.Assign():
                self.assign(statement.variable, self.value(statement.value))
                state.rowcount = 1
            case s.Read():
                self._read(statement)
            case s.Data():
                state.changed(_CHANGES[type(statement)](state, statement))
            case s.Command():
                self._command(statement)
                state.rowcount = 0
            case _ if type(statement) in _DEFINITIONS:
                state.is_lasting = True
                try:
                    _DEFINITIONS[type(statement)](state, statement)
                finally:
                    state.is_lasting = False
                state.rowcount = 0
        state.error_number = 0

    def _check_all_ways(self, statement: s.If | s.While | s.Try) -> None:
        ways: list[s.Statement | None]
        if isinstance(statement, s.Try):
            tests, ways = [], [statement.body, statement.handler]
        elif isinstance(statement, s.While):
            tests, ways = [statement.condition], [statement.body]
        else:
            tests, ways = [test for test, _ in statement.branches], [then for _, then in statement.branches]
            ways.append(statement.otherwise)
        for way in filter(None, ways):
            self.statement(way)
        for test in tests:
            self._holds(test)

    def value(self, node: Expr) -> Value:
        return Translator(self.state).value(node, Scope())

    def constant(self, node: Expr, kind: Type) -> Any:
        return self.state.evaluate(convert(self.state.engine, self.value(node), kind)).constant

    def assign(self, variable: str, value: Value) -> None:
        state = self.state
        state.frame.variables[variable] = state.evaluate(
            convert(state.engine, value, state.frame.batch.variables[variable])
        )

    def _holds(self, test: Expr) -> bool:
        return bool(self.state.ask(Translator(self.state).test(test, Scope())))

    def _loop(self, loop: s.While) -> None:
        while self._holds(loop.condition):
            try:
                self.statement(loop.body)
            except _Jump as jump:
                if jump.verb == "BREAK":
                    return
                if jump.verb == "RETURN":
                    raise

    def _try(self, attempt: s.Try) -> None:
        state = self.state
        try:
            return self.statement(attempt.body)
        except Failure as failure:
            state.handling.append(failure)
            state.rowcount, state.error_number = 0, failure.number
        try:
            self.statement(attempt.handler)
        finally:
            state.handling.pop()

    def _read(self, statement: s.Read) -> None:
        state, first = self.state, statement.query.first
        if first.into:
            return state.changed(objects.select_into(state, statement))
        variables = [item.variable for item in first.items]
        if any(variables):
            return self._select_variables(statement, first, variables)
        translator = Translator(state, statement)
        return state.keep(translator.head + translator.query(statement.query, None).shown())

    def _select_variables(self, statement: s.Read, select: Select, variables: list[str]) -> None:
        """Each variable gets its value from the last row, and keeps the one it has if there is no row."""
        state = self.state
        if not all(variables) or statement.query.body is not select:
            raise Rejection("T-SQL syntax: a SELECT that sets a variable can do nothing else")
        read = {node.text for item in select.items for node in item.value.walk() if node.kind == "variable"}
        if len(variables) > 1 and read & set(variables) and not (select.sources or select.where):
            for item in select.items:
                self._read(replace(statement, query=Query(Select([item]))))
            return
        translator = Translator(state, statement)
        rows = translator.wrapped(translator.query(statement.query, None))
        kinds = [state.frame.batch.variables[variable] for variable in variables]
        texts = ", ".join(f"CAST({value} AS TEXT)" for value in translator.converted(rows, kinds).values)
        if state.is_checking:
            return
        count, last = 0, None
        with state.session.run(f"{translator.head}SELECT {texts}{rows.rest}") as batches:
            for batch in batches:
                count, last = count + batch.num_rows, batch if batch.num_rows else last
        if count > 1 and read & set(variables):
            raise refuse("building up a variable over several rows", hint="Use an aggregate, such as STRING_AGG.")
        for variable, kind, column in zip(variables, kinds, last.columns if last else (), strict=False):
            state.frame.variables[variable] = values.constant(column[-1].as_py(), kind, state.engine)
        state.rowcount = count

    def _command(self, command: s.Command) -> None:
        state, verb = self.state, command.verb
        if verb == "TRUNCATE":
            tables.truncate(state, command.name)
        elif verb == "USE":
            state.routines.used_databases.add(command.name[0])
        elif verb.startswith("IDENTITY_INSERT"):
            state.identity_insert = state.stored(command.name).table if verb.endswith("ON") else None
        elif state.is_checking:
            for node in command.args:
                self.value(node)
        elif verb in ("RETURN", "BREAK", "CONTINUE"):
            kind = state.frame.batch.returns or types.INT
            raise _Jump(
                verb,
                state.evaluate(convert(state.engine, self.value(command.args[0]), kind)) if command.args else None,
            )
        elif verb in ("BEGIN", "COMMIT", "ROLLBACK"):
            getattr(state.transactions, verb.lower())()
        elif verb == "CREATE SCHEMA":
            tables.create_schema(state, command.name[0])
        elif verb == "DATEFIRST":
            if (day := self.constant(command.args[0], types.INT)) not in range(1, 8):
                raise Failure(2742, f"SET DATEFIRST {day} is out of range.")
            state.set_first_weekday(day)
        else:
            arguments = [self.state.evaluate(_printable(state, self.value(node))).constant for node in command.args]
            messages.COMMANDS[verb](state, *arguments)


def _printable(state: State, value: Value) -> Value:
    return value if value.type.is_integer else as_text(state.engine, value)
