"""Nodes as dbt's templates see them: `model`, and the members of `graph`."""

import posixpath
from collections.abc import Mapping
from typing import Any

from sqlpipe.dbt.relations import Naming
from sqlpipe.spec.models import Node

_SECTIONS = ("nodes", "sources", "exposures", "metrics", "groups", "semantic_models", "saved_queries")
EMPTY_GRAPH: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
_DEFAULTS = {"enabled": True, "tags": [], "meta": {}, "schema": None, "alias": None, "database": None}
_STORED: dict[str, Any] = {
    "on_schema_change": "ignore",
    "persist_docs": {},
    "quoting": {},
    "column_types": {},
    "unique_key": None,
}
_TESTS = {"materialized": "test", "severity": "ERROR", "fail_calc": "count(*)", "warn_if": "!= 0", "error_if": "!= 0"}


def config_of(node: Node) -> dict[str, Any]:
    own = _TESTS if node.is_test else _STORED | {"materialized": node.materialized or "view"}
    return _DEFAULTS | own | dict(node.config) | ({"materialized": "seed"} if node.kind == "seed" else {})


def unique_id(node: Node) -> str:
    name = ".".join(node.fqn[1 + len(node.folders) :])
    return f"{node.kind}.{node.package}.{name}"


def of(node: Node, nodes: Mapping[str, Node], naming: Naming) -> dict[str, Any]:
    config, table = config_of(node), node.table
    parents = [nodes[name] for name in node.parents if name in nodes]
    path = posixpath.join(*node.folders, posixpath.basename(node.place.file))
    found = {
        "unique_id": unique_id(node),
        "name": node.fqn[-1] if node.kind == "source" else node.short_name,
        "resource_type": node.kind,
        "package_name": node.package,
        "fqn": list(node.fqn),
        "path": path,
        "original_file_path": node.place.file,
        "database": (table and table.database) or naming.database,
        "schema": table and table.schema,
        "alias": table.name if table else node.short_name,
        "identifier": table.name if table else node.short_name,
        "relation_name": table and str(naming.relation(table)),
        "description": node.description,
        "config": config,
        "tags": list(node.tags or config["tags"]),
        "meta": config["meta"],
        "columns": {},
        "raw_code": node.code,
        "language": "sql",
        "version": node.version or None,
        "depends_on": {"nodes": [unique_id(parent) for parent in parents], "macros": []},
        "refs": [
            {"name": each.short_name, "package": None, "version": None} for each in parents if each.kind != "source"
        ],
        "sources": [list(each.fqn[-2:]) for each in parents if each.kind == "source"],
    }
    return found | ({"source_name": node.fqn[-2]} if node.kind == "source" else {})


def graph(nodes: Mapping[str, Node], naming: Naming) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
    for node in nodes.values():
        if node.kind != "unit_test":
            section = f"{node.kind}s" if node.kind in ("source", "exposure") else "nodes"
            found[section][unique_id(node)] = of(node, nodes, naming)
    return found
