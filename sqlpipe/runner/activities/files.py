"""Activities that look at, move and delete files, and look at tables."""

import datetime as dt
from itertools import count
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt

from sqlpipe.connections import moving
from sqlpipe.connections.files import OWN_FOLDER, Files
from sqlpipe.connections.stores.paths import StoreError
from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Seconds
from sqlpipe.spec.datasets import Dataset, DatasetField, OptionalDataset
from sqlpipe.spec.errors import SqlpipeError

_ABSENT: dict[str, Any] = {"exists": False, "name": None, "size": None, "modified": None, "children": [], "columns": []}


class GetMetadata(Action):
    """Tells whether a file, folder or table exists, and what it holds."""

    shorthand, outputs = "of", tuple(_ABSENT)

    of: DatasetField
    """The dataset to look at."""

    def run(self, context: Context) -> dict[str, Any]:
        found = self._describe(context)
        return found | {"columns": self._columns(context) if found["exists"] else []}

    def _describe(self, context: Context) -> dict[str, Any]:
        dataset = self.of
        if service := context.workspace.connections.service(dataset.connection):
            return _ABSENT | {"exists": service.exists(dataset, context.control), "name": dataset.table}
        if dataset.path is None:
            with context.reader() as reader:
                session = reader.session(reader.connections.database(dataset.connection))
                exists = not dataset.table or bool(session.kind(session.find(session.database.table(dataset.table))))
            return _ABSENT | {"exists": exists, "name": dataset.table}
        files = context.workspace.connections.files(dataset.connection)
        place, matches = files.locate(dataset.path), files.find(dataset).files
        is_folder = not dataset.path.is_glob and place.is_dir()
        entries = [
            _entry(files, file)
            for file in (sorted(place.iterdir()) if is_folder else matches)
            if file.name != OWN_FOLDER
        ]
        if not (entries or is_folder):
            return _ABSENT | {"name": place.name}
        return _ABSENT | {
            "exists": True,
            "name": place.name,
            "size": sum(entry["size"] for entry in entries),
            "modified": max((entry["modified"] for entry in entries), default=None),
            "children": entries if is_folder or dataset.path.is_glob else [],
        }

    def _columns(self, context: Context) -> list[dict[str, str]]:
        try:
            with context.reader() as reader:
                columns = reader.dataset(self.of).columns()
        except StoreError:
            raise
        except SqlpipeError:
            context.control.check()
            if self.of.path is None or context.workspace.connections.service(self.of.connection):
                raise
            # A file need not hold a table to exist.
            return []
        return [{"name": column.name, "type": column.type} for column in columns]


def _entry(files: Files, path: Path) -> dict[str, Any]:
    status, is_folder = path.stat(), path.is_dir()
    return {
        "name": path.name,
        "path": files.relative(path),
        "type": "folder" if is_folder else "file",
        "size": 0 if is_folder else status.st_size,
        "modified": dt.datetime.fromtimestamp(status.st_mtime, dt.UTC),
    }


class WaitFor(GetMetadata):
    """Waits until a dataset exists, and then gives its metadata. The activity's `timeout` limits the wait."""

    min_size: NonNegativeInt = 0
    """Wait until it has this many bytes."""
    poll: Seconds = 5
    """The pause between looks."""

    def run(self, context: Context) -> dict[str, Any]:
        with context.workspace.connections.idle():
            for attempt in count():
                found = self._describe(context)
                if found["exists"] and (self.of.path is None or found["size"] >= self.min_size):
                    break
                if not attempt:
                    context.control.notice(f"waiting for {self.of.label}")
                context.control.sleep(max(self.poll, 0.01))
        return super().run(context)


def _files_of(dataset: Dataset, context: Context) -> Files:
    if dataset.path is None:
        raise SqlpipeError(f"{dataset.label} is not a file", hint="For a table, use an 'sql' activity.")
    return context.workspace.connections.files(dataset.connection)


class Move(Action):
    """Moves files, and gives their new paths. One that is already at its `archive` is no error."""

    shorthand, outputs = "from", ("files",)

    source: DatasetField = Field(alias="from")
    """The dataset to move."""
    to: OptionalDataset = None
    """Where to: by default, the dataset's `archive`."""
    if_exists: Literal["fail", "replace", "overwrite", "skip"] = "fail"
    """What to do about a file that is already there."""

    def run(self, context: Context) -> dict[str, list[str]]:
        source, home = self.source, _files_of(self.source, context)
        if self.to is None and source.archive is None:
            raise SqlpipeError("'to' is required, because the dataset has no 'archive'")
        matches = home.require(source)
        if matches.is_archived:
            return {"files": []}
        there = _files_of(self.to or source, context)
        moves = self._plan(matches.files, home, there)
        taken = moving.present(moves.values())
        if self.if_exists == "fail" and taken:
            raise SqlpipeError(f"{min(taken)} already exists", hint="Set 'if_exists' to 'replace' or 'skip'.")
        moves = {file: place for file, place in moves.items() if not (self.if_exists == "skip" and place in taken)}
        moving.move(moves)
        return {"files": [there.relative(place) for place in moves.values()]}

    def _plan(self, files: list[Path], home: Files, there: Files) -> dict[Path, Path]:
        origin, path = self.source.path, self.to.path if self.to else self.source.archive
        assert origin is not None
        assert path is not None
        place = there.locate(path)
        if path.is_glob and not self.to:
            place = place.parent
        elif not (path.text.endswith("/") or place.is_dir()):
            if len(files) > 1 or path.is_glob:
                raise SqlpipeError(
                    f"{len(files)} files cannot all become '{path.text}'", hint="End it with / for a folder."
                )
            return {files[0]: place} if files[0] != place else {}
        base = home.locate(origin)
        while not base.is_dir() or not all(file.is_relative_to(base) for file in files):
            base = base.parent
        return {
            file: place / file.relative_to(base)
            for file in files
            if base.is_relative_to(place) or not file.is_relative_to(place)
        }


class Delete(Action):
    """Deletes the files at a dataset's path, never those in its archive. None there is no error."""

    shorthand, outputs = "of", ("files",)

    of: DatasetField
    """The dataset whose files go."""

    def run(self, context: Context) -> dict[str, list[str]]:
        home = _files_of(self.of, context)
        files, path = home.match(self.of).files, self.of.path
        if path and not path.text.endswith("/") and home.locate(path).is_dir():
            raise SqlpipeError(f"'{path.text}' is a folder", hint=f'Name the files in it, as in "{path.text}/*".')
        moving.remove(files)
        return {"files": [home.relative(file) for file in files]}
