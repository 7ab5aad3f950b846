"""What a row has to meet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    seconds: float
    peak_mb: float
    runs: int = 1


@dataclass(frozen=True)
class Figures:
    ours: Measure
    floor: Measure | None
    peers: Mapping[str, Measure]
    of: Mapping[object, Measure]
    """By contender, for all that were interleaved with this row."""

    def best(self, peer: str = "") -> float:
        return min(each.seconds for name, each in self.peers.items() if name.startswith(peer))


@dataclass(frozen=True)
class Target:
    text: str
    holds: Callable[[Figures], bool]
    is_against_best_peer: bool = False


def within(times: float) -> Target:
    return Target(f"within {times:g}x", lambda it: it.ours.seconds <= times * it.floor.seconds)


def faster(times: float, than: str = "") -> Target:
    """Than the best peer, or the best whose name starts with `than`."""
    text = f"{times:g}x faster than {than}" if than else f"{times:g}x faster"
    return Target(text, lambda it: it.best(than) >= times * it.ours.seconds, is_against_best_peer=not than)


def under_mb(limit: int) -> Target:
    return Target(f"under {limit} MB", lambda it: it.ours.peak_mb < limit)


LARGE = within(1.3)
AS_FAST = within(1.1)
LINEAR = Target(
    "10x the time and memory at most",
    lambda it: it.ours.seconds <= 10 * it.floor.seconds and it.ours.peak_mb <= 10 * it.floor.peak_mb,
)
FLAT = Target("flat memory", lambda it: it.ours.peak_mb <= 1.25 * it.floor.peak_mb)


def headline(figures: Figures, declared: Sequence[Target]) -> list[Target]:
    """Twice as fast as the best peer, unless the floor itself is not, or the row has such a target of its own."""
    if not figures.peers or any(each.is_against_best_peer for each in declared):
        return []
    return [] if figures.floor and figures.best() < 2 * figures.floor.seconds else [faster(2)]
