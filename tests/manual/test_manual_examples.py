"""Runs the manual's examples. One that would need a server is checked, as `sqlpipe check` does it."""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import launcher
import pytest
from conftest import PATIENCE, ROOT, Shop
from manual_pages import BLOCKS, PAGES, make_connections

import sqlpipe
from sqlpipe.project import yaml

TUTORIAL, ARCHITECTURE, README = (PAGES[name] for name in ("docs/tutorial.md", "docs/architecture.md", "README.md"))
APART = (TUTORIAL, ARCHITECTURE, PAGES["docs/performance.md"])
"""The first two are followed from top to bottom. The examples of the last are for the benchmarks' harness."""
LOCAL_TYPES = ("duckdb", "files", "sqlite")
OUTSIDE = re.compile(r"://|\b(spark|databricks|notebook|webhook|command)\b")
ENVIRONMENT = {
    "ERP": "Server=db;Database=erp;UID=etl;PWD=placeholder",
    "LAKE": "AccountName=acme;AccountKey=a2V5",
    "VAULT_STORAGE": "AccountName=acme;AccountKey=a2V5",
    "VAULT_HELPDESK": "placeholder",
}


def examples(language):
    found = (block for block in BLOCKS if block.language == language and block.page not in APART)
    return pytest.mark.parametrize("block", [each for each in found if "sqlpipe/" not in (each.file or "")], ids=str)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("manual"))
    shutil.copytree(Path(__file__).with_name("shop"), shop.folder, dirs_exist_ok=True)
    shop.sql((shop.folder / "erp.sql").read_text(), "erp.duckdb")
    shop.sql("create table people as select 1 as id, timestamp '2026-12-01' as changed_at")
    shop.build(["sales", "customers"])
    return shop.folder


@pytest.fixture
def shop(built, tmp_path, monkeypatch, web):
    shop = Shop(tmp_path / "shop")
    shutil.copytree(built, shop.folder, dirs_exist_ok=True)
    for name in {name for block in BLOCKS for name in re.findall(r"env_var\('(\w+)'\)", block.text)}:
        monkeypatch.setenv(name, web.url if re.search("WEBHOOK|URL", name) else "placeholder")
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    return shop


def type_in(line, folder):
    """The exit status, and all that the line prints."""
    if line.startswith("sqlpipe "):
        with chdir(folder):
            status, *outputs = launcher.run(shlex.split(line, comments=True)[1:], PATIENCE)
        return status, "".join(outputs)
    return subprocess.getstatusoutput(f"cd {shlex.quote(str(folder))} && {line}")


def after(line, folder):
    return folder / line.removeprefix("cd ") if line.startswith("cd ") else folder


def follow(blocks, folder):
    """Does as a reader would: saves each named block, and types each command. `...` stands for any output."""
    for block in blocks:
        if block.file:
            (folder / block.file).parent.mkdir(exist_ok=True)
            (folder / block.file).write_text(block.content)
        for typed in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:] if block.language == "console" else ():
            line, _, shown = typed.partition("\n")
            status, output = type_in(line, folder)
            assert status == line.endswith("# exits 1"), f"{block}: {line}\n{output}"
            pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
            assert re.fullmatch(pattern, " ".join(output.split())), f"{block}: {line}\n{output}"
            folder = after(line, folder)


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    follow(TUTORIAL.blocks, tmp_path)
    assert "balances" in (tmp_path / "shop/shop.html").read_text()


@examples("console")
def test_console(block, tmp_path):
    follow([block], tmp_path)


def test_the_readmes_pipeline(shop):
    follow([block for block in README.blocks if block.file], shop.folder)
    assert shop.cli("run", "sales", "--json").steps["load"]["rows"] == 1


@pytest.fixture
def clone(tmp_path, monkeypatch):
    for name in ("examples", "models", "macros", "data_tests", "pipelines", "demo"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns(".sqlpipe", "*.duckdb"))
    for name in ("profiles.yml", "sqlpipe.yml"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("NOTICE_WEBHOOK", raising=False)
    return tmp_path


def type_each(lines, folder):
    for line in " && ".join(lines).split(" && "):
        status, output = type_in(line, folder)
        assert status == 0, f"{line}\n{output}"
        folder = after(line, folder)
    return output


@pytest.mark.slow
def test_the_readmes_demo(clone):
    recipe = re.search(r"^demo:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    assert "mean_age" in type_each(recipe.replace("\t$(BIN)/", "").splitlines(), clone)


@pytest.mark.slow
@pytest.mark.parametrize(
    "block",
    [
        each
        for each in BLOCKS
        if each.language == "sh" and "examples/factory" in each.text and "--target" not in each.text
    ],
    ids=str,
)
def test_commands_on_the_example_export(block, clone):
    type_each(block.text.splitlines(), clone)


def is_local(connection):
    return connection["type"] in LOCAL_TYPES and "://" not in connection.get("path", "")


def declared_on(page):
    """The connections that a page's examples declare, which its other examples then mean."""
    files = (block.as_file() for block in page.blocks if block.language == "yaml")
    profiles = [profile for name, tree in files if name == "profiles.yml" for profile in tree.values()]
    owners = [owner for profile in profiles for owner in (profile, *profile["outputs"].values())]
    return {name: each for owner in owners for name, each in owner.get("connections", {}).items()}


def rewrite(shop, name, tree):
    """JSON is YAML, and keeps `on` and dates as they were read."""
    shop.write(name, json.dumps(tree))


@examples("yaml")
def test_yaml(block, shop):
    name, tree = block.as_file()
    if name == "profiles.yml":
        rewrite(shop, name, tree)
        for target in next(iter(tree.values()))["outputs"]:
            with sqlpipe.Project(shop.folder, target) as project:
                make_connections(project)
        return

    profiles, own = (yaml.read(shop.folder / file, file).tree for file in ("profiles.yml", "sqlpipe.yml"))
    connections = profiles["shop"]["connections"] = profiles["shop"]["connections"] | declared_on(block.page)
    datasets = {key: each for key, each in own["datasets"].items() if key not in tree.get("datasets", ())}
    rewrite(shop, "profiles.yml", profiles)
    rewrite(shop, "sqlpipe.yml", {"datasets": datasets})
    rewrite(shop, name, {"datasets": datasets} | tree if name == "sqlpipe.yml" else tree)
    with shop.api as project:
        assert project.check(vars={"day": "2026-12-01"}).problems == []
        is_remote = any(
            not is_local(each) and re.search(rf"\b{key}\b", block.text) for key, each in connections.items()
        )
        if is_remote or OUTSIDE.search(block.text) or tree.keys() & {"alerts", "sources", "datasets"}:
            return
        if "trigger." in str(tree.get("activities")):
            os.utime(shop.folder / "data/landing/orders/first.csv", (0, 0))
            (run,) = project.tick().runs
        else:
            run = project.run(Path(name).stem) if "activities" in tree else project.build()
        assert run.succeeded, run.error


@examples("sql")
def test_sql(block, shop):
    shop.write("models/example.sql", block.text)
    shop.build("+example")
    assert shop.sql("select count(*) from example") == [(1,)]


@examples("python")
def test_python(block, shop, clone, monkeypatch):
    monkeypatch.chdir(clone)
    exec(compile(block.text, str(block), "exec"), names := {})
    for test in (each for name, each in names.items() if name.startswith("test_")):
        test(clone)


def test_another_package_adds_an_activity_and_a_connection(tmp_path):
    shop = Shop(tmp_path)
    follow(ARCHITECTURE.blocks, tmp_path)
    # What pip would leave of that pyproject.toml.
    points = configparser.ConfigParser()
    points.read_dict(tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]["entry-points"])
    shop.write("acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    with (tmp_path / "acme-1.dist-info/entry_points.txt").open("w") as file:
        points.write(file)
    shop.write("legacy.ini", "[limits]\nrows = many\n")
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    assert shop.cli("run", "limits", "--json", env={"PYTHONPATH": path}).steps["room"]["output"]["free"] > 0
    assert shop.sql("select * from limits") == [("rows", "many")]


def row_for(module):
    heading = f"# for {module.replace('.', '/')}.py\n"
    (block,) = (block for block in ARCHITECTURE.blocks if block.text.startswith(heading))
    return eval(block.text, vars(import_module(module)))


def test_a_row_adds_a_function_to_pipelines(shop, monkeypatch):
    from sqlpipe.adf.expressions.functions import FUNCTIONS

    monkeypatch.setitem(FUNCTIONS, "reverse", row_for("sqlpipe.adf.expressions.functions.strings"))
    with shop.api as project:
        assert project.eval("@reverse('abc')") == "cba"


def test_a_row_adds_a_function_to_data_flows(shop, monkeypatch):
    from sqlpipe.adf.dataflow.expressions.compiler import functions

    monkeypatch.setitem(functions(), "ispalindrome", row_for("sqlpipe.adf.dataflow.expressions.functions.texts"))
    with shop.api as project:
        assert [project.eval(f"isPalindrome('{word}')", dataflow=True) for word in ("noon", "moon")] == [True, False]
