"""dbt's commands for packages and macros."""

from typing import Any

import click

from sqlpipe.cli.common import VARS, Invocation, command


@command("deps", click.option("--upgrade", is_flag=True, help="Take the newest versions, whatever is locked."))
def deps(cli: Invocation, upgrade: bool) -> None:
    """Install the packages of packages.yml."""
    from dataclasses import asdict
    from pathlib import Path

    from sqlpipe.api.packages import install

    found = install(Path(cli.folder), upgrade=upgrade)
    lines = [f"installed {each.name} from {each.source} {each.version}".rstrip() for each in found]
    cli.show(lambda: {"packages": list(map(asdict, found))}, lambda: lines or ["No packages are listed."])


def _parse_arguments(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    from sqlpipe.project import yaml
    from sqlpipe.spec.errors import SqlpipeError

    try:
        return yaml.mapping(*yaml.parse(text or "", "--args", is_dbt=True), "it")
    except SqlpipeError as error:
        raise click.BadParameter(f"{error.message}\nWrite it like '{{name: orders, days: 10}}'.") from None


@command(
    "run-operation",
    click.argument("macro"),
    click.option("--args", "arguments", callback=_parse_arguments, metavar="YAML", help="The macro's arguments."),
    VARS,
)
def run_operation(cli: Invocation, macro: str, arguments: dict[str, Any], vars: dict[str, Any]) -> int:
    """Call a macro. Only what it logs or prints goes to stdout."""
    from sqlpipe.report.text import printable

    run = cli.project().run_operation(macro, arguments, vars=vars)
    for step in () if cli.is_json else run.steps:
        for line in (step.output or {}).get("printed", ()):
            click.echo(printable(line))
    return cli.conclude(run)


COMMANDS = (deps, run_operation)
