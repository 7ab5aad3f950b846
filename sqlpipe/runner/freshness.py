"""Measures the age of sources and datasets, each as a step."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query
from sqlpipe.connections.streams import python_rows
from sqlpipe.runner.alerts.messages import span
from sqlpipe.runner.context import Context
from sqlpipe.runner.steps import Step, raise_for_failure, run_steps
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.freshness import FreshnessCheck
from sqlpipe.spec.runs import Status
from sqlpipe.spec.tables import find_column


def run(checks: Sequence[FreshnessCheck], context: Context) -> dict[str, Any]:
    """Returns a result for each by name, or raises if any is past its `error_after`."""
    if not checks:
        context.control.notice("nothing that is selected has 'freshness'")
    steps = [Step(each.name, each.kind, each.place, {}, partial(_measure, each)) for each in checks]
    outcomes = run_steps(steps, context.without_outputs(), context.workspace.threads)
    results = {
        name: {"status": str(each.result.status), **(each.result.output or {})} for name, each in outcomes.items()
    }
    context.result.output = results
    raise_for_failure(outcomes.values(), context)
    return results


def _measure(check: FreshnessCheck, context: Context) -> dict[str, Any]:
    with context.reader() as reader:
        newest = _newest(check, reader)
    age = ((context.run.now or dt.datetime.now(dt.UTC)) - newest).total_seconds() if newest else None
    output = context.result.output = {"max_loaded_at": newest, "age": age}
    for key in ("error_after", "warn_after"):
        if (limit := getattr(check.limits, key)) is not None and (age is None or age > limit):
            found = (
                "it has no data"
                if age is None
                else f"its newest data, of {newest:%Y-%m-%d %H:%M} UTC, is {span(age)} old"
            )
            message = f"{found}; '{key}' is {span(limit)}"
            if key == "error_after":
                raise SqlpipeError(message)
            context.result.status, context.result.error = Status.WARNED, message
    return output


def _newest(check: FreshnessCheck, reader: Reader) -> dt.datetime | None:
    rows = check.newest()
    if not isinstance(rows, Dataset):
        session = reader.session(reader.connections.database())
        return _only_time(Query(session, reader.select(rows, session)))
    if rows.path:
        files = reader.connections.files(rows.connection).find(rows).files
        if not files or not check.field:
            return max((dt.datetime.fromtimestamp(file.stat().st_mtime, dt.UTC) for file in files), default=None)
    query = reader.dataset(rows)
    column = find_column(query.columns(), check.field or "")
    where = f"WHERE {check.limits.filter}\n" if check.limits.filter else ""
    return _only_time(query.select(f"max({column.sql if column else check.field}) AS max_loaded_at", where))


def _only_time(query: Query) -> dt.datetime | None:
    """As in dbt, a time with no zone is in UTC."""
    with query.session.run(query.sql) as batches:
        rows = [row for batch in batches for row in python_rows(batch.slice(0, 2))]
    if len(rows) > 1 or (rows and len(rows[0]) != 1):
        raise SqlpipeError("'loaded_at_query' must give one value")
    value = rows[0][0] if rows else None
    if isinstance(value, str | dt.date) and not isinstance(value, dt.datetime):
        with suppress(ValueError):
            value = dt.datetime.fromisoformat(str(value))
    if value is not None and not isinstance(value, dt.datetime):
        raise SqlpipeError(
            f"its newest value, {str(value)[:40]!r}, is not a time", hint="Cast 'loaded_at_field' to one."
        )
    return value and (value.astimezone(dt.UTC) if value.tzinfo else value.replace(tzinfo=dt.UTC))
