"""The repository's own project, run on a copy."""

import datetime as dt
import shutil
import subprocess
import sys
from decimal import Decimal

import pytest
from conftest import ROOT

HEADER = "customer_id,name,email,phone,born,joined,spend\n"


@pytest.fixture
def root(shop):
    for name in ("models", "macros", "data_tests", "pipelines", "demo"):
        shutil.copytree(ROOT / name, shop.folder / name)
    for name in ("sqlpipe.yml", "profiles.yml"):
        shutil.copy(ROOT / name, shop.folder)
    return shop


def land(root, day, rows):
    return root.write(f"data/landing/customers_{day}.csv", HEADER + rows)


def customers(root, columns):
    return root.sql(f"select {columns} from customers order by customer_id", "data/warehouse.duckdb")


def test_the_project_is_valid(root):
    assert root.cli("check", "--json").json["problems"] == []


def test_the_day_is_cleaned_derived_and_archived(root):
    file = land(
        root,
        "2027-03-10",
        "007,Ann, ANN@Example.com ,(555) 01-02,1987-03-11,2027-01-01,10.50\n"
        "008,Bo,bo@example.com,+48 1,1967-03-10,2020-01-01,5000\n"
        ",No id,x@example.com,,1990-01-01,2020-01-01,1\n"
        "009,,y@example.com,,1990-01-01,2020-01-01,1\n"
        "010,No mail, ,,1990-01-01,2020-01-01,1\n",
    )
    reply = root.cli("run", "daily_customers", "--now", "2027-03-10T07:00:00Z")
    assert customers(root, "customer_id, email, phone, spend, age, age_group, tenure_days, segment") == [
        ("007", "ann@example.com", "5550102", Decimal("10.50"), 39, "25-39", 68, "new"),
        ("008", "bo@example.com", "+481", Decimal(5000), 60, "60 and over", 2625, "premium"),
    ]
    assert not file.exists()
    assert (file.parent / "done" / file.name).exists()
    assert "loaded 2027-03-10: 2 customers" in reply.out


def test_a_tick_at_seven_loads_the_day_that_has_ended(root, clock):
    land(root, "2027-03-09", "1,Ann,a@example.com,,1990-01-01,2020-01-01,1\n")
    assert [clock.fired(f"2027-03-10T{time}") for time in ("06:59", "07:00", "07:01")] == [[], ["03-09/03-10"], []]
    assert customers(root, "name, as_of") == [("Ann", dt.date(2027, 3, 9))]


def test_an_earlier_day_runs_again_and_does_not_undo_a_later_one(root):
    land(root, "2027-01-01", "1,Old,a@example.com,,1990-01-01,2020-01-01,1\n2,Only,b@example.com,,,,1\n")
    land(root, "2027-01-02", "1,New,a@example.com,,1990-01-01,2020-01-01,2\n")
    for day in ("2027-01-01", "2027-01-02", "2027-01-01"):
        run = root.run("daily_customers", {"day": day})
    assert customers(root, "name, as_of") == [("New", dt.date(2027, 1, 2)), ("Only", dt.date(2027, 1, 1))]
    assert run.step("archive").output == {"files": []}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(None, "no file matches"), ("", "has no rows"), ("1,A,a@example.com,,1700-01-01,,1\n", "possible_age")],
)
def test_a_bad_day_is_announced_and_changes_nothing(root, web, monkeypatch, rows, cause):
    land(root, "2027-01-01", "1,Good,a@example.com,,1990-01-01,2020-01-01,1\n")
    root.run("daily_customers", {"day": "2027-01-01"})
    file = rows is not None and land(root, "2027-01-02", rows)
    monkeypatch.setenv("NOTICE_WEBHOOK", f"{web.url}/hook")
    root.run("daily_customers", {"day": "2027-01-02"}, ok=False)
    assert cause in web.requests[-1].json["text"]
    assert customers(root, "name") == [("Good",)]
    assert not file or file.exists()


def test_the_generator_is_seeded_and_its_file_loads(root):
    generate = [sys.executable, root.folder / "demo/customers.py", "--day", "2027-01-05", "--rows", "2000"]
    file, texts = root.folder / "data/landing/customers_2027-01-05.csv", []
    for _ in range(2):
        subprocess.run(generate, check=True, capture_output=True)
        texts.append(file.read_text())
    assert texts[0] == texts[1]
    complete = sum(all(line.split(",")[:3]) for line in texts[0].splitlines()[1:])
    assert 1900 < root.run("daily_customers", {"day": "2027-01-05"}).step("customers").rows == complete < 2000


def test_replicate_keeps_a_checkpoint_for_each_table(root):
    first = root.run("replicate")
    assert sorted(step.rows for step in first.steps if step.name == "sync") == [200, 12500]
    root.sql("update sample_erp.orders set quantity = 99, updated_at = '2026-12-01' where id = 1", "data/erp.duckdb")
    assert sorted(step.rows for step in root.run("replicate").steps if step.name == "sync") == [0, 1]
    assert root.sql(f"select count(*), max(quantity) from '{root.folder}/data/lake/orders/*.parquet'") == [(12500, 99)]
    assert {entry.destination: entry.value for entry in root.api.checkpoints("lake")} == {
        "lake:orders/": "2026-12-01 00:00:00",
        "lake:products/": "2026-07-20 00:00:00",
    }


def test_paged_export_writes_every_order_once(root):
    for _ in range(2):
        root.run("paged_export")
    assert root.sql(f"select count(*), count(distinct id) from '{root.folder}/data/lake/exports/orders.csv'") == [
        (12500, 12500)
    ]
