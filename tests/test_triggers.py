"""Schedules and windows, on a driven clock."""

import datetime as dt
import random
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ticking import DAILY, FAILS_ON_THE_SECOND, NOTHING, subject, utc

from sqlpipe import Refused
from sqlpipe.runner.triggers.kinds import Schedule, Window

WARSAW = ZoneInfo("Europe/Warsaw")


@pytest.mark.slow
def test_a_year_of_ticks_with_downtime_misses_and_doubles_nothing(clock, state):
    zone = {"timezone": "Europe/Warsaw"}
    clock.pipeline(DAILY | zone | {"delay": "7 hours"}, name="days")
    clock.pipeline({"window": "1 month", "start": "2027-01-01"} | zone, name="months")
    clock.pipeline({"schedule": "30 2 * * *", "start": "2027-01-01"} | zone, name="nightly")
    chance, now, ticks = random.Random(8), utc("2027-01-01"), []
    changes = [utc("2027-03-28T01:00"), utc("2027-10-31T01:00")]
    with clock.at(now) as project:
        while now < utc("2028-01-01T06:00"):
            is_near_a_change = any(abs(now - change) < dt.timedelta(hours=4) for change in changes)
            hours = 0.25 if is_near_a_change else chance.choice([7, 19, 24, 31] * 6 + [24 * 9])
            stops = [
                each for each in (*(c - dt.timedelta(hours=3) for c in changes), utc("2028-01-01T06:00")) if each > now
            ]
            project.now = now = min(now + dt.timedelta(hours=hours), *stops)
            ticks.append(now)
            assert project.tick().succeeded
    for name, count in (("days", 365), ("months", 12)):
        windows = [(run.firing.start, run.firing.end) for run in clock.runs(pipeline=name)]
        assert (len(windows), windows[0][0], windows[-1][1]) == (
            count,
            utc("2026-12-31T23:00"),
            utc("2027-12-31T23:00"),
        )
        assert all(one[1] == other[0] for one, other in pairwise(windows))
    days = clock.runs(pipeline="days")
    assert {f"{run.scheduled_at:%H:%M}" for run in days} == {"07:00"}
    assert sorted((run.firing.end - run.firing.start).seconds // 3600 for run in days)[-3:] == [0, 1, 23]
    assert all(run.now == min(tick for tick in ticks if tick >= run.firing.scheduled_at) for run in days)
    nights = [dt.datetime(2027, 1, 1, 2, 30, tzinfo=WARSAW) + dt.timedelta(days=day) for day in range(366)]
    nights = [changes[0] if night.date() == changes[0].date() else night.astimezone(dt.UTC) for night in nights]
    wanted = sorted({max(night for night in nights if night <= tick) for tick in ticks})
    assert [run.firing.scheduled_at for run in clock.runs(pipeline="nightly")] == wanted


@pytest.mark.parametrize(
    ("cron", "day", "wanted"),
    [
        ("30 2 * * *", "2027-03-28", ["03:00+0200"]),
        ("0,30 2,3 * * *", "2027-03-28", ["03:00+0200", "03:30+0200"]),
        ("30 2 * * *", "2027-10-31", ["02:30+0200"]),
        ("30 * * * *", "2027-10-31", ["02:30+0200", "02:30+0100", "03:30+0100"]),
    ],
)
def test_a_clock_change_neither_skips_nor_repeats_a_daily_time(clock, cron, day, wanted):
    clock.pipeline({"schedule": cron, "timezone": "Europe/Warsaw"})
    runs = [run for n in range(18) for run in clock.tick(utc(day) + dt.timedelta(minutes=10 * n)).runs]
    assert [f"{run.scheduled_at:%H:%M%z}" for run in runs] == wanted


ZONES = st.sampled_from(["UTC", "Europe/Warsaw", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"])
MOMENTS = st.datetimes(dt.datetime(2011, 1, 1), dt.datetime(2028, 1, 1), timezones=st.just(dt.UTC))


@given(ZONES, MOMENTS, st.sampled_from(["1 day", "2 weeks", "1 month", "90 minutes", "1 year"]), st.integers(0, 30))
def test_windows_tile_time_and_each_is_due_once(zone, time, length, delay):
    rule = Window.parse({"window": length, "timezone": zone, "start": "2010-01-31", "delay": f"{delay} hours"})
    start, end = rule.around(time)
    assert start <= time < end
    assert (rule.around(start), rule.around(end)[0]) == ((start, end), end)
    first = rule.around(rule.first_due_after(time))
    assert rule.due(first[1]) > time
    assert first[0] == rule.first or rule.due(first[0]) <= time


@given(ZONES, MOMENTS, st.sampled_from(["30 2 * * *", "0 0 * * *", "*/20 * * * *", "0 0 L * *"]), st.integers(0, 3000))
def test_the_latest_missed_time_is_the_last_of_those_that_were_due(zone, time, cron, minutes):
    rule, now, due = Schedule.parse({"schedule": cron, "timezone": zone}), time + dt.timedelta(minutes=minutes), None
    for each in rule.upcoming(time):
        if each > now:
            break
        due = each
    assert rule.latest(time, now) == due


def test_a_schedule_counts_from_the_first_tick_and_missed_times_are_one_run(clock):
    note = [{"name": "note", "set": {"at": "{{ trigger.scheduled_at.isoformat() }}", "by": "{{ trigger.name }}"}}]
    clock.pipeline({"schedule": "0 7 * * *", "timezone": "Europe/Warsaw", "name": "morning"}, activities=note)
    assert [clock.fired(now) for now in ("2027-01-01T12:00", "2027-01-02T05:59")] == [[], []]
    assert clock.tick("2027-01-02T06:00").runs[0].variables == {"at": "2027-01-02T07:00:00+01:00", "by": "morning"}
    assert [clock.fired(now) for now in ("2027-01-02T06:00", "2027-01-09T05:00")] == [[], ["01-08 07:00"]]


def test_a_schedule_keeps_within_its_start_and_end(clock):
    clock.pipeline({"schedule": "@daily", "start": "2027-01-05", "end": "2027-01-07"})
    days = ("2027-01-04", "2027-01-05", "2031-01-01", "2032-01-01")
    assert [clock.fired(now) for now in days] == [[], ["01-05"], ["01-07"], []]


def test_a_clock_that_goes_back_fires_nothing_again_and_says_so(clock, shop):
    clock.pipeline({"schedule": "@hourly", "start": "2027-01-01"}, DAILY)
    assert len(clock.fired("2027-01-03T05:00")) == 3
    assert "the clock is behind" in shop.cli("tick", "--now", "2027-01-02T00:00").out
    assert [clock.fired(now) for now in ("2027-01-03T05:00", "2027-01-03T06:00")] == [[], ["01-03 06:00"]]
    clock.tick("2027-01-02T00:30", since="now")
    assert clock.fired("2027-01-03T01:00") == ["01-03 01:00"]


def test_an_edited_schedule_does_not_fire_for_times_before_the_edit(clock):
    clock.pipeline({"schedule": "0 7 * * *", "start": "2027-01-01"})
    assert [clock.fired(now) for now in ("2027-01-01T07:00", "2027-01-02T06:30")] == [["01-01 07:00"], []]
    clock.pipeline({"schedule": "0 6 * * *", "start": "2027-01-01"})
    assert [clock.fired(now) for now in ("2027-01-02T06:31", "2027-01-03T06:00")] == [[], ["01-03 06:00"]]


def test_a_disabled_schedule_drops_its_times_and_a_disabled_window_keeps_them(clock):
    clock.pipeline({"schedule": "@daily", "start": "2027-01-01", "enabled": False}, DAILY | {"enabled": False})
    assert clock.fired("2027-01-03T01:00") == []
    clock.pipeline({"schedule": "@daily", "start": "2027-01-01"}, DAILY)
    assert clock.fired("2027-01-03T02:00") == ["01-01/01-02", "01-02/01-03"]


def test_a_window_with_no_start_begins_with_the_first_that_comes_due(clock):
    clock.pipeline({"window": "1 day", "delay": "7 hours"}, {"window": "1 week"})
    times = ("2027-01-02T06:00", "2027-01-02T06:59", "2027-01-02T07:00", "2027-01-04T00:00")
    assert [clock.fired(now) for now in times] == [[], [], ["01-01/01-02"], ["01-02/01-03", "12-28/01-04"]]


def test_the_last_window_stops_at_the_end_and_goes_on_if_that_moves(clock):
    clock.pipeline(DAILY | {"end": "2027-01-02T12:00"})
    assert clock.fired("2027-02-01") == ["01-01/01-02", "01-02/01-02 12:00"]
    clock.pipeline(DAILY | {"end": "2027-01-04"})
    assert clock.fired("2027-02-01") == ["01-02 12:00/01-03", "01-03/01-04"]


def test_no_edit_of_a_window_runs_a_stretch_of_time_twice(clock, state):
    clock.pipeline({"window": "12 hours", "start": "2027-01-02"})
    assert clock.fired("2027-01-02T13:00") == ["01-02/01-02 12:00"]
    clock.pipeline(DAILY)
    assert clock.fired("2027-01-03") == ["01-01/01-02", "01-02 12:00/01-03"]
    clock.pipeline(DAILY | {"name": "renamed", "delay": "1 minute"})
    assert clock.fired("2027-01-04T00:01") == ["01-03/01-04"]
    clock.pipeline()
    assert clock.fired("2027-01-05") == []
    clock.pipeline({"window": "12 hours", "start": "2027-01-01", "name": "renamed"})
    assert clock.fired("2027-01-05") == ["01-04/01-04 12:00", "01-04 12:00/01-05"]


@pytest.mark.parametrize("file", ["triggers.yml", "pipelines/triggers.yml", "models/triggers.yml", "sqlpipe.yml"])
def test_one_trigger_starts_several_pipelines(clock, shop, file):
    for name in ("a", "b"):
        parameters = {"day": {"type": "date"}, "n": 0, "by": "{{ trigger.name }}"}
        shop.write(f"pipelines/{name}.yml", {"parameters": parameters, "activities": NOTHING})
    calls = {"parameters": {"day": "{{ trigger.start }}"}, "pipelines": ["a", {"name": "b", "parameters": {"n": 2}}]}
    shop.write(file, {"triggers": [DAILY | calls | {"name": "both"}]})
    ran = {run.pipeline: run.arguments for run in clock.tick("2027-01-02").runs}
    assert ran == {name: {"day": dt.date(2027, 1, 1), "n": n, "by": "both"} for name, n in (("a", 0), ("b", 2))}
    assert shop.api.check().problems == []


def test_a_failed_window_stays_in_view_until_a_retry_makes_it_good(clock, shop, state):
    clock.pipeline(DAILY, activities=FAILS_ON_THE_SECOND)
    assert [run.status for run in clock.tick("2027-01-04", ok=False).runs] == ["Succeeded", "Failed", "Succeeded"]
    later = clock.tick("2027-01-05")
    assert [[subject(run) for run in runs] for runs in (later.runs, later.failed_windows)] == [
        ["01-04/01-05"],
        ["01-02/01-03"],
    ]
    listed = shop.cli("runs", "--limit", 1, "--json").json["runs"]
    assert [(run["status"], run["window_start"][:10]) for run in listed] == [
        ("Succeeded", "2027-01-04"),
        ("Failed", "2027-01-02"),
    ]
    shop.sql("create table fixed (n int)")
    with shop.api as project:
        assert project.ls()[-1].failed_windows == 1
        assert subject(project.retry()) == "01-02/01-03"
        assert project.runs(failed_windows=True) == []
    assert clock.fired("2027-01-05") == clock.backfill("2027-01-05", "2027-01-01", "2027-02-01") == []
    assert shop.sql("select count(*), count(distinct day) from t") == [(4, 4)]


def test_a_window_that_a_backfill_made_good_cannot_be_retried(clock, shop):
    clock.pipeline(DAILY, activities=FAILS_ON_THE_SECOND)
    failed = clock.tick("2027-01-04", ok=False).runs[1]
    shop.sql("create table fixed (n int)")
    assert clock.backfill("2027-01-04", "2027-01-01", "2027-01-04") == ["01-02/01-03"]
    with pytest.raises(Refused, match="has since been run again"):
        shop.api.retry(failed.run_id)
    with pytest.raises(Refused, match="no failed run"):
        shop.api.retry()


def test_retries_of_a_window_wait_their_interval_and_repeat_no_step(clock, shop, state):
    clock.pipeline(
        DAILY | {"start": "2027-01-02", "retries": 2, "retry_interval": "10 minutes"}, activities=FAILS_ON_THE_SECOND
    )
    counts = [
        len(clock.tick(f"2027-01-03T00:{minute}", ok=ok).runs)
        for minute, ok in (("00", False), ("09", True), ("10", False), ("20", False), ("59", True))
    ]
    assert counts == [1, 0, 1, 1, 0]
    assert shop.sql("select count(*) from t") == [(1,)]


def test_a_retry_gets_a_secret_parameter_from_its_trigger_again(clock, shop, monkeypatch):
    monkeypatch.setenv("KEY", "open-sesame")
    steps = [{"name": "put", "sql": "insert into t values ({{ params.key }})"}]
    clock.pipeline(
        DAILY | {"parameters": {"key": "{{ env_var('KEY') }}"}},
        activities=steps,
        parameters={"key": {"type": "secret"}},
    )
    assert clock.tick("2027-01-02", ok=False).runs[0].arguments == {"key": "***"}
    shop.sql("create table t (key text)")
    assert shop.api.retry().succeeded
    assert shop.sql("from t") == [("open-sesame",)]


def test_a_default_may_read_the_trigger_in_a_manual_run_too(clock):
    clock.pipeline(parameters={"day": {"type": "date", "default": "{{ trigger.scheduled_at }}"}})
    with clock.at("2027-05-01") as project:
        assert project.run("job").arguments == {"day": dt.date(2027, 5, 1)}


def test_a_window_waits_for_those_it_depends_on_and_fails_after_a_week(clock, shop, state):
    clock.pipeline(DAILY | {"depends_on": ["load"]}, name="a_report")
    clock.pipeline(DAILY | {"name": "load"}, activities=FAILS_ON_THE_SECOND)
    reports = [subject(run) for run in clock.tick("2027-01-04", ok=False).runs if run.pipeline == "a_report"]
    assert sorted(reports) == ["01-01/01-02", "01-03/01-04"]
    late = [run for run in clock.tick("2027-01-11", ok=False).runs if not run.succeeded]
    assert [(subject(run), run.error) for run in late] == [
        ("01-02/01-03", "the window waited 7 days for the trigger 'load'")
    ]


def test_giving_a_window_up_frees_those_that_wait_for_it(clock, shop):
    clock.pipeline(DAILY | {"depends_on": [{"offset": "-1 day"}]}, activities=FAILS_ON_THE_SECOND, concurrency=5)
    first, failed = clock.tick("2027-01-30", ok=False).runs
    with pytest.raises(Refused, match="not of a window that stands failed"):
        shop.api.cancel(first.run_id, give_up=True)
    shop.api.cancel(failed.run_id, give_up=True)
    tick = clock.tick("2027-01-30")
    assert ([run.firing.start.day for run in tick.runs], tick.failed_windows) == (list(range(3, 30)), [])


def test_backfill_runs_ended_windows_once_even_before_the_start(clock, state):
    clock.pipeline(DAILY | {"start": "2027-01-03", "timezone": "Asia/Tokyo"})
    assert clock.backfill("2027-01-04T16:00", "2027-01-01T06:00", "2027-02-01") == [
        "01-02/01-03",
        "01-03/01-04",
        "01-04/01-05",
    ]
    assert clock.fired("2027-01-05T16:00") == ["01-05/01-06"]
    assert clock.backfill("2027-02-01", "2027-01-01", "2027-01-04") == ["01-01/01-02"]
    assert clock.backfill("2027-02-01", "2027-01-03", "2027-01-04", rerun=True) == ["01-03/01-04"]
    assert len(clock.backfill("2027-02-01", "2026-12-01", "2027-01-04")) == 31


@pytest.mark.parametrize(
    ("trigger", "start", "message"),
    [
        ({"schedule": "@daily"}, "2027-01-01", "has no window trigger"),
        (DAILY, "2027-03-01", "ends before it starts"),
        (DAILY, "yesterday", "'yesterday' is not a time"),
    ],
)
def test_a_backfill_that_means_nothing_is_refused(clock, trigger, start, message):
    clock.pipeline(trigger)
    with pytest.raises(Refused, match=message):
        clock.backfill("2027-06-01", start, "2027-02-01")


@pytest.mark.parametrize(
    "broken", ["activities: [", "activities: [{name: x, wiat: 1}]\ntriggers: [{window: 1 day, start: 2027-01-01}]"]
)
def test_a_broken_pipeline_stops_no_other_and_loses_no_window(clock, shop, broken):
    clock.pipeline(DAILY, name="fine")
    shop.write("pipelines/job.yml", broken)
    reply = shop.cli("tick", "--now", "2027-01-02", "--json", code=1)
    assert [(run["pipeline"], run["status"]) for run in reply.json["runs"]] == [("fine", "Succeeded")]
    assert "pipelines/job.yml:" in reply.err
    assert shop.cli("tick", "--now", "2027-01-02", "--json", code=2).json["runs"] == []
    clock.pipeline(DAILY)
    assert clock.fired("2027-01-02") == ["01-01/01-02"]


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        ("{schedule: 0 25 * * *}", "bad hour"),
        ("{schedule: 0 0 7 * * *}", "it has 6 fields"),
        ("{shedule: 0 7 * * *}", "Did you mean 'schedule'?"),
        ("{schedule: 0 7 * * *, window: 1 day}", "exactly one of"),
        ("{schedule: 0 7 * * *, delay: 5}", "unknown key 'delay'"),
        ("{schedule: 0 7 * * *, timezone: Europe/Warsow}", "Did you mean 'Europe/Warsaw'?"),
        ("{schedule: 0 7 * * *, timezone: ../../etc}", "unknown time zone"),
        ("{schedule: 0 7 * * *, parameters: {dya: 1}}", "unknown parameter of 'job': 'dya'"),
        ("{schedule: 0 7 * * *, parameters: {day: '{{ trigger.start }}'}}", "member of a schedule trigger"),
        ("{schedule: 0 7 * * *, pipelines: [other]}", "starts only that pipeline"),
        ("{window: 0 days}", "from 1 second to 100 years"),
        ("{window: a while}", "not a length of time"),
        ("{window: 1 day, start: 01/02/2027}", "is not a time"),
        ("{window: 1 day, start: 2027-02-01, end: 2027-01-01}", "'end' must be after"),
        ("{window: 1 day, depends_on: [nobody]}", "unknown window trigger 'nobody'"),
        ("{window: 1 day, depends_on: [{size: 1 day}]}", "negative 'offset'"),
        ("{name: a, window: 1 day, depends_on: [b]}, {name: b, window: 1 day, depends_on: [a]}", "wait for each other"),
        ("{name: a, window: 1 day}, {name: a, window: 1 hour}", "also has a trigger 'a'"),
        ("{file: nothing}", "unknown dataset 'nothing'"),
        ("{file: {table: t}}", "needs a dataset that has a 'path'"),
        ("{file: {path: a.csv, connection: lake}}", "unknown connection 'lake'"),
        ("{file: {path: a.csv}, existing: no}", "'run' or 'skip'"),
        ("0 7 * * *", "a trigger must be keys and values"),
    ],
)
def test_a_bad_trigger_is_named_with_its_line(shop, trigger, message):
    shop.write(
        "pipelines/job.yml", f"parameters: {{day: x}}\nactivities: [{{name: w, wait: 0}}]\ntriggers: [{trigger}]"
    )
    found = shop.api.check()
    assert [each for each in found.problems if each.startswith("pipelines/job.yml:3: ") and message in each], found
    assert not found.pipelines[0].supported


def test_ls_gives_the_next_fire_times_and_makes_no_state(clock, shop):
    clock.pipeline(
        {"schedule": "30 2 * * *", "timezone": "Europe/Warsaw"}, DAILY | {"delay": "7 hours", "end": "2027-03-28"}
    )
    listed = shop.cli("ls", "--now", "2027-03-27T00:00", "--json").json["resources"]
    assert {each["name"]: each["next"] for each in listed if each["kind"] == "trigger"} == {
        "schedule": ["2027-03-27T02:30:00+01:00", "2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"],
        "window": ["2027-03-27T07:00:00+00:00", "2027-03-28T07:00:00+00:00"],
    }
    assert not (shop.folder / ".sqlpipe").exists()
