import datetime as dt
import json
import re
from collections.abc import Sequence
from decimal import Decimal

import pytest
import yaml
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlpipe
from sqlpipe.adf.expressions import AdfExpression, is_expression, to_text
from sqlpipe.adf.expressions.functions import FUNCTIONS
from sqlpipe.adf.expressions.syntax import MAX_DEPTH
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import Unknown, Value
from sqlpipe.spec.secrets import Secrets

CASES_TEXT = (ROOT / "tests/data/adf_expressions.yml").read_text(encoding="utf-8")
CASES = yaml.safe_load(CASES_TEXT)
NAMES = sorted(function.name for function in FUNCTIONS.values())
PLACE = Place("pipeline/load.json")
SCOPE = {
    "params": {"cfg": {"x-ms-id": 7}},
    "variables": {"name": "Ada"},
    "activities": {"Look up": {"output": {"value": ({"n": 1}, {"n": 2})}}},
    "pipeline": {"RunId": "r1", "globalParameters": {"env": "dev"}},
    "dataset": {"folder": "in"},
    "linked_service": {"host": "db"},
    "trigger": {"outputs": {"windowStartTime": dt.datetime(2027, 1, 1)}},
    "trigger_body": {"fileName": "a.csv"},
    "item": {
        "day": dt.date(2027, 3, 4),
        "at": dt.datetime.fromisoformat("2027-03-04T05:06:07.25+01:00"),
        "price": Decimal("0.10"),
        "id": Decimal("12345678901234567890"),
        "took": dt.timedelta(days=1, seconds=10),
        "raw": b"\x00\xff",
    },
}


def parsed(source):
    return AdfExpression(source, PLACE, lambda: dt.datetime(2027, 1, 31, 7, 8, 9, 123456, dt.UTC))


def error_of(source, scope=SCOPE):
    with pytest.raises(SqlpipeError) as caught:
        parsed(source).evaluate(scope)
    return str(caught.value)


@pytest.mark.parametrize(("source", "expected"), CASES["values"])
def test_value(source, expected):
    assert is_expression(source)
    assert json.dumps(parsed(source).evaluate(SCOPE)) == json.dumps(expected)


@pytest.mark.parametrize(("source", "message"), CASES["refused"])
def test_refused_when_read(source, message):
    with pytest.raises(SqlpipeError, match=re.escape(message)):
        parsed(source)


@pytest.mark.parametrize(("source", "message"), CASES["failures"])
def test_fails_when_evaluated(source, message):
    expression = parsed(source)
    with pytest.raises(SqlpipeError, match=re.escape(message)):
        expression.evaluate(SCOPE)


def test_every_function_has_a_case():
    assert [name for name in NAMES if f"{name}(" not in CASES_TEXT] == []


def test_plain_text_is_no_expression():
    assert not any(map(is_expression, ["", "a@b.c", " @item()", "select @@rowcount"]))


def test_an_error_points_into_the_expression_and_shows_no_text_around_it():
    assert error_of("Password=hunter2;Database=@{div(1, 0)};Key=hunter3").splitlines() == [
        "pipeline/load.json: div(1, 0): division by zero, at character 29 of the expression",
        "  @{div(1, 0)}",
        "    ^",
    ]


@pytest.mark.parametrize("length", [20, 70, 500])
@pytest.mark.parametrize(
    "source", ["@int(item())", "@int(createArray('padding padding', item()))", "@addDays(item(), 1)"]
)
def test_shortening_leaves_no_part_of_a_secret(source, length):
    secrets = Secrets()
    secrets.add(secret := "s3cr3t".ljust(length, "x"))
    assert "s3cr3t" not in secrets.mask(error_of(source, {"item": secret}))


@pytest.mark.parametrize(("before", "after"), [("if(true, ", ", 1)"), ("range(0, 1)[", "]")])
def test_nesting_has_a_limit(before, after):
    def nested(depth):
        return f"@{before * depth}0{after * depth}"

    assert parsed(nested(MAX_DEPTH)).evaluate({}) == 0
    assert "limit of 100 levels" in error_of(nested(MAX_DEPTH + 1))
    assert "limit of 100 levels" in error_of(nested(3000))


def test_a_long_expression_is_not_a_deep_one():
    assert parsed("@null" + "?.a" * 3000).evaluate({}) is None
    assert parsed("@{1}" * 3000).evaluate({}) == "1" * 3000
    assert "nests too deeply" in error_of("@json(item())", {"item": "[" * 100_000})


def test_parts_keep_the_authors_text_apart_from_values():
    assert parsed("in/*/@{variables('name')}_@{add(1, 1)}").parts(SCOPE) == ["in/*/", Value("Ada"), "_", Value(2)]
    assert parsed("@concat('a''', concat(variables('name'), '*'))").parts(SCOPE) == ["a'", Value("Ada"), "*"]
    assert parsed("@toLower('A*')").parts(SCOPE) == [Value("a*")]


def test_references():
    expression = parsed(
        "@{pipeline().Parameters.a.b} @{pipeline().globalParameters['g']} @{pipeline().RunId} @{dataset().d}"
        "@{activity('Look up').output.value[variables('i')]} @{variables(item().name)} @{linkedService()?.s}"
    )
    assert [(each.root, each.member, each.detail) for each in expression.references()] == [
        ("params", "a", "b"),
        ("globals", "g", None),
        ("dataset", "d", None),
        ("activities", "Look up", "output"),
        ("variables", "i", None),
        ("variables", None, None),
        ("item", "name", None),
        ("linked_service", "s", None),
    ]


@pytest.mark.parametrize(
    "source",
    [
        "@activity('a').output.value[0].n",
        "@addDays(item().day, 1)",
        "@if(equals(item(), 1), 1, div(1, 0))",
        "@and(true, item())",
        "@range(0, 2)[item()]",
        "x@{item()}",
    ],
)
def test_what_is_made_of_an_unknown_is_unknown(source):
    assert isinstance(parsed(source).evaluate({"item": Unknown("item"), "activities": Unknown("activities")}), Unknown)


def test_a_long_array_is_read_only_where_needed():
    class Rows(Sequence):
        reads = 0

        def __len__(self):
            return 1_000_000

        def __getitem__(self, index):
            self.reads += 1
            return {"n": range(len(self))[index]}

    scope = {"item": (rows := Rows())}
    source = "@{length(item())} @{empty(item())} @{first(item()).n} @{last(item()).n} @{item()[7].n} @{take(item(), 1)}"
    assert parsed(source).evaluate(scope) == '1000000 False 0 999999 7 [{"n":0}]'
    assert parsed("@item()").evaluate(scope) is rows
    assert 'toUpper([{"n":0},' in error_of("@toUpper(item())", scope)
    assert rows.reads < 30


ATOMS = st.sampled_from(
    [
        *("null", "true", "0", "1", "-1", "2.5", "1e308", "9223372036854775807", "''", "'a'", "'Day'", "'UTC'", "'o'"),
        *("'0001-01-01'", "'9999-12-31T23:59:59-08:00'", "'Tokyo Standard Time'", "'<a b=\"c\"/>'", "'\ud800\0'"),
        *("item()", "item().price", "item().id", "pipeline()", "[]", "[1, [2]]", "json('NaN')", "xml('<a/>')"),
        'json(\'{"$content-type": "xml", "$content": 1}\')',
    ]
) | st.text(max_size=6).map(lambda text: "'" + text.replace("'", "''") + "'")


def calls(arguments):
    call = st.builds(
        lambda name, each: f"{name}({', '.join(each)})", st.sampled_from(NAMES), st.lists(arguments, max_size=3)
    )
    return call | st.builds("{}{}[{}]".format, arguments, st.sampled_from(["", "?"]), arguments)


SCRAPS = st.lists(st.sampled_from([*"@{}()[]'.,?\n -", "@{", "concat", "1"]) | st.text(max_size=2)).map("".join)


@settings(max_examples=1000)
@given(SCRAPS | SCRAPS.map("@{}".format) | calls(st.recursive(ATOMS, calls, max_leaves=4)).map("@{}".format))
def test_any_text_gives_a_result_or_a_located_error(source):
    try:
        outcome = to_text(parsed(source).evaluate(SCOPE))
    except SqlpipeError as error:
        outcome = error
    assert isinstance(outcome, str) or (outcome.place == PLACE and re.search(r"character \d+ of", outcome.message))


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_encodings_give_the_text_back(text):
    source = "@[base64ToString(base64(item())), uriComponentToString(uriComponent(item())), json(string([item()]))[0]]"
    assert parsed(source).evaluate({"item": text}) == [text] * 3


def test_the_eval_command(shop):
    context = shop.write("context.json", '\ufeff{"parameters": {"n": 2}, "now": "2020-01-01T00:00:00Z"}')
    source = "@createArray(pipeline().parameters.n, utcNow())"
    reply = shop.cli("eval", source, "--context", context, "--now", "2027-01-31T08:00:00.1234567+01:00", "--json")
    assert reply.json == {"value": [2, "2027-01-31T07:00:00.1234567Z"]}
    assert shop.cli("eval", "@utcNow('yyyy')", "--context", context).out == "2020\n"
    assert "division by zero" in shop.cli("eval", "@div(1, 0)", code=1).err
    assert "unknown function 'nope'" in shop.cli("eval", "@nope()", code=2).err
    assert "bad.json:2" in shop.cli("eval", "@1", "--context", shop.write("bad.json", "{\n,}"), code=2).err


def test_eval_from_python(shop):
    with shop.api as project:
        assert project.eval("@item().a", {"item": {"A": [1]}}) == [1]
        for context, message in [({"params": {}}, "'parameters'"), ({"variables": 1}, "object"), ({"now": "x"}, "'x'")]:
            with pytest.raises(sqlpipe.Refused, match=message):
                project.eval("@1", context)
        assert project.eval("$n + 1", {"parameters": {"n": 2}}, dataflow=True) == 3
