"""Declares workloads, and times their processes side by side: interleaved in one run, and checked to agree."""

import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.environments import PROGRAMS, VARIABLES
from benchmarks.targets import Figures, Measure, Target, headline

LONGEST_SECONDS = 300


class Failed(Exception):
    """Its first argument goes on the page, and the rest only to the terminal."""


@dataclass(eq=False)
class Contender:
    name: str
    command: Sequence[object]
    cwd: Path | None = None
    prepare: Callable[[], object] = lambda: None
    """Runs before each timing, off the clock."""
    result: Callable[[], object] | None = None
    """What it produced, which must equal what the others in its row did."""
    prints: str = ""
    """What its output must hold."""
    runs: int | None = None
    """Fewer than its row's, for a slow peer."""
    counts_cpu: bool = False
    """Its seconds are its own processor time, which leaves out its waits for a server."""
    statuses: Sequence[int] = (0,)
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Row:
    """A line of the page. The floor is the least that the job needs, or else what sqlpipe is held against."""

    title: str
    ours: Contender
    floor: Contender | None = None
    peers: Sequence[Contender] = ()
    targets: Sequence[Target] = ()
    runs: int = 3
    expect: object = None
    """What sqlpipe's result must be. It is then not compared with the floor's, which may be of another size."""
    timed: bool = True
    """If not, the page gives only its memory, so it needs no idle machine."""

    @property
    def contenders(self) -> list[Contender]:
        return [each for each in (self.floor, self.ours, *self.peers) if each]


@dataclass(frozen=True)
class Workload:
    name: str
    script: str
    rank: int
    rows: Callable[[Path], Iterator[Row | Sequence[Row]]]


WORKLOADS: dict[str, Workload] = {}


def workload(rank: int, name: str = "", **arguments: object) -> Callable:
    """Declares a generator that sets up in the empty folder that it is given, and yields rows to be timed.

    Rows that are yielded together are interleaved, and may share contenders. Rank 1 runs first.
    """

    def declare(rows: Callable) -> Callable:
        declared = Workload(name or rows.__name__, rows.__module__.rpartition(".")[2], rank, partial(rows, **arguments))
        if WORKLOADS.setdefault(declared.name, declared) is not declared:
            raise ValueError(f"two workloads are named {declared.name}")
        return rows

    return declare


def once(contender: Contender) -> Measure:
    contender.prepare()
    with subprocess.Popen(
        [sys.executable, "-IS", PROGRAMS / "stopwatch.py", *map(str, contender.command)],
        cwd=contender.cwd,
        env=VARIABLES | dict(contender.env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        process_group=0,
    ) as process:
        try:
            figures, output = process.communicate(timeout=LONGEST_SECONDS)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode or int(figures.split()[0]) not in contender.statuses or contender.prints not in output:
        raise Failed(f"{contender.name} failed", output[-3000:])
    wall, cpu, peak_mb = map(float, figures.split()[1:])
    return Measure(cpu if contender.counts_cpu else wall, peak_mb)


def run(*command: object, cwd: Path | None = None) -> None:
    """A step of setting up, in the contenders' surroundings."""
    once(Contender(Path(str(command[0])).name, command, cwd))


def race(rows: Sequence[Row], runs: int | None = None) -> list[dict]:
    """Times each contender in turn, and gives the rows as the data file holds them."""
    turns = {each: runs or each.runs or row.runs for row in rows for each in row.contenders}
    taken, results = {each: [] for each in turns}, {}
    for turn in range(max(turns.values())):
        for each in turns:
            if turn < turns[each]:
                taken[each].append(once(each))
            if turn == 0 and each.result:
                results[each] = each.result()
    measures = {
        each: Measure(statistics.median(one.seconds for one in its), max(one.peak_mb for one in its), len(its))
        for each, its in taken.items()
    }
    return [_record(row, measures, _check(row, results)) for row in rows]


def _check(row: Row, results: Mapping[Contender, object]) -> bool:
    """Whether there was anything to check."""
    compared = row.contenders if row.expect is None else [row.ours, *row.peers]
    given = [(each.name, results[each]) for each in compared if each in results]
    given += [("expected", row.expect)] * (row.expect is not None)
    if any(not result or result != given[0][1] for _, result in given):
        raise Failed("the results differ, or are empty", *(f"{name}: {result!r:.600}" for name, result in given))
    return (row.ours in results and len(given) > 1) or bool(row.ours.prints)


def _record(row: Row, measures: Mapping[Contender, Measure], is_checked: bool) -> dict:
    def entry(each: Contender) -> dict:
        return {"name": each.name} | {key: round(value, 4) for key, value in asdict(measures[each]).items()}

    peers = {each.name: measures[each] for each in row.peers}
    figures = Figures(measures[row.ours], measures.get(row.floor), peers, measures)
    return {
        "title": row.title,
        "ours": entry(row.ours),
        "floor": row.floor and entry(row.floor),
        "peers": list(map(entry, row.peers)),
        "targets": {each.text: each.holds(figures) for each in (*row.targets, *headline(figures, row.targets))},
        "checked": is_checked,
        "timed": row.timed,
    }
