"""The least that the drivers need for a load, with columns that are known beforehand."""

import sys

COLUMNS = {
    "id": "bigint",
    "customer_id": "integer",
    "quantity": "integer",
    "amount": "decimal(12,2)",
    "rate": "decimal(8,4)",
    "status": "text",
    "email": "text",
    "note": "text",
    "born": "date",
    "created_at": "timestamp",
    "updated_at": "timestamp",
    "active": "boolean",
}


def typed_batches(file: str):
    import duckdb

    return duckdb.connect().sql(f"from read_csv('{file}', columns = {COLUMNS}, header = true)").to_arrow_reader(100_000)


def merge(url: str, file: str) -> None:
    import psycopg
    from pyarrow import BufferOutputStream, csv

    with psycopg.connect(url) as connection:
        connection.execute(f"create temp table stage as select {', '.join(COLUMNS)} from orders limit 0")
        with connection.cursor().copy("copy stage from stdin (format csv)") as copy:
            for batch in typed_batches(file):
                csv.write_csv(batch, text := BufferOutputStream(), csv.WriteOptions(include_header=False))
                copy.write(memoryview(text.getvalue()))
        connection.execute("analyze stage")
        connection.execute(
            "merge into orders t using stage s on t.id = s.id "
            f"when matched then update set {', '.join(f'{name} = s.{name}' for name in COLUMNS if name != 'id')} "
            f"when not matched then insert ({', '.join(COLUMNS)}) values ({', '.join(f's.{n}' for n in COLUMNS)})"
        )


def sync(url: str, *tables: str) -> None:
    import duckdb
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url) as source, source.cursor() as cursor, duckdb.connect("copy.duckdb") as database:
        database.execute("create schema if not exists raw; create table if not exists marks (name text, top timestamp)")
        marks = dict(database.execute("select name, max(top) from marks group by 1").fetchall())
        for table in tables:
            cursor.execute(f"select * from {table} where updated_at > '{marks.get(table, '-infinity')}'")
            if rows := cursor.fetch_arrow_table():
                database.register("rows", rows)
                database.execute(
                    f"begin; create table if not exists raw.{table} ({', '.join(map(' '.join, COLUMNS.items()))});"
                    f"insert into raw.{table} from rows; insert into marks select '{table}', max(updated_at) from rows;"
                    "commit"
                )


if __name__ == "__main__":
    {"merge": merge, "sync": sync}[sys.argv[1]](*sys.argv[2:])
