"""The `databricks` activity and connection, through the real SDK, against an imitation of the Jobs API."""

import threading

import pytest
from job_doubles import HANGS, TOKEN, cancel_latest

FAILS = {"error": f"ZeroDivisionError: with {TOKEN}", "error_trace": "\x1b[0;31mFile <command-1>, line 3\x1b[0m"}
BROKEN = (500, {"error_code": "INTERNAL_ERROR", "message": "Something broke"})


@pytest.fixture(autouse=True)
def bound(shop, workspace):
    shop.profile(bricks=workspace.profile)


def job(policy=None, **settings):
    return [
        {"name": "job", **(policy or {}), "databricks": {"connection": "bricks", **(settings or {"notebook": "/n"})}}
    ]


def test_a_notebook_gets_its_parameters_and_gives_its_exit_value(shop, workspace):
    workspace.outcomes = [{"notebook_output": {"result": "12 rows"}}]
    output = shop.run(job(notebook="/etl/clean", parameters={"n": 3, "ids": [1, 2]})).step("job").output
    assert output == {"run_id": 1, "url": f"{workspace.web.url}/#job/7/run/1", "exit_value": "12 rows", "duration": 61}
    task = {"notebook_path": "/etl/clean", "base_parameters": {"n": "3", "ids": "[1, 2]"}}
    assert workspace.tasks == [{"task_key": "main", "notebook_task": task, "existing_cluster_id": "0101-abc"}]


def test_a_file_a_jar_and_a_saved_job(shop, workspace):
    cluster, jar = {"spark_version": "15.4.x", "num_workers": 2}, [{"jar": "dbfs:/a.jar"}]
    shop.run(job(file="dbfs:/a.py", args=["--day", 1], new_cluster=cluster, conf={"spark.x": True}))
    shop.run(job(**{"class": "com.shop.Main"}, args=["a b"], libraries=jar))
    shop.run(job(job=7, parameters={"day": "monday"}))
    python, java, saved = (run["request"] for run in workspace.runs)
    assert python["tasks"][0]["spark_python_task"] == {"python_file": "dbfs:/a.py", "parameters": ["--day", "1"]}
    assert python["tasks"][0]["new_cluster"] == cluster | {"spark_conf": {"spark.x": "true"}}
    assert java["tasks"][0]["spark_jar_task"] == {"main_class_name": "com.shop.Main", "parameters": ["a b"]}
    assert java["tasks"][0]["libraries"] == jar
    assert saved == {"job_id": 7, "job_parameters": {"day": "monday"}}


def test_the_jobs_own_error_is_in_history_with_no_secret(shop, workspace):
    workspace.outcomes = [FAILS]
    shop.run(job(), ok=False)
    with shop.api as project:
        error = project.runs(1)[0].step("job").error
    assert "ended as FAILED: ZeroDivisionError: with ***\n  File <command-1>, line 3\n  http" in error


def test_an_exit_value_that_was_cut_short_is_not_given(shop, workspace):
    workspace.outcomes = [{"notebook_output": {"result": "[1, 2", "truncated": True}}]
    assert "cut its exit value short" in shop.run(job(), ok=False).error


def test_a_job_that_failed_is_started_again(shop, workspace):
    workspace.outcomes = [FAILS, FAILS, {}]
    shop.run(job({"retries": 1, "retry_interval": 0}), ok=False)
    with shop.api as project:
        assert project.retry().step("job").output["run_id"] == len(workspace.runs) == 3


@pytest.mark.parametrize("fault", [BROKEN, (429, {"message": "Slow down"}, {"Retry-After": "0"})])
def test_a_submission_whose_answer_is_lost_starts_one_job(shop, workspace, fault):
    workspace.faults["runs/submit"] = [fault]
    shop.run(job({"retries": 1, "retry_interval": 0}))
    assert [request.method for request in workspace.web.requests].count("POST") == 2
    assert len(workspace.runs) == 1


def test_a_retry_takes_up_the_job_that_was_lost_sight_of(shop, workspace):
    workspace.faults["runs/get"] = [BROKEN] * 7
    assert "lost sight of run 1: Databricks, at connection 'bricks': Something broke" in shop.run(job(), ok=False).error
    with shop.api as project:
        assert project.retry().succeeded
    assert (len(workspace.runs), workspace.cancelled) == (1, [])


def test_a_retry_takes_up_the_job_of_a_process_that_was_killed(shop, workspace):
    workspace.outcomes, polled = [HANGS], threading.Event()
    workspace.on_poll = polled.set
    shop.write("pipelines/job.yml", {"activities": job()})
    with shop.start("run", "job") as process:
        assert polled.wait(120)
        process.kill()
    workspace.runs[0]["outcome"] = {}
    with shop.api as project:
        assert project.retry().succeeded
    assert len(workspace.runs) == 1


def test_a_timeout_cancels_the_job_and_the_next_attempt_starts_another(shop, workspace):
    workspace.outcomes = [HANGS]
    # On a busy machine the time may be up before any job is submitted.
    while not workspace.runs:
        assert "timed out" in shop.run(job({"timeout": 1, "retries": 1, "retry_interval": 0}), ok=False).error
    assert workspace.cancelled == list(range(1, len(workspace.runs) + 1)) != []


def test_a_cancel_that_comes_during_the_submission_cancels_the_job(shop, workspace):
    workspace.outcomes = [HANGS]
    with shop.api as other:

        def cancel_and_answer_late():
            cancels.append(cancel_latest(other))
            cancels[0].join(1)

        workspace.on_submit, cancels = cancel_and_answer_late, []
        assert shop.run(job(), ok=False).status == "Cancelled"
        cancels[0].join()
    assert workspace.cancelled == [1]


def test_signing_in(shop, workspace, monkeypatch):
    monkeypatch.setenv("DATABRICKS_TOKEN", "of-another-workspace")
    principal = {"type": "databricks", "host": workspace.web.url, "client_id": "app", "client_secret": "app-secret"}
    shop.profile(bricks=principal, wrong=workspace.profile | {"token": "expired-token"})
    shop.run(job())
    assert "existing_cluster_id" not in workspace.tasks[0]
    with shop.api as project:
        _, good, bad = project.debug()
    assert (good.ok, bad.ok) == (True, False)
    assert bad.detail.endswith("Invalid access token")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"args": ["a"]}, "give one of notebook, file, class, job"),
        ({"notebook": "/n", "job": 1}, "not both"),
        ({"notebook": "/n", "args": ["a"]}, "'args' does not go with 'notebook'"),
    ],
)
def test_keys_that_do_not_go_together(shop, settings, message):
    shop.write("pipelines/job.yml", {"activities": job(**settings)})
    with shop.api as project:
        assert message in project.check().problems[0]


def test_a_setting_that_a_running_cluster_would_not_take_is_refused(shop, workspace):
    assert "'spark.x' cannot be set" in shop.run(job(notebook="/n", conf={"spark.x": 1}), ok=False).error
    assert workspace.runs == []
