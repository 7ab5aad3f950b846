"""A run, as dbt's run_results.json has it."""

import datetime as dt
from typing import Any

from sqlpipe.report.artifacts.manifest import Manifest
from sqlpipe.spec.runs import Run, StepResult


def moment(time: dt.datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%S.%f}Z"


def of(run: Run, manifest: Manifest) -> dict[str, Any]:
    return {
        "results": [_result(step, manifest.entries[step.name]) for step in run.steps if step.name in manifest.entries],
        "elapsed_time": run.duration,
        "args": {"which": run.command, "target": run.target, "vars": run.vars, **run.arguments},
    }


def _result(step: StepResult, node: dict[str, Any]) -> dict[str, Any]:
    timing = []
    if start := step.started_at:
        ends = {"compile": start, "execute": start + dt.timedelta(seconds=step.duration)}
        timing = [
            {"name": name, "started_at": moment(start), "completed_at": moment(end)} for name, end in ends.items()
        ]
    message = step.error or ("OK" if step.dbt_status == "success" else None)
    return {
        "unique_id": node["unique_id"],
        "status": step.dbt_status,
        "timing": timing,
        "thread_id": "main",
        "execution_time": step.duration,
        "adapter_response": {"_message": "OK", "rows_affected": step.rows} if step.rows is not None else {},
        "message": message,
        "failures": step.failures,
        "compiled": node.get("compiled"),
        "compiled_code": node.get("compiled_code"),
        "relation_name": node.get("relation_name"),
    }
