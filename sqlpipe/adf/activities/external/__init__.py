"""Activities that run on outside compute or services. Each runs where the profile binds its linked service."""

import json
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from sqlpipe.adf.bindings import ServiceField, live
from sqlpipe.connections.programs import naming
from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Text
from sqlpipe.spec.datasets import TARGET
from sqlpipe.spec.errors import Lasting, SqlpipeError
from sqlpipe.spec.expressions import Lazy, Leaf
from sqlpipe.spec.protocols import ConnectionEntry, binding
from sqlpipe.spec.runs import Status


class _Kind(NamedTuple):
    home: str
    """`module:class` in this package: an Action whose keys are those under `with`, and `connection`."""
    program: str | None = None
    """The key by which a `spark` or `programs` connection lets it run here."""
    others: Mapping[str, str] = {}
    """The other types of connection that can run it, each with the keys that matter."""

    def runs_on(self, entry: ConnectionEntry) -> bool:
        return entry.type in self.others or bool(self.program and entry.type in ("spark", "programs"))


_ON_DATABRICKS = {"databricks": "host: URL, token: TOKEN, cluster_id: ID"}
_JOB = _Kind("spark:Job", "submit", _ON_DATABRICKS)
_NOTEBOOK = {"spark": "url: sc://HOST", **_ON_DATABRICKS}
_FUNCTION = {"rest": "url: URL, auth: {header: x-functions-key, key: KEY}"}
_KINDS = {
    **dict.fromkeys(("hdinsightspark", "sparkjob", "databrickssparkpython", "databrickssparkjar"), _JOB),
    "databricksjob": _Kind("databricks:DatabricksJob", others=_ON_DATABRICKS),
    "databricksnotebook": _Kind("notebooks:DatabricksNotebook", others=_NOTEBOOK),
    "synapsenotebook": _Kind("notebooks:SynapseNotebook", others=_NOTEBOOK),
    "azurefunctionactivity": _Kind("azure:Function", others=_FUNCTION),
    "azuremlexecutepipeline": _Kind("azure:MachineLearning", others={"rest": "url: URL, auth: {token: TOKEN}"}),
    "custom": _Kind("custom:Custom", "shell"),
    "hdinsightpig": _Kind("hadoop:Pig", "pig"),
    "hdinsightmapreduce": _Kind("hadoop:MapReduce", "hadoop"),
    "hdinsightstreaming": _Kind("hadoop:Streaming", "mapred"),
}
_RETIRED = {
    "datalakeanalyticsu-sql": ("Data Lake Analytics", "{build: {select: MODEL}}"),
    "azuremlbatchexecution": ("ML Studio (classic)", "{python: MODULE:FUNCTION}"),
    "azuremlupdateresource": ("ML Studio (classic)", "{output: {}}"),
}
SUBSTITUTE = "a substitute"
_LIVE = ("databricks", "azurefunction")
"""The types that begin so have linked services that a live target connects to. Only a profile can name a program."""


class External(Action):
    """An activity that runs on outside compute or services."""

    shorthand, outputs, is_external = "type", None, True

    type: Text
    """ADF's name for its type."""
    connection: ServiceField | None = None
    """Its linked service, or its Spark pool."""
    settings: Annotated[Lazy | None, Leaf.LAZY, Field(alias="with")] = None
    """Its type's own keys. A stub does not evaluate them, since they may read what another stub never gave."""
    refused: Text | None = None
    """Why only a stub or a substitute can stand for it."""

    def run(self, context: Context) -> Any:
        workspace = context.workspace
        if workspace.outside.is_stubbed:
            return stub(self.type, context)
        kind, name = _KINDS.get(self.type.lower()), self.connection or ""
        entry = _binding(name, workspace.connections.entries)
        if kind and self.settings and not entry and workspace.outside.is_live and self.type.lower().startswith(_LIVE):
            workspace.connections.add(entry := live(name, context))
        if not (kind and self.settings and entry and kind.runs_on(entry)):
            written = {"type": self.type, "with": self.settings, "refused": self.refused}
            need = need_of(context.result.name, written, name, workspace.connections.entries)
            return stub(self.type, context, "" if need == SUBSTITUTE else f"It needs {need}. ")
        module, _, attribute = kind.home.partition(":")
        action: type[Action] = getattr(import_module(f"{__name__}.{module}"), attribute)
        return action.parse({**self.settings.value(context.scope), "connection": entry.name}).run(context)


def stub(what: str, context: Context, advice: str = "") -> dict[str, Any]:
    if not context.workspace.outside.is_stubbed:
        hint = f"Pass --stub-external, or give '{context.result.name}' an entry under 'substitutes' in profiles.yml."
        raise Lasting(f"this {what} would reach outside the machine", hint=f"{advice}{hint}")
    context.result.status = Status.STUBBED
    return {}


def need_of(activity: str, tree: Mapping[str, Any], service: str, entries: Mapping[str, ConnectionEntry]) -> str | None:
    """What an `external` activity lacks, to really run; None if nothing."""
    type_name = str(tree.get("type")).lower()
    if type_name in _RETIRED:
        product, example = _RETIRED[type_name]
        return f"a substitute, since {product} is retired (`substitutes: {{{json.dumps(activity)}: {example}}}`)"
    if refused := tree.get("refused"):
        return f"a substitute, since {refused}"
    if not ((kind := _KINDS.get(type_name)) and tree.get("with")):
        return SUBSTITUTE
    named = kind.program and naming(kind.program)
    if (entry := _binding(service, entries)) and kind.runs_on(entry):
        with suppress(SqlpipeError):
            if kind.program and entry.type not in kind.others and not entry.asks_vault:
                keys = {kind.program, "master"} if kind.program == "submit" else {kind.program}
                return None if keys & entry.settings().keys() else f"`{named}` on the connection {entry.name}"
        return None
    choices = {"programs": named, **kind.others}
    shown = " or ".join(f"{{type: {name}, {keys}}}" for name, keys in choices.items() if keys)
    return f"a connection named {service} ({shown})"


def _binding(service: str, entries: Mapping[str, ConnectionEntry]) -> ConnectionEntry | None:
    """Every profile has a target, so that is nobody's leave to run a program."""
    return None if service.lower() == TARGET else binding(service, entries)
