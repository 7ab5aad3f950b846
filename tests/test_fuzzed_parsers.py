"""Any text gives each of sqlpipe's own parsers a result or a located error, quickly.

The texts are the suite's own cases, damaged at random. SQLPIPE_FUZZ_ROUNDS=200000 looks further.
"""

import os
import random
import re
import signal
from collections.abc import Callable
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import pytest
import yaml as pyyaml
from conftest import ROOT

from sqlpipe import Refused, SqlpipeError
from sqlpipe.adf.dataflow import syntax as flows
from sqlpipe.adf.expressions import syntax as expressions
from sqlpipe.adf.powerquery import syntax as power_query
from sqlpipe.connections.tsql.syntax import batches
from sqlpipe.project import yaml
from sqlpipe.sql import lexer

ROUNDS = int(os.environ.get("SQLPIPE_FUZZ_ROUNDS", 600))
ODD = [*"\0\r\n\t\x0b\x1b\x85\xa0\u2028\ufeff\ud800\uffff\U0001f600\u0301\u202e\xb2\u0663\u0130\u017f\xdf\\'\"`"]
ODD += ["9" * 5000, "0x" + "f" * 5000, "1e999999", "\\ud800", "#(D800)", "#(0010FFFF)"]


@cache
def cases(name):
    text = (ROOT / "tests" / name).read_text(encoding="utf-8")
    return pyyaml.load(text, pyyaml.CSafeLoader) if name.endswith(".yml") else text


def flow_scripts():
    steps = cases("dataflow/steps.yml")
    scripts = [each["script"] for each in (*steps["cases"].values(), *steps["mistakes"])]
    values = re.findall(r"(?m)^(.+) => ", cases("data/dataflow_expressions.txt"))
    declared = ["parameters{a as decimal(9, 2) (1), b as [string, (c as date 'yy')[]]}", "f(string) as long = i1 + 1"]
    return scripts * 3 + values + declared * 20


def m_scripts():
    found = [text for group in cases("dataflow/power_query.yml").values() for text in group]
    return found + [f'section S; shared #"a b" = let c = {text}, d = (e as text) => e in c;' for text in found]


def tsql_scripts():
    files = (f"data/standin/{name}.sql" for name in ("batches", "changes", "queries", "setup", "text"))
    return [text for file in files for text in re.split(r"-->.*\n", cases(file))] + ["USE a\nGO 2\nSELECT 1"] * 9


def yaml_files():
    texts = [file.read_text()[:600] for file in sorted(ROOT.glob("examples/replicate/**/*.yml"))]
    anchors = "a: &a {b: [1, .5, no], c: !!str 1_0}\nd: {<<: [*a, *a], e: 2027-01-31 07:00}\n? f\n: |\n  g\n---\n"
    return [*texts, anchors, "%YAML 1.1\n---\n- 'a'\n- \"\\u00e9\"\n- >-\n  b\n- {{ c }}\n...\n"]


def read_flow(text):
    (flows.script if "~>" in text or "parameters" in text else flows.library if "i1" in text else flows.expression)(
        text
    )


def read_m(text):
    power_query.step_at(text, len(text))
    power_query.queries(text)


def read_tsql(text):
    for tokens in batches.split(text):
        batches.Parser(text, tokens).what_is_readable()
    batches.parse(text)


def read_yaml(text):
    yaml.as_dbt_reads(yaml.parse(text, "a.yml", is_dbt=len(text) % 2 == 0).tree)


def read_sql(text):
    for dialect in lexer.DIALECTS:
        assert "".join(text[start:end] for _, start, end in lexer.spans(text, dialect)) == text
        assert len(lexer.code_only(text, dialect)) == len(text)
        lexer.split_statements(text, dialect)


def other_sql():
    quoted = "select e'\\'', $a$;$a$, q'[']', nq'!a!', `b`, [c]]]; # d\n/* /* */ create procedure p() begin 1; end;"
    return tsql_scripts() + [quoted] * 100


class Parser(NamedTuple):
    read: Callable
    seeds: Callable
    where: Callable
    """Of an error: its character, or its line."""


PARSERS = {
    "expression": Parser(
        expressions.parse,
        lambda: [case[0] for group in cases("data/adf_expressions.yml").values() for case in group],
        lambda error: error.position,
    ),
    "flow": Parser(read_flow, flow_scripts, lambda error: error.at),
    "m": Parser(read_m, m_scripts, lambda error: error.at),
    "tsql": Parser(read_tsql, tsql_scripts, lambda error: error.position),
    "yaml": Parser(read_yaml, yaml_files, lambda error: error.place.line and error.place.line - 1),
    "sql": Parser(read_sql, other_sql, lambda error: None),
}


@contextmanager
def bounded(seconds):
    """Of this process's own CPU time, which a busy machine does not use up."""
    before = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("the parser is stuck"))
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def is_accepted(parser, text):
    try:
        with bounded(15):
            parser.read(text)
    except SqlpipeError as error:
        for problem in error.problems if isinstance(error, Refused) else [error]:
            assert parser.where(problem) in range(len(text) + 2), f"no place for {problem} in {text[:500]!r}"
        return False
    return True


def damaged(seeds, rounds):
    chance, cut = random.Random(12), [re.findall(r"\w+|\s+|.", seed) for seed in seeds]
    for _ in range(rounds):
        pieces = list(chance.choice(cut))
        for _ in range(chance.choice([1, 1, 2, 5])):
            other = chance.choice(cut)
            start, length, taken = chance.randint(0, len(pieces)), chance.randint(0, 4), chance.randint(0, len(other))
            span = slice(start, None if chance.random() < 0.1 else start + length)
            repeated = pieces[start : start + length] * chance.choice([2, 3, 70, 300])
            pieces[span] = chance.choice([[], [chance.choice(ODD)], other[taken : taken + 1 + length], repeated])
        yield "".join(pieces)[:20_000]


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_text_gives_a_result_or_a_located_error(name):
    parser = PARSERS[name]
    outcomes = {is_accepted(parser, text) for text in damaged(parser.seeds(), ROUNDS)}
    assert outcomes == ({True} if name == "sql" else {True, False})


@pytest.mark.parametrize(
    ("name", "start", "piece", "times", "end", "is_sound"),
    [
        ("expression", "@", "[", 50_000, "", False),
        ("expression", "@'", "''", 200_000, "", False),
        ("flow", "", "!", 20_000, "a", False),
        ("flow", "f(a as string", "[]", 200, ")", False),
        ("flow", "f(a as decimal(", "9", 5000, ", 2))", False),
        ("flow", "0x", "f", 5000, "", False),
        ("flow", " " * 2_000_000 + '"', "{a}", 3000, '"', True),
        ("m", "", "(", 20_000, "", False),
        ("m", "", "if a then 1 else ", 4000, "1", True),
        ("tsql", "GO", " ", 200_000, "a", False),
        ("tsql", "USE a\nGO ", "2", 5000, "", False),
        ("tsql", "", "/*", 100_000, "", False),
        ("yaml", "", "[", 100_000, "", False),
        ("yaml", "a:", " ", 200_000, "@", False),
        ("yaml", f"a: &a {'a' * 10**6}\nb: [", "*a, ", 1000, "]", False),
        ("yaml", f"a: &a {dict.fromkeys(range(20_000), 0)}\nb: [", "{<<: *a}, ", 100_000, "]", False),
        ("sql", "a", ";", 100_000, "a", True),
        ("sql", "", " q'[", 50_000, "", True),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_long_or_deep_text_does_not_hold_a_parser_up(name, start, piece, times, end, is_sound):
    assert is_accepted(PARSERS[name], start + piece * times + end) == is_sound


def test_an_expression_inside_text_knows_its_place():
    source = """concat('a', "b {upper(c)}")"""
    upper = flows.expression(source).arguments[1].arguments[1]
    assert (upper.at, upper.arguments[0].at) == (source.index("upper"), source.index("c)"))


@pytest.mark.parametrize("character", ["\x1b", "\udcff"])
def test_a_character_that_yaml_forbids_is_named_with_its_line(character):
    with pytest.raises(Refused, match=r"a\.yml:3: YAML: unacceptable character"):
        yaml.parse(f"a: \xe9\xe9\xe9\xe9\xe9\xe9\xe9\nb: 1\nc: {character}\nd: 1\ne: 1\n", "a.yml")
