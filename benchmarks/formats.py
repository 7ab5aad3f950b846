"""Each file format, read and written by `sqlpipe copy`, against its library alone. The other side is always Parquet.

python benchmarks/formats.py [FORMAT | memory]...
"""

import os
import sys
from functools import partial
from pathlib import Path

import duckdb
from harness import SQLPIPE, Contender, compare, main, once, remove, scratch

RUNS = int(os.environ.get("RUNS", "3"))
SMALL = 1000
ROWS = """
select range as id, 'customer ' || hash(range) % 50000 as name,
    (hash(range + 1) % 1000000 / 100)::decimal(12,2) as amount,
    date '2020-01-01' + (range % 1500)::int as day, range % 3 = 0 as paid, 'r' || range % 12 as region
from range({count})
"""
ARROW = "import pyarrow as pa, pyarrow.parquet as pq; "
DUCKDB = "import duckdb; duckdb.sql({!r})".format

# The path, the rows of a large file, a program that writes PATH from rows.parquet, and one that reads it back.
FORMATS = {
    "parquet": (
        "a.parquet",
        2_000_000,
        DUCKDB("copy (from 'rows.parquet') to 'PATH'"),
        DUCKDB("copy (from 'PATH') to 'back.parquet'"),
    ),
    "partitioned": (
        "a/",
        2_000_000,
        DUCKDB("copy (from 'rows.parquet') to 'PATH' (format parquet, partition_by region)"),
        DUCKDB("copy (from 'PATH*/*.parquet') to 'back.parquet'"),
    ),
    "jsonl": (
        "a.jsonl",
        1_000_000,
        DUCKDB("copy (from 'rows.parquet') to 'PATH' (format json)"),
        DUCKDB("copy (from 'PATH') to 'back.parquet'"),
    ),
    "json": (
        "a.json",
        1_000_000,
        DUCKDB("copy (from 'rows.parquet') to 'PATH' (array)"),
        DUCKDB("copy (from 'PATH') to 'back.parquet'"),
    ),
    "xlsx": (
        "a.xlsx",
        50_000,
        ARROW + "import xlsxwriter; t = pq.read_table('rows.parquet')\n"
        "b = xlsxwriter.Workbook('PATH', {'constant_memory': True, 'default_date_format': 'yyyy-mm-dd'})\n"
        "s = b.add_worksheet(); s.write_row(0, 0, t.column_names)\n"
        "for n, row in enumerate(zip(*t.to_pydict().values()), 1): s.write_row(n, 0, row)\n"
        "b.close()",
        ARROW + "import fastexcel; sheet = fastexcel.read_excel('PATH').load_sheet(0, schema_sample_rows=None)\n"
        "pq.write_table(pa.table(sheet.to_arrow()), 'back.parquet')",
    ),
    "delta": (
        "a/",
        2_000_000,
        ARROW + "import deltalake; deltalake.write_deltalake('PATH', pq.read_table('rows.parquet'))",
        ARROW + "import deltalake; pq.write_table(deltalake.DeltaTable('PATH').to_pyarrow_table(), 'back.parquet')",
    ),
    "orc": (
        "a.orc",
        2_000_000,
        ARROW + "from pyarrow import orc; orc.write_table(pq.read_table('rows.parquet'), 'PATH', compression='snappy')",
        ARROW + "from pyarrow import orc; pq.write_table(orc.read_table('PATH'), 'back.parquet')",
    ),
    "avro": (
        "a.avro",
        200_000,
        ARROW + "import fastavro; rows = pq.read_table('rows.parquet').to_pylist()\n"
        "amount = {'type': 'bytes', 'logicalType': 'decimal', 'precision': 12, 'scale': 2}\n"
        "kinds = ['long', 'string', amount, {'type': 'int', 'logicalType': 'date'}, 'boolean', 'string']\n"
        "fields = [{'name': name, 'type': ['null', kind]} for name, kind in zip(rows[0], kinds)]\n"
        "with open('PATH', 'wb') as out:\n"
        "    schema = {'type': 'record', 'name': 'r', 'fields': fields}\n"
        "    fastavro.writer(out, schema, rows, 'deflate', codec_compression_level=1)",
        ARROW + "import fastavro; rows = list(fastavro.reader(open('PATH', 'rb')))\n"
        "pq.write_table(pa.Table.from_pylist(rows), 'back.parquet')",
    ),
    "xml": (
        "a.xml",
        200_000,
        ARROW + "rows = pq.read_table('rows.parquet').to_pylist()\n"
        "cells = (''.join(f'<{name}>{value}</{name}>' for name, value in row.items()) for row in rows)\n"
        "open('PATH', 'w').write('<rows>' + ''.join(f'<row>{each}</row>' for each in cells) + '</rows>')",
        ARROW + "from xml.etree import ElementTree\n"
        "rows = [{cell.tag: cell.text for cell in row} for row in ElementTree.parse('PATH').getroot()]\n"
        "pq.write_table(pa.Table.from_pylist(rows), 'back.parquet')",
    ),
}
SETTINGS = {"partitioned": "partition_by: region", "delta": "format: delta"}


def prepare(folder: Path, name: str, count: int) -> None:
    duckdb.sql(f"copy ({ROWS.format(count=count)}) to '{folder}/rows.parquet'")
    (folder / "models").mkdir()
    (folder / "models/out.yml").write_text(f"datasets: {{out: {{path: {FORMATS[name][0]}, {SETTINGS.get(name, '')}}}}}")
    (folder / "profiles.yml").write_text("bench: {outputs: {dev: {type: duckdb}}}")


def measure(name: str) -> None:
    path, large, write, read = FORMATS[name]
    for count in (SMALL, large):
        with scratch() as folder:
            prepare(folder, name, count)
            alone = Contender("library alone", [sys.executable, "-c", write.replace("PATH", path)], folder)
            ours = Contender("sqlpipe copy", [SQLPIPE, "copy", "rows.parquet", "out"], folder)
            alone.prepare = ours.prepare = partial(remove, folder / path, folder / "_sqlpipe")
            if name != "xml":
                compare(f"write {name}, {count:,} rows", alone, ours, runs=RUNS, warm_up=count == SMALL)
            # What is read is the library's file, so that sqlpipe has no record of its types.
            once(alone)
            total = f"select count(*), sum(amount::decimal(12,2)) from '{folder}/back.parquet'"
            options = {"prepare": partial(remove, folder / "back.parquet"), "result": partial(fetch, total)}
            compare(
                f"read {name}, {count:,} rows",
                Contender("library alone", [sys.executable, "-c", read.replace("PATH", path)], folder, **options),
                Contender("sqlpipe copy", [SQLPIPE, "copy", path, "back.parquet"], folder, **options),
                runs=RUNS,
                warm_up=count == SMALL,
            )


def fetch(sql: str) -> object:
    return duckdb.sql(sql).fetchall()


def memory(*names: str) -> None:
    """Peak memory to write and then read each format that streams."""
    for name in names or ("parquet", "partitioned", "jsonl", "json", "delta", "orc", "avro"):
        for count in (2_000_000, 20_000_000):
            with scratch() as folder:
                prepare(folder, name, count)
                pairs = (("rows.parquet", "out"), ("out", "back.parquet"))
                peaks = [once(Contender(name, [SQLPIPE, "copy", *pair], folder)).peak_mb for pair in pairs]
                print(f"{name:<12} {count:>11,} rows: write {peaks[0]:5.0f} MB, read {peaks[1]:5.0f} MB")


if __name__ == "__main__":
    main({name: partial(measure, name) for name in FORMATS} | {"memory": memory})
