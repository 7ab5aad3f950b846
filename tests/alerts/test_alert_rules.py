import datetime as dt
import re
import tempfile
import time
from itertools import islice
from pathlib import Path

import pytest
from alerting import START, Watched, titles
from conftest import Shop
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlpipe

HOURLY = [{"schedule": "0 * * * *"}]


@pytest.fixture(params=["sqlite", "postgres"])
def either_state(request, shop):
    if request.param == "postgres":
        outputs = {"dev": {"type": "duckdb", "path": "warehouse.duckdb"}}
        kept = {"state": "ops", "connections": {"ops": request.getfixturevalue("postgres").profile}}
        shop.write("profiles.yml", {"shop": {**kept, "outputs": outputs}})
    return shop


def test_a_failure_that_repeats_is_counted_and_its_recovery_is_told_once(either_state, web):
    watched = Watched(either_state, [{"webhook": web.url}])
    watched.run(0)
    for minute in range(1, 5):
        watched.run(minute, f"problem {minute}")
    watched.tick(30)
    assert titles(web) == ["job failed"]
    watched.tick(61), watched.tick(62)
    assert titles(web)[1:] == ["job failed 3 more times"]
    assert "problem 4" in web.requests[1].json["error"]
    watched.run(63, "problem 5"), watched.run(64), watched.run(65), watched.tick(200)
    assert titles(web)[2:] == ["job has recovered"]
    assert "it failed once more" in web.requests[2].json["text"]


def test_a_daily_failure_is_told_each_day_and_a_flapping_one_only_so_often(shop, web):
    watched = Watched(shop, [{"webhook": web.url}])
    watched.run(0, "x"), watched.run(1440, "x")
    assert titles(web) == ["job failed"] * 2
    for minute in range(1442, 1462, 2):
        watched.run(minute), watched.run(minute + 1, "x")
    watched.run(1470), watched.tick(1501)
    assert titles(web)[2:] == [
        *["job has recovered", "job failed"] * 2,
        "job has recovered",
        "job failed 8 more times, and has since succeeded",
    ]


@settings(max_examples=8)
@given(st.lists(st.tuples(st.sampled_from([1, 20, 90]), st.booleans()), min_size=3, max_size=10))
def test_every_failure_is_heard_of_exactly_once_and_the_last_word_is_true(serve, steps):
    web, minute = serve(), 0
    with tempfile.TemporaryDirectory() as folder:
        watched = Watched(Shop(Path(folder)), [{"webhook": web.url}])
        for gap, fails in steps:
            watched.run(minute := minute + gap, "x" * fails)
        watched.tick(minute + 60)

    def failures(said):
        counted = re.search(r"failed (once|\d+) more", said["text"])
        is_itself = said["title"] == "job failed"
        return is_itself + (int(counted[1].replace("once", "1")) if counted else 0)

    assert sum(failures(request.json) for request in web.requests) == sum(fails for _, fails in steps)
    assert bool(web.requests and not re.search("recovered|succeeded", titles(web)[-1])) == steps[-1][1]


def test_an_alert_that_is_not_delivered_is_tried_once_at_each_tick(either_state, web):
    web.replies["/"] = [(500, "down"), (429, "slow down"), (200, "ok")]
    watched = Watched(either_state, [{"webhook": web.url}], triggers=HOURLY)
    watched.say("no rows")
    watched.tick(0)
    for minute, attempts in ((53, 1), (54, 2), (55, 3), (56, 3)):
        watched.tick(minute)
        assert titles(web) == ["job failed"] * attempts
    with watched.at(57) as project:
        assert [(each.status, each.attempts) for each in project.alerts()] == [("Sent", 3)]


def test_what_is_waiting_follows_a_corrected_url_and_a_missing_variable_loses_nothing(shop, web):
    watched = Watched(shop, [{"slack": "{{ env_var('NOT_SET_HERE') }}"}, {"teams": "{{ env_var('NOR_THIS', '') }}"}])
    watched.run(0, "no rows")
    with watched.at(0) as project:
        found = {each.channel: (each.status, each.error) for each in project.alerts()}
    assert found["teams/1"] == ("Dropped", "its URL is empty")
    assert "NOT_SET_HERE is not set" in found["slack/1"][1]
    Watched(shop, [{"webhook": f"{web.url}/new"}, {"slack": f"{web.url}/slack"}]).tick(1)
    assert [request.path for request in web.requests] == ["/slack"]


def test_many_pipelines_that_fail_together_make_a_few_messages_and_a_digest(shop, web):
    watched = Watched(shop, [{"webhook": web.url}], triggers=HOURLY)
    for number in range(19):
        watched.pipeline(f"job{number}", triggers=HOURLY)
    watched.say("the database is down")
    watched.tick(0), watched.tick(53)
    told = [each["pipeline"] for request in web.requests for each in request.json["alerts"] or [request.json]]
    assert len(web.requests) <= 6
    assert len(told) == len(set(told)) == 20


def test_a_pipelines_own_alert_and_a_filtered_one_hear_only_of_theirs(shop, web):
    watched = Watched(shop, [{"webhook": f"{web.url}/all"}, {"webhook": f"{web.url}/job", "pipelines": "job"}])
    watched.pipeline("other", alerts=[{"webhook": f"{web.url}/own", "on": "failure"}])
    shop.write("models/bad.sql", "select nothing")
    watched.run(0, "x"), watched.run(2, "x", "other"), watched.run(4, "", "other")
    shop.build("bad", ok=False)
    assert [(request.path, request.json["title"]) for request in web.requests] == [
        ("/all", "job failed"),
        ("/job", "job failed"),
        ("/all", "other failed"),
        ("/own", "other failed"),
        ("/all", "other has recovered"),
        ("/all", "sqlpipe build bad failed"),
    ]


def test_no_success_is_told_when_its_time_has_passed_and_again_as_often(either_state, web):
    watched = Watched(
        either_state, [{"webhook": web.url, "no_success_for": "1 day"}], triggers=[{"schedule": "0 0 1 1 *"}]
    )
    watched.pipeline("by_hand")
    for hour in (0, 23, 25, 26, 48, 50):
        watched.tick(hour * 60)
    assert titles(web) == ["job has not succeeded for 25 hours", "job has not succeeded for 2.1 days"]
    watched.run(51 * 60), watched.tick(74 * 60)
    assert titles(web)[2:] == ["job has recovered"]
    watched.tick(76 * 60)
    assert titles(web)[3:] == ["job has not succeeded for 25 hours"]


def test_a_run_that_took_too_long_is_told_of_at_its_end(shop, web):
    watched = Watched(shop, [{"webhook": web.url, "slower_than": 0.05}], activities=[{"name": "nap", "wait": 0.1}])
    watched.run(0), watched.run(1)
    assert [request.json["event"] for request in web.requests] == ["slow"]


def test_a_tick_tells_of_a_run_that_drags_on_and_of_its_death(either_state, web):
    shop = either_state
    watched = Watched(shop, [{"webhook": web.url, "slower_than": "1 hour"}], activities=[{"name": "nap", "wait": 600}])
    with shop.start("run", "job", "--now", START.isoformat()) as process, shop.api as project:
        while not any(run.steps for run in project.runs()):
            assert process.poll() is None
            time.sleep(0.05)
        watched.tick(30), watched.tick(150), watched.tick(400)
        process.kill()
    deadline = time.monotonic() + 10
    while len(web.requests) < 2 and time.monotonic() < deadline:
        watched.tick(401)
    watched.tick(402)
    assert titles(web) == ["job has been running for 2.5 hours, which is longer than 1 hour", "job failed"]
    assert web.requests[1].json["error"] == "the process died"


def test_a_recovery_says_that_a_window_is_still_missing(shop, web):
    window = {"window": "1 hour", "start": (START - dt.timedelta(minutes=7)).isoformat()}
    watched = Watched(shop, [{"webhook": web.url}], triggers=[window])
    watched.say("no file")
    watched.tick(53)
    watched.say("")
    watched.tick(113)
    assert "2030-03-01T00:00:00+00:00/2030-03-01T01:00:00+00:00" in web.requests[0].json["text"]
    assert "have yet to succeed: 1" in web.requests[1].json["text"]


def test_a_pipeline_that_a_tick_cannot_read_is_told_of_once(shop, web):
    watched = Watched(shop, [{"webhook": web.url}], triggers=HOURLY)
    watched.tick(0)
    shop.write("pipelines/job.yml", "activities: [")
    watched.tick(53), watched.tick(54)
    watched.pipeline("job", triggers=HOURLY)
    watched.tick(55), watched.tick(56)
    assert titles(web) == ["sqlpipe tick cannot start all that is due", "sqlpipe tick has recovered"]
    assert "pipelines/job.yml" in web.requests[0].json["error"]


def test_a_tick_with_no_lasting_state_tells_of_that_only_on_the_hour(shop, web):
    watched = Watched(shop, [{"webhook": web.url}], triggers=HOURLY)
    watched.tick(0), watched.tick(53)
    for minute in (111, 112, 113, 114):
        for file in (shop.folder / ".sqlpipe").glob("history*"):
            file.unlink()
        with pytest.raises(sqlpipe.Refused):
            watched.tick(minute)
    assert [request.json["at"] for request in web.requests] == ["2030-03-01T02:00:00+00:00"]
    assert "has ticked before" in web.requests[0].json["error"]


def test_a_tick_whose_state_is_out_of_reach_tells_of_that_on_the_hour(shop, web):
    watched = Watched(shop, [{"webhook": web.url}], triggers=HOURLY)
    shop.write(".sqlpipe/history.sqlite", "this is no database, " * 100)
    for minute in (52, 53, 54):
        with pytest.raises(sqlpipe.Refused):
            watched.tick(minute)
    assert titles(web) == ["sqlpipe tick cannot start all that is due"]


def test_with_only_pipelines_alerts_a_shared_problem_reaches_each_address_once(shop, web):
    watched = Watched(shop, [])
    for name, path in (("a", "/one"), ("b", "/one"), ("c", "/two")):
        watched.pipeline(f"job_{name}", triggers=HOURLY, alerts={"webhook": web.url + path})
    watched.tick(0)
    shop.write("models/torn.yml", "models: [")
    watched.tick(1), watched.tick(2)
    assert sorted(request.path for request in web.requests) == ["/one", "/two"]


def test_a_watch_tries_a_dead_channel_only_a_few_times_in_a_row(shop, web):
    web.replies["/"] = [(500, "down")]
    watched = Watched(shop, [{"webhook": web.url}])
    watched.run(0, "no rows")
    with watched.at(1) as project:
        list(islice(project.watch(0.01), 12))
    assert len(web.requests) == 5
    watched.tick(2)
    assert len(web.requests) == 6


def test_ticks_at_once_deliver_a_waiting_alert_once(shop, web):
    web.replies["/"] = [(500, "down"), (200, "ok")]
    Watched(shop, [{"webhook": web.url}]).run(0, "no rows")
    for process in [shop.start("tick") for _ in range(4)]:
        process.communicate()
    assert len(web.requests) == 2
