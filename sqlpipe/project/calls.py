"""Checks one pipeline's call of another."""

from collections.abc import Iterator

from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.spec.errors import Problems, SqlpipeError, unknown
from sqlpipe.spec.expressions import Lazy
from sqlpipe.spec.pipelines import Activity, Pipeline


def problems_of(call: Activity, caller: Pipeline, child: Pipeline, catalog: ProjectCatalog) -> Iterator[SqlpipeError]:
    given, place = call.settings.tree.get("parameters", Lazy({})), call.settings.place
    if isinstance(given, Lazy) and isinstance(given.tree, dict):
        for name in given.tree.keys() - child.parameters.keys():
            yield unknown(f"parameter of '{child.name}':", name, child.parameters, place / "parameters" / name)
        for name, parameter in child.parameters.items():
            if parameter.required and name not in given.tree:
                yield SqlpipeError(f"'{child.name}' needs the parameter '{name}'", place, "Add it under 'parameters'.")
    if cycle := _endless_calls(caller.name, catalog):
        hint = "Put one of the calls under an 'if', or remove it."
        yield SqlpipeError(f"these pipelines call each other in a cycle: {' -> '.join(cycle)}", call.place, hint)


def _endless_calls(start: str, catalog: ProjectCatalog) -> list[str] | None:
    """A way back to the pipeline through calls that stand under no condition."""
    paths, visited = [[start]], set[str]()
    for path in paths:
        with Problems().gather():
            for activity in catalog.read_pipeline(path[-1])[0].activities.activities:
                name = activity.settings.tree.get("name")
                if activity.kind == "pipeline" and isinstance(name, str) and name not in visited:
                    if name == start:
                        return [*path, name]
                    visited.add(name)
                    paths.append([*path, name])
    return None
