"""A Copy into files: what it calls them, and how they are published."""

import io
import os
from pathlib import Path
from typing import IO

from sqlpipe.adf import databases, delimited, packing, writing
from sqlpipe.adf.bindings import database_of
from sqlpipe.adf.copying import conversions
from sqlpipe.adf.copying.mappings import Selection
from sqlpipe.adf.copying.source import Source
from sqlpipe.adf.files import Place
from sqlpipe.adf.scope import guid
from sqlpipe.adf.stores import RECORDS
from sqlpipe.connections.drafts import Drafts
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.session import Query
from sqlpipe.connections.stores import copies
from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import PathText
from sqlpipe.spec.tables import Table, quote

_EXTENSIONS = {"csv": ".txt", "excel": ".xlsx"}


def write(source: Source) -> dict[str, int]:
    copy, place, counts = source.copy, source.place, {}
    sink = _Sink(Place.of(copy.to, source.context), source.context)
    engine = source.reader.engine()
    fetched = dict(zip(source.files, copies.local(engine, source.files), strict=True))
    with sink.drafts:
        if place and "binary" in (copy.source.format, copy.to.format):
            for file, here in fetched.items():
                is_move = copy.source.delete_after and not (copy.source.packing or copy.to.packing)
                if is_move and sink.link(here, str(file.relative_to(place.base))):
                    continue
                with packing.unpacking(place.store, file):
                    for content, name in packing.contents(place.store, here, str(file.relative_to(place.base))):
                        sink.copy(content, name)
        else:
            counts["rowsCopied"] = sum(_write(source, sink, engine, *batch) for batch in _batches(source, sink))
        written, read = ({file.resolve() for file in files} for files in (sink.drafts.files, source.files))
        if copy.source.delete_after and written & read:
            raise SqlpipeError("the source is also the sink, so nothing was written or deleted")
        return counts | {"filesWritten": len(written), "dataWritten": sink.drafts.publish()}


def _batches(source: Source, sink: "_Sink") -> list[tuple[list[Path], str | None]]:
    """The source files of each file to write, and the name that it takes after."""
    store, place = source.copy.source, source.place
    if place is None:
        if databases.text_of(store) or store.dialect in RECORDS:
            return [([], None)]
        return [([], store.table_in(database_of(store.connection, source.context)).label + sink.extension)]
    if sink.store.file or sink.store.behavior.lower() == "mergefiles":
        return [(source.files, None)] if source.files else []
    paths = ((file, Path(str(file.relative_to(place.base)).removesuffix(store.packing))) for file in source.files)
    keeps_name = store.format == sink.store.format and not sink.store.extension
    return [([file], str(path if keeps_name else path.with_suffix(sink.extension))) for file, path in paths]


def _write(source: Source, sink: "_Sink", engine: DuckDBSession, files: list[Path], name: str | None) -> int:
    if not (selection := source.select(files, engine)):
        sink.copy(io.BytesIO(), name)
        return 0
    query = _cells(source, selection) if sink.store.format == "csv" else source.converted(selection)
    if sink.store.format == "json":
        query = source.nested(query, selection)
    return sink.write(query, source.reader.engine(query.session), name)


def _cells(source: Source, selection: Selection) -> Query:
    """As delimited text has them: only text is always in quotes. Text stays as it is, unless it has a date's format."""
    store, marks = source.copy.to, delimited.Marks(source.copy.to)
    dated = {name: pair for name, pair in selection.pairs.items() if pair.format or pair.to_format}
    query, fields = source.in_duckdb(source.converted(Selection(selection.query, dated))), []
    for column in query.columns():
        text = conversions.written(column, selection.pairs.get(column.name), source.mapped)
        cell = marks.cell(text, always_quoted=store.quote_all and column.type == "VARCHAR")
        fields.append(f"{cell} AS {quote(marks.header(column.name))}")
    return query.select(", ".join(fields))


class _Sink:
    """Each file is written under a hidden name. All get their own names together, at the end."""

    def __init__(self, place: Place, context: Context) -> None:
        self.place, self.store, self.control, self._unique = place, place.store, context.control, guid(context.load_id)
        kind = place.store.format or ""
        self.extension = "." + (place.store.extension or _EXTENSIONS.get(kind, kind)).lstrip(".")
        self.drafts = Drafts()

    def copy(self, content: IO[bytes], name: str | None) -> None:
        file = self._path(name)
        member = Path(name or file.name.removesuffix(".zip")).name
        packing.write(content, self.drafts.of(file), self.control, self.store.packing, member)

    def link(self, file: Path, name: str) -> bool:
        """A file that is about to be deleted need not be copied, if it can get a second name."""
        draft = self.drafts.of(path := self._path(name))
        try:
            draft.hardlink_to(file.resolve())
        except OSError:
            del self.drafts.files[path]
            return False
        # It is new where it arrives, as a copy would be.
        os.utime(draft)
        return True

    def write(self, query: Query, engine: DuckDBSession, name: str | None) -> int:
        file, size = self._path(name), self.store.rows_per_file
        with engine.importing(query) as sql:
            if not size:
                return self._write(sql, engine, file)
            rows = engine.create_as(table := Table(f"_sqlpipe_rows_{os.urandom(4).hex()}"), sql)
        whole = Path(file.name.removesuffix(self.store.packing))
        for part, first in enumerate(range(0, max(rows, 1), size)):
            own = f"{self.store.file_prefix or whole.stem}_{part:05}{whole.suffix}{self.store.packing}"
            within = f"rowid - (SELECT min(rowid) FROM {table}) BETWEEN {first} AND {first + size - 1}"
            path = self.place.home.locate(PathText(f"./{self.place.home.relative(file.parent)}/{own}"))
            self._write(f"FROM {table} WHERE {within}", engine, path)
        return rows

    def _path(self, name: str | None) -> Path:
        """`name` is the file's relative path, should the dataset neither name it nor have it named anew."""
        store = self.store
        if store.file:
            return self.place.path
        if name is None or store.behavior.lower() != "preservehierarchy":
            suffix = Path(name or "").suffix if store.format == "binary" else self.extension
            name = f"data_{self._unique}_{len(self.drafts.files)}{suffix}"
        return self.place.locate(store.folder, name + store.packing)

    def _write(self, sql: str, engine: DuckDBSession, file: Path) -> int:
        return writing.write(self.store, engine, sql, self.drafts.of(file), file.name)
