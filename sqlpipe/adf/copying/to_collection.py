"""A Copy into a MongoDB collection, or into the table of a database that stands in for one."""

from sqlpipe.adf.copying import to_table
from sqlpipe.adf.copying.source import Source
from sqlpipe.adf.services import entities
from sqlpipe.load.watermark import WholeQuery
from sqlpipe.load.write import destination_of, load
from sqlpipe.spec.tables import find_column
from sqlpipe.spec.writes import Write


def write(source: Source) -> dict[str, int]:
    """An upsert replaces the document that has the row's `_id`, and a row with none is added."""
    copy, reader, context = source.copy, source.reader, source.context
    if (dataset := entities.dataset_of(copy.to, context, insert_type="replace")) is None:
        return to_table.write(source)
    if not (selection := source.select(source.files, reader.engine())):
        return {"rowsCopied": 0}
    query = source.converted(selection)
    times = [each.sql for each in query.columns() if each.type.startswith("TIMESTAMP") and not source.mapped.exact]
    if times:
        cut = ", ".join(f"date_trunc('millisecond', {time}) AS {time}" for time in times)
        query = source.in_duckdb(query).select(f"* REPLACE ({cut})")
    query = source.nested(query, selection)
    key = ("_id",) if copy.unique_key and find_column(query.columns(), "_id") else ()
    how = Write.parse({"mode": "merge" if key else "append", "unique_key": key, "null_keys_match": False})
    counts = load(lambda *_: WholeQuery(query), destination_of(reader, dataset), how, context.load_id)
    return {"rowsCopied": counts.rows_read}
