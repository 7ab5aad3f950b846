"""What triggers know, when the state is lost, kept elsewhere or pruned."""

import os
import shutil

import pytest
from ticking import CSV, DAILY, FAILS_ON_THE_SECOND, keep_state, subject

from sqlpipe import Refused


@pytest.mark.parametrize("target", ["duckdb", "postgres", "sqlserver"])
def test_lost_state_is_refused_until_told_where_to_go_on(clock, shop, request, target):
    if target != "duckdb":
        shop.profile(request.getfixturevalue(target).profile)
    clock.pipeline(DAILY, CSV, {"schedule": "0 12 * * *", "start": "2027-01-01"})
    os.utime(shop.write("in/old.csv", "n\n"), (0, 0))
    assert len(clock.fired("2027-01-03T13:00")) == 4
    shutil.rmtree(shop.folder / ".sqlpipe")
    shop.run("job")
    for _ in range(2):
        with pytest.raises(Refused, match=r"(?s)has ticked before.*tick --since 2027-01-03T13:00:00\+00:00"):
            clock.tick("2027-01-04T01:00")
    assert clock.fired("2027-01-04T01:00", since="2027-01-03T13:00:00+00:00") == ["01-03/01-04"]
    clock.pipeline(DAILY | {"start": "2026-01-01"})
    assert clock.fired("2027-01-05") == ["01-04/01-05"]


def test_lost_state_is_noticed_though_nothing_ever_ran(clock, shop):
    clock.pipeline({"schedule": "@daily"})
    clock.tick("2027-01-01T12:00")
    assert not (shop.folder / "warehouse.duckdb").exists()
    shutil.rmtree(shop.folder / ".sqlpipe")
    assert "has ticked before" in shop.cli("tick", "--json", code=2).json["problems"][0]


@pytest.mark.parametrize("has_profile", [True, False])
def test_lost_state_is_noticed_with_no_warehouse(clock, shop, has_profile):
    shop.profile({"type": "duckdb"})
    if not has_profile:
        (shop.folder / "profiles.yml").unlink()
    clock.pipeline(DAILY)
    clock.tick("2027-01-02")
    shutil.rmtree(shop.folder / ".sqlpipe")
    assert "has ticked before" in shop.cli("tick", "--now", "2027-01-02", code=2).err


def test_the_warehouse_alone_shows_lost_state_and_a_new_one_starts_afresh(clock, shop):
    clock.pipeline(DAILY, activities=[{"name": "q", "sql": "select 1"}])
    clock.tick("2027-01-02")
    shutil.rmtree(shop.folder / ".sqlpipe")
    (shop.folder / "warehouse.duckdb.ticks").rename(shop.folder / "aside")
    with pytest.raises(Refused, match="has ticked before"):
        clock.tick("2027-01-02")
    (shop.folder / "aside").rename(shop.folder / "warehouse.duckdb.ticks")
    (shop.folder / "warehouse.duckdb").unlink()
    assert clock.fired("2027-01-02") == ["01-01/01-02"]


def test_with_state_in_postgres_each_tick_may_have_a_new_disk(clock, shop, postgres):
    shop.profile(postgres.profile | {"state": "target"})
    clock.pipeline(DAILY)
    for day in (2, 3):
        assert clock.fired(f"2027-01-0{day}") == [f"01-0{day - 1}/01-0{day}"]
        shutil.rmtree(shop.folder / ".sqlpipe", ignore_errors=True)


def test_pruning_keeps_what_triggers_know_and_a_failed_window(clock, shop, state):
    keep_state(shop, state, keep_runs=0)
    clock.pipeline(DAILY, activities=FAILS_ON_THE_SECOND)
    clock.tick("2027-01-06", ok=False)
    assert clock.fired("2027-01-06") == []
    assert [subject(run) for run in clock.runs()] == ["01-02/01-03", "01-05/01-06"]
    assert clock.backfill("2027-01-06", "2027-01-03", "2027-01-06") == []
