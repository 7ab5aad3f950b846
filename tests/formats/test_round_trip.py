"""Whatever is written is read back the same, in every format."""

import datetime as dt
import tempfile
from pathlib import Path

import duckdb
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import sqlpipe

TRICKY = ["", " ", "00501", "1.10", "=1+1", "NULL", "null", "#N/A", "2024-01-02 00:00:00", "<r>a</r>", "_x0041_"]
TRICKY += ["a\r\nb", '":1.0,', "123456789012345696", "true"]
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12) | st.sampled_from(TRICKY)
MOMENTS = st.datetimes(dt.datetime(1678, 1, 1), dt.datetime(2261, 1, 1))
MOMENTS |= MOMENTS.map(lambda moment: moment.replace(microsecond=0))
VALUES = {
    "VARCHAR": TEXT,
    "BOOLEAN": st.booleans(),
    "UTINYINT": st.integers(0, 255),
    "BIGINT": st.integers(-(2**63), 2**63 - 1),
    "UBIGINT": st.integers(0, 2**64 - 1),
    "HUGEINT": st.integers(-(10**38) + 1, 10**38 - 1),
    "DECIMAL(12,2)": st.decimals(-(10**9), 10**9, places=2),
    "DECIMAL(15,14)": st.decimals(-1, 1, places=14),
    "DECIMAL(38,10)": st.decimals(-(10**17), 10**17, places=10),
    "DOUBLE": st.floats(),
    "FLOAT": st.floats(width=32),
    "DATE": st.dates(),
    "TIME": st.times() | st.times().map(lambda time: time.replace(microsecond=0)),
    "TIMESTAMP": MOMENTS,
    "TIMESTAMPTZ": MOMENTS.map(lambda moment: f"{moment}+00"),
    "INTERVAL": st.integers(0, 10**9).map(lambda number: f"{number % 14} months {number} milliseconds"),
    "UUID": st.uuids(),
    "BLOB": st.binary(max_size=6),
    "JSON": st.sampled_from(['{"a":[1,2.5,"x"]}', "[]", '"text"', "12"]),
    "VARCHAR[]": st.lists(st.none() | TEXT, max_size=3),
    "STRUCT(n DECIMAL(30,2), d DATE[])": st.fixed_dictionaries(
        {"n": st.decimals(0, 10**20, places=2), "d": st.lists(st.dates(), max_size=2)}
    ),
    "MAP(INTEGER, VARCHAR)": st.sampled_from(["{}", "{1=a, -2=NULL}"]),
}
ROWS = st.lists(st.tuples(*(st.none() | each for each in VALUES.values())), min_size=1, max_size=12)
PATHS = ["a.json", "a.jsonl", "a.jsonl.gz", "a.json.zst", "a.parquet", "a.xlsx", "a.orc", "a.avro"]
DATASETS = {path: f"path: {path}" for path in PATHS} | {
    "delta": "path: a/, format: delta",
    "partitioned": "path: a/, partition_by: [c0, c6, c11]",
}


@pytest.mark.parametrize("name", DATASETS)
@settings(max_examples=5, phases=[Phase.generate])
@given(rows=ROWS)
def test_rows_and_types_survive(name, rows):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.duckdb")
        with duckdb.connect(file) as database:
            fields = ", ".join(f"c{index} {kind}" for index, kind in enumerate(VALUES))
            database.execute(f"CREATE TABLE written (id INTEGER, {fields})")
            marks = ", ".join(f"CAST(? AS {kind})" for kind in ("INTEGER", *VALUES))
            database.executemany(f"INSERT INTO written VALUES ({marks})", [(n, *row) for n, row in enumerate(rows)])
        Path(folder, "profiles.yml").write_text("shop: {outputs: {dev: {type: duckdb}}}")
        Path(folder, "models").mkdir()
        Path(folder, "models/files.yml").write_text(f"datasets: {{saved: {{{DATASETS[name]}}}}}")
        with sqlpipe.Project(folder) as project:
            for pair in (("rows.duckdb#written", "saved"), ("saved", "rows.duckdb#back")):
                assert (run := project.copy(*pair)).succeeded, run.error
        with duckdb.connect(file) as database:
            assert database.execute("DESCRIBE back").fetchall() == database.execute("DESCRIBE written").fetchall()
            for index, kind in enumerate(VALUES):
                pairs = f"SELECT w.c{index} AS w, b.c{index} AS b FROM written w FULL JOIN back b USING (id)"
                changed = f"SELECT w::VARCHAR, b::VARCHAR FROM ({pairs}) WHERE w IS DISTINCT FROM b"
                assert (kind, database.execute(changed).fetchall()) == (kind, [])
