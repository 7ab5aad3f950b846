"""ExecuteDataFlow and ExecuteWranglingDataflow."""

from collections.abc import Mapping
from typing import Annotated, Any

from sqlpipe.adf.dataflow import activity
from sqlpipe.adf.dataflow.parameters import as_adf_passes
from sqlpipe.adf.stores import Store
from sqlpipe.runner.context import Context
from sqlpipe.spec.expressions import Leaf


class Dataflow(activity.Dataflow):
    datasets: Annotated[Mapping[str, Store], Leaf.DATASETS] = {}  # type: ignore[assignment]
    first_row_only: bool = False
    """Cut a cache sink's output to its first row."""
    count_sources: bool = False
    """Gives each source's `rowsRead`, for which its rows are kept before they are used."""

    def passed(self) -> Mapping[str, Any]:
        return {name: as_adf_passes(value) for name, value in self.parameters.items()}

    def run(self, context: Context) -> dict[str, Any]:
        written = self.write(context, counts_sources=self.count_sources)
        metrics = {
            name: {
                "rowsWritten": each.count,
                "sources": {key: {"rowsRead": rows} for key, rows in each.sources.items()},
            }
            for name, each in written.items()
        }
        kept = {
            name: each.rows[: 1 if self.first_row_only else None]
            for name, each in written.items()
            if each.rows is not None
        }
        output = {name: {"value": rows, "count": len(rows)} for name, rows in kept.items()}
        return {"runStatus": {"metrics": metrics, "output": output, "computeAcquisitionDuration": 0}}
