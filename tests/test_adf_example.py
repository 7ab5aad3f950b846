"""The example export, under pytest as docs/adf.md shows."""

import shutil

import pytest
from conftest import ROOT

import sqlpipe
from sqlpipe.adf import importing
from sqlpipe.adf.exports import Export


@pytest.fixture(params=["in place", "imported"])
def project(request, tmp_path):
    leftovers = shutil.ignore_patterns(".sqlpipe", "*.duckdb", "lake")
    folder = shutil.copytree(ROOT / "examples/factory", tmp_path / "factory", ignore=leftovers)
    if request.param == "imported":
        (folder / ".gitignore").unlink()
        importing.plan(Export(folder)).write(folder)
        for kind in ("pipeline", "dataset", "linkedService"):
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
