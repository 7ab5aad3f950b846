"""An idle tick among 100 triggers, and `runs` over a long history."""

import datetime as dt
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from harness import SQLPIPE, Contender, compare, main, scratch, write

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


def idle() -> None:
    with scratch() as folder:
        write(folder / "profiles.yml", PROFILE)
        for number in range(100):
            write(folder / f"pipelines/p{number}.yml", f"{STEPS}triggers: [{_trigger(number)}]\n")
        for number in range(0, 100, 10):
            for day in range(10):
                write(folder / f"in/{number}/{day}.csv", "n\n")
        compare(
            "A tick with nothing due: 100 pipelines, with 50 schedules, 40 windows and 10 folders of 10 files",
            Contender('sqlpipe query "select 1"', [SQLPIPE, "query", "select 1"], folder),
            Contender("sqlpipe tick", [SQLPIPE, "tick", *NOW], folder),
            runs=11,
        )


def _history(folder: Path, count: int) -> str:
    """Two real runs of windows, one failed, copied with their steps until there are `count`. Gives the failed id."""
    write(folder / "profiles.yml", PROFILE)
    window = "triggers: [{window: 1 day, start: 2026-12-31}]\n"
    write(folder / "pipelines/good.yml", STEPS + window)
    write(folder / "pipelines/bad.yml", "activities: [{name: no, fail: no}]\n" + window)
    subprocess.run([SQLPIPE, "tick", *NOW], cwd=folder, capture_output=True)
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


def runs() -> None:
    with scratch() as folder:
        ids = {count: _history(folder / str(count), count) for count in (100, 100_000)}
        for options in (
            "",
            "--pipeline good",
            "--status failed",
            "--since 2028-01-01",
            "--until 2028-01-01T01:00",
            "RUN",
        ):
            contenders = (
                Contender(
                    f"{count:,} runs", [SQLPIPE, "runs", *options.replace("RUN", run_id).split()], folder / str(count)
                )
                for count, run_id in ids.items()
            )
            compare(f"sqlpipe runs {options}", *contenders)


if __name__ == "__main__":
    main({"idle": idle, "runs": runs})
