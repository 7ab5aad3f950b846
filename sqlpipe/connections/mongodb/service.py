"""A MongoDB database, whose tables are collections."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import bson
import pymongo

from sqlpipe.connections import remote, streams
from sqlpipe.connections.mongodb import filters, reading
from sqlpipe.connections.mongodb.journal import NAME, Journal
from sqlpipe.connections.mongodb.line import Document, Line, MongoSettings
from sqlpipe.connections.mongodb.writing import Writer
from sqlpipe.connections.services import Since, WritableService
from sqlpipe.connections.session import Query
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError, unknown, unsupported
from sqlpipe.spec.tables import Column, pick_columns
from sqlpipe.spec.writes import Write

if TYPE_CHECKING:
    from sqlpipe.connections.duckdb import DuckDBSession

_BATCH_DOCUMENTS = 4096


class MongoDB(WritableService):
    Settings = MongoSettings
    settings: MongoSettings
    options = ("filter", "insert_type")
    key = ("_id",)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._client: pymongo.MongoClient[Document] | None = None
        self._journals: dict[str, Journal] = {}
        self._guard = threading.Lock()

    @property
    def address(self) -> str:
        return f"mongodb:{self.settings.server}/{self.settings.database_name}"

    def _line(self, control: Control) -> Line:
        with self._guard:
            try:
                self._client = self._client or self.settings.client()
            except (pymongo.errors.PyMongoError, ValueError, OSError) as error:
                raise SqlpipeError(f"connection '{self.name}': {self.settings.reason(error)}") from None
            return Line(self._client, self.settings, control)

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(TimeoutError):
                remote.apart(client.close).result(self.settings.connect_timeout)

    def probe(self, control: Control) -> str:
        line, count = self._line(control), len(self.tables(control))
        version = line.ask(lambda: line.database.command("buildInfo"))["version"]
        return f"MongoDB {version} at {self.address.partition(':')[2]}, with {count} collections"

    def tables(self, control: Control) -> list[str]:
        line = self._line(control)
        names = line.ask(lambda: line.database.list_collection_names(authorizedCollections=True))
        return sorted(name for name in names if not name.startswith(("system.", NAME)))

    def is_quiet(self, cursor: Column, control: Control) -> bool:
        """Each client makes its own ObjectIds, so they arrive in any order. Only a lone server has no transactions."""
        line = self._line(control)
        hello = line.ask(lambda: line.database.command("hello"))
        return cursor.type != "VARCHAR" and not hello.keys() & {"setName", "msg"}

    def exists(self, dataset: Dataset, control: Control) -> bool:
        return self._line(control).described(dataset.table or "") is not None

    def fetch(self, dataset: Dataset, engine: "DuckDBSession", since: Since | None) -> Query | None:
        return self.find(dataset, engine, since)

    def find(self, dataset: Dataset, engine: "DuckDBSession", since: Since | None, **options: Any) -> Query | None:
        """`options` are further arguments of the driver's `find`."""
        line, name = self._line(engine.control), dataset.table or ""
        conditions = [filters.document(dataset.filter)]
        if (described := line.described(name)) is None:
            # The server answers a misspelt name with no documents.
            raise unknown(f"collection of {self.settings.database_name}:", name, self.tables(engine.control))
        if since:
            conditions += filters.not_before(since, orders_text="collation" not in described.get("options", {}))
        if dataset.select and not any("." in field or field.startswith("$") for field in dataset.select):
            options["projection"] = dict.fromkeys(dataset.select, True)
        query = {"$and": conditions} if len(conditions) > 1 else conditions[0]
        options = {"limit": dataset.sample or 0, "batch_size": _BATCH_DOCUMENTS, "comment": line.tag} | options

        def attempt() -> Query | None:
            cursor: Any = line.database[name].find_raw_batches(query, **options)
            batches = iter(lambda: line.call(lambda: next(cursor, None)), None)
            with closing(reading.Spool(engine, dataset.label)) as spool, streams.ahead(batches) as ready:
                for batch in ready:
                    try:
                        spool.add(found := bson.decode_all(batch, reading.DECODING))
                    except bson.errors.BSONError as error:
                        raise SqlpipeError(f"{dataset.label} has a document that cannot be read: {error}") from None
                    engine.control.rows += len(found)
            return spool.query()

        return line.again(attempt)

    def has_rows(self, dataset: Dataset, control: Control) -> bool:
        line = self._line(control)
        return line.ask(lambda: line.database[dataset.table or ""].find_one({}, {"_id": True})) is not None

    def states(self, control: Control, table: str | None = None) -> dict[str, str]:
        line, query = self._line(control), {"state": {"$type": "string"}} | ({"_id": table} if table else {})
        return line.ask(lambda: {record["_id"]: record["state"] for record in line.database[NAME].find(query)})

    @contextmanager
    def lock(self, table: str, control: Control) -> Iterator[None]:
        journal = self._journals[table] = Journal(self._line(control), table)
        with journal.locked():
            try:
                yield
            finally:
                try:
                    journal.settle(self._line(Control(control.notice)))
                    journal.release()
                except SqlpipeError as error:
                    control.notice(f"any unfinished write to {table} stays until the next load: {error.message}")

    def save_state(self, table: str, state: str, control: Control) -> None:
        self._journals[table].commit(state)

    def publish(
        self, dataset: Dataset, rows: Query, write: Write, keys: Query | None, state: str | None
    ) -> tuple[int, int]:
        journal = self._journals[name := dataset.table or ""]
        existing = journal.line.described(name)
        if existing and (existing["type"] != "collection" or existing.get("options", {}).get("capped")):
            raise unsupported(f"writing to {dataset.label}, a view, time series or capped collection,")
        key = tuple(column.name for column in pick_columns(rows.columns(), write.unique_key, "unique_key"))
        if odd := [field for field in key if "." in field or field.startswith("$")]:
            raise SqlpipeError(f"MongoDB cannot search by the key '{odd[0]}'", hint="Rename it with 'mapping'.")
        writer, deleted = Writer(journal, key), 0
        if existing is None or write.mode == "replace":
            written = writer.rebuild(rows, existing, state)
        else:
            journal.begin(None, is_swap=False)
            written = writer.merge(rows, dataset.insert_type) if key else writer.append(rows)
            deleted = writer.keep_only(keys) if keys else 0
        journal.commit(state)
        return written, deleted
