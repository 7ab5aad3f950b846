"""The `spark` activity: once on real Spark, and otherwise with a program in spark-submit's place."""

import shutil

import duckdb
import pytest
import yaml
from conftest import ROOT
from job_doubles import cancel_latest
from spark_server import ENVIRONMENT, QUICK, SUBMIT
from test_stopping import until

import sqlpipe

LOG = (
    """
27/01/02 10:00:00 INFO SparkContext: Running Spark
Exception in thread "main" java.lang.IllegalStateException: no such table, with hunter2-secret
\tat com.shop.Main.run(Main.java:3)
"""
    + "27/01/02 10:00:01 INFO ShutdownHookManager: Deleting a directory\n" * 200
)


def job(policy=None, **settings):
    return [{"name": "job", **(policy or {}), "spark": {"connection": "cluster", "file": "job.py", **settings}}]


@pytest.fixture(autouse=True)
def script(shop):
    shop.write("job.py", "print(1)")


@pytest.mark.slow
def test_the_example_exports_python_job_runs_on_real_spark(tmp_path):
    leftovers = shutil.ignore_patterns(".sqlpipe", "*.duckdb", "lake")
    folder = shutil.copytree(ROOT / "examples/factory", tmp_path / "factory", ignore=leftovers)
    profile = yaml.safe_load((folder / "profiles.yml").read_text())
    cluster = profile["factory"]["outputs"]["spark"]["connections"]["ls_cluster"]
    cluster |= {"submit": str(SUBMIT), "env": ENVIRONMENT, "conf": QUICK | {"spark.ui.enabled": False}}
    (folder / "profiles.yml").write_text(yaml.safe_dump(profile))
    with sqlpipe.Project(folder, target="spark") as project:
        run = project.run("pl_spark_job")
    assert run.succeeded, run.error
    assert run.step("Total the stock").output["stdout"].endswith("3 warehouses")
    assert duckdb.sql(f"from '{folder}/blob/lake/stock_totals/*.parquet' order by 1").fetchall() == [
        ("East", 0),
        ("North", 12),
        ("South", 7),
    ]


def test_arguments_go_as_a_list(shop, client):
    shop.write("lib/a.jar", "")
    conf = {"spark.a": 1, "spark.b": 1}
    shop.profile(cluster={"type": "spark", "submit": client.program("print('done')"), "master": "yarn", "conf": conf})
    settings = {"class": "com.shop.Main", "jars": ["lib/a.jar", "hdfs:///b.jar"], "conf": {"spark.b": "x y"}}
    assert shop.run(job(**settings, args=["$(id); a b", "--master", 7])).step("job").output["stdout"] == "done"
    options = ["--master", "yarn", "--class", "com.shop.Main", "--jars", "lib/a.jar,hdfs:///b.jar"]
    options += ["--conf", "spark.a=1", "--conf", "spark.b=x y"]
    assert client.calls == [[*options, "job.py", "$(id); a b", "--master", "7"]]


def test_the_jobs_own_error_is_found_in_its_log(shop, client):
    shop.write("log", LOG)
    shop.profile(cluster={"type": "programs", "submit": client.program("sys.exit(open('log').read())")})
    error = shop.run(job(conf={"spark.hadoop.fs.s3a.secret.key": "hunter2-secret"}), ok=False).error
    assert error.endswith(
        'status 1\n  Exception in thread "main" java.lang.IllegalStateException: no such table, with ***'
    )


def test_a_cancel_lets_the_client_end_and_kills_its_application_on_yarn(shop, client):
    waits = (
        "import signal; signal.signal(signal.SIGTERM, lambda *_: sys.exit(open('ended', 'w').close()))\n"
        "print('INFO YarnClientImpl: Submitted application application_17_0003', file=sys.stderr, flush=True)\n"
        "open('started', 'w').close(); time.sleep(600)"
    )
    programs = {"submit": client.program(waits), "yarn": client.program()}
    shop.profile(cluster={"type": "programs", "master": "yarn", "deploy_mode": "cluster", **programs})
    shop.write("pipelines/job.yml", {"activities": job()})
    with shop.start("run", "job") as process, shop.api as project:
        until((shop.folder / "started").exists)
        cancel_latest(project).join()
        assert process.wait() == 1
    assert (shop.folder / "ended").exists()
    assert client.calls[1:] == [["application", "-kill", "application_17_0003"]]


@pytest.mark.parametrize(
    ("connection", "settings", "message"),
    [
        ({"type": "programs"}, {}, "add `submit: spark-submit`"),
        ({"type": "files"}, {}, "runs no programs"),
        ({"type": "programs", "submit": "./absent"}, {}, "cannot run"),
        ({"type": "programs", "submit": "true"}, {"file": "--version"}, "there is no file"),
        ({"type": "programs", "submit": "true"}, {"jars": "hdfs:///a,b.jar"}, "has a comma"),
    ],
)
def test_what_cannot_be_submitted(shop, connection, settings, message):
    shop.profile(cluster=connection)
    assert message in shop.run(job(**settings), ok=False).error
