"""What an export may hand to a program on this machine: files from its bound folders, and harmless settings."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, StringConstraints

from sqlpipe.adf.bindings import files_of
from sqlpipe.adf.expressions import to_text
from sqlpipe.adf.files import is_own
from sqlpipe.connections.base import Connection
from sqlpipe.connections.files import Files, FilesSettings
from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.runner.activities.spark import URI
from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import PathText

Word = Annotated[str, BeforeValidator(to_text)]
"""Any value, as ADF would write it on a command line."""
Name = Annotated[Word, StringConstraints(pattern=r"^\w[\w.$@-]*$")]
"""Of a class, a user or a setting. It cannot be read as an option."""
STORAGE_URL = re.compile(r"(wasb|abfs)s?://", re.IGNORECASE)


def inner_path(path: str) -> str:
    """Without its scheme and host. A storage URL's container is the first folder."""
    if not URI.match(path):
        return path.replace("\\", "/").strip("/")
    url = urlsplit(path)
    return f"{url.username or ''}/{unquote(url.path).lstrip('/')}".strip("/")


@dataclass(frozen=True)
class Code:
    """The folder that holds an activity's files."""

    home: Files
    scratch: Path

    @classmethod
    @contextmanager
    def of(cls, storage: str | None, connection: Connection, context: Context) -> Iterator["Code"]:
        """Its storage service if it has one, and otherwise the connection's `code`."""
        with TemporaryDirectory(prefix="sqlpipe-job-", ignore_cleanup_errors=True) as scratch:
            yield cls(files_of(storage, context) if storage else code_folder(connection), Path(scratch))

    def locate(self, path: str) -> Path:
        return self.home.locate(PathText(f"./{inner_path(path)}"))

    def listing(self, folder: str) -> list[Path]:
        """The files at any depth in a folder, which need not be there."""
        place = self.locate(folder)
        found = place.listing(depth=None) if isinstance(place, RemotePath) else place.rglob("*")
        return sorted(each for each in found if each.is_file() and not any(map(is_own, each.relative_to(place).parts)))

    def file(self, path: str) -> str:
        if not (place := self.locate(path)).is_file():
            raise SqlpipeError(f"there is no file '{path}'", hint=f"Put it at {place}.")
        return self.local(place)

    def files(self, path: str) -> list[str]:
        """The file, or those in the folder."""
        return [self.local(each) for each in self.listing(path)] or [self.file(path)]

    def local(self, file: Path) -> str:
        if not isinstance(file, RemotePath):
            return str(file)
        from sqlpipe.connections.stores.downloads import download

        copy = Files("copies", FilesSettings(), self.scratch).locate(PathText(f"./{self.home.relative(file)}"))
        download({file: copy})
        return str(copy)


def code_folder(connection: Connection) -> Files:
    return Files(connection.name, FilesSettings(path=connection.settings.code), connection.folder)


def allowed(conf: Mapping[str, Any], harmless: tuple[str, ...], connection: Connection) -> dict[str, Any]:
    """Many settings name a program, a class or a host, so an export gives only those known not to."""
    patterns = (*harmless, *connection.settings.allow_conf)
    for name in conf:
        if not any(fnmatchcase(name, pattern) for pattern in patterns):
            hint = f"If you trust it, add it to 'allow_conf' of the connection '{connection.name}'."
            raise SqlpipeError(f"an export may not set '{name}'", hint=hint)
    return dict(conf)
