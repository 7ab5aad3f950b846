"""The record kept beside a dataset's files, through which several files and a checkpoint change as one.

A publish first saves what it means to do, then does it. Whoever comes next completes one that was cut short.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from sqlpipe.connections import locks, moving
from sqlpipe.connections.files import OWN_FOLDER, as_file
from sqlpipe.connections.moving import sync
from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Place, SqlpipeError

T = TypeVar("T")
FORMAT_VERSION = 1


class Sidecar:
    def __init__(self, path: Path, is_folder: bool) -> None:
        self.path = path
        self.home = path if is_folder else path.parent
        # No name in here ends as a data file's does, so no reader's glob matches it.
        self.folder = self.home / OWN_FOLDER / ("" if is_folder else f"{path.name}.d")
        self.file = self.folder / "state"

    @property
    def pages(self) -> Path:
        """On this machine: the file in which a paged load keeps what it has read."""
        return self.folder / "pages"

    def drop_pages(self) -> None:
        for leftover in self.pages.parent.glob(f"{self.pages.name}*"):
            leftover.unlink()

    @contextmanager
    def locked(self, control: Control) -> Iterator[None]:
        with locks.hold([self.folder / "lock"], control, f"another step or run is writing {self.path}"):
            self._complete(self.read())
            yield

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Under the lock: an empty folder on this machine, for the files to publish."""
        folder = self.folder / "staged"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            if "pending" not in self.read():
                shutil.rmtree(folder, ignore_errors=True)

    def _content(self) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return self.file.read_bytes()
        return None

    def read(self) -> dict[str, Any]:
        if (content := self._content()) is None:
            return {}
        try:
            record: dict[str, Any] = json.loads(content)
        except ValueError as error:
            hint = "Remove it, and the next load reads its source again in full."
            raise SqlpipeError(f"this checkpoint file is damaged: {error}", Place(str(self.file)), hint) from error
        if record["version"] > FORMAT_VERSION:
            raise SqlpipeError("a later sqlpipe wrote this", Place(str(self.file)), "Upgrade sqlpipe.")
        return record

    def save(self, record: dict[str, Any]) -> None:
        draft = self.folder / "state.draft"
        draft.write_text(json.dumps(record | {"version": FORMAT_VERSION}))
        sync(draft)
        draft.replace(self.file)
        sync(self.folder)

    def publish(self, record: dict[str, Any], staged: dict[Path, Path], obsolete: list[Path]) -> None:
        """Moves each staged file to its place, removes the obsolete ones, and saves the record."""
        for file in staged:
            sync(file)
        self._commit(record, staged, obsolete)

    def _commit(self, record: dict[str, Any], staged: dict[Path, Path], obsolete: list[Path]) -> None:
        moves = [[str(path.relative_to(self.home)) for path in pair] for pair in staged.items()]
        record = record | {
            "pending": {"move": moves, "remove": [str(file.relative_to(self.home)) for file in obsolete]}
        }
        self.save(record)
        self._complete(record)

    def _complete(self, record: dict[str, Any]) -> None:
        if pending := record.pop("pending", None):
            moves = {self.home / staged: self.home / final for staged, final in pending["move"]}
            # A stop would leave readers with some of the old files and some of the new.
            with Control().as_current():
                self._apply(moves, [self.home / name for name in pending["remove"]])
                self.save(record)

    def _apply(self, moves: dict[Path, Path], obsolete: list[Path]) -> None:
        moving.move({staged: final for staged, final in moves.items() if staged.exists()})
        self._remove(obsolete)
        for folder in {self.home, *(final.parent for final in moves.values())}:
            sync(folder)

    def _remove(self, files: list[Path]) -> None:
        moving.remove(files)
        for emptied in sorted({each for file in files for each in file.relative_to(self.home).parents[:-1]})[::-1]:
            with suppress(OSError):
                (self.home / emptied).rmdir()


def sidecar_of(path: Path, is_folder: bool) -> Sidecar:
    if isinstance(path, RemotePath):
        from sqlpipe.connections.stores.sidecar import StoreSidecar

        return StoreSidecar(path, is_folder)
    return Sidecar(path, is_folder)


def sidecars(root: Path) -> Iterator[Sidecar]:
    """Those of every dataset under a folder."""
    if isinstance(root, RemotePath):
        for file in () if root.store.is_read_only else moving.files_under(root):
            if file.parts[-2:] == (OWN_FOLDER, "state"):
                yield sidecar_of(file.parents[1], is_folder=True)
            elif file.name == "state" and file.parts[-3] == OWN_FOLDER:
                yield sidecar_of(file.parents[2] / file.parent.stem, is_folder=False)
        return
    for home, inner, _ in os.walk(root):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        if OWN_FOLDER in inner:
            inner.remove(OWN_FOLDER)
            yield Sidecar(Path(home), is_folder=True)
            yield from (
                Sidecar(Path(home, each.stem), is_folder=False) for each in sorted(Path(home, OWN_FOLDER).glob("*.d"))
            )


def settle(path: Path, is_folder: bool, control: Control) -> dict[str, str]:
    """Before a read: waits out or completes a publish, and gives the types that the files were written with."""
    sidecar = sidecar_of(path, is_folder)
    if "pending" in (record := sidecar.read()):
        with sidecar.locked(control):
            record = sidecar.read()
    return dict(record["types"]) if "types" in record and record.get("stamp") == stamp(path, is_folder) else {}


def between_publishes(path: Path, is_folder: bool, look: Callable[[], T]) -> T:
    """In a store a publish takes a while, so a look at a folder that one overlapped is taken again."""
    if not (is_folder and isinstance(path, RemotePath)):
        return look()
    sidecar = sidecar_of(path, is_folder)
    before = sidecar.read()
    while True:
        found, after = look(), sidecar.read()
        if after == before:
            return found
        before = after


def stamp(path: Path, is_folder: bool) -> int | None:
    """Tells a file that sqlpipe wrote from one that has since been put in its place."""
    return None if is_folder or not (file := as_file(path)) else file.stat().st_size
