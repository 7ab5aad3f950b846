"""Finds the nodes of a graph that a selection means."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from sqlpipe.spec import selection
from sqlpipe.spec.errors import Problems, SqlpipeError, nearest, unknown
from sqlpipe.spec.graph import Graph, reach
from sqlpipe.spec.matching import is_of_type, matcher
from sqlpipe.spec.models import Node
from sqlpipe.spec.selection import Choice, Combined, Indirect, Selector, Term

_OPERATIONS: dict[str, Callable[[set[str], set[str]], set[str]]] = {
    "union": set.union,
    "intersection": set.intersection,
    "difference": set.difference,
}


class Chosen(NamedTuple):
    nodes: list[Node]
    """In build order."""
    unmatched: list[str]
    """Terms that matched nothing, which a dbt project may have."""


class _Found(NamedTuple):
    names: set[str]
    waiting: set[str]
    """Tests that join them if the other nodes that they read do."""


def choose(graph: Graph, choice: Choice) -> Chosen:
    search = _Search(graph)
    if choice.selector and (choice.select or choice.exclude):
        raise SqlpipeError("--selector cannot go with --select or --exclude", hint="Write selector:NAME as a term.")
    named = choice.selector
    if not (named or choice.select or choice.exclude):
        named = next((name for name, each in graph.selectors().items() if each.is_default), None)
    names = set(graph.nodes)
    if named or choice.select:
        wanted = search.named(named) if named else selection.parse(choice.select)
        names = search.find(wanted, choice.indirect_selection).names
    # In dbt a name is the one thing that is never left to match nothing on purpose.
    strict = [term for term in search.unmatched if not (graph.is_dbt and names and (named or term.method != "fqn"))]
    before = len(search.unmatched)
    names -= search.find(selection.parse(choice.exclude), choice.indirect_selection).names
    for term in strict + ([] if graph.is_dbt else search.unmatched[before:]):
        tags = {tag for node in graph.nodes.values() for tag in node.tags}
        hint = nearest(term.value, tags if term.method == "tag" else graph.nodes)
        search.problems.add(f"the selector '{term.text}' matches nothing", term.place, hint)
    search.problems.refuse()
    nodes = [node for name, node in graph.nodes.items() if name in names and _is_wanted(node, choice)]
    return Chosen(nodes, [term.text for term in search.unmatched])


def _is_wanted(node: Node, choice: Choice) -> bool:
    def is_among(types: tuple[str, ...]) -> bool:
        wholes = {"all": True, "default": node.kind != "analysis"}
        return any(wholes[each] if each in wholes else is_of_type(node, each) for each in " ".join(types).split())

    is_included = not choice.resource_types or is_among(choice.resource_types)
    return is_included and not is_among(choice.exclude_resource_types)


class _Search:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.problems = graph, Problems()
        self.unmatched: list[Term] = []
        self._entered: list[str] = []

    def named(self, name: str) -> Selector:
        if name not in (selectors := self.graph.selectors()):
            raise unknown("selector", name, selectors)
        return selectors[name].definition

    def find(self, wanted: Selector, indirect: Indirect) -> _Found:
        if isinstance(wanted, Combined):
            return self._combine(wanted, indirect)
        with self.problems.gather(wanted.place):
            return self._term(wanted, wanted.indirect or indirect)
        return _Found(set(), set())

    def _combine(self, wanted: Combined, indirect: Indirect) -> _Found:
        parts = [self.find(part, indirect) for part in wanted.parts] or [_Found(set(), set())]
        operation = _OPERATIONS[wanted.operation]
        names = set(reduce(operation, (part.names for part in parts)))
        waiting = reduce(operation, (part.names | part.waiting for part in parts)) - names
        if indirect in ("cautious", "buildable"):
            names |= self._complete(waiting, names, indirect)
        return _Found(names, waiting - names)

    def _complete(self, tests: set[str], names: set[str], indirect: Indirect) -> set[str]:
        """The tests that read nothing but these nodes, or under `buildable` what is above them."""
        graph = self.graph
        if indirect == "buildable":
            names = reach(graph.parents, names) | {name for name, node in graph.nodes.items() if node.kind == "source"}
        return {test for test in tests if names.issuperset(graph.parents[test])}

    def _term(self, term: Term, indirect: Indirect) -> _Found:
        graph, matched = self.graph, self._matched(term, indirect)
        if term.method == "selector" and (term.up, term.down, term.parents_of_children) == (0, 0, False):
            return _Found(matched, set())
        names = reach(graph.parents, matched, term.up) | reach(graph.children, matched, term.down)
        if term.parents_of_children:
            names |= reach(graph.parents, reach(graph.children, matched))
        below = (child for name in names for child in graph.children[name])
        tests = {child for child in below if graph.nodes[child].is_test and indirect != "empty"}
        brought = tests if indirect == "eager" else self._complete(tests, names, indirect)
        return _Found(names | brought, tests - brought)

    def _matched(self, term: Term, indirect: Indirect) -> set[str]:
        if term.method == "selector":
            if term.value in self._entered:
                raise SqlpipeError(f"these selectors form a cycle: {' -> '.join((*self._entered, term.value))}")
            self._entered.append(term.value)
            try:
                return self.find(self.named(term.value), indirect).names
            finally:
                self._entered.pop()
        matches = matcher(term.method)
        value = self.graph.project if (term.method, term.value) == ("package", "this") else term.value
        names = {name for name, node in self.graph.nodes.items() if matches(node, value)}
        if not names:
            self.unmatched.append(term)
        return names
