from pathlib import Path

import duckdb
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlpipe.sql.origins import OPAQUE, Shape, trace

CASES = yaml.safe_load((Path(__file__).parent.parent / "data" / "column_origins.yml").read_text())
KNOWN = {"a": ["id", "x", "y"], "b": ["id", "z"], "u": [], "v": []}


def origins(sql):
    def table(_, name):
        return Shape.of(name, KNOWN[name], is_whole=bool(KNOWN[name])) if name in KNOWN else OPAQUE

    return {name: " ".join(sorted(map(".".join, found))) for name, found in trace(sql, "duckdb", table).columns}


@pytest.mark.parametrize("sql", CASES)
def test_a_column_is_traced_to_those_it_is_computed_from(sql):
    assert list(origins(sql).items()) == list(CASES[sql].items())


def test_a_union_of_two_thousand_selects_is_traced():
    assert origins(" union all ".join(["select x from a", "select z from b"] * 1000)) == {"x": "a.x b.z"}


@st.composite
def queries(draw, depth=3):
    """A SELECT of sums, and its columns."""
    if not depth:
        table = draw(st.sampled_from("ab"))
        return f"select * from {table}", KNOWN[table]
    (left, first), (right, second) = draw(queries(depth - 1)), draw(queries(draw(st.integers(0, depth - 1))))
    offered = [f"l.{name}" for name in first] + [f"r.{name}" for name in second]
    sums = draw(st.lists(st.lists(st.sampled_from(offered), min_size=1, max_size=2), min_size=1, max_size=3))
    names = draw(st.permutations(["id", "x", "z"]))[: len(sums)]
    fields = ", ".join(f"{' + '.join(terms)} as {name}" for terms, name in zip(sums, names, strict=True))
    forms = [f"with l as ({left}) select {fields} from l, ({right}) r", f"select {fields} from ({left}) l, ({right}) r"]
    return f"select * from ({draw(st.sampled_from(forms))})", names


@settings(max_examples=60)
@given(queries())
def test_origins_agree_with_what_duckdb_adds_up(query):
    """Each input column is its own power of 100, so a sum's digits say which went into it."""
    inputs = ["a.id", "a.x", "a.y", "b.id", "b.z"]
    tables = "with a(id, x, y) as (values (1, 100, 100 ** 2)), b(id, z) as (values (100 ** 3, 100 ** 4))"
    row = duckdb.execute(f"{tables} {query[0]}").fetchall()[0]
    added = [" ".join(name for at, name in enumerate(inputs) if int(value) // 100**at % 100) for value in row]
    assert origins(query[0]) == dict(zip(query[1], added, strict=True))
