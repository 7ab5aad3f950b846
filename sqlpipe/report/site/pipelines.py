"""Pipelines as flow charts. An activity of any kind is a box, and one that holds blocks is a frame around them."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from sqlpipe.project import triggers
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.report.site import layout
from sqlpipe.report.site.privacy import as_written
from sqlpipe.spec.errors import Problems, Refused
from sqlpipe.spec.pipelines import CONDITIONS, Activity, Block, Pipeline, Policy
from sqlpipe.spec.runs import Status
from sqlpipe.spec.secrets import MASK, Secrets
from sqlpipe.sql.json import dumps

_BOX = (264, 58)
_HEADER, _LABEL, _PADDING = 58, 26, 14
_LOOPS = ("for_each", "until")
_SAYS_MOST = ("condition", "items", "value", "select", "name", "url", "sql", "procedure", "message", "type")
Document = dict[str, Any]


def read_all(catalog: ProjectCatalog) -> dict[str, tuple[Pipeline | None, Problems]]:
    """Each pipeline, as much of it as can be read, and what is wrong with it."""
    found: dict[str, tuple[Pipeline | None, Problems]] = {}
    for name in catalog.pipeline_names:
        found[name] = None, Problems()
        with found[name][1].gather():
            found[name] = catalog.read_pipeline(name)
    return found


def document(name: str, pipeline: Pipeline | None, problems: Problems, secrets: Secrets) -> Document:
    about = {"name": name, "problems": [str(problem) for problem in Refused(*problems).problems]}
    if pipeline is None:
        return about
    parameters = [
        {
            "name": key,
            "type": parameter.type or "",
            "description": parameter.description,
            "default": MASK if parameter.is_secret else _line(as_written({key: parameter.default}, secrets)[key]),
        }
        for key, parameter in pipeline.parameters.items()
    ]
    sections = {"": pipeline.activities, "on_success": pipeline.on_success, "on_failure": pipeline.on_failure}
    frames = [_frame(label, block, "", secrets) for label, block in sections.items() if block.activities or not label]
    endings = {"on_success": "succeeded", "on_failure": "failed"}
    edges = [(0, index, endings[frame["label"]]) for index, frame in enumerate(frames) if index]
    return about | {
        "file": pipeline.place.file,
        "description": pipeline.description,
        "isAdf": pipeline.is_adf,
        "parameters": parameters,
        "chart": _arranged(frames, edges),
    }


def triggers_of(catalog: ProjectCatalog, now: dt.datetime) -> dict[str, list[Document]]:
    """By pipeline."""
    found = defaultdict[str, list[Document]](list)
    for trigger in triggers.read(catalog)[0]:
        rule = trigger.rule
        rules = [getattr(rule, "schedule", None), getattr(rule, "timezone", None), not rule.enabled and "disabled"]
        due = next(rule.upcoming(now), None) if rule.enabled else None
        about = {"name": trigger.name, "kind": rule.kind, "description": rule.description}
        found[trigger.pipeline].append(
            about | {"rule": ", ".join(map(str, filter(None, rules))), "next": due and due.timestamp()}
        )
    return found


def settings_of(activity: Activity) -> Mapping[str, Any]:
    """The activity's own keys as they were written, but for its blocks."""
    action, common = activity.settings.spec, ("name", "description", "depends_on", *Policy.model_fields)
    tree = next((value for key, value in activity.written.items() if key not in common), None)
    shorthand = getattr(action, "shorthand", None) or "value"
    is_bare = not isinstance(tree, dict) or (shorthand in activity.settings.tree and shorthand not in tree)
    given = {} if tree is None else {shorthand: tree} if is_bare and not getattr(action, "is_map", False) else tree
    blocks = {key for key, value in activity.settings.tree.items() if any(_blocks(key, value))}
    return {key: value for key, value in given.items() if key not in blocks} if isinstance(given, dict) else {}


def _blocks(label: str, tree: Any) -> Iterator[tuple[str, Block]]:
    if isinstance(tree, Block):
        yield label, tree
    elif isinstance(tree, dict):
        for key, value in tree.items():
            yield from _blocks(f"case {key}" if label == "cases" else str(key), value)


def _frame(label: str, block: Block, path: str, secrets: Secrets) -> Document:
    order = {activity.name: index for index, activity in enumerate(block.activities)}
    edges = [
        (order[name], order[activity.name], _condition(statuses))
        for activity in block.activities
        for name, statuses in activity.needs.items()
        if name in order
    ]
    chart = _arranged([_box(activity, path, secrets) for activity in block.activities], edges)
    width, height = chart["size"]
    top = _LABEL if label else _PADDING
    size = (max(width, _BOX[0] / 2) + 2 * _PADDING, height + top + _PADDING)
    return {"label": label, "chart": chart, "inset": (_PADDING, top), "size": size}


def _condition(statuses: frozenset[Status] | None) -> str:
    if statuses is None or statuses == CONDITIONS["succeeded"]:
        return ""
    met = [word for word, needed in CONDITIONS.items() if needed <= statuses]
    return " or ".join(word for word in met if "completed" not in met or word in ("completed", "skipped"))


def _box(activity: Activity, around: str, secrets: Secrets) -> Document:
    path = f"{around}/{activity.name}".removeprefix("/")
    policy = {key: activity.written[key] for key in Policy.model_fields if key in activity.written}
    settings = {} if policy.get("secure") else as_written(dict(settings_of(activity)), secrets)
    shown = settings | as_written(policy, secrets)
    frames = [
        _frame("" if label == "activities" else label, block, path, secrets)
        for key, tree in activity.settings.tree.items()
        for label, block in _blocks(key, tree)
        if block.activities
    ]
    box = {
        "name": activity.name,
        "path": path,
        "kind": activity.kind,
        "summary": "secure: its settings are not shown" if policy.get("secure") else _summary(activity, settings),
        "description": str(activity.written.get("description") or ""),
        "settings": yaml.dump(shown, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=200) if shown else "",
        "calls": settings.get("name") if activity.kind == "pipeline" else None,
        "isLoop": activity.kind in _LOOPS,
        "isSubstitute": activity.is_substitute,
        "size": _BOX,
    }
    if frames:
        inside = _side_by_side(frames)
        width, height = inside["size"]
        box |= {"chart": inside, "inset": (_PADDING / 2, _HEADER)}
        box["size"] = (max(width + _PADDING, _BOX[0]), height + _HEADER + _PADDING / 2)
    return box


def _side_by_side(frames: list[Document]) -> Document:
    left = 0.0
    for frame in frames:
        frame["at"], left = (left, 0), left + frame["size"][0] + _PADDING / 2
    return {"boxes": frames, "edges": [], "size": (left - _PADDING / 2, max(frame["size"][1] for frame in frames))}


def _arranged(boxes: list[Document], edges: list[tuple[int, int, str]]) -> Document:
    drawing = layout.arrange([box["size"] for box in boxes], [edge[:2] for edge in edges], downward=True)
    return {
        "size": drawing.size,
        "boxes": [box | {"at": corner} for box, corner in zip(boxes, drawing.corners, strict=True)],
        "edges": [
            {"from": tail, "to": head, "when": when, "route": route}
            for (tail, head, when), route in zip(edges, drawing.routes, strict=True)
        ],
    }


def _summary(activity: Activity, settings: Mapping[str, Any]) -> str:
    if flow := getattr(activity.settings.tree.get("script"), "name", ""):
        return str(flow)
    if ends := [place_label(settings[key]) for key in ("from", "of", "to") if key in settings]:
        return " → ".join(ends)
    key = next((key for key in (*_SAYS_MOST, *settings) if key in settings), None)
    if key is None:
        return ""
    is_plain = key in _SAYS_MOST or (len(settings) == 1 and key in ("text", "seconds"))
    return " ".join((_line(settings[key]) if is_plain else f"{key}: {_line(settings[key])}").split())


def place_label(use: Any) -> str:
    """A dataset in a few words, from the way that an activity or a declaration writes it."""
    if not isinstance(use, dict):
        return _line(use)
    table = ".".join(str(use[key]) for key in ("schema", "table") if use.get(key))
    path = "/".join(str(use[key]) for key in ("container", "folder", "file", "path") if use.get(key))
    return _line(use.get("dataset") or table or path or ("a query" if use.get("query") else use.get("connection", "")))


def _line(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value)


class _Dumper(yaml.SafeDumper):
    """Shows every value as the text that it is, and several lines as a block."""

    def represent_data(self, data: Any) -> Any:
        if isinstance(data, str):
            return self.represent_scalar("tag:yaml.org,2002:str", str(data), "|" if "\n" in data else None)
        return super().represent_data(data)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        return self.DEFAULT_SCALAR_TAG if kind is yaml.ScalarNode else super().resolve(kind, value, implicit)
