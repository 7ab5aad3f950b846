"""Files as people save them, under the settings that ADF declares. The expected values are model-derived."""

import gzip
import io
import json
import zipfile

import pytest
import xlsxwriter
from factories import activity, copy, expression, reference
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

ONE = [{"a": "1", "b": "x"}]


def lookup(name, after=None, **source):
    return activity("look", "Lookup", after, dataset=reference(name), source=source, firstRowOnly=False)


def rows(export, content, name="a.csv", type="DelimitedText", source=None, **properties):
    export.write(f"lake/raw/{name}", content.encode() if isinstance(content, str) else content)
    export.files("in", f"raw/{name}", type, **properties)
    return list(export.go(lookup("in", **source or {})).steps[0].output["value"])


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "properties", "expected"),
    [
        ('a,b\n1,"say ""hi"", ok"\n', {}, [{"a": "1", "b": 'say "hi", ok'}]),
        ('a,b\n"\\"x\\" ""y""","c:\\\\d\\e"\n', {}, [{"a": '"x" "y"', "b": "c:\\d\\e"}]),
        (
            '\ufeff"a",b\r\n"c:\\","x\r\ny"\r\n\\\\host,',
            {},
            [{"a": "c:\\", "b": "x\r\ny"}, {"a": "\\\\host", "b": None}],
        ),
        ('a,b\n"1,x\\,y\n', {"quoteChar": ""}, [{"a": '"1', "b": "x,y"}]),
        ('a,b\n"1,x\\\n', {"quoteChar": "", "escapeChar": ""}, [{"a": '"1', "b": "x\\"}]),
        ("a,b\n'1','x\\''\n", {"quoteChar": "'"}, [{"a": "1", "b": "x'"}]),
        ("", {}, []),
        ("\r\n", {}, []),
        ("a,b", {}, []),
        ("\na,b\n\n1,x\r\n\n,\n", {}, [*ONE, {"a": None, "b": None}]),
        ("a,b\n1,x\nTotal,1\n", {}, [*ONE, {"a": "Total", "b": "1"}]),
        (",a ,  b,\n0,1,x,\n", {}, [{"Prop_0": "0", "a ": "1", "  b": "x", "Prop_3": None}]),
        ("a,b\n\\N,\n", {"nullValue": "\\N"}, [{"a": None, "b": ""}]),
        ("a,b|1,x\ny|2,z|", {"rowDelimiter": "|"}, [{"a": "1", "b": "x\ny"}, {"a": "2", "b": "z"}]),
        ("a\tb\n1\tx\n", {"rowDelimiter": "\\n", "columnDelimiter": "\\t"}, ONE),
        ("a||b\n1||x\n", {"columnDelimiter": "||"}, ONE),
        ("a\x01b\n1\x01x\n", {"columnDelimiter": "\x01"}, ONE),
        ("a\n1,x\n", {"columnDelimiter": ""}, [{"a": "1,x"}]),
        ("a,\nb", {"columnDelimiter": "", "rowDelimiter": "", "firstRowAsHeader": False}, [{"Prop_0": "a,\nb"}]),
        ("a,b\n1,x\n".encode("utf-16"), {}, ONE),
        ("a,b\n1,x\n".encode("utf-16-le"), {"encodingName": "UTF-16"}, ONE),
        ("\ufeffa\né\n", {"encodingName": "WINDOWS-1252"}, [{"a": "é"}]),
        (b"a\n\xe9\n", {"encodingName": "ISO-8859-1"}, [{"a": "é"}]),
        ("a,b\n1,x\n", {"encodingName": "UTF-8 without BOM"}, ONE),
        (gzip.compress(b'a,b\n1,"\\""\n'), {"compressionCodec": "gzip"}, [{"a": "1", "b": '"'}]),
        (zipped(one="a,b\n1,x\n", two="a,b\n1,x\n"), {"compressionCodec": "ZipDeflate"}, ONE * 2),
    ],
    ids=lambda value: repr(value)[:30] if isinstance(value, str | dict) else "",
)
def test_delimited_text_is_read_as_declared(export, content, properties, expected):
    assert rows(export, content, **properties) == expected


@pytest.mark.parametrize(("content", "words"), [(b"a\n\xe9\n", "encodingName"), (b"a\n1,2\n", "skip incompatible")])
def test_a_bad_row_is_placed_and_explained_in_adfs_words(export, content, words):
    export.write("lake/raw/a.csv", content)
    export.files("in", "raw/a.csv")
    error = export.go(lookup("in"), ok=False).error
    assert "a.csv:2" in error
    assert words in error


def test_skipped_lines_are_those_that_are_not_empty(export):
    assert rows(export, '\n"title\n\nmore\na,b\n1,x\n', source={"formatSettings": {"skipLineCount": 2}}) == ONE


@pytest.mark.parametrize(
    "marks", [{}, {"escapeChar": '"'}, {"quoteChar": ""}, {"rowDelimiter": "|", "encodingName": "UTF-16"}], ids=str
)
@settings(max_examples=2, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(texts=st.lists(st.text("a,\"\\|\n é'", min_size=1, max_size=5), min_size=60, max_size=60))
def test_what_is_written_reads_back(export, marks, texts):
    written = [{'a,"b': f"x{text}", "c": text} for text in texts]
    export.write("lake/raw/a.json", json.dumps(written))
    export.files("in", "raw/a.json", "Json")
    export.files("out", "done/a.csv", **marks)
    assert list(export.go(copy("in", "out"), lookup("out", "copy")).step("look").output["value"]) == written


def test_json_keeps_its_text(export):
    written = [{"day": "2020-01-02", "at": "2020-01-02T03:04:05Z", "n": "007", "x": 1.5, "in": {"on": "2020-01-02"}}]
    export.files("out", "done/a.json", "Json")
    assert rows(export, json.dumps(written), "a.json", "Json") == written
    export.go(copy("in", "out"))
    assert [json.loads(export.lake("done")["a.json"])] == written


def test_a_lookup_gives_json_as_it_is(export):
    written = [{"a": 1, "list": [{"x": 1}, {"x": "a"}]}, {"a": "text", "b": None}]
    assert rows(export, "\ufeff" + "\n".join(map(json.dumps, written)), "a.json", "Json") == written
    assert rows(export, "[ ]", "a.json", "Json") == []
    export.files("out", "done/a.csv")
    assert export.go(copy("in", "out")).steps[0].output["rowsCopied"] == 0


def test_a_sheet_with_and_without_a_header(export):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet("S")
        for number, row in enumerate([["a", None], ["x", "y"], ["Total", "z"]]):
            sheet.write_row(number, 0, row)
    read = rows(export, content.getvalue(), "a.xlsx", "Excel", sheetName="S", firstRowAsHeader=True)
    assert read == [{"a": "x", "Prop_1": "y"}, {"a": "Total", "Prop_1": "z"}]
    assert rows(export, content.getvalue(), "a.xlsx", "Excel", sheetIndex=0)[0] == {"Prop_0": "a", "Prop_1": None}


def test_a_folder_with_an_empty_file_and_a_killed_copys_draft(export):
    for name, text in {"a.csv": "n\n1\n2\n3\n", "b.csv": "", ".sqlpipe-draft-1": "n\n9\n"}.items():
        export.write(f"lake/raw/{name}", text)
    export.files("in", "raw/")
    export.files("out", "done/")
    export.go(copy("in", "out", None, {"formatSettings": {"maxRowsPerFile": 2}}))
    assert export.lake("done") == {"a_00000.csv": b'n\r\n"1"\r\n"2"\r\n', "a_00001.csv": b'n\r\n"3"\r\n', "b.csv": b""}


@pytest.mark.parametrize(
    ("packing", "sink", "words"),
    [
        ("ZipDeflate", "done/", "not a whole ZipDeflate file"),
        ("gzip", "done/", "not a whole gzip file"),
        (None, "raw/a.bin/in/", "is a file, so it cannot be the folder"),
        (None, "raw/", "is also the sink"),
    ],
)
def test_a_move_that_fails_keeps_its_source(export, packing, sink, words):
    export.write("lake/raw/a.bin", "plain")
    export.files("in", "raw/a.bin", "Binary", compression=packing and {"type": packing})
    export.files("out", sink, "Binary")
    assert (
        words in export.go(copy("in", "out", {"storeSettings": {"deleteFilesAfterCompletion": True}}), ok=False).error
    )
    assert export.lake("") == {"raw/a.bin": b"plain"}


@pytest.mark.parametrize(("key", "value"), [("compressionCodec", "bzip2"), ("treatEmptyAsNull", False)])
def test_check_refuses_a_setting_that_would_be_ignored(export, key, value):
    export.files("in", "raw/a.csv", **{key: value})
    export.add("pipeline", "p", activities=[lookup("in")])
    assert str(value) in export.project().check().pipelines[0].problems[0]


@pytest.mark.parametrize("count", [1, 2])
def test_xml_is_one_object_that_paths_read(export, count):
    item = {"@id": 7, "n": {"@lang": "en", "_value_": "007"}}
    text = "<r>" + '<i id="7"><n lang="en">007</n></i>' * count + "</r>"
    assert rows(export, text, "a.xml", "Xml") == [{"r": {"i": item if count == 1 else [item] * 2}}]
    export.files("out", "done/a.csv")
    paths = {"id": "['@id']", "n": "$.r.i[*].n._value_"}
    pairs = [{"source": {"path": path}, "sink": {"name": name}} for name, path in paths.items()]
    export.go(copy("in", "out", translator={"mappings": pairs, "collectionReference": "$['r']['i']"}))
    assert export.lake("done") == {"a.csv": b"id,n\r\n" + b'"7","007"\r\n' * count}


def test_a_file_name_from_a_parameter(factory):
    for name in ("a.csv", "b.txt"):
        factory.write(f"lake/raw/{name}", "n")
    location = {"container": "raw", "fileName": expression("@dataset().file")}
    factory.dataset("in", "Binary", "lake", {"parameters": {"File": {"type": "string"}}}, location=location)
    assert "'File' is given no value" in factory.go(activity("d", "Delete", dataset=reference("in")), ok=False).error
    listing = activity("m", "GetMetadata", dataset=reference("in", file="*.csv"), fieldList=["childItems"])
    assert factory.go(listing).steps[0].output == {"childItems": [{"name": "a.csv", "type": "File"}]}
