"""dbt's flags that sqlpipe has no use for. Scripts pass them, before the command or after it."""

from collections.abc import Iterator

import click

_SWITCHES = {"use-colors", "use-colors-file", "partial-parse", "version-check", "send-anonymous-usage-stats"}
_SWITCHES |= {"populate-cache", "cache-selected-only", "static-parser", "introspect", "print"}
_INERT = {f"--{no}{name}" for name in _SWITCHES for no in ("", "no-")} | {"--no-defer", "--no-fail-fast"}
_WITH_A_VALUE = {
    "--log-level",
    "--log-level-file",
    "--log-format",
    "--log-format-file",
    "--log-path",
    "--printer-width",
}
_REFUSED = {
    "--state": "`build --changed` builds what changed, with no state folder.",
    "--defer": "Build the parents too, with +NAME.",
    "--defer-state": "Build the parents too, with +NAME.",
    "--favor-state": "Build the parents too, with +NAME.",
    "--sample": "",
    "--event-time-start": "",
    "--event-time-end": "",
    "--warn-error-options": "--warn-error makes every test's warning an error.",
}


def without_inert(arguments: list[str]) -> Iterator[str]:
    rest = iter(arguments)
    for argument in rest:
        name, has_value, _ = argument.partition("=")
        if name in _REFUSED:
            raise click.UsageError(f"dbt's {name} is not supported. {_REFUSED[name]}".strip())
        if name in _WITH_A_VALUE and not has_value:
            next(rest, None)
        elif name not in _INERT and name not in _WITH_A_VALUE:
            yield argument


class Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Flags that stand before the command are the command's."""
        start = next((index for index, each in enumerate(args) if each in self.commands or each == "list"), 0)
        if start and args[0].startswith("-") and not {"-h", "--help", "--version"}.intersection(args[:start]):
            args = [args[start], *args[start + 1 :], *args[:start]]
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, "ls" if cmd_name == "list" else cmd_name)
