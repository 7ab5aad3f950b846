"""The other side of a `python` activity. It runs as a script, and imports nothing of sqlpipe."""

import datetime as dt
import os
import pickle
import sys
import traceback
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

_PLAIN = (type(None), bool, int, float, str, bytes, Decimal, dt.datetime, dt.date, dt.time, dt.timedelta)


def plain(value: Any) -> Any:
    """The value in types that the parent has, and that history can keep."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [plain(item) for item in value]
    return plain(value.item()) if hasattr(value, "item") else str(value)


def main() -> None:
    # What the function prints goes to stderr, so that it cannot mix with the reply.
    reply = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.path.insert(0, str(Path.cwd()))
    try:
        answer = ("", "", plain(resolve_name(sys.argv[1])(**pickle.load(sys.stdin.buffer))))
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if Path(frame.filename).is_relative_to(Path.cwd())
        ]
        frames = [frame for frame in frames if frame.filename != __file__]
        where = f" ({os.path.relpath(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
        answer = (type(error).__name__, f"{error}{where}", None)
    with reply:
        pickle.dump(answer, reply)


if __name__ == "__main__":
    main()
