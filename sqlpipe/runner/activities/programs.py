"""Activities that run in a child process, which a timeout can really stop."""

import pickle
import re
import sys
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.runner.processes import execute, exit_failure, tail
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql.values import is_list

MAX_OUTPUT_BYTES = 64 * 2**20


def _run(arguments: list[str], context: Context, given: bytes = b"", env: dict[str, str] | None = None) -> bytes:
    """Runs a program in the project folder, and returns what it printed."""
    from tempfile import TemporaryFile

    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(given)
        stdin.seek(0)
        if status := execute(arguments, context, stdout, stderr, stdin=stdin, env=env, limit=MAX_OUTPUT_BYTES):
            raise exit_failure(Path(arguments[0]).name, status, [tail(stderr) or tail(stdout)], context)
        stdout.seek(0)
        return stdout.read()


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
