"""What Blob Storage and S3 have in common: flat keys in containers, pages of names, and uploads in parts."""

import threading
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlpipe.connections.stores import threads
from sqlpipe.connections.stores.base import PART_BYTES, Entry, Store
from sqlpipe.spec.errors import SqlpipeError

R = TypeVar("R")
Page = tuple[list[Entry], str | None]
_MOST_PARTS = 10_000
_MOST_EMPTY_PAGES = 10_000


class ObjectStore(Store):
    """A key is the container's name, and then the object's."""

    is_lazy = True

    def __init__(self, settings: Any, folder: Path) -> None:
        super().__init__(settings, folder)
        self._room = threading.Semaphore(settings.concurrency)

    def listing(self, folder: str, prefix: str = "", depth: int | None = 1, limit: int | None = None) -> list[Entry]:
        if not folder:
            found = [Entry(name, is_folder=True) for name in self.call(self.containers, "") if name.startswith(prefix)]
            inner = self.each(lambda each: self.listing(each.key, depth=None), found if depth != 1 else ())
            return found + [entry for entries in inner for entry in entries]
        entries, tokens, token, empty = list[Entry](), set[str](), None, 0
        with suppress(FileNotFoundError):
            while True:
                # A page may be short or empty, and yet not the last.
                page, token = self.call(self.page, f"{folder}/{prefix}", depth == 1, limit, token)
                entries += page
                empty = 0 if page else empty + 1
                if not token or (limit and len(entries) >= limit):
                    break
                if token in tokens or empty > _MOST_EMPTY_PAGES:
                    raise SqlpipeError(f"{self.path(folder)}: the server's listing goes on without end")
                tokens.add(token)
        return entries

    def upload(self, key: str, file: Path) -> None:
        size = file.stat().st_size
        step = max(PART_BYTES, -(-size // _MOST_PARTS))

        def send(request: Callable[[str, bytes], R], start: int) -> R:
            # However many files go at once, only so many parts are in memory.
            with self._room, file.open("rb") as content:
                content.seek(start)
                return self.call(request, key, content.read(step))

        if size <= step:
            send(self.put, 0)
            return
        upload = self.call(self.begin, key)
        try:
            requests = (partial(self.put_part, upload=upload, number=n + 1) for n in range(-(-size // step)))
            parts = self.each(lambda pair: send(pair[1], pair[0] * step), enumerate(requests))
            self.call(self.finish, key, upload, parts)
        except BaseException:
            with threads.tidying():
                self.call(self.abandon, key, upload)
            raise

    def move(self, key: str, entry: Entry, to: str) -> None:
        self.copy(key, entry, to)
        with suppress(FileNotFoundError):
            self.call(self.remove, key)

    def split(self, key: str) -> tuple[str, str]:
        """The container, and the name of a file in it."""
        container, _, name = key.partition("/")
        if not name:
            raise SqlpipeError(f"{self.path(key)} is a container or bucket, and a file has to be inside one")
        return container, name

    @abstractmethod
    def containers(self, key: str) -> list[str]: ...

    @abstractmethod
    def page(self, start: str, is_shallow: bool, limit: int | None, token: str | None) -> Page:
        """Some of the entries whose keys begin with `start`, and the token of the next page."""

    @abstractmethod
    def put(self, key: str, content: bytes) -> object: ...

    @abstractmethod
    def begin(self, key: str) -> str:
        """Names an upload in parts."""

    @abstractmethod
    def put_part(self, key: str, content: bytes, *, upload: str, number: int) -> Any: ...

    @abstractmethod
    def finish(self, key: str, upload: str, parts: list[Any]) -> None: ...

    @abstractmethod
    def abandon(self, key: str, upload: str) -> None: ...

    @abstractmethod
    def copy(self, key: str, entry: Entry, to: str) -> None:
        """On the server. It makes its own calls."""
