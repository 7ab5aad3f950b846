"""Notebooks: as a job on Databricks, or the exported file on a Spark connection."""

import os
from pathlib import Path
from typing import Any

from sqlpipe.adf.activities.external.code import Word, code_folder
from sqlpipe.adf.activities.external.databricks import databricks_output, on_databricks, remote_path
from sqlpipe.adf.activities.external.spark import note_uninstalled
from sqlpipe.adf.expressions import to_text
from sqlpipe.connections.base import Connection
from sqlpipe.runner.activities import Action
from sqlpipe.runner.activities.databricks import workspace_named
from sqlpipe.runner.activities.spark import Spark
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.pipelines import Parameter


class _Notebook(Action):
    connection: Text
    notebook: Text
    parameters: dict[Text, Any] = {}
    libraries: tuple[dict[Text, Any], ...] = ()
    conf: dict[Text, Word] = {}

    def _run(self, parameters: dict[str, Any], suffixes: tuple[str, ...], context: Context) -> dict[str, Any]:
        if workspace := workspace_named(self.connection, context):
            texts = {name: to_text(value) for name, value in parameters.items()}
            more = {"parameters": texts, "libraries": self.libraries, "conf": self.conf}
            return on_databricks(self.connection, context, notebook=remote_path(self.notebook, workspace), **more)
        connection = context.workspace.connections[self.connection]
        if unset := [name for name in self.conf if name not in connection.settings.conf]:
            hint = f"Set it in 'conf' of the connection '{self.connection}'."
            raise unsupported(f"a notebook's own setting '{unset[0]}'", hint=hint)
        note_uninstalled(self.libraries, context)
        file = _find(self.notebook, suffixes, connection)
        return Spark.parse({"connection": self.connection, "notebook": str(file), "parameters": parameters}).run(
            context
        )


class DatabricksNotebook(_Notebook):
    def run(self, context: Context) -> dict[str, Any]:
        texts = {name: to_text(value) for name, value in self.parameters.items()}
        return databricks_output(self._run(texts, ("", ".py", ".sql", ".ipynb", ".scala", ".r"), context))


class SynapseNotebook(_Notebook):
    types: dict[Text, Text] = {}

    def run(self, context: Context) -> dict[str, Any]:
        typed = {
            name: Parameter.parse({"type": self.types[name]}).convert(name, value)
            if name in self.types
            else to_text(value)
            for name, value in self.parameters.items()
        }
        result = {"exitCode": 0, "exitValue": self._run(typed, (".json", ".ipynb"), context)["exit_value"]}
        return {"status": {"Status": 1, "Output": {"result": result}}}


def _find(notebook: str, suffixes: tuple[str, ...], connection: Connection) -> Path:
    """A repository seldom has the workspace's folders, so it is the file whose path ends most like the notebook's."""
    root, wanted = code_folder(connection).root, notebook.strip("/").split("/")
    names, found = {f"{wanted[-1]}{suffix}".lower() for suffix in suffixes}, dict[int, list[Path]]()
    for home, inner, files in os.walk(root):
        inner[:] = [name for name in inner if not name.startswith(".")]
        folders = Path(home).relative_to(root).parts
        likeness = max(
            size for size in range(len(wanted)) if not size or list(folders[-size:]) == wanted[-size - 1 : -1]
        )
        for name in (name for name in files if name.lower() in names):
            # A pipeline or dataset often has its notebook's name.
            if not name.lower().endswith(".json") or b'"cells"' in Path(home, name).read_bytes():
                found.setdefault(likeness, []).append(Path(home, name))
    if not found:
        hint = f"Export it as {wanted[-1]}{'.py' if '.py' in suffixes else '.ipynb'}, or set 'code' on the connection."
        raise SqlpipeError(f"the notebook '{notebook}' is not in {root}", hint=hint)
    first, *others = sorted(found[max(found)])
    if others:
        hint = f"Set 'code' on the connection '{connection.name}' to the folder of the right one."
        raise SqlpipeError(f"the notebook '{notebook}' could be {first} or {others[0]}", hint=hint)
    return first
