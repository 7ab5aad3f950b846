"""Each client library's own bulk path, with the columns known beforehand."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq


def write(pages, file):
    writer = None
    for rows in pages:
        table = pa.Table.from_pylist(rows)
        writer = writer or pq.ParquetWriter(file, table.schema)
        writer.write_table(table)
    writer.close()


def rest(url, file):
    import httpx

    def pages(page=1):
        with httpx.Client() as client:
            while rows := client.get(url, params={"page": page}).json()["data"]:
                yield rows
                page += 1

    write(pages(), file)


def table_read(connection_string, file):
    from azure.data.tables import TableClient

    with TableClient.from_connection_string(connection_string, "bench") as client:
        write(map(list, client.list_entities(results_per_page=1000).by_page()), file)


def table_write(connection_string, file):
    from azure.data.tables import TableServiceClient

    client = TableServiceClient.from_connection_string(connection_string).create_table_if_not_exists("bench")
    batches = ([("upsert", row) for row in batch.to_pylist()] for batch in pq.ParquetFile(file).iter_batches(100))
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(client.submit_transaction, batches))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
