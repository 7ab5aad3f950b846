"""The command line. Nothing heavy is imported until a command runs."""

import click

from sqlpipe import __version__
from sqlpipe.cli import alerts, docs, looking, nodes, packages, previewing, running, setup, ticking
from sqlpipe.cli.dbt_flags import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="sqlpipe")
def main() -> None:
    """Move data, transform it with SQL, and run the steps in order.

    Exit status: 0 success, 1 a run failed, 2 refused with nothing run.
    """


for _command in (
    *running.COMMANDS,
    *ticking.COMMANDS,
    *looking.COMMANDS,
    *previewing.COMMANDS,
    *alerts.COMMANDS,
    *docs.COMMANDS,
    *packages.COMMANDS,
    *nodes.COMMANDS,
    *setup.COMMANDS,
):
    main.add_command(_command)
