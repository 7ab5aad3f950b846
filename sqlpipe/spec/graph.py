"""The graph of a project's nodes, and selection from it."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

from sqlpipe.spec.errors import Place, Problems, SqlpipeError, nearest, unknown, unsupported
from sqlpipe.spec.models import Node

_TERM = re.compile(r"(?P<up>\d*\+)?(?:(?P<method>[a-z_.]+):)?(?P<value>.+?)(?P<down>\+\d*)?")


def reach(edges: Mapping[str, Iterable[str]], start: Iterable[str], depth: int | None = None) -> set[str]:
    """`start`, and all that lies at most `depth` edges from it."""
    found = frontier = set(start)
    while frontier and depth != 0:
        frontier = {neighbour for name in frontier for neighbour in edges[name]} - found
        found |= frontier
        depth = None if depth is None else depth - 1
    return found


class Graph:
    def __init__(self, nodes: Iterable[Node], project: str, refs: Mapping[str, Mapping[str, Place]]) -> None:
        """`refs` says where each node names each of its parents."""
        unordered = {node.name: node for node in nodes}
        self.project = project
        self.parents = {name: node.parents for name, node in unordered.items()}
        try:
            self.nodes = {name: unordered[name] for name in TopologicalSorter(self.parents).static_order()}
        except CycleError as error:
            cycle = error.args[1][::-1]
            message = f"these models form a cycle: {' -> '.join(cycle)}"
            raise SqlpipeError(message, refs[cycle[0]][cycle[1]], "Remove one of those refs.") from None
        self.children: dict[str, list[str]] = {name: [] for name in self.nodes}
        for name, node in self.nodes.items():
            for parent in node.parents:
                self.children[parent].append(name)

    def select(self, select: Iterable[str] = (), exclude: Iterable[str] = ()) -> list[Node]:
        """Nodes in build order. Spaces unite terms and commas intersect them; a node brings its tests."""
        problems = Problems()
        chosen = self._union(select, problems) if select else set(self.nodes)
        chosen -= self._union(exclude, problems)
        problems.refuse()
        return [node for name, node in self.nodes.items() if name in chosen]

    def _union(self, selectors: Iterable[str], problems: Problems) -> set[str]:
        names: set[str] = set()
        for selector in " ".join(selectors).split():
            with problems.gather():
                names |= set.intersection(*map(self._term, selector.split(",")))
        return names

    def _term(self, text: str) -> set[str]:
        term = _TERM.fullmatch(text)
        if term is None or text.startswith("@"):
            raise unsupported(f"the selector '{text}'")
        named = {name for name, node in self.nodes.items() if self._matches(node, term["method"], term["value"])}
        if not named:
            tags = {tag for node in self.nodes.values() for tag in node.tags}
            hint = nearest(term["value"], tags if term["method"] == "tag" else self.nodes)
            raise SqlpipeError(f"the selector '{text}' matches nothing", hint=hint)
        found = set(named)
        for edges, operator in ((self.parents, term["up"]), (self.children, term["down"])):
            if operator:
                found |= reach(edges, named, int(digits) if (digits := operator.strip("+")) else None)
        return found | {child for name in found for child in self.children[name] if self.nodes[child].kind == "test"}

    def _matches(self, node: Node, method: str | None, value: str) -> bool:
        if method is None and ("/" in value or value.endswith((".sql", ".csv"))):
            method = "path" if "/" in value else "file"
        file = PurePosixPath(node.place.file)
        match method:
            case None:
                parts = (self.project, *file.parts[1:-1], node.name)
                spellings = (node.name, ".".join(parts), ".".join(parts[1:]))
                return node.kind != "source" and any(_within(name, value, ".") for name in spellings)
            case "tag":
                return any(fnmatchcase(tag, value) for tag in node.tags)
            case "path":
                return _within(str(file), str(PurePosixPath(value)), "/")
            case "file":
                return fnmatchcase(file.name, value)
            case "source":
                return node.kind == "source" and _within(node.name.removeprefix("source:"), value, ".")
            case "resource_type":
                return node.kind == value
            case "config.materialized":
                return node.materialized == value
        raise unknown(
            "selector method", method, ("tag", "path", "file", "source", "resource_type", "config.materialized")
        )


def _within(name: str, pattern: str, separator: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}{separator}*")
