"""Looking inside a data flow."""

from dataclasses import replace
from typing import TYPE_CHECKING

from sqlpipe.api.base import Base, Values
from sqlpipe.project import dataflows
from sqlpipe.runner import preview
from sqlpipe.runner.runs import in_background
from sqlpipe.spec.errors import refusing

if TYPE_CHECKING:
    import pyarrow as pa


class Previewing(Base):
    def preview(
        self,
        dataflow: str,
        step: str | None = None,
        parameters: Values = None,
        *,
        limit: int = 100,
        vars: Values = None,
    ) -> "pa.Table":
        """The first rows that leave a step of a data flow; with no step, a list of its steps. No sink is written.

        `parameters` are those of the pipeline that runs the flow, or the flow's own.
        """
        with self._call(vars or {}) as call:
            with refusing():
                flow = dataflows.find(call.catalog, dataflow, parameters or {}, self.secrets)
                if step is None:
                    return flow.steps()
                flow.program.find(step)
            context = preview.context_of(call.workspace)
            context = replace(context, run=replace(context.run, now=self.now))
            return self._masked(in_background(lambda: flow.preview(context, step, limit), context.control))

    def _masked(self, table: "pa.Table") -> "pa.Table":
        """A column that shows a secret becomes text, if it is not."""
        import pyarrow as pa

        for at, name in enumerate(table.column_names):
            if self.secrets.occur_in(values := table.column(at).to_pylist()):
                texts = [None if each is None else str(each) for each in self.secrets.mask_all(values)]
                table = table.set_column(at, name, pa.array(texts, pa.string()))
        return table
