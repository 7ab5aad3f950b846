"""Past runs, as the page reads them. Outputs are left out, since they are users' data."""

import datetime as dt
from typing import Any

from sqlpipe.report.site.privacy import as_written
from sqlpipe.report.text import title
from sqlpipe.runner.codec import Codec
from sqlpipe.runner.context import Workspace
from sqlpipe.runner.state import moment
from sqlpipe.runner.triggers import windows
from sqlpipe.spec.runs import Run, Status
from sqlpipe.sql.values import plain_text

MOST_STEPS, MOST_STEPS_OF_A_RUN = 30_000, 5_000
_BRIEF_STEPS = 30
"""What older runs keep once the page has `MOST_STEPS`."""
_MOST_DETAILED = 100
_NODE_KINDS = ("model", "seed", "snapshot", "test", "unit_test", "source", "dataset")
_BAD = (Status.FAILED, Status.CANCELLED)
_IS_BAD = "status IN ('Failed', 'Cancelled')"
_FIELDS = ("number", "path", "kind", "status", "error", "duration", "attempts", "rows", "reused", "started_at")
# What went wrong comes first, and then the outer steps, so that a limit drops neither.
_STEPS = f"""
SELECT {", ".join(_FIELDS)}, count(*) OVER () FROM steps WHERE run_id = ?
ORDER BY {_IS_BAD} DESC, length(path) - length(replace(path, '/', '')), number LIMIT ?
"""
_DAYS = f"""
SELECT substr(started_at, 1, 10), coalesce(pipeline, command), count(*), sum(CASE WHEN {_IS_BAD} THEN 1 ELSE 0 END)
FROM runs WHERE target = ? AND started_at >= ? GROUP BY 1, 2
"""
_LATEST_OF_EACH = "number IN (SELECT max(number) FROM runs WHERE target = ? GROUP BY coalesce(pipeline, command))"


def document(workspace: Workspace, most_runs: int) -> dict[str, Any]:
    """The latest runs, as many of the latest failures, and each pipeline's last run, which busier ones would hide."""
    history, target = workspace.history, workspace.target
    if not most_runs or not (latest := history.runs(_LATEST_OF_EACH, target)):
        return {"runs": [], "days": []}
    others = (history.runs(f"target = ? AND {where}", target, limit=most_runs) for where in ("TRUE", _IS_BAD))
    newest_first = sorted((run for runs in others for run in runs), key=lambda run: run.started_at, reverse=True)
    missing = windows.failed(history, target, most_runs)
    shown, room = dict[str, dict[str, Any]](), MOST_STEPS
    for run in (*latest, *missing, *newest_first):
        if run.run_id not in shown:
            most = MOST_STEPS_OF_A_RUN if room > 0 else _BRIEF_STEPS
            shown[run.run_id] = _run(run, workspace) | _steps(
                run, workspace, most, is_detailed=len(shown) < len(latest)
            )
            room -= len(shown[run.run_id]["steps"])
    for run in missing:
        shown[run.run_id]["isMissingWindow"] = True
    days = history.store.execute(_DAYS, target, latest[0].started_at - dt.timedelta(weeks=53))
    return {"runs": sorted(shown.values(), key=lambda run: -run["start"]), "days": days}


def _run(run: Run, workspace: Workspace) -> dict[str, Any]:
    given = {key: value for key, value in (run.arguments | run.vars).items() if value or run.pipeline}
    subject = run.firing.subject.replace("/", " to ", bool(run.firing.start)) if run.firing else ""
    return {
        "id": run.run_id,
        "title": title(run),
        "pipeline": run.pipeline,
        "status": run.status,
        "start": run.started_at.timestamp(),
        "duration": round(run.duration, 4),
        "error": run.error,
        "retryOf": run.retry_of,
        "trigger": ": ".join(filter(None, (run.trigger, subject))),
        "arguments": _pairs(given, workspace),
    }


def _steps(run: Run, workspace: Workspace, most: int, *, is_detailed: bool) -> dict[str, Any]:
    """Inputs and SQL are given for the steps that failed; with `is_detailed`, for the first activities too."""
    rows = workspace.history.store.execute(_STEPS, run.run_id, most)
    found = [dict(zip(_FIELDS, row, strict=False)) for row in sorted(rows)]
    causes = _causes(found) if run.status in _BAD else []
    activities = [step["path"] for step in found if is_detailed and step["kind"] not in _NODE_KINDS]
    detailed = {*causes[:3], *activities[:_MOST_DETAILED]}
    steps, are_causes = [], set(causes)
    for step in found:
        started = moment(step["started_at"]) or run.started_at
        optional = {key: step[key] for key in ("error", "reused")} | {"isCause": step["path"] in are_causes}
        optional |= {"isNode": step["kind"] in _NODE_KINDS, "attempts": step["attempts"] > 1 and step["attempts"]}
        optional |= _details(run, step["path"], workspace) if step["path"] in detailed else {}
        steps.append(
            {key: step[key] for key in ("path", "kind", "status", "rows") if step[key] is not None}
            | {"start": round(max((started - run.started_at).total_seconds(), 0), 4)}
            | {"duration": round(step["duration"], 4)}
            | {key: value for key, value in optional.items() if value}
        )
    return {"steps": steps, "leftOut": rows[0][-1] - len(rows) if rows else 0}


def _causes(steps: list[dict[str, Any]]) -> list[str]:
    """The innermost steps that went wrong. Those that were cancelled count only if none failed."""
    failed, cancelled = ([step["path"] for step in steps if step["status"] == status] for status in _BAD)
    around = {path[:at] for path in failed or cancelled for at, mark in enumerate(path) if mark in "/["}
    return [path for path in failed or cancelled if path not in around]


def _details(run: Run, path: str, workspace: Workspace) -> dict[str, Any]:
    history = workspace.history
    [row] = history.store.execute("SELECT inputs, sql FROM steps WHERE run_id = ? AND path = ?", run.run_id, path)
    inputs, statements = map(Codec(history.folder).decode, row)
    return {"inputs": _pairs(inputs, workspace) if isinstance(inputs, dict) else [], "sql": ";\n\n".join(statements)}


def _pairs(values: dict[str, Any], workspace: Workspace) -> list[tuple[str, str]]:
    return [(name, plain_text(value)) for name, value in as_written(values, workspace.secrets).items()]
