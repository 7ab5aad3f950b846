"""The copies on this machine through which DuckDB reads a store's files. They go when its session ends."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.spec.errors import Place, SqlpipeError

if TYPE_CHECKING:
    from sqlpipe.connections.duckdb import DuckDBSession
    from sqlpipe.connections.session import Session

_PREFIX = "sqlpipe-copies-"
LAZY = "sqlpipe"
"""The scheme of a copy that is fetched as it is read."""


def local(session: "Session", files: Iterable[Path], *, lazily: bool = False) -> list[Path]:
    """For each file, one that DuckDB can read: itself, or a copy. Only DuckDB can read one that is made `lazily`."""
    files = list(files)
    if not (remote := [file for file in files if isinstance(file, RemotePath)]):
        return files
    made = Copies.of(session).make(remote, lazily=lazily)
    return [made[file] if isinstance(file, RemotePath) else file for file in files]


class Copies:
    """Each is at its URL, taken as a path within one folder."""

    def __init__(self, session: "DuckDBSession") -> None:
        self._session = session
        self.folder = Path(session.held.enter_context(tempfile.TemporaryDirectory("", _PREFIX, None, True)))
        self._versions: dict[Path, str] = {}

    @classmethod
    def of(cls, session: "Session") -> "Copies":
        from sqlpipe.connections.duckdb import DuckDBSession

        assert isinstance(session, DuckDBSession)
        if cls not in session.memo:
            session.memo[cls] = cls(session)
        found: Copies = session.memo[cls]
        return found

    def place(self, path: Path) -> Path:
        # A URL's query may be longer than a file's name can be.
        name = path.name if len(path.name.encode()) < 255 else f"{path.name[:40]}...{abs(hash(path.name))}"
        return self.folder.joinpath(*path.parent.parts, name)

    def make(self, files: list[RemotePath], *, lazily: bool) -> dict[RemotePath, Path]:
        from sqlpipe.connections.stores import downloads

        with self._session.control.as_current():
            store = files[0].store
            entries = downloads.entries(files)
            for entry in entries:
                if entry.key and {"", ".", ".."} & {*entry.key.partition("?")[0].split("/")}:
                    raise SqlpipeError(f"'{entry.key}' has a folder named '', '.' or '..'", hint="Rename the file.")
            places = {
                store.path(entry.key, entry): self.place(file) for file, entry in zip(files, entries, strict=True)
            }
            stale = {file: place for file, place in places.items() if self._versions.get(place) != file.entry.version}
            if lazily and store.is_lazy and stale:
                from sqlpipe.connections.stores.lazy import LazyFiles

                return dict(zip(files, LazyFiles.of(self._session, self.folder).add(list(places)), strict=True))
            downloads.download(stale)
        self._versions |= {place: file.entry.version for file, place in stale.items()}
        return {file: self.place(file) for file in files}


def as_urls(text: str) -> str:
    """With the URL of each copy that it names."""
    if _PREFIX not in text:
        return text
    folder = re.escape(os.path.join(tempfile.gettempdir(), _PREFIX))
    return re.sub(rf"(?:{LAZY}://{_PREFIX}|{folder}|{_PREFIX})\w+/(\w+):/", r"\1://", text)


def name_originals(error: SqlpipeError) -> None:
    error.message, error.hint, error.excerpt = map(as_urls, (error.message, error.hint, error.excerpt))
    error.args = (error.message,)
    if error.place and _PREFIX in error.place.file:
        error.place = Place(as_urls(error.place.file), error.place.path, error.place.lines)
