"""Commands that look."""

from collections.abc import Iterator
from typing import Any

import click

from sqlpipe.cli import completion
from sqlpipe.cli.common import FAILED, PARAMETERS, REFUSED, SELECTION, VARS, Invocation, command, parse_pairs

READ = click.option(
    "--read", multiple=True, callback=parse_pairs, metavar="KEY=VALUE", help="A setting of the files that are read."
)


@command(
    "query",
    click.argument("sql"),
    click.option(
        "--connection",
        "-c",
        metavar="NAME",
        shell_complete=completion.connections,
        help="Run it there, not on the target.",
    ),
    click.option("--dialect", metavar="NAME", help="The dialect that it is written in."),
    READ,
    VARS,
)
def query(cli: Invocation, sql: str, **options: Any) -> None:
    """Run templated SQL and show the rows."""
    cli.show_rows(cli.project().query(sql, **options))


@command("describe", click.argument("file", shell_complete=completion.files), READ)
def describe(cli: Invocation, file: str, **options: Any) -> None:
    """Show how a file is read, as a dataset to paste into a project. Needs no project."""
    from sqlpipe.project.loose_files import as_yaml

    block = cli.project().describe(file, **options)
    cli.show(lambda: block, lambda: [as_yaml(block)])


@command(
    "compile",
    click.argument("pipeline", required=False, shell_complete=completion.pipelines),
    click.option("--inline", metavar="SQL", help="Compile this instead."),
    click.option("--to", metavar="DIALECT", help="Write it for duckdb, postgres, tsql or spark, not for the target."),
    PARAMETERS,
    *SELECTION,
)
def compile_(cli: Invocation, pipeline: str | None, parameters: dict[str, str], **options: Any) -> None:
    """Print the SQL of the models, or of a pipeline. Changes nothing."""
    project = cli.project()
    statements = project.compile(pipeline, parameters, **options)
    # SQL Server compiles a batch before it runs any of it, and a view must be made in one of its own.
    ending = ";\nGO\n" if (options["to"] or project.target.dialect) == "tsql" else ";\n"

    def script(name: str, sql: str) -> str:
        may_end_in_comment = "--" in sql.rpartition("\n")[2]
        return f"-- {name}\n{sql}" + ("\n" if may_end_in_comment else "") + ending

    cli.show(
        lambda: {"statements": [{"name": name, "sql": sql} for name, sql in statements]},
        lambda: (script(name, sql) for name, sql in statements),
    )


@command(
    "check", click.option("--connect", is_flag=True, help="Check columns and types against the connections too."), VARS
)
def check(cli: Invocation, **options: Any) -> int:
    """Validate the whole project, and list every problem."""
    from sqlpipe.project.inspection import Findings
    from sqlpipe.report import documents, text
    from sqlpipe.spec.errors import Refused

    try:
        findings = cli.project().check(**options)
    except Refused as refusal:
        findings = Findings([str(problem) for problem in refusal.problems])
    for problem in findings.problems:
        click.echo(f"error: {text.printable(problem)}", err=True)
    cli.show(lambda: documents.findings(findings), lambda: text.findings(findings))
    return REFUSED if findings.problems else 0


@command(
    "diff",
    click.argument("model", shell_complete=completion.models),
    click.option(
        "--against",
        metavar="TARGET",
        shell_complete=completion.targets,
        required=True,
        help="The target to compare with.",
    ),
    click.option("--limit", type=click.IntRange(0), default=50, metavar="N", help="How many rows to show (50)."),
    VARS,
)
def diff(cli: Invocation, model: str, limit: int, **options: Any) -> int:
    """Show the rows of a model that differ between two targets."""
    from sqlpipe.report import documents, text

    found = cli.project().diff(model, **options)
    table, extras = found.rows, found.extra_columns

    def lines() -> Iterator[str]:
        if table.num_rows and limit:
            yield from text.table(table.column_names, documents.rows(table.slice(0, limit)))
        yield from (f"Only {target} has the column {name}." for target, names in extras.items() for name in names)
        totals = ", ".join(f"{count:,} on {target}" for target, count in found.totals.items())
        yield f"{table.num_rows or 'No'} {'row differs' if table.num_rows == 1 else 'rows differ'} ({totals})."

    facts = {"equal": not found, "totals": found.totals, "extra_columns": extras, "columns": table.column_names}
    cli.show(lambda: facts | {"rows": documents.rows(table)}, lines)
    return FAILED if found else 0


@command(
    "eval",
    click.argument("expression"),
    click.option(
        "--context",
        "file",
        metavar="FILE",
        shell_complete=completion.files,
        help="JSON with its parameters, variables, item and activities.",
    ),
    click.option("--dataflow", is_flag=True, help="It is a data flow's expression."),
)
def eval_(cli: Invocation, expression: str, file: str | None, dataflow: bool) -> None:
    """Evaluate an ADF expression, such as "@add(1, 2)"."""
    from sqlpipe.sql.json import dumps

    context = _read_context(cli.folder, file) if file else {}
    if now := cli.options["now"]:
        context["now"] = click.get_current_context().meta.get("exact_now", now)
    value = cli.project().eval(expression, context, dataflow=dataflow)
    cli.show(lambda: {"value": value}, lambda: [value if isinstance(value, str) else dumps(value)])


def _read_context(folder: str, file: str) -> dict[str, Any]:
    import json
    from pathlib import Path

    from sqlpipe.project import yaml
    from sqlpipe.spec.errors import Place, SqlpipeError, refusing

    with refusing():
        try:
            return yaml.mapping(json.loads(yaml.read_bytes(Path(folder, file), file)), Place(file), "the context")
        except (ValueError, RecursionError) as error:
            raise SqlpipeError(f"this is not JSON: {error}", Place.at(file, getattr(error, "lineno", 1))) from None


@command(
    "ls",
    click.option("--output", type=click.Choice(["name", "path", "selector", "json"]), help="One line each, as in dbt."),
    *SELECTION,
)
def ls(cli: Invocation, output: str | None, **selection: Any) -> None:
    """List models, seeds, tests, sources, datasets, pipelines, and triggers with their next fire times."""
    from dataclasses import asdict

    from sqlpipe.report import text

    found = cli.project().ls(**selection)
    cli.show(
        lambda: {"resources": map(asdict, found)},
        lambda: (each.line(output) for each in found if each.selector) if output else text.resources(found),
    )


@command("debug")
def debug(cli: Invocation) -> int:
    """Show the project's setup, and try each connection."""
    from dataclasses import asdict

    from sqlpipe import __version__

    project = cli.project()
    facts = {"version": __version__, "project": project.folder, "profiles": project.profiles_file}
    facts |= {"target": project.target.name, "dialect": project.dialect}
    probes = project.debug()
    lines = [f"{name:<9} {value}" for name, value in facts.items()]
    lines += [f"{'ok' if probe.ok else 'FAILED':<9} {probe.name}: {probe.detail}" for probe in probes]
    cli.show(lambda: {**facts, "connections": map(asdict, probes)}, lambda: lines)
    return 0 if all(probe.ok for probe in probes) else FAILED


COMMANDS = (query, eval_, describe, compile_, check, diff, ls, debug)
