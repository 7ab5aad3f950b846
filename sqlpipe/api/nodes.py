"""dbt's commands that build nothing: show, parse and clean."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpipe.api.base import Base, Selectors, Values, listed
from sqlpipe.project import settings
from sqlpipe.runner import nodes
from sqlpipe.runner.runs import in_background
from sqlpipe.spec.choosing import choose
from sqlpipe.spec.errors import SqlpipeError, refusing
from sqlpipe.spec.selection import Choice

if TYPE_CHECKING:
    import pyarrow as pa


class Nodes(Base):
    def show(
        self,
        select: Selectors = None,
        exclude: Selectors = None,
        *,
        inline: str | None = None,
        limit: int = 5,
        vars: Values = None,
        **options: Any,
    ) -> "pa.Table":
        """The first rows of one node's SELECT as it is written now, or of `inline`. A negative `limit` is none."""
        with self._call(vars or {}) as call, call.reader() as reader:
            with refusing():
                call.catalog.flags["which"] = "show"
                choice = Choice.parse({"select": listed(select), "exclude": listed(exclude), **options})
                if bool(inline) == bool(choice.select or choice.selector):
                    raise SqlpipeError("show needs --select or --inline, and not both")
                found = [] if inline else choose(call.catalog.graph(), choice.model_copy(update=_ALONE)).nodes
                found = [node for node in found if node.kind not in ("exposure", "unit_test")]
                call.preflight.refuse()
                if not inline and len(found) != 1:
                    hint = ", ".join(node.name for node in found[:10])
                    raise SqlpipeError(f"show takes one node with rows, and {len(found)} are selected", hint=hint)
                subject = call.catalog.sql(inline, "inline").evaluate({}) if inline else found[0]
            return in_background(lambda: nodes.first_rows(subject, reader, limit), reader.control)

    def parse(self, *, vars: Values = None, target_path: str | None = None) -> Path:
        """Reads the project, and writes its manifest.json, whose path it returns."""
        from sqlpipe.report import artifacts

        with self._call(vars or {}, read_only=True) as call, refusing():
            with call.preflight.problems.gather():
                call.catalog.graph()
            call.preflight.refuse()
            folder = self.folder / (target_path or call.catalog.layout.settings.target_path)
            return artifacts.write(folder, call.catalog, self.secrets, {})[0]

    def clean(self) -> list[str]:
        """Removes the project's `clean-targets`, and returns those that were there."""
        from sqlpipe.project import cleaning

        with self._masking(), refusing():
            return cleaning.clean(settings.load(self.folder, self._trees), self.folder / self.target.state)


_ALONE = {"indirect_selection": "empty"}
