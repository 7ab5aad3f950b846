"""Functions that read the scope."""

from collections import ChainMap
from collections.abc import Mapping
from functools import partial
from typing import Any

from sqlpipe.adf.expressions.functions.table import TEXT, Environment, Function
from sqlpipe.adf.expressions.values import MISSING, Mistake, member
from sqlpipe.spec.errors import nearest
from sqlpipe.spec.expressions import Unknown


def _root(environment: Environment, root: str) -> Any:
    scope = environment.scope
    return scope[root] if root in scope else {}  # noqa: SIM401 (a lazy scope may fail on a key that it lacks)


def _named(root: str, problem: str, environment: Environment, name: str) -> Any:
    known = _root(environment, root)
    if isinstance(known, Unknown):
        return known[name]
    if (found := member(known, name)) is MISSING:
        raise Mistake(problem, nearest(name[:200], known))
    return found


def _pipeline(environment: Environment) -> Any:
    system = _root(environment, "pipeline")
    defaults: dict[str, Any] = {} if "globalParameters" in system else {"globalParameters": {}}
    return _Overlay({"parameters": _root(environment, "params"), **defaults}, system)


class _Overlay(ChainMap[str, Any]):
    def __getitem__(self, key: str) -> Any:
        own, system = self.maps
        return own[key] if key in own else system[key]


def _item(environment: Environment) -> Any:
    if "item" not in environment.scope:
        raise Mistake("there is no item here", "Only a ForEach's activities and a Filter's condition have one.")
    return environment.scope["item"]


def _trigger_outputs(environment: Environment) -> Any:
    trigger = _root(environment, "trigger")
    outputs = member(trigger, "outputs") if isinstance(trigger, Mapping) else MISSING
    return {"body": _root(environment, "trigger_body"), **(outputs if isinstance(outputs, Mapping) else {})}


def _secret(environment: Environment, vault: str, name: str, version: str | None = None) -> Any:
    """Not one of ADF's functions: what a reference to Key Vault is translated to."""
    if "secret" not in environment.scope:
        raise Mistake("only a run has vaults")
    return environment.scope["secret"](vault, name, version, {})


_reader = partial(Function, takes_environment=True)

FUNCTIONS = (
    _reader("pipeline", _pipeline),
    _reader("parameters", partial(_named, "params", "there is no such parameter"), TEXT),
    _reader("variables", partial(_named, "variables", "there is no such variable"), TEXT),
    _reader("activity", partial(_named, "activities", "no activity of that name has run"), TEXT),
    _reader("item", _item),
    _reader("dataset", partial(_root, root="dataset")),
    _reader("linkedService", partial(_root, root="linked_service")),
    _reader("keyVaultSecret", _secret, TEXT, TEXT, TEXT, optional=1),
    _reader("trigger", partial(_root, root="trigger")),
    _reader("triggerBody", partial(_root, root="trigger_body")),
    _reader("triggerOutputs", _trigger_outputs),
)
