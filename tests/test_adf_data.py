"""Copy and the other data activities. The expected values are model-derived from Microsoft's documentation."""

import datetime as dt
import gzip
import io
import json
import os
import zipfile
from decimal import Decimal

import duckdb
import pytest
from factories import activity, copy, expression, reference, setting

from sqlpipe.adf.activities import files

ON_DB = {"linkedServiceName": reference("db", "LinkedService")}
PEOPLE = "create table dbo.People (id int primary key, name nvarchar(20), born date, pay decimal(6,2)"
PEOPLE += ", note varchar(9) default 'none')"


def output(factory, one, **options):
    return factory.go(one, **options).steps[0].output


def mapped(*pairs, **more):
    return {
        "type": "TabularTranslator",
        "mappings": [{"source": source, "sink": sink} for source, sink in pairs],
        **more,
    }


def store(**settings):
    return {"storeSettings": {"type": "AzureBlobStorageReadSettings", **settings}}


def test_text_is_converted_to_the_sinks_types_and_other_columns_take_defaults(factory):
    factory.database(PEOPLE)
    factory.write(
        "lake/raw/a.csv", 'id,name,born,pay\n007,"a \\"b\\"",3/4/2020,"1,234.567"\n8,"",2020-01-02T10:00:00,\n'
    )
    factory.files("in", "raw/a.csv")
    factory.table("out", "People")
    for _ in range(2):
        done = output(factory, copy("in", "out", writing={"preCopyScript": "TRUNCATE TABLE People"}))
    assert (done["rowsRead"], done["rowsCopied"], done["filesRead"]) == (2, 2, 1)
    assert factory.sql("from dbo.People order by id") == [
        (7, 'a "b"', dt.date(2020, 3, 4), Decimal("1234.57"), "none"),
        (8, None, dt.date(2020, 1, 2), None, "none"),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [("id\n1.5\n", '"id": 1.5 cannot be read as INTEGER'), ("id,age\n1,2\n", "'age'"), (None, "raw/a.csv")],
)
def test_a_bad_source_fails_by_name(export, text, words):
    export.database(PEOPLE + "; insert into People (id) values (9)")
    if text:
        export.write("lake/raw/a.csv", text)
    export.files("in", "raw/a.csv")
    export.table("out", "People")
    emptying = {} if text else {"preCopyScript": "delete from People"}
    assert words in export.go(copy("in", "out", writing=emptying), ok=False).error
    assert export.project().query("select id from dbo.People", connection="db").to_pylist() == [{"id": 9}]


@pytest.mark.parametrize(
    "translator",
    [
        mapped(({"ordinal": 2}, {"name": "id"}), ({"ordinal": 1}, {"name": "name"})),
        mapped(({"name": "Prop_1"}, {"ordinal": 1}), ({"name": "Prop_0"}, {"ordinal": 2})),
        {"type": "TabularTranslator", "columnMappings": "Prop_1: id, Prop_0: name"},
        expression(
            f"@json('{json.dumps(mapped(({'ordinal': 2}, {'name': 'id'}), ({'ordinal': 1}, {'name': 'name'})))}')"
        ),
    ],
)
def test_mappings_of_a_file_with_no_header(factory, translator):
    factory.database(PEOPLE)
    factory.write("lake/raw/a.txt", "title\nann|1|unused\n")
    factory.files("in", "raw/a.txt", firstRowAsHeader=None, columnDelimiter="|")
    factory.table("out", "People")
    factory.go(copy("in", "out", {"formatSettings": {"skipLineCount": 1}}, translator=translator))
    assert factory.sql("select id, name from dbo.People") == [(1, "ann")]


def test_a_hierarchical_mapping_unrolls_one_array(factory):
    factory.write(
        "lake/raw/a.json",
        json.dumps([{"id": 7, "to": {"city": "Oslo"}, "lines": [{"sku": "a"}, {"sku": "b"}]}, {"id": 8, "lines": []}]),
    )
    factory.files("in", "raw/a.json", "Json")
    factory.files("out", "done/a.csv")
    paths = {"$['id']": "id", "$.to.city": "city", "['sku']": "sku"}
    factory.go(
        copy(
            "in",
            "out",
            translator=mapped(
                *(({"path": path}, {"name": name}) for path, name in paths.items()), collectionReference="$['lines']"
            ),
        )
    )
    assert factory.lake("done") == {"a.csv": b'id,city,sku\r\n7,"Oslo","a"\r\n7,"Oslo","b"\r\n'}


def test_upsert_and_auto_create(factory):
    factory.files("in", "raw/a.csv")
    factory.table("out", "New")
    typed = mapped(({"name": "id"}, {"name": "id", "type": "Int32"}), ({"name": "v"}, {"name": "v"}))
    sink = {"writeBehavior": "upsert", "upsertSettings": {"keys": ["id"]}}
    factory.write("lake/raw/a.csv", "id,v\n1,a\n2,b\n")
    assert "there is no table dbo.New" in factory.go(copy("in", "out", None, sink), ok=False).error
    for text in ("id,v\n1,a\n2,b\n", "id,v\n2,B\n3,c\n"):
        factory.write("lake/raw/a.csv", text)
        factory.go(copy("in", "out", None, sink | {"tableOption": "autoCreate"}, translator=typed))
    assert factory.sql("from dbo.New order by id") == [(1, "a"), (2, "B"), (3, "c")]


def test_skipped_rows_are_counted_and_logged(factory):
    factory.database(PEOPLE + "; insert into People (id) values (9)")
    factory.write("lake/raw/a.csv", "id,name\n1,first\nx,bad\n1,twin\n2,wide,row\n9,known\n3,fine\n")
    factory.files("in", "raw/a.csv")
    factory.table("out", "People")
    log = {"logLocationSettings": {"linkedServiceName": reference("lake", "LinkedService"), "path": "logs"}}
    done = output(factory, copy("in", "out", enableSkipIncompatibleRow=True, logSettings=log))
    assert (done["rowsRead"], done["rowsCopied"], done["rowsSkipped"]) == (6, 2, 4)
    assert factory.sql("select id, name from dbo.People order by id") == [(1, "first"), (3, "fine"), (9, None)]
    (logged,) = factory.lake("logs").values()
    assert all(word in logged for word in (b"bad", b"twin", b"wide", b"known"))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "a.csv ab.csv b.txt eu/a.csv"),
        ({"recursive": False}, "a.csv ab.csv b.txt"),
        ({"wildcardFileName": "a?.csv"}, "a.csv ab.csv eu/a.csv"),
        ({"wildcardFolderPath": "in/e*", "wildcardFileName": "*"}, "eu/a.csv"),
        ({"prefix": "in/a"}, "a.csv ab.csv"),
        ({"fileListPath": "raw/list.txt"}, "b.txt eu/a.csv"),
        ({"modifiedDatetimeStart": "2020-01-01T00:00:00Z", "modifiedDatetimeEnd": "2020-01-02T00:00:00Z"}, "ab.csv"),
    ],
)
def test_which_files_are_read(export, settings, expected):
    for name, day in {"a.csv": 2, "ab.csv": 1, "b.txt": 3, "eu/a.csv": 3}.items():
        os.utime(
            export.write(f"lake/raw/in/{name}", "n\n1\n"), (dt.datetime(2020, 1, day, tzinfo=dt.UTC).timestamp(),) * 2
        )
    export.write("lake/raw/list.txt", "b.txt\r\neu/a.csv\r\n")
    export.files("in", "raw/in/")
    export.table("out", "Seen")
    added = [
        {"name": "file", "value": "$$FILEPATH"},
        {"name": "again", "value": "$$COLUMN:n"},
        {"name": "who", "value": expression("@pipeline().Pipeline")},
    ]
    export.go(copy("in", "out", store(**settings) | {"additionalColumns": added}, {"tableOption": "autoCreate"}))
    assert export.sql("select file, again, who from dbo.Seen order by 1") == [
        (name, "1", "p") for name in expected.split()
    ]


@pytest.mark.parametrize(
    ("behavior", "expected"), [("PreserveHierarchy", ["a.csv", "eu/b.csv"]), ("FlattenHierarchy", 2), ("MergeFiles", 1)]
)
def test_copy_behavior(export, behavior, expected):
    for name in ("a.txt", "eu/b.txt"):
        export.write(f"lake/raw/{name}", "n\n01\n")
    export.files("in", "raw/")
    export.files("out", "done/")
    export.go(
        copy(
            "in",
            "out",
            None,
            {"storeSettings": {"copyBehavior": behavior}, "formatSettings": {"fileExtension": ".csv"}},
        )
    )
    files = export.lake("done")
    assert (sorted(files) if isinstance(expected, list) else len(files)) == expected
    assert b"".join(files.values()).count(b'"01"') == 2


def test_a_query_to_delimited_text_and_to_parquet(factory):
    factory.table("in", "unused")
    query = {
        "sqlReaderQuery": "select 7 / 2 as n, cast(1 as bit) as b, cast('2020-01-02 03:04' as datetime2) as t,"
        " null as e, 'a' + 'b' as s"
    }
    factory.files("text", "done/a.csv.gz", compressionCodec="gzip")
    factory.files("typed", "done/a.parquet", "Parquet", compressionCodec="snappy")
    factory.go(copy("in", "text", query), copy("in", "typed", query, name="other"))
    assert (
        gzip.decompress(factory.lake("done")["a.csv.gz"])
        == b'n,b,t,e,s\r\n3,True,2020-01-02 03:04:00.0000000,,"ab"\r\n'
    )
    assert duckdb.sql(f"from '{factory.folder}/lake/done/a.parquet'").fetchall() == [
        (3, True, dt.datetime(2020, 1, 2, 3, 4), None, "ab")
    ]


@pytest.mark.parametrize("member", ["in/a.bin", "../../evil"])
def test_a_binary_copy_unzips_inside_its_folder_only(export, member):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(member, b"\xff\x00")
    source = export.write("lake/raw/pack.zip", packed.getvalue())
    export.files("in", "raw/pack.zip", "Binary", compression={"type": "ZipDeflate"})
    export.files("out", "done/", "Binary")
    is_safe = ".." not in member
    export.go(copy("in", "out", store(deleteFilesAfterCompletion=True)), ok=is_safe)
    assert (export.lake("done"), source.exists()) == (
        ({"pack.zip/in/a.bin": b"\xff\x00"}, False) if is_safe else ({}, True)
    )


def test_a_path_cannot_climb_out_of_its_folder(export):
    export.files("in", "raw/../../profiles.yml", "Binary")
    assert "leads out" in export.go(activity("d", "Delete", dataset=reference("in")), ok=False).error
    assert (export.folder / "profiles.yml").exists()


def test_the_older_spellings(factory):
    factory.write("lake/raw/in/a.txt", "1,ann\n")
    layout = {"type": "TextFormat", "columnDelimiter": ","}
    structure = [{"name": "id"}, {"name": "name"}]
    factory.add(
        "dataset",
        "in",
        type="AzureBlob",
        linkedServiceName="lake",
        structure=structure,
        typeProperties={"folderPath": "raw/in", "fileName": "*.txt", "format": layout},
    )
    factory.add(
        "dataset", "out", type="AzureSqlTable", linkedServiceName="db", typeProperties={"tableName": "[dbo].[People]"}
    )
    factory.database(PEOPLE)
    factory.go(
        activity(
            "c",
            "Copy",
            None,
            {"inputs": [{"name": "in"}], "outputs": [{"name": "out"}]},
            source={"type": "BlobSource"},
            sink={"type": "SqlSink"},
        )
    )
    assert factory.sql("select id, name from dbo.People") == [(1, "ann")]


def test_an_unbound_service_gets_a_sandbox_and_says_where_the_file_goes(factory):
    factory.profile({"type": "duckdb"})
    parameters = {"parameters": {"Name": {"type": "string", "defaultValue": "a"}}}
    location = {"container": "raw", "fileName": expression("@concat(dataset().name, '.csv')")}
    factory.dataset("in", "DelimitedText", "lake", parameters, location=location, firstRowAsHeader=True)
    factory.table("out", "T")
    error = factory.go(copy("in", "out"), ok=False).error
    wanted = factory.project().folder / ".sqlpipe/sandbox/lake/raw/a.csv"
    assert f"there is no file {wanted}" in error
    assert factory.project().check().pipelines[0].linked_services == ["db", "lake"]
    factory.write(wanted, "n\n1\n")
    run = factory.go(copy("in", "out"), activity("look", "Lookup", "copy", dataset=reference("out")))
    assert run.step("look").output == {"firstRow": {"n": "1"}}


def test_a_lookup_keeps_every_row_and_says_where_adf_would_stop(export):
    export.table("any", "unused")
    query = (
        "with n as (select 1 as i union all select i + 1 from n where i < 5001) select i from n option (maxrecursion 0)"
    )
    look = activity("look", "Lookup", source={"sqlReaderQuery": query}, dataset=reference("any"), firstRowOnly=False)
    none = activity("none", "Lookup", source={"sqlReaderQuery": "select 1 as a where 1 = 0"}, dataset=reference("any"))
    text = "@{activity('look').output.count} @{contains(activity('none').output, 'firstRow')}"
    export.add(
        "pipeline", "p", activities=[look, none, setting("s", text, {"look": ["Succeeded"], "none": ["Succeeded"]})]
    )
    reply = export.cli("run", "p", "--json", "--profiles-dir", export.folder, folder=export.export)
    assert (reply.json["variables"]["it"], "ADF would have stopped at 5,000" in reply.err) == ("5001 False", True)


def test_scripts_and_procedures(factory):
    factory.database(
        f"{PEOPLE}\nGO\ncreate procedure dbo.Hire @id int, @name nvarchar(20) as "
        "insert into People (id, name) values (@id, @name)"
    )
    arguments = {
        "id": {"value": "1", "type": "Int32"},
        "name": {"value": expression("@concat('O''B', '--')"), "type": "String"},
    }
    hire = activity(
        "hire",
        "SqlServerStoredProcedure",
        None,
        ON_DB,
        storedProcedureName="[dbo].[Hire]",
        storedProcedureParameters=arguments,
    )
    scripts = [
        {
            "type": "NonQuery",
            "text": "update People set pay = @pay",
            "parameters": [{"name": "pay", "type": "Int32", "value": "5", "direction": "Input"}],
        },
        {"type": "Query", "text": "select name, pay from People"},
        {
            "type": "NonQuery",
            "text": "select @n = count(*) from People",
            "parameters": [{"name": "n", "type": "Int32", "direction": "Output"}],
        },
    ]
    assert factory.go(hire, activity("script", "Script", "hire", ON_DB, scripts=scripts)).step("script").output == {
        "resultSetCount": 1,
        "resultSets": [{"rowCount": 1, "rows": [{"name": "O'B--", "pay": 5}]}],
        "recordsAffected": 1,
        "outputParameters": {"n": 1},
    }


def test_an_exports_tsql_runs_on_postgres_too(export, postgres):
    export.bind(db=postgres.profile | {"scripts": [str(export.write("people.tsql", PEOPLE))]})
    export.write("lake/raw/a.csv", "id,born\n7,3/4/2020\n")
    export.files("in", "raw/a.csv")
    export.table("out", "People")
    look = activity(
        "look",
        "Lookup",
        "copy",
        source={"sqlReaderQuery": "select top 1 id / 2 as half, born from people"},
        dataset=reference("out"),
    )
    run = export.go(
        copy("in", "out"),
        look,
        setting("s", "@{activity('look').output.firstRow.half} @{activity('look').output.firstRow.born}", "look"),
    )
    assert run.variables["it"].startswith("3 2020-03-04T00:00:00")


def test_get_metadata_validation_and_delete(factory):
    factory.write("lake/raw/in/a.csv", "x,y\n1,2\n")
    factory.write("lake/raw/in/sub/b.csv", "x\n")
    for name, path in {"file": "raw/in/a.csv", "folder": "raw/in/", "absent": "raw/no.csv"}.items():
        factory.files(name, path)

    def ask(name, *fields, ok=True):
        return factory.go(activity("m", "GetMetadata", dataset=reference(name), fieldList=fields), ok=ok).steps[0]

    assert ask("file", "exists", "itemName", "itemType", "size", "columnCount", "structure").output == {
        "exists": True,
        "itemName": "a.csv",
        "itemType": "File",
        "size": 8,
        "columnCount": 2,
        "structure": [{"name": "x", "type": "String"}, {"name": "y", "type": "String"}],
    }
    assert ask("folder", "childItems").output == {
        "childItems": [{"name": "a.csv", "type": "File"}, {"name": "sub", "type": "Folder"}]
    }
    assert ask("absent", "exists", "size").output == {"exists": False}
    assert "raw/no.csv" in ask("absent", "size", ok=False).error
    assert output(factory, activity("v", "Validation", dataset=reference("folder"), childItems=True)) == {
        "exists": True
    }
    factory.go(activity("v", "Validation", dataset=reference("file"), minimumSize=9, timeout="00:00:00.1"), ok=False)
    assert output(factory, activity("d", "Delete", dataset=reference("folder"))) == {"filesDeleted": 1}
    assert list(factory.lake("raw")) == ["in/sub/b.csv"]
    output(factory, activity("d", "Delete", dataset=reference("folder"), **store(recursive=True)))
    assert not (factory.folder / "lake/raw/in").exists()


def test_validation_holds_a_file_that_arrives_as_it_looks_to_the_minimum_size(factory, monkeypatch):
    factory.write("lake/raw/other.csv", "")
    factory.files("file", "raw/late.csv")
    exists = files._exists

    def then_it_arrives(*arguments):
        found = exists(*arguments)
        factory.write("lake/raw/late.csv", "x")
        return found

    monkeypatch.setattr(files, "_exists", then_it_arrives)
    factory.go(activity("v", "Validation", dataset=reference("file"), minimumSize=9, timeout="00:00:00.5"), ok=False)


def test_a_stored_procedure_as_the_sink(factory):
    factory.database(
        f"{PEOPLE}\nGO\ncreate type dbo.Rows as table (id int, name nvarchar(20))\nGO\n"
        "create procedure dbo.Take @rows dbo.Rows readonly, @note varchar(9) as "
        "insert into People (id, name, note) select id, name, @note from @rows"
    )
    factory.write("lake/raw/a.csv", "id,name\n1,ann\n")
    factory.files("in", "raw/a.csv")
    factory.table("out", "People")
    sink = {
        "sqlWriterStoredProcedureName": "[dbo].[Take]",
        "sqlWriterTableType": "dbo.Rows",
        "storedProcedureTableTypeParameterName": "rows",
    }
    factory.go(
        copy("in", "out", None, sink | {"storedProcedureParameters": {"note": {"value": "O'B", "type": "String"}}})
    )
    assert factory.sql("select id, name, note from dbo.People") == [(1, "ann", "O'B")]


def test_arguments_take_their_stated_types(factory):
    factory.database(
        "create table Seen (at datetime, items varchar(20))\nGO\n"
        "create proc Note @at datetime, @items varchar(20) as insert Seen values (@at, @items)"
    )
    arguments = {
        "at": {"type": "DateTime", "value": expression("@addDays('2020-01-01T10:00:00Z', 1)")},
        "items": {"type": "String", "value": expression("@createArray(1, 'a')")},
    }
    called = {"storedProcedureName": "Note", "storedProcedureParameters": arguments}
    factory.go(activity("note", "SqlServerStoredProcedure", None, ON_DB, **called))
    assert factory.sql("from dbo.Seen") == [(dt.datetime(2020, 1, 2, 10), '[1,"a"]')]


def test_an_identity_goes_on_from_the_values_that_were_copied(export):
    export.database("create table T (Id int identity primary key, Name varchar(9) not null, At datetimeoffset)")
    export.files("in", "raw/a.csv")
    export.table("out", "t")
    for text in ("ID,NAME,at\n7,a,2020-01-01 10:00:00 +02:00\n", "name,at\nb,2020-01-01 08:00:00 PM\n"):
        export.write("lake/raw/a.csv", text)
        export.go(copy("in", "out"))
    export.write("lake/raw/a.csv", "id,name\n20,c\n21,\n")
    assert "NOT NULL" in export.go(copy("in", "out"), ok=False).error
    assert export.sql("select id, name, hour(timezone('UTC', \"at\")) from dbo.T") == [(7, "a", 8), (8, "b", 20)]


def test_a_mapping_converts_a_databases_values(factory):
    factory.table("in", "unused")
    factory.files("out", "done/a.parquet", "Parquet")
    query = "select 7 a, cast(1 as bit) b, cast(2 as float) c, 1.25 d, '1.5' e where ?AdfDynamicRangePartitionCondition"
    sinks = {"a": "String", "b": "String", "c": "Int32", "d": "Decimal", "e": "Decimal"}
    pairs = (({"name": name, "type": "Int32"}, {"name": name, "type": kind}) for name, kind in sinks.items())
    translator = mapped(*pairs)
    translator["mappings"][-1]["sink"] |= {"precision": 5, "scale": 2}
    factory.go(copy("in", "out", {"sqlReaderQuery": query, "partitionOption": "DynamicRange"}, translator=translator))
    (row,) = duckdb.sql(f"from '{factory.folder}/lake/done/a.parquet'").fetchall()
    assert repr(row) == "('7', 'True', 2, Decimal('1.25'), Decimal('1.50'))"


def test_a_retry_repeats_no_copy_and_compile_changes_nothing(export):
    export.database(PEOPLE)
    export.write("lake/raw/list.json", '[{"id": 1}, {"id": 2}]')
    export.write("lake/raw/1.csv", "id\n1\n")
    export.files("list", "raw/list.json", "Json")
    export.files("in", "raw/")
    export.table("out", "People")
    inner = copy("in", "out", store(wildcardFolderPath="", wildcardFileName=expression("@{item().id}.csv")))
    inner["typeProperties"]["sink"]["preCopyScript"] = expression("delete People where id = @{item().id} + 10")
    items = expression("@activity('look').output.value")
    look = activity("look", "Lookup", dataset=reference("list"), firstRowOnly=False)
    export.write("lake/raw/2.csv", "id\nbad\n")
    export.go(look, activity("each", "ForEach", "look", items=items, activities=[inner]), ok=False)
    export.write("lake/raw/2.csv", "id\n2\n")
    with export.project() as project:
        assert "delete People" in str(project.compile("p"))
        assert project.retry().succeeded
    assert export.sql("select id from dbo.People order by id") == [(1,), (2,)]


@pytest.mark.parametrize(("text", "rows"), [("{}\n", [{"last": "2025-01-03"}]), ("[]", []), ("", [])])
def test_an_empty_object_is_a_record_that_takes_additional_columns(export, text, rows):
    export.write("lake/raw/empty.json", text)
    export.files("in", "raw/empty.json", "Json")
    export.files("out", "raw/mark.json", "Json")
    export.go(copy("in", "out", {"additionalColumns": [{"name": "last", "value": "2025-01-03"}]}))
    look = activity("look", "Lookup", dataset=reference("out"), firstRowOnly=False)
    assert output(export, look)["value"] == rows


def test_a_table_that_a_sandbox_lacks_is_made_as_the_error_says(factory):
    factory.profile({"type": "duckdb"})
    factory.table("any", "T")
    by_query = activity("look", "Lookup", source={"sqlReaderQuery": "select n from dbo.T"}, dataset=reference("any"))
    for look in (by_query, activity("look", "Lookup", dataset=reference("any"))):
        assert "sqlpipe query --connection db --dialect tsql" in factory.go(look, ok=False).error
    with factory.project() as project:
        project.query("create table dbo.T (n int); insert into dbo.T values (7)", connection="db", dialect="tsql")
    assert output(factory, by_query) == {"firstRow": {"n": 7}}
