"""Runs the workloads NAMES (or those of a script, or a pattern; all by default) and rewrites their rows on the page."""

import datetime as dt
import importlib
import json
import pkgutil
import tempfile
import time
import traceback
from collections.abc import Sequence
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks import ROOT, environments, inputs, page, workloads
from benchmarks.harness import WORKLOADS, Failed, Row, Workload, race

RESULTS = "benchmarks/results.json"


def discover() -> bool:
    """Whether every script could be read."""
    is_whole = True
    for script in pkgutil.iter_modules(workloads.__path__):
        try:
            importlib.import_module(f"{workloads.__name__}.{script.name}")
        except Exception:
            traceback.print_exc()
            is_whole = False
    return is_whole


def choose(names: Sequence[str]) -> list[Workload]:
    def named(name: str) -> list[Workload]:
        found = [each for each in WORKLOADS.values() if fnmatch(each.name, name) or each.script == name]
        if not found:
            raise click.UsageError(f"no workload is named {name}; --list shows them")
        return sorted(found, key=lambda each: each.rank)

    return list(dict.fromkeys(each for name in names for each in named(name)))


def _failures(error: Exception, *titles: str) -> list[dict]:
    is_known = isinstance(error, Failed)
    print(*error.args if is_known else traceback.format_exception(error), sep="\n")
    return [{"title": title, "failed": error.args[0] if is_known else type(error).__name__} for title in titles]


def measure(workload: Workload, runs: int | None) -> list[dict]:
    records = []
    try:
        with (
            tempfile.TemporaryDirectory(prefix="sqlpipe-bench-") as folder,
            closing(workload.rows(Path(folder))) as heats,
        ):
            for heat in heats:
                rows = [heat] if isinstance(heat, Row) else heat
                try:
                    records += race(rows, runs)
                except Exception as error:
                    records += _failures(error, *(row.title for row in rows))
                print(*(f"  {page.line(each)}" for each in records[-len(rows) :]), sep="\n", flush=True)
    except Exception as error:
        records += _failures(error, f"`{workload.name}`")
    return records


def publish(root: Path, measured: dict[str, dict]) -> None:
    results = json.loads((root / RESULTS).read_text())
    results["workloads"] |= measured
    results["versions"] |= environments.versions
    # Rows keep their places, in whatever order they were run.
    order = {name: (each.rank, at) for at, (name, each) in enumerate(WORKLOADS.items())}
    results["workloads"] = dict(sorted(results["workloads"].items(), key=lambda item: order.get(item[0], (0, 0))))
    inputs.write(root / RESULTS, json.dumps(results, indent=1) + "\n")
    page.rewrite(root, results)


def bench(chosen: Sequence[Workload], root: Path, runs: int | None = None) -> list[str]:
    """Publishes after each workload, so that a failure or Ctrl-C loses no other. Gives the names that failed."""
    failed, began = [], time.monotonic()
    for number, workload in enumerate(chosen, 1):
        started = time.monotonic()
        print(f"[{number}/{len(chosen)}, {(started - began) / 60:.1f} min] {workload.name}", flush=True)
        # One that was given nothing to time keeps its rows.
        if rows := measure(workload, runs):
            failed += [workload.name] * any("failed" in row for row in rows)
            entry = {
                "script": workload.script,
                "day": str(dt.date.today()),
                "machine": environments.machine(),
                "minutes": round((time.monotonic() - started) / 60, 1),
                "rows": rows,
            }
            publish(root, {workload.name: entry})
    return failed


def _trial() -> Path:
    root = ROOT / ".sqlpipe/bench"
    for name in (page.PAGE, page.MISSES):
        inputs.write(root / name, (ROOT / name).read_text())
    if not (root / RESULTS).exists():
        inputs.write(root / RESULTS, json.dumps({"versions": {}, "workloads": {}}))
    print(f"A trial: its page is {root / page.PAGE}")
    return root


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--skip", multiple=True, help="Leave out a workload, a script or a pattern.")
@click.option("--scale", type=float, help="A trial at this share of each size, once, that leaves the page alone.")
@click.option("--runs", type=click.IntRange(1), help="Run every contender this many times.")
@click.option("--list", "lists", is_flag=True, help="Only list them, in the order that they run.")
@click.option("--page", "only_page", is_flag=True, help="Only rewrite the page, from the data file.")
def main(
    names: Sequence[str], skip: Sequence[str], scale: float | None, runs: int | None, lists: bool, only_page: bool
) -> None:
    is_whole = discover()
    if only_page:
        return publish(ROOT, {})
    chosen = [each for each in choose(names or ["*"]) if each not in choose(skip)]
    if lists:
        return print(*(f"{each.name:<24} {each.script}" for each in chosen), sep="\n")
    environments.product()
    if scale:
        inputs.scale, runs = scale, runs or 1
    with inputs.shared_servers:
        failed = bench(chosen, _trial() if scale else ROOT, runs) + ["a script's import"] * (not is_whole)
    if failed:
        raise click.ClickException(f"failed: {' '.join(failed)}")
    return None


if __name__ == "__main__":
    main()
