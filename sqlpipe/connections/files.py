"""A folder of files."""

import glob
import os
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from sqlpipe.connections import formats
from sqlpipe.connections.base import Connection
from sqlpipe.spec.base import Spec, Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.expressions import PathText

OWN_FOLDER = "_sqlpipe"
"""Beside a dataset's files: its checkpoint, lock and unpublished files."""
_ESCAPE = re.compile(r"\[([*?[])\]")


class FilesSettings(Spec):
    path: Text = "."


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
        return f"files:{self.settings.path}"

    @cached_property
    def root(self) -> Path:
        return self.folder / _local(self.settings.path)

    def probe(self, control: Control) -> str:
        return f"folder {self.root}{'' if self.root.is_dir() else ' (not made yet)'}"

    def locate(self, path: PathText) -> Path:
        """The absolute path. That of a named connection may not lead out of its folder."""
        full = Path(os.path.normpath(self.root / _local(path.text)))
        if self.name and not full.is_relative_to(os.path.normpath(self.root)):
            raise SqlpipeError(f"the path '{path.text}' leads out of the folder of connection '{self.name}'")
        return full

    def relative(self, file: Path) -> str:
        return os.path.relpath(file, self.root)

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
        pattern = os.path.normpath(Path(glob.escape(str(self.root))) / _local(path.pattern))
        if path.text.endswith("/"):
            pattern += f"/**/*{formats.of(self.identified(dataset)).extension}"
        elif not path.is_glob or full.is_file():
            return Matches([full] if full.is_file() else [], glob.escape(str(full)))
        pattern = _in_any_case(pattern)
        # A glob passes over hidden files by itself. `~$` marks the lock file of a document that is open in Office.
        found = map(Path, sorted(glob.glob(pattern, recursive=True)))
        kept = (file for file in found if OWN_FOLDER not in file.parts and not file.name.startswith("~$"))
        return Matches([file for file in kept if file.is_file()], pattern)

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
            is_folder = full.is_dir() and not dataset.path.text.endswith("/")
            raise SqlpipeError(f"no file matches {full}", hint="End the path with / to read a folder." * is_folder)
        return matches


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
    return str(file).removeprefix(f"{folder}{os.sep}")


def _in_any_case(pattern: str) -> str:
    """`*.csv` also means ORDERS.CSV, as it does on Windows."""
    stem, extension = os.path.splitext(pattern)
    if not extension[1:].isalnum():
        return pattern
    return stem + "".join(f"[{mark.lower()}{mark.upper()}]" if mark.isalpha() else mark for mark in extension)


def _local(path: str) -> Path:
    scheme, is_url, _ = path.partition("://")
    if is_url:
        raise unsupported(f"a path on {scheme}://")
    return Path(path).expanduser() if path.startswith("~/") else Path(path)
