"""Gives each vertex its columns, and each column those that it is made from."""

from collections.abc import Mapping
from functools import partial

from sqlpipe.report.site.stored import Stored
from sqlpipe.report.site.vertices import Vertex
from sqlpipe.spec.graph import parents_first
from sqlpipe.sql.origins import NOTHING, OPAQUE, Shape, trace


def trace_all(vertices: Mapping[str, Vertex], stored: Stored, dialect: str) -> None:
    made: dict[str, Shape] = {}
    offered: dict[str, Shape] = {}
    # Pipelines may copy in a circle, which a topological sort would refuse.
    order = [vertices[name] for name in parents_first(vertices, lambda name: reversed(vertices[name].parents))]
    for vertex in order:
        if vertex.select:
            shape = trace(vertex.select, dialect, partial(_table, _readable(vertex, vertices), offered))
        else:
            shape = _passed_on(vertex, [offered[parent] for parent in vertex.parents if parent in offered])
        made[vertex.id], types = shape, stored.get(vertex.id, [])
        # The SQL is newer than the table, so the table speaks only for what the SQL leaves open.
        names = [name for name, _ in (*(types if shape.others else ()), *shape.columns)]
        vertex.fields = {name.lower(): vertex.column(name) for name in names} | vertex.fields
        for name, type_name in types:
            if name.lower() in vertex.fields:
                vertex.column(name).type = type_name.lower()
        is_whole = bool(types) or not shape.others
        known = names if is_whole else [column.name for column in vertex.fields.values()]
        offered[vertex.id] = Shape.of(vertex.id, dict.fromkeys(known), is_whole=is_whole)
    # A column that nothing declares is known by being read, so this goes from the readers back.
    for vertex in reversed(order):
        for column in list(vertex.fields.values()):
            column.origins = made[vertex.id].origins(_before_renaming(column.name, vertex, made[vertex.id]))
            for parent, name in column.origins:
                vertices[parent].column(name)


def _readable(vertex: Vertex, vertices: Mapping[str, Vertex]) -> dict[tuple[str, str], str]:
    tables = {parent: table for parent in vertex.parents if (table := vertices[parent].table)}
    names = {(str(table.schema).lower(), table.name.lower()): parent for parent, table in tables.items()}
    return names | {("", alias): parent for alias, parent in vertex.aliases.items()}


def _table(names: Mapping[tuple[str, str], str], offered: Mapping[str, Shape], schema: str, name: str) -> Shape:
    return offered.get(names.get((schema, name), ""), OPAQUE)


def _passed_on(vertex: Vertex, parents: list[Shape]) -> Shape:
    if vertex.mapping is None or not parents:
        return OPAQUE
    renames = {old.lower(): new for old, new in vertex.mapping.items()}
    names = vertex.chosen or dict.fromkeys(name for parent in parents for name, _ in parent.columns)
    columns = ((renames.get(name.lower(), name), NOTHING.union(*(p.origins(name) for p in parents))) for name in names)
    unknown = frozenset[str]().union(*(each for parent in parents for each in parent.others))
    return Shape(tuple(columns), (unknown,) if unknown and not vertex.chosen else ())


def _before_renaming(name: str, vertex: Vertex, shape: Shape) -> str:
    if name.lower() in shape.by_name:
        return name
    return next((old for old, new in (vertex.mapping or {}).items() if new.lower() == name.lower()), name)
