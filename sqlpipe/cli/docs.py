"""The command that writes the project's page."""

from typing import Any

import click

from sqlpipe.cli import completion
from sqlpipe.cli.common import VARS, Invocation, command


@command(
    "docs",
    click.argument("verb", metavar="[generate]", required=False),
    click.option(
        "--output",
        "-o",
        metavar="FILE",
        shell_complete=completion.files,
        help="Where to write it (.sqlpipe/docs.html).",
    ),
    click.option("--connect", is_flag=True, help="Look up the columns of datasets on other systems too."),
    click.option("--runs", type=click.IntRange(0), default=500, metavar="N", help="How many runs to include (500)."),
    click.option("--static", is_flag=True, hidden=True, expose_value=False),
    VARS,
)
def docs(cli: Invocation, verb: str | None, **options: Any) -> None:
    """Write lineage, pipelines and past runs as one HTML file that works offline."""
    if verb not in (None, "generate"):
        raise click.UsageError(f"there is no `docs {verb}`. `docs` writes one file, which a browser opens as it is.")
    file = cli.project().docs(**options)
    cli.show(lambda: {"file": file}, lambda: [f"Wrote {file}"])


COMMANDS = (docs,)
