import datetime as dt
import shutil
import subprocess
import sys

import pytest
import site_project
from conftest import ROOT
from pages import data_of

import sqlpipe


def page_data(shop, **options):
    with shop.api as project:
        return data_of(project.docs(**options))


def nodes_of(data):
    return {node["name"]: node for node in data["lineage"]["nodes"]}


def edges_of(data):
    nodes = data["lineage"]["nodes"]
    return {(nodes[tail]["name"], nodes[head]["name"]) for tail, head in data["lineage"]["whole"]["edges"]}


def roots_of(data, name, column):
    """The columns at the far end of a column's lineage."""
    nodes = data["lineage"]["nodes"]

    def roots(node, column):
        above = (roots(nodes[at], nodes[at]["columns"][number]) for at, number in column.get("from", ()))
        return set().union(*above) or {f"{node['name']}.{column['name']}"}

    node = nodes_of(data)[name]
    return roots(node, next(each for each in node["columns"] if each["name"] == column))


def boxes_of(chart):
    return [box for each in chart["boxes"] for box in (each, *boxes_of(each.get("chart", {"boxes": []})))]


def test_lineage_runs_from_datasets_through_copies_and_models_to_outputs_before_anything_is_built(shop):
    site_project.write(shop)
    data = page_data(shop)
    assert edges_of(data) == {
        ("refunds.csv", "refunds"),
        ("refunds", "raw.refunds"),
        ("raw.refunds", "orders"),
        ("order_file", "clean"),
        ("rates", "clean"),
        ("clean", "orders"),
        ("orders", "revenue"),
        ("revenue", "out/revenue.parquet"),
    }
    assert roots_of(data, "out/revenue.parquet", "revenue") == {"order_file.total", "rates.rate", "refunds.csv.value"}
    assert not (shop.folder / "warehouse.duckdb").exists()


def test_a_model_has_its_descriptions_tests_types_and_sql(shop):
    site_project.write(shop)
    shop.run("nightly")
    nodes = nodes_of(page_data(shop))
    orders = nodes["orders"]
    assert (orders["description"], nodes["raw.refunds"]["description"]) == ("One row an order.", "Landed as it came.")
    assert [(each["name"], each["type"], each.get("description")) for each in orders["columns"]] == [
        ("order_id", "bigint", None),
        ("day", "date", None),
        ("net", "bigint", "Less refunds."),
    ]
    assert {(test["label"], test["column"]) for test in orders["tests"]} == {
        ("unique", "order_id"),
        ("not_null", "net"),
    }
    sql = dict(orders["sql"])
    assert '"raw"."refunds"' in sql["Compiled"]
    assert "{{" not in sql["Compiled"]
    assert "{{ ref('clean') }}" in sql["Source"]
    assert ["nightly", "marts"] in orders["users"]


def test_a_row_of_copies_is_traced_to_its_table_and_only_connect_looks_there(shop):
    shop.profile(erp={"type": "duckdb", "path": "erp.duckdb"})
    shop.sql("create table sales as select 1 as id, 2 as total, 3 as unused", "erp.duckdb")
    copy = {"name": "raw_sales", "from": {"connection": "erp", "table": "sales"}, "mapping": {"total": "amount"}}
    shop.write("models/raw.yml", {"copies": [copy]})
    shop.write("models/big.sql", "select amount from {{ ref('raw_sales') }}")
    data = page_data(shop)
    assert roots_of(data, "big", "amount") == {"sales.total"}
    assert [each["name"] for each in nodes_of(data)["sales"]["columns"]] == ["total"]
    assert [each["name"] for each in nodes_of(page_data(shop, connect=True))["raw_sales"]["columns"]] == [
        "id",
        "amount",
        "unused",
    ]


def test_a_pipeline_that_cannot_run_is_drawn_with_its_problem_and_copies_may_form_a_circle(shop):
    there, back = ({"from": {"table": a}, "to": {"table": b}, "mode": "replace"} for a, b in ("ab", "ba"))
    activities = [{"name": "there", "copy": there}, {"name": "back", "copy": back}, {"name": "odd", "wiat": 1}]
    shop.write("pipelines/job.yml", {"activities": activities})
    shop.write("pipelines/torn.yml", "activities: [")
    data = page_data(shop)
    job, torn = data["pipelines"]
    assert [box["name"] for box in boxes_of(job["chart"]) if "name" in box] == ["there", "back", "odd"]
    assert "unknown key 'wiat'" in job["problems"][0]
    assert "torn.yml" in torn["problems"][0]
    assert edges_of(data) == {("a", "there"), ("there", "b"), ("b", "back"), ("back", "a")}


def test_an_adf_export_has_its_loops_and_datasets(tmp_path):
    shutil.copytree(ROOT / "examples" / "factory", tmp_path / "factory")
    with sqlpipe.Project(tmp_path / "factory") as project:
        data = data_of(project.docs())
    replicate = next(each for each in data["pipelines"] if each["name"] == "pl_replicate")
    boxes = {box["path"]: box for box in boxes_of(replicate["chart"]) if "path" in box}
    assert boxes["For each table"]["isLoop"]
    assert boxes["For each table/Copy changes"]["summary"] == "ds_table → ds_parquet"
    assert {("ds_table", "Copy changes"), ("Copy changes", "ds_parquet")} <= edges_of(data)


def test_a_data_flow_joins_its_sources_to_its_sinks(shop):
    script = "source(allowSchemaDrift: true) ~> orders\norders filter(total > 0) ~> paid\npaid sink() ~> out"
    datasets = {"orders": {"path": "orders.csv"}, "out": {"table": "paid"}}
    shop.write(
        "pipelines/job.yml", {"activities": [{"name": "flow", "dataflow": {"script": script, "datasets": datasets}}]}
    )
    data = page_data(shop)
    assert edges_of(data) == {("orders.csv", "flow"), ("flow", "paid")}
    assert nodes_of(data)["flow"]["sql"] == [["Script", script]]


def test_a_failed_window_and_a_rare_pipeline_stay_on_the_page_however_many_runs_follow(shop):
    stop = {"name": "stop", "if": {"condition": "{{ trigger.start.hour == 0 }}", "then": [{"name": "no", "fail": "x"}]}}
    shop.write(
        "pipelines/hourly.yml", {"activities": [stop], "triggers": [{"window": "1 hour", "start": "2030-01-01"}]}
    )
    shop.run([{"name": "say", "log": "rare"}])
    with sqlpipe.Project(shop.folder, now=dt.datetime(2030, 1, 1, 6)) as project:
        project.tick()
        data = data_of(project.docs(runs=2))
        assert data_of(project.docs(runs=0))["history"]["runs"] == []
    runs = data["history"]["runs"]
    assert [(run["title"], run["status"], "isMissingWindow" in run) for run in runs] == [
        *[("hourly", "Succeeded", False)] * 2,
        ("hourly", "Failed", True),
        ("job", "Succeeded", False),
    ]
    assert [step["path"] for step in runs[2]["steps"] if "isCause" in step] == ["stop/no"]
    assert [sum(day[field] for day in data["history"]["days"]) for field in (2, 3)] == [7, 1]
    assert data["pipelines"][0]["triggers"][0]["next"] == dt.datetime(2030, 1, 1, 7, tzinfo=dt.UTC).timestamp()


def test_history_comes_from_a_postgres_state(shop, postgres):
    outputs = {"dev": {"type": "duckdb", "path": "warehouse.duckdb"}}
    shop.write("profiles.yml", {"shop": {"state": "ops", "connections": {"ops": postgres.profile}, "outputs": outputs}})
    shop.run([{"name": "bad", "sql": "select nothing"}], ok=False)
    history = page_data(shop)["history"]
    assert (history["runs"][0]["steps"][0]["sql"], history["days"][0][1:]) == ("select nothing", ["job", 1, 1])


def test_no_secret_is_in_the_page(shop, monkeypatch):
    monkeypatch.setenv("ERP_LOGIN", "hush-of-a-connection")
    monkeypatch.setenv("API_TOKEN", "hush-of-the-environment")
    monkeypatch.setenv("ALERT_URL", "http://127.0.0.1/hush-of-a-url")
    shop.profile(erp={"type": "postgres", "host": "127.0.0.1", "password": "{{ env_var('ERP_LOGIN') }}"})
    shop.write("sqlpipe.yml", {"vars": {"salt_secret": "hush-of-a-var"}})
    shop.write(
        "models/m.sql",
        "select '{{ env_var('API_TOKEN') }}' as a, '{{ var('salt_secret') }}' as b, '{{ env_var('ERP_LOGIN') }}' as c, "
        "'postgres://me:hush-in-a-url@db/x' as e",
    )
    web = {
        "url": "https://example.com/hooks/hush-of-a-path?code=hush-of-a-query",
        "headers": {"X-Key": "hush-of-a-header", "Authorization": "Bearer {{ env_var('API_TOKEN') }}"},
        "auth": {"username": "me", "password": "hush-of-a-sign-in"},
        "body": {"client_secret": "hush-of-a-body"},
    }
    activities = [
        {"name": "call", "web": web},
        {"name": "tell", "web": "{{ env_var('ALERT_URL') }}"},
        {"name": "say", "log": "{{ env_var('NO_PASSWORD', 'hush-of-a-default') }}"},
        {"name": "hidden", "secure": True, "sql": "select 'hush-of-a-secure-step'"},
        {"name": "user", "sql": "create user etl password 'hush-in-sql'"},
        {"name": "tool", "command": ["tool", "--password", "hush-of-a-flag", "--token=hush-of-another"]},
    ]
    parameters = {"pin": {"type": "secret", "default": "hush-of-a-parameter"}, "api_key": "hush-of-a-named-one"}
    shop.write("pipelines/calls.yml", {"parameters": parameters, "activities": activities})
    shop.write(
        "pipelines/job.yml",
        {
            "parameters": parameters,
            "activities": [
                {"name": "rows", "lookup": "select 'hu' || 'sh-of-a-row' as a"},
                {"name": "stop", "fail": "{{ params.pin }} {{ env_var('ERP_LOGIN') }} {{ params.api_key }}"},
            ],
        },
    )
    shop.run("job", {"pin": "hush-given"}, ok=False)
    with shop.api as project:
        text = project.docs().read_text()
    assert [text[at : at + 30] for at in range(len(text)) if text.startswith("hush", at)] == []
    assert "Bearer {{ env_var('API_TOKEN') }}" in text
    assert str(shop.folder) not in text


def test_the_command_writes_where_it_is_told_and_takes_dbts_spelling(shop):
    shop.write("models/m.sql", "select 1 as id")
    assert shop.cli("docs", "--output", "site/index.html", "--json").json == {"file": f"{shop.folder}/site/index.html"}
    reply = shop.cli("docs", "generate", "--static")
    assert (reply.out, reply.err) == (f"Wrote {shop.folder}/.sqlpipe/docs.html\n", "")
    assert list(nodes_of(data_of(shop.folder / "site" / "index.html"))) == ["m"]
    assert "there is no `docs serve`" in shop.cli("docs", "serve", code=2).err


@pytest.mark.parametrize(
    ("output", "reason"), [("models", "no HTML"), ("models/m.sql", "no HTML"), ("models/m.sql/x", "cannot")]
)
def test_an_output_that_cannot_be_the_page_is_refused_and_left_alone(shop, output, reason):
    model = shop.write("models/m.sql", "select 1")
    with pytest.raises(sqlpipe.Refused, match=reason):
        page_data(shop, output=output)
    assert model.read_text() == "select 1"


def test_a_warehouse_that_is_in_use_does_not_stop_the_page(shop):
    shop.profile({"type": "duckdb", "path": "warehouse.duckdb", "lock_timeout": 0.1})
    shop.write("models/m.sql", "select 1 as id")
    hold = "import duckdb; held = duckdb.connect('warehouse.duckdb'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], cwd=shop.folder, stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        reply = shop.cli("docs")
        holder.communicate(b"\n")
    assert "columns and types are left out" in reply.out
    assert nodes_of(data_of(shop.folder / ".sqlpipe" / "docs.html"))["m"]["columns"] == [{"name": "id"}]


def test_types_come_from_a_postgres_target(shop, postgres):
    shop.profile(postgres.profile)
    shop.write("models/m.sql", "select 1 as id, 'a' as name")
    shop.build()
    assert [each["type"] for each in nodes_of(page_data(shop))["m"]["columns"]] == ["integer", "text"]
