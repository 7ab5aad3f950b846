"""Reads `alerts`, in sqlpipe.yml or in a pipeline's file."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sqlpipe.project import yaml
from sqlpipe.project.trees import Trees
from sqlpipe.spec.alerts import CHANNELS, Alert, AlertSettings
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, unknown
from sqlpipe.spec.expressions import Deferred

if TYPE_CHECKING:
    from sqlpipe.project.catalog import ProjectCatalog


def read(document: yaml.Document, pipeline: str | None, catalog: "ProjectCatalog", problems: Problems) -> list[Alert]:
    """Those for this target. An entry that has a problem is left out, and the others still work."""
    tree, place = (document.tree or {}).get("alerts"), document.place / "alerts"
    alerts, numbers, target = [], Counter[str](), catalog.target.name
    with problems.gather():
        for entry, spot in [(tree, place)] if isinstance(tree, dict) else yaml.entries(tree, place, "'alerts'"):
            with problems.gather(spot):
                for kind, rules, channel in _channels(entry, spot, pipeline, catalog.trees):
                    for name in set(rules.pipelines).difference(catalog.pipeline_names if rules.pipelines else ()):
                        problems.append(unknown("pipeline", name, catalog.pipeline_names, spot / "pipelines"))
                    numbers[kind] += 1
                    if target in (rules.targets or (target,)):
                        name = f"{pipeline or ''}/{kind}/{numbers[kind]}".removeprefix("/")
                        about = (pipeline,) if pipeline else rules.pipelines
                        alerts.append(Alert(name, kind, rules, channel, repr(entry[kind]), about))
    return alerts


def _channels(
    entry: Any, place: Place, pipeline: str | None, trees: Trees
) -> Iterator[tuple[str, AlertSettings, Deferred[AlertSettings]]]:
    problems = Problems()
    tree = trees.settings(AlertSettings, entry, place, problems).tree
    problems.refuse()
    if not (kinds := [kind for kind in CHANNELS if tree.get(kind)]):
        raise SqlpipeError("this alert goes nowhere", place, f"Give it one of: {', '.join(CHANNELS)}.")
    rules = Deferred(AlertSettings, {key: tree[key] for key in tree if key not in CHANNELS}, place).evaluate({})
    if pipeline and rules.pipelines:
        raise SqlpipeError("an alert in a pipeline's file is about that pipeline", place / "pipelines", "Remove it.")
    for kind in kinds:
        channel = Deferred(AlertSettings, {kind: tree[kind]}, place)
        for reference in (each for each in channel.references() if each.root not in trees.functions):
            hint = "An alert's settings may use env_var(), secret(), var() and target."
            raise SqlpipeError(f"'{reference.root}' is not known here", reference.place, hint)
        yield kind, rules, channel
