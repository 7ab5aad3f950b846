"""A Hive script on DuckDB that sorts a web log into months."""

import sys
from functools import partial

from benchmarks.environments import SQLPIPE
from benchmarks.harness import Contender, Row, workload
from benchmarks.inputs import digest, fetch, remove, scaled, write
from benchmarks.targets import within

COLUMNS = "seen date, verb string, url string, port int, agent string, status int, bytes bigint"
SCRIPT = f"""
CREATE EXTERNAL TABLE IF NOT EXISTS log ({COLUMNS}) ROW FORMAT DELIMITED FIELDS TERMINATED BY ' ' LOCATION '/log';
CREATE EXTERNAL TABLE IF NOT EXISTS months ({COLUMNS}) PARTITIONED BY (year int, month int)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION '/months';
INSERT OVERWRITE TABLE months PARTITION (year, month) SELECT *, year(seen), month(seen) FROM log;
"""


@workload(3)
def hive_logs(folder):
    rows, months = scaled(2_000_000), folder / "months"
    write(folder / "profiles.yml", "p: {connections: {lake: {type: files}}, outputs: {dev: {type: duckdb}}}")
    write(folder / "pipelines/sort.yml", "activities: [{name: sort, hive: {storage: lake, script: sort.hql}}]")
    write(folder / "sort.hql", SCRIPT)
    (folder / "log").mkdir()
    fields = "date '2023-01-01' + (i % 700)::int, 'GET', '/post/' || i, 80, 'Mozilla/5.0+(Windows+NT+6.3)', 200, i * 7"
    fetch(f"copy (select {fields} from range({rows}) t(i)) to '{folder}/log/a' (header false, delimiter ' ')")
    read = f"read_csv('log/a', delim=' ', auto_detect=false, columns={dict(map(str.split, COLUMNS.split(',')))})"
    copy = f"copy (select *, year(seen) as year, month(seen) as month from {read}) to 'months'"
    copy += " (format csv, header false, partition_by (year, month))"
    written = partial(digest, f"read_csv('{months}/year=*/*/*', header=false)")

    def contender(name, *command):
        return Contender(name, list(command), folder, partial(remove, months), written)

    yield Row(
        f"A log of {rows:,} lines into 23 months",
        contender("sqlpipe", SQLPIPE, "run", "sort"),
        contender("DuckDB's `COPY`", sys.executable, "-c", f"import duckdb; duckdb.sql({copy!r})"),
        targets=[within(1.3)],
        runs=3,
    )
