import shutil

from conftest import ROOT, Shop

import sqlpipe
from sqlpipe.adf import importing
from sqlpipe.adf.exports import Export

VISITS = {
    "year=2023/month=12": [
        "2023-12-30 09:15:02,192.0.2.10,/kettles,mail,200,5.0",
        "2023-12-31 23:20:41,192.0.2.11,/basket,,200,1.8",
    ],
    "year=2024/month=1": [
        "2024-01-15 18:45:10,198.51.100.7,/teapots,search,200,20.5",
        "2024-01-31 23:59:59,203.0.113.5,/kettles,,304,\\N",
    ],
    "year=2024/month=2": ["2024-02-29 07:30:00,192.0.2.11,/cups,,404,0.3"],
}


def visits(project, blob, folder):
    with sqlpipe.Project(project) as factory:
        run = factory.run("pl_web_logs", {"folder": folder})
        assert run.succeeded, run.error
    found = {}
    for file in (root := blob / "lake" / folder).glob("year=*/month=*/[!._]*"):
        found.setdefault(str(file.parent.relative_to(root)), []).extend(file.read_text().splitlines())
    return {partition: sorted(lines) for partition, lines in found.items()}


def example(tmp_path):
    leftovers = shutil.ignore_patterns("lake", "hive", ".sqlpipe", "*.duckdb")
    return shutil.copytree(ROOT / "examples/factory", tmp_path / "factory", ignore=leftovers)


def test_web_logs_are_partitioned_alike_on_duckdb_and_on_spark(tmp_path, spark):
    blob = (folder := example(tmp_path)) / "blob"
    assert visits(folder, blob, "here") == VISITS
    Shop(folder).profile(ls_blob={"type": "files", "path": "blob"}, ls_hive=spark.profile)
    assert visits(folder, blob, "there") == VISITS
    assert spark.sql("SELECT count(*) FROM visits") == [(5,)]


def test_imported_and_run_twice(tmp_path):
    folder = example(tmp_path)
    importing.plan(Export(folder)).write(imported := tmp_path / "imported")
    Shop(imported).profile(ls_blob={"type": "files", "path": str(folder / "blob")})
    assert "hive:" in (imported / "pipelines/pl_web_logs.yml").read_text()
    assert [visits(imported, folder / "blob", "visits") for _ in range(2)] == [VISITS, VISITS]
