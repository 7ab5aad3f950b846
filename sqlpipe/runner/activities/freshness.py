"""The activity that checks how fresh sources and datasets are."""

from typing import Any

from sqlpipe.runner import freshness
from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Texts
from sqlpipe.spec.selection import Choice


class Freshness(Action):
    """Checks how old sources and datasets are. The output has, by name, its `status`, `max_loaded_at` and `age`."""

    shorthand, outputs = "select", None

    select: Texts = ()
    """Selectors of sources, or names of datasets: by default, all that have a `freshness`."""
    exclude: Texts = ()
    """Those to leave out."""

    def run(self, context: Context) -> dict[str, Any]:
        choice = Choice(select=self.select, exclude=self.exclude)
        return freshness.run(context.workspace.catalog.freshness(choice, context.names["params"]), context)
