"""An API and an Azure table on loopback, against httpx and Azure's own client."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import ROOT, SQLPIPE, Contender, compare, main, remove, scratch, write

sys.path.insert(0, str(ROOT / "tests"))
import azurite

RUNS = int(os.environ.get("SQLPIPE_BENCH_RUNS", 3))
FLOOR = [sys.executable, Path(__file__).with_name("services_floors.py")]


def record(number):
    return {
        "id": number,
        "subject": f"Ticket {number} about order {number * 7919 % 100_003}",
        "is_open": number % 3 == 0,
        "amount": number % 9973 / 4,
        "updated_at": f"2024-01-{number % 28 + 1:02}T10:{number % 60:02}:00Z",
        "customer": {"id": number % 1000, "name": f"Customer {number % 1000}"},
    }


@contextmanager
def api(pages, size, delay):
    # A few pages serve for all, so that this process, whose memory its children start with, stays small.
    bodies = [json.dumps({"data": [record(page * size + row) for row in range(size)]}).encode() for page in range(20)]

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            page = int(self.path.rpartition("=")[2])
            body = bodies[page % len(bodies)] if page <= pages else b'{"data": []}'
            time.sleep(delay)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def duckdb(folder, sql):
    command = [sys.executable, "-c", "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchall())", sql]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def profile(folder, connection):
    target = {"type": "duckdb", "connections": {"it": connection}}
    write(folder / "profiles.yml", json.dumps({"bench": {"outputs": {"dev": target}}}))


def into_parquet(folder):
    result = partial(duckdb, folder, "select count(*), sum(id), sum(amount * 4)::bigint from 'out.parquet'")
    return {"cwd": folder, "prepare": partial(remove, folder / "out.parquet"), "result": result}


def rest(pages, size, delay=0.0):
    with scratch() as folder, api(pages, size, delay) as url:
        profile(folder, {"type": "rest", "url": url})
        write(folder / "models/api.yml", "datasets: {tickets: {connection: it, path: /, records: data, paging: page}}")
        compare(
            f"{pages:,} pages of {size:,} records, each after {delay * 1000:g} ms, into Parquet",
            Contender(
                "httpx, a page at a time, and pyarrow", [*FLOOR, "rest", url, "out.parquet"], **into_parquet(folder)
            ),
            Contender("sqlpipe", [SQLPIPE, "copy", "tickets", "out.parquet"], **into_parquet(folder)),
            runs=RUNS,
            warm_up=False,
        )


def table(entities=10_000):
    from azure.data.tables import TableClient

    with scratch() as folder, azurite.running("table") as service:
        text = service.connection_string
        client = TableClient.from_connection_string(text, "bench")
        profile(folder, {"type": "azure_table", "connection_string": text})
        keys = "(range // 1000)::text as PartitionKey, format('{:08}', range) as RowKey"
        fields = "range::int as id, md5(RowKey) as subject, range / 4 as amount, to_timestamp(range) as updated_at"
        duckdb(folder, f"copy (select {keys}, {fields} from range({entities})) to 'in.parquet'")
        into_table = {"cwd": folder, "prepare": client.delete_table}
        into_table["result"] = lambda: sum(each["id"] for each in client.list_entities(select="id"))
        compare(
            f"{entities:,} entities into an Azure table",
            Contender("the SDK, 8 transactions at once", [*FLOOR, "table_write", text, "in.parquet"], **into_table),
            Contender("sqlpipe", [SQLPIPE, "copy", "in.parquet", "it:bench", "--mode", "merge"], **into_table),
            runs=RUNS,
            warm_up=False,
        )
        compare(
            f"{entities:,} entities into Parquet",
            Contender("the SDK and pyarrow", [*FLOOR, "table_read", text, "out.parquet"], **into_parquet(folder)),
            Contender("sqlpipe", [SQLPIPE, "copy", "it:bench", "out.parquet"], **into_parquet(folder)),
            runs=RUNS,
            warm_up=False,
        )


if __name__ == "__main__":
    main(
        {
            "rest": partial(rest, 1000, 1000),
            "rest-large": partial(rest, 3000, 1000),
            "rest-slow": partial(rest, 300, 100, 0.02),
            "table": table,
        }
    )
