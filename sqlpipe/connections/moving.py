"""Walks, moves and removes files, on this machine or in a store."""

import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

R = TypeVar("R")


def each(work: Callable[[Path], R], files: Iterable[Path]) -> list[R]:
    """Side by side, if each file costs a request."""
    files, control, results = list(files), Control.current(), []
    if files and isinstance(files[0], RemotePath):
        return files[0].store.each(work, files)
    for file in files:
        control.check()
        results.append(work(file))
    return results


def files_under(folder: Path, *, is_deep: bool = True) -> list[Path]:
    """Each folder's own files by name, and then its folders'."""
    if isinstance(folder, RemotePath):
        found: list[Path] = [file for file in folder.listing(depth=None if is_deep else 1) if file.is_file()]
    else:
        found = []
        for home, inner, names in os.walk(folder):
            inner[:] = inner * is_deep
            found += [Path(home, name) for name in names]
    return sorted(found, key=lambda file: (file.parts[:-1], file.name))


def present(paths: Iterable[Path]) -> dict[Path, Path]:
    """Those that are taken, each with what is there."""
    found = each(lambda path: path.seen() if isinstance(path, RemotePath) else path if path.exists() else None, paths)
    return {path: path for path in found if path}


def version(file: Path) -> str:
    """Changes whenever the file's bytes do. Empty if its server does not say."""
    if isinstance(file, RemotePath):
        return file.entry.version
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def remove(files: Iterable[Path]) -> None:
    each(lambda file: file.unlink(missing_ok=True), files)


def remove_empty(folder: Path, keep: Path) -> None:
    """Removes a folder and those inside it, as far as they hold no file."""
    inner: Iterable[Path] = folder.listing(depth=None) if isinstance(folder, RemotePath) else folder.rglob("*")
    for emptied in sorted({folder, *(path for path in inner if path.is_dir())} - {keep}, reverse=True):
        with suppress(OSError):
            emptied.rmdir()


def move(places: Mapping[Path, Path]) -> None:
    """Each file is whole in its new place before it leaves the old."""
    if isinstance(first := next(iter(places.values()), None), RemotePath):
        first.store.each(lambda file: _move(file, places[file]), places)
    else:
        each(lambda file: _move(file, places[file]), places)


def _move(file: Path, place: Path) -> None:
    if file == place:
        return
    if not isinstance(file, RemotePath) and not isinstance(place, RemotePath):
        place.parent.mkdir(parents=True, exist_ok=True)
        try:
            file.replace(place)
            return
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
    elif isinstance(file, RemotePath) and isinstance(place, RemotePath) and file.store is place.store:
        file.store.move(file.key, file.entry, place.key)
        return
    if isinstance(file, RemotePath) and file.store.is_read_only:
        raise SqlpipeError(f"{file} cannot be moved", hint="Use a 'copy' with 'format: binary'.")
    before = version(file)
    with tempfile.TemporaryDirectory(prefix="sqlpipe-", ignore_cleanup_errors=True) as folder:
        copy = file
        if isinstance(file, RemotePath) and isinstance(place, RemotePath):
            fetch({file: (copy := Path(folder, "copy"))})
        _put(copy, place)
        if version(file.parent / file.name) != before:
            raise SqlpipeError(f"{file} changed while it was moved, so it stays", hint="Run again when it is complete.")
        file.unlink()
        if copy != file and not place.is_file():
            # Two connections had different names for one file.
            _put(copy, place)


def _put(file: Path, place: Path) -> None:
    if isinstance(place, RemotePath):
        place.store.upload(place.key, file)
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    draft = place.with_name(f".{place.name}.moving")
    try:
        if isinstance(file, RemotePath):
            fetch({file: draft})
        else:
            shutil.copy2(file, draft)
        sync(draft)
        draft.replace(place)
    finally:
        draft.unlink(missing_ok=True)


def fetch(places: Mapping[Path, Path]) -> None:
    """Copies files, which are all in one store or all on this machine, to places here."""
    if remote := {file: place for file, place in places.items() if isinstance(file, RemotePath)}:
        from sqlpipe.connections.stores.downloads import download

        download(remote)
        return
    control = Control.current()
    for file, place in places.items():
        with file.open("rb") as source, place.open("wb") as out:
            while block := source.read(2**20):
                control.check()
                out.write(block)


def upload(places: Mapping[Path, Path]) -> None:
    """Copies files on this machine to places in one store."""
    files = {place: file for file, place in places.items()}
    each(lambda place: _put(files[place], place), files)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
