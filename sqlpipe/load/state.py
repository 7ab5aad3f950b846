"""What a destination remembers of its loads. It is published together with their rows."""

import hashlib
from dataclasses import asdict, dataclass, field
from typing import Any

MAX_REMEMBERED = 1000
ANY_WRITER = "*"
"""Holds a checkpoint that a user set before the first load, for that load to take over."""


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    label: str = ""
    source: str = ""
    """A digest of where the rows come from."""
    fingerprint: str = ""
    """A digest of the source, its SELECT, columns, cursor and key."""
    cursor: str | None = None
    type: str | None = None
    value: str | None = None
    """The source's highest cursor when the last read started, as text at full precision."""
    settled: str | None = None
    """For a cursor that is not a time: the highest value below which no late row can still appear."""
    unsettled: list[tuple[str, float]] = field(default_factory=list)
    """Later values, each with the time it was taken."""
    taken_at: float | None = None
    site: str = ""
    """A digest of where a source query is written, which stays the same when the query is edited."""

    @property
    def is_set_by_hand(self) -> bool:
        """No load has moved it since, so it is where the user wants to start, whatever is there."""
        return self.value is not None and self.taken_at is None


@dataclass
class State:
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)
    """By writer: several copies may feed one destination."""
    loads: dict[str, int] = field(default_factory=dict)
    """The rows of recent appends by load id, so that a retry does not repeat one."""
    paging: dict[str, tuple[str, Checkpoint]] = field(default_factory=dict)
    """By writer: what its unfinished pages were read for, and the checkpoint they will publish."""
    files: dict[str, dict[str, str]] = field(default_factory=dict)
    """By source: the files that `new_files` has loaded. None is ever forgotten, lest it be loaded again."""
    shapes: dict[str, dict[str, str]] = field(default_factory=dict)
    """By dataset on a service: the fields that it has had, since those of an increment may be fewer."""

    @classmethod
    def decode(cls, record: dict[str, Any]) -> "State":
        return cls(
            {writer: Checkpoint(**fields) for writer, fields in record.get("checkpoints", {}).items()},
            record.get("loads", {}),
            {writer: (token, Checkpoint(**fields)) for writer, (token, fields) in record.get("paging", {}).items()},
            record.get("files", {}),
            record.get("shapes", {}),
        )

    def encode(self) -> dict[str, Any]:
        record = {
            "checkpoints": {writer: asdict(checkpoint) for writer, checkpoint in _latest(self.checkpoints).items()},
            "loads": _latest(self.loads),
            "paging": {writer: [token, asdict(checkpoint)] for writer, (token, checkpoint) in self.paging.items()},
            "files": {source: dict(seen) for source, seen in self.files.items()},
            "shapes": _latest(self.shapes),
        }
        return {key: value for key, value in record.items() if value}


def _latest(entries: dict[str, Any]) -> dict[str, Any]:
    return dict(list(entries.items())[-MAX_REMEMBERED:])
