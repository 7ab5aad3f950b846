"""Exported notebooks, on real Spark."""

import json
import os
import shutil
import time

import pytest
from conftest import ROOT, Shop

import sqlpipe


def source(*cells, mark="#"):
    marked = (
        "\n".join(f"{mark} MAGIC {line}" for line in each.split("\n")) if each[0] == "%" else each for each in cells
    )
    return f"{mark} Databricks notebook source\n" + f"\n\n{mark} COMMAND ----------\n\n".join(marked)


def jupyter(*cells, parameters=None):
    listed = [
        {
            "cell_type": "code",
            "source": each.splitlines(True),
            "metadata": {"tags": ["parameters"] * (at == parameters)},
        }
        for at, each in enumerate(cells)
    ]
    return {"metadata": {"language_info": {"name": "python"}}, "cells": listed}


def run(shop, file, ok=True, **parameters):
    notebook = {"connection": "cluster", "notebook": file, "parameters": parameters}
    return shop.run([{"name": "notebook", "spark": notebook}], ok=ok).steps[0]


@pytest.fixture
def bound(shop, spark):
    shop.profile(cluster=spark.profile)
    return shop


def test_the_notebook_of_the_example_export(tmp_path, spark):
    leftovers = shutil.ignore_patterns("blob", ".sqlpipe", "*.duckdb")
    folder = shutil.copytree(ROOT / "examples/factory", tmp_path / "factory", ignore=leftovers)
    with sqlpipe.Project(folder) as unbound:
        assert not unbound.run("pl_notebook").succeeded
    Shop(folder).profile(ls_databricks=spark.profile)
    with sqlpipe.Project(folder) as project:
        ran = project.run("pl_notebook", {"least": 45})
    assert ran.variables == {"orders": "10"}, ran.error


def test_widgets_sql_cells_and_other_notebooks(bound, spark):
    text = 'it\'s \\ "${env:HOME}"; -- :name'
    table = "CREATE WIDGET TEXT n DEFAULT '3'; -- a comment;\n"
    table += "CREATE TABLE $name USING parquet AS SELECT '${text}' AS a, ${n} AS b"
    bound.write("notebooks/shared/setup.sql", source(table, "%python\nfrom_setup = 1", mark="--").replace("\n", "\r\n"))
    inner = jupyter(
        "n = 0", "%%sql\nSELECT 1", "from notebookutils import mssparkutils as m\nm.notebook.exit(n + 1)", parameters=0
    )
    bound.write("notebooks/inner.json", "\ufeff" + json.dumps({"name": "inner", "properties": inner}))
    cells = (
        "%md\n# Title",
        '%run /Users/someone/shared/setup $name="kept"',
        "%sql\nSELECT a = :text AND a = getArgument('text') AS same, ':text' AS plain FROM kept",
        "from pyspark.sql import SparkSession\nassert SparkSession.builder.getOrCreate() is spark\n_sqldf.display()",
        "answer = dbutils.notebook.run('./inner', 0, {'n': from_setup})",
        "try:\n    dbutils.notebook.exit([*_sqldf.first(), answer])\nexcept Exception:\n    pass",
        "raise RuntimeError('after the exit')",
    )
    bound.write("notebooks/main.py", source(*cells))
    assert run(bound, "notebooks/main.py", text=text).output["exit_value"] == "[True, ':text', '2']"
    assert spark.sql("SELECT * FROM kept") == [(text, 3)]


def test_a_failure_names_its_cell_and_has_the_jobs_own_error(bound):
    failing = "x = 1\nspark.sql(\"SELECT raise_error('no stock')\").collect()"
    bound.write("fails.ipynb", json.dumps(jupyter("print('so far')", failing)))
    error = run(bound, "fails.ipynb", ok=False).error
    assert all(part in error for part in ("fails.ipynb, cell 2, line 2", "no stock", "so far")), error
    assert "JVM stacktrace" not in error


def test_what_cannot_run_is_refused_before_any_cell_does(shop):
    shop.profile(cluster={"type": "spark"})
    shop.write("other.py", source("%r\nsummary(x)", "%run ./main"))
    cells = (
        "open('ran', 'w')",
        "%scala\nval x = 1",
        "dbutils.fs.ls('/')",
        "x = 1\n%pip install a",
        "sc.parallelize([])",
    )
    shop.write("main.py", source(*cells, "%run ./other", "dbutils.notebook.run('missing', 0)", "x = ("))
    error = run(shop, "main.py", ok=False).error
    for complaint in (
        "main.py, cell 2: a %scala cell",
        "cell 3: dbutils.fs.ls",
        "cell 4: the command %pip",
        "cell 5: sc.parallelize",
        "other.py, cell 1: a %r cell",
        "main.py includes itself",
        "cell 7: the notebook 'missing' is not in",
        "cell 8: line 1",
    ):
        assert complaint in error
    assert not (shop.folder / "ran").exists()
    shop.write("broken.ipynb", "[1]")
    assert "not a notebook" in run(shop, "broken.ipynb", ok=False).error


def test_a_stop_ends_the_process_and_the_work_on_the_cluster(bound):
    # Each task makes a folder under _temporary, which Spark removes when the job is aborted.
    endless = "spark.range(0, 2**62, 1, 1).where('id = 0 OR hash(id) = id + 0.5').write.csv(dbutils.widgets.get('to'))"
    bound.write("endless.py", source("import os\nprint(os.getpid(), file=open('pid', 'w'), flush=True)", endless))
    notebook = {
        "connection": "cluster",
        "notebook": "endless.py",
        "parameters": {"to": str(out := bound.folder / "out")},
    }
    bound.write("pipelines/job.yml", {"activities": [{"name": "notebook", "spark": notebook}]})
    with bound.start("run", "job") as process:
        while process.poll() is None and not any(out.rglob("part-*")):
            time.sleep(0.05)
        process.terminate()
        assert "ancelled" in "".join(process.communicate())
    deadline = time.monotonic() + 120
    while (out / "_temporary").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not (out / "_SUCCESS").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(int((bound.folder / "pid").read_text()), 0)
