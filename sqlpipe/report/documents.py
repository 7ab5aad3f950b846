"""The documents of `--json`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from sqlpipe.connections.streams import python_rows
from sqlpipe.spec.runs import Run

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.project.inspection import Findings, Verdict
    from sqlpipe.runner.triggers.ticks import Tick

_STEP = ["name", "status", "output", "error", "duration", "kind", "path", "rows", "attempts", "reused"]
_STEP += ["started_at", "inputs", "sql"]
_SUBJECT = {"start": "window_start", "end": "window_end", "path": "path"}


def summary(run: Run) -> dict[str, Any]:
    own = {name: getattr(run, name) for name in ("command", "target", "started_at", "duration", "error", "retry_of")}
    facts = run.firing.facts if run.firing else {}
    return {
        "run_id": run.run_id,
        "pipeline": run.pipeline,
        "trigger": run.trigger,
        "scheduled_at": run.scheduled_at,
        "status": run.status,
        **own,
        **{key: facts[name] for name, key in _SUBJECT.items() if name in facts},
    }


def whole(run: Run) -> dict[str, Any]:
    steps = ({name: getattr(step, name) for name in _STEP} for step in run.steps)
    return summary(run) | {
        "parameters" if run.pipeline else "arguments": run.arguments,
        "variables": run.variables,
        "steps": steps,
    }


def tick(done: "Tick") -> dict[str, Any]:
    lists = {name: map(summary, getattr(done, name)) for name in ("runs", "died", "failed_windows")}
    return {**lists, "problems": done.problems}


def findings(found: "Findings") -> dict[str, Any]:
    def verdicts(kind: list["Verdict"]) -> list[dict[str, Any]]:
        return [{"name": each.name, "supported": each.supported, **asdict(each)} for each in kind]

    return {"problems": found.problems, "pipelines": verdicts(found.pipelines), "dataflows": verdicts(found.dataflows)}


def rows(table: "pa.Table") -> Iterator[tuple[Any, ...]]:
    return (row for batch in table.to_batches(4096) for row in python_rows(batch))
