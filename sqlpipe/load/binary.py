"""Copies files byte for byte. Several appear together, or not at all."""

import filecmp
import glob
from itertools import takewhile
from pathlib import Path

from sqlpipe.connections import moving, publishing
from sqlpipe.connections.files import require_kind
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.stores import copies
from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.load.destination import Counts
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.models import CopySource

_OF_A_DATASET = {"description", "connection", "path", "archive", "format"}


def is_binary(*datasets: Dataset) -> bool:
    return any((dataset.format or "").lower() == "binary" for dataset in datasets)


def copy(reader: Reader, settings: CopySource, to: Dataset) -> Counts:
    """Each file counts as a row. `replace` also removes the files that an earlier copy made and this one does not."""
    source = _checked(settings, to)
    assert to.path is not None
    path, is_folder = reader.connections.files(to.connection).locate(to.path), to.path.text.endswith("/")
    require_kind(path, is_folder)
    places = _places(reader, source, path, is_folder=is_folder)
    sidecar = publishing.sidecar_of(path, is_folder)
    with sidecar.locked(reader.control), sidecar.staging() as staging:
        own, there = set(sidecar.read().get("copied", ())), moving.present(places.values())
        same = _same(reader, {file: there[place] for file, place in places.items() if place in there})
        moves = {file: place for file, place in places.items() if file not in same}
        for place in moves.values():
            if place in there and (there[place].is_dir() or settings.mode == "append"):
                raise SqlpipeError(f"{place} is already there, and differs", hint="Use 'mode: replace' to overwrite.")
        # A file that is to be uploaded needs no copy here first.
        if isinstance(next(iter(places)), RemotePath) or not isinstance(path, RemotePath):
            staged = {file: staging / str(index) for index, file in enumerate(moves)}
            moving.fetch(staged)
            moves = {staged[file]: place for file, place in moves.items()}
        names = {str(place.relative_to(sidecar.home)) for place in places.values()}
        stale = own - names if settings.mode == "replace" else set()
        obsolete = [sidecar.home / name for name in sorted(stale)]
        sidecar.publish({"copied": sorted((own | names) - stale)}, moves, obsolete)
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


def _same(reader: Reader, places: dict[Path, Path]) -> set[Path]:
    """The files whose bytes are already at their places."""
    alike = [file for file, place in places.items() if place.is_file() and place.stat().st_size == file.stat().st_size]
    if not alike:
        return set()
    engine = reader.engine()
    pairs = zip(alike, copies.local(engine, alike), copies.local(engine, map(places.__getitem__, alike)), strict=True)
    return {file for file, one, other in pairs if filecmp.cmp(one, other, shallow=False)}
