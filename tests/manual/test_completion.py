import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete, split_arg_string
from conftest import ROOT

from sqlpipe.cli import main

PROFILES = """
    shop:
      target: "{{ env_var('SHOP_TARGET', 'dev') }}"
      connections:
        landing: {type: files}
      outputs:
        dev: {type: duckdb, connections: {lake: {type: files}}}
        prod: {type: postgres, password: "{{ secret('vault', 'db') }}", connections: {erp: {type: sqlite}}}
"""


@pytest.fixture
def project(shop, monkeypatch):
    shop.write("profiles.yml", PROFILES)
    shop.write("sqlpipe.yml", "model-paths: [sql]")
    for name in ("sql/marts/revenue.sql", "sql/refunds.sql", "seeds/regions.csv", "models/elsewhere.sql"):
        shop.write(name, "select 1")
    for name in ("daily", "month end"):
        shop.write(f"pipelines/{name}.yml", "activities: [{name: hello, log: hello}]")
    shop.write("pipelines/datasets.yml", "datasets: {}")
    monkeypatch.chdir(shop.folder)
    return shop


def offered(line):
    *words, last = split_arg_string(line) + [""] * line.endswith(" ")
    return [item.value for item in ShellComplete(main, {}, "sqlpipe", "_UNUSED").get_completions(words, last)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ba", ["backfill"]),
        ("build --ful", ["--full-refresh"]),
        ("copy a b --mode ", ["append", "replace", "merge"]),
        ("run ", ["daily", "month end"]),
        ("runs --pipeline d", ["daily"]),
        ("build -s re", ["refunds", "revenue", "regions"]),
        ("build -s tag:x,2+rev", ["tag:x,2+revenue"]),
        ("build --select refunds rev", ["revenue"]),
        ("run --exclude refunds ", ["refunds", "revenue", "regions"]),
        ("run --select refunds --thr", ["--threads"]),
        ("build --target ", ["dev", "prod"]),
        ("diff revenue --against p", ["prod"]),
        ("query -c ", ["target", "landing", "lake"]),
        ("query -t prod -c ", ["target", "landing", "erp"]),
        ("build --json --state x -s rev", ["revenue"]),
        ("retry ", []),
        (f"run --project-dir '{ROOT}/examples/factory' pl_b", ["pl_blob_to_sql"]),
        (f"preview --project-dir '{ROOT}/examples/factory' ", ["df_customers", "pq_stock_value"]),
    ],
)
def test_offers(project, line, expected):
    assert offered(line) == expected
    assert not (project.folder / ".sqlpipe").exists()


def test_offers_runs_newest_first(project):
    project.write("profiles.yml", "shop: {state: kept, outputs: {dev: {type: duckdb}}}")
    first, second = project.run("daily"), project.run("daily")
    assert offered("retry ") == offered("cancel ") == [second.run_id, first.run_id]


@pytest.mark.parametrize("file", ["sqlpipe.yml", "profiles.yml", "pipelines/daily.yml", ".sqlpipe/history.sqlite"])
@pytest.mark.parametrize("content", [b"a: [", b"- 1", b"\xff\xfe"])
def test_a_broken_file_takes_away_only_its_own_names(project, capfd, file, content):
    project.write(file, content)
    assert ("month end" in offered("run ")) == (file != "sqlpipe.yml")
    assert ("dev" in offered("run -t ")) == (file not in ("sqlpipe.yml", "profiles.yml"))
    assert offered("retry ") == []
    assert capfd.readouterr() == ("", "")


def test_a_profile_of_the_wrong_shape_gives_no_names(project):
    project.write("profiles.yml", "shop: {outputs: 3}")
    assert offered("run -t ") == offered("query -c ") == []


def in_shell(*command, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | environment
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=True)


def test_in_bash(project):
    script = """
        eval "$(sqlpipe completion bash)"
        function=$(complete -p sqlpipe | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        tab() { COMP_WORDS=(sqlpipe "$@") COMP_CWORD=$# COMPREPLY=(); $function sqlpipe; echo "${COMPREPLY[*]}"; }
        tab run ""
        tab build --select +rev
        echo '[' > sqlpipe.yml
        tab run ""
    """
    done = in_shell("bash", "-c", script)
    assert (done.stdout, done.stderr) == ("daily 'month end'\n+revenue\n\n", "")


def test_completing_imports_nothing_slow(project):
    asked = {"_SQLPIPE_COMPLETE": "fish_complete", "COMP_WORDS": "sqlpipe run da", "COMP_CWORD": "da"}
    done = in_shell("sqlpipe", **asked, PYTHONPROFILEIMPORTTIME="1")
    assert done.stdout.split() == ["plain,daily"]
    assert not {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} & {"duckdb", "pydantic", "jinja2"}
