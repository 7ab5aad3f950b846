"""A project's nodes, as dbt's manifest.json has them."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from sqlpipe.project import facts, yaml
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.spec.errors import Problems
from sqlpipe.spec.models import Node
from sqlpipe.sql.jinja import NamedMacro

Entry = dict[str, Any]
_SECTIONS = ["nodes", "sources", "exposures", "unit_tests", "macros", "docs", "metrics", "groups", "selectors"]
_SECTIONS += ["disabled", "saved_queries", "semantic_models"]
_NAMES = ("unique_id", "name", "resource_type", "package_name", "fqn", "path", "original_file_path", "description")
_OF_TABLES = (*_NAMES, "database", "schema", "relation_name", "config", "tags", "meta")
_SOURCE = ("identifier", "source_name", "source_description", "source_meta", "loader", "loaded_at_field", "freshness")
_EXPOSURE = ("type", "label", "maturity", "url", "owner")
_KEPT = {
    "source": (*_OF_TABLES, *_SOURCE, "columns"),
    "seed": (*_OF_TABLES, "alias", "columns", "group", "patch_path"),
    "exposure": (*_NAMES, *_EXPOSURE, "tags", "meta", "refs", "sources", "depends_on"),
    "unit_test": (*_NAMES, "schema", "depends_on"),
}


class Manifest:
    def __init__(self, catalog: ProjectCatalog, compiled: Mapping[str, str]) -> None:
        self._catalog, self._graph, self._compiled = catalog, catalog.graph(), compiled
        self._home = catalog.homes[0]
        self.entries = {name: self._entry(node) for name, node in self._graph.nodes.items()}

    def sections(self) -> dict[str, Any]:
        found: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
        groups = defaultdict(list)
        for entry in self.entries.values():
            section = f"{entry['resource_type']}s"
            found[section if section in found else "nodes"][entry["unique_id"]] = entry
            groups[entry.get("group")].append(entry["unique_id"])
        for macros in self._home.macros.packages.values():
            written = (_macro(each) for each in macros.values() if isinstance(each, NamedMacro))
            found["macros"] |= {entry["unique_id"]: entry for entry in written}
        ids = {name: entry["unique_id"] for name, entry in self.entries.items()}
        for section, edges in (("parent_map", self._graph.parents), ("child_map", self._graph.children)):
            found[section] = {ids[name]: sorted(ids[each] for each in others) for name, others in edges.items()}
        return found | {"group_map": {name: members for name, members in groups.items() if name}}

    def _entry(self, node: Node) -> Entry:
        entry = facts.of(node, self._graph.nodes, self._home.naming)
        entry = {key: entry[key] for key in _KEPT.get(node.kind, entry)}
        if node.unit:
            return entry | dict(node.unit.written) | {"config": {"tags": list(node.tags)}}
        if node.kind == "exposure":
            return entry | {"config": {"enabled": True, "tags": entry["tags"], "meta": entry["meta"]}}
        if node.kind == "source":
            return entry
        entry |= {"config": _config(entry["config"], node), "checksum": self._checksum(node)}
        if node.kind == "seed":
            return entry | {"raw_code": "", "depends_on": {"macros": []}}
        if node.name in self._compiled:
            entry |= {"compiled": True, "compiled_code": self._compiled[node.name]}
        return entry

    def _checksum(self, node: Node) -> dict[str, str]:
        text = node.code if not node.test_name else ""
        if node.kind == "seed":
            with Problems().gather():
                if (file := self._catalog.folder / node.place.file).stat().st_size <= 1 << 20:
                    text = yaml.read_text(file, node.place.file)
        digest = hashlib.sha256(text.strip().encode()).hexdigest()
        return {"name": "sha256", "checksum": digest} if text else {"name": "none", "checksum": ""}


def _config(config: Entry, node: Node) -> Entry:
    """With the keys and types that dbt gives it, whichever way it was written."""
    config = config | {"tags": list(node.tags)}
    for key in ("pre-hook", "post-hook") if not node.is_test else ():
        hooks = config.pop(key, ())
        config[key] = [hook if isinstance(hook, dict) else {"sql": hook, "transaction": True} for hook in hooks]
    return config


def _macro(macro: NamedMacro) -> Entry:
    file = macro.place.file
    names = {"name": macro.name, "package_name": macro.package, "unique_id": f"macro.{macro.package}.{macro.name}"}
    return names | {"resource_type": "macro", "path": file, "original_file_path": file, "macro_sql": macro.source}
