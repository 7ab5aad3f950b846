"""A project's nodes, as dbt's manifest.json has them."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from sqlpipe.project import facts, yaml
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.properties import Described
from sqlpipe.project.sql_files import source_name
from sqlpipe.spec.errors import Problems
from sqlpipe.spec.models import Node
from sqlpipe.sql.jinja import NamedMacro

Entry = dict[str, Any]
_SECTIONS = ("nodes", "sources", "exposures", "unit_tests", "macros", "docs", "metrics", "groups", "selectors")
_SECTIONS += ("disabled", "saved_queries", "semantic_models")  # type: ignore[assignment]
_NAMES = ("unique_id", "name", "resource_type", "package_name", "fqn", "path", "original_file_path", "description")
_OF_TABLES = (*_NAMES, "database", "schema", "relation_name", "config", "tags", "meta")
_SQL = (*_OF_TABLES, "alias", "raw_code", "language", "refs", "sources", "depends_on")
_KEPT = {
    "source": (*_OF_TABLES, "identifier", "source_name"),
    "seed": (*_OF_TABLES, "alias"),
    "exposure": (*_NAMES, "tags", "meta", "refs", "sources", "depends_on"),
    "unit_test": (*_NAMES, "schema", "depends_on"),
}
_CONSTRAINT_KEYS = ("type", "name", "expression", "to", "to_columns", "columns")


class Manifest:
    def __init__(self, catalog: ProjectCatalog, compiled: Mapping[str, str]) -> None:
        self._catalog, self._graph, self._compiled = catalog, catalog.graph(), compiled
        self._properties, self._home = catalog.properties, catalog.homes[0]
        self._sources = {
            source_name(source.name, table.name): (source, Described(table, place / "tables" / index))
            for source, place in self._properties.sources
            for index, table in enumerate(source.tables)
        }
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
        known = facts.of(node, self._graph.nodes, self._home.naming)
        known["depends_on"]["macros"] = [f"macro.{package}.{name}" for package, name in node.macros]
        entry = {key: known[key] for key in _KEPT.get(node.kind, _SQL)}
        if node.unit:
            return entry | dict(node.unit.written) | {"config": {"tags": list(node.tags)}}
        if node.kind == "exposure":
            own = {key: node.config.get(key) for key in ("type", "label", "maturity", "url", "owner")}
            return entry | own | {"config": {"enabled": True, "tags": entry["tags"], "meta": entry["meta"]}}
        entry["config"] = _config(entry["config"], node)
        if node.kind == "source":
            source, described = self._sources[node.name]
            meta = source.meta | described.entry.meta | entry["meta"]
            entry |= {"source_description": self._properties.text(source.description, described.place), "loader": ""}
            return entry | self._described(described) | {"meta": meta, "source_meta": source.meta}
        return entry | self._of_node(node, entry)

    def _of_node(self, node: Node, entry: Entry) -> Entry:
        own: Entry = {"checksum": self._checksum(node), "columns": {}, "group": node.config.get("group")}
        own["patch_path"] = f"{node.package}://{node.described_in}" if node.described_in else None
        own["schema"] = entry["schema"] or self._catalog.target.schema
        if not node.is_test and (described := self._properties.described.get(node.name)):
            own |= self._described(described)
            if node.kind == "model":
                own["constraints"] = _constraints(described.entry.constraints)
        if node.kind == "seed":
            return own | {"raw_code": "", "depends_on": {"macros": []}}
        if node.name in self._compiled:
            own |= {"compiled": True, "compiled_code": self._compiled[node.name]}
        if node.kind == "model":
            own |= {"access": node.config.get("access", "protected"), "contract": {"enforced": bool(node.contract)}}
            own["version"] = int(node.version) if node.version.isdigit() else node.version or None
        if node.test_name:
            package, _, name = node.test_name.rpartition(".")
            own["test_metadata"] = {"name": name, "namespace": package or None, "kwargs": dict(node.test_arguments)}
            column, tested = node.test_arguments.get("column_name"), self._graph.nodes.get(node.tested)
            own["column_name"] = column if isinstance(column, str) else None
            own["attached_node"] = facts.unique_id(tested) if tested and tested.kind != "source" else None
        return own

    def _checksum(self, node: Node) -> dict[str, str]:
        text = node.code if not node.test_name else ""
        if node.kind == "seed":
            with Problems().gather():
                if (file := self._catalog.folder / node.place.file).stat().st_size <= 1 << 20:
                    text = yaml.read_text(file, node.place.file)
        digest = hashlib.sha256(text.strip().encode()).hexdigest()
        return {"name": "sha256", "checksum": digest} if text else {"name": "none", "checksum": ""}

    def _described(self, described: Described) -> Entry:
        texts = self._properties.texts(described)
        columns = {
            column.name: {
                "name": column.name,
                "description": texts.get(column.name, ""),
                "meta": column.meta | (column.config.get("meta") or {}),
                "data_type": column.data_type,
                "constraints": _constraints(column.constraints),
                "quote": column.quote or None,
                "tags": list(column.tags),
            }
            for column in described.entry.columns
        }
        return {"description": texts[""], "columns": columns}


def _constraints(written: list[Any]) -> list[Entry]:
    return [{key: each[key] for key in _CONSTRAINT_KEYS if key in each} for each in written if isinstance(each, dict)]


def _config(config: Entry, node: Node) -> Entry:
    """With the keys and types that dbt gives it, whichever way it was written."""
    config = config | {"enabled": True, "tags": list(node.tags)}
    if node.kind == "source":
        return {key: config[key] for key in ("enabled", "tags", "meta")}
    for key in ("pre-hook", "post-hook") if not node.is_test else ():
        given = [config.pop(spelling, None) for spelling in (key, key.replace("-", "_"))]
        hooks = (hook for each in given if each for hook in (each if isinstance(each, list) else [each]))
        config[key] = [hook if isinstance(hook, dict) else {"sql": hook, "transaction": True} for hook in hooks]
    return config


def _macro(macro: NamedMacro) -> Entry:
    file = macro.place.file
    names = {"name": macro.name, "package_name": macro.package, "unique_id": f"macro.{macro.package}.{macro.name}"}
    return names | {"resource_type": "macro", "path": file, "original_file_path": file, "macro_sql": macro.source}
