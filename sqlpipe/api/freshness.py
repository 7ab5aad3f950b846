"""Checking how fresh sources and datasets are."""

from collections.abc import Mapping
from typing import Any

from sqlpipe.api.base import Base, Selectors, Values, listed
from sqlpipe.spec.errors import refusing
from sqlpipe.spec.runs import Run
from sqlpipe.spec.selection import Choice

FRESHNESS = "source freshness"


class Freshening(Base):
    def freshness(
        self, select: Selectors = None, exclude: Selectors = None, *, selector: str | None = None, vars: Values = None
    ) -> Run:
        """Measures each source and dataset that has `freshness`. The run fails if one is past its `error_after`."""
        return self._run_freshness(
            {"select": listed(select), "exclude": listed(exclude), "selector": selector}, vars or {}
        )

    def _run_freshness(
        self, arguments: dict[str, Any], variables: Mapping[str, Any], earlier: Run | None = None
    ) -> Run:
        from sqlpipe.runner import freshness

        with self._call(variables, earlier) as call:
            call.preflight.refuse()
            with refusing():
                checks = call.catalog.freshness(Choice.parse(arguments), {})
            return call.runner.wait(
                call.runner.start(FRESHNESS, arguments, lambda context: freshness.run(checks, context), earlier)
            )
