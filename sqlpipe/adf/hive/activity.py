"""The `hive` activity."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

from sqlpipe.adf.bindings import ServiceField
from sqlpipe.adf.hive.storage import URL, Storage
from sqlpipe.connections.files import Files
from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import SqlpipeError

if TYPE_CHECKING:
    from sqlpipe.adf.hive.script import Variables

_FLAGS = {"--hiveconf": "", "-hiveconf": ""} | dict.fromkeys(("--hivevar", "-hivevar", "--define", "-d"), "hivevar:")


class Hive(Action):
    """Runs a HiveQL script, on DuckDB or on Spark."""

    storage: ServiceField
    """A files connection, whose sub-folders are the containers."""
    script: Text | None = None
    """The script's path in `storage`."""
    query: Text | None = None
    """The script itself."""
    connection: ServiceField | None = None
    """A spark connection. Without one, the script runs on DuckDB."""
    defines: dict[Text, Text] = {}
    """The values of `${hiveconf:name}`."""
    variables: dict[Text, Text] = {}
    """The values of `${hivevar:name}`."""
    arguments: tuple[Text, ...] = ()
    """More of those, as Hive's command line takes them: `--hiveconf` or `--hivevar`, and then `name=value`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.script is None) == (self.query is None):
            raise ValueError("give one of 'script' and 'query'")
        return self

    def files(self, context: Context) -> Files:
        return context.workspace.connections.files(self.storage)

    def spark(self, context: Context) -> str | None:
        return self.connection

    def run(self, context: Context) -> dict[str, Any]:
        from sqlpipe.adf.hive import script

        storage, key = self.located(self.files(context))
        if key and not (file := storage.path(key)).is_file():
            hint = f"Put it there, or bind '{self.storage}'."
            raise SqlpipeError(f"there is no script at {file}", hint=hint)
        text = self.text(storage, key)
        statements = script.statements(text, key or f"the query of '{context.result.name}'", self.values())
        if not text.strip():
            raise SqlpipeError(f"the script {key} is empty")
        if connection := self.spark(context):
            from sqlpipe.adf.hive import on_spark

            on_spark.run(statements, storage, connection, context)
        else:
            from sqlpipe.adf.hive import on_duckdb

            context.result.rows = on_duckdb.run(statements, storage, context)
        return {}

    def located(self, files: Files) -> tuple[Storage, str]:
        """Where the script's paths lead, and its own key there. A query has none."""
        path = self.script or ""
        key = Storage(files, "").key(path if URL.fullmatch(path) else f"/{path}") if path else ""
        return Storage(files, key.partition("/")[0] if "/" in key else ""), key

    def text(self, storage: Storage, key: str) -> str:
        try:
            return storage.path(key).read_bytes().decode("utf-8-sig") if key else self.query or ""
        except UnicodeDecodeError as error:
            raise SqlpipeError(f"{key} is not in UTF-8, as Hive needs it to be", hint="Save it as that.") from error

    def values(self) -> "Variables":
        from sqlpipe.adf.hive.script import Variables

        variables, given = Variables(self.defines, self.variables), iter(self.arguments)
        for flag in given:
            name, is_set, value = next(given, "").partition("=")
            if flag not in _FLAGS or not is_set:
                hint = "Give --hiveconf or --hivevar, and then name=value."
                raise SqlpipeError(f"the argument '{flag}' is not supported by this version of sqlpipe", hint=hint)
            variables.set(_FLAGS[flag] + name, value)
        return variables
