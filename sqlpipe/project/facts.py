"""Nodes as dbt's templates and its manifest have them: `model`, and the members of `graph`."""

import hashlib
import posixpath
from collections.abc import Mapping
from typing import Any

from sqlpipe.dbt.relations import Naming
from sqlpipe.spec.models import Node

_LONGEST_NAME = 63
_SECTIONS = ("nodes", "sources", "exposures", "metrics", "groups", "semantic_models", "saved_queries")
EMPTY_GRAPH: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
_DEFAULTS: dict[str, Any] = {"tags": [], "meta": {}, "schema": None, "alias": None, "database": None, "group": None}
_STORED: dict[str, Any] = {
    "on_schema_change": "ignore",
    "persist_docs": {},
    "quoting": {},
    "column_types": {},
    "unique_key": None,
    "contract": {"enforced": False},
}
_TESTS = {"materialized": "test", "severity": "ERROR", "fail_calc": "count(*)", "warn_if": "!= 0", "error_if": "!= 0"}


def config_of(node: Node) -> dict[str, Any]:
    own = _TESTS if node.is_test else _STORED | {"materialized": node.materialized or "view"}
    fixed = {"enabled": True, "materialized": "seed"} if node.kind == "seed" else {"enabled": True}
    return {**_DEFAULTS, **own, **node.config, **fixed}


def unique_id(node: Node) -> str:
    names = [node.kind, node.package, *node.fqn[1 + len(node.folders) :]]
    if node.unit:
        names.insert(2, node.folders[-1])
    if node.test_name:
        # Two tests may have one name, so dbt adds a hash of what each is called with.
        text = node.short_name + repr(_as_texts(_test_metadata(node)))
        names.append(_md5(text)[-10:])
    return ".".join(names)


def alias_of(node: Node) -> str:
    """dbt cuts a generic test's name to fit a table's."""
    name = node.short_name
    if node.test_name and len(name) > _LONGEST_NAME:
        name = f"{name[:30]}_{_md5(name)}"
    return str(node.config.get("alias") or name)


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def _as_texts(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _as_texts(tree[key]) for key in sorted(tree)}
    return list(map(_as_texts, tree)) if isinstance(tree, list) else str(tree)


def _test_metadata(test: Node) -> dict[str, Any]:
    package, _, name = test.test_name.rpartition(".")
    call = f"ref('{test.tested}')"
    if test.tested.startswith("source:"):
        call = f"source{tuple(test.tested.removeprefix('source:').split('.', 1))}"
    arguments = {**test.test_arguments, "model": f"{{{{ get_where_subquery({call}) }}}}"}
    return {"name": name, "kwargs": arguments, "namespace": package or None}


def of(node: Node, nodes: Mapping[str, Node], naming: Naming) -> dict[str, Any]:
    config, table = config_of(node), node.table or node.judging.store
    parents = [nodes[name] for name in node.parents if name in nodes]
    file = node.place.file.removeprefix(node.prefix)
    found = {
        "unique_id": unique_id(node),
        "name": node.fqn[-1] if node.kind == "source" else node.short_name,
        "resource_type": node.kind,
        "package_name": node.package,
        "fqn": list(node.fqn),
        "path": posixpath.join(*node.folders, posixpath.basename(file)),
        "original_file_path": file,
        "patch_path": f"{node.package}://{node.described_in.removeprefix(node.prefix)}" if node.described_in else None,
        "database": (table and table.database) or naming.database,
        "schema": table.schema if table else naming.schema + "_dbt_test__audit" * (node.kind == "test"),
        "identifier" if node.kind == "source" else "alias": table.name if table else alias_of(node),
        "relation_name": table and str(naming.relation(table)),
        "description": node.description,
        "config": config,
        "tags": list(node.tags or config["tags"]),
        "meta": config["meta"],
        "group": config["group"],
        "columns": {},
        "contract": {"enforced": bool(node.contract)},
        "raw_code": node.code.strip(),
        "language": "sql",
        "depends_on": {
            "nodes": [unique_id(parent) for parent in parents],
            "macros": [f"macro.{package}.{name}" for package, name in node.macros],
        },
        "refs": [
            {"name": each.short_name, "package": None, "version": None} for each in parents if each.kind != "source"
        ],
        "sources": [list(each.fqn[-2:]) for each in parents if each.kind == "source"],
    }
    return found | _of_kind(node, nodes) | node.properties()


def _of_kind(node: Node, nodes: Mapping[str, Node]) -> dict[str, Any]:
    if node.kind == "source":
        return {"source_name": node.fqn[-2]}
    if node.kind == "exposure":
        return {key: node.config.get(key) for key in ("type", "label", "maturity", "url", "owner")}
    if node.kind == "model":
        versions = (each for each in nodes.values() if each.stem == node.stem) if node.version else ()
        latest = next((each.version for each in versions if each.version_status == "latest"), "")
        numbers = {"version": node.version, "latest_version": latest}
        own = {key: int(text) if text.isdigit() else text or None for key, text in numbers.items()}
        return {
            **own,
            "access": node.config.get("access", "protected"),
            "deprecation_date": None,
            "constraints": [],
            "time_spine": None,
        }
    if not node.test_name:
        return {}
    column, tested = node.test_arguments.get("column_name"), nodes.get(node.tested)
    return {
        "test_metadata": _test_metadata(node),
        "column_name": column if isinstance(column, str) else None,
        "attached_node": unique_id(tested) if tested and tested.kind != "source" else None,
    }


def graph(nodes: Mapping[str, Node], naming: Naming) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
    for node in nodes.values():
        if node.kind != "unit_test":
            section = f"{node.kind}s" if node.kind in ("source", "exposure") else "nodes"
            found[section][unique_id(node)] = of(node, nodes, naming)
    return found
