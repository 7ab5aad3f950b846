"""Delimited text as people save it. The small cases are in data/csv_cases.yml."""

import gzip
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest
import yaml

import sqlpipe
from sqlpipe.connections.formats import zip as archives
from sqlpipe.connections.formats.csv import plain, records, source
from sqlpipe.spec.errors import SqlpipeError

CASES = yaml.safe_load((Path(__file__).parent.parent / "data" / "csv_cases.yml").read_text())
TABLES = CASES["tables"] | {
    f"{group}: {name}": {"file": text, "table": CASES[group]["table"]}
    for group in ("same_as_clean", "same_dates")
    for name, text in CASES[group]["files"].items()
}
FILLER = "".join(f"{number},2024-01-02,x\n" for number in range(6000))


@pytest.fixture
def project(tmp_path):
    with sqlpipe.Project(tmp_path) as project:
        yield project


def table(project, path="rows.csv", **read):
    project.query(f"create or replace table t as from '{path}'", read=read)
    columns = project.query("select column_name || ' ' || column_type from (describe t)").column(0).to_pylist()
    rows = project.query("select coalesce(columns(*)::text, '~') from t").to_pydict().values()
    return ["|".join(columns), *map("|".join, zip(*rows, strict=True))]


def failure(project, path="rows.csv", **read):
    with pytest.raises(SqlpipeError) as caught:
        table(project, path, **read)
    return str(caught.value)


def save(project, text, name="rows.csv", encoding="utf-8"):
    (project.folder / name).write_bytes(text.encode(encoding) if isinstance(text, str) else text)


@pytest.mark.parametrize("name", TABLES)
def test_a_file_gives_its_table_and_so_does_its_description(project, monkeypatch, name):
    case = TABLES[name]
    save(project, case["file"], encoding=case.get("saved_as", "utf-8"))
    assert table(project, **case.get("read", {})) == case["table"]
    monkeypatch.setattr(plain, "is_candidate", lambda _: False)
    assert table(project, **case.get("read", {})) == case["table"]
    assert table(project, **project.describe("rows.csv", read=case.get("read")) | {"path": "rows.csv"}) == case["table"]


@pytest.mark.parametrize("name", CASES["errors"])
def test_a_bad_or_ambiguous_file_names_its_cause(project, name):
    case = CASES["errors"][name]
    save(project, case["file"], encoding=case.get("saved_as", "utf-8"))
    message = failure(project, **case.get("read", {}))
    assert [word for word in case["words"] if word not in message] == [], message


@pytest.fixture(params=["checked", "glanced at"])
def large(request, monkeypatch, project):
    """Saves a file with something deep inside it, which is too large to be parsed beforehand or is not."""
    if request.param == "glanced at":
        monkeypatch.setattr(source, "CHECKED_BYTES", 0)
    return lambda middle, end="": save(project, b"id,day,note\n" + FILLER.encode() + middle + (FILLER + end).encode())


DECLARED = {"columns": {"id": "bigint", "day": "date", "note": "text"}}


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        (b"1.5,2024-01-02 10:00,x\n", "id DECIMAL(18,1)|day TIMESTAMP|note VARCHAR"),
        (b"007,soon,x\n", "id VARCHAR|day VARCHAR|note VARCHAR"),
        (b"1,2024-01-02,x\r\n", "id BIGINT|day DATE|note VARCHAR"),
        (b"  \n1,2024-01-02,x\n", "id BIGINT|day DATE|note VARCHAR"),
    ],
)
def test_a_late_row_is_part_of_inference(project, large, row, columns):
    large(row)
    found = table(project)
    assert (found[0], len(found)) == (columns, 12_002)


@pytest.mark.parametrize("read", [{}, DECLARED], ids=["inferred", "declared"])
@pytest.mark.parametrize(
    ("row", "words"),
    [(b"1,2\n", "2 cells"), (b"1,2024-01-02,\xe9\n", "'encoding'"), (b"id,day,note\n", "repeats the header")],
)
def test_a_late_fault_names_its_line(project, large, read, row, words):
    large(row)
    message = failure(project, **read)
    assert "rows.csv:6002:" in message
    assert words in message


def test_a_late_value_fails_its_declared_type_with_its_line(project, large):
    large(b'1,2024-01-02,"two\nlines"\n2.5,2024-01-02,x\n')
    assert "rows.csv:6004: column \"id\": the value '2.5' is not a BIGINT" in failure(project, **DECLARED)


def test_late_line_endings_and_footers_are_found_in_a_declared_file(project, large):
    large(b"1,2024-01-02,x\r\n", " \n")
    assert len(table(project, **DECLARED)) == 12_002
    large(b"", "Total,,12000\n")
    assert "rows.csv:12002: this last row looks like a footer" in failure(project)


@pytest.mark.parametrize("count", [2, 9000])
def test_totals_with_no_label_are_a_footer(project, count):
    rows = "item,amount\n" + "a,1.50\n" * count
    save(project, f"{rows},{1.5 * count}\n")
    assert f"rows.csv:{count + 2}: this last row looks like a footer" in failure(project)
    save(project, f"{rows},2.50\n")
    assert table(project)[-1] == table(project, footer=0)[-1]


def test_a_declared_list_rounds_no_number(project):
    save(project, 'id,sizes\n1,"[10, 2.0]"\n')
    assert table(project, columns={"sizes": "int[]"})[1] == "1|[10, 2]"
    save(project, "id,sizes\n1,[1.7]\n")
    assert "'[1.7]' is not a INTEGER[]" in failure(project, columns={"sizes": "int[]"})


def test_a_late_day_settles_the_order(project):
    save(project, "id,day\n" + "1,03/04/2024\n" * 9000 + "2,04/13/2024\n")
    assert table(project)[1] == table(project, columns={"day": "date"})[1] == "1|2024-03-04"


def zipped(project, members, name="rows.zip"):
    with zipfile.ZipFile(project.folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, text in members.items():
            archive.writestr(member, text)


def test_compressed_files_read_as_plain_ones(project):
    text, expected = b"Title here\na;b\r\n1,5;x\n", ["a DECIMAL(18,1)|b VARCHAR", "1.5|x"]
    save(project, gzip.compress(text), "rows.csv.gz")
    save(project, pa.compress(text, "zstd", asbytes=True), "rows.csv.zst")
    zipped(project, {"in/rows.CSV": text, "__MACOSX/in/._rows.CSV": "junk", "in/.DS_Store": "junk"})
    assert [table(project, name) for name in ("rows.csv.gz", "rows.csv.zst", "rows.zip")] == [expected] * 3


@pytest.mark.parametrize("read", [{}, DECLARED], ids=["inferred", "declared"])
@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_a_cut_off_download_is_an_error(project, monkeypatch, codec, read):
    monkeypatch.setattr(source, "CHECKED_BYTES", 0)
    name, whole = f"rows.csv.{'gz' if codec == 'gzip' else 'zst'}", b"id,day,note\n" + FILLER.encode() * 40
    packed = pa.compress(whole, codec, asbytes=True)
    for size in (len(packed) * 9 // 10, len(packed) - 5):
        save(project, packed[:size], name)
        assert name in failure(project, name, **read)


def test_a_zip_holds_one_format_unless_one_is_named(project):
    zipped(project, {"b.csv": "a\n2\n", "a.csv": "a\n1\n", "more.json": '{"a": 3}'})
    assert "several formats" in failure(project, "rows.zip")
    assert table(project, "rows.zip", format="csv") == ["a BIGINT", "1", "2"]
    assert table(project, "rows.zip", format="json") == ["a BIGINT", "3"]
    zipped(project, {"a.csv": "a,b\n1,2\n3\n"})
    assert "rows.zip/a.csv:3:" in failure(project, "rows.zip")


def test_a_zip_member_lands_nowhere_by_its_name(project):
    zipped(project, {f"../../../..{project.folder}/escaped.csv": "a\n1\n", f"{project.folder}/absolute.csv": "a\n1\n"})
    assert table(project, "rows.zip") == ["a BIGINT", "1", "1"]
    assert [file.name for file in project.folder.glob("*.csv")] == []


def test_limits_are_refused(project, monkeypatch):
    save(project, ",".join(f"c{number}" for number in range(records.MAX_COLUMNS + 1)))
    assert "limit of 5000" in failure(project)
    save(project, "a,b\n1," + "x" * records.MAX_ROW_BYTES)
    assert "rows.csv:2: this row is longer than the limit of 8 MB" in failure(project)
    monkeypatch.setattr(archives, "FREE_BYTES", 1000)
    zipped(project, {"a.csv": "a\n" + "0" * 2**22})
    assert "expands past the limit" in failure(project, "rows.zip")


def test_seeds_and_catalogues_are_read_in_the_same_way(shop):
    shop.write("sqlpipe.yml", {"name": "shop", "seeds": {"shop": {"rates": {"+encoding": "cp1252", "+decimal": ","}}}})
    shop.write("seeds/rates.csv", "name;rate\r\nZoë;1,250\r\n".encode("cp1252"))
    shop.write("catalogue.csv", "\ufeffsep=;\rWhat to copy;\r;\r Name ;FILE;\rfirst ; seeds/rates.csv;\r;;\r".encode())
    rates = {"path": "{{ item.file }}", "encoding": "cp1252", "columns": {"rate": "text"}}
    shop.write("models/raw.yml", {"copies": [{"each": "catalogue.csv", "name": "{{ item.name }}", "from": rates}]})
    shop.build()
    assert shop.sql("select r.name, r.rate::text, f.rate from rates r, first f") == [("Zoë", "1.250", "1,250")]


def test_describe_prints_a_dataset_to_paste(shop):
    shop.write("My Orders [1].csv", "Orders to date\n\nZip;Paid;Day\n00501;1.234,50;31.01.2024\n")
    printed = shop.cli("describe", "My Orders [1].csv").out
    assert yaml.safe_load(printed)["datasets"]["my_orders_1"] == {
        "path": "My Orders [1].csv",
        "delimiter": ";",
        "skip": 2,
        "decimal": ",",
        "date_format": "%d.%m.%Y",
        "columns": {"Zip": "text", "Paid": "decimal(18,2)", "Day": "date"},
    }
    shop.write("models/pasted.yml", printed)
    with shop.api as project:
        assert project.query("from {{ dataset('my_orders_1') }}") == project.query("from 'My Orders [1].csv'")
    reply = shop.cli("describe", "My Orders [1].csv", "--read", "columns.Paid=text", "--json")
    assert reply.json["columns"]["Paid"] == "text"


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("select rows.a from 'rows.csv' where true", "1,5"),
        ('select r.a from "rows.csv" r', "1,5"),
        ("select y.a from range(1), 'rows.csv' as x join 'rows.csv' y using (a)", "1,5"),
        ("with t as (from /* it */ 'rows.csv') select a from t where a <> {{ 'x' }}", "1,5"),
        ("select column_type from (describe 'rows.csv') limit 1", "VARCHAR"),
        ("select 'x' is distinct from 'rows.csv', 'rows.csv'", True),
        ("select trim(both 'r' from 'rows.csv')", "ows.csv"),
    ],
)
def test_a_query_reads_files_only_where_they_stand_as_tables(project, sql, value):
    save(project, "a;b\n1,5;x\n")
    assert project.query(sql, read={"columns.a": "text"}).column(0).to_pylist() == [value]


def test_a_spreadsheets_unicode_text_is_delimited_text(project):
    save(project, "id\tname\r\n1\tZoë\r\n", "rows.txt", "utf-16")
    assert table(project, "rows.txt", encoding="utf-16") == ["id BIGINT|name VARCHAR", "1|Zoë"]
