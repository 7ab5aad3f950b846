"""Activities that run in a child process, which a timeout can really stop."""

import os
import pickle
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql.values import is_list

MAX_OUTPUT_BYTES = 64 * 2**20


def _run(arguments: list[str], context: Context, given: bytes = b"", env: dict[str, str] | None = None) -> bytes:
    """Runs a program in the project folder, and returns what it printed."""
    import subprocess
    from tempfile import TemporaryFile

    workspace = context.workspace
    # Nameless files, not pipes: something that the program leaves running would hold a pipe open.
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr, workspace.connections.idle():
        stdin.write(given)
        stdin.seek(0)
        try:
            child = subprocess.Popen(
                arguments,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=workspace.catalog.folder,
                env=os.environ | (env or {}),
                process_group=0,
            )
        except OSError as error:
            hint = "The first item is the program and the rest are its arguments; no shell reads them."
            raise SqlpipeError(f"cannot run '{arguments[0]}': {error.strerror}", hint=hint) from error
        while child.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.02)
            is_flooding = max(os.fstat(file.fileno()).st_size for file in (stdout, stderr)) > MAX_OUTPUT_BYTES
            if is_flooding or (context.control.reason and child.returncode is None):
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
                context.control.check()
                raise SqlpipeError(f"the program printed more than the limit of {MAX_OUTPUT_BYTES >> 20} MB")
        stdout.seek(0)
        stderr.seek(0)
        printed, complaints = stdout.read(), stderr.read()
    if child.returncode:
        detail = workspace.secrets.mask((complaints or printed)[-(2**16) :].decode(errors="replace")).strip()[-2000:]
        raise SqlpipeError(
            f"{Path(arguments[0]).name} exited with status {child.returncode}", hint=detail.replace("\n", "\n  ")
        )
    return printed


class Command(Action):
    """Runs a program in the project folder, with no shell. `stdout` lacks its closing line break."""

    shorthand, outputs = "args", ("stdout",)

    args: Annotated[tuple[Text, ...], Field(min_length=1)]
    """The program and its arguments."""
    env: dict[Text, Text] = {}
    """Further environment variables."""

    def run(self, context: Context) -> dict[str, str]:
        # As in a shell's $(...), the closing line break is not part of the value.
        return {"stdout": _run(list(self.args), context, env=self.env).decode(errors="replace").rstrip("\r\n")}


class Python(Action):
    """Calls a function in a child process. The output is what it returns."""

    shorthand, outputs = "call", None

    call: Text
    """`module:function`."""
    arguments: dict[str, Any] = Field(default={}, alias="with")
    """Its keyword arguments."""

    @field_validator("call")
    @classmethod
    def _check_call(cls, call: str) -> str:
        if not re.fullmatch(r"[\w.]+:[\w.]+", call):
            raise ValueError("write it as module:function")
        return call

    def run(self, context: Context) -> Any:
        arguments = {name: list(value) if is_list(value) else value for name, value in self.arguments.items()}
        child = [sys.executable, "-P", str(Path(__file__).with_name("python_child.py")), self.call]
        failure, detail, value = pickle.loads(_run(child, context, pickle.dumps(arguments)))
        if failure:
            raise SqlpipeError(f"{self.call} raised {failure}", hint=detail)
        return value
