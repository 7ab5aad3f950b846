"""An idle tick among 100 triggers, and `runs` over a long history."""

import datetime as dt
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.environments import SQLPIPE
from benchmarks.harness import Contender, Row, once, workload
from benchmarks.inputs import remove, scaled, write
from benchmarks.targets import AS_FAST, within

PROFILE = "bench: {outputs: {dev: {type: duckdb, path: warehouse.duckdb}}}"
STEPS = """
parameters:
  day: {type: date, default: "{{ now().date() }}"}
activities:
  - {name: first, lookup: "select {{ params.day }} as day"}
  - {name: second, sql: "create or replace table t as select {{ activities.first.first.day }} as day"}
"""
NOW = ("--now", "2027-01-01T12:00:30Z")


def _trigger(number: int) -> str:
    if number % 10 == 0:
        return f"{{file: {{path: 'in/{number}/*.csv'}}, existing: skip}}"
    if number % 2:
        return f"{{schedule: '{number % 60} {number % 24} * * 1-5', timezone: Europe/Warsaw}}"
    return "{window: 1 day, start: 2027-01-01, delay: 7 hours, timezone: America/New_York}"


@workload(2)
def idle_tick(folder):
    write(folder / "profiles.yml", PROFILE)
    for number in range(100):
        write(folder / f"pipelines/p{number}.yml", f"{STEPS}triggers: [{_trigger(number)}]\n")
    for number in range(0, 100, 10):
        for day in range(10):
            write(folder / f"in/{number}/{day}.csv", "n\n")
    file = folder / "warehouse.duckdb"
    around = (folder, partial(remove, file), lambda: "opened" if file.exists() else "unopened")
    ours = Contender("sqlpipe", [SQLPIPE, "tick", *NOW], *around)
    # The first tick notes the files that are there already.
    once(ours)
    floor = Contender('`query "select 1"`', [SQLPIPE, "query", "select 1"], folder)
    yield Row("`tick` with nothing due", ours, floor, [], [within(1.5)], runs=5, expect="unopened")


def _history(folder: Path, count: int) -> str:
    """Two real runs of windows, one failed, copied with their steps until there are `count`. Gives the failed id."""
    write(folder / "profiles.yml", PROFILE)
    window = "triggers: [{window: 1 day, start: 2026-12-31}]\n"
    write(folder / "pipelines/good.yml", STEPS + window)
    write(folder / "pipelines/bad.yml", "activities: [{name: no, fail: no}]\n" + window)
    once(Contender("sqlpipe tick", [SQLPIPE, "tick", *NOW], folder, statuses=(1,)))
    with closing(sqlite3.connect(folder / ".sqlpipe/history.sqlite")) as history, history:
        history.row_factory = sqlite3.Row
        bad, good = map(dict, history.execute("SELECT * FROM runs ORDER BY pipeline"))
        steps = [dict(step) for step in history.execute("SELECT * FROM steps")]
        for number in range(count - 2):
            model, run_id = good if number % 20 else bad, f"copy-{number:07}"
            started = (dt.datetime(2028, 1, 1, tzinfo=dt.UTC) + dt.timedelta(minutes=number)).isoformat()
            rows = [("runs", model | {"first_id": run_id, "started_at": started, "subject": run_id})]
            for table, row in rows + [("steps", step) for step in steps if step["run_id"] == model["run_id"]]:
                values = list((row | {"number": None, "run_id": run_id}).values())
                history.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)
    return bad["run_id"]


@workload(3)
def long_history(folder):
    sizes = (scaled(100_000, 200), 100)
    ids = {count: _history(folder / str(count), count) for count in sizes}
    for options in ("", " --pipeline bad --status failed --since 2028-01-01", " RUN"):
        ours, floor = (
            Contender(
                f"{count} runs",
                [SQLPIPE, "runs", *options.replace("RUN", ids[count]).split()],
                folder / str(count),
                prints="bad",
            )
            for count in sizes
        )
        yield Row(f"`runs{options}` over {sizes[0]:,} past runs", ours, floor, targets=[AS_FAST])
