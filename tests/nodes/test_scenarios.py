import json

import pytest
from scenarios import FOLDER, play

OUTCOMES = {"Succeeded": "pass", "Failed": "fail", "Skipped": "skip"}


def command_of(shop):
    def command(arguments):
        with shop.start(*arguments, "--json") as process:
            out, err = process.communicate()
        assert process.returncode < 2, err
        return {step["name"]: OUTCOMES[step["status"]] for step in json.loads(out)["steps"]}

    return command


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.txt")), ids=lambda file: file.stem)
def test_the_outcomes_and_rows_are_those_that_dbt_gave(shop, request, file):
    name, engine = file.stem.split(".")
    database = request.getfixturevalue("postgres") if engine == "postgres" else shop
    if engine == "postgres":
        shop.profile(database.profile | {"schema": "public"})
    assert play(name, engine, shop, database.sql, command_of(shop)) == file.read_text()
