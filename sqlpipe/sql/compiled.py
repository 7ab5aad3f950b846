"""The compiled code of models and macros, which is kept between runs.

Code is found by the very text that it was compiled from, and holds nothing of vars, targets or other macros, so it is
never stale. Whatever was compiled by another Python, Jinja or sqlpipe is not read.
"""

import hashlib
import marshal
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import CodeType

import jinja2

from sqlpipe.spec.whole_files import write_whole
from sqlpipe.sql import jinja

_MOST = 20_000
_known: dict[str, CodeType] = {}
_used: set[str] = set()


def has(source: str) -> bool:
    return source in _known


def code(source: str, compile: Callable[[], CodeType]) -> CodeType:
    _used.add(source)
    return _known.get(source) or _known.setdefault(source, compile())


def _seal(body: bytes) -> bytes:
    makers = f"{sys.version} {jinja2.__version__} {os.stat(jinja.__file__).st_mtime_ns}"
    return hashlib.sha256(makers.encode() + body).digest()


@contextmanager
def kept_in(file: Path, *, may_write: bool) -> Iterator[None]:
    """A file that is missing, damaged or cannot be written only costs time."""
    stored: dict[str, CodeType] = {}
    with suppress(OSError):
        content = file.read_bytes()
        stored = marshal.loads(content[32:]) if content[:32] == _seal(content[32:]) else {}
    if len(_known) > _MOST:
        _known.clear()
    _known.update(stored)
    _used.clear()
    yield
    fresh = {source: _known[source] for source in _used.copy() - stored.keys() if source in _known}
    if fresh and may_write:
        body = marshal.dumps(dict([*stored.items(), *fresh.items()][-_MOST // 2 :]))
        with suppress(OSError):
            write_whole(file, _seal(body) + body)
