"""A child process, which a timeout can really stop."""

import os
import signal
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import SqlpipeError

_TAIL_BYTES = 2**16


def execute(
    arguments: list[str],
    context: Context,
    stdout: IO[bytes],
    stderr: IO[bytes],
    *,
    stdin: IO[bytes] | None = None,
    env: Mapping[str, str] | None = None,
    folder: Path | None = None,
    limit: int | None = None,
    grace: float = 0,
) -> int:
    """Gives its exit status. It may print `limit` bytes, and when stopped has `grace` seconds to end by itself.

    Its streams are files, not pipes: something that the program leaves running would hold a pipe open.
    """
    import subprocess

    with context.workspace.connections.idle():
        context.control.check()
        try:
            child = subprocess.Popen(
                arguments,
                stdin=stdin or subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                cwd=folder or context.workspace.catalog.folder,
                env={**os.environ, **(env or {})},
                process_group=0,
            )
        except (OSError, ValueError) as error:
            hint = "The first item is the program and the rest are its arguments; no shell reads them."
            raise SqlpipeError(
                f"cannot run '{arguments[0]}': {getattr(error, 'strerror', error)}", hint=hint
            ) from error
        while child.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.02)
            is_flooding = limit and max(os.fstat(file.fileno()).st_size for file in (stdout, stderr)) > limit
            if is_flooding or (context.control.reason and child.returncode is None):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    if grace:
                        os.killpg(child.pid, signal.SIGTERM)
                        child.wait(grace)
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
                context.control.check()
                raise SqlpipeError(f"the program printed more than the limit of {(limit or 0) >> 20} MB")
    return child.returncode


def tail(file: IO[bytes]) -> str:
    """The last lines of what a program printed."""
    start = file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    text = file.read().decode(errors="replace")
    # A line that is cut could start with half of a secret.
    return text.partition("\n")[2] or text if start else text


def exit_failure(program: str, status: int, printed: Iterable[str], context: Context) -> SqlpipeError:
    ends = (context.workspace.secrets.mask(text).strip()[-2000:] for text in printed)
    hint = "\n".join(filter(None, ends)).replace("\n", "\n  ")
    return SqlpipeError(f"{program} exited with status {status}", hint=hint)
