"""Zip archives of files in any other format."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from sqlpipe.connections import formats
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.files import shown
from sqlpipe.connections.formats import Format, NoView
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.datasets import FileOptions
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import PathText

MAX_MEMBERS = 100_000
MAX_RATIO = 500
FREE_BYTES = 256 * 2**20
"""An archive may expand to this, or to `MAX_RATIO` times its size."""
_FAILURES = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class Zip(Format):
    """Members are unpacked under numbers, never under their own names, so none can land outside its folder."""

    extension = ".zip"
    inspects_existing = True
    options = tuple(FileOptions.model_fields)
    sets_rows_aside = True

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        if pattern:
            raise NoView(self.dataset)
        inner = self._unpacked(session, files)
        if self.rejects is not None and not inner.sets_rows_aside:
            raise SqlpipeError(f"'rejects' is for delimited text, and {self.dataset.label} holds none")
        inner.rejects = self.rejects
        return inner.read(session, list(inner.labels))

    def detected(self, session: Session, files: list[Path]) -> dict[str, Any]:
        inner = self._unpacked(session, files)
        return inner.detected(session, list(inner.labels))

    def write(self, session: Session, sql: str, file: Path, *, in_parts: bool = False) -> int:
        assert isinstance(session, DuckDBSession)
        if in_parts:
            raise SqlpipeError("a folder cannot be written as zip archives", hint="Name one file, as in rows.csv.zip.")
        inner, scratch = self._inner(self._stem), session.scratch_file()
        rows = inner.write(session, sql, scratch)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(scratch, self._stem.removesuffix(inner.extension) + inner.extension)
        scratch.unlink()
        return rows

    def prepare_to_write(self, existing: list[Path]) -> None:
        self._inner(self._stem).prepare_to_write([])
        if any(len(list(self._members(file, str(file)))) > 1 for file in existing):
            raise SqlpipeError(f"writing {self.dataset.label} anew would lose the other files in it")

    @property
    def _stem(self) -> str:
        assert self.dataset.path is not None
        return PurePosixPath(self.dataset.path.text).stem

    def _inner(self, name: str) -> Format:
        if name.lower().endswith(".zip"):
            raise SqlpipeError(f"{self.dataset.label} holds another archive, '{name}'", hint="Unpack the outer one.")
        stated = None if self.dataset.format == "zip" else self.dataset.format
        member = self.dataset.model_copy(update={"path": PathText(name), "format": stated})
        return formats.of(member, is_own=self.is_own)

    def _unpacked(self, session: Session, files: list[Path]) -> Format:
        """The members' format, with their copies as its `labels`."""
        assert isinstance(session, DuckDBSession)
        return self.remembered(session, files, lambda: self._unpack(session, files), None)

    def _unpack(self, session: DuckDBSession, files: list[Path]) -> Format:
        folder, labels = session.scratch_file().parent, dict[Path, str]()
        kinds: dict[tuple[type[Format], str | None], Format] = {}
        for file in files:
            label = shown(file, session.database.folder)
            for archive, member in self._members(file, label):
                session.control.check()
                inner = self._inner(member.filename)
                if len(kinds := {(type(inner), inner.compression): inner} | kinds) > 1:
                    hint = "Set 'format', or put the kind in the archive's name, as in rows.csv.zip."
                    raise SqlpipeError("the archive holds files of several formats", Place(label), hint)
                copy = folder / str(len(labels))
                labels[copy] = f"{label}/{member.filename}"
                try:
                    # zipfile reads no more of a member than its stated size, which was checked.
                    with archive.open(member) as source, copy.open("wb") as out:
                        shutil.copyfileobj(source, out)
                except _FAILURES as error:
                    raise SqlpipeError(f"this cannot be unpacked: {error}", Place(labels[copy])) from error
        inner = next(iter(kinds.values()))
        inner.labels = labels
        return inner

    def _members(self, file: Path, label: str) -> Iterator[tuple[zipfile.ZipFile, zipfile.ZipInfo]]:
        """Those with the extension that the dataset names, if any have it; or else all but hidden ones."""
        try:
            archive = zipfile.ZipFile(file)
        except _FAILURES as error:
            raise SqlpipeError(f"this is not a whole zip archive: {error}", Place(label)) from error
        with archive:
            members = [member for member in archive.infolist() if _is_data(member)]
            size, limit = sum(member.file_size for member in members), max(FREE_BYTES, MAX_RATIO * file.stat().st_size)
            if size > limit or len(members) > MAX_MEMBERS:
                limits = f"{MAX_RATIO} times its size, or {MAX_MEMBERS} files"
                raise SqlpipeError(f"the archive expands past the limit of {limits}", Place(label), "Unpack it first.")
            if not members:
                raise SqlpipeError("the archive holds no file", Place(label))
            wanted = f".{self.dataset.format}" if self.dataset.format else PurePosixPath(self._stem).suffix
            named = [member for member in members if wanted and member.filename.lower().endswith(wanted.lower())]
            yield from ((archive, member) for member in sorted(named or members, key=lambda each: each.filename))


def _is_data(member: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(member.filename)
    return not (member.is_dir() or "__MACOSX" in path.parts or path.name.startswith((".", "~$")))
