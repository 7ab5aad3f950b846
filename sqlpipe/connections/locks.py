"""Locks between processes. The system frees them when their holder dies."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError


def take(file: IO[str], mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def hold(paths: Sequence[Path], control: Control, obstacle: str) -> Iterator[None]:
    """Waits for any one of these lock files, saying which process stands in the way."""
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("a+")) for path in paths]

        def attempt() -> str | None:
            for file in files:
                if take(file):
                    file.truncate(0)
                    print(os.getpid(), file=file, flush=True)
                    return None
            return f"{obstacle} (PID {paths[0].read_text().strip()})"

        control.acquire(attempt)
        yield


def named(thing: object) -> Path:
    """A name on this machine for what is kept between runs about something elsewhere."""
    folder = Path(tempfile.gettempdir(), f"sqlpipe-stores-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise SqlpipeError(f"{folder} belongs to another user", hint="Remove it, or set TMPDIR.")
    return folder / hashlib.sha256(str(thing).encode()).hexdigest()[:32]


def is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            return not take(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False
