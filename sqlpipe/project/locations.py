"""Finds a project's own files and its profile. It imports little, since completing a name in a shell needs it."""

import os
from pathlib import Path

from sqlpipe.project import yaml
from sqlpipe.spec.errors import SqlpipeError, unknown

DBT_FILE = "dbt_project.yml"
PROJECT_FILE = "sqlpipe.yml"
PROFILES_FILE = "profiles.yml"
STATE = ".sqlpipe"


def project_files(folder: Path, prefix: str = "") -> tuple[yaml.Document, ...]:
    """The one underneath comes first."""
    names = (name for name in (DBT_FILE, PROJECT_FILE) if (folder / name).is_file())
    return tuple(yaml.read(folder / name, prefix + name, is_dbt=name == DBT_FILE) for name in names)


def profiles_file(folder: Path, profiles_dir: Path | None, *, is_dbt: bool) -> Path | None:
    if profiles_dir:
        if not (profiles_dir / PROFILES_FILE).is_file():
            raise SqlpipeError(f"there is no {PROFILES_FILE} in {profiles_dir}", hint="Check --profiles-dir.")
        return profiles_dir / PROFILES_FILE
    folders = [os.environ.get("DBT_PROFILES_DIR"), folder, "~/.dbt"] if is_dbt else [folder]
    files = (Path(each).expanduser() / PROFILES_FILE for each in filter(None, folders))
    return next((file for file in files if file.is_file()), None)


def profile_name(document: yaml.Document, named: str | None) -> str:
    """Which of the file's profiles is the project's."""
    profiles = [name for name in yaml.mapping(*document, PROFILES_FILE) if name != "config"]
    if named is None and len(profiles) != 1:
        hint = "Name one in sqlpipe.yml, as `profile: NAME`. A profile has `target` and `outputs` under its name."
        raise SqlpipeError(f"expected one profile, and found {len(profiles)}", document.place, hint)
    if (name := named or profiles[0]) not in profiles:
        raise unknown("profile", name, profiles, document.place)
    return name
