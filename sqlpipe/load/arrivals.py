"""`new_files`: which of a dataset's files a destination has not loaded yet."""

import hashlib
from pathlib import Path

from sqlpipe.connections import moving
from sqlpipe.connections.files import Files
from sqlpipe.connections.session import Session
from sqlpipe.connections.stores import copies
from sqlpipe.spec.errors import Place, SqlpipeError

Seen = dict[str, str]
"""By path: a file's version and a digest of its bytes."""


class Arrivals:
    """A file is known by its path and its bytes, so one that was only touched or fetched again is not new."""

    def __init__(self, home: Files, seen: Seen, session: Session, *, reloads: bool) -> None:
        self._home, self._seen, self._session, self._reloads = home, seen, session, reloads
        self._chosen: dict[Path, str] = {}

    def choose(self, files: list[Path]) -> list[Path]:
        """The files to load, which are then noted as seen."""
        changed = {}
        for file in files:
            name, version = self._home.relative(file), _version(file)
            known_version, _, known_bytes = self._seen.get(name, "").rpartition(" ")
            if version != known_version or not version:
                changed[file] = name, version, known_bytes
        for file, copy in zip(changed, copies.local(self._session, changed), strict=True):
            name, version, known_bytes = changed[file]
            self._session.control.check()
            with copy.open("rb") as stream:
                content = hashlib.file_digest(stream, "sha256").hexdigest()[:24]
            if content != known_bytes:
                if known_bytes and not self._reloads:
                    hint = "Merge by a 'unique_key', or by 'replace_by' on a 'file_column'; or use --full-refresh."
                    message = "this file has changed since it was loaded, and appending it again would double rows"
                    raise SqlpipeError(message, Place(name), hint)
                self._chosen[file] = version
            self._seen[name] = f"{version} {content}"
        return list(self._chosen)

    def confirm(self) -> None:
        """Once the rows are read: they must be those of the bytes that were noted."""
        for file, version in self._chosen.items():
            if _version(file) != version:
                hint = "Run again when it is complete."
                raise SqlpipeError("this file changed while it was read", Place(self._home.relative(file)), hint)


def _version(file: Path) -> str:
    try:
        return moving.version(file)
    except FileNotFoundError:
        return "gone"
