"""Files from a store onto this machine: side by side, and a large one in parts that are each tried on their own."""

from collections.abc import Mapping
from pathlib import Path

from sqlpipe.connections.stores.base import PART_BYTES, Entry, Store
from sqlpipe.connections.stores.paths import RemotePath

Span = tuple[int, int | None]


def download(places: Mapping[RemotePath, Path]) -> None:
    """The files are all in one store."""
    if not places:
        return
    store = next(iter(places)).store
    parts: list[tuple[Entry, Path, Span]] = []
    for entry, place in zip(entries(list(places)), places.values(), strict=True):
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(b"")
        parts += [(entry, place, span) for span in (spans(0, entry.size or 0) if store.has_ranges else [(0, None)])]
    store.each(lambda part: fill(store, *part), parts)


def entries(files: list[RemotePath]) -> list[Entry]:
    unknown = [file for file in files if not file.known]
    found = dict(zip(unknown, files[0].store.each(lambda file: file.entry, unknown), strict=True)) if unknown else {}
    return [file.known or found[file] for file in files]


def spans(start: int, stop: int) -> list[Span]:
    return [(first, min(first + PART_BYTES, stop)) for first in range(start, stop, PART_BYTES)]


def fill(store: Store, entry: Entry, copy: Path, span: Span) -> None:
    """Fetches some of a file's bytes, into the same place in its copy."""
    start, stop = span

    def attempt(key: str) -> None:
        with copy.open("wb" if stop is None else "r+b") as out:
            out.seek(start)
            store.read(key, entry, out, start, stop)
            if stop is not None and out.tell() != stop:
                raise ConnectionResetError

    store.call(attempt, entry.key)
