import json
from functools import cache
from pathlib import Path

import pytest
from conftest import ROOT
from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match
from manual_pages import BLOCKS, PAGES, make_connections
from referencing import Registry, Resource

import sqlpipe
from sqlpipe.adf import importing
from sqlpipe.adf.exports import Export
from sqlpipe.project import yaml
from sqlpipe.project.editors import SCHEMAS

CASES = yaml.read(Path(__file__).with_name("schema_cases.yml"), "cases").tree
FILES = {"pipeline": "pipelines/p.yml", "models": "models/m.yml", "project": "sqlpipe.yml", "profiles": "profiles.yml"}
PROJECTS = (
    "*.yml",
    *(f"{top}/**/*.yml" for top in ("models", "pipelines", "examples", "sqlpipe", "tests/manual/shop")),
)


@cache
def validator(kind):
    shipped = {file.name: json.loads(file.read_text()) for file in SCHEMAS.iterdir()}
    registry = Registry().with_resources((name, Resource.from_contents(each)) for name, each in shipped.items())
    return Draft7Validator(shipped[f"{kind}.json"], registry=registry)


def fault(name, tree):
    """The schema that an editor would choose for a file of this name says what is wrong with it."""
    kinds = {"profiles.yml": "profiles", "sqlpipe.yml": "project", "triggers.yml": "pipeline"}
    kind = kinds.get(Path(name).name, "pipeline" if "pipelines/" in str(name) else "models")
    error = best_match(validator(kind).iter_errors(tree))
    return error and f"{name}, at {error.json_path}: {error.message}"


def faults(files):
    assert files
    return list(filter(None, (fault(file, yaml.read(file, file.name).tree) for file in files)))


def test_the_schemas_are_of_draft_7():
    for file in SCHEMAS.iterdir():
        Draft7Validator.check_schema(json.loads(file.read_text()))


def test_the_repositorys_projects_are_valid():
    assert faults([file for pattern in PROJECTS for file in ROOT.glob(pattern)]) == []


def test_the_manuals_yaml_is_valid():
    blocks = (each for each in BLOCKS if each.language == "yaml" and each.page is not PAGES["docs/architecture.md"])
    assert [f"{block}: {found}" for block in blocks if (found := fault(*block.as_file()))] == []


@pytest.mark.parametrize("factory", ["examples/factory", "examples/replicate/factory"])
def test_what_import_writes_is_valid(factory, tmp_path):
    importing.plan(Export(ROOT / factory)).write(tmp_path)
    assert faults(list(tmp_path.rglob("*.yml"))) == []


def loads(shop, kind):
    try:
        with shop.api as project:
            make_connections(project)
            return kind == "profiles" or not project.check().problems
    except sqlpipe.SqlpipeError:
        return False


@pytest.mark.parametrize(
    ("kind", "text", "is_right"),
    [(kind, text, side == "right") for kind, sides in CASES.items() for side in sides for text in sides[side]],
)
def test_the_schema_and_the_loader_agree(shop, kind, text, is_right):
    shop.write("models/m.sql", "select 1 as id")
    shop.write(FILES[kind], text)
    found = fault(FILES[kind], yaml.parse(text, "case").tree)
    assert (not found, loads(shop, kind)) == (is_right, is_right), found


def associations(shop):
    return json.loads((shop.folder / ".vscode/settings.json").read_text())["yaml.schemas"]


def test_init_points_each_file_at_its_schema(shop):
    (shop.folder / "profiles.yml").unlink()
    shop.cli("init")
    for file in shop.folder.rglob("*.yml"):
        schema = (file.parent / file.read_text().partition("\n")[0].partition("$schema=")[2]).resolve()
        assert schema.read_bytes() == (SCHEMAS / schema.name).read_bytes()
        patterns = associations(shop)[f"./.schemas/{schema.name}"]
        assert any(file in shop.folder.glob(pattern.lstrip("/")) for pattern in patterns)


def test_the_command_keeps_an_editors_other_settings(shop):
    shop.write("dbt_project.yml", "{name: shop, model-paths: [./sql]}")
    shop.write(".vscode/settings.json", '{"a.b": "é", "yaml.schemas": {"own.json": "ci.yml"}}')
    assert ".vscode/settings.json" in shop.cli("schemas", "--json").json["files"]
    assert associations(shop)["own.json"] == "ci.yml"
    assert "/sql/**/*.yml" in associations(shop)["./.schemas/models.json"]
    assert '"a.b": "é"' in (shop.folder / ".vscode/settings.json").read_text()

    settings = shop.write(".vscode/settings.json", "// mine\n{}")
    assert '"./.schemas/pipeline.json"' in shop.cli("schemas").err
    assert settings.read_text() == "// mine\n{}"
