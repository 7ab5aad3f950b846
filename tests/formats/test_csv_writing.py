"""What sqlpipe writes as delimited text, it reads back exactly."""

import datetime as dt
import tempfile
from pathlib import Path

import duckdb
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import sqlpipe

TRICKY = [
    "",
    " ",
    " a ",
    "007",
    "1.5",
    "NA",
    "\\N",
    "a\r\nb",
    "\r",
    "\n",
    '"',
    "'",
    "\\",
    '" ',
    ",",
    ";",
    "\t",
    "Total",
]
TEXT = st.sampled_from(TRICKY) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
VALUES = {
    "VARCHAR": TEXT,
    "BOOLEAN": st.booleans(),
    "HUGEINT": st.integers(-(2**127) + 1, 2**127 - 1),
    "DECIMAL(9,3)": st.decimals(-9999, 9999, places=3),
    "DECIMAL(38,38)": st.decimals(0, "0.9", places=20),
    "DOUBLE": st.floats(),
    "FLOAT": st.floats(width=32),
    "DATE": st.dates().map(str) | st.sampled_from(["infinity", "0044-03-15 (BC)", "12345-01-01"]),
    "TIME": st.times(),
    "TIMESTAMP": st.datetimes(),
    "TIMESTAMP_NS": st.integers(0, 10**9 - 1).map("2024-01-02 03:04:05.{:09}".format),
    "TIMESTAMPTZ": st.datetimes(dt.datetime(1900, 1, 1)).map("{}+00".format),
    "INTERVAL": st.timedeltas(dt.timedelta(-99), dt.timedelta(99)),
    "BLOB": st.binary(max_size=4),
    "VARCHAR[]": st.lists(st.none() | TEXT, max_size=3),
}
KINDS = st.lists(st.sampled_from([*VALUES, "VARCHAR", "VARCHAR"]), min_size=1, max_size=4) | st.just(list(VALUES))
TABLES = KINDS.flatmap(
    lambda kinds: st.tuples(
        st.just(kinds), st.lists(st.tuples(*(st.none() | VALUES[kind] for kind in kinds)), max_size=6)
    )
)
LAYOUTS = [
    ("a.csv", {}),
    ("a.tsv.gz", {"header": False}),
    ("a.csv.zst", {"delimiter": ";", "decimal": ",", "newline": "crlf", "encoding": "utf-16"}),
    ("a.csv.zip", {"quote": "'", "escape": "\\", "null_values": "NA", "quote_all": True}),
    ("a/", {"format": "csv", "delimiter": "pipe", "null_values": "\\N", "encoding": "utf-8-sig"}),
]


@pytest.mark.parametrize(("path", "layout"), LAYOUTS)
@settings(max_examples=10, phases=[Phase.explicit, Phase.generate])
@given(table=TABLES)
@example(table=(["VARCHAR"], [(None,), *((text,) for text in TRICKY), (None,)]))
@example(table=(["VARCHAR", "DECIMAL(9,3)"], [(None, None), ("", "1.234"), (" ", None), (None, None)]))
def test_rows_and_types_survive(path, layout, table):
    kinds, rows = table
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.duckdb")
        with duckdb.connect(file) as database:
            fields = ", ".join(f'" c,{index}" {kind}' for index, kind in enumerate(kinds))
            database.execute(f"CREATE TABLE written ({fields})")
            for row in rows:
                database.execute(f"INSERT INTO written VALUES ({', '.join(f'?::{kind}' for kind in kinds)})", row)
        with sqlpipe.Project(folder) as project:
            assert (run := project.copy("rows.duckdb#written", path, write=layout)).succeeded, run.error
            assert (run := project.copy(path, "rows.duckdb#back", read=layout)).succeeded, run.error
        with duckdb.connect(file) as database:
            for sql in ("DESCRIBE {}", "SELECT COLUMNS(*)::VARCHAR FROM {}"):
                assert database.sql(sql.format("back")).fetchall() == database.sql(sql.format("written")).fetchall()


def test_settings_shape_what_is_written(shop):
    source = {"query": "select 'Zoë' a, 1.5 b, date '2024-04-03' c, timestamp '2024-04-03 10:00' d, null::int e"}
    layout = {"delimiter": ";", "decimal": ",", "date_format": "%d.%m.%Y", "timestamp_format": "%d.%m.%Y %H:%M"}
    to = {"path": "out.csv", "encoding": "cp1252", "newline": "crlf", "null_values": "NULL", **layout}
    for _ in range(2):
        shop.copy(source, to, mode="append")
    row = b"Zo\xeb;1,5;03.04.2024;03.04.2024 10:00;NULL\r\n"
    assert (shop.folder / "out.csv").read_bytes() == b"a;b;c;d;e\r\n" + row * 2


@pytest.mark.parametrize(
    ("setting", "words"), [({"encoding": "ascii"}, "ascii cannot hold 'ë'"), ({"skip": 1}, "'skip' is for reading")]
)
def test_what_cannot_be_written_is_refused(shop, setting, words):
    step = shop.copy({"query": "select 'Zoë' a"}, {"path": "out.csv", **setting}, mode="replace", ok=False)
    assert words in step.error
    assert not (shop.folder / "out.csv").exists()


def test_a_merge_keeps_empty_text_and_rows_of_nulls(shop):
    to, values = {"path": "out.csv"}, "select * from (values {}) t(id, name)"
    shop.copy({"query": values.format("(1, ''), (2, null), (3, ' x '), (null, null)")}, to, unique_key="id")
    shop.copy({"query": values.format("(4, '007')")}, to, unique_key="id")
    assert sorted((shop.folder / "out.csv").read_text().splitlines()) == [
        ",",
        '1,""',
        "2,",
        "3, x ",
        "4,007",
        "id,name",
    ]
