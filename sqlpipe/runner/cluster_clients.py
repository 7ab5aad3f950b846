"""Runs spark-submit, or one of Hadoop's clients: programs that log a great deal, and whose job may outlive them."""

import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from sqlpipe.connections.base import Connection
from sqlpipe.connections.programs import program_of
from sqlpipe.runner.context import Context
from sqlpipe.runner.processes import execute, exit_failure, tail
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

_GRACE_SECONDS = 10
_KILL_SECONDS = 60
_SUBMITTED = re.compile(rb"Submitt(?:ed|ing) application (application_\d+_\d+)")
_CHATTER = re.compile(r"^[\d/:.,\- ]+(\[.*?\] )?(INFO|WARN|DEBUG)\b.*\n?|^\s+(at \S+\(|\.\.\. \d+ more).*\n?", re.M)


def run_client(connection: Connection, program: str, arguments: list[str], context: Context) -> str:
    """Gives the end of what the connection's program printed."""
    command = [*program_of(connection, program), *arguments]
    with TemporaryFile() as stdout, TemporaryFile() as stderr:
        try:
            status = execute(command, context, stdout, stderr, env=connection.settings.env, grace=_GRACE_SECONDS)
        except SqlpipeError:
            _kill_applications(connection, stderr, context)
            raise
        printed, logged = tail(stdout), tail(stderr)
    if status:
        # A Python job's traceback is in stdout, and a JVM's error is somewhere in its log.
        raise exit_failure(
            Path(command[0]).name, status, (_CHATTER.sub("", text) for text in (printed, logged)), context
        )
    return printed.rstrip("\r\n")


def _kill_applications(connection: Connection, log: IO[bytes], context: Context) -> None:
    """What a client submitted to YARN goes on without it."""
    log.seek(0)
    submitted = list(dict.fromkeys(found[1].decode() for line in log if (found := _SUBMITTED.search(line))))
    settings, notice = connection.settings, context.control.notice
    if not submitted and settings.deploy_mode == "cluster":
        notice("the client logged no application's id, so a job on YARN may still be going")
    for application in submitted:
        command = [*(settings.program("yarn", connection.folder) or ["yarn"]), "application", "-kill", application]
        try:
            with Control().child(notice, _KILL_SECONDS) as control, TemporaryFile() as said:
                if execute(command, replace(context, control=control), said, said, env=settings.env):
                    raise SqlpipeError(tail(said).strip().rpartition("\n")[2])
        except SqlpipeError as error:
            notice(f"{application} could not be killed, and may still be going: {error.message}")
