"""A Python file or a jar through spark-submit, or a notebook on a Spark connection."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import Field

from sqlpipe.connections.programs import program_of
from sqlpipe.runner.activities.jobs import Job
from sqlpipe.runner.cluster_clients import run_client
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Text, Texts
from sqlpipe.spec.datasets import TARGET
from sqlpipe.spec.errors import SqlpipeError

URI = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:/")
_LISTS = ("jars", "py_files", "files", "archives")


class Spark(Job):
    """Runs a Python file or a jar through `spark-submit`, or a notebook on a Spark connection."""

    shorthand, outputs = "file", ("stdout", "exit_value")
    takes = {"file": ("class", "args", "conf", "proxy_user", *_LISTS), "notebook": ("parameters",)}

    connection: Text = TARGET
    """One of type `spark`."""
    file: Text | None = None
    """A Python file or a jar: a path in the project, or a URI."""
    main_class: Text | None = Field(None, alias="class")
    """The jar's main class."""
    args: tuple[Text, ...] = ()
    """The job's arguments."""
    conf: dict[Text, Text] = {}
    """Spark's settings, over the connection's."""
    jars: Texts = ()
    """Jars for the class path."""
    py_files: Texts = ()
    """Python files and archives for the Python path."""
    files: Texts = ()
    """Files for each executor's folder."""
    archives: Texts = ()
    """Archives to unpack there."""
    proxy_user: Text | None = None
    """The user to run as."""
    notebook: Text | None = None
    """A notebook's file in the project."""
    parameters: dict[Text, Any] = {}
    """The notebook's."""

    def run(self, context: Context) -> dict[str, Any]:
        if self.notebook:
            from sqlpipe.runner.notebooks import run_notebook

            value = run_notebook(context, self.connection, Path(self.notebook), self.parameters)
            return {"stdout": "", "exit_value": value}
        connection = context.workspace.connections[self.connection]
        program_of(connection, "submit")
        settings = connection.settings
        options = {
            "master": settings.master,
            "deploy-mode": settings.deploy_mode,
            "class": self.main_class,
            "proxy-user": self.proxy_user,
            **{
                key.replace("_", "-"): listed([_located(each, context) for each in getattr(self, key)])
                for key in _LISTS
            },
        }
        arguments = [word for name, value in options.items() if value for word in (f"--{name}", value)]
        for name, value in (settings.conf | self.conf).items():
            context.workspace.secrets.add_setting(name.replace(".", "_"), value)
            arguments += ["--conf", f"{name}={value}"]
        arguments += [_located(self.file or "", context), *self.args]
        return {"stdout": run_client(connection, "submit", arguments, context), "exit_value": None}


def listed(paths: list[str]) -> str:
    """As Spark's and Hadoop's options take several files."""
    if odd := next((path for path in paths if "," in path), None):
        raise SqlpipeError(f"the path '{odd}' has a comma, which would be read as two paths", hint="Rename it.")
    return ",".join(paths)


def _located(path: str, context: Context) -> str:
    """A URI or an absolute path, which no option looks like."""
    if URI.match(path):
        return path
    full = context.workspace.catalog.folder / os.path.expanduser(path)
    # An archive's alias follows a #, and Spark expands a glob.
    if not full.exists() and not set(path) & set("#*"):
        raise SqlpipeError(f"there is no file {full}")
    return str(full)
