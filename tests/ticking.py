"""A project whose pipelines note each run, and a clock to drive it with."""

import datetime as dt

import pytest

import sqlpipe
from sqlpipe.runner.triggers import files

NOTHING = [{"name": "nothing", "wait": 0}]
DAILY = {"window": "1 day", "start": "2027-01-01"}
FAILS_ON_THE_SECOND = [
    {
        "name": "note",
        "sql": "create table if not exists t (day date); insert into t values ({{ trigger.start.date() }})",
    },
    {"name": "check", "lookup": "from {{ ('fixed' if trigger.start.day == 2 else 't') | ident }}"},
]
CSV = {"file": {"path": "in/*.csv"}}


def utc(text):
    time = dt.datetime.fromisoformat(text)
    return time.astimezone(dt.UTC) if time.tzinfo else time.replace(tzinfo=dt.UTC)


class Clock:
    def __init__(self, shop):
        self.shop = shop

    def pipeline(self, *triggers, name="job", activities=NOTHING, **more):
        self.shop.write(f"pipelines/{name}.yml", {"activities": activities, "triggers": list(triggers), **more})

    def at(self, now):
        return sqlpipe.Project(self.shop.folder, now=utc(now) if isinstance(now, str) else now)

    def tick(self, now, ok=True, **options):
        with self.at(now) as project:
            tick = project.tick(**options)
        assert tick.succeeded == ok, (tick.problems, [run.error for run in tick.runs])
        return tick

    def fired(self, now, **options):
        """What a tick ran: each window as start/end, each file, or each fire time, in the trigger's zone."""
        return [subject(run) for run in self.tick(now, **options).runs]

    def backfill(self, now, start, end, **options):
        with self.at(now) as project:
            return [subject(run) for run in project.backfill("job", start, end, **options).runs]

    def runs(self, **filters):
        with self.shop.api as project:
            return project.runs(10**6, **filters)[::-1]


def subject(run):
    facts = run.firing.facts
    times = [facts["start"], facts["end"]] if "start" in facts else [facts["scheduled_at"]]
    return facts.get("path") or "/".join(f"{time:%m-%d %H:%M}".removesuffix(" 00:00") for time in times)


def keep_state(shop, postgres=None, **settings):
    target = {"type": "duckdb", "path": "warehouse.duckdb", **settings}
    shop.profile(target | {"state": "meta"}, meta=postgres.profile) if postgres else shop.profile(target)


@pytest.fixture(params=["folder", "postgres"])
def state(request, shop):
    """Runs a test with its state in each kind of store."""
    database = request.getfixturevalue("postgres") if request.param == "postgres" else None
    keep_state(shop, database)
    return database


@pytest.fixture
def clock(shop, monkeypatch):
    monkeypatch.setattr(files, "LEAST_GAP", dt.timedelta(seconds=0.01))
    return Clock(shop)
