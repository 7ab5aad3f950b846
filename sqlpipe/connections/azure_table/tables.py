"""The tables of a storage account."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError, ResourceExistsError, ResourceNotFoundError
from azure.core.paging import ItemPaged
from azure.data.tables import TableClient, TableEntity, TableServiceClient, UpdateMode

from sqlpipe.connections import streams
from sqlpipe.connections.azure_clients import azure_failures
from sqlpipe.connections.azure_table import filters
from sqlpipe.connections.azure_table.entities import Entity, Rows, Spool, spelled
from sqlpipe.connections.azure_table.filters import KEY
from sqlpipe.connections.azure_table.settings import AzureTableSettings
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.services import Since, WritableService
from sqlpipe.connections.session import Query
from sqlpipe.connections.stores import threads
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.once import once
from sqlpipe.spec.writes import Write

T = TypeVar("T")
R = TypeVar("R")
Batch = list[Entity]
STATE_TABLE = "sqlpipestate"
"""A table's name can have no underscore."""
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]{2,62}")
_PAGE, _BATCH_ENTITIES, _STATE_PIECE = 1000, 100, 30_000
_BATCH_BYTES = 2**20
"""A transaction may send 4 MB, and JSON may spell a character of two bytes in six."""


class AzureTable(WritableService):
    Settings = AzureTableSettings
    settings: AzureTableSettings
    options = ("filter", "insert_type")
    key = KEY

    @property
    def address(self) -> str:
        return f"azure_table:{self.settings.origin}"

    @once
    def _service(self) -> TableServiceClient:
        settings = self.settings
        self.secrets.add(
            [settings.account_key, settings.sas_token, re.findall("sig=([^&]+)", settings.sas_token or "")]
        )
        # Each write that is sent can be repeated.
        methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
        options: dict[str, Any] = settings.client_options | {"retry_on_methods": methods}
        return TableServiceClient(settings.origin, credential=settings.credential(), **options)

    def close(self) -> None:
        if service := vars(self).pop("_service", None):
            service.close()

    def _each(
        self, table: str | None, work: Callable[[TableClient, T], R], items: Iterable[T], control: Control
    ) -> list[R]:
        """Side by side, on threads that a stop does not wait for."""
        if not _NAME.fullmatch(table or ""):
            hint = "Use 3 to 63 letters and digits, with a letter first."
            raise SqlpipeError(f"'{table}' cannot be the name of an Azure table", hint=hint)
        with control.as_current(), azure_failures(f"{self.name}:{table}"):
            client = self._service.get_table_client(table or "")
            return threads.each(partial(work, client), items, self.settings.concurrency)

    def _call(self, table: str | None, work: Callable[[TableClient], R], control: Control) -> R:
        return self._each(table, lambda client, _: work(client), [None], control)[0]

    def probe(self, control: Control) -> str:
        return f"{len(self.tables(control))} tables at {self.settings.origin}"

    def tables(self, control: Control) -> list[str]:
        with control.as_current(), azure_failures(self.name):
            (found,) = threads.each(list, [self._service.list_tables()], 1)
        return sorted(table.name for table in found if table.name != STATE_TABLE)

    def exists(self, dataset: Dataset, control: Control) -> bool:
        return self._call(dataset.table, _has_rows, control) is not None

    def has_rows(self, dataset: Dataset, control: Control) -> bool:
        return bool(self._call(dataset.table, _has_rows, control))

    def fetch(self, dataset: Dataset, engine: DuckDBSession, since: Since | None) -> Query | None:
        """`select` is not sent: names ignore case here, and the service answers a misspelt one with nulls."""
        wanted = filters.both(filters.written(dataset.filter), filters.at_least(since))
        return self._fetch(dataset.table, engine, wanted, dataset.sample)

    def _fetch(
        self, table: str | None, engine: DuckDBSession, wanted: str, most: int | None = None, **options: Any
    ) -> Query | None:
        spool = Spool(engine.scratch_file())

        def read(client: TableClient) -> None:
            # A page may be empty and still not the last.
            for page in _query(client, wanted, results_per_page=min(most or _PAGE, _PAGE), **options).by_page():
                Control.current().check()
                spool.add(page)
                if most is not None and spool.count >= max(most, 1):
                    return

        self._call(table, read, engine.control)
        return spool.rows(engine)

    def write(self, dataset: Dataset, rows: Query, write: Write) -> int:
        if write.unique_key and {name.lower() for name in write.unique_key} != {name.lower() for name in KEY}:
            raise SqlpipeError(
                f"the key of {dataset.label} is PartitionKey and RowKey",
                hint="Leave 'unique_key' out, and say 'mode: merge'.",
            )
        staged, control = Rows(rows, dataset.label), rows.session.control
        if (has_rows := self._call(dataset.table, _has_rows, control)) is None:
            self._call(dataset.table, _create, control)
        if has_rows and write.mode == "append":
            self._in_batches(dataset.table, _refuse_known, staged.entities(), control)
        how = "replace" if write.mode == "replace" else dataset.insert_type
        compares = bool(has_rows) and write.mode == "merge"
        count = self._in_batches(dataset.table, partial(_send, how, staged.names, compares), staged.entities(), control)
        if has_rows and write.mode == "replace":
            self.keep_only(dataset, staged.query)
        return count

    def keep_only(self, dataset: Dataset, keys: Query) -> int:
        engine = keys.session
        assert isinstance(engine, DuckDBSession)
        if (there := self._fetch(dataset.table, engine, "", select=list(KEY))) is None:
            return 0
        kept = keys.select(", ".join(f"CAST({name} AS VARCHAR)" for name in KEY))
        with engine.run(f"{there.select(', '.join(KEY)).sql} EXCEPT {kept.sql} ORDER BY ALL") as batches:
            gone = (
                Entity(dict(zip(KEY, row, strict=True)), 0) for batch in batches for row in streams.python_rows(batch)
            )
            return self._in_batches(dataset.table, _delete, gone, engine.control)

    def _in_batches(
        self, table: str | None, work: Callable[[TableClient, Batch], int], entities: Iterator[Entity], control: Control
    ) -> int:
        batches, count = _batches(entities), 0
        while some := list(islice(batches, 8 * self.settings.concurrency)):
            count += sum(self._each(table, work, some, control))
        return count

    def states(self, control: Control, table: str | None = None) -> dict[str, str]:
        def read(client: TableClient) -> list[TableEntity]:
            try:
                return list(_query(client, filters.written({"PartitionKey": table.lower()} if table else None)))
            except HttpResponseError as error:
                # A SAS for one table allows no other, and serves any load that needs no checkpoint.
                if error.status_code == 404 or (error.status_code == 403 and self.settings.sas_token):
                    return []
                raise

        return {
            entity["PartitionKey"]: "".join(entity[name] for name in sorted(entity) if name not in KEY)
            for entity in self._call(STATE_TABLE, read, control)
        }

    def save_state(self, table: str, state: str, control: Control) -> None:
        pieces = {f"state{at:07}": state[at : at + _STATE_PIECE] for at in range(0, len(state), _STATE_PIECE)}

        def save(client: TableClient) -> None:
            _create(client)
            client.upsert_entity({"PartitionKey": table.lower(), "RowKey": "state", **pieces}, UpdateMode.REPLACE)

        self._call(STATE_TABLE, save, control)


def _query(client: TableClient, wanted: str, **options: Any) -> ItemPaged[TableEntity]:
    return client.query_entities(wanted, **options) if wanted else client.list_entities(**options)


def _has_rows(client: TableClient) -> bool | None:
    """None if there is no such table."""
    try:
        return next(iter(client.list_entities(results_per_page=1)), None) is not None
    except ResourceNotFoundError:
        return None


def _create(client: TableClient) -> None:
    with suppress(ResourceExistsError):
        client.create_table()


def _batches(entities: Iterable[Entity]) -> Iterator[Batch]:
    """Each can be one transaction."""
    batch, size = Batch(), 0
    for entity in entities:
        is_full = len(batch) == _BATCH_ENTITIES or size + entity.size > _BATCH_BYTES
        if batch and (is_full or batch[0].properties["PartitionKey"] != entity.properties["PartitionKey"]):
            yield batch
            batch, size = [], 0
        batch.append(entity)
        size += entity.size
    if batch:
        yield batch


def _known(client: TableClient, batch: Batch) -> dict[str, TableEntity]:
    """By RowKey, those of the batch that the table has."""
    keys = {entity.properties["RowKey"] for entity in batch}
    first, last = (filters.literal(pick(keys, key=lambda key: key.encode("utf-16-be"))) for pick in (min, max))
    partition = filters.literal(batch[0].properties["PartitionKey"])
    found = client.query_entities(f"PartitionKey eq {partition} and RowKey ge {first} and RowKey le {last}")
    return {entity["RowKey"]: entity for entity in found if entity["RowKey"] in keys}


def _refuse_known(client: TableClient, batch: Batch) -> int:
    if known := next(iter(_known(client, batch).values()), None):
        where = f"({known['PartitionKey']!r}, {known['RowKey']!r})"
        raise SqlpipeError(
            f"{client.table_name} already has the entity {where}", hint="Say 'mode: merge' to change it."
        )
    return 0


def _send(how: str, names: list[str], compares: bool, client: TableClient, batch: Batch) -> int:
    known, operations = _known(client, batch) if compares else {}, list[Any]()
    merging, replacing = {"mode": UpdateMode.MERGE}, {"mode": UpdateMode.REPLACE}
    for new, _ in batch:
        if (old := known.get(new["RowKey"])) is None:
            operations.append(("upsert", new, replacing if how == "replace" else merging))
            continue
        # The service's merge passes over a null, and would leave yesterday's value in its place.
        stale = (old.keys() if how == "replace" else old.keys() & names if how == "merge" else set()) - new.keys()
        if stale:
            whole = {name: value for name, value in old.items() if name not in stale} | new
            unchanged = {"etag": old.metadata["etag"], "match_condition": MatchConditions.IfNotModified}
            operations.append(
                ("upsert", whole, replacing) if how == "replace" else ("update", whole, replacing | unchanged)
            )
        elif any(name not in old or spelled(old[name]) != spelled(value) for name, value in new.items()):
            operations.append(("upsert", new, merging))
    if operations:
        client.submit_transaction(operations)
    return len(operations)


def _delete(client: TableClient, batch: Batch) -> int:
    return len(client.submit_transaction([("delete", entity.properties) for entity in batch]))
