"""The page of docs/reference/ that lists the commands."""

from collections import Counter
from collections.abc import Iterable, Iterator

import click

from sqlpipe.cli import main
from tools.markdown import code, page, table

_Row = tuple[str, str, str]
_HEADER = ("Option", "Variable", "Meaning")


def _options(command: click.Command) -> Iterator[_Row]:
    for option in command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(click.Context(command))):
            yield code(record[0]), code(option.envvar or ""), record[1].replace("  ", " ")


def _table(rows: Iterable[_Row]) -> str:
    """Most options have no environment variable, and most tables no column for one."""
    listed = list(rows)
    if any(variable for _, variable, _ in listed):
        return table(_HEADER, listed)
    return table(_HEADER[::2], (row[::2] for row in listed)) if listed else ""


def _parts() -> Iterator[str]:
    commands = {name: main.get_command(click.Context(main), name) for name in main.list_commands(click.Context(main))}
    options = {name: list(_options(command)) for name, command in commands.items() if command}
    uses = Counter(row for rows in options.values() for row in rows)
    everywhere = [row for row, count in uses.items() if count == len(options)]
    shared = [row for row, count in uses.items() if 2 < count < len(options)]
    yield from ("## Options of every command", _table(everywhere), "## Options of several commands", _table(shared))
    for name, command in commands.items():
        assert command
        operands = filter(None, command.collect_usage_pieces(click.Context(command))[1:])
        yield f"## `{name}`"
        yield f"{code(' '.join(('sqlpipe', name, *operands)))}: {' '.join((command.help or '').split())}"
        if taken := [row[0].strip("`").replace(",", "").split() for row in options[name] if row in shared]:
            yield f"It takes {code(*(next(word for word in words if word.startswith('--')) for words in taken))}."
        yield _table(row for row in options[name] if uses[row] <= 2)


def files() -> dict[str, str]:
    return {"commands.md": page("Commands and options", "[Commands](../commands.md)", _parts())}
