"""The lineage graph, laid out, as the page reads it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from sqlpipe.report.site import layout
from sqlpipe.report.site.vertices import Vertex

_HEIGHT, _NARROWEST, _WIDEST = 52, 196, 340
_AROUND_NAME, _LETTER = 78, 7


def document(vertices: Mapping[str, Vertex]) -> dict[str, Any]:
    numbers = {vertex_id: number for number, vertex_id in enumerate(vertices)}
    edges = [(numbers[parent], numbers[each.id]) for each in vertices.values() for parent in each.parents]
    families = {each.id: (each.kind, each.group) for each in vertices.values()}
    groups = {family: number for number, family in enumerate(dict.fromkeys(families.values()))}
    homes = [groups[family] for family in families.values()]
    between = Counter((homes[tail], homes[head]) for tail, head in edges if homes[tail] != homes[head])
    places = {each.id: {name: at for at, name in enumerate(each.fields)} for each in vertices.values()}

    lengths = sorted(len(each.name) for each in vertices.values()) or [0]
    # Wide enough for nine names in ten.
    box = (min(max(_AROUND_NAME + _LETTER * lengths[(len(lengths) - 1) * 9 // 10], _NARROWEST), _WIDEST), _HEIGHT)

    def node(vertex: Vertex) -> dict[str, Any]:
        columns = [
            {
                "name": column.name,
                "type": column.type,
                "description": column.description,
                "from": sorted(
                    (numbers[parent], places[parent][name.lower()])
                    for parent, name in column.origins
                    if name.lower() in places[parent]
                ),
            }
            for column in vertex.fields.values()
        ]
        plain = ("id", "name", "kind", "detail", "description", "tags", "users", "problem")
        return {key: getattr(vertex, key) for key in plain} | {
            "group": homes[numbers[vertex.id]],
            "facts": list(vertex.facts.items()),
            "sql": list(vertex.sql.items()),
            "tests": [vars(check) for check in vertex.checks],
            "columns": [{key: value for key, value in column.items() if value} for column in columns],
        }

    return {
        "box": box,
        "nodes": [node(vertex) for vertex in vertices.values()],
        "groups": [{"kind": kind, "name": name} for kind, name in groups],
        "whole": _drawn([box] * len(vertices), edges),
        "overview": _drawn([box] * len(groups), list(between)),
    }


def _drawn(boxes: list[tuple[int, int]], edges: list[tuple[int, int]]) -> dict[str, Any]:
    return {"edges": edges, **vars(layout.arrange(boxes, edges))}
