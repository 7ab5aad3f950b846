"""Commands that change things."""

from typing import Any

import click

from sqlpipe.cli import completion
from sqlpipe.cli.common import PARAMETERS, SELECTION, TARGET_PATH, THREADS, VARS, Invocation, command, parse_pairs
from sqlpipe.cli.looking import READ

_FULL_REFRESH = click.option("--full-refresh", "-f", is_flag=True, help="Rebuild from nothing, ignoring checkpoints.")
STUB = click.option("--stub-external", is_flag=True, help="Pass over an ADF export's calls to the outside.")
_NODES = (
    *SELECTION,
    _FULL_REFRESH,
    click.option("--fail-fast", "-x", is_flag=True, help="Start nothing more after a failure."),
    click.option("--warn-error", is_flag=True, help="Let a test's warning fail the run."),
    click.option("--store-failures", is_flag=True, help="Keep each test's failing rows in a table."),
    click.option(
        "--changed", is_flag=True, help="Only nodes whose SQL, config or inputs changed since they were built."
    ),
    click.option("--empty", is_flag=True, help="Build each model from no rows."),
    TARGET_PATH,
    click.option("--no-write-json/--write-json", help="Write no manifest.json or run_results.json."),
    THREADS,
)


@command("init", click.argument("folder", required=False, shell_complete=completion.folders))
def init(cli: Invocation, folder: str | None) -> None:
    """Start a small project that builds at once."""
    from pathlib import Path

    from sqlpipe.project import scaffold

    files = scaffold.create(Path(cli.folder, folder or ""))
    cli.show(lambda: {"files": files}, lambda: [*(f"created {name}" for name in files), "Next: sqlpipe build"])


@command("import", click.argument("factory", type=click.Path(exists=True)))
def import_(cli: Invocation, factory: str) -> None:
    """Write an ADF export as a project, in the folder of --project-dir."""
    from pathlib import Path

    from sqlpipe.adf import importing
    from sqlpipe.adf.exports import Export
    from sqlpipe.report.text import printable
    from sqlpipe.spec.errors import refusing

    with refusing():
        imported = importing.plan(Export(Path(factory).resolve()))
        imported.write(Path(cli.folder))
    lines = [*(f"created {name}" for name in imported.files), *(f"note: {note}" for note in imported.notes)]
    cli.show(lambda: {"files": list(imported.files), "notes": imported.notes}, lambda: map(printable, lines))


@command(
    "run", click.argument("pipeline", required=False, shell_complete=completion.pipelines), PARAMETERS, STUB, *_NODES
)
def run(
    cli: Invocation,
    pipeline: str | None,
    parameters: dict[str, str],
    threads: int | None,
    stub_external: bool,
    **selection: Any,
) -> int:
    """Run a pipeline; or, without one, the models."""
    if pipeline is None:
        if parameters:
            raise click.UsageError("-p is for a pipeline's parameters; models take --vars.")
        return cli.conclude(cli.project(threads).build(**selection, command="run"))
    variables = selection.pop("vars")
    if any(value for key, value in selection.items() if key not in ("target_path", "indirect_selection")):
        raise click.UsageError(
            "--select, --exclude and --full-refresh are for models; a pipeline's 'build' has its own."
        )
    return cli.conclude(cli.project(threads, stub_external=stub_external).run(pipeline, parameters, vars=variables))


def _nodes_command(name: str, summary: str) -> click.Command:
    def call(cli: Invocation, threads: int | None, **selection: Any) -> int:
        return cli.conclude(cli.project(threads).build(**selection, command=name))

    call.__doc__ = summary
    return command(name, *_NODES)(call)


@command(
    "retry",
    click.argument("run_id", metavar="[RUN]", required=False, shell_complete=completion.runs),
    PARAMETERS,
    VARS,
    THREADS,
    STUB,
)
def retry(
    cli: Invocation,
    run_id: str | None,
    parameters: dict[str, str],
    vars: dict[str, Any],
    threads: int | None,
    stub_external: bool,
) -> int:
    """Go on from where a run failed, repeating nothing that succeeded."""
    return cli.conclude(cli.project(threads, stub_external=stub_external).retry(run_id, parameters, vars=vars))


@command(
    "copy",
    click.argument("source", metavar="FROM", shell_complete=completion.files),
    click.argument("to", shell_complete=completion.files),
    click.option(
        "--mode", type=click.Choice(["append", "replace", "merge"]), help="Needed if TO exists and there is no key."
    ),
    click.option("--unique-key", multiple=True, metavar="COLUMNS", help="Merge by these; 'auto' is the primary key."),
    click.option("--cursor", metavar="COLUMN", help="Read only rows past the checkpoint."),
    click.option("--lookback", metavar="TIME", help="How far each run reads back (1 hour)."),
    click.option("--page-size", type=int, metavar="N", help="Commit progress every N rows."),
    click.option("--latest-by", multiple=True, metavar="COLUMNS", help="Of two rows with one key, the higher wins."),
    click.option("--replace-by", multiple=True, metavar="COLUMNS", help="Replace whole groups of rows."),
    click.option("--deletes", type=click.Choice(["remove", "mark"]), help="What to do with rows that left the source."),
    click.option("--mapping", multiple=True, callback=parse_pairs, metavar="OLD=NEW", help="Rename a column."),
    click.option("--add", multiple=True, callback=parse_pairs, metavar="NAME=TEXT", help="Add a constant column."),
    READ,
    click.option("--write", multiple=True, callback=parse_pairs, metavar="KEY=VALUE", help="A setting of TO's files."),
    click.option(
        "--rejects",
        metavar="TO",
        shell_complete=completion.files,
        help="Set bad rows aside there, with the reason, and go on.",
    ),
    click.option("--new-files", is_flag=True, help="Load only files that TO has not loaded before."),
    click.option("--allow-empty", is_flag=True, help="Let an empty source empty the destination."),
    _FULL_REFRESH,
    THREADS,
)
def copy(cli: Invocation, source: str, to: str, threads: int | None, **options: Any) -> int:
    """Copy a file, a table or a whole schema. Needs no project.

    Each side is a file, a folder/, a dataset, CONNECTION:TABLE (erp:billing.* for many), or a database URL with #TABLE.
    """
    given = {
        key: ",".join(value) if isinstance(value, tuple) else value
        for key, value in options.items()
        if value or type(value) is int
    }
    return cli.conclude(cli.project(threads).copy(source, to, **given))


@command(
    "checkpoints",
    click.argument(
        "action",
        type=click.Choice(["list", "set", "reset"]),
        default="list",
        metavar="[list | set NAME VALUE | reset NAME]",
    ),
    click.argument("operands", nargs=-1, metavar="", shell_complete=completion.models),
    click.option(
        "--connection", "-c", metavar="NAME", shell_complete=completion.connections, help="List only this connection's."
    ),
)
def checkpoints(cli: Invocation, action: str, operands: tuple[str, ...], connection: str | None) -> None:
    """List, set or reset the checkpoints of incremental loads.

    NAME is a model, or a destination as `checkpoints` lists it.
    """
    from dataclasses import asdict

    from sqlpipe.report import text

    if len(operands) != {"list": 0, "reset": 1, "set": 2}[action]:
        raise click.UsageError("Write `checkpoints`, `checkpoints set NAME VALUE` or `checkpoints reset NAME`.")
    project = cli.project()
    if operands:
        value = operands[1] if action == "set" else None
        project.set_checkpoint(operands[0], value)
        outcome = "reads its whole source" if value is None else f"goes on from {value}"
        cli.show(
            lambda: {"destination": operands[0], "value": value}, lambda: [f"The next load of {operands[0]} {outcome}."]
        )
        return
    found = [asdict(entry) for entry in project.checkpoints(connection)]
    header = ("destination", "source", "cursor", "value", "taken_at")
    cli.show(lambda: {"checkpoints": found}, lambda: text.table(header, (list(entry.values()) for entry in found)))


COMMANDS = (
    init,
    import_,
    run,
    _nodes_command("build", "Build seeds, snapshots and models, publishing each only if it passes its tests."),
    _nodes_command("seed", "Load the CSV files of seeds/."),
    _nodes_command("snapshot", "Record what has changed in the snapshots' sources."),
    _nodes_command("test", "Run the tests."),
    retry,
    copy,
    checkpoints,
)
