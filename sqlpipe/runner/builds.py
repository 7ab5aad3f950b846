"""Runs a selection of models, seeds and tests as steps."""

from dataclasses import asdict
from functools import partial
from typing import Any

from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Session
from sqlpipe.load.views import keep_view
from sqlpipe.runner import hooks, nodes
from sqlpipe.runner.changes.watch import Watch
from sqlpipe.runner.context import Context
from sqlpipe.runner.plans import Plan
from sqlpipe.runner.steps import Outcome, Skip, Step, raise_for_failure, run_steps
from sqlpipe.runner.verdicts import Verdict, judge
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.hooks import Operation
from sqlpipe.spec.models import Node
from sqlpipe.spec.runs import Status
from sqlpipe.spec.tables import Table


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
        run = {"test": self._test, "unit_test": self._unit_test}.get(node.kind, self._model)
        try:
            with context.reader() as reader, self._watch.building(node, context.result):
                output = run(node, context, reader)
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
    if target.dialect != "duckdb":
        return
    taken = {node.table.name.lower() for node in graph.nodes.values() if node.table and node.kind != "source"}
    for name, dataset in context.workspace.catalog.fixed_datasets().items():
        if dataset.path and name.lower() not in taken:
            try:
                with context.reader() as reader:
                    keep_view(reader, reader.session(target), Table(name, target.schema), dataset)
            except SqlpipeError as error:
                context.control.check()
                context.control.notice(f"no view was made for the dataset {name}: {error}")
