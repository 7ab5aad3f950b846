"""Runs and their steps, as the state keeps them."""

import datetime as dt
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any

from sqlpipe.runner.codec import Codec
from sqlpipe.runner.state import Store, moment
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.runs import Firing, Run, Status, StepResult

UNFINISHED = "status IN ('Queued', 'Running')"
IS_OPEN_WINDOW = (
    "number IN (SELECT (SELECT max(number) FROM runs AS chain WHERE chain.first_id = windows.first_id) "
    "FROM windows WHERE has_succeeded = 0 {})"
)
"""The run is the last of a window that has not succeeded. The braces take more conditions on the window."""
# Joining nothing to the status keeps a planner from starting at every run that ever failed.
IS_FAILED_WINDOW = f"{IS_OPEN_WINDOW.format('')} AND status || '' IN ('Failed', 'Cancelled')"
DIED = "the process died"
_RUN = [field.name for field in fields(Run) if field.name != "read_steps"]
_STEP = [field.name for field in fields(StepResult)]
_CHANGING = ["started_at", "arguments", "status", "duration", "variables", "error"]
_ENCODED = ("arguments", "vars", "variables", "now", "firing", "output", "inputs", "sql")
_NO_LIMIT = 2**62


def _insert(table: str, columns: Sequence[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


_ADD_RUN = _insert("runs", [*_RUN, "trigger_id", "trigger_name", "subject", "holder"])
_SAVE_RUN = f"UPDATE runs SET {', '.join(f'{name} = ?' for name in _CHANGING)} WHERE run_id = ?"
_SAVE_STEP = f"{_insert('steps', ['run_id', *_STEP])} ON CONFLICT (run_id, path) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in _STEP if name != "path"
)
_LATER = "SELECT 1 FROM runs AS later WHERE later.number > runs.number AND"
_IS_SUPERSEDED = (
    f"EXISTS ({_LATER} later.first_id = runs.first_id) "
    f"OR subject <> '' AND EXISTS ({_LATER} later.trigger_id = runs.trigger_id AND later.subject = runs.subject)"
)
"""It was retried, or its window or file was run again."""


class History:
    """Callers mask secrets first: what is given here is stored.

    A run's holder is the lock of the process that answers for it. Once that is free, the process has died.
    """

    def __init__(self, folder: Path, open_store: Callable[[], Store]) -> None:
        self.folder = folder
        """For spools and sandboxes, which are files wherever the state is."""
        self._codec, self._open_store = Codec(folder), open_store
        self._store: Store | None = None
        self._guard = threading.Lock()

    @property
    def store(self) -> Store:
        with self._guard:
            self._store = self._store or self._open_store()
            return self._store

    def close(self) -> None:
        if self._store:
            self._store.close()

    def _encode(self, record: Run | StepResult, names: list[str]) -> list[Any]:
        values = vars(record)
        return [self._encoded(values[name]) if name in _ENCODED else values[name] for name in names]

    def _encoded(self, value: Any) -> str:
        # Most values are empty, and a loop may have a million steps.
        if value is None or value == []:
            return "null" if value is None else "[]"
        return self._codec.encode(asdict(value) if isinstance(value, Firing) else value)

    def _decode(self, names: list[str], row: Sequence[Any]) -> dict[str, Any]:
        values = {
            name: self._codec.decode(value) if name in _ENCODED else value
            for name, value in zip(names, row, strict=True)
        }
        return values | {"status": Status(values["status"]), "started_at": moment(values["started_at"])}

    def add_run(self, run: Run, holder: str) -> None:
        """Puts a run at the end of the queue."""
        firing = run.firing
        cause = (firing.trigger_id, firing.name, firing.subject) if firing else (None, None, "")
        with self.store.transaction():
            if run.retry_of and self.store.execute(
                f"SELECT 1 FROM runs WHERE run_id = ? AND ({_IS_SUPERSEDED})", run.retry_of
            ):
                raise SqlpipeError(
                    f"the work of run {run.retry_of} has since been run again", hint="See `sqlpipe runs`."
                )
            self.store.execute(_ADD_RUN, *self._encode(run, _RUN), *cause, holder)
        run.read_steps = partial(self.steps, run.run_id)

    def save_run(self, run: Run) -> None:
        self.store.execute(_SAVE_RUN, *self._encode(run, _CHANGING), run.run_id)

    def save_step(self, run_id: str, step: StepResult) -> None:
        self.store.execute(_SAVE_STEP, run_id, *self._encode(step, _STEP))

    def hand_over(self, run_id: str, holder: str, to: str) -> bool:
        """Gives a run another holder, unless this one has lost it."""
        with self.store.transaction():
            is_own = self.store.execute("SELECT 1 FROM runs WHERE run_id = ? AND holder = ?", run_id, holder)
            self.store.execute("UPDATE runs SET holder = ? WHERE run_id = ? AND holder = ?", to, run_id, holder)
        return bool(is_own)

    def ahead_of(self, run: Run, column: str, value: Any) -> int:
        """How many live runs with this value are going, or were queued before this one."""
        alike = f"SELECT holder FROM runs INDEXED BY runs_by_status WHERE target = ? AND {column} = ? AND status ="
        earlier = "number < (SELECT number FROM runs WHERE run_id = ?)"
        rows = self.store.execute(
            f"SELECT holder, count(*) FROM ({alike} 'Running' UNION ALL {alike} 'Queued' AND {earlier}) AS ahead "
            "WHERE holder <> '' GROUP BY holder",
            *(run.target, value) * 2,
            run.run_id,
        )
        return sum(count for holder, count in rows if self.store.is_held(holder))

    def ask_to_cancel(self, run_id: str) -> None:
        """A queued run ends at once. The process of any other hears of it through `is_cancelling`."""
        with self.store.transaction():
            self.store.execute(f"UPDATE runs SET is_cancelling = 1 WHERE run_id = ? AND {UNFINISHED}", run_id)
            self.store.execute(
                "UPDATE runs SET status = 'Cancelled', error = 'cancelled before it started' "
                "WHERE run_id = ? AND status = 'Queued'",
                run_id,
            )

    def is_cancelling(self, run_id: str) -> bool:
        return bool(self.store.execute("SELECT 1 FROM runs WHERE run_id = ? AND is_cancelling = 1", run_id))

    def fail_the_dead(self) -> None:
        """Fails each run whose process died. One that a trigger only queued is left for the next tick to start."""
        is_lost = f"{UNFINISHED} AND (status = 'Running' OR trigger_id IS NULL)"
        failure = f"SET status = 'Failed', error = '{DIED}' WHERE"
        for run_id, holder in self.store.execute(f"SELECT run_id, holder FROM runs WHERE {is_lost}"):
            if not (holder and self.store.is_held(holder)):
                with self.store.transaction():
                    self.store.execute(f"UPDATE runs {failure} run_id = ? AND holder = ? AND {is_lost}", run_id, holder)
                    self.store.execute(f"UPDATE steps {failure} run_id = ? AND {UNFINISHED}", run_id)

    def adopt(self, target: str, holder: str) -> list[Run]:
        """Takes over what dead processes left, oldest first: runs still to start, and ends that were not reported."""
        self.fail_the_dead()
        adopted, where = [], "holder <> '' AND holder = ? AND target = ? AND status <> 'Running'"
        for (other,) in self.store.execute("SELECT DISTINCT holder FROM runs WHERE holder <> ''"):
            with self.store.transaction():
                if not self.store.is_held(other) and (found := self._select(where, other, target)):
                    self.store.execute(f"UPDATE runs SET holder = ? WHERE {where}", holder, other, target)
                    self.store.free(other, for_good=True)
                    adopted += found
        return [run for _, run in sorted(adopted, key=lambda pair: pair[0])]

    def runs(self, where: str = "TRUE", *values: Any, limit: int | None = None) -> list[Run]:
        """Newest first. A run whose process died is found to have failed."""
        if not self.store.exists():
            return []
        self.fail_the_dead()
        return [run for _, run in self._select(where, *values, limit=limit)]

    def _select(self, where: str, *values: Any, limit: int | None = None) -> list[tuple[int, Run]]:
        sql = f"SELECT number, {', '.join(_RUN)} FROM runs WHERE {where} ORDER BY number DESC LIMIT ?"
        rows = self.store.execute(sql, *values, _NO_LIMIT if limit is None else min(limit, _NO_LIMIT))
        return [(number, self._run(row)) for number, *row in rows]

    def _run(self, row: Sequence[Any]) -> Run:
        values = self._decode(_RUN, row)
        firing = values.pop("firing")
        return Run(**values, firing=firing and Firing(**firing), read_steps=partial(self.steps, values["run_id"]))

    def run(self, run_id: str) -> Run:
        """The run with this id, or with the only id that starts so."""
        found = self.runs("run_id >= ? AND run_id < ?", run_id, f"{run_id}~", limit=2)
        if len(found) != 1:
            raise SqlpipeError(
                f"{'more than one' if found else 'no'} run has the id '{run_id}'", hint="See `sqlpipe runs`."
            )
        return found[0]

    def last_unfinished(self, target: str) -> Run | None:
        """The latest run that went wrong, and has not since been retried or done again."""
        is_done_again = (
            f"{_LATER} later.status IN ('Succeeded', 'Warned') AND "
            "(coalesce(later.pipeline, ''), later.command, later.arguments, later.vars, later.target) "
            "= (coalesce(runs.pipeline, ''), runs.command, runs.arguments, runs.vars, runs.target)"
        )
        where = f"target = ? AND status IN ('Failed', 'Cancelled') AND NOT ({_IS_SUPERSEDED})"
        where += f" AND (subject <> '' OR NOT EXISTS ({is_done_again}))"
        return next(iter(self.runs(where, target, limit=1)), None)

    def steps(self, run_id: str) -> list[StepResult]:
        sql = f"SELECT {', '.join(_STEP)} FROM steps WHERE run_id = ? ORDER BY number"
        return [self._step(row) for row in self.store.execute(sql, run_id)]

    def _step(self, row: Sequence[Any]) -> StepResult:
        step = StepResult(**self._decode(_STEP, row))
        step.reused, step.withheld = bool(step.reused), bool(step.withheld)
        return step

    def success(self, first_id: str, path: str) -> StepResult | None:
        """The step's result, if it succeeded in any run of this chain of retries."""
        rows = self.store.execute(
            f"SELECT {', '.join(_STEP)} FROM steps WHERE run_id IN (SELECT run_id FROM runs WHERE first_id = ?) "
            "AND path = ? AND status IN ('Succeeded', 'Warned', 'Stubbed') ORDER BY number DESC LIMIT 1",
            first_id,
            path,
        )
        return self._step(rows[0]) if rows else None

    def decision(self, first_id: str, path: str) -> list[Any]:
        """A list of the one value decided at this path, or an empty one."""
        rows = self.store.execute("SELECT value FROM decisions WHERE first_id = ? AND path = ?", first_id, path)
        return [self._codec.decode(value) for (value,) in rows]

    def save_decision(self, first_id: str, path: str, value: Any) -> None:
        self.store.execute(
            "INSERT INTO decisions VALUES (?, ?, ?) ON CONFLICT (first_id, path) DO UPDATE SET value = excluded.value",
            first_id,
            path,
            self._codec.encode(value),
        )


def new_run_id(started: dt.datetime) -> str:
    return f"{started:%Y%m%d-%H%M%S}-{os.urandom(4).hex()}"
