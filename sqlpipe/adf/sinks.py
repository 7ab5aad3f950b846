"""Where a Copy puts files, and what it calls them."""

import gzip
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from sqlpipe.adf.files import Place, format_of, packing_of
from sqlpipe.connections import publishing
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.session import Query
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Table

MAX_EXPANSION = 1000
_EXTENSIONS = {"csv": ".txt", "excel": ".xlsx"}


class FileSink:
    """Each file is written under a hidden name. All get their own names together, at the end."""

    def __init__(self, place: Place, unique: str) -> None:
        self.place, self.store, self._unique = place, place.store, unique
        self._drafts: dict[Path, Path] = {}
        self.bytes_written = 0

    @property
    def files(self) -> list[Path]:
        return list(self._drafts)

    @property
    def merges(self) -> bool:
        return bool(self.store.file) or self.store.behavior.lower() == "mergefiles"

    def name_for(self, source: str | None) -> Path:
        """`source` is the relative path of the file that is copied, or the name of the table."""
        store = self.store
        if store.file:
            return self.place.path
        extension = "." + (store.extension or _EXTENSIONS.get(store.format or "", store.format or "")).lstrip(".")
        if source is None or store.behavior.lower() != "preservehierarchy":
            suffix = Path(source or "").suffix if store.format == "binary" else extension
            return self.place.locate(
                store.folder, f"data_{self._unique}_{len(self._drafts)}{suffix}{packing_of(store)}"
            )
        stem = source if store.format == "binary" else str(Path(source).with_suffix(extension))
        return self.place.locate(store.folder, stem + packing_of(store))

    def _draft(self, file: Path) -> Path:
        if file in self._drafts or file.is_dir():
            raise SqlpipeError(f"{file} {'is a folder' if file.is_dir() else 'would be written twice'}")
        file.parent.mkdir(parents=True, exist_ok=True)
        return self._drafts.setdefault(file, file.with_name(f".{os.urandom(8).hex()}"))

    def write(self, query: Query, engine: DuckDBSession, source: str | None) -> int:
        file, size = self.name_for(source), self.store.rows_per_file
        with engine.importing(query) as sql:
            if not size or self.store.file:
                return self._write(sql, engine, file)
            rows = engine.create_as(table := Table(f"_sqlpipe_rows_{os.urandom(4).hex()}"), sql)
        for part, first in enumerate(range(0, max(rows, 1), size)):
            name = file.with_name(f"{self.store.file_prefix or file.stem}_{part:05}{file.suffix}")
            self._write(
                f"FROM {table} WHERE rowid - (SELECT min(rowid) FROM {table}) BETWEEN {first} AND {first + size - 1}",
                engine,
                name,
            )
        return rows

    def _write(self, sql: str, engine: DuckDBSession, file: Path) -> int:
        is_zipped = packing_of(self.store) == ".zip"
        plain = self.store.model_copy(update={"compression": None}) if is_zipped else self.store
        draft = self._draft(file)
        rows = format_of(plain, file.name, for_writing=True).write(engine, sql, draft)
        if is_zipped:
            with draft.open("rb") as content:
                draft.unlink()
                self._pack(content, draft, file.name.removesuffix(".zip"), engine.control)
        return rows

    def copy(self, content: IO[bytes], source: str, control: Control) -> None:
        self._pack(content, self._draft(self.name_for(source)), Path(source).name, control)

    def _pack(self, content: IO[bytes], draft: Path, name: str, control: Control) -> None:
        with ExitStack() as stack:
            if (packing := packing_of(self.store)) == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED))
                written: Any = stack.enter_context(archive.open(name, "w", force_zip64=True))
            else:
                written = stack.enter_context((gzip.open if packing else open)(draft, "wb"))
            while block := content.read(2**20):
                control.check()
                written.write(block)

    @contextmanager
    def publishing(self) -> Iterator[None]:
        try:
            yield
            for draft in self._drafts.values():
                publishing.sync(draft)
                self.bytes_written += draft.stat().st_size
            for file, draft in self._drafts.items():
                shutil.move(draft, file)
        finally:
            for draft in self._drafts.values():
                draft.unlink(missing_ok=True)


def contents(place: Place, file: Path) -> Iterator[tuple[IO[bytes], str]]:
    """A binary source's bytes, unpacked, each under its relative path."""
    name, packing = str(file.relative_to(place.base)), packing_of(place.store)
    if packing != ".zip":
        with (gzip.open if packing else open)(file, "rb") as content:
            yield content, name.removesuffix(packing)  # type: ignore[misc]
        return
    with zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if sum(member.file_size for member in members) > max(MAX_EXPANSION * file.stat().st_size, 2**26):
            raise SqlpipeError(f"{file} expands to more than the limit of {MAX_EXPANSION} times its size")
        for member in members:
            if ".." in member.filename.replace("\\", "/").split("/"):
                raise SqlpipeError(f"{member.filename} in {file} would be written outside its folder")
            with archive.open(member) as content:
                yield (
                    content,
                    str(Path(name if place.store.zip_folder else Path(name).parent, member.filename.lstrip("/"))),
                )
