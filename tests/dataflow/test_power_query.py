"""Power Query: M's meaning through the native activity, and the editor's scripts through an export."""

import json
import shutil
from decimal import ROUND_HALF_EVEN, Decimal
from pathlib import Path

import pytest
import yaml
from conftest import ROOT, Shop
from factories import activity, reference
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlpipe

CASES = yaml.safe_load(Path(__file__).with_name("power_query.yml").read_text(encoding="utf-8"))
TABLES = {
    "people": "from (values (1, 'Ann', 'a', 10), (2, 'bob', 'b', 9), (3, 'Cy', null, null), (4, 'Di', 'a', 30))"
    " t(id, name, team, pay)",
    "teams": "from (values ('a', 'Alpha'), (null, 'None'), ('z', 'Zeta')) t(team, title)",
    "one": "select 'Hello, World' as word, null::text as nothing",
}
SCRIPT = """let
  ids = (t, optional more) => Table.SelectColumns(t, if more = null then {"id"} else {"id", more}),
  joined = (kind) => Table.NestedJoin(people, {"team"}, teams, {"team"}, "teams", kind),
  titles = (kind) => Table.SelectColumns(Table.ExpandTableColumn(joined(kind), "teams", {"title"}, {"t"}), {"id", "t"}),
  // The case
  Result = %s
in Result
"""


def write(shop, expression):
    shop.write("flow.pq", SCRIPT % expression)
    datasets = {name: {"query": sql} for name, sql in TABLES.items()}
    flow = {"name": "flow", "dataflow": {"script": "flow.pq", "datasets": datasets}}
    shop.write("pipelines/job.yml", {"activities": [flow]})


def preview(shop, expression):
    write(shop, expression)
    with shop.api as project:
        return project.preview("flow", "Result")


def lines(table):
    rows = (["null" if each is None else str(each) for each in row.values()] for row in table.to_pylist())
    return " | ".join(map(",".join, [table.column_names, *rows]))


@pytest.mark.parametrize(("expression", "expected"), CASES["values"].items())
def test_a_value(shop, expression, expected):
    [value] = preview(shop, f'Table.AddColumn(one, "it", each {expression})')["it"].to_pylist()
    assert value == expected
    assert isinstance(value, bool) == isinstance(expected, bool)


@pytest.mark.parametrize(("expression", "expected"), CASES["tables"].items())
def test_a_table(shop, expression, expected):
    assert lines(preview(shop, expression)) == expected


@pytest.mark.parametrize(("expression", "expected"), CASES["tables in any order"].items())
def test_a_table_in_any_order(shop, expression, expected):
    assert sorted(lines(preview(shop, expression)).split(" | ")) == sorted(expected.split(" | "))


@pytest.mark.parametrize(("expression", "message"), CASES["refused by check"].items())
def test_check_refuses(shop, expression, message):
    write(shop, expression)
    with shop.api as project:
        assert message in "\n".join(map(str, project.check().problems))


@pytest.mark.parametrize(("expression", "message"), CASES["refused by a run"].items())
def test_a_run_refuses(shop, expression, message):
    with pytest.raises(sqlpipe.SqlpipeError) as caught:
        preview(shop, expression)
    assert message in str(caught.value)


@settings(max_examples=15)
@given(st.lists(st.decimals(-(10**6), 10**6, places=1), min_size=1, max_size=30))
def test_text_becomes_the_nearest_even_whole_number(tmp_path_factory, numbers):
    texts = ", ".join(f'"{each:,f}"' for each in numbers)
    rows = f'Table.ExpandListColumn(Table.AddColumn(one, "n", each {{{texts}}}), "n")'
    found = preview(Shop(tmp_path_factory.mktemp("shop")), f'Table.TransformColumnTypes({rows}, {{"n", Int64.Type}})')
    assert found["n"].to_pylist() == [each.quantize(Decimal(1), ROUND_HALF_EVEN) for each in numbers]


def doubling(first, again):
    steps = ", ".join(f"a{n + 1} = {again.replace('A', f'a{n}')}" for n in range(60))
    return f"let a0 = {first}, {steps} in a60"


@pytest.mark.parametrize(
    "value",
    [
        "not " * 1000 + "true",
        doubling("Text.Upper([word])", "A & A"),
        doubling("{1}", "A & A"),
        f"List.Count({doubling('{1}', '{A, A}')} ?? null)",
        f"({doubling('(x) => x', '(x) => A(A(x))')})(1)",
    ],
    ids=["nesting", "text", "a long list", "a deep list", "calls"],
)
def test_a_script_past_a_limit_is_refused(shop, value):
    with pytest.raises(sqlpipe.SqlpipeError, match=r"limit of|too deeply"):
        preview(shop, f'Table.AddColumn(one, "it", each {value})')


def test_a_long_chain_of_conditions_keeps_its_order(shop):
    chain = " ".join(f"if [pay] <= {n} then {n} else" for n in range(20, 1000))
    found = preview(shop, f'Table.AddColumn(people, "it", each {chain} -1)')
    assert sorted(found["it"].to_pylist()) == [-1, 20, 20, 30]


def test_a_long_script_runs(shop):
    steps = ", ".join(f's{n + 1} = Table.TransformColumns(s{n}, {{"id", each _ + 1}})' for n in range(300))
    shop.write("flow.pq", f"let s0 = people, {steps} in s300")
    flow = {"script": "flow.pq", "datasets": {"people": {"query": TABLES["people"]}, "out": {"table": "counted"}}}
    shop.run([{"name": "flow", "dataflow": flow | {"sinks": {"UserQuery": "sink() ~> out"}}}])
    assert shop.sql("select min(id) from counted") == [(301,)]


BLOB = 'AdfDoc = AzureStorage.BlobContents("https://example.invalid/a?sv=1&sig=hidden")'
CSV = f'{BLOB},Csv = Csv.Document(AdfDoc, [Delimiter = ",", Encoding = TextEncoding.Utf8, QuoteStyle = QuoteStyle.Csv])'
HEADED = f"let {CSV}, PromotedHeaders = Table.PromoteHeaders(Csv, [PromoteAllScalars = true]) in  PromotedHeaders"
JSON = f"let {BLOB}, Json = Json.Document(AdfDoc) in Json"
AS_TABLE = "Table.FromList(%s, Splitter.SplitByNothing(), null, null, ExtraValues.Error)"


def wrangle(factory, source, steps="", reading="", ok=True, **more):
    """Runs a flow of the dataset `in`, whose last step is called Last, and gives the lines that it wrote."""
    user = f'let Source = #"in",\r\n  {steps or "Last = Source"} in Last'
    script = f'section Section1;\r\nshared #"in" = {source};\r\nshared UserQuery = {user};\r\n'
    sources = [{"name": "in", "dataset": reference("in"), "script": reading}]
    factory.add(
        "dataflow", "pq", type="WranglingDataFlow", typeProperties={"sources": sources, "script": script} | more
    )
    factory.files("out", "out/")
    sink = {"name": "out", "dataset": reference("out"), "script": "sink(partitionFileNames:['o.csv']) ~> out"}
    queries = [{"queryName": "UserQuery", "dataflowSinks": [sink]}]
    run = factory.go(
        activity("pq", "ExecuteWranglingDataflow", dataflow=reference("pq", "DataFlow"), queries=queries), ok=ok
    )
    return factory.lake("out")["o.csv"].decode().split() if ok else run.error


@pytest.mark.parametrize(
    ("source", "has_header", "steps", "expected"),
    [
        (HEADED, True, "", ["a,b", "1,x"]),
        (HEADED, False, "", ["a,b", "1,x"]),
        (f"let {CSV} in Csv", False, "", ["Column1,Column2", "a,b", "1,x"]),
        (f"let {CSV} in Csv", False, "Last = Table.PromoteHeaders(Source)", ["a,b", "1,x"]),
        (
            HEADED.replace(" in  PromotedHeaders", ', B = Table.RemoveColumns(PromotedHeaders, {"a"}) in B'),
            True,
            "",
            ["b", "x"],
        ),
    ],
)
def test_csv_comes_from_the_dataset(factory, source, has_header, steps, expected):
    factory.write("lake/in/a.csv", "a;b\n1;x\n")
    factory.files("in", "in/a.csv", columnDelimiter=";", firstRowAsHeader=has_header)
    assert wrangle(factory, source, steps) == expected


@pytest.mark.parametrize(
    ("document", "steps"),
    [
        (
            [{"a": 1, "o": {"b": "x"}}],
            f'T = {AS_TABLE % "Source"}, R = Table.ExpandRecordColumn(T, "Column1", {{"a", "o"}})',
        ),
        ([{"a": 1, "o": {"b": "x"}}], "R = Table.FromRecords(Source)"),
        ({"a": 1, "o": {"b": "x"}}, "R = Table.FromRecords({Source})"),
        ({"items": [{"a": 1, "o": {"b": "x"}}]}, "Items = Source[items], R = Table.FromRecords(Items)"),
    ],
)
def test_json_is_expanded(export, document, steps):
    export.write("lake/in/a.json", json.dumps(document))
    export.files("in", "in/a.json", "Json")
    last = 'Last = Table.ExpandRecordColumn(R, "o", {"b"}, {"o.b"})'
    assert wrangle(export, JSON, f"{steps}, {last}") == ["a,o.b", "1,x"]


def test_parquet_and_tables_keep_their_types(factory):
    factory.database("create table t (n decimal(3,2), d date); insert into t values (1.5, '2020-01-31')")
    factory.write("lake/in/.keep", "")
    factory.sql(
        f"copy (select 1.50 as n, date '2020-01-31' as d) to '{factory.folder}/lake/in/a.parquet'", "other.duckdb"
    )
    steps = 'Last = Table.TransformColumns(Source, {{"n", each _ * 2}, {"d", each Date.AddMonths(_, 1)}})'
    factory.files("in", "in/a.parquet", "Parquet")
    parquet = f"let {BLOB}, Parquet = Parquet.Document(AdfDoc) in Parquet"
    assert wrangle(factory, parquet, steps) == ["n,d", "3.00,2020-02-29"]
    factory.table("in", "t")
    table = 'let AdfDoc = Sql.Database("s", "d", [CreateNavigationProperties = false]), '
    table += 'InputTable = AdfDoc{[Schema="undefined",Item="undefined"]}[Data] in InputTable'
    assert wrangle(factory, table, steps, "source(format: 'table') ~>  in") == ["n,d", "3.00,2020-02-29"]


def test_a_sources_options_and_the_locale_hold(factory):
    factory.write("lake/in/a.csv", 'n,d\n"1.000,5",1.2.2020\n')
    factory.write("lake/in/b.txt", "n,d\n2,\n")
    factory.files("in", "in/")
    steps = 'Last = Table.TransformColumnTypes(Source, {{"n", type number}, {"d", type date}})'
    found = wrangle(factory, HEADED, steps, "source(wildcardPaths:['*.csv']) ~>  in", documentLocale="de-DE")
    assert found == ["n,d", "1000.5,2020-02-01"]
    assert not any("sig=" in file.read_text() for file in factory.folder.glob("imported/**/*.pq"))


def test_the_example_runs_previews_and_compiles(shop):
    shutil.copytree(
        ROOT / "examples/factory", shop.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("lake", ".sqlpipe")
    )
    shop.cli("run", "pl_stock_value")
    written = (shop.folder / "blob/lake/stock_value.csv").read_text()
    assert written.split() == ["Product,Units,Value", "Kettle,16,398.4", "Teapot,3,93.0"]
    assert "North" in shop.cli("preview", "pq_stock_value", "Trimmed text").out
    assert '"Grouped rows" AS (' in shop.cli("compile", "pl_stock_value").out
