"""An API and an Azure table on loopback, against httpx and Azure's own client."""

import json
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import azurite
from azure.data.tables import TableClient

from benchmarks.environments import PROGRAMS, PYTHON, SQLPIPE
from benchmarks.harness import Contender, Row, workload
from benchmarks.inputs import digest, fetch, remove, scaled, write
from benchmarks.targets import LARGE, within

FLOOR = [PYTHON, PROGRAMS / "services_floors.py"]
COLUMNS = {"id": "bigint", "subject": "text", "amount": "double", "updated_at": "timestamptz"}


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
    # A few pages serve for all, so that the server takes little of the time.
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


def profile(folder, connection):
    target = {"type": "duckdb", "connections": {"it": connection}}
    write(folder / "profiles.yml", json.dumps({"bench": {"outputs": {"dev": target}}}))


def into_parquet(folder):
    return folder, partial(remove, folder / "out.parquet"), partial(digest, f"'{folder}/out.parquet'", columns=COLUMNS)


@workload(5, "rest_slow", pages=150, size=100, delay=0.02, target=within(1))
@workload(5, "rest", pages=1000, size=1000, delay=0, target=LARGE)
def rest(folder, pages, size, delay, target):
    with api(pages := scaled(pages), size, delay) as url:
        profile(folder, {"type": "rest", "url": url})
        write(folder / "models/api.yml", "datasets: {tickets: {connection: it, path: /, records: data, paging: page}}")
        yield Row(
            f"{pages:,} pages of {size:,} records into Parquet" + f", each after {delay * 1000:g} ms" * bool(delay),
            Contender("sqlpipe", [SQLPIPE, "copy", "tickets", "out.parquet"], *into_parquet(folder)),
            Contender("httpx", [*FLOOR, "rest", url, "out.parquet"], *into_parquet(folder)),
            targets=[target],
            runs=1,
        )


@workload(5)
def azure_table(folder):
    count = scaled(10_000, 100)
    with azurite.running("table") as service:
        text = service.connection_string
        client = TableClient.from_connection_string(text, "bench")
        profile(folder, {"type": "azure_table", "connection_string": text})
        keys = "(range // 1000)::text as PartitionKey, format('{:08}', range) as RowKey"
        fields = "range::int as id, md5(RowKey) as subject, range / 4 as amount, to_timestamp(range) as updated_at"
        fetch(f"copy (select {keys}, {fields} from range({count})) to '{folder}/in.parquet'")
        around = (
            folder,
            client.delete_table,
            lambda: [[it[name] for name in COLUMNS] for it in client.list_entities()],
        )
        yield Row(
            f"{count:,} entities into Azurite",
            Contender("sqlpipe", [SQLPIPE, "copy", "in.parquet", "it:bench", "--mode", "merge"], *around),
            Contender("Azure's SDK", [*FLOOR, "table_write", text, "in.parquet"], *around),
            targets=[LARGE],
            runs=1,
        )
        yield Row(
            "Those into Parquet",
            Contender("sqlpipe", [SQLPIPE, "copy", "it:bench", "out.parquet"], *into_parquet(folder)),
            Contender("Azure's SDK", [*FLOOR, "table_read", text, "out.parquet"], *into_parquet(folder)),
            targets=[LARGE],
            runs=3,
        )
