"""Tells a service what a load wants, before its rows are fetched. Only then can their columns be known."""

import datetime as dt
import re
from dataclasses import replace
from decimal import Decimal

from sqlpipe.connections.fetching import Fetch
from sqlpipe.connections.services import Since
from sqlpipe.load.state import Checkpoint, State, digest
from sqlpipe.load.watermark import Reading, Window, window_after
from sqlpipe.spec.writes import Write
from sqlpipe.sql import types

_INSTALMENT_ROWS = 100_000


def resume(reading: Reading, previous: Checkpoint, write: Write, state: State) -> Write:
    """Gives the settings to go on with."""
    lowest = _lowest(previous, write)
    reading.fetched_window = None if lowest is None else Window(str(lowest), is_exact=False)
    for fetch in reading.fetches:
        fetch.known = fetch.known or state.shapes.get(_name(fetch), {})
    # These two need the rows that have not changed as well.
    if not (write.deletes or write.replace_by) and (origin := reading.fetched_cursor()):
        fetch, cursor = origin
        fetch.since = None if lowest is None else Since(fetch.column(cursor), lowest)
        if fetch.dataset.ordered and not write.full_refresh:
            # Without a key, the rows of one cursor value must arrive together.
            fetch.in_instalments(cursor, (write.page_size or _INSTALMENT_ROWS) if write.unique_key else None)
            return write.model_copy(update={"page_size": None})
    return write


def remember(reading: Reading, state: State) -> None:
    state.shapes |= {_name(fetch): fetch.known for fetch in reading.fetches if fetch.known}


def _name(fetch: Fetch) -> str:
    return digest(fetch.service.address, fetch.dataset)


def _lowest(previous: Checkpoint, write: Write) -> dt.date | int | Decimal | str | None:
    kind = previous.type or _type_of(previous.value or "")
    if (window := window_after(replace(previous, type=kind), write)) is None:
        return None
    match types.family(kind):
        case "time":
            moment = dt.datetime.fromisoformat(window.start)
            moment -= min(dt.timedelta(seconds=window.overlap), moment.replace(tzinfo=None) - dt.datetime.min)
            return moment.date() if kind == "DATE" else moment
        case "number":
            return int(number) if (number := Decimal(window.start)) == int(number) else number
    return window.start


def _type_of(text: str) -> str:
    """Of a checkpoint that was set by hand, before any load."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return "DOUBLE"
    try:
        dt.datetime.fromisoformat(text)
    except ValueError:
        return "VARCHAR"
    return "TIMESTAMP" if ":" in text else "DATE"
