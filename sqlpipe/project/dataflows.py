"""A project's data flows: their scripts, and the activities that run them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpipe.project import yaml
from sqlpipe.spec.errors import Place, Problems, unknown
from sqlpipe.spec.expressions import Unknown
from sqlpipe.spec.pipelines import Activity, Pipeline
from sqlpipe.spec.secrets import Secrets

if TYPE_CHECKING:
    from sqlpipe.adf.dataflow.activity import Dataflow
    from sqlpipe.project.catalog import ProjectCatalog


def scripts(folder: Path, tree: Any, place: Place) -> Any:
    """The script that a setting means; or a list or map of them. It is a file's path, or else the text itself."""
    from sqlpipe.adf.dataflow.texts import Script

    if isinstance(tree, list):
        return [scripts(folder, each, place / index) for index, each in enumerate(tree)]
    if isinstance(tree, dict):
        return {name: scripts(folder, each, place / name) for name, each in tree.items()}
    if resource := getattr(tree, "resource", None):
        return Script(str(tree), Place(f"{resource.file}, data flow '{resource.name}'"), resource.name)
    if any(mark in (text := str(tree)) for mark in ("~>", "=", "\n")):
        return Script(text, place)
    return Script(yaml.read_named(folder, text, place), Place.at(text, 1), Path(text).stem)


def _in_pipelines(catalog: "ProjectCatalog") -> Iterator[tuple[str, Activity, Pipeline]]:
    """Each activity that runs one, with the flow's name."""
    for name in catalog.pipeline_names:
        with Problems().gather():
            pipeline = catalog.read_pipeline(name)[0]
            for each in pipeline.walk():
                if each.kind == "dataflow" and (script := each.settings.tree.get("script")):
                    yield script.name or each.name, each, pipeline


def exported(catalog: "ProjectCatalog") -> list[str]:
    flows = catalog.compat.export.all("dataflow") if catalog.has_export else []
    return [each.name for each in flows if each.properties.get("type") != "UDFLibrary"]


def problems(catalog: "ProjectCatalog") -> dict[str, Problems]:
    """By flow. One of an export is judged by itself, whatever its activities pass to it."""
    found: dict[str, Problems] = {}
    for name in exported(catalog):
        with (found.setdefault(name, Problems())).gather():
            pipeline, unread = catalog.read_flow(name)
            settings = pipeline.activities.activities[0].settings
            found[name] += unread or settings.spec.problems(settings.tree)
    for name, activity, _ in () if catalog.has_export else _in_pipelines(catalog):
        found.setdefault(name, Problems()).extend(activity.settings.spec.problems(activity.settings.tree))
    return found


def find(catalog: "ProjectCatalog", name: str, given: Mapping[str, Any], secrets: Secrets) -> "Dataflow":
    """By its name or its activity's, as that activity would run it. `given` has parameters of either kind."""
    uses = list(_in_pipelines(catalog))
    found = next(((each, pipeline) for flow, each, pipeline in uses if name in (flow, each.name)), None)
    if found is None and name in exported(catalog):
        pipeline, unread = catalog.read_flow(name)
        unread.refuse()
        found = pipeline.activities.activities[0], pipeline
    if found is None:
        raise unknown("data flow", name, {*exported(catalog), *(flow for flow, *_ in uses)})
    activity, pipeline = found
    own = {key: value for key, value in given.items() if key not in pipeline.parameters}
    unset = {key: Unknown(f"params.{key}") for key, each in pipeline.parameters.items() if each.required}
    scope: dict[str, Any] = {root: Unknown(root) for root in ("activities", "variables", "item", "run", "trigger")}
    scope["params"] = pipeline.bind(unset | {key: given[key] for key in given.keys() - own.keys()}, {})
    secrets.add(pipeline.secrets_among(scope["params"]))
    flow: Dataflow = activity.settings.evaluate(scope)
    return flow.overridden(own)
