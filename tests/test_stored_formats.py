"""What earlier releases stored opens whole, and work goes on from it. See data/stored/README.md."""

import datetime as dt
import shutil
import sqlite3
from contextlib import closing

import pytest
from conftest import ROOT
from ticking import subject

from sqlpipe import Refused

STORED = ROOT / "tests/data/stored"
ONE_MORE = "insert into orders values (6, '2026-03-01', 9)"
EACH_ONCE = [(number,) for number in range(1, 7)]


def restore(shop, name):
    shutil.copytree(STORED / name, shop.folder, dirs_exist_ok=True)
    shop.sql((shop.folder / "warehouse.sql").read_text())


def restore_history(shop):
    (shop.folder / ".sqlpipe").mkdir()
    with closing(sqlite3.connect(shop.folder / ".sqlpipe/history.sqlite")) as history:
        history.executescript((shop.folder / "history.sql").read_text())


def rows_read(run):
    return {step.name: step.output["rows_read"] for step in run.steps}


def test_tables_go_on_from_their_checkpoints(shop):
    restore(shop, "tables")
    shop.sql(ONE_MORE)
    # A read overlaps the one before by its last row.
    assert max((rows_read(shop.run("job")) | rows_read(shop.build())).values()) == 2
    for table in ("appended", "merged", "modelled"):
        assert shop.sql(f"select id from {table} order by id") == EACH_ONCE


def test_the_retry_of_an_append_that_was_committed_adds_nothing(shop):
    restore(shop, "append")
    restore_history(shop)
    with shop.api as project:
        assert project.retry().succeeded
    assert shop.sql("select count(*) from appended") == [(5,)]


def test_a_paged_load_goes_on_from_its_last_page(shop):
    restore(shop, "pages")
    assert rows_read(shop.run("job"))["paged"] < 9
    assert shop.sql("select id from paged order by id") == [(number,) for number in range(1, 10)]


def test_files_go_on_from_their_checkpoints(shop):
    restore(shop, "lake")
    shop.sql(ONE_MORE)
    assert rows_read(shop.run("job")) == {"folder": 2, "file": 2}
    for files in ("orders/*.parquet", "orders.csv"):
        assert shop.sql(f"select id from '{shop.folder}/lake/{files}' order by id") == EACH_ONCE


def test_a_publish_that_was_cut_short_is_completed(shop):
    restore(shop, "publish")
    shop.sql(ONE_MORE)
    assert rows_read(shop.run("job")) == {"folder": 2}
    assert shop.sql(f"select id from '{shop.folder}/lake/orders/*.parquet' order by id") == EACH_ONCE


def test_a_file_that_was_loaded_is_not_loaded_again(shop):
    restore(shop, "new_files")
    shop.write("in/b.csv", "id\n3\n")
    shop.run("job")
    assert shop.sql("from arrived order by id") == [(1,), (2,), (3,)]


def test_procedures_and_functions_still_run(shop):
    restore(shop, "tsql")
    with shop.api as project:
        sales = project.query("EXEC dbo.add_sale 2 SELECT amount FROM sales ORDER BY id", dialect="tsql")
    assert sales["amount"].to_pylist() == [5, 3]


def test_only_what_has_changed_since_is_built(shop):
    restore(shop, "builds")
    assert shop.build(changed=True).steps == []
    shop.sql(ONE_MORE)
    assert [step.name for step in shop.build(changed=True).steps] == ["recent", "totals"]


def test_runs_triggers_and_alerts_go_on(shop, clock, state, web, monkeypatch):
    restore(shop, "state")
    state.sql((shop.folder / "postgres.sql").read_text()) if state else restore_history(shop)
    monkeypatch.setenv("ALERTS_URL", web.url)
    runs = clock.runs(pipeline="job")
    assert [run.status for run in runs] == ["Succeeded", "Failed", "Succeeded"]
    with shop.api as project:
        note = project.find_run(runs[1].run_id).step("note")
    assert note.sql == ["insert into days values (CAST('2027-01-02' AS DATE))"]
    tick = clock.tick("2027-01-05")
    assert sorted(map(subject, tick.runs)) == ["01-04 02:30", "01-04/01-05"]
    assert [subject(run) for run in tick.failed_windows] == ["01-02/01-03"]
    assert [request.json["event"] for request in web.requests] == ["failure", "recovery"]
    shop.sql("create table fixed (n int)")
    with shop.api as project:
        assert project.retry(runs[1].run_id).succeeded
    assert shop.sql("from days order by day") == [(dt.date(2027, 1, day),) for day in range(1, 5)]


@pytest.mark.parametrize("mark", ["table", "file"])
def test_the_mark_of_a_tick_tells_that_the_state_is_lost(shop, clock, mark, monkeypatch):
    restore(shop, "state")
    monkeypatch.setenv("ALERTS_URL", "http://127.0.0.1:1/")
    if mark == "file":
        # As when a long run holds the warehouse, which leaves only the copy to read.
        (shop.folder / "ticks.json").rename(shop.folder / "warehouse.duckdb.ticks")
        shop.write("warehouse.duckdb", "unreadable")
    with pytest.raises(Refused, match=r"(?s)has ticked before.*tick --since 2027-01-04T00:00:00"):
        clock.tick("2027-01-05")


def test_services_go_on_from_their_checkpoints(shop, mongodb, azurite_table):
    from azure.data.tables import TableServiceClient
    from bson import json_util

    restore(shop, "services")
    tables = TableServiceClient.from_connection_string(azurite_table.connection_string)
    aware = json_util.JSONOptions(tz_aware=True)
    for name, documents in json_util.loads((shop.folder / "mongodb.json").read_text()).items():
        mongodb.db[name].insert_many(documents)
    for name, entities in json_util.loads((shop.folder / "azure_table.json").read_text(), json_options=aware).items():
        tables.create_table_if_not_exists(name).submit_transaction([("upsert", each) for each in entities])
    azure = {"type": "azure_table", "connection_string": azurite_table.connection_string}
    shop.profile(mongo=mongodb.profile, tables=azure)
    shop.sql(ONE_MORE)
    assert rows_read(shop.run("job")) == {"documents": 2, "entities": 2}
    assert sorted((each["id"],) for each in mongodb.db.orders.find()) == EACH_ONCE
    assert [(int(each["RowKey"]),) for each in tables.get_table_client("stored").list_entities()] == EACH_ONCE


def test_a_spark_table_goes_on_from_its_checkpoint(shop, sail):
    shutil.copytree(STORED / "spark", shop.folder, dirs_exist_ok=True)
    shop.profile(sail.profile, erp={"type": "duckdb", "path": "erp.duckdb"})
    shop.sql((shop.folder / "erp.sql").read_text() + ONE_MORE, "erp.duckdb")
    sail.sql(*(shop.folder / "cluster.sql").read_text().split(";\n"))
    assert rows_read(shop.run("job")) == {"orders": 2}
    assert sail.sql("select id from orders order by 1") == EACH_ONCE


def test_hives_tables_partitions_and_views_are_still_there(shop):
    shutil.copytree(STORED / "hive", shop.folder, dirs_exist_ok=True)
    shop.profile(lake={"type": "files", "path": "lake"})
    script = """INSERT INTO TABLE shop.orders PARTITION (day='mon') SELECT 3, 9, array('z'), named_struct('name', 'Cy');
        INSERT OVERWRITE DIRECTORY '/out' ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' SELECT * FROM shop.noted"""
    shop.write("lake/data/job.hql", script)
    shop.run([{"name": "job", "hive": {"storage": "lake", "script": "data/job.hql"}}])
    lines = sorted((shop.folder / "lake/data/out/000000_0").read_text().splitlines())
    assert lines == ["1,1.25,x,Ann,mon,a|b", r"2,2.50,y,Bo,tue,\N", r"3,9.00,z,Cy,mon,\N"]


def test_a_retry_starts_no_remote_job_again(shop, workspace):
    shutil.copytree(STORED / "jobs", shop.folder, dirs_exist_ok=True)
    restore_history(shop)
    shop.profile(bricks=workspace.profile)
    # History has the first one's id. The second is known only by the token that it was submitted with.
    for token in ("sqlpipe-73370876c2bb6563", "sqlpipe-49cecd73ea8fa122"):
        workspace.runs.append({"token": token, "request": {}, "outcome": {}, "states": []})
    with shop.api as project:
        assert [step.output["run_id"] for step in project.retry().steps] == [1, 2]
    assert (len(workspace.runs), sum("submit" in each.path for each in workspace.web.requests)) == (2, 1)
