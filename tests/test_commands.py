import json
import subprocess
import sys
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from conftest import ROOT

import sqlpipe
from sqlpipe.cli import main


def test_help_loads_no_engine():
    script = (
        "import sys, sqlpipe.cli; print(*{'duckdb', 'pyarrow', 'sqlglot', 'pydantic', 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_plain_models_load_neither_sqlglot_nor_arrow(shop):
    shop.write("models/m.sql", "{{ config(materialized='table') }} select 1")
    script = "import sys, sqlpipe; assert sqlpipe.Project().build().succeeded"
    script += "; print(*{'pyarrow', 'sqlglot'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=shop.folder).strip() == ""


def test_every_command_has_help_and_is_in_the_docs():
    reference = (ROOT / "docs/commands.md").read_text()
    for name, command in main.commands.items():
        assert command.help
        assert f"`{name}" in reference


def test_query_gives_every_row_with_exact_values(shop):
    values = (
        "12345678901234567890.123456789, timestamp '2027-01-02 03:04:05.678', date '2027-01-02', interval 90 second"
    )
    reply = shop.cli(
        "query",
        f"select {values}, 'nan'::double, 'infinity'::date, [1, null], {{'a': 'é'}}, 1 a, 2 a from range(3000)",
        "--json",
    )
    assert (len(reply.json["rows"]), reply.json["columns"][-2:]) == (3000, ["a", "a"])
    assert reply.json["rows"][-1] == [
        *(Decimal("12345678901234567890.123456789"), "2027-01-02T03:04:05.678000", "2027-01-02", 90, "NaN", "infinity"),
        *([1, None], {"a": "é"}, 1, 2),
    ]


def test_query_shows_control_characters_as_text(shop):
    assert shop.cli("query", "select chr(27) || '[2J' as t, 10 as n").out.splitlines()[-1] == "\\x1b[2J  10"


def test_query_needs_no_project_and_paths_start_at_the_project_folder(shop):
    (shop.folder / "profiles.yml").unlink()
    shop.cli("query", "copy (select 5 as n) to 'made.parquet'")
    assert shop.cli("query", "from 'made.parquet'", "--json").json == {"columns": ["n"], "rows": [[5]]}
    assert "sqlpipe init" in shop.cli("build", code=2).err


def test_only_the_chosen_target_needs_its_environment(shop):
    outputs = {"dev": {"type": "duckdb"}, "prod": {"type": "duckdb", "path": "{{ env_var('PROD_PATH') }}"}}
    shop.write("elsewhere/profiles.yml", {"shop": {"target": "dev", "outputs": outputs}})
    ask = ("query", "select {{ target.name }}", "--json", "--profiles-dir", shop.folder / "elsewhere")
    assert shop.cli(*ask).json["rows"] == [["dev"]]
    assert shop.cli(*ask, "--target", "prod", code=2).json["status"] == "Refused"
    assert shop.cli(*ask, "--target", "prod", env={"PROD_PATH": "prod.duckdb"}).json["rows"] == [["prod"]]


def test_compile_changes_nothing_and_labels_what_only_a_run_knows(shop):
    shop.write("models/m.sql", "select {{ var('n') }} as n")
    loop = {
        "items": "{{ activities.all.rows }}",
        "activities": [{"name": "put", "sql": "insert into t values ({{ item.id + 1 }}, {{ params.who }})"}],
    }
    activities = [
        {"name": "all", "lookup": "from t"},
        {"name": "loop", "for_each": loop},
        {"name": "b", "build": {"vars": {"n": "{{ activities.all.count }}"}}},
    ]
    shop.write("pipelines/p.yml", {"parameters": ["who"], "activities": activities})
    assert shop.cli("compile", "p", "-p", "who=O'Brien", "--json").json["statements"] == [
        {"name": "all", "sql": "from t"},
        {"name": "loop/put", "sql": "insert into t values (<item.id>, 'O''Brien')"},
        {"name": "m", "sql": 'CREATE OR REPLACE VIEW "main"."m" AS\nselect <activities.all.count> as n'},
    ]
    assert shop.api.compile(inline="from {{ ref('m') }}") == [("inline", 'from "main"."m"')]
    assert sorted(file.name for file in shop.folder.iterdir()) == ["models", "pipelines", "profiles.yml"]


def test_ls_debug_and_runs(shop):
    shop.write("models/m.sql", "select 1")
    shop.write("pipelines/p.yml", {"datasets": {"d": {"path": "a.csv"}}, "activities": [{"name": "w", "wait": 0}]})
    listed = shop.cli("ls", "--json").json["resources"]
    assert [(each["name"], each["kind"]) for each in listed] == [("m", "model"), ("d", "dataset"), ("p", "pipeline")]
    assert shop.cli("debug", "--json").json["connections"][0]["ok"]
    ran = shop.cli("run", "p", "--json").json
    shop.build()
    assert [(run["pipeline"], run["status"]) for run in shop.cli("runs", "--json").json["runs"]] == [
        (None, "Succeeded"),
        ("p", "Succeeded"),
    ]
    assert shop.cli("runs", ran["run_id"], "--json").json == ran
    assert "Succeeded" in shop.cli("runs", ran["run_id"]).out
    shop.write("warehouse.duckdb", "this is not a database")
    assert not json.loads(shop.cli("debug", "--json", code=1).out)["connections"][0]["ok"]


def test_two_projects_work_in_one_process_and_see_edits(shop):
    projects = []
    for name in "ab":
        shop.write(f"{name}/profiles.yml", {"p": {"outputs": {"dev": {"type": "duckdb"}}}})
        shop.write(f"{name}/models/m.sql", f"select '{name}' as name")
        projects.append(sqlpipe.Project(shop.folder / name, target="dev"))
        projects[-1].build("m")
    shop.write("b/models/m.sql", "select 'edited' as name")
    projects[1].build()
    tables = [project.query("from {{ ref('m') }}") for project in projects]
    assert tables == [pa.table({"name": ["a"]}), pa.table({"name": ["edited"]})]


@pytest.mark.parametrize("arguments", [("build", "--now", "soon"), ("run", "-p", "a=1"), ("ls", "--nope")])
def test_a_slip_in_the_arguments_is_a_json_refusal(shop, arguments):
    assert shop.cli(*arguments, "--json", code=2).json["status"] == "Refused"


def test_sql_may_begin_with_a_comment(shop):
    assert shop.cli("query", "-- the answer\nselect 42 = 42", "--json").json["rows"] == [[True]]


def test_the_api_works_while_its_caller_has_the_file_open(shop):
    shop.write("models/m.sql", "select 1 as n")
    with duckdb.connect(shop.folder / "warehouse.duckdb") as own:
        shop.build()
        assert own.execute("from m").fetchall() == [(1,)]


def test_query_refuses_an_unknown_dialect(shop):
    assert "Did you mean 'tsql'?" in shop.cli("query", "select 1", "--dialect", "t-sql", code=2).err
