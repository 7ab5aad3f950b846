"""What is generated from the code is as the code is now."""

import json
import subprocess
import sys

import pytest
from conftest import ROOT

from sqlpipe.project.editors import SCHEMAS
from tools.markdown import COMMAND


@pytest.mark.slow
def test_the_reference_and_the_schemas_are_current():
    # In a process of its own, as the command is, so that nothing which other tests have imported can matter.
    script = "from tools.generate import stale; print(*stale())"
    stale = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert not stale, f"Run `{COMMAND}` in the project's root, and commit what it writes."


def test_every_key_has_a_description():
    definitions = json.loads((SCHEMAS / "definitions.json").read_text())["definitions"]
    keys = ((name, *key) for name, each in definitions.items() for key in each.get("properties", {}).items())
    bare = [f"{name}: {key}" for name, key, schema in keys if schema.get("description") == ""]
    assert not bare, f"Write each one's under its field, as a docstring, and run `{COMMAND}`."
