"""The example export, under pytest as docs/adf.md shows."""

import datetime as dt
import runpy
import shutil

import pytest
from conftest import ROOT

import sqlpipe
from sqlpipe.adf import importing
from sqlpipe.adf.exports import Export


@pytest.fixture(params=["in place", "imported"])
def project(request, tmp_path):
    leftovers = shutil.ignore_patterns(".sqlpipe", "*.duckdb", "lake", "archive")
    folder = shutil.copytree(ROOT / "examples/factory", tmp_path / "factory", ignore=leftovers)
    if request.param == "imported":
        (folder / ".gitignore").unlink()
        importing.plan(Export(folder)).write(folder)
        for kind in ("pipeline", "dataset", "dataflow", "linkedService"):
            shutil.rmtree(folder / kind)
    with sqlpipe.Project(folder) as project:
        yield project


def test_blob_to_sql(project):
    for _ in range(2):
        assert project.run("pl_blob_to_sql").step("Copy products").output["rowsCopied"] == 2
    assert project.query("select count(*) as n from dbo.Products", connection="ls_sql").to_pylist() == [{"n": 2}]


def test_the_catalogue_and_checkpoint_pattern(project):
    def copied():
        run = project.run("pl_replicate")
        assert run.succeeded, run.error
        return sorted(step.rows for step in run.steps if step.name == "Copy changes")

    project.run("pl_blob_to_sql")
    assert copied() == [2, 6500]
    project.query("update dbo.Orders set updated_at = '2026-12-01' where id = 1", connection="ls_sql")
    assert copied() == [0, 1]
    assert project.query("from read_parquet('blob/lake/Orders/*.parquet')").num_rows == 6501


def test_the_count_and_page_pattern(project):
    assert project.run("pl_paged_lookup").variables["sizes"] == [1000] * 6 + [500]


def test_the_customer_flow_gives_the_native_pipelines_rows_even_when_a_day_comes_late(project, tmp_path):
    write_day = runpy.run_path(str(ROOT / "demo/customers.py"))["write"]
    native = tmp_path / "native"
    for name in ("models", "macros", "data_tests", "pipelines"):
        shutil.copytree(ROOT / name, native / name)
    for name in ("sqlpipe.yml", "profiles.yml"):
        shutil.copy(ROOT / name, native)
    with sqlpipe.Project(native) as other:
        for day, rows in (("2027-01-01", 600), ("2027-01-03", 400), ("2027-01-02", 800)):
            file = write_day(native / "data/landing", dt.date.fromisoformat(day), rows)
            shutil.copy(file, project.folder / "blob/inbox")
            assert other.run("daily_customers", {"day": day}).succeeded
            run = project.run("pl_daily_customers", {"day": day})
            assert run.succeeded, run.error
            assert (project.folder / "blob/archive" / file.name).exists()
            assert not (project.folder / "blob/inbox" / file.name).exists()
        wanted = other.query("from customers order by 1").to_pylist()
    assert project.query("from dbo.Customers order by 1", connection="ls_sql").to_pylist() == wanted
    assert len({row["as_of"] for row in wanted}) == 3


def test_a_missing_file_is_alerted_and_fails_the_run(project):
    with sqlpipe.Project(project.folder, stub_external=True) as other:
        run = other.run("pl_daily_customers", {"day": "2027-01-01"})
    assert not run.succeeded
    assert [step.name for step in run.steps if step.status == "Stubbed"] == ["Alert"]
