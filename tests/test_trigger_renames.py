"""Triggers and their pipelines, renamed or moved."""

import pytest
from ticking import CSV, DAILY, FAILS_ON_THE_SECOND, subject

from sqlpipe import Refused


def rename(shop, old="job", new="task"):
    (shop.folder / f"pipelines/{old}.yml").rename(shop.folder / f"pipelines/{new}.yml")


def test_a_renamed_pipeline_is_held_until_told_and_then_goes_on_with_its_failed_window(clock, shop, state):
    clock.pipeline(DAILY, activities=FAILS_ON_THE_SECOND)
    clock.tick("2027-01-03", ok=False)
    rename(shop)
    assert "trigger job/window --renamed task/window" in shop.cli("tick", "--now", "2027-01-03", code=2).err
    assert clock.fired("2027-02-01", ok=False) == []
    with pytest.raises(Refused, match="'job/window' has gone"):
        clock.at("2027-01-03").backfill("task", "2027-01-01", "2027-01-03")
    assert "task/window" in shop.cli("trigger", "job/window", "--renamed", "task/windw", code=2).err
    shop.cli("trigger", "job/window", "--renamed", "task/window")
    assert clock.fired("2027-01-04") == ["01-03/01-04"]
    shop.cli("query", "create table fixed as select 1")
    shop.cli("retry")
    assert clock.tick("2027-01-04").failed_windows == []


def test_a_trigger_that_is_renamed_and_retimed_at_once_repeats_nothing(clock, shop):
    clock.pipeline(DAILY)
    clock.tick("2027-01-03")
    clock.pipeline(DAILY | {"name": "halves", "window": "12 hours"})
    assert clock.fired("2027-01-03T12:00", ok=False) == []
    shop.cli("trigger", "job/window", "--renamed", "job/halves")
    assert clock.fired("2027-01-03T12:00") == ["01-03/01-03 12:00"]


@pytest.mark.parametrize(
    ("trigger", "then", "is_held"),
    [
        ({"schedule": "@daily", "start": "2027-01-01"}, "2027-01-03T01:00", True),
        ({"schedule": "@daily", "start": "2027-01-01"}, "2027-01-04", False),
        ({"schedule": "@daily"}, "2027-01-03T01:00", False),
        ({"schedule": "@daily"}, "2027-01-04T01:00", True),
        ({"window": "1 day"}, "2027-01-05", True),
        (CSV, "2027-01-04", True),
    ],
)
def test_a_rename_is_held_only_if_it_would_repeat_or_miss_something(clock, shop, trigger, then, is_held):
    clock.pipeline(trigger)
    clock.tick("2027-01-03")
    rename(shop)
    assert len(clock.tick(then, ok=not is_held).problems) == is_held


@pytest.mark.parametrize("is_told", [True, False])
def test_a_new_pipeline_starts_afresh_once_the_old_is_said_to_be_removed_or_has_long_gone(clock, shop, is_told):
    clock.pipeline({"schedule": "@yearly"}, name="other")
    clock.pipeline(DAILY)
    clock.tick("2027-01-02")
    (shop.folder / "pipelines/job.yml").unlink()
    clock.tick("2027-01-02")
    clock.pipeline(DAILY | {"end": "2027-01-02"}, name="task")
    if is_told:
        assert clock.fired("2027-01-03", ok=False) == clock.fired("2027-01-10", ok=False) == []
        shop.cli("trigger", "job/window", "--removed")
    assert clock.fired("2027-01-10") == ["01-01/01-02"]


def test_the_record_that_the_first_import_wrote_is_no_problem_and_starts_nothing(clock, shop):
    clock.pipeline(DAILY)
    record = {"name": "t", "type": "ScheduleTrigger", "pipelines": [{"name": "job"}], "settings": {"recurrence": {}}}
    shop.write("triggers.yml", {"triggers": [record]})
    shop.cli("check")
    assert clock.fired("2027-01-02") == ["01-01/01-02"]


def test_triggers_with_no_name_keep_their_places_when_another_goes_first(clock):
    eu, us = (DAILY | {"parameters": {"region": region}} for region in ("eu", "us"))
    clock.pipeline(eu, parameters=["region"])
    clock.tick("2027-01-02")
    clock.pipeline(us, eu, parameters=["region"])
    ran = [(run.trigger, run.arguments["region"], subject(run)) for run in clock.tick("2027-01-03").runs]
    assert ran == [("window", "us", "01-01/01-02"), ("window", "us", "01-02/01-03"), ("window_2", "eu", "01-02/01-03")]
