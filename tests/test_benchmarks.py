"""The benchmarks' harness, on programs that do next to nothing. No test here depends on a time."""

import json
import sys
from xml.etree import ElementTree

import pytest

from benchmarks import ROOT, page
from benchmarks.__main__ import RESULTS, bench, discover
from benchmarks.harness import WORKLOADS, Contender, Row, Workload, once
from benchmarks.inputs import digest, write
from benchmarks.targets import Figures, Measure, faster, headline, under_mb, within

PAGE = "# Speed\n\n<!-- bench: summary -->\n<!-- /bench -->\n\nMethod.\n\n<!-- bench: toys -->\nOld.\n<!-- /bench -->\n"


@pytest.fixture
def root(tmp_path):
    write(tmp_path / page.PAGE, PAGE)
    write(tmp_path / page.MISSES, "greedy: It holds every row.")
    write(tmp_path / RESULTS, '{"versions": {}, "workloads": {}}')
    return tmp_path


def toy(name, title="A toy", ours="1", floor="1", peer="1", script="toys", **more):
    def rows(folder):
        def writer(who, expression):
            program = f"open('{who}', 'w').write(str({expression}))"
            return Contender(who, [sys.executable, "-ISc", program], folder, result=(folder / who).read_text)

        yield Row(title, writer("ours", ours), writer("bare", floor), [writer("rival", peer)], runs=1, **more)

    return Workload(name, script, 1, rows)


def broken(folder):
    raise OSError("no server")


def test_a_run_rewrites_its_own_rows_and_keeps_the_rest(root):
    assert bench([toy("first", "First & old"), toy("second", "Second")], root) == []
    [second] = [line for line in (root / page.PAGE).read_text().splitlines() if line.startswith("| Second")]
    bench([toy("first", "First & new"), toy("third", script="new_toys")], root)
    text = (root / page.PAGE).read_text()
    assert all(kept in text for kept in ("\nMethod.\n", "| First & new | ", second, "\n## New toys\n"))
    assert not any(gone in text for gone in ("Old.", "First & old", "unchecked"))
    assert {"First & new", "Second", "rival"} <= set(ElementTree.parse(root / page.CHART).getroot().itertext())


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"ours": "2"}, "the results differ"),
        ({"floor": "2"}, "the results differ"),
        ({"peer": "2"}, "the results differ"),
        ({"expect": "2"}, "the results differ"),
        (dict.fromkeys(("ours", "floor", "peer"), "''"), "the results differ, or are empty"),
        ({"peer": "1 / 0"}, "rival failed"),
    ],
)
def test_a_wrong_result_gives_no_figure(root, wrong, said):
    assert bench([toy("wrong", **wrong)], root) == ["wrong"]
    assert f"| A toy | **no figure: {said}" in (root / page.PAGE).read_text()


def test_a_failure_loses_no_other_result(root):
    assert bench([toy("before"), Workload("broken", "toys", 1, broken), toy("after")], root) == ["broken"]
    stored = json.loads((root / RESULTS).read_text())["workloads"]
    assert [name for name, each in stored.items() if "ours" in each["rows"][0]] == ["before", "after"]


def test_a_miss_is_shown_with_its_profile(root):
    bench([toy("greedy", ours="len(b'x' * 2**26) and 1", targets=[under_mb(50), under_mb(500)])], root)
    text = (root / page.PAGE).read_text()
    assert "**under 50 MB: missed**<br>under 500 MB: met" in text
    assert "**Missed in `greedy`.** It holds every row." in text


def test_peak_memory_is_not_that_of_the_harness():
    assert once(Contender("nothing", [sys.executable, "-ISc", "pass"])).peak_mb < 30


def test_targets():
    def figures(floor):
        return Figures(Measure(2, 0), Measure(floor, 0), {"dbt": Measure(10, 0), "dlt": Measure(3, 0)}, {})

    targets = (within(2), within(1.9), faster(1.5), faster(2), faster(5, "dbt"))
    assert [each.holds(figures(1)) for each in targets] == [True, False, True, False, True]
    assert [each.text for each in headline(figures(1.5), [])] == ["2x faster"]
    assert headline(figures(1.6), []) == []


def test_a_digest_sees_each_cell_but_not_the_order():
    rows = digest("(values (1, 'a'), (2, 'b'))")
    assert rows == digest("(values (2, 'b'), (1, 'a'))")
    assert rows != digest("(values (1, 'b'), (2, 'a'))")
    assert digest("range(0)") is None


def test_every_script_loads_and_every_stored_row_has_its_workload():
    assert discover()
    assert set(json.loads((ROOT / RESULTS).read_text())["workloads"]) <= set(WORKLOADS)
