import datetime as dt
import os
import sqlite3
from contextlib import closing

import pytest
from alerting import titles

import sqlpipe

NOW = dt.datetime(2030, 3, 2, 12, tzinfo=dt.UTC)
SOURCES = """
sources:
  - name: raw
    schema: main
    loaded_at_field: at_time
    freshness:
      warn_after: {count: 1, period: hour}
      error_after: {count: 1, period: day}
    tables:
      - {name: fresh}
      - {name: late}
      - {name: stale}
      - {name: vacant}
      - {name: exempt, identifier: stale, freshness: null}
      - {name: only_warns, identifier: stale, freshness: {error_after: null}}
      - {name: lenient, identifier: stale, config: {freshness: {warn_after: 1 week, error_after: 2 weeks}}}
      - {name: filtered, identifier: fresh, freshness: {filter: "kind = '{{ var('kind', 'old') }}'"}}
      - {name: shifted, identifier: late, loaded_at_field: "at_time + interval '2 hours'"}
      - name: queried
        identifier: late
        config: {loaded_at_query: "select max(at_time) + interval '2 hours' from {{ this }}"}
"""
TABLES = """
create table fresh as select timestamp '2030-03-02 11:30' as at_time, 'new' as kind
    union all select timestamp '2030-03-02 09:00', 'old';
create table late as select timestamptz '2030-03-02 12:00+02' as at_time;
create table stale as select date '2030-02-28' as at_time;
create table vacant (at_time timestamp)
"""


def statuses(shop, *selection):
    with sqlpipe.Project(shop.folder, now=NOW) as project:
        return {step.name.rpartition(".")[2]: str(step.status) for step in project.freshness(*selection).steps}


@pytest.mark.parametrize("target", ["duckdb", "postgres"])
def test_sources_are_judged_as_dbt_judges_them(shop, request, target):
    if target == "postgres":
        postgres = request.getfixturevalue("postgres")
        shop.profile(postgres.profile)
    (postgres if target == "postgres" else shop).sql(TABLES)
    shop.write("models/sources.yml", SOURCES.replace("main", "public" if target == "postgres" else "main"))
    assert statuses(shop) == {
        **dict.fromkeys(("fresh", "lenient", "shifted", "queried"), "Succeeded"),
        **dict.fromkeys(("late", "only_warns", "filtered"), "Warned"),
        **dict.fromkeys(("stale", "vacant"), "Failed"),
    }


def test_the_command_selects_reports_ages_and_can_be_retried(shop):
    shop.sql(TABLES)
    shop.write("models/sources.yml", SOURCES)
    shop.write("models/m.sql", "select * from {{ source('raw', 'late') }}")
    now = ("--now", NOW.isoformat(), "--json")
    steps = shop.cli("source", "freshness", "--select", "+m", "source:raw.fresh", *now).steps
    assert {path: step["output"] for path, step in steps.items()} == {
        "source:raw.fresh": {"max_loaded_at": "2030-03-02T11:30:00+00:00", "age": 1800},
        "source:raw.late": {"max_loaded_at": "2030-03-02T10:00:00+00:00", "age": 7200},
    }
    failed = shop.cli("source", "freshness", "-s", "source:raw.stale", *now, code=1)
    assert "of 2030-02-28 00:00 UTC, is 2.5 days old; 'error_after' is 1 day" in failed.err
    shop.sql("insert into stale values ('2030-03-03')")
    assert shop.cli("retry", "--json").statuses == {"source:raw.stale": "Succeeded"}


def test_a_dataset_is_judged_by_a_column_where_it_is_or_by_its_newest_file(shop):
    shop.profile(erp={"type": "sqlite", "path": "erp.sqlite"})
    with closing(sqlite3.connect(shop.folder / "erp.sqlite")) as erp:
        erp.executescript(
            """create table sales ("changed at" text); insert into sales values ('2030-03-02 09:00:00')"""
        )
    for name, hours in (("a", 30), ("b", 0.5)):
        moment = NOW.timestamp() - hours * 3600
        os.utime(shop.write(f"in/{name}.csv", "id,day\n1,2030-01-01\n"), (moment, moment))
    limits = {"freshness": {"warn_after": "1 hour", "error_after": "1 day"}}
    datasets = {
        "sales": {"connection": "erp", "table": "sales", "loaded_at_field": "changed at", **limits},
        "files": {"path": "in/*.csv", **limits},
        "rows": {"path": "in/*.csv", "loaded_at_field": "day", **limits},
        "absent": {"path": "in/{{ day }}.csv", "parameters": {"day": "today"}, **limits},
        "unwatched": {"path": "in/a.csv"},
    }
    shop.write("models/datasets.yml", {"datasets": datasets})
    assert statuses(shop) == {
        "dataset:sales": "Warned",
        "dataset:files": "Succeeded",
        "dataset:rows": "Failed",
        "dataset:absent": "Failed",
    }
    assert set(statuses(shop, "files dataset:s*")) == {"dataset:files", "dataset:sales"}
    assert set(statuses(shop, None, "rows absent")) == {"dataset:files", "dataset:sales"}


def test_a_scheduled_check_alerts_for_warnings_failures_and_recovery(shop, web):
    shop.sql(TABLES)
    shop.write("models/sources.yml", SOURCES)
    pipeline = {
        "activities": [{"name": "check", "freshness": "source:raw.late"}],
        "triggers": [{"schedule": "0 * * * *"}],
        "alerts": [{"webhook": web.url, "on": ["failure", "recovery", "warning"]}],
    }
    shop.write("pipelines/fresh.yml", pipeline)
    for hours in (-0.5, 0, 30, 31):
        if hours == 31:
            shop.sql("insert into late values ('2030-03-03 19:00+00')")
        with sqlpipe.Project(shop.folder, now=NOW + dt.timedelta(hours=hours)) as project:
            project.tick()
    assert titles(web) == ["fresh has warnings", "fresh failed", "fresh has recovered"]
    assert "source:raw.late: its newest data" in web.requests[0].json["error"]


@pytest.mark.parametrize(
    ("yaml", "reason"),
    [
        ("datasets: {d: {table: t, freshness: {warn_after: 1 day}}}", "needs a 'loaded_at_field'"),
        ("datasets: {d: {path: a.csv, freshness: {warn_after: 1 day, filter: x}}}", "needs a 'loaded_at_field'"),
        ("datasets: {d: {path: a.csv, freshness: {warn_afer: 1 day}}}", "Did you mean 'warn_after'"),
        (
            "sources: [{name: s, freshness: {warn_after: {count: 1, period: moon}}, tables: [{name: t}]}]",
            "length of time",
        ),
    ],
)
def test_a_wrong_limit_is_refused(shop, yaml, reason):
    shop.write("models/a.yml", yaml)
    with pytest.raises(sqlpipe.Refused, match=rf"(?s)models/a.yml:1: .*{reason}"):
        statuses(shop)
    with shop.api as project:
        assert reason in project.check().problems[0]


@pytest.mark.parametrize(("field", "reason"), [(None, "no 'loaded_at_field'"), ("kind", "'old', is not a time")])
def test_a_source_that_cannot_be_measured_fails(shop, field, reason):
    shop.sql(TABLES)
    table = {"name": "fresh", "loaded_at_field": field, "freshness": {"warn_after": "1 day"}}
    shop.write("models/a.yml", {"sources": [{"name": "main", "tables": [table]}]})
    with shop.api as project:
        assert reason in project.freshness().error
