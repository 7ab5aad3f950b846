"""Looking at the project without running it."""

from typing import TYPE_CHECKING, Any

from sqlpipe.api.base import Base, Selectors, Values, listed
from sqlpipe.runner import preview
from sqlpipe.runner.plans import Plan
from sqlpipe.spec.errors import refusing
from sqlpipe.spec.selection import Choice

if TYPE_CHECKING:
    from sqlpipe.project.inspection import Findings, Probe, Resource


class Inspecting(Base):
    def compile(
        self,
        pipeline: str | None = None,
        parameters: Values = None,
        *,
        select: Selectors = None,
        exclude: Selectors = None,
        inline: str | None = None,
        to: str | None = None,
        vars: Values = None,
        **options: Any,
    ) -> list[tuple[str, str]]:
        """The name and SQL of each statement of a pipeline, of inline SQL, or of the models. It changes nothing.

        They are in the target's dialect, or in the dialect `to`.
        """
        from sqlpipe.project import inspection

        with self._call(vars or {}, read_only=True) as call, refusing(), call.reader() as reader:
            context = preview.context_of(call.workspace)
            if to:
                call.catalog.leave_out_database()
            writer = preview.writer_for(reader, context, to)
            if inline is not None:
                statements = writer.inline(call.catalog.sql(inline, "inline").evaluate({}))
            elif pipeline:
                call.preflight.pipeline(pipeline)
                call.preflight.refuse()
                chosen = call.catalog.pipeline(pipeline)
                statements = preview.pipeline_statements(chosen, parameters or {}, context, writer.activity)
            else:
                graph = inspection.guessed_graph(call.catalog)
                plan = Plan(graph, "compile", listed(select), listed(exclude), **options)
                call.preflight.refuse()
                statements = writer.plan(plan)
            found = [(name, self.secrets.mask(sql)) for name, sql in statements]
            (writer.refusals if pipeline else writer.problems).refuse()
            return found

    def check(self, *, connect: bool = False, vars: Values = None) -> "Findings":
        """Validates the whole project offline; with `connect`, its columns and types too."""
        from sqlpipe.project import inspection

        with self._call(vars or {}, read_only=True) as call:
            return inspection.check(call.catalog, call.workspace, connect=connect)

    def eval(self, expression: str, context: Values = None, *, dataflow: bool = False) -> Any:
        """The value of an ADF expression. `context` holds its `parameters`, `variables`, `activities` and so on."""
        if dataflow:
            from sqlpipe.adf.dataflow.expressions.alone import evaluate_alone
        else:
            from sqlpipe.adf.expressions.context import evaluate_alone

        with self._masking():
            return evaluate_alone(expression, context or {}, self.now)

    def ls(
        self, select: Selectors = None, exclude: Selectors = None, *, vars: Values = None, **options: Any
    ) -> list["Resource"]:
        """The selected nodes; with no selection, the datasets, pipelines and triggers too."""
        from sqlpipe.project import inspection

        with self._call(vars or {}) as call, refusing():
            choice = Choice.parse({"select": listed(select), "exclude": listed(exclude), **options})
            found = inspection.resources(call.catalog, choice)
            if choice.select or choice.selector or choice.resource_types:
                return found
            from sqlpipe.project import timetable

            return found + timetable.resources(call.catalog, call.workspace, self._time())

    def debug(self) -> list["Probe"]:
        """Tries each connection of the target."""
        from sqlpipe.project import inspection

        with self._call({}, read_only=True) as call:
            return inspection.probes(call.workspace.connections)
