"""Turns datasets, and SQL that names them, into queries that can run."""

from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Self, Unpack

from sqlpipe.connections import formats, many, publishing
from sqlpipe.connections.base import Database
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.fetching import Fetch
from sqlpipe.connections.pool import Connections
from sqlpipe.connections.scripts import Options, Script
from sqlpipe.connections.session import Query, Session
from sqlpipe.connections.stores import copies
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.errors import NotConnected, SqlpipeError, nearest
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.services import ServiceOptions
from sqlpipe.spec.tables import find_column, pick_columns
from sqlpipe.sql.locate import located
from sqlpipe.sql.statements import names

_ACTIVE: ContextVar["Reader | None"] = ContextVar("reader", default=None)


def _name_originals(_: object, error: BaseException | None, __: object) -> None:
    if isinstance(error, SqlpipeError):
        copies.name_originals(error)


class Reader(ExitStack):
    """Holds the sessions and spools of one step, until its `with` block ends."""

    def __init__(self, connections: Connections, control: Control, *, is_dry: bool = False) -> None:
        """With `is_dry`, the queries that templates make may read, and change nothing."""
        super().__init__()
        self.connections, self.control, self.is_dry = connections, control, is_dry or connections.read_only
        self._target: Session | None = None
        self._fetches: dict[str, Fetch] = {}
        self.may_fetch = True
        """To learn a service's columns is to read it, which a look before a run must not do as well."""
        self.push(_name_originals)

    def __enter__(self) -> Self:
        self.callback(_ACTIVE.set, _ACTIVE.get())
        _ACTIVE.set(self)
        return self

    @staticmethod
    def active() -> "Reader":
        """That of the step under way in this thread, for a template that asks the target something."""
        if (reader := _ACTIVE.get()) is None:
            raise NotConnected("this asks the target, which only a model, a test, a hook or a query can do")
        return reader

    @property
    def target(self) -> Session:
        """The step's first session on the target, which is the one that writes its rows."""
        return self._target or self.session(self.connections.database())

    def session(self, database: Database, near: Session | None = None) -> Session:
        """`near` if it is on that database, so that rows stay in the engine; otherwise a new session."""
        if near and near.database is database:
            return near
        session = self.enter_context(self.connections.session(database, self.control))
        if database.name == TARGET:
            self._target = self._target or session
        return session

    def engine(self, near: Session | None = None) -> DuckDBSession:
        session = near if isinstance(near, DuckDBSession) else self.session(self.connections.engine)
        assert isinstance(session, DuckDBSession)
        return session

    def fetch(self, dataset: Dataset, near: Session | None = None) -> Fetch | None:
        """This step's one read of the dataset, if that is on a service."""
        if (service := self.connections.service(dataset.connection)) is None:
            if stray := dataset.model_fields_set & ServiceOptions.model_fields.keys():
                raise SqlpipeError(f"'{min(stray)}' does not apply to {dataset.label}")
            return None
        if (key := repr((dataset, dataset.headers, dataset.params))) not in self._fetches:
            self._fetches[key] = Fetch(service, dataset, self.engine(near), is_glimpse=self.connections.read_only)
        return self._fetches[key]

    def dataset(self, dataset: Dataset, near: Session | None = None, *, lasting: bool = False) -> Query:
        """A SELECT of the dataset. `lasting` SQL is for a view, and names nothing that ends with this step."""
        if fetch := self.fetch(dataset):
            if lasting:
                raise SqlpipeError(f"a view cannot read {dataset.label}", hint="Use materialized='table'.")
            if not self.may_fetch:
                raise SqlpipeError(f"only its records say what the columns of {dataset.label} are")
            return self.shape(fetch.rows(), dataset)
        if dataset.path:
            return self.files(dataset, near, lasting=lasting)
        session = self.session(self.connections.database(dataset.connection), near)
        if dataset.query:
            return self.shape(Query(session, self.select(dataset.query, session, lasting=lasting)), dataset)
        table = session.find(session.database.table(dataset.table or ""))
        rows = Query(session, f"SELECT * FROM {table}", inferred=session.dialect == "sqlite", table=table)
        return self.shape(rows, dataset)

    def files(
        self,
        dataset: Dataset,
        near: Session | None = None,
        *,
        lasting: bool = False,
        only: list[Path] | None = None,
        rejects: list[formats.Reject] | None = None,
    ) -> Query:
        """A SELECT of a dataset's files, or `only` some. Bad rows join `rejects`, if there is that."""
        assert dataset.path is not None
        home = self.connections.files(dataset.connection)
        kind, written, matches = publishing.between_publishes(
            home.locate(dataset.path),
            dataset.path.text.endswith("/"),
            lambda: (*self.format_of(dataset), home.require(dataset)),
        )
        if rejects is not None and not kind.sets_rows_aside:
            raise SqlpipeError(f"'rejects' is for delimited text, and {dataset.label} is not that")
        if kind.is_table and (dataset.file_column or only):
            raise SqlpipeError(f"{dataset.label} is a Delta table, whose files cannot be told apart or chosen")
        kind.rejects = rejects
        chosen = replace(matches, files=only or matches.files)
        if near and near.dialect == "spark" and not lasting:
            from sqlpipe.connections.spark import files

            if there := files.read(self, near, kind, chosen, home.root):  # type: ignore[arg-type]
                return self.shape(self.declare(there, written), dataset)
        query = many.read(kind, self.engine(near), chosen, home.root, lasting=lasting)
        if kind.casts:
            return query
        query = replace(query, is_scan=True, is_scattered=many.are_scattered(chosen.files))
        return self.shape(self.declare(query, written), dataset)

    def format_of(self, dataset: Dataset) -> tuple[formats.Format, dict[str, str]]:
        """What reads the dataset's files; and, if sqlpipe wrote them, the types to give their columns."""
        assert dataset.path is not None
        home, stated = self.connections.files(dataset.connection), {name.lower(): name for name in dataset.columns}
        written = publishing.settle(home.locate(dataset.path), dataset.path.text.endswith("/"), self.control)
        written = {name: dataset.columns.get(stated.pop(name.lower(), ""), kind) for name, kind in written.items()}
        columns = written | {name: dataset.columns[name] for name in stated.values()}
        stored = home.identified(dataset).model_copy(update={"columns": columns})
        return formats.of(stored, is_own=bool(written)), written

    def shape(self, query: Query, dataset: Dataset) -> Query:
        """Applies a dataset's `columns`, `schema_drift`, `select` and `sample`."""
        if dataset.schema_drift == "fail":
            declared = {name.lower() for name in (*dataset.columns, dataset.file_column or "")}
            if extra := [column.name for column in query.columns() if column.name.lower() not in declared]:
                hint = "Add it to 'columns', or set 'schema_drift: allow'."
                raise SqlpipeError(f"{dataset.label} has the undeclared column '{extra[0]}'", hint=hint)
        query = self.declare(query, dataset.columns, dataset.label)
        if dataset.select:
            query = query.select(names(pick_columns(query.columns(), dataset.select, "select")))
        return query if dataset.sample is None else query.select(rest=f"LIMIT {dataset.sample}")

    def declare(self, query: Query, declared: dict[str, str], label: str = "") -> Query:
        if not declared:
            return query
        columns = query.columns()
        fields, exact = {column.name: column.sql for column in columns}, {column.name: column for column in columns}
        for wanted in self.engine(query.session).hub_columns(declared):
            if column := exact.get(wanted.name) or find_column(columns, wanted.name):
                fields[column.name] = f"{query.session.exact_cast(column, wanted.type)} AS {wanted.sql}"
            elif label:
                raise SqlpipeError(f"{label} has no column '{wanted.name}'", hint=nearest(wanted.name, fields))
        return query.select(", ".join(fields.values()))

    def script(self, text: SqlText, session: Session, **options: Unpack[Options]) -> list[str]:
        """The statements of `text`, ready for `session`."""
        with located(text):
            return Script(self, session, **options).statements(text)

    def select(self, text: SqlText, session: Session, **options: Unpack[Options]) -> str:
        statements = self.script(text, session, **options)
        if len(statements) != 1:
            with located(text):
                raise SqlpipeError(f"expected one SELECT, and found {len(statements)} statements")
        return statements[0]
