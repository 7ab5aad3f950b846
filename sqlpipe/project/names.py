"""A project's names, for a shell to complete. They are read off its files: no model is rendered, no system reached.

The loader is not used, since importing its types and templates would make each press of Tab four times as slow.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlpipe.adf.exports import Export
from sqlpipe.project import locations, yaml
from sqlpipe.spec.errors import Place, Problems

_RUNS_OFFERED = 50


class Names:
    def __init__(self, path: Path, profiles_dir: Path | None = None, target: str | None = None) -> None:
        self._path, self._profiles_dir, self._target_name = path, profiles_dir, target
        self.folder, self._settings = path.parent if path.is_file() else path, dict[str, Any]()
        for document in locations.project_files(self.folder):
            self._settings |= yaml.mapping(*document, "the project file")

    def paths(self, *kinds: str) -> list[str]:
        """The folders of each kind of file, such as `model`."""
        given = (_rendered(self._settings.get(f"{kind}-paths")) or f"{kind}s" for kind in kinds)
        return [str(path) for each in given for path in (each if isinstance(each, list) else [each])]

    def _files(self, pattern: str, *kinds: str) -> list[Path]:
        found = (file for path in self.paths(*kinds) for file in (self.folder / path).rglob(pattern))
        return sorted((file for file in found if file.name[0] not in ".~#"), key=lambda file: file.name)

    def pipelines(self) -> Iterator[str]:
        files = self._files("*.y*ml", "pipeline")
        for file in files:
            with Problems().gather():
                if "activities" in yaml.mapping(*yaml.read(file, file.name), "the file"):
                    yield file.stem
        yield from () if files else self._exported("pipeline")

    def dataflows(self) -> Iterator[str]:
        return self._exported("dataflow")

    def _exported(self, kind: str) -> Iterator[str]:
        return (each.name for each in Export(self._path).all(kind))

    def models(self) -> Iterator[str]:
        """With seeds and snapshots."""
        return (file.stem for file in (*self._files("*.sql", "model", "snapshot"), *self._files("*.csv", "seed")))

    @cached_property
    def _profile(self) -> Any:
        file = locations.profiles_file(
            self.folder, self._profiles_dir, is_dbt=(self.folder / locations.DBT_FILE).is_file()
        )
        if file is None:
            return {"outputs": {"": {}}}
        document = yaml.read(file, file.name)
        return document.tree[locations.profile_name(document, _rendered(self._settings.get("profile")))]

    @cached_property
    def _target(self) -> Any:
        name = self._target_name or _rendered(self._profile.get("target"))
        return self._profile["outputs"][name or next(self.targets(), "")]

    def targets(self) -> Iterator[str]:
        return filter(None, self._profile["outputs"])

    def connections(self) -> list[str]:
        owners = (self._profile, self._target)
        return ["target", *(name for owner in owners for name in owner.get("connections") or ())]

    def runs(self) -> list[str]:
        """The newest first. A state in Postgres has no such file, and gives none."""
        state = _rendered(self._target.get("state") or self._profile.get("state")) or locations.STATE
        if not (file := self.folder / Path(state).expanduser() / "history.sqlite").is_file():
            return []
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=0.2)) as history:
            rows = history.execute("SELECT run_id FROM runs ORDER BY number DESC LIMIT ?", [_RUNS_OFFERED])
            return [run_id for (run_id,) in rows]


def _rendered(value: Any) -> Any:
    if "{" not in str(value):
        return value
    from sqlpipe.project.trees import Trees

    return Trees({"env_var": lambda name, default="": os.environ.get(name, default)}).render(value, Place(""))
