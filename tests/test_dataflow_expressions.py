import datetime as dt
import hashlib
import json
import random
import re
import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import product
from pathlib import Path

import duckdb
import pytest

import sqlpipe
from sqlpipe.adf.dataflow import syntax, types
from sqlpipe.adf.dataflow.expressions import Undecided, cast, compile_value, condition, constant, literal
from sqlpipe.adf.dataflow.expressions.compiler import functions
from sqlpipe.adf.dataflow.expressions.table import kind_name
from sqlpipe.adf.dataflow.scope import (
    CHANGE,
    ERRORS,
    MATCH,
    ROW,
    UNDECIDED,
    Cache,
    Field,
    Grouping,
    Scope,
    Surroundings,
    Value,
)
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.sql.json import dumps

NOW = dt.datetime(2027, 1, 31, 7)
LINES = (Path(__file__).parent / "data/dataflow_expressions.txt").read_text(encoding="utf-8").splitlines()
CASES = [re.split(r" (=>|!!|\?\?) ", line) for line in LINES if line and not line.startswith("# ")]
RUNS = 5
# A decimal's quotient has fewer digits if the divisor is a literal, as in Spark.
MAY_DIFFER = ("uuid", "random", "divide")
MAY_FAIL = ("keyvalues", "associate", "trim")
SAMPLES = {
    types.STRING: ["", "a", " Héllo, wörld ", "12.5", "2020-01-31", "UTC"],
    types.BOOLEAN: [True, False],
    types.BYTE: [-128, 3],
    types.INTEGER: [0, 1, 2, -3, 40],
    types.LONG: [-1, 7],
    types.FLOAT: [0.5],
    types.DOUBLE: [0.0, -2.5, 11.005],
    types.decimal(10, 2): [Decimal("-1.25"), Decimal(0)],
    types.decimal(38, 18): [Decimal("7.5")],
    types.DATE: [dt.date(2020, 2, 29)],
    types.TIMESTAMP: [dt.datetime(1969, 12, 31, 23, 59, 59, 500000)],
    types.BINARY: [b"\xff\x00"],
    types.array(types.INTEGER): [[], [3, 1, 2]],
    types.array(types.STRING): [["a", "7"]],
    types.map_of(types.STRING, types.DOUBLE): [{"a": 1.5}],
    types.struct({"a": types.INTEGER, "it's $0": types.STRING}): [{"a": 1, "it's $0": None}],
}


@pytest.fixture(scope="module")
def engine():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection.execute("SET TimeZone = 'UTC'")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with sqlpipe.Project(tmp_path_factory.mktemp("empty"), now=NOW) as opened:
        yield opened


class Stream:
    """Rows that expressions are compiled against and run on."""

    def __init__(self, engine, rows):
        self.engine, self.rows = engine, rows
        relation = engine.sql(f"FROM {rows}")
        named = zip(relation.columns, relation.types, strict=True)
        fields = tuple(Field(name, types.of_engine(kind), f'"{name}"', "source1") for name, kind in named)
        self.scope = Scope(Surroundings(NOW, lambda sql: engine.execute(sql).fetchall()), fields)

    def with_around(self, **changes):
        self.scope = replace(self.scope, around=replace(self.scope.around, **changes))
        return self

    def compile(self, text, **changes):
        return compile_value(syntax.expression(text), replace(self.scope, **changes))

    def run(self, value):
        relation = self.engine.sql(f"SELECT {value.sql} FROM (SELECT *, row_number() OVER () {ROW} FROM {self.rows})")
        assert relation.types[0] == duckdb.sqltype(value.type.sql), value.sql
        return [row[0] for row in relation.fetchall()]

    def values(self, text, **changes):
        return self.run(self.compile(text, **changes))


@pytest.fixture
def stream(engine):
    rows = "(1, 'b', 1.25, {'tags': ['x']}), (2, NULL, 2.50, NULL), (3, 'a', NULL, NULL), (6, 'b', 0.01, NULL)"
    return Stream(engine, f"(VALUES {rows}) rows(id, Name, price, info)")


@pytest.mark.parametrize(("expression", "outcome", "expected"), CASES, ids=[case[0][:60] for case in CASES])
def test_case(project, expression, outcome, expected):
    if outcome == "=>":
        got = json.loads(dumps(project.eval(expression, dataflow=True)))
        assert json.dumps(got) == json.dumps(json.loads(expected))
    else:
        with pytest.raises(sqlpipe.SqlpipeError, match=re.escape(expected)) as raised:
            project.eval(expression, dataflow=True)
        assert isinstance(raised.value, sqlpipe.Refused) == (outcome == "!!")


def test_eval_command(shop):
    context = shop.write("context.json", json.dumps({"parameters": {"names": ["a", "b"]}}))
    reply = shop.cli(
        "eval", "--dataflow", "$names[2] + year(currentDate())", "--context", context, "--now", "2020-01-01"
    )
    assert reply.out == "b2020\n"
    assert "1 + nope()\n      ^" in shop.cli("eval", "--dataflow", "1 + nope()", code=2).err
    assert "mode 8" in shop.cli("eval", "--dataflow", "round(0.5, 0, 8)", code=1).err


@pytest.mark.parametrize("name", sorted(name for name in functions() if name.isalnum()))
def test_a_function_has_its_declared_type_and_treats_a_column_as_a_literal(engine, name):
    function, chance = functions()[name], random.Random(name)
    fitting = {"datetime": ("date", "timestamp"), "number": types.NUMBERS, "integral": types.INTEGRALS}
    runs = 0
    for _ in range(200):
        words = [word for word in function.parameters if word[-1] not in "?*" or chance.random() < 0.5]
        given = {}
        for index, word in enumerate(words):
            names = fitting.get(kind_name(word), [kind_name(word)])
            kind = chance.choice([each for each in SAMPLES if each.name in names] or list(SAMPLES))
            given[f"c{index}"] = literal(chance.choice([*SAMPLES[kind], None]), kind)
        columns = ", ".join(f"{value.sql} AS {column}" for column, value in given.items())
        stream = Stream(engine, f"(SELECT 0 AS unread, {columns})").with_around(parameters=given)
        grouping = Grouping(over="" if function.step == "window" else None)
        as_literals = [f"${column}" for column in given]
        mixed = [each if re.search("[!~]", word) else each[1:] for each, word in zip(as_literals, words, strict=True)]
        with suppress(Mistake, *[duckdb.InvalidInputException] * (name in MAY_FAIL)):
            first, second = (
                stream.values(f"{name}({', '.join(each)})", grouping=grouping) for each in (as_literals, mixed)
            )
            assert dumps(first) == dumps(second) or name in MAY_DIFFER, (mixed, columns)
            if (runs := runs + 1) == (1 if name.startswith(("blake", "norm")) or not words else RUNS):
                break
    assert runs or name in ("unfold", "ismatch", "sha2", "blake2b", "blake2bbinary", "escape", "unescape")


def test_every_cast_has_its_declared_type(engine):
    refused = 0
    for (source, samples), target in product(SAMPLES.items(), SAMPLES):
        rows = ", ".join(f"({literal(each, source).sql})" for each in (None, *samples))
        try:
            value = cast(Value("c", source), target)
        except Mistake:
            refused += 1
            continue
        assert Stream(engine, f"(VALUES {rows}) rows(c)").run(value)[0] is None
    assert refused < len(SAMPLES) ** 2 / 2


def test_nested_casts_match_members_by_name_and_read_formats(stream):
    day = replace(types.DATE, format=("dd.MM.yyyy",))
    target = types.array(types.struct({"N": types.INTEGER, "absent": types.STRING, "day": day}))
    expected = [{"N": 7, "absent": None, "day": dt.date(2020, 2, 1)}, None]
    assert stream.run(cast(stream.compile("[@(day = '1.2.2020', n = '7.9', extra = 1), null]"), target))[0] == expected
    assert stream.run(cast(literal('[{"N": 7.9, "day": "1.2.2020"}, null]'), target))[0] == expected


def test_digests_agree_with_hashlib(engine):
    texts = ["é" * (size // 2) + "x" * (size % 2) for size in (0, 1, 55, 56, 64, 111, 112, 128, 129, 300)]
    stream = Stream(engine, f"(SELECT unnest({literal(texts).sql}) AS text)")
    for expression, digest in {
        "sha2(224, text)": lambda data: hashlib.sha224(data).hexdigest(),
        "sha2(384, text)": lambda data: hashlib.sha384(data).hexdigest(),
        "sha2(512, text)": lambda data: hashlib.sha512(data).hexdigest(),
        "blake2b(200, text)": lambda data: hashlib.blake2b(data, digest_size=25).hexdigest(),
        "crc32(text)": zlib.crc32,
        "sha1(-2, text, 2.5, 3L)": lambda data: hashlib.sha1(
            struct.pack("<i", -2) + data + struct.pack("<dq", 2.5, 3)
        ).hexdigest(),
    }.items():
        assert stream.values(expression) == [digest(text.encode()) for text in texts]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("sum(id) / count()", 3),
        (
            "[count(Name), countAll(Name), count(Name, price), countDistinct(Name), countAllDistinct(Name)]",
            [3, 4, 2, 2, 3],
        ),
        (
            "[sumIf(id > 1, id), countIf(id > 1), countIf(id > 1, Name), maxIf(id < 3, id), sumIf(false, id)]",
            [11, 3, 2, 2, None],
        ),
        ("toString(avg(price))", "1.253333"),
        ("[first(Name), last(iif(id < 4, Name)), last(iif(id < 4, Name), true)]", ["b", None, "a"]),
        (
            "[collect(Name), collectUnique(Name), topN(Name, id, 2)]",
            [["b", None, "a", "b"], ["b", None, "a"], ["b", "a"]],
        ),
        ("[isDistinct(id), isDistinct(Name)]", [True, False]),
        ("[skewness(id), kurtosis(id), variancePopulation(id)]", pytest.approx([4.5 / 3.5**1.5, -1, 3.5])),
        ("map(collect(id), #item - min(id))", [0, 1, 2, 5]),
    ],
)
def test_aggregates(stream, expression, expected):
    assert stream.values(expression, grouping=Grouping()) == [expected]


def test_a_pivots_filter_joins_that_of_a_function(stream):
    assert stream.values("sumIf(id > 1, id)", grouping=Grouping(where="Name = 'b'")) == [6]
    with pytest.raises(Mistake, match="not inside another"):
        stream.compile("sum(max(id))", grouping=Grouping())


def test_windows(stream):
    window = Grouping(over='ORDER BY "id"', frame="ROWS BETWEEN 1 PRECEDING AND CURRENT ROW")
    got = stream.values(
        "[rowNumber(), sum(id), lag(id, 1, 0), lead(id), nTile(2), length(last(Name, true))]", grouping=window
    )
    assert got == [[1, 1, 0, 2, 1, 1], [2, 3, 1, 3, 1, 1], [3, 5, 2, 6, 2, 1], [4, 9, 3, None, 2, 1]]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (
            "[byName('NAME'), byName('nope'), byPosition(2), byPosition(9), byOrigin('Name', 'other')]",
            ["b", None, "b", None, None],
        ),
        ("[byPath('info.tags[1]'), byPath('info.nope')]", ["x", None]),
        ("[hasColumn('ID'), hasColumn('x'), hasPath('info.tags'), hasPath('id.x')]", [True, False, True, False]),
        ("columnNames()", ["id", "Name", "price", "info"]),
        ("md5(byNames(split('id,Name', ','))) == md5(id, Name)", True),
        ("concatWS('|', toString(byNames(['id', 'price'])))", "1|1.25"),
        ("[toString(byNames(['id'])), toString(byNames(['id', 'x']))]", ["1", None]),
        ("array(originColumns('source1')[1])", ["1"]),
        ("expr('id + 1')", 2),
    ],
)
def test_columns_are_found_by_name(stream, expression, expected):
    assert stream.values(expression)[0] == expected


def test_marks_of_earlier_steps(stream):
    errors = "[{'id': 'a1', 'message': 'bad'}]"
    hidden = {CHANGE: "'delete'", ERRORS: errors, MATCH: "TRUE", f"{MATCH}_other": "FALSE"}
    marks = "[isInsert(), isDelete(), isError(), hasError('a1'), hasError('a2')]"
    assert stream.values(marks, hidden=hidden)[0] == [False, True, True, True, False]
    assert stream.values(marks)[0] == [True, False, False, False, False]
    assert stream.values("[isMatch(), isMatch('Other')]", hidden=hidden)[0] == [True, False]
    assert stream.values("assertErrorMessages()", hidden=hidden)[0] == {"a1": "bad"}


def test_cached_lookups(stream):
    fields = (Field("id", types.INTEGER, '"id"'), Field("Name", types.STRING, '"Name"'))
    cache = Cache("(VALUES (2, 'z'), (1, 'y'), (2, 'x')) cached(id, Name)", fields, fields[:1])
    stream.with_around(cache=lambda _: cache)
    assert stream.values("names#lookup(id).Name") == ["y", "z", None, None]
    assert stream.values("names#mlookup(id).Name") == [["y"], ["z", "x"], [], []]
    assert stream.values("names#lookup(names#lookup(id).id + 1).Name") == ["z", None, None, None]
    assert stream.values("map([id, 2], names#lookup(#item).Name + names#output().Name)")[0] == ["yz", "zz"]
    assert stream.values("toInteger(names#outputs()[2].Name + id)") == [None] * 4
    assert constant(syntax.expression("names#output().id + 1"), stream.scope) == 3
    with pytest.raises(Mistake, match="takes 1 key, not 2"):
        stream.compile("names#lookup(1, 2)")


def test_user_functions(stream):
    library = syntax.library(
        "same(string) as boolean = i1 == i1, twice(integer) as string = i1 * 2, loop(integer) as integer = loop(i1),"
        " peek(integer) as integer = id, scale(integer[], integer) as integer[] = map(i1, #item * i2)"
    )
    stream.with_around(functions={each.name: each for each in library})
    assert stream.values("TWICE('7.9')")[0] == "14"
    assert stream.values("same(uuid())") == [True] * 4
    assert stream.values("map([2, 3], scale([1, 10], #item))")[0] == [[2, 20], [3, 30]]
    for call, message in {"1 + loop(1)": "calls itself", "1 + peek(1)": "in peek.*unknown column 'id'"}.items():
        with pytest.raises(Mistake, match=message) as raised:
            stream.compile(call)
        assert raised.value.at == 4


def test_constants_and_conditions(stream):
    stream.with_around(parameters={"day": literal("2020-01-31", types.DATE), "later": UNDECIDED})
    assert constant(syntax.expression("map([$day], #item + 1)"), stream.scope) == [dt.date(2020, 2, 1)]
    assert constant(syntax.expression("size(columnNames())"), stream.scope) == 4
    for text in ("upper(Name)", "map([1], #item + id)", "byName('id')", "@(a = id)"):
        with pytest.raises(Mistake, match="cannot depend on"):
            constant(syntax.expression(text), stream.scope)
    with pytest.raises(Undecided):
        constant(syntax.expression("length($later) > 1"), stream.scope)
    with pytest.raises(Mistake, match="must be a boolean"):
        condition(syntax.expression("id"), stream.scope)


def test_what_only_a_run_knows_is_still_checked(stream):
    for text in ("toInteger(byName('x')) + 1", "map(byName('x'), #item.a)", "md5(columns())", "@(a = byPosition(9))"):
        assert stream.compile(text, may_drift=True) == UNDECIDED
    for text, error in {
        "map(x, nope(#item))": NotBuilt,
        "toDate(x, 'YYYY')": NotBuilt,
        "rlike(x, '(?=a)')": NotBuilt,
        "toDate(x, 'yyyy-QQ')": Mistake,
        "left(x)": Mistake,
    }.items():
        with pytest.raises(error):
            stream.compile(text, is_open=True)


@pytest.mark.parametrize("layer", ["toInteger(toString(@))", "round(@, 2)", "@ + id", "toDecimal(@) / 1", "abs(@)"])
def test_sql_grows_in_step_with_the_expression(stream, layer):
    nested = ["id"]
    for _ in range(24):
        nested.append(layer.replace("@", nested[-1]))
    assert len(stream.compile(nested[24]).sql) < 3 * len(stream.compile(nested[12]).sql)
    assert stream.values(nested[24])[0] == (25 if "+" in layer else 1)


def test_common_expressions_can_be_written_for_other_engines(shop, stream):
    both = ["toInteger(Name) + id", "toDate(Name)", "toBoolean(Name)", "price / id", "round(id / 3, 2)"]
    postgres = ["toTimestamp(Name)", "toDate(Name, 'MM/dd/yyyy')", "toString(id / 3)", "toLong(Name) + 1"]
    with shop.api as project:
        for engine, expressions in {"tsql": both, "postgres": both + postgres}.items():
            columns = ", ".join(f"{stream.compile(each).sql} AS c{index}" for index, each in enumerate(expressions))
            query = f"SELECT {columns} FROM (SELECT 1 AS id, 'a' AS Name, 1.25 AS price) AS one"
            assert "c4" in str(project.compile(inline=query, to=engine))
