"""Run history: in a folder and in Postgres, across versions, and what it records of a step."""

import datetime as dt
import sqlite3
import time
from contextlib import closing
from decimal import Decimal

import pytest
from conftest import ROOT
from ticking import keep_state

from sqlpipe import Refused, SqlpipeError

JOB = """
    parameters:
      day: {type: date}
    activities:
      - {name: amounts, lookup: "select unnest([1.50, 2.25]) as amount"}
      - name: each
        for_each:
          items: "{{ activities.amounts.rows }}"
          activities:
            - {name: add, sql: "insert into t values ({{ params.day }}, {{ item.amount }})"}
"""


def test_history_of_version_1_opens_whole_and_can_be_retried(shop):
    shop.write("pipelines/job.yml", JOB)
    (shop.folder / ".sqlpipe").mkdir()
    with closing(sqlite3.connect(shop.folder / ".sqlpipe/history.sqlite")) as history:
        history.executescript((ROOT / "tests/data/history_v1.sql").read_text())
    with shop.api as project:
        killed, failed, fine = project.runs()
        assert (killed.status, killed.error, killed.steps[0].status) == ("Failed", "the process died", "Failed")
        assert (fine.status, fine.variables, fine.trigger) == ("Succeeded", {"text": "żółw"}, None)
        assert fine.started_at == dt.datetime(2027, 1, 2, 13, 8, 10, 206625, dt.UTC)
        assert [step.path for step in failed.steps] == ["amounts", "each", "each[0]/add", "each[1]/add"]
        shop.sql("create table t (day date, amount decimal(4, 2))")
        retried = project.retry(failed.run_id)
        assert (retried.step("amounts").reused, retried.now) == (True, dt.datetime(2027, 2, 1, 7, tzinfo=dt.UTC))
    assert shop.sql("from t") == [(dt.date(2027, 1, 31), Decimal(amount)) for amount in ("1.50", "2.25")]


def test_a_run_is_kept_and_retried_alike_in_both_stores(shop, state):
    shop.write("pipelines/job.yml", JOB)
    failed = shop.run("job", {"day": "2027-01-31"}, ok=False)
    shop.sql("create table t (day date, amount decimal(4, 2))")
    with shop.api as project:
        assert project.runs() == [failed]
        retried = project.retry()
        assert (retried.status, retried.retry_of, retried.step("amounts").reused) == ("Succeeded", failed.run_id, True)
        assert project.find_run(retried.run_id[:-1]) == retried
    assert (shop.folder / ".sqlpipe/history.sqlite").exists() == (state is None)


def test_text_that_a_database_would_refuse_is_kept(shop, state):
    shop.write(
        "pipelines/job.yml", {"parameters": ["text"], "activities": [{"name": "f", "fail": "{{ params.text }}"}]}
    )
    shop.run("job", {"text": "a\0b \udcff 100% ?"}, ok=False)
    with shop.api as project:
        assert project.runs()[0].error == r"f: a\0b \udcff 100% ?"


def test_reading_makes_no_state_and_a_later_one_is_left_alone(shop, postgres):
    keep_state(shop, postgres)
    with shop.api as project:
        assert project.runs() == []
    assert postgres.sql("select 1 from pg_namespace where nspname like '%sqlpipe%'") == []
    shop.run([{"name": "w", "wait": 0}])
    postgres.sql("update _sqlpipe_state_public.format set version = 99")
    with shop.api as project, pytest.raises(SqlpipeError, match="Upgrade sqlpipe"):
        project.runs()


def test_a_run_outlasts_the_loss_of_its_line_to_the_state(shop, postgres):
    keep_state(shop, postgres)
    end_others = "select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database()"
    cut = {"connection": "meta", "sql": f"{end_others} and pid <> pg_backend_pid()"}
    run = shop.run([{"name": "cut", "lookup": cut}, {"name": "after", "wait": 0}])
    assert run.step("cut").rows == 1
    with shop.api as project:
        assert project.runs()[0].status == "Succeeded"


@pytest.mark.parametrize("where", ["target", "postgres://etl:hunter22@db/x"])
def test_state_that_is_neither_a_folder_nor_postgres_is_refused(shop, where):
    keep_state(shop, state=where)
    with pytest.raises(Refused, match=r"profiles.yml:\d+: 'state' must be a folder, or the name of a postgres"):
        _ = shop.api


def test_a_step_records_its_inputs_and_the_sql_that_ran(shop):
    shop.write("models/totals.sql", "{{ config(materialized='table') }} select {{ var('n') }} as n")
    shop.write("models/totals.yml", {"models": [{"name": "totals", "columns": [{"name": "n", "tests": ["not_null"]}]}]})
    run = shop.run(
        [
            {"name": "build", "build": {"vars": {"n": "{{ 6 * 7 }}"}}},
            {"name": "out", "copy": {"from": {"table": "totals"}, "to": {"path": "{{ 1 }}.csv"}, "mode": "replace"}},
            {"name": "bad", "sql": "select nothing, {{ 'x' }}"},
        ],
        ok=False,
    )
    assert run.step("build").inputs == {"vars": {"n": 42}}
    assert run.step("out").inputs == {"from": {"table": "totals"}, "to": {"path": "1.csv"}, "mode": "replace"}
    assert run.step("totals").sql[0].split() == [
        "CREATE",
        "OR",
        "REPLACE",
        "TABLE",
        '"main"."totals"',
        "AS",
        "select",
        "42",
        "as",
        "n",
    ]
    assert [sql.split()[0] for sql in run.step("out").sql] == ["SELECT", "COPY"]
    assert run.step("bad").sql == ["select nothing, 'x'"]
    assert run.started_at <= run.step("build").started_at <= run.step("out").started_at


def test_inputs_and_sql_hold_no_secret(shop, web, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "from-the-environment")
    call = {"url": f"{web.url}/in-the-path?sig=in-the-query", "headers": {"X-Mine": "in-a-header"}}
    call |= {"auth": {"username": "ann", "password": "in-the-auth"}, "body": {"password": "in-the-body", "n": 1}}
    run = shop.run(
        [
            {"name": "call", "web": call},
            {"name": "query", "sql": "select {{ env_var('API_TOKEN') }}"},
            {"name": "long", "sql": f"select '{'x' * 19_980}', {{{{ env_var('API_TOKEN') }}}}"},
            {"name": "secure", "sql": "select 'in-a-secure-step'", "secure": True},
        ]
    )
    assert run.step("call").inputs["body"] == {"password": "***", "n": 1}
    assert run.step("query").sql == ["select '***'"]
    stored = b"".join(file.read_bytes() for file in (shop.folder / ".sqlpipe").glob("history*"))
    assert [text for text in (b"in-the-", b"in-a-", b"from-t") if text in stored] == []


def test_old_runs_go_with_their_spools_but_the_last_success_stays(shop, state):
    shop.write("pipelines/rare.yml", {"activities": [{"name": "w", "wait": 0}]})
    rare = shop.run("rare")
    old = shop.run([{"name": "many", "lookup": "from range(500)"}])
    assert (shop.folder / ".sqlpipe/runs" / old.run_id).is_dir()
    keep_state(shop, state, keep_runs="30 days")
    shop.run([{"name": "no", "fail": "no"}], ok=False)
    with shop.api as project:
        assert len(project.runs()) == 3
    keep_state(shop, state, keep_runs=0.3)
    time.sleep(0.3)
    new = shop.run([{"name": "w", "wait": 0}])
    with shop.api as project:
        assert [run.run_id for run in project.runs()] == [new.run_id, rare.run_id]
    assert not (shop.folder / ".sqlpipe/runs" / old.run_id).exists()
