from pathlib import Path

import pytest
import yaml
from conftest import Shop

import sqlpipe

CASES = yaml.safe_load(Path(__file__).with_name("selection.yml").read_text())
OPTIONS = {"-s": "select", "--resource-type": "resource_types", "--exclude-resource-type": "exclude_resource_types"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("selection"))
    for name, text in CASES["files"].items():
        shop.write(name, text)
    return shop


def options_of(flags):
    options = {}
    for word in flags.split():
        if word.startswith("-"):
            key = OPTIONS.get(word) or word[2:].replace("-", "_")
        else:
            options[key] = f"{options.get(key, '')} {word}".strip()
    return options


@pytest.mark.parametrize("flags", CASES["chosen"])
def test_a_selection_gives_the_nodes_that_dbt_lists(store, flags):
    with store.api as project:
        found = project.ls(**options_of(flags))
    assert sorted(each.selector for each in found) == CASES["chosen"][flags].split()


def test_the_command_takes_dbts_spellings(store):
    flags = (
        "--no-use-colors",
        "list",
        "-m",
        "stg_*",
        "countries",
        "--resource-type",
        "model",
        "seed",
        "--log-level",
        "warn",
        "--output",
        "name",
    )
    assert sorted(store.cli(*flags).out.split()) == ["countries", "stg_orders", "stg_people"]
    assert store.cli("ls", "-s", "report", "--output", "path", "-q").out == "models/marts/report.sql\n"
    assert "--changed" in store.cli("build", "--state", "prod", code=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "orders peple"}, "'peple' matches nothing"),
        ({"select": "tag:absent"}, "matches nothing"),
        ({"select": "@orders+"}, "both @ and +"),
        ({"select": "orders,"}, "names nothing"),
        ({"select": "tags:nightly"}, "unknown selector method"),
        ({"select": "state:modified+"}, "--changed"),
        ({"select": "test_type:units"}, "unknown test type"),
        ({"selector": "shrt"}, "short"),
        ({"selector": "short", "select": "orders"}, "cannot go with"),
        ({"resource_types": "models"}, "unknown resource type"),
    ],
)
def test_a_slip_in_a_selection_is_refused(store, options, message):
    with store.api as project, pytest.raises(sqlpipe.Refused) as refusal:
        project.ls(**options)
    assert message in str(refusal.value)


def test_a_default_selector_applies_until_another_selection_is_given(shop):
    shop.write("models/a.sql", "select 1 as n")
    shop.write("models/b.sql", "select 1 as n")
    loops = [{"name": name, "definition": f"selector:{other}"} for name, other in ("xy", "yx")]
    shop.write("selectors.yml", {"selectors": [{"name": "usual", "default": True, "definition": "a"}, *loops]})
    assert [step.name for step in shop.build().steps] == ["a"]
    assert [step.name for step in shop.build("b").steps] == ["b"]
    with pytest.raises(sqlpipe.Refused, match="y -> x -> y"):
        shop.build(selector="x")
