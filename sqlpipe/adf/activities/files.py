"""GetMetadata, Validation and Delete."""

import base64
import csv
import datetime as dt
import hashlib
import io
import re
from collections.abc import Iterable
from typing import Any

from pydantic import NonNegativeInt

from sqlpipe.adf import databases, reading
from sqlpipe.adf.files import Place, is_own, wildcard
from sqlpipe.adf.scope import guid
from sqlpipe.adf.services import entities
from sqlpipe.adf.stores import RECORDS, Store, StoreField
from sqlpipe.connections import moving
from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Seconds, Spec, Text, Texts
from sqlpipe.spec.errors import SqlpipeError, unknown
from sqlpipe.spec.tables import Columns
from sqlpipe.sql import types

_FIELDS = (
    "exists",
    "itemName",
    "itemType",
    "size",
    "created",
    "lastModified",
    "contentMD5",
    "columnCount",
    "structure",
    "childItems",
)
_TYPES = {
    "BOOLEAN": "Boolean",
    "SMALLINT": "Int16",
    "INTEGER": "Int32",
    "BIGINT": "Int64",
    "FLOAT": "Single",
    "DOUBLE": "Double",
}
_TYPES |= {"BLOB": "Byte[]", "UUID": "Guid", types.TIMESTAMPTZ: "DateTimeOffset"}


def _exists(store: Store, context: Context) -> bool:
    if store.format:
        place = Place.of(store, context)
        return place.path.is_dir() or (place.path.is_file() and place.is_in_time(place.path))
    with context.reader() as reader:
        return entities.exists(store, reader, context)


def _children(place: Place) -> list[dict[str, str]]:
    """A filter on time leaves folders out."""
    is_timed = place.store.modified_after or place.store.modified_before
    entries = (entry for entry in sorted(place.path.iterdir()) if not is_own(entry.name))
    kept = (entry for entry in entries if not is_timed or (entry.is_file() and place.is_in_time(entry)))
    return [{"name": entry.name, "type": "Folder" if entry.is_dir() else "File"} for entry in kept]


class GetMetadata(Action):
    """Tells of a file, folder or table."""

    outputs = None

    of: StoreField
    """The dataset to look at."""
    fields: Texts = ()
    """ADF's `fieldList`."""

    def run(self, context: Context) -> dict[str, Any]:
        by_name = {name.lower(): name for name in _FIELDS}
        if stray := [name for name in self.fields if name.lower() not in by_name]:
            raise unknown("field", stray[0], _FIELDS)
        fields = [by_name[name.lower()] for name in self.fields]
        if "childItems" in fields and re.search(r"[*?]", self.of.file):
            # Alone among a dataset's uses, this one takes a wildcard in its file's name.
            folder = self.model_copy(update={"of": self.of.model_copy(update={"file": ""})})
            found, is_wanted = folder.run(context), wildcard(self.of.file).fullmatch
            if "childItems" in found:
                found["childItems"] = [each for each in found["childItems"] if is_wanted(each["name"])]
            return found
        if _exists(self.of, context):
            return {name: self._field(name, context) for name in fields}
        if "exists" in fields:
            return {"exists": False}
        self._columns(context)
        raise SqlpipeError("the dataset does not exist", hint="Ask for the field 'exists', to test for that.")

    def _field(self, name: str, context: Context) -> Any:
        match name:
            case "exists":
                return True
            case "columnCount":
                return len(self._columns(context))
            case "structure":
                return self._structure(context)
        if not self.of.format:
            raise SqlpipeError(f"a table has no '{name}'")
        place = Place.of(self.of, context)
        path, is_folder = place.path, place.path.is_dir()
        if name in (("size", "contentMD5") if is_folder else ("childItems",)):
            raise SqlpipeError(f"{path} is a {'folder' if is_folder else 'file'}, and has no '{name}'")
        match name:
            case "childItems":
                return _children(place)
            case "contentMD5":
                with path.open("rb") as content:
                    return base64.b64encode(hashlib.file_digest(content, "md5").digest()).decode()
            case "created" | "lastModified":
                return f"{dt.datetime.fromtimestamp(path.stat().st_mtime, dt.UTC):%Y-%m-%dT%H:%M:%SZ}"
        return {"itemName": path.name, "itemType": "Folder" if is_folder else "File", "size": path.stat().st_size}[name]

    def _columns(self, context: Context) -> Columns:
        with context.reader() as reader:
            if self.of.dialect in RECORDS:
                found = entities.rows(self.of, reader, context)
                return found.columns() if found else ()
            if not self.of.format:
                return databases.rows(self.of, reader, context).columns()
            place = Place.of(self.of, context)
            query = reading.rows(place, reader.engine(), place.require()[:1])
            return query.columns() if query else ()

    def _structure(self, context: Context) -> list[dict[str, str]]:
        families = {"number": "Decimal", "time": "DateTime"}
        return [
            {"name": column.name, "type": _TYPES.get(column.type) or families.get(types.family(column.type), "String")}
            for column in self._columns(context)
        ]


class WaitFor(Action):
    """ADF's Validation: waits until a dataset exists."""

    shorthand, outputs = "of", None

    of: StoreField
    """The dataset to wait for."""
    poll: Seconds = 10
    """The pause between looks."""
    min_size: NonNegativeInt = 0
    """Wait until it has this many bytes."""
    has_children: bool | None = None
    """Wait until the folder has items; or, with `false`, none."""

    def run(self, context: Context) -> dict[str, bool]:
        if not self._is_ready(context):
            wanted = Place.of(self.of, context).path if self.of.format else f"the table {self.of.table}"
            context.control.notice(f"waiting for {wanted}")
            is_local = self.of.format and not Place.of(self.of, context).home.store
            with context.workspace.connections.idle():
                while not self._is_ready(context):
                    context.control.sleep(min(max(self.poll, 0.01), 1) if is_local else max(self.poll, 0.01))
        return {"exists": True}

    def _is_ready(self, context: Context) -> bool:
        if not _exists(self.of, context):
            return False
        if not self.of.format:
            return True
        place = Place.of(self.of, context)
        if place.path.is_dir():
            return self.has_children in (None, bool(_children(place)))
        return place.path.stat().st_size >= self.min_size


class Log(Spec):
    """Where an activity writes a CSV file of what it did."""

    connection: Text
    """The linked service."""
    folder: Text = ""
    """The folder."""

    def write(self, header: Iterable[str], rows: Iterable[Iterable[Any]], context: Context) -> str:
        place = Place.of(Store(connection=self.connection), context)
        file = place.locate(self.folder, guid(context.run.run_id, context.path), "log.csv")
        file.parent.mkdir(parents=True, exist_ok=True)
        csv.writer(text := io.StringIO()).writerows([header, *rows])
        file.write_bytes(text.getvalue().encode())
        return place.home.relative(file.parent) + "/"


class Delete(Action):
    """Deletes files or a folder."""

    shorthand, outputs = "of", None

    of: StoreField
    """The dataset whose files go."""
    log: Log | None = None
    """Where to list what went."""

    def run(self, context: Context) -> dict[str, Any]:
        store = self.of
        if not store.format:
            raise SqlpipeError("Delete is for files, and this dataset is a table")
        place = Place.of(store, context)
        files, is_one_file = place.files(), place.is_one_file
        moving.remove(files)
        filters = (
            store.wildcard_file,
            store.wildcard_folder,
            store.prefix,
            store.file_list,
            store.modified_after,
            store.modified_before,
        )
        if store.recursive and not is_one_file and not any(filters):
            moving.remove_empty(place.path, keep=place.locate())
        context.result.rows = len(files)
        deleted = ((place.home.relative(file), "File", "Deleted", "") for file in files)
        logged = (
            {"logPath": self.log.write(("Name", "Category", "Status", "Error"), deleted, context)} if self.log else {}
        )
        return {"filesDeleted": len(files), **logged}
