"""Makes a user's SQL ready for a session: its datasets brought there, and its dialect made the session's."""

import itertools
import random
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.errors import Conflict, SqlpipeError, refusing, unsupported
from sqlpipe.spec.expressions import SqlText, Unknown
from sqlpipe.spec.models import NewRows
from sqlpipe.spec.tables import Columns, Table
from sqlpipe.sql.lexer import split_statements
from sqlpipe.sql.locate import located
from sqlpipe.sql.values import bind, string

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.connections.reader import Reader
    from sqlpipe.connections.tsql.standin import StandIn

_SPOOLS = itertools.count()
_CONFLICT_SECONDS = 60


class Options(TypedDict, total=False):
    dialect: str | None
    lasting: bool
    new_rows: Callable[[str], str] | None
    remote: Callable[[Dataset, Query], Query]


@dataclass
class Script:
    reader: "Reader"
    session: Session
    dialect: str | None = None
    """The one that it is written in. By default, the project's for the target, and any other connection's own."""
    lasting: bool = False
    """It is for a view, and so may name nothing that ends with this step."""
    new_rows: Callable[[str], str] | None = None
    remote: Callable[[Dataset, Query], Query] = lambda _, query: query
    """May narrow what is fetched from elsewhere."""
    _relations: dict[str, str] = field(default_factory=dict)

    def statements(self, text: SqlText) -> list[str]:
        own, written = self.session.dialect, self._written
        if not self.new_rows and any(isinstance(value, NewRows) for value in text.values):
            raise SqlpipeError("new_rows() belongs in an incremental model that has a 'cursor'")
        if stand_in := self._stand_in(text):
            if not (sql := stand_in.select()) and not self.reader.connections.read_only:
                raise SqlpipeError("expected one SELECT, with nothing before it but DECLARE and SET")
            return [sql or f"-- T-SQL, which is interpreted as it runs\n{stand_in.sql}"]
        if written == own:
            return split_statements(bind(self.session.as_written(text), own, self._expand), own)
        if written == "duckdb":
            return self._transpiled(text)
        raise unsupported(f"running {written} SQL on {own}")

    def execute(self, text: SqlText) -> int:
        """Runs it, and returns how many rows it changed or made."""
        if stand_in := self._stand_in(text):
            return stand_in.execute()
        statements, started = self.statements(text), time.monotonic()
        while True:
            transaction = self.session.atomically(statements)
            try:
                with transaction:
                    return sum(map(self.session.execute, statements))
            except Conflict:
                # Where a server would make the second writer wait, DuckDB rolls it back.
                is_undone = len(statements) == 1 or not isinstance(transaction, nullcontext)
                if not is_undone or (waited := time.monotonic() - started) > _CONFLICT_SECONDS:
                    raise
            self.session.control.sleep(random.uniform(0, min(0.005 + waited / 4, 0.5)))

    def rows(self, text: SqlText) -> AbstractContextManager["pa.RecordBatchReader"]:
        """Runs it, and streams the rows of its last statement; of T-SQL, its last result set."""
        stand_in = self._stand_in(text)
        return stand_in.rows() if stand_in else self.session.run_script(self.statements(text))

    @property
    def _written(self) -> str:
        is_target = self.session.database.name == TARGET
        return self.dialect or (self.reader.connections.dialect if is_target else self.session.dialect)

    def _stand_in(self, text: SqlText) -> "StandIn | None":
        if self._written != "tsql" or self.session.dialect not in ("duckdb", "postgres"):
            return None
        from sqlpipe.connections.tsql.standin import StandIn

        with refusing(), located(text):
            stand_in = StandIn(self.session, text, self._expand, self.new_rows, lasting=self.lasting)
            stand_in.check()
        return stand_in

    def _transpiled(self, text: SqlText) -> list[str]:
        from sqlpipe.sql.transpile import Source, Transpiler

        session = self.session

        def stored(written: Table) -> Source:
            return Source(*table_meant(session, written))

        def dataset(value: Dataset) -> Source:
            relation = self._expand(value)
            return Source(relation, session.describe(f"SELECT * FROM {relation} AS r"))

        transpiler = Transpiler(session.dialect, stored, exact_text=self.reader.connections.exact_text)
        return [sql for each in transpiler.script(text, dataset, self.new_rows) for sql in each.statements]

    def _expand(self, value: Dataset | NewRows) -> str:
        if isinstance(value, NewRows):
            assert self.new_rows is not None
            return self.new_rows(value.column)
        if (key := repr(value)) not in self._relations:
            self._relations[key] = self._relation(value)
        return self._relations[key]

    def _relation(self, dataset: Dataset) -> str:
        connections = self.reader.connections
        is_files = dataset.path and not connections.service(dataset.connection)
        if connections.read_only and is_files and not connections.files(dataset.connection).find(dataset).files:
            return Unknown(f"rows of {dataset.label}")
        query = self.reader.dataset(dataset, self.session, lasting=self.lasting)
        if (fetch := self.reader.fetch(dataset)) and fetch.is_blank and not dataset.columns:
            self.session.control.notice(
                f"{dataset.label} has no records, so it has only the 'columns' that it declares"
            )
        if query.session is self.session:
            plain = query.sql.removeprefix("SELECT * FROM ")
            return plain if dataset.table and plain.startswith('"') else f"(\n{query.sql}\n)"
        if self.lasting:
            hint = "Use materialized='table'."
            raise SqlpipeError(f"a view cannot read {dataset.label}, which is on another system", hint=hint)
        return self._spool(self.remote(dataset, query))

    def _spool(self, query: Query) -> str:
        """Brings rows from another system to where the session can scan them as often as it likes."""
        session = self.session
        if self.reader.connections.read_only:
            nulls = session.nulls(query.columns())
            return f"(SELECT {nulls} /* rows from {query.session.database.address.partition(':')[0]} */)"
        table = Table(f"_sqlpipe_spool_{next(_SPOOLS)}")
        if isinstance(session, DuckDBSession):
            # A database file of its own: a temporary table would stay in memory, and Parquet lacks some types.
            folder = self.reader.enter_context(tempfile.TemporaryDirectory(prefix="sqlpipe-"))
            session.execute(f"ATTACH {string(f'{folder}/spool.duckdb')} AS {table}")
            self.reader.callback(_tidy, session, f"DETACH {table}")
            table = Table("rows", "main", table.name)
        else:
            table = session.scratch(table.name, Table("", session.database.schema))
            self.reader.callback(_tidy, session, f"DROP TABLE IF EXISTS {table}")
        session.receive(table, query)
        return str(table)


def table_meant(session: Session, written: Table) -> tuple[Table, Columns | None]:
    """The table that DuckDB's SQL means by a name, in whatever case it is stored, and its columns."""
    table = session.find(session.database.table(str(written)))
    if (columns := session.columns(table)) or session.dialect != "postgres":
        return table, columns
    found = session.fetch(
        "SELECT relname::text, nspname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
        f"WHERE lower(relname) = lower({string(table.name)}) AND lower(nspname) = lower({string(table.schema or '')})"
    )
    return (Table(*found[0]), session.columns(Table(*found[0]))) if len(found) == 1 else (table, None)


def _tidy(session: Session, sql: str) -> None:
    with session.tidying():
        session.execute(sql)
