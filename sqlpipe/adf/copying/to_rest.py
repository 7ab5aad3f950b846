"""A Copy into an API, as arrays of rows; or into a file of the folder that stands in for it."""

import gzip

from sqlpipe.adf.bindings import bound_as_files
from sqlpipe.adf.copying import to_files
from sqlpipe.adf.copying.source import Source
from sqlpipe.adf.services import rest
from sqlpipe.connections import streams
from sqlpipe.connections.rest.api import Rest
from sqlpipe.spec.tables import Table


def write(source: Source) -> dict[str, int]:
    store, context = source.copy.to, source.context
    if not isinstance(api := context.workspace.connections[bound_as_files(store.connection, context)], Rest):
        # Each run adds a file, as each would add a request.
        folder = rest.as_file(
            store, folder=store.url.strip().partition("?")[0], json_layout="arrayOfObjects", behavior="MergeFiles"
        )
        source.copy = source.copy.model_copy(update={"to": folder})
        return to_files.write(source)
    if not (selection := source.select(source.files, source.reader.engine())):
        return {"rowsCopied": 0}
    query = source.nested(source.in_duckdb(source.converted(selection)), selection)
    # What is sent cannot be taken back, so every row is read and converted first.
    count = query.session.create_as(rows := Table("_sqlpipe_sent"), query.select("to_json(q)::VARCHAR AS row").sql)
    request, sent = rest.request_of(store, api, "POST"), 0
    if store.packing:
        request = request._replace(headers=request.headers | {"Content-Encoding": "gzip"})
    with query.session.run(f"FROM {rows}") as batches:
        for batch in streams.rechunk(batches, store.batch_size):
            context.control.sleep(store.interval if sent else 0)
            body = f"[{','.join(batch['row'].to_pylist())}]".encode()
            one = request._replace(body=gzip.compress(body) if store.packing else body)
            answer = api.client.send(one, context.control, is_read=False, timeout=store.request_timeout)
            if answer.status >= 300:
                raise api.refusal(one, answer)
            sent += len(body)
    return {"rowsCopied": count, "dataWritten": sent}
