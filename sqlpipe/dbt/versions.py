"""Semantic versions, and the ranges that packages.yml gives for them."""

import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

from sqlpipe.spec.errors import SqlpipeError

_VERSION = re.compile(r"\s*(>=|<=|>|<|==?)?\s*v?(\d+)\.(\d+)(?:\.(\d+))?-?([0-9A-Za-z.-]*)(?:\+.*)?\s*")
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "==": operator.eq,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
Rank = tuple[int, int, int, bool, tuple[str, ...]]


def _read(text: str) -> tuple[str, Rank]:
    if not (found := _VERSION.fullmatch(text)):
        raise SqlpipeError(f"'{text}' is not a version", hint='Write it like 1.3.0, or [">=1.0.0", "<2.0.0"].')
    # Numbers in a prerelease's name are padded, so that rc10 comes after rc9.
    label = tuple(part.zfill(12) if part.isdigit() else part for part in re.findall(r"\d+|[^\d.-]+", found[5]))
    return found[1] or "=", (int(found[2]), int(found[3]), int(found[4] or 0), not label, label)


def fits(version: str, ranges: Iterable[str]) -> bool:
    bounds = (_read(bound) for each in ranges for bound in each.split(","))
    return all(_COMPARISONS[sign](_read(version)[1], bound) for sign, bound in bounds)


def newest(versions: Iterable[str], ranges: list[str], *, prerelease: bool) -> str | None:
    """A prerelease counts only if that is asked for, or a range names one."""
    prerelease |= any(not _read(bound)[1][3] for each in ranges for bound in each.split(","))
    ranks = {each: _read(each)[1] for each in versions if _VERSION.fullmatch(each) and fits(each, ranges)}
    return max((each for each, rank in ranks.items() if prerelease or rank[3]), key=ranks.__getitem__, default=None)
