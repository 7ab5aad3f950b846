"""The command that looks inside a data flow."""

from typing import Any

import click

from sqlpipe.cli import completion
from sqlpipe.cli.common import PARAMETERS, VARS, Invocation, command


@command(
    "preview",
    click.argument("dataflow", shell_complete=completion.dataflows),
    click.argument("step", required=False),
    click.option("--limit", type=click.IntRange(0), default=100, metavar="N", help="How many rows to show (100)."),
    PARAMETERS,
    VARS,
)
def preview(cli: Invocation, dataflow: str, step: str | None, **options: Any) -> None:
    """Show the rows that leave a step of a data flow, or list its steps. No sink is written."""
    cli.show_rows(cli.project().preview(dataflow, step, **options))


COMMANDS = (preview,)
