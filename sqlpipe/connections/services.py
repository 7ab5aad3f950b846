"""Systems that run no SQL. Their rows are fetched into the engine, and have whatever columns the records had."""

import datetime as dt
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from sqlpipe.connections.base import Connection
from sqlpipe.connections.session import Query
from sqlpipe.spec.base import Keys
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import Dataset, FileOptions
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.services import ServiceOptions
from sqlpipe.spec.tables import Column
from sqlpipe.spec.writes import Write

if TYPE_CHECKING:
    from sqlpipe.connections.duckdb import DuckDBSession

_NOT_FOR_ALL = {"query", "archive", "file_column", *FileOptions.model_fields, *ServiceOptions.model_fields}


class Since(NamedTuple):
    """The lowest cursor that a load wants, with its overlap taken off."""

    column: Column
    """The field, with the type that it was last fetched as. That is empty if it never was."""
    value: dt.date | int | Decimal | str


class Instalment(NamedTuple):
    rows: Query | None
    is_last: bool = True


class Service(Connection):
    place: ClassVar[Literal["table", "path"]] = "table"
    """The key with which a dataset says what to read."""
    options: ClassVar[Keys] = ()
    """The further keys of a dataset that it obeys. Those of files and of other services are refused."""
    key: ClassVar[Keys] = ()
    """The fields that name a record, if the system has such."""

    @abstractmethod
    def fetch(self, dataset: Dataset, engine: "DuckDBSession", since: Since | None) -> Query | None:
        """A SELECT, good for as long as `engine` lasts, of all the records; or None if there are none.

        `since`, `select` and `sample` may be used to fetch less, and are applied again to what is fetched.
        """

    def instalments(
        self, dataset: Dataset, engine: "DuckDBSession", since: Since | None, rows: int | None
    ) -> Iterator[Instalment]:
        """For an `ordered` dataset: its records about `rows` at a time. Those before a failure come ahead of it."""
        yield Instalment(self.fetch(dataset, engine, since))

    def is_quiet(self, cursor: Column, control: Control) -> bool:
        """Whether no record can still arrive with a lower value of this cursor, which is not a time."""
        return True

    def exists(self, dataset: Dataset, control: Control) -> bool:
        return True

    def tables(self, control: Control) -> list[str]:
        return []

    def check(self, dataset: Dataset) -> None:
        if getattr(dataset, self.place) is None:
            hint = "Narrow it with 'filter'." if "filter" in self.options else ""
            raise SqlpipeError(f"a dataset on '{self.name}' needs a '{self.place}'", hint=hint)
        if stray := dataset.model_fields_set & _NOT_FOR_ALL - {*self.options}:
            hint = f"Its settings are: {', '.join(self.options)}."
            raise SqlpipeError(f"'{min(stray)}' does not apply to {dataset.label}", hint=hint)


class WritableService(Service):
    """It has no transaction over a load, so each write must be one that can be repeated."""

    def lock(self, table: str, control: Control) -> AbstractContextManager[None]:
        """Keeps out the writers on other machines, if the system has the means."""
        return nullcontext()

    def publish(
        self, dataset: Dataset, rows: Query, write: Write, keys: Query | None, state: str | None
    ) -> tuple[int, int]:
        """Counts the rows written and deleted. A system that can do all this as one needs no `write` of its own."""
        counts = self.write(dataset, rows, write), self.keep_only(dataset, keys) if keys else 0
        if state is not None:
            self.save_state(dataset.table or "", state, rows.session.control)
        return counts

    def write(self, dataset: Dataset, rows: Query, write: Write) -> int:
        """Appends, merges or replaces, making the table if need be, and counts the rows written.

        `rows` are staged in the engine, one for each key. Whatever cannot be stored is refused before any is.
        """
        raise NotImplementedError

    def keep_only(self, dataset: Dataset, keys: Query) -> int:
        """Deletes the records whose key is not among these, and counts them."""
        raise NotImplementedError

    @abstractmethod
    def has_rows(self, dataset: Dataset, control: Control) -> bool: ...

    @abstractmethod
    def states(self, control: Control, table: str | None = None) -> dict[str, str]:
        """What `save_state` has kept, by table: for this one, or for all."""

    @abstractmethod
    def save_state(self, table: str, state: str, control: Control) -> None: ...


def json_rows(dataset: Dataset, engine: "DuckDBSession", file: Path) -> Query | None:
    """The typed rows of a file with one JSON record a line, as a JSON dataset's would be."""
    from sqlpipe.connections.formats.json import Json

    if not file.stat().st_size:
        return None
    kind = Json(dataset.model_copy(update={"records": None}))
    kind.labels = {file: dataset.label}
    return kind.read(engine, [file])
