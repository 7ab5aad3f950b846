"""Checkpoints of time cursors, for engines whose own arithmetic or reading of ISO text falls short."""

import datetime as dt

from sqlpipe.spec.errors import SqlError


def moment_of(text: str) -> dt.datetime:
    try:
        return dt.datetime.fromisoformat(text)
    except ValueError:
        raise SqlError(f"the checkpoint '{text}' is not a time") from None


def moved_back(text: str, seconds: float, first_year: int = 1) -> dt.datetime:
    """Down to a whole microsecond, so that the overlap starts at the same row in every system."""
    moment = moment_of(text)
    first = dt.datetime(first_year, 1, 1, tzinfo=moment.tzinfo and dt.UTC)
    return moment - min(dt.timedelta(seconds=seconds), moment - first)


def without_zone(text: str) -> str:
    """The time in UTC, if it has a zone."""
    moment = moment_of(text)
    return (moment.astimezone(dt.UTC) if moment.tzinfo else moment).replace(tzinfo=None).isoformat(" ", "microseconds")
