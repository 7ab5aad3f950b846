"""`sqlpipe docs`: the project and its runs as one HTML file. Python gathers and lays out; the page only draws."""

import base64
import datetime as dt
import hashlib
import html
import json
from contextlib import nullcontext
from importlib import resources
from string import Template
from typing import Any

from sqlpipe.connections.reader import Reader
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.inspection import guessed_graph
from sqlpipe.report.site import activities, columns, lineage, pipelines, privacy, runs, stored
from sqlpipe.report.site.nodes import Nodes
from sqlpipe.report.site.places import Places
from sqlpipe.runner.context import Workspace
from sqlpipe.spec.control import Control

_SCRIPTS = ("elements", "canvas", "packing", "graph", "lineage", "pipelines", "runs", "app")


def gather(
    catalog: ProjectCatalog, workspace: Workspace, control: Control, now: dt.datetime, *, connect: bool, most_runs: int
) -> dict[str, Any]:
    """All that the page shows, with no secret in it."""
    connections, secrets = workspace.connections, workspace.secrets
    privacy.learn_secrets(connections)
    graph, places, read = guessed_graph(catalog), Places(catalog, secrets), pipelines.read_all(catalog)
    catalog.shared_problems().refuse()
    tables = stored.tables(connections, control) if graph.nodes else None
    # Macros may ask the target things, unless each would only wait for it again.
    with nullcontext() if tables is None else Reader(connections, control):
        Nodes(catalog, graph, places).add_all()
    connections.release()
    for pipeline, _ in read.values():
        if pipeline:
            activities.add_pipeline(pipeline, graph, places)
    known = stored.look_up(places.vertices.values(), tables or {}, connections, connect=connect)
    columns.trace_all(places.vertices, known, catalog.dialect)
    triggers = pipelines.triggers_of(catalog, now)
    data = {
        "project": catalog.layout.name,
        "target": workspace.target,
        "madeAt": now.timestamp(),
        "lineage": lineage.document(places.vertices),
        "pipelines": [
            pipelines.document(name, *each, secrets) | {"triggers": triggers[name]} for name, each in read.items()
        ],
        "history": runs.document(workspace, most_runs),
    }
    scrubbed: dict[str, Any] = privacy.scrubbed(data, secrets, catalog.folder)
    return scrubbed


def page(data: dict[str, Any]) -> str:
    """Users' text reaches the page only as JSON, and its policy lets no other script run and nothing be fetched."""
    assets = resources.files(__name__) / "assets"
    script = "".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    style = (assets / "style.css").read_text("utf-8")
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return Template((assets / "page.html").read_text("utf-8")).substitute(
        title=html.escape(data["project"]),
        policy=f"default-src 'none'; img-src data:; script-src '{_digest(script)}'; style-src '{_digest(style)}'",
        style=style,
        data=text.replace("<", "\\u003c").replace(">", "\\u003e"),
        script=script,
    )


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
