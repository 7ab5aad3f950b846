"""Copies files byte for byte. Several appear together, or not at all."""

import filecmp
import glob
import shutil
from itertools import takewhile
from pathlib import Path

from sqlpipe.connections import publishing
from sqlpipe.connections.reader import Reader
from sqlpipe.load.destination import Counts
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.models import CopySource

_OF_A_DATASET = {"description", "connection", "path", "archive", "format"}
_BLOCK = 2**20


def is_binary(*datasets: Dataset) -> bool:
    return any((dataset.format or "").lower() == "binary" for dataset in datasets)


def copy(reader: Reader, settings: CopySource, to: Dataset) -> Counts:
    """Each file counts as a row. `replace` also removes the files that an earlier copy made and this one does not."""
    source = _checked(settings, to)
    assert to.path is not None
    path, is_folder = reader.connections.files(to.connection).locate(to.path), to.path.text.endswith("/")
    if path.exists() and path.is_dir() != is_folder:
        raise SqlpipeError(f"{path} is {'not ' * is_folder}a folder", hint="A folder's path ends in /.")
    places = _places(reader, source, path, is_folder=is_folder)
    sidecar = publishing.Sidecar(path, is_folder)
    with sidecar.locked(reader.control):
        staging, own = sidecar.folder / "staged", set(sidecar.read().get("copied", ()))
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            moves = {}
            for index, (file, place) in enumerate(places.items()):
                if place.is_file() and filecmp.cmp(file, place, shallow=False):
                    continue
                if place.is_dir() or (place.exists() and settings.mode == "append"):
                    raise SqlpipeError(
                        f"{place} is already there, and differs", hint="Use 'mode: replace' to overwrite."
                    )
                moves[_copied(reader, file, staging / str(index))] = place
            names = {str(place.relative_to(sidecar.home)) for place in places.values()}
            stale = own - names if settings.mode == "replace" else set()
            obsolete = [sidecar.home / name for name in sorted(stale)]
            sidecar.publish({"copied": sorted((own | names) - stale)}, moves, obsolete)
        finally:
            if "pending" not in sidecar.read():
                shutil.rmtree(staging, ignore_errors=True)
    return Counts(len(places), len(moves), len(obsolete))


def _checked(settings: CopySource, to: Dataset) -> Dataset:
    source = settings.source
    for dataset in (source, to):
        if dataset.path is None or (dataset.format or "binary").lower() != "binary":
            raise SqlpipeError(f"a binary copy goes from files to files, and {dataset.label} is not binary")
    stray = (source.model_fields_set | to.model_fields_set) - _OF_A_DATASET
    stray |= {key for key in CopySource.model_fields if getattr(settings, key) and key in settings.model_fields_set}
    if stray := stray - {"source", "mode"}:
        raise SqlpipeError(f"'{min(stray)}' does not apply to a binary copy")
    if to.path and to.path.is_glob:
        raise SqlpipeError(f"cannot write to the pattern '{to.path.text}'", hint="Name a file or a folder/.")
    return source.model_copy(update={"format": "binary"})


def _places(reader: Reader, source: Dataset, path: Path, *, is_folder: bool) -> dict[Path, Path]:
    """Where each file goes. It keeps its path from the first folder of the source that has a wildcard."""
    assert source.path is not None
    files = reader.connections.files(source.connection)
    publishing.settle(files.locate(source.path), source.path.text.endswith("/"), reader.control)
    matches = files.require(source)
    if not is_folder:
        if len(matches.files) > 1:
            raise SqlpipeError(
                f"{len(matches.files)} files cannot all go to {path}", hint="End it with / for a folder."
            )
        return {matches.files[0]: path}
    pairs = zip(matches.files[0].parent.parts, Path(matches.pattern).parts, strict=False)
    base = Path(*(part for part, _ in takewhile(lambda pair: glob.escape(pair[0]) == pair[1], pairs)))
    if path.is_relative_to(base) and any(file.is_relative_to(path) for file in matches.files):
        raise SqlpipeError(f"{source.label} takes in its own destination, {path}")
    return {file: path / file.relative_to(base) for file in matches.files}


def _copied(reader: Reader, file: Path, staged: Path) -> Path:
    with file.open("rb") as source, staged.open("wb") as out:
        while block := source.read(_BLOCK):
            reader.control.check()
            out.write(block)
    return staged
