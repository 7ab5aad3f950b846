"""Each vendor's client at its fastest, with the types known beforehand and no checks. Usage: FLOOR URL FILE"""

import sys
from urllib.parse import urlsplit

# It loads only if it comes before the system's OpenSSL does.
if sys.argv[1:2] == ["mysql_read"]:
    import _mysql_connector  # noqa: F401

import pyarrow as pa
import pyarrow.parquet as pq

MYSQL = (
    "id bigint, customer_id bigint, quantity int, amount decimal(12,2), rate double, status varchar(20), "
    "email varchar(99), note text, created_at datetime(6), updated_at datetime(6), active boolean"
)
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("id", "customer_id"), pa.int64()),
        "quantity": pa.int32(),
        "amount": pa.decimal128(12, 2),
        "rate": pa.float64(),
        **dict.fromkeys(("status", "email", "note"), pa.string()),
        **dict.fromkeys(("created_at", "updated_at"), pa.timestamp("us")),
        "active": pa.bool_(),
    }
)


def _mysql(url):
    import mysql.connector

    parts = urlsplit(url)
    sign_in = {"user": parts.username, "password": parts.password, "database": parts.path[1:]}
    return mysql.connector.connect(host=parts.hostname, port=parts.port, allow_local_infile=True, **sign_in)


def mysql_read(url, file):
    connection = _mysql(url)
    connection.cmd_query("select * from orders", raw=True)
    with pq.ParquetWriter(file, SCHEMA) as writer:
        while connection.unread_result and (rows := connection.get_rows(4096, raw=True)[0]):
            texts = [pa.array(values, pa.binary()).cast(pa.string()) for values in zip(*rows, strict=True)]
            writer.write_table(pa.table(texts, SCHEMA.names).cast(SCHEMA))


def mysql_write(url, file, table="orders", then="do 0"):
    import duckdb

    duckdb.execute(f"copy (select * replace (active::int as active) from '{file}') to 'rows.csv' (nullstr '\\N')")
    connection = _mysql(url)
    connection.cmd_query(f"create table {table} ({MYSQL})")
    connection.cmd_query(
        f"load data local infile 'rows.csv' into table {table} fields terminated by ',' ignore 1 lines"
    )
    connection.cmd_query(then)
    connection.commit()


def mysql_merge(url, file):
    assignments = ", ".join(f"{name} = values({name})" for name in SCHEMA.names)
    mysql_write(url, file, "stage", f"insert into orders select * from stage on duplicate key update {assignments}")


def _collection(url):
    import pymongo

    return pymongo.MongoClient(url).get_database().orders


def _documents(file):
    for batch in pq.ParquetFile(file).iter_batches(5000):
        yield batch.to_pylist()


def mongodb_read(url, file):
    import bson

    with pq.ParquetWriter(file, schema := SCHEMA.set(3, pa.field("amount", pa.float64()))) as writer:
        for batch in _collection(url).find_raw_batches(batch_size=16384):
            writer.write_table(pa.Table.from_pylist(bson.decode_all(batch), schema))


def mongodb_read_arrow(url, file):
    from pymongoarrow.api import find_arrow_all

    pq.write_table(find_arrow_all(_collection(url), {}, projection={"_id": False}), file)


def mongodb_write(url, file):
    collection = _collection(url)
    for documents in _documents(file):
        collection.insert_many(documents, ordered=False)


def mongodb_merge(url, file):
    from pymongo import UpdateOne

    collection = _collection(url)
    for documents in _documents(file):
        collection.bulk_write(
            [UpdateOne({"id": each["id"]}, {"$set": each}, True) for each in documents], ordered=False
        )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
