"""What `check`, `ls` and `debug` report."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from sqlpipe.connections.pool import Connections
from sqlpipe.project import dataflows, facts
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.preflight import Preflight
from sqlpipe.runner import checks, preview
from sqlpipe.runner.context import Workspace
from sqlpipe.spec.choosing import choose
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Problems, Refused, SqlpipeError
from sqlpipe.spec.expressions import Unknown
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import Node
from sqlpipe.spec.selection import Choice


@dataclass(frozen=True)
class Findings:
    problems: list[str]
    """All of them, each once."""
    pipelines: list["Verdict"] = field(default_factory=list)
    dataflows: list["Verdict"] = field(default_factory=list)


@dataclass(frozen=True)
class Verdict:
    name: str
    problems: list[str]
    """Those that would stop it."""
    external: list[str] = field(default_factory=list)
    """Activities that need a substitute, or leave to reach outside."""
    linked_services: list[str] = field(default_factory=list)
    """Those that are not bound, and so would get a sandbox."""
    traps: list[str] = field(default_factory=list)
    needs: dict[str, str] = field(default_factory=dict)
    """For each of `external` that is not bound, what would let it run."""

    @property
    def supported(self) -> bool:
        return not self.problems


@dataclass(frozen=True)
class Resource:
    name: str
    kind: str
    file: str
    materialized: str = ""
    tags: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    description: str = ""
    unique_id: str = ""
    selector: str = ""
    """dbt's full name for a node, which selects it."""

    def line(self, form: str) -> str:
        """As `dbt ls --output FORM` prints it."""
        kind, package, name = self.unique_id.split(".", 2)
        name = name if kind == "source" or self.name.startswith(f"{kind}:") else self.name
        if form != "json":
            return {"name": name, "path": self.file, "selector": self.selector}[form]
        names = {"name": name, "resource_type": kind, "package_name": package, "unique_id": self.unique_id}
        config = {"materialized": self.materialized}
        return json.dumps(names | {"original_file_path": self.file, "tags": self.tags, "config": config})


@dataclass(frozen=True)
class Probe:
    name: str
    type: str
    ok: bool
    detail: str


def guessed_graph(catalog: ProjectCatalog) -> Graph:
    """The graph with a labelled placeholder for each var that only a run would give."""
    missing = {name for node in catalog.graph().nodes.values() for name in node.missing_vars}
    return catalog.graph({name: Unknown(f"var {name}") for name in missing})


def check(catalog: ProjectCatalog, workspace: Workspace, *, connect: bool) -> Findings:
    from sqlpipe.project import triggers

    connections = workspace.connections
    whole = Preflight(catalog, connections, offline=not connect)
    by_pipeline = {name: Preflight(catalog, connections, offline=not connect) for name in catalog.pipeline_names}
    whole.problems.extend(of_triggers := triggers.all_problems(catalog))
    for name, preflight in by_pipeline.items():
        if pipeline := preflight.pipeline(name):
            own = (each for each in of_triggers if each.place and each.place.file == pipeline.place.file)
            preflight.problems.extend(() if pipeline.is_adf else own)
        preflight.problems.extend(_script_problems(preflight, workspace))
    # An export needs no profile, and so may have no target.
    for name in (name for name, entry in connections.entries.items() if entry.place or not catalog.pipeline_names):
        whole.connection(name)
    for declaration in catalog.datasets.values():
        whole.settings(declaration.settings)
    with whole.problems.gather():
        graph = catalog.graph()
        with whole.problems.gather():
            catalog.freshness(Choice(), {})
        supplied = set().union(*(preflight.vars_supplied for preflight in by_pipeline.values()))
        whole.problems.extend(_unset_vars(graph, supplied))
        whole.problems.extend(checks.syntax_problems(graph, connections.dialect))
    if connect and not whole.problems:
        whole.problems.extend(
            SqlpipeError(f"connection '{probe.name}': {probe.detail}") for probe in probes(connections) if not probe.ok
        )
    if connect and not whole.problems:
        whole.problems.extend(checks.column_problems(graph, preview.context_of(workspace)))
        for preflight in (each for each in by_pipeline.values() if not each.problems):
            preflight.problems.extend(preview.refusals(workspace, {name: {} for name in preflight.pipelines}))

    def texts(problems: Iterable[SqlpipeError]) -> list[str]:
        return [connections.secrets.mask(str(problem)) for problem in Refused(*problems).problems]

    def found_by(*preflights: Preflight) -> list[str]:
        return texts(chain(catalog.shared_problems(), *(each.problems for each in preflights)))

    verdicts = [Verdict(name, found_by(each), **_needs(name, each)) for name, each in by_pipeline.items()]
    flows = [Verdict(name, texts(found)) for name, found in dataflows.problems(catalog).items()]
    whole.problems.extend(catalog.compat.export.problems if catalog.has_export else ())
    return Findings(found_by(whole, *by_pipeline.values()), verdicts, flows)


def _script_problems(preflight: Preflight, workspace: Workspace) -> Iterator[SqlpipeError]:
    """A run does not refuse for these, since it may replace a script before it reaches it."""
    for name in preflight.pipelines:
        for activity in preflight.catalog.read_pipeline(name)[0].walk():
            if activity.kind == "hive":
                from sqlpipe.adf.hive import checking

                yield from checking.problems(activity, preview.context_of(workspace))


def _unset_vars(graph: Graph, supplied: set[str]) -> Iterator[SqlpipeError]:
    hint = "Set it in sqlpipe.yml or with --vars, or give var() a default."
    for node in graph.nodes.values():
        for var, place in node.missing_vars.items():
            if var not in supplied:
                yield SqlpipeError(f"the var '{var}' has no value", place, hint)


def _needs(name: str, preflight: Preflight) -> dict[str, Any]:
    """What a pipeline of ADF's, with those that it calls, needs bound; and its own traps."""
    read = (preflight.catalog.read_pipeline(each)[0] for each in preflight.pipelines)
    if not (reached := [pipeline for pipeline in read if pipeline.is_adf]):
        return {}
    from sqlpipe.adf.traps import traps_of
    from sqlpipe.project.compat_trees import linked_services, outside_need

    activities = [activity for pipeline in reached for activity in pipeline.walk()]
    bound = set(map(str.lower, preflight.connections.entries))
    external = [each for each in activities if each.settings.spec.is_external]
    return {
        "external": list(dict.fromkeys(each.name for each in external)),
        "needs": {each.name: need for each in external if (need := outside_need(each, preflight.connections.entries))},
        "linked_services": sorted(
            {each for one in activities for each in linked_services(one) if each.lower() not in bound}
        ),
        "traps": [trap for pipeline in reached if pipeline.name == name for trap in traps_of(pipeline)],
    }


def _resource(node: Node) -> Resource:
    unique_id = facts.unique_id(node)
    own = unique_id.split(".", 2)[2] if node.kind == "source" else node.short_name
    is_named = node.kind in ("source", "exposure", "unit_test")
    selector = f"{node.kind}:{node.package}.{own}" if is_named else ".".join(node.fqn)
    about = (node.materialized, node.tags, node.parents, node.description)
    return Resource(node.name, node.kind, node.place.file, *about, unique_id, selector)


def resources(catalog: ProjectCatalog, choice: Choice) -> list[Resource]:
    found = [
        _resource(node)
        for node in choose(catalog.graph(), choice).nodes
        if node.kind != "analysis" or choice.resource_types
    ]
    if not (choice.select or choice.selector or choice.resource_types):
        found += [Resource(name, "dataset", each.settings.place.file) for name, each in catalog.datasets.items()]
        for name in catalog.pipeline_names:
            found.append(Resource(name, "pipeline", ""))
            with Problems().gather():
                pipeline = catalog.read_pipeline(name)[0]
                found[-1] = Resource(name, "pipeline", pipeline.place.file, description=pipeline.description)
        for kind in ("dataset", "dataflow") if catalog.has_export else ():
            found += [Resource(each.name, kind, each.file) for each in catalog.compat.export.all(kind)]
    catalog.shared_problems().refuse()
    return found


def probes(connections: Connections) -> list[Probe]:
    found = []
    for name, entry in connections.entries.items():
        try:
            ok, detail = True, connections[name].probe(Control())
        except SqlpipeError as error:
            ok, detail = False, str(error)
        found.append(Probe(name, entry.type, ok, connections.secrets.mask(detail)))
    return found
