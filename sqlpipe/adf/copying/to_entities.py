"""A Copy into an Azure table, or into the table of a database that stands in for one."""

from sqlpipe.adf import databases
from sqlpipe.adf.bindings import database_of
from sqlpipe.adf.copying import to_table
from sqlpipe.adf.copying.source import Source
from sqlpipe.adf.services import entities
from sqlpipe.adf.stores import Store
from sqlpipe.connections.session import Query
from sqlpipe.load.destination import Destination
from sqlpipe.load.tables import table_destination
from sqlpipe.load.watermark import WholeQuery
from sqlpipe.load.write import destination_of, load
from sqlpipe.spec.tables import Columns, find_column, pick_columns
from sqlpipe.spec.writes import Write
from sqlpipe.sql.values import string

_KEY = ("PartitionKey", "RowKey")
_NOT_WRITTEN = ("partitionkey", "rowkey", "timestamp")


def write(source: Source) -> dict[str, int]:
    store, reader, context = source.copy.to, source.reader, source.context
    replaces = store.insert_type == "replace"
    destination: Destination
    if dataset := entities.dataset_of(store, context, insert_type="replace" if replaces else "merge_values"):
        destination, sink = destination_of(reader, dataset), None
    else:
        session = reader.session(database_of(store.connection, context))
        destination = table_destination(session, session.find(store.table_in(session.database)))
        sink = destination.columns()
        if sink and not (store.row_key or all(find_column(sink, name) for name in _KEY)):
            return to_table.write(source)
    if not (selection := source.select(source.files, reader.engine())):
        return {"rowsCopied": 0}
    query = _keyed(source.in_duckdb(source.converted(selection, sink)), store)
    if sink:
        there = Query(destination.session, f"SELECT * FROM {destination.relation}")
        query = _over(query, databases.in_duckdb(there, reader, query.session), sink, replaces=replaces)
    how = Write.parse({"mode": "merge", "unique_key": _KEY, "schema_change": "append_new_columns"})
    return {"rowsCopied": load(lambda *_: WholeQuery(query), destination, how, context.load_id).rows_read}


def _keyed(query: Query, store: Store) -> Query:
    """A column that is merely called PartitionKey or RowKey is not taken for the key: the sink must name it."""
    columns = query.columns()
    partition, row = (
        pick_columns(columns, (name,), role)[0].sql if name else default
        for name, role, default in (
            (store.partition_key, "partition key", string(store.default_partition)),
            (store.row_key, "row key", "uuid()"),
        )
    )
    keys = [f"CAST({sql} AS VARCHAR) AS {name}" for sql, name in zip((partition, row), _KEY, strict=True)]
    return query.select(", ".join([*keys, *(each.sql for each in columns if each.name.lower() not in _NOT_WRITTEN)]))


def _over(query: Query, there: Query, sink: Columns, *, replaces: bool) -> Query:
    """Whole rows, as the service would leave them: a merge keeps what a row has no value for."""
    columns, fields = query.columns(), []
    for old in (each for each in sink if not each.has_default or find_column(columns, each.name)):
        new = find_column(columns, old.name)
        values = [f"CAST({f's.{new.sql}' if new else 'NULL'} AS {old.type})", *[f"t.{old.sql}"] * (not replaces)]
        fields.append(f"coalesce({', '.join(values)}) AS {old.sql}")
    fields += [f"s.{each.sql}" for each in columns if not find_column(sink, each.name)]
    keys = pick_columns(sink, _KEY, "key")
    match = " AND ".join(f"s.{each.sql} = CAST(t.{each.sql} AS VARCHAR)" for each in keys)
    return Query(query.session, f"SELECT {', '.join(fields)} FROM ({query.sql}) s LEFT JOIN ({there.sql}) t ON {match}")
