"""The way into the stand-in."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from sqlpipe.connections import streams
from sqlpipe.connections.session import Session
from sqlpipe.connections.tsql import errors, functions
from sqlpipe.connections.tsql.errors import Failure, Rejection, refuse
from sqlpipe.connections.tsql.meaning.ctes import Translator
from sqlpipe.connections.tsql.running import procedures, user_functions
from sqlpipe.connections.tsql.running.state import Frame, State
from sqlpipe.connections.tsql.syntax import batches
from sqlpipe.connections.tsql.syntax.statements import Assign, Batch, Block, CreateRoutine, Read, Statement
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.models import NewRows
from sqlpipe.sql.lexer import code_only
from sqlpipe.sql.values import bind

if TYPE_CHECKING:
    import pyarrow as pa

# DuckDB cannot alter a table in the transaction that changed its rows.
_STEERS_ITSELF = re.compile(r"\b(tran|transaction|commit|rollback|try|exec|execute|alter|while)\b|^\s*u?sp_", re.I)


class StandIn:
    """Some T-SQL, parsed, and the DuckDB or Postgres session that it will run on."""

    def __init__(
        self,
        session: Session,
        text: SqlText,
        relation: Callable[[Dataset], str],
        new_rows: Callable[[str], str] | None = None,
        *,
        lasting: bool = False,
    ) -> None:
        """`relation` gives the engine's SQL for a dataset."""
        self.state = State(session, new_rows)
        self.state.is_lasting = lasting
        self._interpreter = user_functions.interpreter(self.state)

        def expand(value: Dataset | NewRows) -> str:
            if isinstance(value, NewRows):
                return f"_sqlpipe_new_rows({value.column})"
            datasets = self.state.catalog.datasets
            datasets[name := f"_sqlpipe_dataset_{len(datasets)}"] = relation(value)
            return name

        self.sql = bind(text, "tsql", expand)
        self._batches = _read(self.sql)

    def select(self) -> str | None:
        """The engine's SQL, if the text is one SELECT, perhaps after setting variables."""
        if len(self._batches) != 1 or (batch := self._batches[0]).repeats != 1:
            return None
        *setting, read = batch.body.statements
        if not isinstance(read, Read) or read.query.first.into or read.query.first.items[0].variable:
            return None
        if batch.tables or not all(map(_only_sets, setting)):
            return None
        if self.state.is_lasting and batch.variables:
            raise refuse("a variable in a view", hint="Use materialized='table'.")
        self.state.frames.append(Frame(batch))
        try:
            with _bounded():
                self._interpreter.statement(Block(setting))
                translator = Translator(self.state, read)
                return translator.head + translator.query(read.query, None).shown()
        except (Failure, Rejection) as error:
            error.sql, error.position = self.sql, read.at if error.position is None else error.position
            raise
        finally:
            self.state.frames.pop()

    def check(self) -> None:
        """Writes each statement and runs none, since what is refused may depend on types."""
        state = self.state
        state.is_checking = True
        try:
            self._run_batches()
        finally:
            state.is_checking, state.identity_insert = False, None
            state.catalog.pretended.clear()
            state.routines.forget()

    def execute(self) -> int:
        """Runs it, and returns how many rows it changed. An error that nothing catches rolls back what is open."""
        state = self.state
        is_free = _STEERS_ITSELF.search(code_only(self.sql, "tsql"))
        try:
            with nullcontext() if is_free else state.transactions.atomic():
                self._run_batches()
            if state.transactions.depth:
                raise SqlpipeError("the T-SQL left its transaction open, so it was rolled back", hint="Add a COMMIT.")
        finally:
            if state.transactions.depth:
                state.transactions.rollback()
        return state.rows_changed

    @contextmanager
    def rows(self) -> Iterator["pa.RecordBatchReader"]:
        """Runs it, and streams its last result set."""
        if sql := self.select():
            try:
                with self.state.session.run(sql) as rows:
                    yield rows
            except SqlError as error:
                raise errors.from_engine(error) from error
            return
        import pyarrow as pa

        self.execute()
        yield streams.reader(pa.schema([]), []) if self.state.result is None else self.state.result.to_reader()

    def _run_batches(self) -> None:
        for batch in self._batches:
            for _ in range(1 if self.state.is_checking else batch.repeats):
                with _bounded():
                    self._interpreter.run(Frame(batch))


def _read(sql: str) -> list[Batch]:
    with batches.quoting(sql):
        parsed = batches.parse(sql)
        for batch in parsed:
            for call in batch.calls:
                functions.check(call)
            for statement in batch.body.statements:
                if isinstance(statement, CreateRoutine):
                    _check_routine(sql, statement)
    return parsed


def _check_routine(sql: str, statement: CreateRoutine) -> None:
    if statement.kind == "TRIGGER":
        raise refuse(f"CREATE {statement.kind}", statement.at)
    if statement.kind == "TYPE":
        return
    try:
        procedures.read(statement.text)
    except Rejection as error:
        error.sql, error.position = sql, statement.at + (error.position or 0)
        raise


def _only_sets(statement: Statement) -> bool:
    return (
        all(map(_only_sets, statement.statements))
        if isinstance(statement, Block)
        else type(statement) in (Assign, Statement)
    )


@contextmanager
def _bounded() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise refuse("this much nesting of procedures, blocks and queries together") from None
