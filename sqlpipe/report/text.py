"""Results as plain text."""

import datetime as dt
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from sqlpipe.spec.runs import Run, StepResult
from sqlpipe.sql.values import plain_text

if TYPE_CHECKING:
    from sqlpipe.project.inspection import Findings, Resource

_ROWS_MEASURED = 1000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Data cannot steer the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def seconds(duration: float) -> str:
    return f"{duration:.2f} s" if duration < 60 else str(dt.timedelta(seconds=round(duration)))


def step_details(step: StepResult) -> str:
    rows = "" if step.rows is None else f"{step.rows:,} {'row' if step.rows == 1 else 'rows'}"
    if isinstance(step.output, dict) and step.kind in ("copy", "model") and step.rows is not None:
        read, deleted = step.output.get("rows_read", step.rows), step.output.get("rows_deleted")
        rows += f" of {read:,} read" * (read != step.rows) + f", {deleted or 0:,} deleted" * bool(deleted)
    timing = "done before" if step.reused else seconds(step.duration) if step.attempts else ""
    return ", ".join(filter(None, (rows, timing, f"{step.attempts} attempts" * (step.attempts > 1))))


def title(run: Run) -> str:
    return run.pipeline or run.command


def cause(run: Run) -> str:
    """A triggered run's trigger, and its fire time, window or file."""
    if not run.firing:
        return ""
    facts = run.firing.facts
    if "start" in facts:
        return f"{facts['name']} from {_clock(facts['start'])} to {_clock(facts['end'])}"
    if "path" in facts:
        return f"{facts['name']} for {facts['path']}"
    return f"{facts['name']} at {_clock(facts['scheduled_at'])}"


def _clock(time: dt.datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M{':%S' * bool(time.second)} %Z}"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """Aligned lines. Widths come from the first rows, so that the rest can stream."""
    remaining = iter(rows)
    first = list(islice(remaining, _ROWS_MEASURED))
    columns = [[row[index] for row in first] for index in range(len(header))]
    widths = [
        min(max(len(_cell(value)) for value in (name, *values)), 60)
        for name, values in zip(header, columns, strict=True)
    ]
    is_number = [any(type(value) in (int, float, Decimal) for value in values) for values in columns]
    for row in chain([header, ["-" * width for width in widths]], first, remaining):
        cells = zip(map(_cell, row), widths, is_number, strict=True)
        yield "  ".join(
            cell.rjust(width) if to_right else cell.ljust(width) for cell, width, to_right in cells
        ).rstrip()


def _cell(value: Any) -> str:
    if type(value) in (str, int) or isinstance(value, dt.date):
        text = str(value)
    else:
        text = "NULL" if value is None else plain_text(value)
    return text if text.isprintable() else printable(text).replace("\n", "\\n").replace("\t", "\\t")


def findings(found: "Findings") -> Iterator[str]:
    for each in found.pipelines:
        if each.external or each.linked_services or each.traps:
            yield printable(f"{each.name}: {'supported' if each.supported else 'not supported'}")
            needs = {"sandboxed unless bound": each.linked_services}
            for name, need in each.needs.items():
                needs.setdefault(f"needs {need}", []).append(name)
            yield from (printable(f"  {label}: {', '.join(names)}") for label, names in needs.items() if names)
            yield from (printable(f"  trap: {trap}") for trap in each.traps)
    yield f"{len(found.problems) or 'No'} problem{'s' * (len(found.problems) != 1)} found."


def resources(found: Sequence["Resource"]) -> Iterator[str]:
    from sqlpipe.project.timetable import TriggerResource

    others = (each for each in found if not isinstance(each, TriggerResource))
    yield from table(
        ("name", "kind", "materialized", "file"), ((e.name, e.kind, e.materialized, e.file) for e in others)
    )
    rows = [
        (
            *(each.name, each.type, ", ".join(each.pipelines), each.file, each.failed_windows or ""),
            ", ".join(map(_clock, each.next)) if each.enabled else "disabled",
        )
        for each in found
        if isinstance(each, TriggerResource)
    ]
    if rows:
        yield from ("", *table(("trigger", "type", "pipelines", "file", "failed windows", "next"), rows))
