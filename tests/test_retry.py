import sqlite3

import pytest

from sqlpipe import Refused


def retry(shop, *arguments, ok=True):
    with shop.api as project:
        run = project.retry(*arguments)
        assert run.succeeded == ok, run.error
        return run


def paths(web):
    seen, web.requests[:] = sorted(request.path for request in web.requests), []
    return seen


@pytest.mark.parametrize("parallel", [1, 3])
def test_only_the_failed_iteration_is_repeated_with_the_first_runs_rows(shop, web, parallel):
    shop.sql(
        "create table items as select range as id, date '2027-01-01' + range::int as day, 1.50 as price from range(150)"
    )
    web.replies["/eu/second/70"] = [(500, ""), (500, ""), (200, "")]
    body = [
        {"name": "first", "web": web.url + "/{{ params.region }}/first/{{ item[0].id }}"},
        {"name": "second", "web": web.url + "/{{ params.region }}/second/{{ item[0].id }}"},
        {"name": "note", "append": {"seen": "{{ item[0].day.day }} {{ item[0].price }}"}},
    ]
    loop = {"items": "{{ activities.all.rows }}", "batch": 70, "parallel": parallel, "activities": body}
    activities = [
        {"name": "all", "lookup": "from items"},
        {"name": "loop", "for_each": loop},
        {"name": "end", "web": web.url + "/end"},
    ]
    shop.write(
        "pipelines/p.yml",
        {
            "parameters": {"region": "us"},
            "activities": activities,
            "on_failure": [{"name": "alert", "web": web.url + "/alert"}],
        },
    )
    first = shop.run("p", {"region": "eu"}, ok=False)
    assert len(paths(web)) == 7
    shop.sql("delete from items")
    retry(shop, ok=False)
    assert paths(web) == ["/alert", "/eu/second/70"]
    reply = shop.cli("retry", first.run_id, "--json")
    assert paths(web) == ["/end", "/eu/second/70"]
    assert reply.json["variables"]["seen"] == ["1 1.50", "12 1.50", "21 1.50"]
    assert (reply.steps["loop[1]/first"]["reused"], reply.steps["loop[1]/second"]["reused"]) == (True, False)
    assert "nothing to retry" in shop.cli("retry", first.run_id, code=2).err


def test_a_retry_takes_the_first_runs_branches_defaults_and_variables(shop, web, monkeypatch):
    web.replies["/then"] = [(500, ""), (200, "")]
    choice = {
        "condition": "{{ env_var('GO') == 'yes' }}",
        "then": [{"name": "t", "web": web.url + "/then"}],
        "else": [{"name": "e", "fail": "no"}],
    }
    pipeline = {"parameters": {"at": "{{ now() }}"}, "variables": {"began": "{{ now() }}"}}
    shop.write(
        "pipelines/p.yml",
        pipeline
        | {"activities": [{"name": "s", "set": {"at": "{{ [params.at, now()] }}"}}, {"name": "c", "if": choice}]},
    )
    monkeypatch.setenv("GO", "yes")
    first = shop.run("p", ok=False)
    monkeypatch.setenv("GO", "no")
    assert retry(shop).variables == first.variables


def test_a_retry_goes_on_inside_until_and_child_pipelines(shop, web):
    web.replies["/2"] = [(500, ""), (200, "")]
    body = [
        {"name": "next", "set": {"n": "{{ variables.n + 1 }}"}},
        {"name": "get", "web": web.url + "/{{ variables.n }}"},
    ]
    shop.write(
        "pipelines/child.yml",
        {
            "variables": {"n": 0},
            "activities": [{"name": "loop", "until": {"condition": "{{ variables.n == 3 }}", "activities": body}}],
        },
    )
    shop.run([{"name": "call", "pipeline": "child"}], ok=False)
    assert paths(web) == ["/1", "/2"]
    assert retry(shop).step("call").output["n"] == 3
    assert paths(web) == ["/2", "/3"]


def test_a_retried_build_keeps_its_selection_and_vars(shop):
    shop.write("models/a.sql", "{{ config(materialized='incremental') }} select {{ var('n') }} as n")
    shop.write("models/b.sql", "select wrong from {{ ref('a') }}")
    shop.write("models/other.sql", "select 1")
    shop.build("+b", vars={"n": 5}, ok=False)
    shop.write("models/b.sql", "select n + {{ var('n') }} from {{ ref('a') }}")
    assert {step.name: step.reused for step in retry(shop).steps} == {"a": True, "b": False}
    assert shop.sql("from b") == [(10,)]


@pytest.mark.parametrize("to", [{"table": "t"}, {"path": "t/"}, {"path": "t.csv"}], ids=str)
def test_an_append_that_committed_but_was_not_recorded_is_not_repeated(shop, to):
    append = {"name": "add", "copy": {"from": {"query": "select 1 as n"}, "to": to, "mode": "append"}}
    shop.run([append])
    shop.run([append])
    with sqlite3.connect(shop.folder / ".sqlpipe/history.sqlite") as history:
        # As a kill between the commit and its record leaves it.
        for table in ("runs", "steps"):
            history.execute(f"update {table} set status = 'Running' where number = 2")
    assert retry(shop).steps[0].reused is False
    assert shop.run([{"name": "count", "lookup": {"from": to}}]).steps[0].rows == 2


def test_with_no_id_it_takes_the_last_run_that_still_needs_it(shop):
    with pytest.raises(Refused, match="no failed run"):
        shop.api.retry()
    shop.write("pipelines/fine.yml", {"activities": [{"name": "w", "wait": 0}]})
    failed = shop.run([{"name": "q", "sql": "from t"}], ok=False)
    shop.run("fine")
    assert retry(shop, ok=False).retry_of == failed.run_id
    shop.sql("create table t (n int)")
    shop.run("job")
    with pytest.raises(Refused, match="no failed run"):
        shop.api.retry()


def test_history_from_a_later_version_is_left_alone(shop):
    shop.run([{"name": "w", "wait": 0}])
    with sqlite3.connect(shop.folder / ".sqlpipe/history.sqlite") as history:
        history.execute("pragma user_version = 99")
    assert "Upgrade sqlpipe" in shop.cli("runs", code=1).err


@pytest.mark.parametrize("section", ["activities", "on_success"])
def test_a_handler_is_not_taken_for_another_step_of_its_name(shop, web, section):
    web.replies["/work"] = [(500, ""), (200, "")]
    pipeline = {"activities": [{"name": "work", "web": web.url + "/work"}], "on_success": []}
    pipeline[section].append({"name": "notify", "web": web.url + "/good"})
    shop.write("pipelines/p.yml", {**pipeline, "on_failure": [{"name": "notify", "web": web.url + "/bad"}]})
    shop.run("p", ok=False)
    assert paths(web) == ["/bad", "/work"]
    retry(shop)
    assert paths(web) == ["/good", "/work"]
