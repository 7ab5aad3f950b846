"""Ticks as processes: overlapping, killed, cancelled and watching; and what `runs` shows of them."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import pairwise

import duckdb
import pytest
from ticking import subject

from sqlpipe import Refused

DAILY = {"window": "1 day", "start": "2027-01-01"}
GATED = [{"name": "gate", "wait_for": {"of": {"path": "open"}, "poll": 0.05}}]


def until(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


@contextmanager
def going(shop, *arguments):
    with shop.start(*arguments, "--json") as process:
        try:
            yield process
        finally:
            process.kill()


def reply(process, code=0):
    out, err = process.communicate(timeout=120)
    assert process.returncode == code, err
    return json.loads(out)


def statuses(clock):
    return [run.status for run in clock.runs()]


def test_the_json_of_a_tick_and_its_silence_when_nothing_is_due(clock, shop):
    clock.pipeline({"schedule": "0 7 * * *", "timezone": "Europe/Warsaw", "name": "morning", "start": "2027-01-01"})
    clock.pipeline(DAILY, name="bad", activities=[{"name": "no", "fail": "on purpose"}])
    answer = shop.cli("tick", "--now", "2027-01-02T06:00:00Z", "--json", code=1)
    assert [[run[key] for key in ("pipeline", "trigger", "scheduled_at", "status")] for run in answer.json["runs"]] == [
        ["job", "morning", "2027-01-02T07:00:00+01:00", "Succeeded"],
        ["bad", "window", "2027-01-02T00:00:00+00:00", "Failed"],
    ]
    assert f"on purpose\nTo go on from there: sqlpipe retry {answer.json['runs'][1]['run_id']}" in answer.err
    with duckdb.connect(shop.folder / "warehouse.duckdb"):
        quiet = shop.cli("tick", "--now", "2027-01-02T06:01:00Z")
    assert quiet.out + quiet.err == ""
    done = shop.cli(
        "backfill", "bad", "--from", "2027-01-01", "--to", "2027-01-02", "--now", "2028-01-01", "--json", code=1
    )
    assert [run["window_end"] for run in done.json["runs"]] == ["2027-01-02T00:00:00+00:00"]


def test_eight_ticks_at_once_start_each_run_once_and_in_order(clock, shop, state):
    clock.pipeline(DAILY, activities=[{"name": "pause", "wait": 0.01}])
    clock.pipeline({"schedule": "@daily", "start": "2027-01-01"}, name="nightly")
    ticks = [shop.start("tick", "--now", "2027-02-10", "--json") for _ in range(8)]
    reported = [run["run_id"] for tick in ticks for run in reply(tick)["runs"]]
    assert sorted(reported) == sorted(run.run_id for run in clock.runs(status="Succeeded"))
    windows = clock.runs(pipeline="job")
    assert (len(windows), len(clock.runs(pipeline="nightly"))) == (40, 1)
    for one, other in pairwise(windows):
        assert one.firing.end == other.firing.start
        assert one.started_at.timestamp() + one.duration <= other.started_at.timestamp()


def test_a_killed_run_fails_and_the_runs_that_it_only_queued_start(clock, shop, state):
    note = {
        "name": "note",
        "sql": "create table if not exists t (day date); insert into t values ({{ trigger.start.date() }})",
    }
    clock.pipeline(DAILY, activities=[note, *GATED])
    with going(shop, "tick", "--now", "2027-01-04") as tick, shop.api as project:
        until(lambda: any(len(run.steps) == 2 for run in project.runs()))
        assert clock.fired("2027-01-04") == []
        tick.kill()
    until(lambda: statuses(clock) == ["Failed", "Queued", "Queued"])
    shop.write("open", "")
    after = clock.tick("2027-01-05")
    assert [(subject(run), run.error) for run in after.died] == [("01-01/01-02", "the process died")]
    assert [subject(run) for run in after.runs] == ["01-02/01-03", "01-03/01-04", "01-04/01-05"]
    assert (after.failed_windows, clock.tick("2027-01-05").died) == (after.died, [])
    with shop.api as project:
        assert project.retry().succeeded
    assert shop.sql("select count(*), count(distinct day) from t") == [(4, 4)]


DIES_AFTER_CLAIMING = """
import datetime, os, sys, sqlpipe
from sqlpipe.runner.triggers.lanes import Lane
Lane.start = lambda *_: os._exit(9)
sqlpipe.Project(sys.argv[1], now=datetime.datetime(2027, 1, 2)).tick()
"""


@pytest.mark.parametrize("meanwhile", ["nothing", "broken", "removed"])
def test_a_tick_that_died_between_claim_and_start_loses_nothing(clock, shop, meanwhile):
    clock.pipeline(trigger := {"schedule": "@daily", "start": "2027-01-01"})
    assert subprocess.run([sys.executable, "-c", DIES_AFTER_CLAIMING, shop.folder]).returncode == 9
    if meanwhile == "broken":
        shop.write("pipelines/job.yml", "activities: [")
        clock.tick("2027-01-02", ok=False)
    clock.pipeline(*[trigger] * (meanwhile != "removed"))
    clock.tick("2027-01-02T01:00")
    assert statuses(clock) == ["Cancelled" if meanwhile == "removed" else "Succeeded"]


def test_runs_past_the_concurrency_queue_and_can_be_cancelled(clock, shop, state):
    clock.pipeline(DAILY, activities=GATED, concurrency=2)
    with going(shop, "tick", "--now", "2027-01-04") as first:
        until(lambda: statuses(clock) == ["Running", "Running", "Queued"])
        with going(shop, "tick", "--now", "2027-01-05") as second, shop.api as project:
            until(lambda: statuses(clock) == ["Running", "Running", "Queued", "Queued"])
            ids = [run.run_id for run in clock.runs()]
            assert project.cancel(ids[2]).status == "Cancelled"
            assert shop.cli("cancel", ids[0], "--json").json["error"] == "cancelled by `sqlpipe cancel`"
            until(lambda: statuses(clock) == ["Cancelled", "Running", "Cancelled", "Running"])
            shop.write("open", "")
            assert [run["status"] for run in reply(first, 1)["runs"]] == ["Cancelled", "Succeeded", "Cancelled"]
            assert [run["status"] for run in reply(second)["runs"]] == ["Succeeded"]
            with pytest.raises(Refused, match="has already ended"):
                project.cancel(ids[1])
            assert len(project.runs(failed_windows=True)) == 2


def test_a_long_run_holds_up_neither_other_triggers_nor_the_file_that_it_has_done_with(clock, shop):
    shop.profile({"type": "duckdb", "path": "warehouse.duckdb"}, other={"type": "duckdb", "path": "other.duckdb"})
    endless = {
        "name": "long",
        "sql": {"connection": "other", "sql": "select max(hash(range)) from range(100000000000000)"},
    }
    throttle = {"name": "slow", "sql": {"connection": "other", "sql": "set threads = 1"}}
    clock.pipeline(
        DAILY | {"end": "2027-01-02"}, name="a_long", activities=[{"name": "q", "sql": "select 1"}, throttle, endless]
    )
    clock.pipeline(DAILY, activities=[{"name": "q", "sql": "select 1"}])
    with going(shop, "tick", "--now", "2027-01-02") as first:
        until(lambda: statuses(clock) == ["Running", "Succeeded"])
        assert clock.fired("2027-01-03") == ["01-02/01-03"]
        first.send_signal(signal.SIGTERM)
        assert [run["status"] for run in reply(first, 1)["runs"]] == ["Cancelled", "Succeeded"]


def test_watch_goes_on_through_a_long_run_and_a_broken_file(clock, shop):
    clock.pipeline({"schedule": "@daily", "start": "2027-01-01"}, name="long", activities=GATED)
    with going(shop, "tick", "--watch", "--interval", 0.1, "--now", "2027-01-01T12:00") as watch:
        until(lambda: statuses(clock) == ["Running"])
        shop.write("sqlpipe.yml", "name: [")
        assert "sqlpipe.yml:" in until(lambda: "error" in (line := watch.stderr.readline()) and line)
        (shop.folder / "sqlpipe.yml").unlink()
        clock.pipeline({"window": "1 second", "start": "2027-01-01T12:00", "end": "2027-01-01T12:00:02"})
        until(lambda: statuses(clock) == ["Running", "Succeeded", "Succeeded"])
        shop.write("open", "")
        until(lambda: statuses(clock) == ["Succeeded"] * 3)
        watch.send_signal(signal.SIGTERM)
        assert sorted(run["pipeline"] for run in reply(watch)["runs"]) == ["job", "job", "long"]


def test_leaving_a_watch_cancels_its_run_and_leaves_its_queue(clock):
    clock.pipeline(DAILY, activities=GATED)
    with clock.at("2027-01-03") as project:
        for _ in project.watch(0.05):
            if statuses(clock) == ["Running", "Queued"]:
                break
    assert statuses(clock) == ["Cancelled", "Queued"]


def test_a_stopped_backfill_leaves_nothing_for_a_tick_to_start(clock, shop):
    clock.pipeline(DAILY, activities=GATED)
    with going(
        shop, "backfill", "job", "--from", "2026-01-01", "--to", "2026-01-03", "--now", "2027-01-01"
    ) as backfill:
        until(lambda: statuses(clock) == ["Running", "Queued"])
        backfill.send_signal(signal.SIGINT)
        assert [run["status"] for run in reply(backfill, 1)["runs"]] == ["Cancelled"] * 2
    assert clock.fired("2027-01-01") == []
    shop.write("open", "")
    assert clock.backfill("2027-01-01", "2026-01-01", "2026-01-03") == ["01-01/01-02", "01-02/01-03"]


def test_a_triggered_run_queues_for_a_warehouse_that_another_process_holds(clock, shop):
    clock.pipeline(DAILY, activities=[{"name": "q", "sql": "select 1"}])
    with duckdb.connect(shop.folder / "warehouse.duckdb") as held, going(shop, "tick", "--now", "2027-01-02") as tick:
        until(lambda: "is held by" in tick.stderr.readline())
        held.close()
        assert [run["status"] for run in reply(tick)["runs"]] == ["Succeeded"]


def test_a_tick_says_so_if_it_has_no_triggers_or_cannot_reach_its_state(clock, shop, postgres):
    assert "there are no triggers in" in shop.cli("tick").out
    clock.pipeline(DAILY)
    shop.profile(postgres.profile | {"state": "target", "password": "not-the-password"})
    with pytest.raises(Refused, match=r"connection 'target': cannot use the run history: .*password authentication"):
        clock.tick("2027-01-02")


def test_runs_can_be_filtered(clock, shop, state):
    clock.pipeline(DAILY | {"name": "days"})
    clock.tick("2027-01-03")
    shop.write("pipelines/bad.yml", {"activities": [{"name": "no", "fail": "no"}]})
    failed = shop.run("bad", ok=False)
    filters = [
        ({"pipeline": "job"}, 2),
        ({"trigger": "days", "status": "failed"}, 0),
        ({"status": ["Failed", "Succeeded"]}, 3),
        ({"since": "1 hour"}, 3),
        ({"since": failed.started_at}, 1),
        ({"until": failed.started_at.isoformat()}, 2),
    ]
    assert [len(clock.runs(**given)) for given, _ in filters] == [count for _, count in filters]
    with pytest.raises(Refused, match="'lately' is not a time"):
        clock.runs(since="lately")


def test_the_tree_of_a_run_shows_inputs_sql_and_the_failing_iteration(shop):
    divide = {"name": "cast", "lookup": "select {{ item }}::int as n"}
    loop = {"name": "each", "for_each": {"items": [*map(str, range(20)), "\x1b[2J"], "activities": [divide]}}
    shop.write("pipelines/job.yml", {"activities": [loop], "on_failure": [{"name": "say", "log": "oh"}]})
    out = shop.cli("runs", shop.run("job", ok=False).run_id).out
    lines = [line.lstrip("│├└─ ") for line in out.splitlines()]
    assert [line for line in lines if line.startswith(("[", "and ", "on_"))] == [
        *("[0]", "[1]", "[2]", "[20]", "and 17 more; --full shows them", "on_failure")
    ]
    assert {"sql     select '1'::int as n", r"sql     select '\x1b[2J'::int as n"} <= set(lines)
    assert 'output  {"rows": [{"n": 2}], "first": {"n": 2}, "count": 1}' in lines
    assert "\x1b" not in out
