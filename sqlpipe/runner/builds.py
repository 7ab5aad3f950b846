"""Runs a selection of models, seeds and tests as steps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Session
from sqlpipe.load.views import keep_view
from sqlpipe.runner import hooks, nodes
from sqlpipe.runner.changes.watch import Watch
from sqlpipe.runner.context import Context
from sqlpipe.runner.empty import emptied
from sqlpipe.runner.steps import Outcome, Skip, Step, raise_for_failure, run_steps
from sqlpipe.runner.verdicts import Verdict, judge
from sqlpipe.spec.choosing import choose
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Problems, SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.graph import Graph, reach
from sqlpipe.spec.hooks import Operation
from sqlpipe.spec.models import Node
from sqlpipe.spec.pipelines import CONDITIONS
from sqlpipe.spec.runs import Status
from sqlpipe.spec.selection import BuildOptions
from sqlpipe.spec.tables import Table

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
    """The nodes that a command runs, and what each waits for."""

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
        inlined = {
            name: [p for p in node.parents if self.graph.nodes[p].materialized == "ephemeral"]
            for name, node in self.graph.nodes.items()
        }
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


class _Build:
    def __init__(self, plan: Plan, watch: Watch) -> None:
        self.plan, self._watch = plan, watch
        self._verdicts: dict[str, Verdict | SqlpipeError] = {}
        self._unpublished: set[str] = set()
        self._has_failed = False

    def work(self, node: Node, context: Context) -> dict[str, Any]:
        options = self.plan.options
        if options.fail_fast and self._has_failed and node.name not in self._verdicts:
            raise Skip
        try:
            with context.reader() as reader, self._watch.building(node, context.result):
                output = {"test": self._test, "unit_test": self._unit_test}.get(node.kind, self._model)(
                    node, context, reader
                )
            if options.warn_error and context.result.status is Status.WARNED:
                raise SqlpipeError(f"{context.result.error}, and --warn-error is set", node.place)
        except SqlpipeError:
            self._has_failed = True
            raise
        return output

    def _model(self, node: Node, context: Context, reader: Reader) -> dict[str, Any]:
        audit = partial(self._audit, node, reader) if node.name in self.plan.own_tests else None
        self._unpublished.add(node.name)
        counts = nodes.materialize(node, self.plan.graph, context, reader, audit, full_refresh=self.plan.full_refresh)
        self._unpublished.remove(node.name)
        context.result.rows = counts.rows_written if counts else None
        return asdict(counts) if counts else {}

    def _audit(self, node: Node, reader: Reader, session: Session, relation: str) -> None:
        failed = []
        for test in self.plan.own_tests[node.name]:
            try:
                verdict = self._verdicts[test.name] = judge(test, reader, session, relation)
            except SqlpipeError as error:
                reader.control.check()
                self._verdicts[test.name] = error
                raise SqlpipeError(
                    f"not published, because its test {test.name} could not run: {error}", node.place
                ) from error
            if verdict.status is Status.FAILED:
                failed.append(test.name)
        if failed:
            raise SqlpipeError(f"not published, because it fails {', '.join(failed)}", node.place)

    def _unit_test(self, test: Node, context: Context, reader: Reader) -> dict[str, Any]:
        from sqlpipe.runner.shapes import Shapes
        from sqlpipe.runner.unit_tests import Trial

        failures, examples = Trial(test, Shapes(reader, self.plan.graph), context.workspace.catalog).run()
        output = context.result.output = {"failures": failures}
        if failures:
            message = f"{failures:,} {'row differs' if failures == 1 else 'rows differ'} from what is expected"
            raise SqlpipeError(message, test.place, examples)
        return output

    def _test(self, test: Node, context: Context, reader: Reader) -> dict[str, Any]:
        verdict = self._verdicts.get(test.name)
        if verdict is None and self._unpublished.intersection(test.parents):
            raise Skip
        if isinstance(verdict, SqlpipeError):
            raise verdict
        verdict = verdict or judge(test, reader, reader.target)
        output = context.result.output = {"failures": verdict.failures}
        if verdict.status is Status.FAILED:
            raise SqlpipeError(verdict.message, test.place, verdict.examples)
        if verdict.status is Status.WARNED:
            context.result.status, context.result.error = Status.WARNED, verdict.message
        return output


def build(plan: Plan, context: Context) -> dict[str, Any]:
    """Returns a result for each node by name, or raises if any failed."""
    plan.refuse_missing_vars()
    for notice in plan.graph.notices:
        context.control.notice(notice)
    for term in plan.unmatched:
        context.control.notice(f"the selector '{term}' matches nothing")
    if not plan.nodes:
        context.control.notice("nothing is selected")
    outcomes: dict[str, Outcome] = {}
    _operations(plan.graph, outcomes, context, is_after=False)
    raise_for_failure(outcomes.values(), context)
    watch = Watch(plan.graph, plan.command, plan.options, plan.rendered, context)
    with watch.over(plan.nodes) as due:
        plan.keep(due)
        work, needs = _Build(plan, watch).work, plan.needs()
        steps = [
            Step(node.name, "test" if node.is_test else node.kind, node.place, needs[node.name], partial(work, node))
            for node in plan.nodes
        ]
        outcomes |= run_steps(steps, context.without_outputs(), context.workspace.threads)
    _operations(plan.graph, outcomes, context, is_after=True)
    results = {
        name: {"status": str(outcome.result.status), **_counts(outcome.result.output)}
        for name, outcome in outcomes.items()
    }
    context.result.output = results
    if plan.command == "build" and not context.control.reason:
        _keep_views(plan.graph, context)
    raise_for_failure(outcomes.values(), context)
    return results


def _operations(graph: Graph, outcomes: dict[str, Outcome], context: Context, *, is_after: bool) -> None:
    """Runs `on-run-start` or `on-run-end` in order, up to the first that fails."""
    results = {name: outcome.result for name, outcome in outcomes.items()}

    def work(operation: Operation, context: Context) -> None:
        with context.reader() as reader:
            hooks.run(operation.render(results), reader)

    steps: list[Step] = []
    for each in (each for each in graph.operations if each.is_after == is_after):
        needs = dict.fromkeys(step.name for step in steps[-1:])
        # What one of these sets up may not outlast its run, so a retry does it again.
        steps.append(Step(each.name, "operation", each.place, needs, partial(work, each), is_container=True))
    outcomes |= run_steps(steps, context.without_outputs(), 1)


def _counts(output: Any) -> dict[str, Any]:
    return output if isinstance(output, dict) else {}


def _keep_views(graph: Graph, context: Context) -> None:
    target = context.workspace.connections.database()
    taken = {node.table.name.lower() for node in graph.nodes.values() if node.table and node.kind != "source"}
    datasets: dict[str, Dataset] = (
        dict(context.workspace.catalog.fixed_datasets()) if target.dialect == "duckdb" else {}
    )
    for name, dataset in datasets.items():
        if dataset.path and name.lower() not in taken:
            try:
                with context.reader() as reader:
                    keep_view(reader, reader.session(target), Table(name, target.schema), dataset)
            except SqlpipeError as error:
                context.control.check()
                context.control.notice(f"no view was made for the dataset {name}: {error}")
