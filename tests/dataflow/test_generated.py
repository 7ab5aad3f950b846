"""Flows of random steps over random rows, against the same steps in plain Python."""

from collections import Counter
from itertools import groupby

from conftest import Shop
from hypothesis import given, settings
from hypothesis import strategies as st

CELLS = st.none() | st.integers(0, 3)
ROWS = st.lists(st.tuples(CELLS, CELLS), max_size=6)
PAIR = "select(mapColumn(k, v))"


def nulls_first(value):
    return -1 if value is None else value


def total(values):
    known = [each for each in values if each is not None]
    return sum(known) if known else None


def groups(rows):
    return [list(each) for _, each in groupby(sorted(rows, key=lambda row: nulls_first(row[0])), lambda row: row[0])]


def matches(key, other):
    return [w for j, w in other if key is not None and j == key]


def outer(rows, other):
    left = [(k, w) for k, _ in rows for w in matches(k, other) or [None]]
    return left + [(None, w) for j, w in other if not matches(j, rows)]


def numbered(rows, _):
    ordered = sorted(rows, key=lambda row: (nulls_first(row[0]), -nulls_first(row[1])))
    return [(place, v) for place, (_, v) in enumerate(ordered, 1)]


def running(rows, _):
    return [
        (k, total(w for _, w in group if nulls_first(w) <= nulls_first(v))) for group in groups(rows) for k, v in group
    ]


# Each takes the columns k and v and gives them back. A comma first reads `other` too, which has j and w.
STEPS = {
    ("filter(!(k > v))",): lambda rows, _: [(k, v) for k, v in rows if None not in (k, v) and k <= v],
    ("derive(k = v, v = iif(k > 1, k, 0))",): lambda rows, _: [(v, k if k and k > 1 else 0) for k, v in rows],
    ("aggregate(groupBy(k), v = toInteger(sum(v)))",): lambda rows, _: [
        (group[0][0], total(v for _, v in group)) for group in groups(rows)
    ],
    ("aggregate(k = toInteger(count()), v = toInteger(countDistinct(v)))",): lambda rows, _: [
        (len(rows), len({v for _, v in rows} - {None}))
    ],
    (", other join(k == j, joinType: 'inner')", "select(mapColumn(k = w, v))"): lambda rows, other: [
        (w, v) for k, v in rows for w in matches(k, other)
    ],
    (", other join(k == j, joinType: 'outer')", "select(mapColumn(k, v = w))"): outer,
    (", other lookup(k == j, multiple: false, pickup: 'last', asc(w, true))", "select(mapColumn(k, v = w))"): (
        lambda rows, other: [(k, max(matches(k, other), key=nulls_first, default=None)) for k, _ in rows]
    ),
    (", other lookup(k == j, multiple: true)", "filter(isMatch())", PAIR): lambda rows, other: [
        (k, v) for k, v in rows for _ in matches(k, other)
    ],
    (", other exists(k == j, negate: true)",): lambda rows, other: [row for row in rows if not matches(row[0], other)],
    (", other union(byName: false)",): lambda rows, other: rows + other,
    (
        "sort(asc(k, true), desc(v, false))",
        "keyGenerate(output(n as integer))",
        "select(mapColumn(k = n, v))",
    ): numbered,
    ("rank(desc(v, false), output(r as integer), dense: true)", "select(mapColumn(k, v = r))"): lambda rows, _: [
        (k, len({w for _, w in rows if nulls_first(w) >= nulls_first(v)})) for k, v in rows
    ],
    ("window(over(k), asc(v, true), v = toInteger(sum(v)))",): running,
    (
        "pivot(groupBy(k), pivotBy(v, ['0', '1']), {} = toInteger(count()))",
        "unpivot(output(name as string, v as integer), ungroupBy(k), ignoreNullPivots: true)",
        PAIR,
    ): lambda rows, _: [(k, count) for (k, v), count in Counter(rows).items() if v in (0, 1)],
}


def query(rows, names):
    values = ", ".join(str((True, *row)) for row in rows).replace("None", "null")
    columns = ", ".join(f"{name}::int as {name}" for name in names)
    return f"select {columns} from (values (false, 0, 0), {values}) t(is_row, {', '.join(names)}) where is_row"


@settings(max_examples=60)
@given(rows=ROWS, other=ROWS, chain=st.lists(st.sampled_from(list(STEPS)), min_size=1, max_size=5))
def test_a_flow_gives_what_python_does(tmp_path_factory, rows, other, chain):
    steps = [text for each in chain for text in each]
    lines = ["source() ~> s0", "source() ~> other", *(f"s{at} {text} ~> s{at + 1}" for at, text in enumerate(steps))]
    datasets = {"s0": {"query": query(rows, "kv")}, "other": {"query": query(other, "jw")}}
    shop = Shop(tmp_path_factory.mktemp("flow"))
    flow = {"script": "\n".join(lines), "datasets": datasets}
    shop.write("pipelines/job.yml", {"activities": [{"name": "it", "dataflow": flow}]})
    with shop.api as project:
        found = project.preview("it", f"s{len(steps)}", limit=10**6).to_pylist()
    for each in chain:
        rows = STEPS[each](rows, other)
    assert Counter((row["k"], row["v"]) for row in found) == Counter(rows)
