"""Triggers that fire for files."""

import datetime as dt
import os
import time
from types import SimpleNamespace

from ticking import CSV

from sqlpipe.runner.triggers import files


def test_a_file_fires_once_for_each_version_when_it_has_stopped_growing(clock, shop, state):
    clock.pipeline(CSV, activities=[{"name": "read", "lookup": {"from": {"path": "{{ trigger.path }}"}}}])
    file = shop.write("in/a [1].csv", "n\n1\n")
    shop.write("in/other.txt", "no")
    for minute in range(3):
        assert clock.fired(f"2040-01-01T00:0{minute}") == []
        file.write_text(file.read_text() + "2\n")
    assert clock.fired("2040-01-01T00:03") == []
    (run,) = clock.tick("2040-01-01T00:03").runs
    assert (run.firing.path, run.steps[0].rows) == ("in/a [1].csv", 4)
    file.write_text("n\n5\n")
    assert [clock.fired("2040-01-02") for _ in range(3)] == [[], ["in/a [1].csv"], []]


def test_a_file_fires_wherever_its_connection_is(clock, any_lake):
    source = {"connection": "lake", "path": "{{ trigger.path }}"}
    clock.pipeline({"file": source | {"path": "in/*.csv"}}, activities=[{"name": "read", "lookup": {"from": source}}])
    for rows in (1, 2):
        any_lake.fill({"in/a.csv": "n\n" + "1\n" * rows, "out/b.csv": "n\n"})
        ticks = [[(run.firing.path, run.steps[0].rows) for run in clock.tick(None).runs] for _ in range(3)]
        assert ticks == [[], [("in/a.csv", rows)], []]


def test_ticks_close_together_do_not_take_a_pause_for_the_end_of_a_file(clock, shop, monkeypatch):
    monkeypatch.setattr(files, "LEAST_GAP", dt.timedelta(hours=1))
    clock.pipeline(CSV)
    file = shop.write("in/a.csv", "n\n")
    clock.tick("2027-01-01T00:00")
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=lambda seconds: seconds and file.write_text("n\n1\n")))
    assert clock.fired("2027-01-01T00:01") == []
    assert file.read_text() == "n\n1\n"


def test_old_files_fire_at_the_first_tick_oldest_first_and_settle_holds_new_ones(clock, shop):
    clock.pipeline(CSV | {"settle": "1 hour"})
    for name, age in (("a", 7200), ("b", 9000), ("c", 600)):
        os.utime(shop.write(f"in/{name}.csv", "n\n"), (time.time() - age,) * 2)
    times = ("2040-01-01T00:00", "2040-01-01T00:59", "2040-01-01T01:00")
    assert [clock.fired(now) for now in times] == [["in/b.csv", "in/a.csv"], [], ["in/c.csv"]]


def test_existing_files_may_be_skipped_and_a_share_that_was_away_fires_nothing(clock, shop):
    clock.pipeline(CSV | {"existing": "skip"})
    shop.write("in/old.csv", "n\n")
    clock.tick(None)
    shop.write("in/new.csv", "n\n")
    assert [clock.fired(None) for _ in range(2)] == [[], ["in/new.csv"]]
    (shop.folder / "in").rename(shop.folder / "away")
    clock.tick(None)
    (shop.folder / "away").rename(shop.folder / "in")
    assert [clock.fired(None) for _ in range(2)] == [[], []]


def test_a_parameter_with_no_value_matches_any_file_and_a_star_as_a_value_is_refused(clock, shop):
    daily = {"path": "in/{{ area }}_{{ day }}.csv", "archive": "in/{{ area }}_{{ day }}_done.csv"}
    datasets = {"daily": daily | {"parameters": ["area", "day"]}}
    clock.pipeline({"file": {"dataset": "daily", "with": {"area": "eu"}}}, datasets=datasets)
    for name in ("eu_1", "eu_0_done", "us_1"):
        shop.write(f"in/{name}.csv", "n\n")
    assert [clock.fired(None) for _ in range(3)] == [[], ["in/eu_1.csv"], []]
    clock.pipeline({"file": {"dataset": "daily", "with": {"day": "*"}}}, datasets=datasets)
    assert "matches only a *" in shop.cli("check", code=2).err


def test_a_file_that_its_run_archives_does_not_fire_again(clock, shop):
    shop.profile(landing={"type": "files", "path": "landing"})
    inbox = {"connection": "landing", "path": "**/*.csv", "archive": "done/"}
    move = {
        "from": {"connection": "landing", "path": "{{ trigger.path }}"},
        "to": {"connection": "landing", "path": "done/"},
    }
    clock.pipeline({"file": "inbox"}, activities=[{"name": "archive", "move": move}], datasets={"inbox": inbox})
    shop.write("landing/eu/a.csv", "n\n")
    assert [clock.fired(None) for _ in range(4)] == [[], ["eu/a.csv"], [], []]
