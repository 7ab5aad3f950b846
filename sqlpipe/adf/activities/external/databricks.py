"""Runs on Databricks, with the paths and the outputs that ADF has for them."""

import json
from contextlib import suppress
from typing import Any

from sqlpipe.adf.activities.external.code import Word
from sqlpipe.connections.base import Connection
from sqlpipe.runner.activities import Action
from sqlpipe.runner.activities.databricks import Databricks
from sqlpipe.runner.activities.spark import URI
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import SqlpipeError

_DATABRICKS_FAILURE = "3204"


class DatabricksJob(Action):
    connection: Text
    job: int
    parameters: dict[Text, Word] = {}

    def run(self, context: Context) -> dict[str, Any]:
        return databricks_output(on_databricks(self.connection, context, job=self.job, parameters=self.parameters))


def on_databricks(connection: str, context: Context, **settings: Any) -> dict[str, Any]:
    """The native output; or, left for a failure's handlers, ADF's."""
    try:
        context.result.output = None
        return Databricks.parse({"connection": connection, **settings}).run(context)
    except SqlpipeError as error:
        if failed := context.result.output:
            reason = {"runError": error.message, "errorCode": _DATABRICKS_FAILURE}
            context.result.output = databricks_output(failed) | reason
        raise


def databricks_output(native: dict[str, Any]) -> dict[str, Any]:
    output = {"runPageUrl": native["url"], "executionDuration": round(native["duration"])} if "url" in native else {}
    if (value := native["exit_value"]) is None:
        return output
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if str(value).lstrip()[:1] in ("{", "[") else value
    return output | {"runOutput": value}


def remote_path(path: str, workspace: Connection) -> str:
    if URI.match(path) or path.startswith("/"):
        return path
    if not workspace.settings.code:
        hint = f"Give the connection '{workspace.name}' `code:`, the folder or URI there that '{path}' is in."
        raise SqlpipeError(f"Databricks needs to be told where '{path}' is", hint=hint)
    return f"{workspace.settings.code.rstrip('/')}/{path}"
