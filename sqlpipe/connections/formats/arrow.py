"""The base of formats that a library reads and writes as Arrow."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from duckdb.sqltypes import DuckDBPyType

from sqlpipe.connections import streams
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import unions
from sqlpipe.connections.formats.viewless import Viewless
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import quote
from sqlpipe.sql import types
from sqlpipe.sql.statements import subquery
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    import pyarrow as pa

_NAMES = count()
_EVERYWHERE = ("BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "BLOB", "DATE", "TIMESTAMP")
STORED_AS = {name: name for name in (*_EVERYWHERE, types.TIMESTAMPTZ)} | types.USUAL
"""The type that holds each in most formats. Any other but a decimal is stored as text."""


class Converted(Viewless):
    """A library reads it, a file at a time."""

    failures: tuple[type[Exception], ...] = (OSError, ValueError)
    """What its library raises for a bad file or value."""

    def _read(self, session: DuckDBSession, files: list[Path]) -> Query:
        selects = []
        for file in files:
            session.control.check()
            with self.reading(file):
                selects.append(self.select(session, file))
        return self.combine(session, selects)

    @abstractmethod
    def select(self, session: DuckDBSession, file: Path) -> str:
        """A SELECT of one file's rows, good for as long as the session."""

    def combine(self, session: DuckDBSession, selects: list[str]) -> Query:
        return Query(session, unions.Union(session, selects).sql if selects[1:] else selects[0])

    def write(self, session: Session, sql: str, file: Path, *, in_parts: bool = False) -> int:
        assert isinstance(session, DuckDBSession)
        if self.compression:
            raise SqlpipeError(f"cannot write {self.dataset.label}", hint=f"End its name with {self.extension}.")
        if in_parts:
            file.mkdir()
        try:
            return self.save(session, sql, file / "0" if in_parts else file)
        except self.failures as error:
            raise SqlpipeError(f"cannot write {self.dataset.label}: {error}") from error

    @abstractmethod
    def save(self, session: DuckDBSession, sql: str, file: Path) -> int: ...

    @contextmanager
    def reading(self, file: Path) -> Iterator[None]:
        try:
            yield
        except self.failures as error:
            reason = str(error).partition("\n")[0] or "it ends too soon"
            raise SqlpipeError(f"this cannot be read as {self.extension}: {reason}", self.place(file)) from error


def storable(session: DuckDBSession, sql: str, stored_as: Mapping[str, str] = STORED_AS) -> str:
    """The SELECT with each column in a type that a format has. Reading casts it back."""
    fields = (
        f"CAST({column.sql} AS {stored_type(session.cursor.sqltype(column.type), stored_as)}) AS {column.sql}"
        for column in session.describe(sql)
    )
    return f"SELECT {', '.join(fields)} FROM {subquery(sql)}"


def stored_type(kind: DuckDBPyType, stored_as: Mapping[str, str]) -> str:
    if kind.id not in ("struct", "list", "array", "map"):
        return str(kind) if kind.id == "decimal" else stored_as.get(str(kind), "VARCHAR")
    children: list[tuple[str, Any]] = kind.children
    inner = [(name, stored_type(child, stored_as)) for name, child in children if name != "size" or kind.id != "array"]
    if kind.id == "struct":
        return f"STRUCT({', '.join(f'{quote(name)} {child}' for name, child in inner)})"
    return f"MAP({stored_as.get('map key', inner[0][1])}, {inner[1][1]})" if kind.id == "map" else f"{inner[0][1]}[]"


def spooled(session: DuckDBSession, schema: "pa.Schema", batches: Iterable["pa.RecordBatch"]) -> str:
    """A SELECT of rows that were slow to decode, from a scratch file."""
    import pyarrow.parquet as pq

    file = session.scratch_file()
    with pq.ParquetWriter(file, schema, use_dictionary=False, write_statistics=False) as writer:
        for batch in batches:
            session.control.check()
            writer.write_batch(batch)
    return f"SELECT * FROM read_parquet({string(str(file))}, hive_partitioning = false)"


def rescanned(session: DuckDBSession, schema: "pa.Schema", batches: Callable[[], Iterable["pa.RecordBatch"]]) -> str:
    """A SELECT of rows that are quick to decode, which is done anew for each scan."""
    name = f"_sqlpipe_file_rows_{next(_NAMES)}"
    source = _Source(schema, batches)
    session.explainers.append(lambda message: source.failure if f"'{name}'" in message else None)
    with session.failures(name):
        session.cursor.register(name, source)
    return f"SELECT * FROM {name}"


class _Source:
    def __init__(self, schema: "pa.Schema", batches: Callable[[], Iterable["pa.RecordBatch"]]) -> None:
        self._schema, self._batches = schema, batches
        self.failure: SqlpipeError | None = None

    def __arrow_c_schema__(self) -> Any:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return streams.reader(self._schema, self._watched()).__arrow_c_stream__(requested_schema)

    def _watched(self) -> Iterator["pa.RecordBatch"]:
        try:
            yield from self._batches()
        except SqlpipeError as error:
            self.failure = error
            raise
