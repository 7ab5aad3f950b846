"""What a command must not load, since start-up is most of a small run."""

import os
import re
import sys

import pytest


def imported(shop, *arguments, **env):
    log = shop.cli(*arguments, env={"PYTHONVERBOSE": "1"} | env).err
    return set(re.findall(r"^import '([\w.]+)'", log, re.MULTILINE))


@pytest.mark.parametrize("arguments", [("query", "select now() as n"), ("copy", "in.csv", "out.orc")])
def test_arrow_brings_neither_numpy_nor_pandas(shop, arguments):
    shop.write("in.csv", "id,at\n1,2027-01-01T00:00:00Z\n")
    assert imported(shop, *arguments) & {"pyarrow", "numpy", "pandas"} == {"pyarrow"}


def test_a_build_loads_nothing_of_pipelines_or_checks(shop):
    shop.write("models/m.sql", "select 1")
    loaded = imported(shop, "build")
    assert "sqlpipe.runner.builds" in loaded
    assert not loaded & {"sqlpipe.adf", "sqlpipe.project.pipelines", "sqlpipe.project.inspection"}


def test_arrow_has_numpy_if_the_profile_has_spark(shop):
    shop.profile(cluster={"type": "spark", "remote": "sc://127.0.0.1:1"})
    assert "numpy" in imported(shop, "query", "select 1")


def test_arrow_has_numpy_if_a_plugin_is_installed(shop):
    shop.write("site/frames-1.dist-info/METADATA", "Name: frames\nVersion: 1\n")
    shop.write("site/frames-1.dist-info/entry_points.txt", "[sqlpipe.formats]\nframes = frames:Frames\n")
    path = os.pathsep.join([str(shop.folder / "site"), *sys.path])
    assert "numpy" in imported(shop, "query", "select 1", PYTHONPATH=path)
