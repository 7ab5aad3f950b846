"""Data flows as an export has them, in place and imported: their stored forms, sources, sinks and parameters."""

import json
import os

import pytest
from factories import activity, expression, reference, setting

import sqlpipe

SOURCE = "source(output(id as integer, name as string), allowSchemaDrift: true) ~> src\n"
PEOPLE = "id,name\n1,Ann\n2,Bob\n3,Cy\n"


def add_flow(factory, script, name="flow", type="MappingDataFlow", **ends):
    """Each of `ends` is a step with its dataset's name, or with its whole entry."""
    entries = [
        {"name": step} | (end if isinstance(end, dict) else {"dataset": reference(end)}) for step, end in ends.items()
    ]
    factory.add("dataflow", name, type=type, typeProperties={"sources": entries, "scriptLines": script.split("\n")})


def execute(more=None, **passed):
    return activity("run", "ExecuteDataFlow", dataflow=reference("flow", "DataFlow") | passed, **more or {})


def to_files(factory, script, rows=PEOPLE, ok=True, **ends):
    factory.write("lake/in/people.csv", rows)
    factory.files("people", "in/people.csv")
    factory.files("out", "out/done/ignored.csv")
    add_flow(factory, script, **{"src": "people", "dst": "out"} | ends)
    return factory.go(execute(), ok=ok)


def to_table(factory, script, rows=PEOPLE, ok=True):
    factory.table("table", "people")
    return to_files(factory, script, rows, ok, dst="table")


def contents(factory, folder="out"):
    """By name, with the id that a part has left out."""
    return {
        name.split("-c000")[0][:-37] or name if "-c000" in name else name: text.decode()
        for name, text in factory.lake(folder).items()
    }


def test_the_three_stored_forms_give_the_same_rows(factory):
    steps = ["src sink(partitionFileNames: ['all.csv']) ~> dst", SOURCE]
    to_files(factory, "\n".join(steps))
    ends = [{"name": "dst", "dataset": reference("out")}, {"name": "src", "dataset": reference("people")}]
    whole = {"sinks": ends[:1], "sources": ends[1:], "transformations": [{"name": "gone"}], "script": "\n".join(steps)}
    old = {key: [end | {"script": step}] for key, end, step in zip(("sinks", "sources"), ends, steps, strict=True)}
    for form in (whole, old):
        assert factory.lake("out") == {"done/all.csv": PEOPLE.encode()}
        (factory.folder / "lake/out/done/all.csv").unlink()
        factory.add("dataflow", "flow", type="MappingDataFlow", typeProperties=form)
        factory.go(execute())
    assert factory.lake("out") == {"done/all.csv": PEOPLE.encode()}


def test_text_is_written_as_spark_writes_it(export):
    made = (
        "d = id / 1, t = iif(id == 1, 'a,\"b\"', iif(id == 2, "
        "'', toString(null))), at = toTimestamp('2020-01-02 03:04:05')"
    )
    to_files(export, f"{SOURCE}src derive({made}) ~> d d sink(mapColumn(d, t, at)) ~> dst")
    at = "2020-01-02 03:04:05"
    assert contents(export) == {"done/part-00000": f'd,t,at\n1.0,"a,\\"b\\"",{at}\n2.0,"",{at}\n3.0,,{at}\n'}


@pytest.mark.parametrize(
    ("options", "files"),
    [
        (
            "partitionFileNames: ['a.csv', 'b.csv']",
            {"done/a.csv": "id,name\n1,Ann\n3,Cy\n", "done/b.csv": "id,name\n2,Bob\n"},
        ),
        (
            "filePattern: 'p[n].csv', mapColumn(id), partitionBy('roundRobin', 2)",
            {"done/p1.csv": "id\n1\n3\n", "done/p2.csv": "id\n2\n"},
        ),
        ("rowUrlColumn: 'name'", {"Ann": "id\n1\n", "Bob": "id\n2\n", "Cy": "id\n3\n"}),
        (
            "rowFolderUrlColumn: 'name'",
            {f"done/{name}/part-00000": f"id\n{at}\n" for at, name in enumerate(("Ann", "Bob", "Cy"), 1)},
        ),
        (
            "partitionBy('key', 0, id)",
            {f"done/id={at}/part-00000": f"name\n{name}\n" for at, name in enumerate(("Ann", "Bob", "Cy"), 1)},
        ),
        ("quoteAll: true, mapColumn(id)", {"done/part-00000": '"id"\n"1"\n"2"\n"3"\n'}),
    ],
)
def test_a_sink_names_its_files(export, options, files):
    to_files(export, f"{SOURCE}src sink({options}) ~> dst")
    assert contents(export) == files


def test_a_path_from_the_data_cannot_leave_the_connection(export):
    run = to_files(export, f"{SOURCE}src sink(rowUrlColumn: 'name') ~> dst", "id,name\n1,ok\n2,../../../x\n", ok=False)
    assert "sink 'dst'" in run.error
    assert (export.lake("out"), (export.folder / "x").exists()) == ({}, False)


def test_truncate_clears_the_folder_only_when_the_rows_are_ready(export):
    export.write("lake/out/done/old.csv", "old")
    script = SOURCE + "src assert(expectTrue(id < %d, false, 'small'), abort: true) ~> a a sink(truncate: true) ~> dst"
    assert "the assertion 'small' failed" in to_files(export, script % 3, ok=False).error
    assert export.lake("out") == {"done/old.csv": b"old"}
    to_files(export, script % 4)
    assert contents(export) == {"done/part-00000": PEOPLE}


def test_wildcards_name_the_files_which_move_once_the_flow_has_succeeded(factory):
    for name in ("new/a/1.csv", "new/b/2.csv", "new/b/_SUCCESS.csv", "new/c/3.csv", "new/b/4.txt"):
        factory.write(f"lake/in/{name}", f"id\n{name[-5]}\n")
    source = (
        "source(wildcardPaths: ['new/{a,b}/*.csv'], rowUrlColumn: 'file', "
        "moveFiles: ['new', 'old'], ignoreNoFilesFound: %s) ~> src\n"
    )
    to_files(factory, source % "false" + "src derive(x = nothing) ~> d d sink() ~> dst", ok=False)
    assert "new/a/1.csv" in factory.lake("in")
    to_files(factory, source % "false" + "src sink(partitionFileNames: ['all']) ~> dst")
    assert contents(factory) == {"done/all": "id,file\n1,/new/a/1.csv\n2,/new/b/2.csv\n"}
    assert sorted(factory.lake("in/old")) == ["a/1.csv", "b/2.csv"]
    assert (
        "no file matches new/{a,b}/*.csv" in to_files(factory, source % "false" + "src sink() ~> dst", ok=False).error
    )
    to_files(
        factory,
        source.replace("(", "(output(id as long), ", 1) % "true" + "src sink(partitionFileNames: ['all']) ~> dst",
    )
    assert contents(factory) == {"done/all": "id,file\n"}


def test_an_inline_source_with_no_header_goes_by_position_and_old_files_are_left(export):
    export.write("lake/raw/x/new.txt", "1|a|extra\n")
    os.utime(export.write("lake/raw/x/old.txt", "2|b|extra\n"), (0, 0))
    source = """source(output(n as short), allowSchemaDrift: true, format: 'delimited', container: 'raw',
        folderPath: 'x',
        columnDelimiter: '|', columnNamesAsHeader: false, modifiedAfter: (toTimestamp('2000-01-01 00:00:00')),
        purgeFiles: true) ~> src
        src sink(format: 'json', container: 'out', partitionFileNames: ['all.json']) ~> dst"""
    inline = {"linkedService": reference("lake", "LinkedService")}
    to_files(export, source, src=inline, dst=inline)
    assert json.loads(contents(export)["all.json"]) == {"n": 1, "Column_2": "a", "Column_3": "extra"}
    assert list(export.lake("raw")) == ["x/old.txt"]


def test_partition_folders_become_columns_and_json_takes_its_declared_shape(export):
    export.write("lake/raw/t/year=2020/a.json", '{"a": {"n": "7.9", "tags": ["x"]}}\n{"a": null}\n')
    export.files("docs", "raw/t/", "Json")
    source = (
        "source(output(a as (n as integer, gone as string)), allowSchemaDrift: true, partitionRootPath: 't') ~> src\n"
    )
    to_files(export, source + "src sink(mapColumn(n = a.n, g = a.gone, year = byName('year'))) ~> dst", src="docs")
    assert contents(export) == {"done/part-00000": "n,g,year\n7,,2020\n,,2020\n"}


def test_an_api_gives_a_body_for_each_document(export):
    export.write("lake/v1/items.json", '[{"id": 1}, {"id": 2}]')
    source = """source(output(body as (id as long), headers as [string,string]), format: 'rest', entity: '/v1/items',
        httpMethod: 'GET', timeout: 30, responseFormat: ['type' -> 'json'])
        ~> src src sink(mapColumn(id = body.id)) ~> dst"""
    to_files(export, source, src={"linkedService": reference("lake", "LinkedService")})
    assert contents(export) == {"done/part-00000": "id\n1\n2\n"}


ALTERED = (
    SOURCE
    + "src alterRow(deleteIf(name == 'x'), updateIf(startsWith(name, 'u')), upsertIf(startsWith(name, 's'))) ~> a\n"
    "a sink(insertable: true, updateable: true, upsertable: true, deletable: true, keys: ['ID'], %s) ~> dst"
)
CHANGES = "id,name\n1,x\n2,u2\n9,u9\n3,s3\n4,s4\n2,new\n"
CHANGED = [(2, "new"), (2, "u2"), (3, "s3"), (4, "s4")]


def test_marked_rows_delete_update_upsert_and_insert(factory):
    factory.database("CREATE TABLE dbo.people (ID int, name varchar(9), since int DEFAULT 7)")
    to_table(factory, SOURCE + "src sink(format: 'table') ~> dst")
    run = to_table(factory, ALTERED % "format: 'table'", CHANGES)
    assert factory.sql("select * from dbo.people order by 1, 2") == [(*row, 7) for row in CHANGED]
    assert run.steps[0].output["runStatus"]["metrics"]["dst"]["rowsWritten"] == 6


def test_marked_rows_reach_postgres(export, postgres):
    export.bind(db=postgres.profile)
    to_table(export, ALTERED % "format: 'table'", "id,name\n1,Ann\n2,Bob\n3,s\n8,x\n")
    to_table(export, ALTERED % "format: 'table'", CHANGES)
    assert postgres.sql("select * from dbo.people order by 1, 2") == CHANGED
    emptying = (
        SOURCE + "src sink(preSQLs: ['DELETE FROM dbo.people'], postSQLs: ['UPDATE dbo.people SET id = 1 / %d']) ~> dst"
    )
    to_table(export, emptying % 0, ok=False)
    assert postgres.sql("select * from dbo.people order by 1, 2") == CHANGED
    to_table(export, emptying % 1)
    assert postgres.sql("select id from dbo.people") == [(1,)] * 3


def test_marked_rows_reach_a_delta_table_which_a_flow_reads_again(export):
    delta, inline = (
        "format: 'delta', fileSystem: 'd', folderPath: 'people'",
        {"linkedService": reference("lake", "LinkedService")},
    )
    to_files(export, ALTERED % delta, dst=inline)
    to_files(export, ALTERED % f"{delta}, vacuum: 0", CHANGES, dst=inline)
    to_files(
        export, f"source({delta}) ~> src src sort(asc(id, true), asc(name, true)) ~> s s sink() ~> dst", src=inline
    )
    assert contents(export) == {"done/part-00000": "id,name\n" + "".join(f"{id},{name}\n" for id, name in CHANGED)}


@pytest.mark.parametrize(
    ("script", "rows", "says"),
    [
        (ALTERED % "format: 'table'", "id,name\n1,x\n2,ua\n2,ub\n", "different rows have the key id = 2"),
        (ALTERED % "format: 'table'", "id,name\n1,x\n2,u\n,new\n", "NOT NULL"),
        (SOURCE + "src sink(truncate: true) ~> dst", "id,name\n5,a\n,b\n", "NOT NULL"),
        (SOURCE + "src sink(preSQLs: ['TRUNCATE TABLE dbo.people']) ~> dst", "id,name\n5,a\n,b\n", "NOT NULL"),
        (SOURCE + "src sink(postSQLs: ['DELETE FROM dbo.nowhere']) ~> dst", "id,name\n5,a\n", "nowhere"),
        (SOURCE + "src sink(allowSchemaDrift: false) ~> dst", "id,name,more\n5,a,b\n", "'more'"),
    ],
)
def test_a_failing_sink_leaves_its_table_as_it_was(export, script, rows, says):
    export.database("CREATE TABLE dbo.people (id int NOT NULL, name varchar(9))")
    to_table(export, SOURCE + "src sink() ~> dst")
    assert says in to_table(export, script, rows, ok=False).error
    assert export.sql("select * from dbo.people order by 1") == [(1, "Ann"), (2, "Bob"), (3, "Cy")]


def test_a_table_keeps_its_types_and_gains_drifted_columns(export):
    export.database("CREATE TABLE dbo.people (id bigint, name varchar(9)); CREATE TABLE dbo.log (n int)")
    sql = (
        "preSQLs: ['INSERT INTO dbo.log SELECT COUNT(*) FROM dbo.people'], "
        "postSQLs: ['INSERT INTO dbo.log SELECT COUNT(*) FROM dbo.people']"
    )
    to_table(export, SOURCE + "src sink() ~> dst")
    to_table(
        export, f"{SOURCE}src derive(id = id + 0.9) ~> d d sink(truncate: true, {sql}) ~> dst", "id,name,more\n5,a,b\n"
    )
    assert export.sql("select *, typeof(id) from dbo.people") == [(5, "a", "b", "BIGINT")]
    assert export.sql("from dbo.log") == [(3,), (1,)]


def test_keys_that_are_not_written_come_from_the_table(export):
    export.database("CREATE TABLE dbo.people (id int IDENTITY(100, 1), name varchar(9))")
    to_table(export, ALTERED % "skipKeyWrites: true", "id,name\n1,s1\n")
    to_table(export, ALTERED % "skipKeyWrites: true", "id,name\n100,s2\n7,new\n")
    assert export.sql("from dbo.people order by 1") == [(100, "s2"), (101, "new")]


def test_sinks_go_in_order_shared_rows_are_read_once_and_a_retry_repeats_none(export):
    export.database(
        "CREATE TABLE dbo.people (id int, name varchar(40)); CREATE TABLE dbo.other (id int CHECK (id < 0), "
        "name varchar(40))"
    )
    export.table("other", "other")
    export.table("table", "people")
    script = (
        SOURCE + "src derive(name = uuid()) ~> d d sink(saveOrder: 2) ~> late d sink(saveOrder: 1, "
        "preSQLs: ['DELETE FROM dbo.people']) ~> dst"
    )
    to_files(export, script, dst="table", late="other", ok=False)
    export.sql("create or replace table dbo.other (id int, name text)")
    with export.project() as project:
        assert project.retry().succeeded
    assert export.sql("select count(*) from dbo.people") == [(3,)]
    export.sql("truncate dbo.people; truncate dbo.other")
    export.go(execute())
    assert export.sql("select count(*) from dbo.people join dbo.other using (id, name)") == [(3,)]


def test_continue_on_error_writes_the_other_sinks_and_still_fails(export):
    script = SOURCE + "src sink(rowUrlColumn: 'name', saveOrder: 1) ~> bad src sink(saveOrder: 2) ~> dst"
    to_files(export, script, "id,name\n1,\n", bad="out", ok=False)
    assert export.lake("out") == {}
    assert "sink 'bad'" in export.go(execute({"continueOnError": True}), ok=False).error
    assert contents(export) == {"done/part-00000": "id,name\n1,\n"}


def test_parameters_are_read_twice_and_the_output_has_rows_and_counts(factory):
    factory.write("lake/in/2020.csv", PEOPLE)
    location = {"type": "AzureBlobStorageLocation", "container": "in", "fileName": expression("@dataset().file")}
    factory.dataset(
        "any",
        "DelimitedText",
        "lake",
        {"parameters": {"file": {"type": "string"}}},
        location=location,
        firstRowAsHeader=True,
    )
    declared = (
        "parameters{ who as string, n as integer, day as string, keys as string[], rule as string, d as long (5) }\n"
    )
    made = "who = $who, n = $n + $d, day = $day, key = $keys[2], rule = $rule, extra = $undeclared"
    script = (
        f"{declared}{SOURCE}src sort(desc(id, true)) ~> s s select(mapColumn({made})) ~> m m sink(store: 'cache', "
        f"output: true) ~> dst"
    )
    add_flow(factory, script, src="any")
    passed = {
        "who": expression("'@{pipeline().parameters.who}'"),
        "n": expression("@add(1, 2)"),
        "day": expression("@concat('2024-', '01-31')"),
        "keys": "['a', 'b']",
        "rule": "upper(name)",
        "undeclared": "true()",
        "unused": "1",
    }
    status = "activity('run').output.runStatus"
    run = factory.go(
        execute(
            {"cacheSinks": {"firstRowOnly": True}}, parameters=passed, datasetParameters={"src": {"file": "2020.csv"}}
        ),
        setting("count", f"@string({status}.metrics.dst.sources.src.rowsRead)", "run"),
        parameters={"who": {"type": "string", "defaultValue": "O'Neil' + name + '"}},
    )
    row = {"who": "O'Neil' + name + '", "n": 8, "day": "2024-01-31", "key": "b", "rule": "CY", "extra": True}
    assert run.steps[0].output["runStatus"]["output"] == {"dst": {"value": [row], "count": 1}}
    assert run.variables["it"] == "3"


def test_flowlets_and_libraries_come_from_the_export(factory):
    factory.add(
        "dataflow", "lib", type="UDFLibrary", typeProperties={"scriptLines": ["loud(string) as string = upper(i1)"]}
    )
    inner = "parameters{ end as string }\ninput(order: 0) ~> i i derive(name = loud(name) + $end) ~> d d output() ~> o"
    libraries = [reference("lib", "DataFlow")]
    factory.add("dataflow", "shout", type="Flowlet", typeProperties={"script": inner, "udfLibraries": libraries})
    script = SOURCE + "src compose(mapColumn(name), composition: 'shout') ~> c@(o) c@o sink() ~> dst"
    to_files(factory, script, c={"flowlet": reference("shout", "DataFlow", end="'!'")})
    assert contents(factory) == {"done/part-00000": "name\nANN!\nBOB!\nCY!\n"}


def test_check_judges_each_flow_and_the_pipelines_that_run_it(export):
    to_files(export, SOURCE + "src sink() ~> dst")
    add_flow(export, SOURCE + "src sink(format: 'adobecampaign') ~> dst", "spare", src="people", dst="out")
    with export.project() as project:
        found = project.check()
        assert project.preview("spare", "src").num_rows == 3
    assert [(each.name, each.supported) for each in (*found.pipelines, *found.dataflows)] == [
        ("p", True),
        ("flow", True),
        ("spare", False),
    ]
    assert (
        "data flow 'spare': step 'dst', line 2, column 5: the format 'adobecampaign'" in found.dataflows[1].problems[0]
    )
    add_flow(export, SOURCE + "src derive(x = ERROR_FUNCTION('')) ~> d d sink() ~> dst", src="people", dst="out")
    with pytest.raises(sqlpipe.Refused, match="ERROR_FUNCTION"):
        export.go(execute())


def test_compile_gives_a_select_that_a_model_can_hold_on_any_target(export, postgres):
    steps = """src filter(id > 1) ~> some some derive(name = upper(name), half = id / 2) ~> d
        d, src join(d@id == src@id + 1, joinType: 'left') ~> j
        j aggregate(groupBy(d@name), n = count(), before = max(src@name), half = sum(half)) ~> g g sort(asc(name,
        true)) ~> s s sink() ~> dst"""
    to_files(export, SOURCE + steps)
    wanted = [("BOB", 1, "Ann", 1.0), ("CY", 1, "Bob", 1.5)]
    with export.project() as project:
        [(name, sql)], [(_, ported)] = project.compile("p"), project.compile("p", to="postgres")
        assert "WITH" in project.compile("p", to="tsql")[0][1]
    assert (name, export.sql(sql)) == ("run/dst", wanted)
    assert max(map(len, sql.split("read_csv")[1].splitlines()[1:])) < 160
    postgres.sql("create schema sources; create table sources.src (id text, name text)")
    postgres.sql("insert into sources.src values (1, 'Ann'), (2, 'Bob'), (3, 'Cy')")
    assert postgres.sql(ported) == wanted
