"""Rebuilds a collection, or adds to it, merges into it and deletes from it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import bson
import pyarrow as pa
import pyarrow.parquet as pq
from pymongo import IndexModel, InsertOne, ReplaceOne, UpdateOne
from pymongo.collection import Collection

from sqlpipe.connections import streams
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.mongodb import documents
from sqlpipe.connections.mongodb.documents import BATCH_ROWS, as_id, is_same, plain
from sqlpipe.connections.mongodb.journal import Journal
from sqlpipe.connections.mongodb.line import Document
from sqlpipe.connections.session import Query
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql.values import string

Key = tuple[str, ...]
_CLAUSES = 200


class Writer:
    def __init__(self, journal: Journal, key: Key) -> None:
        self._journal, self._line, self._key = journal, journal.line, key
        self._collection, self._tag = journal.collection, journal.line.tag

    def rebuild(self, rows: Query, existing: Document | None, state: str | None) -> int:
        """The stage has the collection's rules and indexes from the start, so a row that breaks one changes nothing."""
        line, stage, count = self._line, self._journal.stage, 0

        def prepare() -> None:
            line.database.command("create", stage.name, **(existing or {}).get("options", {}))
            indexes = [dict(each) for each in self._collection.list_indexes() if each["name"] != "_id_"]
            if indexes := [index for index in indexes if not index.get("clustered")]:
                line.database.command("createIndexes", stage.name, indexes=indexes)

        line.call(prepare)
        with streams.ahead(documents.batches(rows)) as batches:
            for batch in batches:
                self._insert(stage, batch)
                count += len(batch)
        self._index(stage)
        self._journal.begin(state, is_swap=True)
        line.call(lambda: stage.rename(self._collection.name, dropTarget=True, comment=self._tag))
        return count

    def _insert(self, collection: Collection[Document], batch: list[Document]) -> None:
        self._line.call(lambda: collection.insert_many(batch, comment=self._tag))

    def _index(self, collection: Collection[Document]) -> None:
        """Without one, each batch of a merge would scan the collection."""

        def index() -> None:
            starts = (next(iter(each["key"])) for each in collection.list_indexes())
            if not any(start in self._key for start in starts):
                collection.create_indexes([IndexModel(list(self._key), name=f"_sqlpipe_key_{self._key[0]}")])

        if self._key:
            self._line.ask(index)

    def append(self, rows: Query) -> int:
        count = 0
        with streams.ahead(documents.batches(rows)) as batches:
            for batch in batches:
                self._note_additions(batch)
                self._insert(self._collection, batch)
                count += len(batch)
        return count

    def _note_additions(self, batch: list[Document]) -> None:
        """An id that is taken is refused here, or undoing its insert would delete the document that has it."""
        if given := [document["_id"] for document in batch if "_id" in document]:
            taken = self._find({"_id": {"$in": given}}, {"_id": True})
            if taken:
                hint = "Merge by it, with 'unique_key: _id'."
                raise SqlpipeError(f"{self._collection.name} already has the _id {taken[0]['_id']}", hint=hint)
        ids = [
            document["_id"] if "_id" in document else document.setdefault("_id", bson.ObjectId()) for document in batch
        ]
        self._journal.note([{"added": ids}])

    def _find(self, query: Document, fields: Document | None = None) -> list[Document]:
        return self._line.ask(lambda: list(self._collection.find(query, fields, comment=self._tag)))

    def _key_of(self, document: Document) -> tuple[Any, ...]:
        return tuple(plain(document.get(field)) for field in self._key)

    def _sharing_keys(self, batch: list[Document]) -> Iterator[Document]:
        """These and perhaps others, since a collation may take two keys for one."""

        def forms(part: list[Document], field: str) -> Document:
            values = [document.get(field) for document in part]
            others = (str(each) if isinstance(each, bson.ObjectId) else as_id(each) for each in values)
            return {"$in": values + [other for other, value in zip(others, values, strict=True) if other is not value]}

        if len(self._key) == 1:
            yield from self._find({self._key[0]: forms(batch, self._key[0])})
            return
        for start in range(0, len(batch), _CLAUSES):
            clauses = [{field: forms([each], field) for field in self._key} for each in batch[start : start + _CLAUSES]]
            yield from self._find({"$or": clauses})

    def merge(self, rows: Query, insert_type: str) -> int:
        self._index(self._collection)
        with streams.ahead(documents.batches(rows)) as batches:
            return sum(self._merge(batch, insert_type) for batch in batches)

    def _merge(self, batch: list[Document], insert_type: str) -> int:
        known: dict[tuple[Any, ...], dict[Any, Document]] = defaultdict(dict)
        for old in self._sharing_keys(batch):
            known[self._key_of(old)][plain(old["_id"])] = old
        added, entries, writes, keeps_fields = [], [], list[Any](), insert_type != "replace"
        if insert_type == "merge_values":
            batch = [{name: value for name, value in each.items() if value is not None} for each in batch]
        for document in batch:
            if not (matches := known.get(self._key_of(document))):
                added.append(document)
            for old in (matches or {}).values():
                fields = document if keeps_fields else dict.fromkeys(old) | document
                if new := _changed(old, fields):
                    entries.append({"old": old, "new": new})
                    writes.append(_update(old, new, None if keeps_fields else document))
        if entries:
            self._journal.note(entries)
        if added:
            self._note_additions(added)
        if writes := writes + [InsertOne(document) for document in added]:
            self._line.call(lambda: self._collection.bulk_write(writes, comment=self._tag))
        return len(writes)

    def keep_only(self, keys: Query) -> int:
        """The two sets of keys meet in the engine, which can spill."""
        engine = keys.session
        assert isinstance(engine, DuckDBSession)
        cursor = self._collection.find({}, dict.fromkeys(self._key, True), comment=self._tag)
        there = self._spooled(iter(lambda: self._line.call(lambda: list(islice(cursor, BATCH_ROWS))), []), engine)
        wanted, count = self._spooled(documents.batches(keys), engine), 0
        with engine.run(f"SELECT t.id FROM {there} AS t ANTI JOIN {wanted} AS s USING (key)") as gone:
            for table in streams.rechunk(gone, BATCH_ROWS):
                codec = self._collection.codec_options
                count += self._delete([bson.decode(each, codec)["_id"] for each in table[0].to_pylist()])
        return count

    def _spooled(self, batches: Iterable[list[Document]], engine: DuckDBSession) -> str:
        file, codec = engine.scratch_file(), self._collection.codec_options
        with pq.ParquetWriter(file, pa.schema({"key": pa.string(), "id": pa.binary()})) as writer:
            for batch in batches:
                keys = [repr(self._key_of(document)) for document in batch]
                ids = [bson.encode({"_id": document.get("_id")}, codec_options=codec) for document in batch]
                writer.write_table(pa.table([keys, ids], schema=writer.schema))
        return f"read_parquet({string(str(file))})"

    def _delete(self, ids: list[Any]) -> int:
        if doomed := self._find(among := {"_id": {"$in": ids}}):
            self._journal.note([{"old": old} for old in doomed])
        return self._line.call(lambda: self._collection.delete_many(among, comment=self._tag)).deleted_count


def _changed(old: Document, fields: Document) -> Document:
    """A missing field is as good as a null one. A document keeps its `_id` for life."""
    return {name: value for name, value in fields.items() if name != "_id" and not is_same(old.get(name), value)}


def _update(old: Document, new: Document, whole: Document | None) -> Any:
    is_it = {"_id": {"$eq": old["_id"]}}
    if whole is None and not any("." in name or name.startswith("$") for name in new):
        return UpdateOne(is_it, {"$set": new})
    merged = old | new
    return ReplaceOne(is_it, {"_id": old["_id"]} | {name: merged.get(name) for name in whole or merged})
