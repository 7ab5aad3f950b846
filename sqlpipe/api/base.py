"""What every part of the API stands on: the open project, and one call's view of its files."""

import datetime as dt
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from sqlpipe.connections.pool import Connections
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.vaults import Vaults
from sqlpipe.project import functions, locations, profiles, settings, yaml
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.preflight import Preflight
from sqlpipe.project.profiles import Target
from sqlpipe.project.trees import Trees
from sqlpipe.runner import pruning
from sqlpipe.runner.context import Outside, Workspace
from sqlpipe.runner.history import History
from sqlpipe.runner.runs import Runner
from sqlpipe.runner.state import Store
from sqlpipe.runner.state.sqlite import SqliteStore
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError, refusing
from sqlpipe.spec.runs import Listener, Run
from sqlpipe.spec.secrets import Secrets
from sqlpipe.sql import compiled

Selectors = str | Sequence[str] | None
Values = Mapping[str, Any] | None


class Call(NamedTuple):
    """One call's view of the project's files, as they are at that moment."""

    catalog: ProjectCatalog
    workspace: Workspace
    preflight: Preflight
    runner: Runner

    def reader(self) -> Reader:
        return Reader(self.workspace.connections, Control(lambda text: self.workspace.listener.notice("", text)))


class Base:
    def __init__(
        self,
        path: str | os.PathLike[str] = ".",
        target: str | None = None,
        *,
        profiles_dir: str | os.PathLike[str] | None = None,
        now: dt.datetime | None = None,
        threads: int | None = None,
        listener: Listener | None = None,
        stub_external: bool = False,
        debug: bool = False,
    ) -> None:
        self._export, self._is_stubbed, self.secrets = Path(path).resolve(), stub_external, Secrets()
        self.folder = self._export.parent if self._export.is_file() else self._export
        self.now = now and (now.astimezone(dt.UTC) if now.tzinfo else now.replace(tzinfo=dt.UTC))
        self._threads, self._listener, self._debug = threads, listener or Listener(), debug
        self._vaults = Vaults(self.folder, self.secrets)
        self._trees = Trees(functions.basics(self.secrets, self._vaults, self.now))
        with self._masking(), refusing():
            if not self._export.exists():
                raise SqlpipeError(f"{path} is not a folder", hint="Give a project's folder, or an ADF export.")
            layout = settings.load(self.folder, self._trees)
            self.profiles_file = locations.profiles_file(
                self.folder, Path(profiles_dir) if profiles_dir else None, is_dbt=layout.is_dbt
            )
            self.target = profiles.without_profile(target)
            if self.profiles_file:
                document = yaml.read(self.profiles_file, os.path.relpath(self.profiles_file, self.folder))
                self.target = profiles.load(document, layout, target, self._trees, self.secrets)
        self.dialect = layout.settings.dialect or (self.target.dialect if layout.is_dbt else "duckdb")
        self._vaults.entries = self.target.connections
        self._connections = self._connect()
        self._history = self._open_history()

    def close(self) -> None:
        self._connections.close()
        self._history.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _time(self) -> dt.datetime:
        return self.now or dt.datetime.now(dt.UTC)

    def _open_history(self) -> History:
        state = self.target.state
        if state not in self.target.connections:
            folder = self.folder / Path(state).expanduser()
            return History(folder, lambda: SqliteStore(folder))

        def connect() -> Store:
            settings = self._connections[state].settings
            from sqlpipe.runner.state.postgres import PostgresStore

            return PostgresStore(state, settings)

        return History(self.folder / profiles.Target.state, connect)

    def _after_run(self, run: Run, call: Call) -> None:
        """What follows the end of any run, once that is on record. For a run whose process died, a tick calls it."""
        self._prune()

    def _prune(self) -> None:
        if self.target.keep_runs is not None and self._history.store.exists():
            pruning.prune(self._history, self.target.name, self.target.keep_runs)

    def _connect(self, *, read_only: bool = False) -> Connections:
        entries, is_exact = self.target.connections, self.target.collation == "exact"
        return Connections(entries, self.folder, self.secrets, self.dialect, read_only=read_only, exact_text=is_exact)

    @contextmanager
    def _call(
        self, variables: Mapping[str, Any], earlier: Run | None = None, *, read_only: bool = False
    ) -> Iterator[Call]:
        now = self.now or (earlier.now if earlier else None)
        connections = self._connect(read_only=True) if read_only else self._connections
        templates = self.folder / Target.state / "templates"
        with self._masking(), compiled.kept_in(templates, may_write=not read_only):
            for name, value in variables.items():
                self.secrets.add_setting(name, value)
            with refusing():
                layout = settings.load(self.folder, self._trees)
                catalog = ProjectCatalog(
                    layout,
                    self.target,
                    self.dialect,
                    functions.basics(self.secrets, self._vaults, now),
                    variables,
                    self._export,
                    self.secrets,
                    self._vaults,
                )
            catalog.listen = lambda text: self._listener.notice("", text)
            threads = self._threads or self.target.threads
            workspace = Workspace(
                catalog,
                connections,
                self._history,
                self._listener,
                self.target.name,
                threads,
                self._debug,
                Outside(self.target.is_live, self._is_stubbed),
                after_run=lambda run: self._after_run(run, call),
            )
            call: Call = Call(catalog, workspace, Preflight(catalog, connections), Runner(workspace, now, variables))
            try:
                yield call
            finally:
                if read_only:
                    connections.close()
                else:
                    connections.release()

    @contextmanager
    def _masking(self) -> Iterator[None]:
        try:
            yield
        except SqlpipeError as error:
            if self.secrets.occur_in(str(error)) or self.secrets.occur_in(str(error.__cause__)):
                raise error.masked(self.secrets.mask) from None
            raise


def listed(selectors: Selectors) -> list[str]:
    return [selectors] if isinstance(selectors, str) else list(selectors or ())
