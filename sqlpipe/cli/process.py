"""Settings of the whole process, which the command may make since it owns it. The Python API makes none of them."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder

_CLIENTS_OF_PANDAS = {"spark", "databricks"}
"""Connection types whose client cannot work without it."""
_finished: list[int] = []


def prepare() -> None:
    gc.disable()
    # The first to be registered is the last to run.
    atexit.register(_leave)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # A closed terminal cancels the run too, unless `nohup` has said otherwise.
    if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", write_through=False)  # type: ignore[union-attr]


def settle(connection_types: Iterable[str]) -> None:
    """Ends start-up, once the project is open."""
    if _CLIENTS_OF_PANDAS.isdisjoint(connection_types):
        sys.meta_path.insert(0, _WithoutPandas())
    # What start-up made lives to the end, so the collector need not look through it again and again.
    gc.freeze()
    # So does most of a project's graph.
    gc.set_threshold(20_000)
    gc.enable()


def finish(status: int) -> None:
    """Says that all is closed, so Python need not take its modules apart. That would add a tenth to a small run."""
    _finished.append(status)


def _leave() -> None:
    if _finished:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(_finished[-1])
    gc.freeze()


class _WithoutPandas:
    """pyarrow imports numpy and pandas if it can, only to ask whether a value is theirs. That doubles a small run."""

    def find_spec(self, name: str, *_: object) -> None:
        is_installed = name in ("numpy", "pandas") and PathFinder.find_spec(name)
        if is_installed and "pyspark" not in sys.modules and not _has_plugins():
            raise ModuleNotFoundError(f"sqlpipe's command does not load {name}", name=name)


@cache
def _has_plugins() -> bool:
    """A plugin may want them, and pyarrow cannot take up numpy later."""
    from importlib.metadata import entry_points

    return any(group.startswith("sqlpipe.") for group in entry_points().groups)
