"""What all commands share: their options, their output, and the one place where errors become exit statuses."""

import functools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from sqlpipe.cli import completion, process
from sqlpipe.cli.dbt_flags import without_inert

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.api import Project
    from sqlpipe.spec.runs import Listener, Run

FAILED, REFUSED = 1, 2
_PRINTING = ("query", "compile", "show", "run-operation")
"""Commands whose stdout is their result, with no progress in it."""
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Invocation:
    def __init__(self, options: dict[str, Any]) -> None:
        self.options, self.is_json = options, options["as_json"]
        self.folder = os.path.abspath(options["project_dir"])
        self._project: Project | None = None

    def project(self, threads: int | None = None, *, stub_external: bool = False) -> "Project":
        from sqlpipe.api import Project

        options = self.options
        profiles_dir = options["profiles_dir"] and os.path.abspath(options["profiles_dir"])
        self._project = Project(
            self.folder,
            options["target"],
            profiles_dir=profiles_dir,
            now=options["now"],
            threads=threads,
            listener=self._listener(),
            stub_external=stub_external,
            debug=options["debug"],
        )
        # So that a relative path inside a user's SQL starts at the project too.
        os.chdir(self._project.folder)
        process.settle(entry.type for entry in self._project.target.connections.values())
        return self._project

    def _listener(self) -> "Listener":
        if self.options["quiet"]:
            from sqlpipe.spec.runs import Listener

            return Listener()
        prints_results = self.is_json or click.get_current_context().info_name in _PRINTING
        out = sys.stderr if prints_results else sys.stdout
        if out.isatty() and os.environ.get("TERM") != "dumb":
            from sqlpipe.report.live import LiveView

            return LiveView(out)
        from sqlpipe.report.progress import Lines

        return Lines(out)

    def show(self, document: Callable[[], Any], lines: Callable[[], Iterable[str]] = tuple) -> None:
        if self.is_json:
            from sqlpipe.sql.json import pieces

            sys.stdout.writelines(pieces(document()))
            print()
        else:
            sys.stdout.writelines(f"{line}\n" for line in lines())
        sys.stdout.flush()

    def show_rows(self, table: "pa.Table") -> None:
        from sqlpipe.report import documents, text

        names = table.column_names
        self.show(
            lambda: {"columns": names, "rows": documents.rows(table)}, lambda: text.table(names, documents.rows(table))
        )

    def conclude(self, run: "Run") -> int:
        from sqlpipe.report import documents, text

        self.show(lambda: documents.whole(run))
        if run.succeeded:
            return 0
        click.echo(
            f"error: {text.printable(run.error or '')}\nTo go on from there: sqlpipe retry {run.run_id}", err=True
        )
        return FAILED

    def fail(self, error: BaseException) -> int:
        from sqlpipe.report.text import printable
        from sqlpipe.spec.errors import Refused, explained, trace

        if run := getattr(error, "run", None):
            return self.conclude(run)
        if isinstance(error, KeyboardInterrupt):
            status, problems = "Cancelled", ["cancelled by a signal"]
        else:
            status = "Refused" if isinstance(error, Refused) else "Failed"
            problems = [str(problem) for problem in Refused(explained(error)).problems]
        if self.options["debug"]:
            problems[-1] += f"\n{trace(error)}"
        problems = [self._project.secrets.mask(problem) if self._project else problem for problem in problems]
        self.show(lambda: {"status": status, "problems": problems})
        click.echo("\n".join(f"error: {printable(problem)}" for problem in problems), err=True)
        return REFUSED if isinstance(error, Refused) else FAILED

    def close(self) -> None:
        if self._project:
            self._project.close()


def _parse_now(context: click.Context, _: click.Parameter, text: str | None) -> Any:
    import datetime as dt

    if text and re.search(r":\d\d\.\d{7}", text):
        # ADF's clock has one more digit than a datetime.
        context.meta["exact_now"] = text
    try:
        return text and dt.datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("write it like 2027-01-31T07:00:00Z") from None


def _parse_vars(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    if not text:
        return {}
    from sqlpipe.project import yaml
    from sqlpipe.spec.errors import SqlpipeError

    try:
        return yaml.mapping(*yaml.parse(text, "--vars"), "it")
    except SqlpipeError as error:
        raise click.BadParameter(f"{error.message}\nWrite it like '{{day: 2027-01-31, limit: 10}}'.") from None


def parse_pairs(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


_SHARED = (
    click.option(
        "--project-dir",
        default=".",
        envvar="SQLPIPE_PROJECT_DIR",
        metavar="DIR",
        shell_complete=completion.folders,
        help="The project folder.",
    ),
    click.option(
        "--profiles-dir",
        envvar="SQLPIPE_PROFILES_DIR",
        metavar="DIR",
        shell_complete=completion.folders,
        help="The folder of profiles.yml.",
    ),
    click.option(
        "--target",
        "-t",
        envvar="SQLPIPE_TARGET",
        metavar="NAME",
        shell_complete=completion.targets,
        help="A target of the profile.",
    ),
    click.option("--now", callback=_parse_now, metavar="ISO", help="The clock of templates."),
    click.option("--json", "as_json", is_flag=True, help="One JSON document on stdout; all else on stderr."),
    click.option("--quiet", "-q", is_flag=True, help="Show no progress."),
    click.option("--debug", is_flag=True, help="Show tracebacks."),
)
VARS = click.option("--vars", callback=_parse_vars, metavar="YAML", help="Vars, such as '{day: 2027-01-31}'.")
PARAMETERS = click.option(
    "--param",
    "-p",
    "parameters",
    multiple=True,
    callback=parse_pairs,
    metavar="KEY=VALUE",
    help="A pipeline parameter.",
)
TARGET_PATH = click.option(
    "--target-path",
    envvar="DBT_TARGET_PATH",
    metavar="DIR",
    shell_complete=completion.folders,
    help="The folder for manifest.json.",
)
THREADS = click.option("--threads", type=click.IntRange(1, 256), metavar="N", help="How many to run at once.")
_SELECT = ("--select", "-s", "--models", "--model", "-m")
_TYPES = ("--resource-type", "--resource-types")
_OTHER_TYPES = ("--exclude-resource-type", "--exclude-resource-types")
SELECTION = (
    click.option(
        *_SELECT,
        "select",
        multiple=True,
        metavar="SELECTOR...",
        shell_complete=completion.models,
        help="name, +name, name+, tag:x, a path.",
    ),
    click.option(
        "--exclude", multiple=True, metavar="SELECTOR...", shell_complete=completion.models, help="Nodes to leave out."
    ),
    click.option("--selector", metavar="NAME", help="A selection from selectors.yml."),
    click.option(*_TYPES, "resource_types", multiple=True, metavar="TYPE...", help="Only nodes of these types."),
    click.option(*_OTHER_TYPES, "exclude_resource_types", multiple=True, metavar="TYPE...", help="None of these."),
    click.option(
        "--indirect-selection",
        type=click.Choice(["eager", "cautious", "buildable", "empty"]),
        envvar="DBT_INDIRECT_SELECTION",
        help="Which tests a node brings (eager).",
    ),
    VARS,
)


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """As in dbt, `--select a b` takes both."""
        spread: list[str] = []
        flag = None
        for argument in args:
            if argument.startswith("--") and "\n" in argument.partition("=")[0]:
                # SQL that begins with a comment is no option.
                argument = f" {argument}"
            if argument.startswith("-"):
                name = argument.partition("=")[0]
                flag = name if name in (*_SELECT, "--exclude", *_TYPES, *_OTHER_TYPES) else None
            elif flag and spread[-1] != flag and self.name != "copy":
                spread.append(flag)
            spread.append(argument)
        if ctx.resilient_parsing:
            ctx.meta[completion.SPREAD] = flag if self.name != "copy" else None
            return super().parse_args(ctx, spread)
        with _refusal_shown("--json" in args):
            return super().parse_args(ctx, list(without_inert(spread)))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        return completion.further(ctx, incomplete) or super().shell_complete(ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        with _refusal_shown(ctx.params["as_json"]):
            return super().invoke(ctx)


@contextmanager
def _refusal_shown(is_json: bool) -> Iterator[None]:
    """A slip in the arguments is a refusal like any other, so `--json` still gives its one document."""
    try:
        yield
    except click.UsageError as error:
        if is_json:
            import json

            print(json.dumps({"status": "Refused", "problems": [error.format_message()]}))
        raise


def command(name: str, *options: Decorator) -> Callable[[Callable[..., int | None]], click.Command]:
    """Makes a command of a function that takes an `Invocation` and returns the exit status."""

    def make(function: Callable[..., int | None]) -> click.Command:
        @functools.wraps(function)
        def call(**arguments: Any) -> None:
            shared = ("project_dir", "profiles_dir", "target", "now", "as_json", "quiet", "debug")
            invocation = Invocation({key: arguments.pop(key) for key in shared})
            process.prepare()
            try:
                status = function(invocation, **arguments)
                invocation.close()
                process.finish(status or 0)
            except (click.ClickException, BrokenPipeError):
                raise
            except (Exception, KeyboardInterrupt) as error:
                status = invocation.fail(error)
            sys.exit(status)

        decorated: Callable[..., Any] = call
        for option in reversed((*options, *_SHARED)):
            decorated = option(decorated)
        return click.command(name, cls=_Command)(decorated)

    return make
