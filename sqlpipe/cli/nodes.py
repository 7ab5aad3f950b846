"""dbt's commands that build nothing."""

import os
from typing import Any

import click

from sqlpipe.cli.common import SELECTION, TARGET_PATH, VARS, Invocation, command


@command(
    "show",
    click.option("--inline", metavar="SQL", help="Show this instead."),
    click.option("--limit", type=click.IntRange(-1), default=5, metavar="N", help="How many rows (5); -1 for all."),
    click.option("--output", type=click.Choice(["text", "json"]), help="json: dbt's form, a list of objects."),
    *SELECTION,
)
def show(cli: Invocation, output: str | None, **options: Any) -> None:
    """Run one model's SELECT and show its first rows. Builds nothing."""
    from sqlpipe.report import documents, text
    from sqlpipe.sql.json import dumps

    table = cli.project().show(**options)
    names, rows = table.column_names, list(documents.rows(table))
    objects = {"show": (dict(zip(names, row, strict=True)) for row in rows)}
    cli.show(
        lambda: {"columns": names, "rows": rows},
        lambda: [dumps(objects)] if output == "json" else text.table(names, rows),
    )


@command("parse", VARS, TARGET_PATH)
def parse(cli: Invocation, **options: Any) -> None:
    """Read the project, and write its manifest.json."""
    name = os.path.relpath(cli.project().parse(**options), cli.folder)
    cli.show(lambda: {"files": [name]}, lambda: [f"wrote {name}"])


@command("clean")
def clean(cli: Invocation) -> None:
    """Remove the project's clean-targets."""
    removed = cli.project().clean()
    cli.show(lambda: {"removed": removed}, lambda: (f"removed {name}" for name in removed))


COMMANDS = (show, parse, clean)
