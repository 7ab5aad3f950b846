"""Models on a local cluster with two executor processes, which reads and writes the files."""

import os
import signal
from functools import partial

import spark_server

from benchmarks import environments
from benchmarks.environments import PROGRAMS, product
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import cached, digest, fetch, remove, scaled, write
from benchmarks.targets import FLAT, LARGE, within

ROWS = "select id, kind, amount * 2 as amount, upper(name) as name from {} where id % 10 <> 0"


@cached
def events(folder, rows):
    fields = "range as id, range % 8 as kind, (range % 9973)::decimal(10, 2) as amount, md5(range::text) as name"
    fetch(f"copy (select {fields} from range({rows})) to '{folder}' (format parquet, row_groups_per_file 8, overwrite)")


@workload(3)
def spark(folder):
    programs, port, settings = product("spark"), spark_server.free_port(), {"spark.sql.shuffle.partitions": 4}
    server = spark_server.start_spark(folder, port, "local-cluster[2,1,2048]", settings)
    url, lake = f"sc://127.0.0.1:{port}", folder / "lake"
    write(folder / "profiles.yml", f"bench: {{outputs: {{dev: {{type: spark, url: '{url}'}}}}}}")
    write(folder / "models/in.yml", "datasets: {events: {path: '{{ source }}/', parameters: [source]}}")
    config = "{{ config(materialized='external', location='lake/', partition_by='kind') }}"
    write(folder / "models/out.sql", config + ROWS.format("{{ dataset('events') }}"))
    columns = {"id": "bigint", "kind": "bigint", "amount": "decimal(18, 2)", "name": "text"}
    written = partial(digest, f"read_parquet('{lake}/kind=*/*.parquet')", columns=columns)

    def ours(name, rows, **options):
        command = [programs / "sqlpipe", "build", "--vars", f"{{source: '{events(rows)}'}}"]
        return Contender(name, command, folder, partial(remove, lake), written, **options)

    small, large = scaled(2_000_000), scaled(20_000_000)
    script = [programs / "python", PROGRAMS / "spark_floor.py", url, events(large), ROWS.format("events"), lake]
    try:
        run(*ours("warming up", small).command, cwd=folder)
        environments.versions["Spark"] = next(spark_server.HOME.glob("lib/*/*/pyspark-*")).stem.partition("-")[2]
        floor = Contender("PySpark", script, folder, partial(remove, lake), written)
        yield Row(
            f"A model from Parquet to Parquet, {large:,} rows", ours("sqlpipe", large), floor, targets=[LARGE], runs=1
        )
        yield Row(
            "sqlpipe's own processor time for it",
            ours("sqlpipe", large, counts_cpu=True),
            ours("a tenth of the rows", small, counts_cpu=True),
            targets=[within(1.25), FLAT],
            runs=1,
            expect=digest(f"({ROWS.format(repr(f'{events(large)}/*.parquet'))})", columns=columns),
        )
    finally:
        os.killpg(server, signal.SIGKILL)
