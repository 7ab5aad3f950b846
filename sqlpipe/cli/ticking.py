"""Commands for runs that start by themselves, and for their history."""

from collections import deque
from typing import TYPE_CHECKING, Any

import click

from sqlpipe.cli import completion
from sqlpipe.cli.common import FAILED, REFUSED, THREADS, VARS, Invocation, command
from sqlpipe.cli.running import STUB

if TYPE_CHECKING:
    from sqlpipe.runner.triggers.ticks import Tick
    from sqlpipe.spec.runs import Run

_STATUSES = ("Succeeded", "Failed", "Cancelled", "Queued", "Running")
_RUNS_REMEMBERED = 1000


def _warn(tick: "Tick", said: list[str]) -> None:
    from sqlpipe.report import history, text

    for line in history.troubles(tick, said):
        click.echo(text.printable(line), err=True)


def _conclude(cli: Invocation, tick: "Tick") -> int:
    from sqlpipe.report import documents

    cli.show(lambda: documents.tick(tick))
    _warn(tick, [])
    return 0 if tick.succeeded else FAILED if tick.runs else REFUSED


@command(
    "tick",
    click.option("--watch", is_flag=True, help="Keep ticking until stopped, in place of cron."),
    click.option(
        "--interval", type=click.FloatRange(0.1, 86400), default=5, metavar="SECONDS", help="For --watch (5)."
    ),
    click.option(
        "--since", metavar="TIME", help="Pass over all that came due by then (or by `now`), and count from there."
    ),
    STUB,
    THREADS,
    VARS,
)
def tick(
    cli: Invocation, watch: bool, interval: float, stub_external: bool, threads: int | None, **options: Any
) -> int:
    """Start the runs that are due, and wait for them. This is the one cron line."""
    from sqlpipe.api.ticking import Stopped
    from sqlpipe.report import documents
    from sqlpipe.spec.runs import Status

    project = cli.project(threads, stub_external=stub_external)
    runs, said = deque["Run"](maxlen=_RUNS_REMEMBERED), list[str]()
    try:
        if not watch:
            return _conclude(cli, project.tick(**options))
        for each in project.watch(interval, **options):
            _warn(each, said)
            runs += each.runs
            said = each.problems
    except Stopped as stop:
        if not watch:
            return max(_conclude(cli, stop.tick), FAILED)
        last = stop.tick
    _warn(last, said)
    is_cut_short = any(run.status is Status.CANCELLED for run in last.runs)
    last.runs = [*runs, *last.runs]
    cli.show(lambda: documents.tick(last))
    return FAILED if is_cut_short else 0


@command(
    "backfill",
    click.argument("pipeline", shell_complete=completion.pipelines),
    click.option("--from", "start", required=True, metavar="TIME", help="Windows that start at or after this."),
    click.option("--to", "end", required=True, metavar="TIME", help="Windows that start before this."),
    click.option("--trigger", metavar="NAME", help="Only this one of the pipeline's window triggers."),
    click.option("--rerun", is_flag=True, help="Run windows that have succeeded, too."),
    STUB,
    THREADS,
    VARS,
)
def backfill(cli: Invocation, stub_external: bool, threads: int | None, **options: Any) -> int:
    """Run past windows, oldest first. A time with no zone is in the trigger's."""
    from sqlpipe.api.ticking import Stopped

    try:
        return _conclude(cli, cli.project(threads, stub_external=stub_external).backfill(**options))
    except Stopped as stop:
        return max(_conclude(cli, stop.tick), FAILED)


@command(
    "runs",
    click.argument("run_id", metavar="[RUN]", required=False, shell_complete=completion.runs),
    click.option("--limit", type=click.IntRange(1), default=50, metavar="N", help="How many to list (50)."),
    click.option("--pipeline", metavar="NAME", shell_complete=completion.pipelines, help="Only this pipeline's."),
    click.option("--trigger", metavar="NAME", help="Only this trigger's."),
    click.option("--status", type=click.Choice(_STATUSES, case_sensitive=False), multiple=True, help="Only these."),
    click.option("--since", metavar="TIME", help="Started at or after a time, or within a length such as '3 days'."),
    click.option("--until", metavar="TIME", help="Started before a time."),
    click.option("--failed-windows", is_flag=True, help="Only the last run of each window that has yet to succeed."),
    click.option("--full", is_flag=True, help="With RUN: every iteration, and every line of SQL."),
)
def runs(cli: Invocation, run_id: str | None, limit: int, failed_windows: bool, full: bool, **filters: Any) -> None:
    """List past runs, newest first, or show one run's steps."""
    from sqlpipe.report import documents, history

    project = cli.project()
    if run_id:
        if failed_windows or any(filters.values()):
            raise click.UsageError("The filters are for the list; leave out RUN.")
        run = project.find_run(run_id)
        cli.show(lambda: documents.whole(run), lambda: history.tree(run, is_full=full))
        return
    found = project.runs(limit, failed_windows=failed_windows, **filters)
    open_windows = [] if failed_windows or any(filters.values()) else project.runs(limit, failed_windows=True)
    # However many runs follow it, a failed window stays in the list.
    found += [run for run in open_windows if run not in found]
    cli.show(
        lambda: {"runs": map(documents.summary, found), "failed_windows": map(documents.summary, open_windows)},
        lambda: history.listing(found, open_windows),
    )


@command(
    "cancel",
    click.argument("run_id", metavar="RUN", shell_complete=completion.runs),
    click.option(
        "--give-up", is_flag=True, help="Forget the window of a run that failed, so that nothing waits for it."
    ),
)
def cancel(cli: Invocation, run_id: str, give_up: bool) -> int:
    """Stop a run that is going or queued, and wait until it has ended."""
    from sqlpipe.report import documents

    run = cli.project().cancel(run_id, give_up=give_up)
    outcome = "its window is given up" if give_up else run.status if run.has_ended else "asked to stop, and still going"
    cli.show(lambda: documents.summary(run), lambda: [f"Run {run.run_id}: {outcome}"])
    return 0 if run.has_ended else FAILED


@command(
    "trigger",
    click.argument("old", metavar="PIPELINE/NAME"),
    click.option("--renamed", metavar="PIPELINE/NAME", help="This new trigger goes on from where it was."),
    click.option("--removed", is_flag=True, help="No new trigger takes its place."),
    VARS,
)
def trigger(cli: Invocation, old: str, removed: bool, **options: Any) -> None:
    """Say what became of a trigger that has gone, when a tick asks."""
    if removed == bool(new := options["renamed"]):
        raise click.UsageError("Give one of --renamed and --removed.")
    cli.project().account_for_trigger(old, **options)
    cli.show(lambda: {"trigger": old, "renamed": new}, lambda: [f"{old} is now {new}" if new else f"{old} is removed"])


COMMANDS = (tick, backfill, runs, cancel, trigger)
