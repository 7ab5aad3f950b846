"""Commands that watch over a project: its alerts, and the freshness of what it reads."""

from typing import Any

import click

from sqlpipe.cli.common import FAILED, THREADS, VARS, Invocation, command


@command(
    "alerts",
    click.argument("verb", metavar="[test]", type=click.Choice(["test"]), required=False),
    click.option("--limit", type=click.IntRange(1), default=50, metavar="N", help="How many to list (50)."),
    VARS,
)
def alerts(cli: Invocation, verb: str | None, limit: int, **options: Any) -> int:
    """List the latest alerts, and any that wait to be delivered; or send each channel a test."""
    from dataclasses import asdict

    from sqlpipe.report import text

    found = cli.project().test_alerts(**options) if verb else cli.project().alerts(limit)
    statuses = [each.status.replace("Waiting", "Failed") if verb else each.status for each in found]
    rows = (
        (f"{each.created_at:%Y-%m-%d %H:%M:%S}", each.channel, status, each.title, each.error or "")
        for each, status in zip(found, statuses, strict=True)
    )
    cli.show(
        lambda: {"alerts": [asdict(each) | {"status": status} for each, status in zip(found, statuses, strict=True)]},
        lambda: text.table(("when (UTC)", "channel", "status", "alert", "error"), rows),
    )
    return FAILED if verb and any(each.error for each in found) else 0


@command(
    "source",
    click.argument("verb", metavar="freshness", type=click.Choice(["freshness"])),
    click.option(
        "--select", "-s", multiple=True, metavar="SELECTOR...", help="source:raw, +model, or a dataset's name."
    ),
    click.option("--exclude", multiple=True, metavar="SELECTOR...", help="Those to leave out."),
    click.option("--selector", metavar="NAME", help="A selector of selectors.yml."),
    THREADS,
    VARS,
)
def source(cli: Invocation, verb: str, threads: int | None, **selection: Any) -> int:
    """Check how old the newest data of each source and dataset is."""
    return cli.conclude(cli.project(threads).freshness(**selection))


COMMANDS = (alerts, source)
