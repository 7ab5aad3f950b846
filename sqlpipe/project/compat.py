"""Pipelines with `compat: adf`: those of an export, and those that `import` wrote."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sqlpipe.adf.activities import ACTIVITIES
from sqlpipe.adf.exports import Export
from sqlpipe.adf.exports.arm import Secret
from sqlpipe.adf.expressions.values import MISSING, member
from sqlpipe.adf.scope import Factory
from sqlpipe.adf.stores import Store
from sqlpipe.adf.translate import pipelines, triggers
from sqlpipe.adf.translate.activities import KINDS
from sqlpipe.adf.translate.datasets import Uses
from sqlpipe.adf.translate.properties import credentials, unwrap, with_secrets
from sqlpipe.connections.vaults import Vaults
from sqlpipe.project import yaml
from sqlpipe.project.compat_trees import AdfTrees, Use
from sqlpipe.project.functions import Vars
from sqlpipe.project.pipelines import Language
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, unknown
from sqlpipe.spec.expressions import Deferred, Expression, references
from sqlpipe.spec.protocols import ConnectionEntry
from sqlpipe.spec.secrets import Secrets


class _InActivity(Place):
    """JSON is written by a tool and not read by line, so a spot in it is told by its activity."""

    def __init__(self, file: str, tree: Any, activity: str = "") -> None:
        super().__init__(file)
        self.__dict__.update(tree=tree, activity=activity)

    tree: Any
    activity: str

    def __truediv__(self, key: str | int) -> Place:
        is_there = (isinstance(self.tree, dict) and key in self.tree) or (
            isinstance(self.tree, list) and isinstance(key, int)
        )
        inner = self.tree[key] if is_there else None
        is_activity = isinstance(key, int) and isinstance(inner, dict) and "name" in inner
        spot = _InActivity(self.file, inner, inner["name"] if is_activity and inner else self.activity)
        spot.__dict__["path"] = (key,)
        return spot

    def __str__(self) -> str:
        return f"{self.file}, activity '{self.activity}'" if self.activity else self.file


class _Globals(Mapping[str, Any]):
    """The factory's global parameters, under the project's vars."""

    def __init__(self, variables: Vars, own: Callable[[], Mapping[str, Any]]) -> None:
        self._vars, self._own = variables, own

    def __getitem__(self, name: str) -> Any:
        return self._vars.var(name) if name in (*self._vars.command, *self._vars.project) else self._own()[name]

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __iter__(self) -> Iterator[str]:
        return iter({**self._vars.command, **self._vars.project, **self._own()})

    def __len__(self) -> int:
        return len(list(iter(self)))


class Compat:
    def __init__(
        self,
        export: Path,
        name: str | None,
        declared: Mapping[str, yaml.Document],
        variables: Vars,
        now: Any,
        secrets: Secrets,
        vaults: Vaults,
        *,
        is_live: bool,
    ) -> None:
        self.export, self.secrets, self._declared = Export(export), secrets, declared
        self._vaults, self._is_live = vaults, is_live
        self.folder = export if export.is_dir() else export.parent
        self.factory = Factory(
            lambda: name or self.export.factory_name, _Globals(variables, lambda: self._globals), now, self._secret
        )
        self._uses, self._trees = Uses(self.export), AdfTrees(self)
        self._datasets: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
        self.language = Language(self._trees, ACTIVITIES, types=KINDS, is_adf=True)

    @cached_property
    def _globals(self) -> dict[str, Any]:
        found: dict[str, Any] = with_secrets(unwrap(self.export.global_parameters))
        self.secrets.add([credentials(value) for value in found.values() if isinstance(value, Secret)])
        return found

    def _secret(self, vault: str, name: str, version: str | None, parameters: Mapping[str, Any]) -> str:
        """A var or global parameter of the secret's name stands in for it."""
        if (value := member(self.factory.global_parameters, name)) is not MISSING:
            self.secrets.add(value)
            return str(value)
        is_reachable = self._is_live and self.export.find("linkedservice", vault)
        unbound = partial(self.linked_service, vault, parameters) if is_reachable else None
        return self._vaults.secret(vault, name, version, unbound)

    def linked_service(self, name: str, parameters: Mapping[str, Any]) -> ConnectionEntry:
        from sqlpipe.adf import live

        if (resource := self.export.find("linkedservice", name)) is None:
            hint = f"Add a connection named {name} to profiles.yml."
            raise SqlpipeError(f"the target is live, and the linked service '{name}' has no settings here", hint=hint)
        return live.entry(resource, parameters, self.factory, self.secrets)

    def document(self, name: str) -> yaml.Document:
        resource = self.export.get("pipeline", name)
        tree = pipelines.pipeline(resource, self._uses)
        return yaml.Document(tree, _InActivity(resource.file, tree))

    def trigger_documents(self, problems: Problems) -> list[yaml.Document]:
        found = ((triggers.trigger(each, self.export), each) for each in self.export.all("trigger"))
        documents = [
            yaml.Document({"compat": "adf", "triggers": [tree]}, Place(f"{each.file}, trigger '{each.name}'"))
            for tree, each in found
            if tree
        ]
        problems.extend(self.export.problems)
        return documents

    def flow_document(self, name: str) -> yaml.Document:
        resource = self.export.get("dataflow", name)
        call = {"name": "flow", "type": "ExecuteDataFlow", "typeProperties": {"dataflow": name}}
        tree = pipelines.pipeline(replace(resource, properties={"activities": [call]}), self._uses)
        return yaml.Document(tree, Place(resource.file))

    def use(self, tree: Any, place: Place) -> Expression:
        more = {"dataset": tree} if isinstance(tree, str) else dict(yaml.mapping(tree, place, "a dataset"))
        name, given = more.pop("dataset", None), self._trees.values(more.pop("with", {}), place)
        declared, parameters = (
            self._dataset(name) if name else ({}, self._trees.values(more.pop("parameters", {}), place))
        )
        use = Use(declared, parameters, given, self._trees.values(more, place), place)
        Deferred(Store, declared | use.more, place).check()
        return use

    def declaration(self, name: str) -> yaml.Document:
        """A dataset's native keys."""
        if name in self._declared:
            return self._declared[name]
        if resource := self.export.find("dataset", name):
            return yaml.Document(self._uses.declared(resource.name), Place(resource.file))
        raise unknown("dataset", name, self._declared)

    def _dataset(self, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
        if name not in self._datasets:
            tree, place = self.declaration(name)
            settings = self._trees.values(yaml.mapping(tree, place, "a dataset"), place)
            parameters, problems = settings.pop("parameters", None) or {}, Problems()
            for root, used, spot, _ in references(settings):
                if root == "dataset" and used and used.lower() not in map(str.lower, parameters):
                    problems.append(unknown(f"parameter of the dataset '{name}':", used, parameters, spot))
            problems.refuse()
            self._datasets[name] = settings, parameters
        return self._datasets[name]
