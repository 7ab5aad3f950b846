"""The record kept beside a dataset's files, through which several files and a checkpoint change as one.

A publish first saves what it means to do, then does it. Whoever comes next completes one that was cut short.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlpipe.connections import locks
from sqlpipe.connections.files import OWN_FOLDER
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Place, SqlpipeError

FORMAT_VERSION = 1


class Sidecar:
    def __init__(self, path: Path, is_folder: bool) -> None:
        self.path = path
        self.home = path if is_folder else path.parent
        # No name in here ends as a data file's does, so no reader's glob matches it.
        self.folder = self.home / OWN_FOLDER / ("" if is_folder else f"{path.name}.d")
        self.file = self.folder / "state"

    @contextmanager
    def locked(self, control: Control) -> Iterator[None]:
        with locks.hold([self.folder / "lock"], control, f"another step or run is writing {self.path}"):
            self._complete(self.read())
            yield

    def read(self) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads(self.file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return {}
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
        moves = [[str(path.relative_to(self.home)) for path in pair] for pair in staged.items()]
        record = record | {
            "pending": {"move": moves, "remove": [str(file.relative_to(self.home)) for file in obsolete]}
        }
        self.save(record)
        self._complete(record)

    def _complete(self, record: dict[str, Any]) -> None:
        if pending := record.pop("pending", None):
            for staged, final in pending["move"]:
                if (self.home / staged).exists():
                    (self.home / final).parent.mkdir(parents=True, exist_ok=True)
                    (self.home / staged).replace(self.home / final)
            for obsolete in pending["remove"]:
                (self.home / obsolete).unlink(missing_ok=True)
                with suppress(OSError):
                    for emptied in Path(obsolete).parents[:-1]:
                        (self.home / emptied).rmdir()
            for folder in {self.home, *((self.home / final).parent for _, final in pending["move"])}:
                sync(folder)
            self.save(record)


def sidecars(root: Path) -> Iterator[Sidecar]:
    """Those of every dataset under a folder."""
    for home, inner, _ in os.walk(root):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        if OWN_FOLDER in inner:
            inner.remove(OWN_FOLDER)
            yield Sidecar(Path(home), is_folder=True)
            yield from (
                Sidecar(Path(home, each.stem), is_folder=False) for each in sorted(Path(home, OWN_FOLDER).glob("*.d"))
            )


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def settle(path: Path, is_folder: bool, control: Control) -> dict[str, str]:
    """Before a read: waits out or completes a publish, and gives the types that the files were written with."""
    sidecar = Sidecar(path, is_folder)
    if "pending" in (record := sidecar.read()):
        with sidecar.locked(control):
            record = sidecar.read()
    return dict(record.get("types", {})) if record.get("stamp") == stamp(path, is_folder) else {}


def stamp(path: Path, is_folder: bool) -> int | None:
    """Tells a file that sqlpipe wrote from one that has since been put in its place."""
    return None if is_folder or not path.is_file() else path.stat().st_size
