"""PRINT, THROW, RAISERROR and WAITFOR, given the values of their arguments."""

import datetime as dt
import re
from collections.abc import Callable
from typing import Any

from sqlpipe.connections.tsql.errors import Failure, Rejection, refuse
from sqlpipe.connections.tsql.running.state import State

_PLACE = re.compile(r"%%|%([-+0# ]*\d{0,4}(?:\.\d{1,4})?)(?:h|l|I64)?([diosuxX])")
_HIGHEST_NOTICE = 10


def _print(state: State, message: Any) -> None:
    state.session.control.notice("" if message is None else str(message))


def _throw(state: State, *arguments: Any) -> None:
    if not arguments and state.caught:
        raise state.caught
    if len(arguments) != 3:
        raise Rejection("T-SQL syntax: outside CATCH, THROW takes a number, a message and a state")
    number, message, error_state = arguments
    if not isinstance(number, int) or number < 50000:
        raise Failure(35100, f"Error number {number} in the THROW statement is outside the valid range.")
    raise Failure(number, str(message or ""), state=error_state)


def _raiserror(state: State, message: Any, severity: Any, error_state: Any, *arguments: Any) -> None:
    if isinstance(message, int):
        raise refuse("RAISERROR with the number of a stored message")
    pending = iter(arguments)

    def fill(place: re.Match[str]) -> str:
        if place[0] == "%%":
            return "%"
        if (value := next(pending, None)) is None:
            return "(null)"
        return str(f"%{place[1]}{place[2] if isinstance(value, int) else 's'}" % value)

    text = _PLACE.sub(fill, message or "")
    if int(severity or 0) > _HIGHEST_NOTICE:
        raise Failure(50000, text, int(severity), 1 if error_state is None else error_state)
    _print(state, text)


def _wait(state: State, delay: Any) -> None:
    if not (clock := re.fullmatch(r" *(\d\d?):(\d\d?)(?::(\d\d?(?:\.\d+)?))? *", str(delay))):
        raise Failure(148, f"Incorrect time syntax in time string '{delay}' used with WAITFOR.")
    hours, minutes, seconds = (float(part or 0) for part in clock.groups())
    state.session.control.sleep(dt.timedelta(hours=hours, minutes=minutes, seconds=seconds).total_seconds())


COMMANDS: dict[str, Callable[..., None]] = {"PRINT": _print, "THROW": _throw, "RAISERROR": _raiserror, "WAITFOR": _wait}
