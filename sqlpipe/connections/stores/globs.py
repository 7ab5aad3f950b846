"""Wildcards in a store, meaning what they do to Python's `glob`."""

import fnmatch
import re
from collections.abc import Sequence

from sqlpipe.connections.stores.paths import RemotePath

_FIXED = re.compile(r"(?:\[[*?[]\]|[^*?[])*")


def matching(root: RemotePath, pattern: str) -> list[RemotePath]:
    """The files that a relative pattern matches. Only what lies past its fixed start is listed."""
    fixed = re.sub(r"\[(.)\]", r"\1", _FIXED.findall(pattern)[0])
    folder, _, prefix = fixed.rpartition("/")
    start = root / folder
    steps = pattern.split("/")[len(start.parts) - len(root.parts) :]
    found = start.listing(prefix, None if "**" in steps else len(steps))
    return [file for file in found if file.is_file() and _fits(file.parts[len(start.parts) :], steps)]


def _fits(names: Sequence[str], steps: Sequence[str]) -> bool:
    reached = {0}
    for name in names:
        reached = _past_any_depth(reached, steps)
        open_to = [at for at in reached if at < len(steps) and (steps[at].startswith(".") or not name.startswith("."))]
        reached = {at + (steps[at] != "**") for at in open_to if fnmatch.fnmatchcase(name, steps[at])}
    return len(steps) in _past_any_depth(reached, steps)


def _past_any_depth(reached: set[int], steps: Sequence[str]) -> set[int]:
    """`**` may stand for no folder at all."""
    for at, step in enumerate(steps):
        if step == "**" and at in reached:
            reached.add(at + 1)
    return reached
