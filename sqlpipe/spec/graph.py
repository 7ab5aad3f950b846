"""The graph of a project's nodes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.hooks import Operation
from sqlpipe.spec.models import Node
from sqlpipe.spec.selection import NamedSelector

T = TypeVar("T")


def parents_first(starts: Iterable[T], parents_of: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """These and their ancestors, each once and otherwise in the order given. A cycle is no error."""
    seen: set[T] = set()
    waiting = [(each, False) for each in starts][::-1]
    while waiting:
        each, is_ready = waiting.pop()
        if is_ready:
            yield each
        elif each not in seen:
            seen.add(each)
            waiting += [(each, True), *[(parent, False) for parent in parents_of(each)][::-1]]


def reach(edges: Mapping[str, Iterable[str]], start: Iterable[str], depth: int | None = None) -> set[str]:
    """`start`, and all that lies at most `depth` edges from it."""
    found = frontier = set(start)
    while frontier and depth != 0:
        frontier = {neighbour for name in frontier for neighbour in edges[name]} - found
        found |= frontier
        depth = None if depth is None else depth - 1
    return found


class Graph:
    def __init__(
        self,
        nodes: Iterable[Node],
        project: str,
        refs: Mapping[str, Mapping[str, Place]],
        selectors: Callable[[], Mapping[str, NamedSelector]] = dict,
        *,
        is_dbt: bool = False,
    ) -> None:
        """`refs` says where each node names each of its parents."""
        unordered = {node.name: node for node in nodes}
        self.project, self.selectors, self.is_dbt = project, selectors, is_dbt
        self.notices: list[str] = []
        self.operations: list[Operation] = []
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

    def parents_stored_as(self, *materializations: str) -> dict[str, list[str]]:
        """The edges up to such parents alone."""
        return {
            name: [parent for parent in parents if self.nodes[parent].materialized in materializations]
            for name, parents in self.parents.items()
        }

    def stored_parents(self, node: Node) -> list[Node]:
        """Its parents, with an ephemeral one's own in its place."""
        line = list(node.parents)
        for parent in (self.nodes[name] for name in line):
            line += (name for name in parent.parents if name not in line) if parent.table is None else ()
        return [self.nodes[name] for name in line if self.nodes[name].table]
