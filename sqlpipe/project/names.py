"""A project's names, for a shell to complete. They are read off its files: no model is rendered, no system reached."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlpipe.adf.exports import Export
from sqlpipe.project import profiles, settings, yaml
from sqlpipe.project.trees import Trees
from sqlpipe.spec.datasets import TARGET
from sqlpipe.spec.errors import Place, Problems

_RUNS_OFFERED = 50
_TREES = Trees({"env_var": lambda name, default="": os.environ.get(name, default)})


class Names:
    def __init__(self, path: Path, profiles_dir: Path | None = None, target: str | None = None) -> None:
        self._path, self._profiles_dir, self._target_name = path, profiles_dir, target
        self.layout = settings.load(path.parent if path.is_file() else path, _TREES)

    def pipelines(self) -> Iterator[str]:
        files = self.layout.files(self.layout.settings.pipeline_paths, ".yml", ".yaml")
        for file, name, _ in files:
            with Problems().gather():
                if "activities" in yaml.mapping(*yaml.read(file, name), "the file"):
                    yield file.stem
        yield from () if files else self._exported("pipeline")

    def dataflows(self) -> Iterator[str]:
        return self._exported("dataflow")

    def _exported(self, kind: str) -> Iterator[str]:
        return (each.name for each in Export(self._path).all(kind))

    def models(self) -> Iterator[str]:
        """With seeds and snapshots."""
        paths = self.layout.settings
        files = self.layout.files((*paths.model_paths, *paths.snapshot_paths), ".sql")
        return (file.stem for file, _, _ in (*files, *self.layout.files(paths.seed_paths, ".csv")))

    @cached_property
    def _profile(self) -> Any:
        file = profiles.find(self.layout.folder, self._profiles_dir, is_dbt=self.layout.is_dbt)
        if file is None:
            return {"outputs": {"": {}}}
        document = yaml.read(file, file.name)
        return document.tree[profiles.name_in(document, self.layout)]

    @cached_property
    def _target(self) -> Any:
        name = self._target_name or _TREES.render(self._profile.get("target"), Place(profiles.FILE))
        return self._profile["outputs"][name or next(iter(self.targets()), "")]

    def targets(self) -> Iterator[str]:
        return filter(None, self._profile["outputs"])

    def connections(self) -> list[str]:
        return [TARGET, *(name for owner in (self._profile, self._target) for name in owner.get("connections") or ())]

    def runs(self) -> list[str]:
        """The newest first. A state in Postgres has no such file, and gives none."""
        written = self._target.get("state") or self._profile.get("state") or profiles.Target.state
        state = Path(_TREES.render(written, Place(profiles.FILE))).expanduser()
        if not (file := self.layout.folder / state / "history.sqlite").is_file():
            return []
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=0.2)) as history:
            rows = history.execute("SELECT run_id FROM runs ORDER BY number DESC LIMIT ?", [_RUNS_OFFERED])
            return [run_id for (run_id,) in rows]
