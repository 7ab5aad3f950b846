"""An Azure Table or MongoDB dataset: on the service, or on a database that stands in for it."""

from collections.abc import Iterable

from sqlpipe.adf import databases
from sqlpipe.adf.bindings import bound_as_database, database_of
from sqlpipe.adf.services import collections, odata
from sqlpipe.adf.stores import MONGODB, Store
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query
from sqlpipe.runner.context import Context
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.tables import find_column, quote


def dataset_of(store: Store, context: Context, **more: object) -> Dataset | None:
    """None if a database stands in."""
    name = bound_as_database(store.connection, context)
    is_real = context.workspace.connections.service(name)
    return Dataset.parse({"connection": str(name), "table": store.table, **more}) if is_real else None


def exists(store: Store, reader: Reader, context: Context) -> bool:
    if (dataset := dataset_of(store, context)) and (service := reader.connections.service(dataset.connection)):
        return service.exists(dataset, reader.control)
    session = reader.session(database_of(store.connection, context))
    return session.kind(session.find(store.table_in(session.database))) is not None


def rows(store: Store, reader: Reader, context: Context, wanted: Iterable[str] = ()) -> Query | None:
    """None if no entity says what the columns are. A property that is `wanted` and that none has is null."""
    if store.may_be_missing and not exists(store, reader, context):
        return None
    if (dataset := dataset_of(store, context, filter=store.filter)) and (fetch := reader.fetch(dataset)):
        if store.dialect == MONGODB:
            query = collections.found(fetch.service, dataset, store, reader)
        else:
            query = None if fetch.is_blank else fetch.rows()
        if query is None:
            return None
        absent = [name for name in dict.fromkeys(wanted) if not find_column(query.columns(), name)]
        return query.select(", ".join(["*", *(f"CAST(NULL AS VARCHAR) AS {quote(name)}" for name in absent)]))
    if store.dialect == MONGODB:
        return collections.standing_in(store, reader, context)
    query = databases.in_duckdb(databases.rows(store, reader, context), reader)
    columns = query.columns()
    keys = ", ".join(each.sql for name in ("PartitionKey", "RowKey") if (each := find_column(columns, name)))
    where = f"WHERE {odata.condition(store.filter, columns)}" if (store.filter or "").strip() and store.filter else ""
    return query.select(rest=where + f" ORDER BY {keys}" * bool(keys))
