"""Finds every problem that can be found before anything runs."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from sqlpipe.connections.formats import FORMATS
from sqlpipe.connections.pool import CONNECTIONS, Connections
from sqlpipe.load.models import lineage_of
from sqlpipe.project import calls
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.datasets import Named
from sqlpipe.project.functions import UNSET
from sqlpipe.project.relations import missing
from sqlpipe.project.sql_files import node_of
from sqlpipe.runner.plans import Plan
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.errors import NotConnected, Place, Problems
from sqlpipe.spec.expressions import Deferred, Expression, Lazy, Unknown
from sqlpipe.spec.models import CopySource
from sqlpipe.spec.pipelines import Activity, Pipeline
from sqlpipe.spec.writes import WriteOptions
from sqlpipe.sql.values import kind_of

_USES_TARGET = ("build", "sql", "lookup")
_WRITE_KEYS = ("mode", *WriteOptions.model_fields)


class Preflight:
    def __init__(self, catalog: ProjectCatalog, connections: Connections, *, offline: bool = False) -> None:
        self.catalog, self.connections, self.problems = catalog, connections, Problems()
        self._is_offline = offline
        self.vars_supplied: set[str] = set()
        self.pipelines: list[str] = []
        """Those that were checked, each before the ones that it calls."""

    def refuse(self) -> None:
        Problems([*self.catalog.shared_problems(), *self.problems]).refuse()

    def connection(self, name: str, place: Place | None = None) -> None:
        with self.problems.gather(place):
            if self._is_offline and (entry := self.connections.entries.get(name)) and entry.asks_vault:
                CONNECTIONS.load(entry.type, entry.place)
            else:
                self.connections[name]

    def plan(self, command: str, **options: Any) -> Plan:
        self.connection(TARGET)
        with self.problems.gather():
            plan = Plan(self.catalog.graph(), command, **options)
            self._nodes(plan)
        self.refuse()
        return plan

    def _nodes(self, plan: Plan) -> None:
        for node in plan.nodes:
            for dataset in filter(None, (node.elsewhere, node.copy.source if node.copy else None)):
                if dataset.connection:
                    self.connection(dataset.connection, node.place)
            if node.render and node.write and node.write.cursor and not node.missing_vars:
                with self.problems.gather(node.place), suppress(NotConnected):
                    lineage_of(node.render(), self.catalog.dialect).check_incremental()
            for name in node.datasets:
                settings = self.catalog.datasets[name].settings
                self.settings(settings)
                self._formats(settings)
                is_elsewhere = "path" not in settings.tree and settings.tree.get("connection") not in (None, "", TARGET)
                if node.materialized == "view" and is_elsewhere and isinstance(settings.tree["connection"], str):
                    message = f"a view cannot read the dataset '{name}', which is on another system"
                    self.problems.add(message, node.place, "Use materialized='table'.")
        plan.refuse_missing_vars()

    def pipeline(self, name: str, place: Place | None = None) -> Pipeline | None:
        """Checks a pipeline and all that it uses."""
        with self.problems.gather(place):
            pipeline, problems = self.catalog.read_pipeline(name)
            if name not in self.pipelines:
                self.pipelines.append(name)
                self.problems.extend(problems)
                for activity in pipeline.walk():
                    with self.problems.gather(activity.place):
                        tree = activity.settings.tree
                        self.problems.extend(activity.settings.spec.problems(tree))
                        if not pipeline.is_adf or activity.is_substitute or activity.kind == "build":
                            self._activity(activity, pipeline)
                        elif activity.kind == "pipeline" and isinstance(tree.get("name"), str):
                            self.pipeline(tree["name"], activity.place)
            return pipeline
        return None

    def _activity(self, activity: Activity, pipeline: Pipeline) -> None:
        tree, place = activity.settings.tree, activity.settings.place
        if activity.kind in _USES_TARGET and "connection" not in tree and "from" not in tree:
            self.connection(TARGET, place)
        self.settings(activity.settings)
        for reference in activity.settings.references():
            with self.problems.gather(reference.place):
                if reference.root == "dataset" and reference.member:
                    self.settings(self.catalog.datasets[reference.member].settings)
                elif (name := node_of(reference)) and name not in (nodes := self.catalog.graph().nodes):
                    raise missing(name, nodes)
        for use in (value for value in tree.values() if isinstance(value, Named)):
            if isinstance(use.name, str) and use.name in self.catalog.datasets and isinstance(use.given, dict):
                with self.problems.gather(use.place):
                    self._dataset_use(use, pipeline)
        if activity.kind in ("copy", "lookup"):
            self._formats(tree.get("from"), tree.get("to"))
        if activity.kind == "build":
            with self.problems.gather(place):
                self._build(tree, pipeline)
        elif activity.kind == "pipeline" and isinstance(tree.get("name"), str):
            if child := self.pipeline(tree["name"], place / "name"):
                self.problems.extend(calls.problems_of(activity, pipeline, child, self.catalog))
        elif activity.kind == "move":
            self._move(tree, place)
        elif isinstance(items := tree.get("items"), Lazy) and not isinstance(items.tree, list | Expression):
            hint = 'Write a list, or one expression in braces: "{{ activities.NAME.rows }}"'
            self.problems.add(f"'items' must be a list, and is {kind_of(items.tree)}", place / "items", hint)
        elif activity.kind == "copy":
            options = {key: value for key, value in tree.items() if key in _WRITE_KEYS}
            if not _has_expression(options) and not (
                options.get("mode") == "merge" and self._has_own_key(tree.get("to"))
            ):
                with self.problems.gather(place):
                    CopySource.parse({"from": Dataset(table="any"), **options}).as_write()

    def _settings_of(self, use: Any) -> Mapping[str, Any] | None:
        """A dataset's keys, whether it is named or written out. None if only a run can tell."""
        if isinstance(use, Named) and isinstance(use.name, str) and use.name in self.catalog.datasets:
            use = self.catalog.datasets[use.name].settings
        return use.tree if isinstance(use, Deferred) else None

    def _formats(self, *uses: Any) -> None:
        """Loads the formats of datasets whose rows are read or written, since one may need an install extra."""
        files = [tree for use in uses if isinstance((tree := self._settings_of(use) or {}).get("path"), Expression)]
        names = {tree["path"]: str(tree.get("format") or PurePath(tree["path"].source).suffix[1:]) for tree in files}
        if "binary" not in map(str.lower, names.values()):
            for path, name in names.items():
                if name.lower() in FORMATS.built_in:
                    with self.problems.gather(path.place):
                        FORMATS.load(name.lower())

    def _has_own_key(self, to: Any) -> bool:
        name = (self._settings_of(to) or {}).get("connection")
        entry = self.connections.entries.get(name) if isinstance(name, str) else None
        return bool(entry and getattr(CONNECTIONS.load(entry.type), "key", ()))

    def settings(self, settings: Deferred[Any]) -> None:
        if isinstance(name := settings.tree.get("connection"), str) and name:
            self.connection(name, settings.place / "connection")
        elif "table" in settings.tree and "connection" not in settings.tree:
            self.connection(TARGET, settings.place)
        for inner in settings.tree.values():
            if isinstance(inner, Deferred):
                self.settings(inner)

    def _dataset_use(self, use: Named, pipeline: Pipeline) -> None:
        def fallback(name: str) -> Any:
            return None if name in pipeline.parameters else self.catalog.vars.get(name)

        arguments = self.catalog.datasets[use.name].arguments(use.given, fallback)
        for name in (name for name, value in arguments.items() if value is UNSET):
            hint = (
                f"Write {{dataset: {use.name}, with: {{{name}: ...}}}}, or give the pipeline a parameter of that name."
            )
            self.problems.add(f"the dataset '{use.name}' needs its parameter '{name}'", use.place, hint)

    def _build(self, tree: Mapping[str, Any], pipeline: Pipeline) -> None:
        passed = tree.get("vars") or {}
        if not isinstance(passed, dict):
            self.catalog.graph()
            return
        self.vars_supplied.update(passed, pipeline.parameters)
        guessed = {name: Unknown(f"var {name}") if _has_expression(value) else value for name, value in passed.items()}
        graph = self.catalog.graph(guessed, {name: Unknown(f"params.{name}") for name in pipeline.parameters})
        select, exclude = (
            [tree[key]] if isinstance(tree.get(key), str) else tree.get(key) or [] for key in ("select", "exclude")
        )
        if not _has_expression([select, exclude]) and isinstance(select, list) and isinstance(exclude, list):
            self._nodes(Plan(graph, "build", list(map(str, select)), list(map(str, exclude))))

    def _move(self, tree: Mapping[str, Any], place: Place) -> None:
        source = self._settings_of(tree.get("from"))
        if source is not None and not (tree.get("to") or source.get("archive")):
            self.problems.add("'to' is required, because the dataset has no 'archive'", place, "Add one of them.")


def _has_expression(tree: Any) -> bool:
    if isinstance(tree, dict | list):
        return any(map(_has_expression, tree.values() if isinstance(tree, dict) else tree))
    return isinstance(tree, Expression)
