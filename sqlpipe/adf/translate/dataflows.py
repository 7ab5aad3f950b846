"""Data flows, and the activities that run them."""

import re
from collections.abc import Iterator
from typing import Any

from sqlpipe.adf.exports import Resource
from sqlpipe.adf.translate.datasets import Uses
from sqlpipe.adf.translate.properties import Properties, reference, service_of, unwrap, with_secrets, without
from sqlpipe.spec.errors import Unsupported

_LISTS = ("sources", "transformations", "sinks")
_QUOTED = re.compile(r"'((?:[^'@\\]|@\{(?:[^'}]|'[^']*')*\})*)'", re.DOTALL)


class FlowText(str):
    """A script as an export holds it. `import` gives it a file of its own."""

    resource: Resource

    @property
    def suffix(self) -> str:
        return ".pq" if self.resource.properties.get("type") == "WranglingDataFlow" else ".dfs"


def _own(resource: Resource) -> dict[str, Any]:
    found: dict[str, Any] = Properties(
        resource.properties.get("typeProperties"), f"the data flow '{resource.name}'"
    ).rest()
    return found


def script_of(resource: Resource) -> FlowText:
    """From any of its three stored forms."""
    own = _own(resource)
    pieces = (each.get("script") or "" for key in _LISTS for each in own.get(key) or ())
    if resource.properties.get("type") == "WranglingDataFlow":
        # The editor leaves a signature in the address of a source, which is never read.
        text = FlowText(re.sub(r'(://[^"?]*+)\?[^"]*\bsig=[^"]*', r"\1", own.get("script") or ""))
    else:
        text = FlowText(own.get("script") or "\n".join(own.get("scriptLines") or pieces))
    text.resource = resource
    return text


def activity(own: Properties, uses: Uses) -> dict[str, Any]:
    named = own.take("dataflow")
    name, parameters = reference(named)
    if not isinstance(name, str) or not name or name.startswith("@"):
        raise Unsupported("a data flow's name must be fixed" if name else "the activity names no data flow")
    resource, tree = uses.export.get("dataflow", name), _Tree(uses)
    tree.add(resource, named if isinstance(named, dict) else {})
    tree.parameters |= {key: _parameter(value) for key, value in with_secrets(parameters).items()}
    for query, sink in _query_sinks(own):
        tree.bind(sink, sink["name"], named)
        script = sink.get("script") or f"sink(allowSchemaDrift: true) ~> {{{sink['name']}}}"
        tree.sinks[query] = "\n".join(filter(None, (tree.sinks.get(query), script)))
    # Of the cluster, its logs and where a load is staged.
    own.take("compute", "integrationRuntime", "traceLevel", "staging", "runConcurrently", "sourceStagingConcurrency")
    own.take("continuationSettings")
    settings = {
        "script": script_of(resource),
        "parameters": tree.parameters,
        "datasets": tree.datasets,
        "flowlets": tree.flowlets,
        "functions": list(tree.functions.values()),
        "sinks": tree.sinks,
        **_of_power_query(resource),
        "continue_on_error": own.take("continueOnError") is True,
        "first_row_only": own.inner("cacheSinks").take("firstRowOnly") is True,
    }
    return without(settings, continue_on_error=False, first_row_only=False) | {"script": settings["script"]}


def _parameter(value: Any) -> Any:
    """The editor writes text as '@{...}'. It is kept as text, so that a quote in its value does no harm."""
    found = _QUOTED.fullmatch(value) if isinstance(value, str) and "@{" in value else None
    return {"text": type(value)(found[1])} if found else value


def _of_power_query(resource: Resource) -> dict[str, Any]:
    if script_of(resource).suffix != ".pq":
        return {}
    own = _own(resource)
    sources = {each["name"]: each["script"] for each in own.get("sources") or () if each.get("script")}
    return without({"sources": sources, "locale": str(own.get("documentLocale") or "").lower() or None}, locale="en-us")


def _query_sinks(own: Properties) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from (own.take("sinks") or {}).items()
    for each in own.take("queries") or ():
        yield from ((each.get("queryName"), sink) for sink in each.get("dataflowSinks") or ())


class _Tree:
    """What a flow needs, with all that its flowlets do."""

    def __init__(self, uses: Uses) -> None:
        self.uses = uses
        self.datasets: dict[str, Any] = {}
        self.parameters: dict[str, Any] = {}
        self.sinks: dict[str, str] = {}
        self.flowlets: dict[str, FlowText] = {}
        self.functions: dict[str, FlowText] = {}

    def add(self, resource: Resource, passed: dict[str, Any], prefix: str = "") -> None:
        own, export = _own(resource), self.uses.export
        for library in (export.get("dataflow", reference(each)[0]) for each in own.get("udfLibraries") or ()):
            self.functions[library.name] = script_of(library)
        for role, entry in ((key, unwrap(each)) for key in _LISTS for each in own.get(key) or ()):
            name, given = reference(entry.get("flowlet"))
            if name:
                flowlet = export.get("dataflow", name)
                self.parameters |= {f"{entry['name']}/{parameter}": text for parameter, text in given.items()}
                if flowlet.name not in self.flowlets:
                    self.flowlets[flowlet.name] = script_of(flowlet)
                    self.add(flowlet, entry["flowlet"], f"{flowlet.name}/")
            elif role != "transformations":
                self.bind(entry, prefix + entry["name"], passed, script_of(resource))

    def bind(self, entry: dict[str, Any], key: str, passed: Any, script: str = "") -> None:
        """An inline source or sink names only its linked service, and the script says the rest."""

        def given(table: str) -> dict[str, Any]:
            found: dict[str, Any] = (passed.get(table) or {}).get(entry["name"]) or {}
            return found

        if (rejects := entry.get("rejectedDataLinkedService")) and "outputAssertFailedRows" in script:
            self.datasets[f"{key}/rejected"] = {"connection": service_of(rejects), "header": True}
        if dataset := entry.get("dataset"):
            named = {
                "referenceName": reference(dataset)[0],
                "parameters": reference(dataset)[1] | given("datasetParameters"),
            }
            self.datasets[key] = self.uses.use(named, Properties({}, "the data flow"))
        elif service := entry.get("linkedService"):
            more = given("linkedServiceParameters").get("linkedService") or {}
            named = {"referenceName": reference(service)[0], "parameters": reference(service)[1] | more}
            dialect = self.uses.dialect(named["referenceName"])
            self.datasets[key] = without({"connection": service_of(named), "dialect": dialect}, dialect="tsql")
        elif re.search(rf"store: 'synapse'[^~]*~>\s*{re.escape(entry['name'])}\b", script):
            # A Synapse workspace's own databases have no linked service.
            self.datasets[key] = {"connection": "synapse"}
