"""Files as people save them, which Spark reads where a Copy would stop; and what a sink does to those it writes."""

import csv
import datetime as dt
import gzip
import io

import openpyxl
import pytest
from factories import Factory, reference
from hypothesis import given, settings
from hypothesis import strategies as st
from test_exports import SOURCE, add_flow, contents, execute, to_files, to_table

from sqlpipe.connections.formats.csv import source as csv_source

SINK = "src sink() ~> dst"


def rows_of(factory, script, text, type="DelimitedText", name="file", **dataset):
    factory.write(f"lake/in/{name}", "").write_bytes(text if isinstance(text, bytes) else text.encode())
    factory.files("file", f"in/{name}", type, **dataset)
    add_flow(factory, f"{script} sink(store: 'cache', output: true) ~> dst", src="file")
    return factory.go(execute()).steps[0].output["runStatus"]["output"]["dst"]["value"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("id,name\n1\n2,x\n", [(1, None), (2, "x")]),
        ('\ufeffid,name\r\n1,x,more\r\n\r\n2,"a\r\n""b"", c"\r\n', [(1, "x"), (2, 'a\r\n"b", c')]),
        ('id,name\n1,"x" y\n2,5" disk\n3,"a, "b" c"\n', [(1, '"x" y'), (2, '5" disk'), (3, '"a, "b" c"')]),
        ('id,name\n1,"x\n2,"y"\n3,', [(1, "x"), (2, "y"), (3, None)]),
        ("id,name\n1,x\n\ufeffid,name\n2,y\n", [(1, "x"), (2, "y")]),
        ("ID, Name \n1,x\n", [(1, "x")]),
        ("id,name\n", []),
        ("", []),
    ],
)
def test_each_row_is_read(export, text, rows):
    assert [tuple(row.values()) for row in rows_of(export, SOURCE + "src", text)] == rows


@settings(max_examples=30)
@given(rows=st.lists(st.lists(st.text('x,"\n é', min_size=1, max_size=4), min_size=1, max_size=3), max_size=5))
def test_rows_of_any_width_keep_their_cells(tmp_path_factory, rows):
    rows, text = [["x" + first, *rest] for first, *rest in [*rows, ["short"]]], io.StringIO()
    csv.writer(text).writerows([["a", "b"], *rows])
    found = rows_of(Factory(tmp_path_factory.mktemp("rows"), False), "source() ~> src src", text.getvalue())
    assert [list(row.values()) for row in found] == [[*row, None][:2] for row in rows]


def test_a_bad_row_deep_in_a_large_file_is_read_too(export, monkeypatch):
    monkeypatch.setattr(csv_source, "CHECKED_BYTES", 0)
    half = "1,name\n" * 50_000
    script = SOURCE + "src aggregate(n = count(), named = count(name)) ~> a a"
    assert rows_of(export, script, f"id,name\n{half}2\n{half}") == [{"n": 100_001, "named": 100_000}]


def test_empty_and_repeated_headers_go_by_position(export):
    declared = "source(output(Column_1 as short, a1 as string, a as string), allowSchemaDrift: true) ~> src src"
    assert rows_of(export, declared, ",a,a,\n1,x,y,z\n") == [{"Column_1": 1, "a1": "x", "a": "y", "_c3": "z"}]


def test_columns_with_no_header_are_as_many_and_so_named_as_the_script_says(export):
    assert rows_of(export, SOURCE + "src", "1\n2,x\n", firstRowAsHeader=False)[1] == {"id": 2, "name": "x"}
    script = "source(allowSchemaDrift: true) ~> src src select(mapColumn(b = byName('_col1_'))) ~> s s"
    assert rows_of(export, script, "1,x\n", firstRowAsHeader=False) == [{"b": "x"}]


def test_a_folder_gives_its_own_files_and_its_partitions_matched_by_name(export):
    for name, text in {"a": "NAME,id,more\nx,1,m", "day=1/b": "id\n2", "archive/c": "id\n3"}.items():
        export.write(f"lake/in/{name}", text)
    export.files("folder", "in/")
    to_files(export, SOURCE + SINK, "id\n", src="folder")
    assert sorted(contents(export)["done/part-00000"].split()) == ["1,x,m", "2,,", "id,name,more"]


def test_a_sheets_dates_are_read_whether_they_are_dates_or_text(export):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for cell in ("day", dt.date(2020, 1, 31), "02/01/2020"):
        book.active.append([cell])
    book.save(content)
    script = "source(output(day as date 'MM/dd/yyyy')) ~> src src"
    rows = rows_of(export, script, content.getvalue(), "Excel", firstRowAsHeader=True)
    assert [str(row["day"]) for row in rows] == ["2020-01-31", "2020-02-01"]


def test_gzip_goes_by_the_name(export):
    assert rows_of(export, SOURCE + "src", gzip.compress(b"id,name\n1,x\n"), name="a.gz") == [{"id": 1, "name": "x"}]


def test_json_text_beside_numbers_has_no_quotes(export):
    script = "source(output(a as string, b as (c as integer)[])) ~> src src"
    rows = rows_of(export, script, '{"a": 1, "b": [{"c": "7"}, {"c": 8}]}\n{"a": "x"}', "Json")
    assert rows == [{"a": "1", "b": [{"c": 7}, {"c": 8}]}, {"a": "x", "b": None}]


def test_a_lone_element_of_xml_is_an_array_if_it_is_declared_so(export):
    script = """source(output(r as (i as ({@id} as integer, n as string[])[])), validationMode: 'none',
        namespaces: true) ~> src src foldDown(unroll(r.i.n), mapColumn(id = r.i.{@id}, n = r.i.n)) ~> f f"""
    assert rows_of(export, script, '<r><i id="1"><n>x</n></i></r>', "Xml") == [{"id": 1, "n": "x"}]
    rows = rows_of(export, script, '<r><i><n a="b">x</n></i><i><n>7</n><n>z</n></i></r>', "Xml")
    assert [row["n"] for row in rows] == ["x", "7", "z"]


def test_formats_of_a_source_and_a_sink(export):
    script = """source(output(b as boolean, d as date), booleanFormat: ['ja', 'nein'],
        dateFormats: ['dd.MM.yyyy', 'yyyy/MM/dd']) ~> src
        src sink(booleanFormat: ['Y', 'N'], dateFormat: 'MMM d',
        header: ['# one', 'two'], emptyLinesAsHeader: 1) ~> dst"""
    to_files(export, script, "b,d\nJa,31.01.2020\nnein,2020/02/01\n,\n")
    assert contents(export) == {"done/part-00000": "\n# one\ntwo\nb,d\nY,Jan 31\nN,Feb 1\n,\n"}


def test_json_is_written_as_spark_writes_it(export):
    export.files("json", "out/done/", "Json")
    script = "source(output(id as float, name as string, at as timestamp)) ~> src " + SINK
    to_files(export, script, 'id,name,at\n1.1,,2020-01-02 03:04:05\n2,"a,""b""",\n', dst="json")
    lines = '{"id":1.1,"at":"2020-01-02T03:04:05.000Z"}\n{"id":2.0,"name":"a,\\"b\\""}\n'
    assert contents(export) == {"done/part-00000": lines}


def test_no_columns_make_an_empty_file(export):
    to_files(export, "source(allowSchemaDrift: true) ~> src " + SINK, "")
    assert contents(export) == {"done/part-00000": ""}


def test_rows_that_fail_an_assertion_are_left_out_and_written_apart(factory):
    script = """src assert(expectTrue(id < 3, false, 'small', null, 'too big')) ~> a
        a sink(outputAssertFailedRows: true,
        assertFailure_container: 'out', assertFailure_folderPath: 'bad', ignoreAssertFailedRows: true) ~> dst"""
    entry = {"dataset": reference("out"), "rejectedDataLinkedService": reference("lake", "LinkedService")}
    to_files(factory, SOURCE + script, dst=entry)
    assert contents(factory) == {
        "done/part-00000": "id,name\n1,Ann\n2,Bob\n",
        "bad/part-00000": "id,name,assertErrors\n3,Cy,small: too big\n",
    }


def test_a_table_reads_dates_as_sql_server_does_and_skips_no_row(export):
    export.database("CREATE TABLE dbo.people (id int, name date)")
    script = SOURCE + "src sink(errorHandlingOption: 'allErrors', transactionCommit: 'single') ~> dst"
    to_table(export, script, "id,name\n1,1/31/2020\n2,2020-02-01\n3,\n")
    error = to_table(export, script, "id,name\n4,1/1/2020\n5,31/1/2020\n", ok=False).error
    assert "31/1/2020" in error
    assert "'allErrors' skips no rows" in error
    assert export.sql("select name::text from dbo.people order by id") == [("2020-01-31",), ("2020-02-01",), (None,)]


def test_a_source_calls_a_procedure(export):
    export.database("CREATE PROCEDURE dbo.twice @n int AS SELECT @n * 2 AS id")
    script = """source(output(id as integer), procedureName: 'twice', schemaName: 'dbo', inputs: ['@n' -> 4],
        resultSet: true, format: 'procedure', partitionColumn: 'id') ~> src """
    export.table("table", "unused")
    to_files(export, script + SINK, src="table")
    assert contents(export) == {"done/part-00000": "id\n8\n"}


def test_an_option_can_come_from_a_cache(export):
    script = """src aggregate(n = count()) ~> a a sink(store: 'cache', saveOrder: 1) ~> c
        src sink(partitionBy('roundRobin', toInteger(c#output().n)), saveOrder: 2) ~> dst"""
    to_files(export, SOURCE + script)
    assert len(contents(export)) == 3


def test_power_query_has_its_own_names_for_empty_and_repeated_headers(export):
    export.write("lake/in/a.csv", ",a,a\n1,x,y\n")
    export.files("file", "in/a.csv")
    script = "section Section1; shared UserQuery = let All = Table.FirstN(file, 9) in All;"
    own = {"script": script, "sources": [{"name": "file", "dataset": reference("file")}]}
    export.add("dataflow", "flow", type="WranglingDataFlow", typeProperties=own)
    with export.project() as project:
        assert project.preview("flow", "All").column_names == ["Column1", "a", "a_1"]
