"""Each file format, read and written by `sqlpipe copy`, against its library alone. The other side is always Parquet."""

from functools import cache, partial

from benchmarks.environments import PYTHON, SQLPIPE
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import cached, digest, fetch, remove, scaled, write
from benchmarks.targets import FLAT, LARGE

SMALL = 1000
ROWS = """
select range as id, 'customer ' || hash(range) % 50000 as name,
    (hash(range + 1) % 1000000 / 100)::decimal(12,2) as amount,
    date '2020-01-01' + (range % 1500)::int as day, range % 3 = 0 as paid, 'r' || range % 12 as region
from range({count})
"""
ARROW = "import pyarrow as pa, pyarrow.parquet as pq; "
DUCKDB = "import duckdb; duckdb.sql({!r})".format

# The path; the rows of a large write and of a large read, which take the library a second or more;
# a program that writes PATH from rows.parquet; and one that reads it back.
FORMATS = {
    "parquet": (
        "a.parquet",
        (8_000_000, 8_000_000),
        DUCKDB("copy (from 'rows.parquet') to 'PATH'"),
        DUCKDB("copy (from 'PATH') to 'back.parquet'"),
    ),
    "partitioned": (
        "a/",
        (8_000_000, 8_000_000),
        DUCKDB("copy (from 'rows.parquet') to 'PATH' (format parquet, partition_by region)"),
        DUCKDB("copy (from 'PATH*/*.parquet') to 'back.parquet'"),
    ),
    "jsonl": (
        "a.jsonl",
        (4_000_000, 1_000_000),
        DUCKDB("copy (from 'rows.parquet') to 'PATH' (format json)"),
        DUCKDB("copy (from 'PATH') to 'back.parquet'"),
    ),
    "json": (
        "a.json",
        (4_000_000, 1_000_000),
        DUCKDB("copy (from 'rows.parquet') to 'PATH' (array)"),
        DUCKDB("copy (from 'PATH') to 'back.parquet'"),
    ),
    "xlsx": (
        "a.xlsx",
        (30_000, 150_000),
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
        (8_000_000, 8_000_000),
        ARROW + "import deltalake; deltalake.write_deltalake('PATH', pq.read_table('rows.parquet'))",
        ARROW + "import deltalake; pq.write_table(deltalake.DeltaTable('PATH').to_pyarrow_table(), 'back.parquet')",
    ),
    "orc": (
        "a.orc",
        (5_000_000, 8_000_000),
        ARROW + "from pyarrow import orc; orc.write_table(pq.read_table('rows.parquet'), 'PATH', compression='snappy')",
        ARROW + "from pyarrow import orc; pq.write_table(orc.read_table('PATH'), 'back.parquet')",
    ),
    "avro": (
        "a.avro",
        (100_000, 200_000),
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
        (None, 200_000),
        ARROW + "rows = pq.read_table('rows.parquet').to_pylist()\n"
        "cells = (''.join(f'<{name}>{value}</{name}>' for name, value in row.items()) for row in rows)\n"
        "open('PATH', 'w').write('<rows>' + ''.join(f'<row>{each}</row>' for each in cells) + '</rows>')",
        ARROW + "from xml.etree import ElementTree\n"
        "rows = [{cell.tag: cell.text for cell in row} for row in ElementTree.parse('PATH').getroot()]\n"
        "pq.write_table(pa.Table.from_pylist(rows), 'back.parquet')",
    ),
}
SETTINGS = {"partitioned": "partition_by: region", "delta": "format: delta"}


TITLES = {
    "parquet": ("Parquet", "DuckDB"),
    "partitioned": ("Parquet in 12 partitions", "DuckDB"),
    "jsonl": ("JSON lines", "DuckDB"),
    "json": ("a JSON array", "DuckDB"),
    "xlsx": ("Excel", "xlsxwriter or fastexcel"),
    "delta": ("Delta", "deltalake"),
    "orc": ("ORC", "pyarrow"),
    "avro": ("Avro", "fastavro"),
    "xml": ("XML", "ElementTree"),
}
# Where DuckDB can see what was written, a check needs no copy of it.
IN_PLACE = {"parquet": "a.parquet", "partitioned": "a/*/*.parquet", "delta": "a/*.parquet", "jsonl": "a.jsonl"}
TYPES = {"id": "bigint", "name": "text", "amount": "decimal(12,2)", "day": "date", "paid": "boolean", "region": "text"}


@cached
def source(folder, rows):
    fetch(f"copy ({rows}) to '{folder}/rows.parquet'")


@cached
def written_by_library(folder, rows, program):
    (folder / "rows.parquet").symlink_to(source(rows) / "rows.parquet")
    run(PYTHON, "-c", program, cwd=folder)


def _project(folder, count, path, settings=""):
    write(folder / "models/out.yml", f"datasets: {{out: {{path: {path}, {settings}}}}}")
    write(folder / "profiles.yml", "bench: {outputs: {dev: {type: duckdb}}}")
    (folder / "rows.parquet").symlink_to(source(ROWS.format(count=count)) / "rows.parquet")
    return folder


def _writing(folder, name, count):
    path, _, writes, reads = FORMATS[name]
    _project(folder, count, path, SETTINGS.get(name, ""))

    def result():
        if name not in IN_PLACE:
            run(PYTHON, "-c", reads.replace("PATH", path), cwd=folder)
        return digest(f"'{folder / IN_PLACE.get(name, 'back.parquet')}'", columns=TYPES)

    clear = partial(remove, folder / path, folder / "_sqlpipe")
    ours = Contender("sqlpipe", [SQLPIPE, "copy", "rows.parquet", "out"], folder, clear, result)
    return ours, Contender(TITLES[name][1], [PYTHON, "-c", writes.replace("PATH", path)], folder, clear)


def _reading(folder, name, count):
    """What is read is the library's file, so that sqlpipe has no record of its types."""
    path, _, writes, reads = FORMATS[name]
    file = f"{written_by_library(ROWS.format(count=count), writes.replace('PATH', path))}/{path}"
    folder.mkdir()
    clear = partial(remove, folder / "back.parquet")
    result = partial(digest, f"'{folder}/back.parquet'", columns=TYPES)
    ours = Contender("sqlpipe", [SQLPIPE, "copy", file, "back.parquet"], folder, clear, result)
    return ours, Contender(TITLES[name][1], [PYTHON, "-c", reads.replace("PATH", file)], folder, clear)


@cache
def _true_digest(count):
    return digest(f"'{source(ROWS.format(count=count))}/rows.parquet'", columns=TYPES)


def both_ways(folder, kind):
    for verb, contenders, large in zip(("Write", "Read"), (_writing, _reading), FORMATS[kind][1], strict=True):
        for count, targets in ((scaled(large, 2 * SMALL), [LARGE]), (SMALL, [])) if large else ():
            ours, floor = contenders(folder / f"{verb}-{count}", kind, count)
            title = f"{verb} {TITLES[kind][0]}, {count:,} rows"
            yield Row(title, ours, floor, [], targets, runs=1, expect=_true_digest(count))


for each in FORMATS:
    workload(4, f"format_{each}", kind=each)(both_ways)


@workload(9)
def memory_files(folder):
    rows = 10 * scaled(2_000_000)
    totals, expected = "select count(*), sum(id) from '{}/{}'", [(rows, rows * (rows - 1) // 2)]
    homes = {count: _project(folder / str(count), count, "a.csv") for count in (rows, rows // 10)}
    for title, copy, written in (
        ("Parquet to CSV", ["rows.parquet", "out"], "a.csv"),
        ("CSV to Parquet", ["a.csv", "back.parquet"], "back.parquet"),
    ):
        ours, floor = (Contender(f"{n:,} rows", [SQLPIPE, "copy", *copy], home) for n, home in homes.items())
        ours.result = partial(fetch, totals.format(ours.cwd, written))
        yield Row(f"{title}, {rows:,} rows", ours, floor, [], [FLAT], runs=1, expect=expected, timed=False)
