"""What a shell offers for an argument or an option's value."""

import os
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from sqlpipe.project.names import Names

VARIABLE = "_SQLPIPE_COMPLETE"
SPREAD = "sqlpipe.spread"
"""In a context's `meta`: the option that takes further words, if the line ends in its values."""
Completer = Callable[[click.Context, click.Parameter, str], list[Any]]


def files(context: click.Context, parameter: click.Parameter, word: str) -> list[Any]:
    return click.Path().shell_complete(context, parameter, word)


def folders(context: click.Context, parameter: click.Parameter, word: str) -> list[Any]:
    return click.Path(file_okay=False).shell_complete(context, parameter, word)


def _of_project(listed: Callable[["Names"], Iterable[str]], before: str = "") -> Completer:
    """`before` is a pattern of what may stand before a name, in the same word."""

    def complete(context: click.Context, _: click.Parameter, word: str) -> list[str]:
        from pathlib import Path

        from sqlpipe.project.names import Names

        given, lead = context.params, found[0] if (found := re.match(before, word)) else ""
        try:
            folder, profiles_dir = Path(given.get("project_dir") or ".").expanduser(), given.get("profiles_dir")
            project = Names(folder.resolve(), profiles_dir and Path(profiles_dir).expanduser(), given.get("target"))
            names = [lead + name for name in listed(project)]
        except Exception:
            # Whatever is wrong, the command will say so. An error here would land in the middle of the line.
            return []
        return [_typed(name) for name in dict.fromkeys(names) if name.startswith(word) and name.isprintable()]

    return complete


def _typed(name: str) -> str:
    """zsh and fish quote what they insert, and bash does not."""
    import shlex

    return shlex.quote(name) if os.environ.get(VARIABLE, "").startswith("bash") else name


def further(context: click.Context, word: str) -> list[Any] | None:
    """For the second and later values of `--select a b`, which click takes for arguments."""
    for option in () if word.startswith("-") else context.command.params:
        if context.meta.get(SPREAD) in option.opts:
            return option.shell_complete(context, word)
    return None


def pipelines(context: click.Context, parameter: click.Parameter, word: str) -> list[Any]:
    found = further(context, word)
    return _of_project(lambda names: names.pipelines())(context, parameter, word) if found is None else found


dataflows = _of_project(lambda names: names.dataflows())
models = _of_project(lambda names: names.models(), before=r"(.*,)?(\d*\+|@)?")
targets = _of_project(lambda names: names.targets())
connections = _of_project(lambda names: names.connections())
runs = _of_project(lambda names: names.runs())
