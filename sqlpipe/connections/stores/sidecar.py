"""The record beside a dataset's files in a store. They are made on this machine, and uploaded to be published."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlpipe.connections import locks, moving
from sqlpipe.connections.publishing import FORMAT_VERSION, Sidecar
from sqlpipe.connections.stores import lease, threads
from sqlpipe.connections.stores.base import Denied
from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

_DESCRIPTIVE = {"version", "serial", "types", "stamp", "copied"}


class StoreSidecar(Sidecar):
    """The record is only written over the version that was read, so a writer that lost its lease publishes nothing."""

    folder: RemotePath
    file: RemotePath

    def __init__(self, path: RemotePath, is_folder: bool) -> None:
        super().__init__(path, is_folder)
        self._note, self._uploads = lease.Note(self.file), self.folder / "staged"
        self._lease: lease.Lease | None = None
        self._held: bytes | None = None

    @property
    def pages(self) -> Path:
        return locks.named(self.folder / "pages")

    @property
    def _serial(self) -> Path:
        return self.pages.with_suffix(".serial")

    @contextmanager
    def locked(self, control: Control) -> Iterator[None]:
        obstacle = f"another step or run is writing {self.path}"
        with control.as_current(), lease.hold(self.folder / "lock", control, obstacle) as self._lease:
            try:
                self._held = self._note.read()
                if not self._serial.exists() or self._serial.read_text() != self.read().get("serial"):
                    # Another machine has written since, so pages that are here belong to an earlier read.
                    self.drop_pages()
                self._complete(self.read())
                self._sweep()
                yield
            finally:
                self._lease = None

    @contextmanager
    def staging(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="sqlpipe-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def _content(self) -> bytes | None:
        if self._lease:
            return self._held
        # Credentials for one file do not reach its record. Wrong ones fail at the file.
        with suppress(Denied):
            return None if self.file.store.is_read_only else self._note.read()
        return None

    def save(self, record: dict[str, Any]) -> None:
        # With the serial, no two saves are alike, which in S3 would make them one version.
        serial = os.urandom(8).hex()
        content = json.dumps(record | {"version": FORMAT_VERSION, "serial": serial}).encode()
        self._require(self._note.write(content))
        self._held = content
        if record.get("paging"):
            self._serial.write_text(serial)

    def _confirm(self) -> None:
        self._require(bool(self._lease and self._lease.renew()))

    def _require(self, is_still_ours: bool) -> None:
        if not is_still_ours:
            message = f"another writer took over {self.path} while this one was out of touch"
            raise SqlpipeError(message, hint="Run it again.")

    def publish(self, record: dict[str, Any], staged: dict[Path, Path], obsolete: list[Path]) -> None:
        if not (staged or obsolete):
            self.save(record)
            return
        if [*staged.values()] == [self.path] and not (
            obsolete or _is_checkpoint(record) or _is_checkpoint(self.read())
        ):
            # One upload is all or nothing by itself, and there is no checkpoint that has to move with it.
            self._confirm()
            moving.upload(staged)
            self.save(record)
            return
        batch = os.urandom(8).hex()
        uploads: dict[Path, Path] = {file: self._uploads / f"{batch}-{index}" for index, file in enumerate(staged)}
        try:
            # A cluster has put its files in the store already.
            (moving.move if isinstance(next(iter(uploads), None), RemotePath) else moving.upload)(uploads)
            self._confirm()
        except BaseException:
            with threads.tidying():
                moving.remove(uploads.values())
            raise
        self._commit(record, {uploads[file]: place for file, place in staged.items()}, obsolete)

    def _apply(self, moves: dict[Path, Path], obsolete: list[Path]) -> None:
        moving.move({file: moves[file] for file in self._uploads.listing() if file in moves})
        if obsolete:
            self._confirm()
            self._remove(obsolete)

    def _sweep(self) -> None:
        """Removes the uploads of a writer that died before it could publish."""
        if leftovers := self._uploads.listing():
            # Its last request may still be on the way. After this save, that can no longer succeed.
            self.save(self.read())
            moving.remove(leftovers)


def _is_checkpoint(record: dict[str, Any]) -> bool:
    return any(value for key, value in record.items() if key not in _DESCRIPTIVE)
