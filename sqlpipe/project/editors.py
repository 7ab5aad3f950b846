"""Sets a project up so that editors complete and check its YAML files."""

import json
import posixpath
from pathlib import Path
from typing import Any, NamedTuple

from sqlpipe.project import locations
from sqlpipe.project.names import Names

SCHEMAS = Path(__file__).with_name("schemas")
"""Generated from the spec types, and shipped, since making them takes every extra's driver."""
FOLDER = ".schemas"
SETTINGS = ".vscode/settings.json"
_KEY = "yaml.schemas"


class Setup(NamedTuple):
    files: list[str]
    unwritten: str = ""
    """What to add by hand to settings that could not be rewritten whole, such as those with comments."""


def set_up(path: Path) -> Setup:
    """Writes the schemas, and tells VS Code which files each is for."""
    project = Names(path)
    folder = project.folder
    (folder / FOLDER).mkdir(exist_ok=True)
    files = {f"{FOLDER}/{schema.name}": schema for schema in sorted(SCHEMAS.glob("*.json"))}
    for name, schema in files.items():
        (folder / name).write_bytes(schema.read_bytes())
    file, wanted = folder / SETTINGS, _associations(project)
    try:
        own: Any = json.loads(file.read_bytes().strip() or "{}") if file.exists() else {}
        merged = own | {_KEY: own.get(_KEY, {}) | wanted}
    except (ValueError, TypeError, AttributeError):
        return Setup(list(files), f'"{_KEY}": {json.dumps(wanted, indent=4)}')
    if merged == own:
        return Setup(list(files))
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(merged, indent=4, ensure_ascii=False) + "\n", "utf-8")
    return Setup([*files, SETTINGS])


def _associations(project: Names) -> dict[str, list[str]]:
    def below(*kinds: str) -> list[str]:
        """A leading / is the folder that the editor has open."""
        return [
            posixpath.normpath(f"/{path}/**/*.{suffix}") for path in project.paths(*kinds) for suffix in ("yml", "yaml")
        ]

    patterns = {
        "profiles": [f"/{locations.PROFILES_FILE}"],
        "project": [f"/{locations.PROJECT_FILE}"],
        "pipeline": [*below("pipeline"), "/triggers.yml"],
        "models": below("model", "seed", "snapshot"),
    }
    return {f"./{FOLDER}/{name}.json": each for name, each in patterns.items()}
