"""A file or folder in a store, as a `Path`, so that what looks at files is written once for all of them."""

import errno
import io
import os
import stat
import tempfile
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path, PosixPath, PurePosixPath
from typing import IO, TYPE_CHECKING, Any, ClassVar, Self

from sqlpipe.spec.errors import SqlpipeError

if TYPE_CHECKING:
    from sqlpipe.connections.stores.base import Entry, Store

DRAFT_PREFIX = ".sqlpipe-draft-"
"""Of a file that is being written beside its place."""


class StoreError(SqlpipeError):
    """A request failed, which says nothing of what the file holds."""


class UrlPath(PosixPath):
    """Its first part is a scheme, which is written with its two slashes."""

    def __str__(self) -> str:
        return super().__str__().replace(":/", "://", 1)

    def __fspath__(self) -> str:
        # What has not been taught about stores must fail, and not take the URL for a folder on this machine.
        raise SqlpipeError(f"{self} is not on this machine, and this works only on files that are")

    def relative_to(self, other: Any) -> Path:  # type: ignore[override]
        return Path(PurePosixPath(*self.parts).relative_to(PurePosixPath(*Path(other).parts)))

    def resolve(self, strict: bool = False) -> Self:
        return self


class RemotePath(UrlPath):
    """One that came from a listing or from `seen` remembers what it was then, as an `os.DirEntry` does."""

    store: ClassVar["Store"]
    depth: ClassVar[int]
    known: "Entry | None" = None

    @property
    def key(self) -> str:
        return self.known.key if self.known else "/".join(self.parts[self.depth :])

    def seen(self) -> Self | None:
        """The same path, with what is there now. None if nothing has this very name, as a folder may not."""
        if self.known:
            return self
        if len(self.parts) < self.depth:
            return None
        try:
            entry = self.store.call(self.store.entry, self.key)
        except FileNotFoundError:
            return None
        path = type(self)(self)
        path.known = entry
        return path

    @property
    def entry(self) -> "Entry":
        if (path := self.seen()) is None or path.known is None:
            raise FileNotFoundError(errno.ENOENT, "No such file", str(self))
        return path.known

    def listing(self, prefix: str = "", depth: int | None = 1) -> list["RemotePath"]:
        entries = {entry.key: entry for entry in self.store.listing(self.key, prefix, depth)}
        # The marker that some programs leave for a folder is listed among its own contents.
        return [self.store.path(key, entries[key]) for key in sorted(entries) if key != self.key]

    def iterdir(self) -> Generator["RemotePath", None, None]:
        yield from self.listing()

    def is_file(self, **_: Any) -> bool:
        return bool((path := self.seen()) and not path.entry.is_folder)

    def is_dir(self, **_: Any) -> bool:
        if self.store.is_read_only or len(self.parts) < self.depth:
            return False
        if self.known:
            return self.known.is_folder
        if not self.key or self.store.listing(self.key, limit=1):
            return True
        return bool((path := self.seen()) and path.entry.is_folder)

    def exists(self, **_: Any) -> bool:
        return bool(self.seen()) or self.is_dir()

    def stat(self, **_: Any) -> os.stat_result:
        """A folder that is only a part of its files' names is as new as the newest of them."""
        if path := self.seen():
            size, modified, is_folder = path.entry.size, path.entry.modified, path.entry.is_folder
        elif inner := self.listing():
            size, modified, is_folder = 0, max(each.entry.modified for each in inner), True
        else:
            raise FileNotFoundError(errno.ENOENT, "No such file", str(self))
        if size is None:
            with self.open("rb") as content:
                size = content.seek(0, os.SEEK_END)
        numbers = (stat.S_IFDIR if is_folder else stat.S_IFREG, 0, 0, 1, 0, 0, size, 0, int(modified), 0)
        return os.stat_result(numbers, {"st_mtime": modified, "st_mtime_ns": int(modified * 10**9)})

    def open(self, mode: str = "r", buffering: int = -1, *text: Any, **named: Any) -> IO[Any]:  # type: ignore[override]
        """For reading, a copy that goes when it is closed."""
        from sqlpipe.connections.stores.downloads import download

        if mode not in ("r", "rb"):
            raise io.UnsupportedOperation(f"{self} can only be written whole")
        with tempfile.TemporaryDirectory(prefix="sqlpipe-") as folder:
            download({self: (copy := Path(folder, "copy"))})
            return copy.open(mode, buffering, *text, **named)

    def write_bytes(self, data: Any) -> int:
        with tempfile.TemporaryDirectory(prefix="sqlpipe-") as folder:
            size = (copy := Path(folder, "copy")).write_bytes(data)
            self.store.upload(self.key, copy)
        return size

    def mkdir(self, mode: int = 0, parents: bool = False, exist_ok: bool = False) -> None:
        """Writing a file makes its folders."""

    def unlink(self, missing_ok: bool = False) -> None:
        """None there is never an error: a request that is made again finds what its first attempt left."""
        with suppress(FileNotFoundError):
            self.store.call(self.store.remove, self.key)

    def rmdir(self) -> None:
        try:
            self.store.call(self.store.remove_folder, self.key)
        except SqlpipeError as error:
            raise OSError(errno.ENOTEMPTY, error.message) from None
