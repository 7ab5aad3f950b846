"""Which nodes a command runs, and what each waits for."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlpipe.runner.empty import emptied
from sqlpipe.spec.choosing import choose
from sqlpipe.spec.errors import Problems
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.graph import Graph, reach
from sqlpipe.spec.models import Node
from sqlpipe.spec.pipelines import CONDITIONS
from sqlpipe.spec.runs import Status
from sqlpipe.spec.selection import BuildOptions

KINDS: dict[str, tuple[str, ...]] = {
    "run": ("model",),
    "seed": ("seed",),
    "snapshot": ("snapshot",),
    "test": ("test", "unit_test"),
}
KINDS["build"] = tuple(kind for kinds in KINDS.values() for kind in kinds)
KINDS["compile"] = ("model", "seed", "snapshot", "test", "analysis")
_NOT_FAILED = CONDITIONS["succeeded"] | CONDITIONS["skipped"]
NeedsByName = dict[str, dict[str, frozenset[Status] | None]]


class Plan:
    def __init__(
        self, graph: Graph, command: str, select: Sequence[str] = (), exclude: Sequence[str] = (), **options: Any
    ) -> None:
        self.options = BuildOptions.parse({"select": select, "exclude": exclude, **options})
        self.graph, self.command, self.full_refresh = graph, command, self.options.full_refresh
        selected, self.unmatched = choose(graph, self.options)
        self.keep([node for node in selected if node.kind in KINDS[command] and node.materialized != "ephemeral"])
        if self.options.empty:
            self.keep([emptied(node, graph) for node in self.nodes])
        self.rendered: dict[str, SqlText] = {}
        """The SQL that each node was built from, once it has been."""

    def keep(self, chosen: list[Node]) -> None:
        self.nodes = chosen
        self.own_tests: defaultdict[str, list[Node]] = defaultdict(list)
        names = {node.name for node in self.nodes}
        for node in self.nodes:
            # Failures that are stored in a model's transaction would be undone with it.
            is_plain = node.kind == "test" and not (node.datasets or node.judging.store)
            if is_plain and len(node.parents) == 1 and node.parents[0] in names:
                self.own_tests[node.parents[0]].append(node)

    def refuse_missing_vars(self) -> None:
        """And what is not supported. For either, a node of a dbt project fails by itself when it is reached."""
        if self.graph.is_dbt:
            return
        problems = Problems(node.refusal for node in self.nodes if node.refusal)
        inlined = self.graph.parents_stored_as("ephemeral")
        for name in sorted(reach(inlined, (node.name for node in self.nodes))):
            for var, place in self.graph.nodes[name].missing_vars.items():
                problems.add(
                    f"the var '{var}' has no value", place, f"Pass --vars '{{{var}: VALUE}}', or give var() a default."
                )
        problems.refuse()

    def needs(self) -> NeedsByName:
        chosen = {node.name for node in self.nodes}
        # A node waits for the nearest chosen ones above it, through any that are not.
        above: dict[str, set[str]] = {}
        # A source is often a seed's table, which dbt's order of work happens to load first.
        seeds = {
            each.table.label.lower(): each.name
            for each in self.nodes
            if each.kind == "seed" and each.table and not each.parents
        }
        for name, node in self.graph.nodes.items():
            above[name] = set().union(*({parent} if parent in chosen else above[parent] for parent in node.parents))
            if node.kind == "source" and node.table and (seed := seeds.get(node.table.label.lower())):
                above[name].add(seed)
        needs: NeedsByName = {node.name: dict.fromkeys(above[node.name]) for node in self.nodes}
        for unit in (node for node in self.nodes if node.unit and node.parents[0] in chosen):
            # A unit test runs before its model, which it holds back if it fails.
            needs[unit.name] = dict.fromkeys(above[unit.parents[0]])
            needs[unit.parents[0]][unit.name] = None
        own = {test.name: model for model, tests in self.own_tests.items() for test in tests}
        for test in (node for node in self.nodes if node.kind == "test"):
            if test.name in own:
                needs[test.name] = {own[test.name]: CONDITIONS["completed"]}
            elif self.command == "build" and (followers := self._followers(test, chosen)):
                for follower in followers - reach(needs, [test.name]):
                    needs[follower][test.name] = _NOT_FAILED
        return needs

    def _followers(self, test: Node, chosen: set[str]) -> set[str]:
        """The nearest chosen models below those that the test reads."""
        found, waiting = set[str](), list(test.parents)
        for name in waiting:
            below = {child for child in self.graph.children[name] if not self.graph.nodes[child].is_test} - found
            found |= below
            waiting += below - chosen
        return (found & chosen).difference(test.parents)
