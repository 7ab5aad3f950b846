"""A folder of files, on this machine or in a store."""

import glob
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpipe.connections import formats, stores
from sqlpipe.connections.base import Connection
from sqlpipe.connections.stores.copies import as_urls
from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.spec.base import Spec, Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import PathText
from sqlpipe.spec.once import once

if TYPE_CHECKING:
    from sqlpipe.connections.stores.base import Store

OWN_FOLDER = "_sqlpipe"
"""Beside a dataset's files: its checkpoint, lock and unpublished files."""
_ESCAPE = re.compile(r"\[([*?[])\]")


class FilesSettings(Spec):
    path: Text = "."
    """A folder, or the URL of one. A dataset's `path` starts there."""

    @classmethod
    def parse(cls, data: Any, place: Place | None = None, *, lenient: bool = False) -> Any:
        """The other keys are those of the store that the path names."""
        if scheme := stores.scheme_of(str(data.get("path"))):
            return stores.STORES.load(scheme, place and place / "path").Settings.parse(data, place)
        return super().parse(data, place)


@dataclass(frozen=True)
class Matches:
    """The files of a dataset, and a glob that would also find later ones."""

    files: list[Path]
    pattern: str
    is_archived: bool = False

    @property
    def base(self) -> Path:
        """The deepest folder that the pattern names outright."""
        steps = Path(self.pattern).parts[:-1]
        fixed = takewhile(lambda step: not glob.has_magic(_ESCAPE.sub("", step)), steps)
        return Path(*(_ESCAPE.sub(r"\1", step) for step in fixed))


class Files(Connection):
    Settings = FilesSettings
    settings: FilesSettings

    @property
    def address(self) -> str:
        return f"files:{self.store.address if self.store else self.settings.path}"

    @once
    def store(self) -> "Store | None":
        """None for a folder on this machine."""
        scheme = stores.scheme_of(self.settings.path)
        return stores.STORES.load(scheme)(self.settings, self.folder) if scheme else None

    @once
    def root(self) -> Path:
        return self.store.path(self.store.base) if self.store else self.folder / _local(self.settings.path)

    def probe(self, control: Control) -> str:
        if self.store:
            with control.as_current():
                return self.store.probe()
        return f"folder {self.root}{'' if self.root.is_dir() else ' (not made yet)'}"

    def close(self) -> None:
        if store := vars(self).get("store"):
            store.close()

    def locate(self, path: PathText) -> Path:
        """The absolute path. That of a named connection may not lead out of its folder."""
        if self.store:
            name, mark, query = path.text.partition("?") if self.store.is_read_only else (path.text, "", "")
            inner = _within_store(name + mark + query.replace("/", "%2F"))
            full, is_inside = self.root / inner, inner.partition("/")[0] != ".."
        else:
            full = Path(os.path.normpath(self.root / _local(path.text)))
            is_inside = not self.name or full.is_relative_to(os.path.normpath(self.root))
        if not is_inside:
            raise SqlpipeError(f"the path '{path.text}' leads out of the folder of connection '{self.name}'")
        return full

    def relative(self, file: Path) -> str:
        return str(file.relative_to(self.root)) if self.store else os.path.relpath(file, self.root)

    def identified(self, dataset: Dataset) -> Dataset:
        """With `format: delta` if its folder is a Delta table, many of whose Parquet files may be out of date."""
        assert dataset.path is not None
        if not dataset.path.text.endswith("/") or not (self.locate(dataset.path) / formats.DELTA_LOG).is_dir():
            return dataset
        if (dataset.format or "").lower() == "parquet":
            raise SqlpipeError(f"{dataset.label} is a Delta table", hint="Set 'format: delta'.")
        return dataset if dataset.format else dataset.model_copy(update={"format": "delta"})

    def match(self, dataset: Dataset, path: PathText | None = None) -> Matches:
        path = path or dataset.path
        assert path is not None
        full = self.locate(path)
        root = glob.escape(str(Path(*self.root.parts)))
        pattern = os.path.normpath(Path(root) / (_within_store if self.store else _local)(path.pattern))
        if path.text.endswith("/"):
            kind = formats.of(self.identified(dataset))
            pattern += f"/**/*{kind.endings or kind.extension}"
        elif (file := as_file(full)) or not path.is_glob or self._is_query(path):
            return Matches([file] if file else [], glob.escape(str(Path(*full.parts))))
        pattern = _in_any_case(pattern)
        # A glob passes over hidden files by itself. `~$` marks the lock file of a document that is open in Office.
        kept = (file for file in self._glob(pattern) if OWN_FOLDER not in file.parts and not file.name.startswith("~$"))
        return Matches([file for file in kept if file.is_file()], pattern)

    def _is_query(self, path: PathText) -> bool:
        return bool(self.store and self.store.is_read_only and not glob.has_magic(path.pattern.partition("?")[0]))

    def _glob(self, pattern: str) -> Iterable[Path]:
        if not isinstance(self.root, RemotePath):
            return map(Path, sorted(glob.glob(pattern, recursive=True)))
        from sqlpipe.connections.stores import globs

        return globs.matching(self.root, pattern.split("/", len(self.root.parts))[-1])

    def find(self, dataset: Dataset) -> Matches:
        """The files at the dataset's path, or else at its archive."""
        matches = self.match(dataset)
        if matches.files or dataset.archive is None:
            return matches
        archived = self.match(dataset, archive_of(dataset))
        return Matches(archived.files, archived.pattern, is_archived=True) if archived.files else matches

    def require(self, dataset: Dataset) -> Matches:
        matches = self.find(dataset)
        if not matches.files:
            assert dataset.path is not None
            full = self.locate(dataset.path)
            hint = self._folder_hint(dataset) if full.is_dir() else ""
            raise SqlpipeError(f"no file matches {full}", hint=hint)
        return matches

    def _folder_hint(self, dataset: Dataset) -> str:
        assert dataset.path is not None
        if not (folder := dataset.path.text).endswith("/"):
            return "End the path with / to read a folder."
        others = self.match(dataset, PathText(f"{folder}*.*", f"{dataset.path.pattern}*.*")).files
        if not (kinds := Counter(file.suffix.lower() for file in others if file.suffix[1:].lower() in formats.FORMATS)):
            return ""
        return (
            f"A folder stands for its {formats.of(self.identified(dataset)).extension} files, and this one has "
            f"{', '.join(sorted(kinds))}. Name them by a pattern, such as '{folder}*{kinds.most_common()[0][0]}'."
        )


def require_kind(path: Path, is_folder: bool) -> None:
    """Before a write: what is already at the path must be the kind of thing that will be."""
    if path.is_file() if is_folder else path.is_dir():
        raise SqlpipeError(f"{path} is {'not ' * is_folder}a folder", hint="A folder's path ends in /.")


def archive_of(dataset: Dataset) -> PathText:
    """Where the dataset's files are once archived. An archive that is a folder keeps their names."""
    path, archive = dataset.path, dataset.archive
    assert path is not None
    assert archive is not None
    if archive.text.endswith("/") and not path.text.endswith("/"):
        return PathText(archive.text + Path(path.text).name, archive.pattern + Path(path.pattern).name)
    return archive


def shown(file: Path, folder: Path) -> str:
    """A file's name in a message: from the project's folder, if it is in there."""
    return as_urls(str(file)).removeprefix(f"{folder}{os.sep}")


def _in_any_case(pattern: str) -> str:
    """`*.csv` also means ORDERS.CSV, as it does on Windows."""
    stem, extension = os.path.splitext(pattern)
    if not extension[1:].isalnum():
        return pattern
    return stem + "".join(f"[{mark.lower()}{mark.upper()}]" if mark.isalpha() else mark for mark in extension)


def as_file(path: Path) -> Path | None:
    """The path if a file is there. In a store it then knows the file's size and time, and need not ask again."""
    found = path.seen() if isinstance(path, RemotePath) else path
    return found if found and found.is_file() else None


def _refuse_url(path: str) -> None:
    if scheme := stores.scheme_of(path):
        hint = "Give the URL of its folder to a files connection, and name that as 'connection'."
        raise SqlpipeError(f"a dataset's path cannot be a {scheme}:// URL", hint=hint)


def _within_store(path: str) -> str:
    """Even one that starts with / starts at the connection's folder."""
    _refuse_url(path)
    return posixpath.normpath(path.lstrip("/"))


def _local(path: str) -> Path:
    _refuse_url(path)
    return Path(path).expanduser() if path.startswith("~/") else Path(path)
