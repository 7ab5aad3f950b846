"""Commands that set up an editor and a shell."""

import click

from sqlpipe.cli.common import Invocation, command
from sqlpipe.cli.completion import VARIABLE


@command("schemas")
def schemas(cli: Invocation) -> None:
    """Write JSON Schemas into the project, so that editors complete and check its YAML."""
    from pathlib import Path

    from sqlpipe.project.editors import SETTINGS, set_up
    from sqlpipe.spec.errors import refusing

    with refusing():
        files, unwritten = set_up(Path(cli.folder))
    if unwritten:
        click.echo(f"{SETTINGS} is not plain JSON, so it was left alone. Add this to it:\n{unwritten}", err=True)
    cli.show(lambda: {"files": files}, lambda: (f"wrote {name}" for name in files))


@command("completion", click.argument("shell", type=click.Choice(["bash", "zsh", "fish"])))
def completion(cli: Invocation, shell: str) -> None:
    """Print the script that makes a shell complete commands, options and the project's names."""
    from click.shell_completion import get_completion_class

    kind = get_completion_class(shell)
    assert kind
    script = kind(click.get_current_context().find_root().command, {}, "sqlpipe", VARIABLE).source()
    cli.show(lambda: {"script": script}, lambda: [script])


COMMANDS = (schemas, completion)
