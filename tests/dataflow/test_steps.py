"""Each transformation, on the cases in steps.yml."""

import datetime as dt
import re
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from sqlpipe import Refused, SqlpipeError

DATA = yaml.safe_load(Path(__file__).with_name("steps.yml").read_text())


def declare(shop, script, **more):
    """A pipeline whose flow is the script, after each source that the script does not write itself."""
    unwritten = (name for name in DATA["sources"] if not re.search(rf"~> {name}\b", script))
    shop.write("flow.dfs", "".join(f"source(allowSchemaDrift: true) ~> {name}\n" for name in unwritten) + script)
    datasets = {name: {"query": sql} for name, sql in DATA["sources"].items()}
    flow = {"script": "flow.dfs", "datasets": datasets | more.pop("datasets", {}), **more}
    shop.write("pipelines/job.yml", {"activities": [{"name": "it", "dataflow": flow}]})


def plain(value):
    return float(value) if isinstance(value, Decimal) else str(value) if isinstance(value, dt.date) else value


def preview(shop, step, **options):
    with shop.api as project:
        table = project.preview("flow", step, **options)
    return [table.column_names, *([plain(value) for value in row.values()] for row in table.to_pylist())]


@pytest.mark.parametrize("title", DATA["cases"])
def test_a_step_gives_its_rows(shop, title):
    case = DATA["cases"][title]
    declare(shop, case["script"])
    with shop.api as project:
        assert project.check().problems == []
    names, *rows = preview(shop, "out" if "~> out" in case["script"] else "texts")
    wanted_names, *wanted = case["rows"]
    assert names == wanted_names
    assert rows == wanted if case.get("ordered") else sorted(rows, key=str) == sorted(wanted, key=str)


@pytest.mark.parametrize("case", DATA["mistakes"], ids=lambda case: case["says"][-1])
def test_a_mistake_is_refused_before_anything_runs(shop, case):
    declare(shop, case["script"])
    with shop.api as project:
        [verdict] = project.check().dataflows
        with pytest.raises(Refused):
            project.run("job")
    assert verdict.name == "flow"
    assert all(words in verdict.problems[0] for words in case["says"]), verdict.problems


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("people derive(x = nome) ~> out", "step 'out'.*unknown column 'nome'(?s:.*)id, name, team, pay"),
        ("people, teams join(true()) ~> j j filter(id > 1) ~> out", "called 'id'(?s:.*)people@id or teams@id"),
        ("people aggregate(x = id) ~> a a filter(true()) ~> out", "step 'a'.*GROUP BY"),
        ("people foldDown(unroll(name), mapColumn(id)) ~> out", "'name' is not an array, but string"),
        (
            "source(output(nope as string), validateSchema: true) ~> texts texts filter(true()) ~> out",
            "no column 'nope'",
        ),
        (
            "people assert(expectTrue(id < 4, false, 'small', null, 'id ' + toString(id)), abort: true) ~> a "
            "a filter(id == 1) ~> out",
            "step 'a'.*the assertion 'small' failed: id 4",
        ),
    ],
)
def test_what_only_the_real_columns_or_rows_show_names_its_step(shop, script, says):
    declare(shop, script)
    with pytest.raises(SqlpipeError, match=says):
        preview(shop, "out")


def test_a_flowlet_takes_streams_and_parameters_and_may_call_another(shop):
    shop.write(
        "tag.dfs",
        """
        parameters{ mark as string ('?') }
        input(output(label as string), order: 0) ~> rows
        rows derive(label = label + $mark) ~> tagged
        tagged compose(mapColumn(label), composition: 'shout') ~> loud@(done)
        loud@done output() ~> result
        """,
    )
    shop.write("shout.dfs", "input(order: 0) ~> rows rows derive(label = upper(rows@label)) ~> up up output() ~> done")
    script = """
        teams compose(mapColumn(label = title), composition: 'tag') ~> first@(result)
        texts compose(mapColumn(label = other), composition: 'tag') ~> second@(result)
        first@result, second@result union(byName: true) ~> out
    """
    declare(shop, script, flowlets={"tag": "tag.dfs", "shout": "shout.dfs"}, parameters={"first/mark": "'!'"})
    assert preview(shop, "out") == [["label"], ["ALPHA!"], ["AGAIN!"], ["GAMMA!"], ["X?"], ["Y?"], ["Z?"]]
    shop.write("shout.dfs", "input() ~> rows rows compose(composition: 'tag') ~> again@(done)")
    with pytest.raises(SqlpipeError, match="the flowlet 'tag' calls itself"):
        preview(shop, "out")


def test_functions_come_from_a_library(shop):
    shop.write(
        "library.dfs",
        "twice(integer) as integer = i1 * 2,\nlabel(string, integer) as string = i1 + toString(twice(i2))",
    )
    declare(shop, "teams derive(x = label(team, id)) ~> d d select(mapColumn(x)) ~> out", functions=["library.dfs"])
    assert preview(shop, "out") == [["x"], ["a2"], ["a4"], ["c6"]]


def test_native_parameters_are_values(shop):
    script = "parameters{ who as string, least as integer (3) }\n"
    script += "source() ~> people source() ~> teams source() ~> texts source() ~> orders\n"
    declare(
        shop, script + "people filter(id >= $least || name == $who) ~> f f select(mapColumn(id, who = $who)) ~> out"
    )
    who = "' + upper('x') + '"
    assert preview(shop, "out", parameters={"who": who, "least": "4"}) == [["id", "who"], [4, who]]
    for given, says in (
        ({}, "'who' has no value"),
        ({"who": "", "least": "x"}, "is not an integer"),
        ({"woh": 1}, "'who'"),
    ):
        with pytest.raises(SqlpipeError, match=says):
            preview(shop, "out", parameters=given)


def test_drifted_text_gets_the_type_that_holds_it(shop):
    rows = "('1', '1.5', 'true', '2020-01-02', '3000000000', '1'), (null, '2', 'FALSE', '2020-01-03', '1', 'x')"
    script = "source(allowSchemaDrift: true, inferDriftedColumnTypes: true) ~> texts"
    declare(shop, script, datasets={"texts": {"query": f"select * from (values {rows}) t(a, b, c, d, e, f)"}})
    with shop.api as project:
        kinds = list(map(str, project.preview("flow", "texts").schema.types))
    assert kinds == ["int32", "double", "bool", "date32[day]", "int64", "string"]


def test_a_long_chain_runs_and_one_past_the_limit_is_refused(shop):
    def chain(length):
        steps = (f"s{at} derive(id = id + id - id + 1) ~> s{at + 1}\n" for at in range(length))
        return "people select(mapColumn(id)) ~> s0\n" + "".join(steps)

    declare(shop, chain(300))
    assert preview(shop, "s300", limit=1) == [["id"], [301]]
    declare(shop, chain(5_000))
    with pytest.raises(SqlpipeError, match="limit of 5,000 steps"):
        preview(shop, "s1")
    declare(shop, f"people derive(x = {'abs(' * 200}1{')' * 200}) ~> out")
    with pytest.raises(SqlpipeError, match="nests deeper than the limit"):
        preview(shop, "out")


def test_the_command_lists_steps_and_shows_one(shop):
    declare(shop, "people split(id < 3) ~> s@(few, rest)")
    assert ["s@rest", "split", "people"] in shop.cli("preview", "flow", "--json").json["rows"]
    shown = shop.cli("preview", "it", "s@rest", "--limit", 1, "--json").json
    assert shown == {"columns": ["id", "name", "team", "pay"], "rows": [[3, "Cy", "b", None]]}
    assert "Did you mean 's@few'" in shop.cli("preview", "flow", "s@fw", code=2).err
