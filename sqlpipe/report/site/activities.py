"""Pipelines in the lineage: an activity that moves rows is a vertex, and any other is noted on what it uses."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from sqlpipe.adf.dataflow.texts import Texts
from sqlpipe.project.sql_files import node_of
from sqlpipe.report.site.pipelines import settings_of
from sqlpipe.report.site.places import Places
from sqlpipe.report.site.vertices import Vertex
from sqlpipe.spec.base import Spec, fields_by_key
from sqlpipe.spec.choosing import choose
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import Leaf
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.pipelines import Activity, Block, Pipeline
from sqlpipe.spec.selection import Choice

_WRITTEN = ("to", "rejects")


def add_pipeline(pipeline: Pipeline, graph: Graph, places: Places) -> None:
    for block in (pipeline.activities, pipeline.on_success, pipeline.on_failure):
        for path, activity in _walk(block, ""):
            settings = settings_of(activity)
            used = [*_moved(pipeline, path, activity, settings, places), *_named(activity, settings, graph)]
            for vertex_id in filter(places.vertices.__contains__, dict.fromkeys(used)):
                places.vertices[vertex_id].users.append((pipeline.name, path))


def _walk(block: Block, around: str) -> Iterator[tuple[str, Activity]]:
    for activity in block.activities:
        yield (path := f"{around}/{activity.name}".removeprefix("/")), activity
        for inner in activity.blocks:
            yield from _walk(inner, path)


def _moved(pipeline: Pipeline, path: str, activity: Activity, settings: Mapping[str, Any], places: Places) -> list[str]:
    action: type[Spec] = activity.settings.spec
    fields = fields_by_key(action)
    uses = {key: use for key, use in settings.items() if use and key in fields and Leaf.DATASET in fields[key].metadata}
    written, sql = set(_WRITTEN), dict[str, str]()
    if activity.kind == "dataflow" and isinstance(named := settings.get("datasets"), dict):
        uses, written, sql = named, set(), {}
        with suppress(SqlpipeError, KeyError):
            texts = Texts.of(activity.settings.tree)
            sql = {} if activity.written.get("secure") else {"Script": texts.script.text}
            program = texts.program()
            sinks = {program.dataset_key(step) for step in program.steps if step.operation == "sink"}
            written = {key for key in uses if key.lower() in sinks}
    if activity.written.get("secure"):
        uses = {key: use for key, use in uses.items() if not isinstance(use, dict) or "query" not in use}
    if not uses.keys() & written:
        return [places.written(use).id for use in uses.values() if not isinstance(use, dict) or "dataset" in use]
    vertex = Vertex(f"activity:{pipeline.name}/{path}", activity.name, activity.kind, pipeline.name, pipeline.name)
    vertex.description, vertex.sql = str(activity.written.get("description") or ""), sql
    renames = settings.get("mapping") or {}
    if isinstance(renames, dict) and not settings.keys() & {"translator", "columns", "script"}:
        vertex.mapping = {str(old): str(new) for old, new in renames.items()}
    places.add(vertex)
    ends = {key: places.written(use, is_output=key in written) for key, use in uses.items()}
    for key, end in ends.items():
        if key in written:
            end.parents[vertex.id] = None
            end.mapping = {} if key == "to" and not end.select else end.mapping
        else:
            vertex.parents[end.id] = None
            chosen = uses[key].get("select") if isinstance(uses[key], dict) else None
            vertex.chosen = tuple(map(str, chosen)) if isinstance(chosen, list) else ()
    return [vertex.id, *(end.id for end in ends.values())]


def _named(activity: Activity, settings: Mapping[str, Any], graph: Graph) -> list[str]:
    found = []
    with suppress(SqlpipeError):
        for reference in activity.settings.references():
            if reference.root == "dataset" and reference.member:
                found.append(f"dataset:{reference.member}")
            elif name := node_of(reference):
                found.append(name)
        if activity.kind == "build":
            choice = Choice.parse({key: value for key, value in settings.items() if key in Choice.model_fields})
            found += (node.name for node in choose(graph, choice).nodes if node.kind != "source")
    return found
