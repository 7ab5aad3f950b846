"""Spark jobs: through spark-submit, or on Databricks."""

import json
import posixpath
from collections.abc import Iterable
from typing import Any

from pydantic import Field

from sqlpipe.adf.activities.external.code import STORAGE_URL, Code, Name, Word, allowed, inner_path
from sqlpipe.adf.activities.external.databricks import databricks_output, on_databricks, remote_path
from sqlpipe.adf.bindings import ServiceField
from sqlpipe.connections.base import Connection
from sqlpipe.connections.programs import program_of
from sqlpipe.runner.activities import Action
from sqlpipe.runner.activities.databricks import workspace_named
from sqlpipe.runner.activities.spark import Spark
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import SqlpipeError, unsupported

_FOLDERS = {"jars": "jars", "py_files": "pyFiles", "files": "files", "archives": "archives"}
_HARMLESS = (
    *("spark.app.name", "spark.default.parallelism", "spark.cores.max", "spark.network.timeout", "spark.speculation"),
    *("spark.driver.cores", "spark.driver.memory*", "spark.driver.maxResultSize", "spark.executor.cores"),
    *("spark.executor.memory*", "spark.executor.instances", "spark.executor.heartbeatInterval", "spark.task.*"),
    *(
        "spark.dynamicAllocation.*",
        "spark.memory.*",
        "spark.kryoserializer.*",
        "spark.serializer",
        "spark.rpc.message.*",
    ),
    *("spark.yarn.queue", "spark.yarn.maxAppAttempts", "spark.yarn.tags", "spark.sql.adaptive.*", "spark.sql.ansi.*"),
    *("spark.sql.shuffle.*", "spark.sql.session.*", "spark.sql.legacy.*", "spark.sql.parquet.*", "spark.sql.files.*"),
    *("spark.sql.execution.*", "spark.sql.caseSensitive", "spark.sql.*roadcast*", "spark.sql.crossJoin.enabled"),
    "spark.sql.sources.partitionOverwriteMode",
)


class Job(Action):
    connection: Text
    storage: ServiceField | None = None
    root: Text | None = None
    file: Text | None = None
    main_class: Name | None = Field(None, alias="class")
    args: tuple[Word, ...] = ()
    conf: dict[Name, Word] = {}
    proxy_user: Name | None = None
    scans_folder: bool = False
    jars: tuple[Text, ...] = ()
    py_files: tuple[Text, ...] = ()
    files: tuple[Text, ...] = ()
    archives: tuple[Text, ...] = ()
    libraries: tuple[dict[Text, Any], ...] = ()

    def run(self, context: Context) -> dict[str, Any]:
        if workspace := workspace_named(self.connection, context):
            return databricks_output(self._on_databricks(workspace, context))
        return {"stdout": self._submit(context)["stdout"]}

    @property
    def _entry(self) -> str:
        return f"{self.root.rstrip('/')}/{(self.file or '').lstrip('/')}" if self.root else self.file or ""

    def _beside(self, code: Code) -> dict[str, list[Any]]:
        """What ADF takes from the folders `jars`, `pyFiles`, `files` and `archives`."""
        root = self.root or (posixpath.dirname(self._entry) if self.scans_folder else None)
        return {key: [] if root is None else code.listing(f"{root}/{name}") for key, name in _FOLDERS.items()}

    def _submit(self, context: Context) -> dict[str, Any]:
        connection = context.workspace.connections[self.connection]
        program_of(connection, "submit")
        # For its own shells and servers, spark-submit reads options among the job's arguments.
        if (self.main_class or "").startswith("org.apache.spark.") and ".examples." not in (self.main_class or ""):
            raise SqlpipeError(f"an export may not run Spark's own class {self.main_class}")
        # Spark passes over any other setting, and the profile has the last word.
        conf = {key: value for key, value in self.conf.items() if key.startswith("spark.")}
        conf = allowed({key: conf[key] for key in conf if key not in connection.settings.conf}, _HARMLESS, connection)
        is_local = (connection.settings.master or "").startswith("local")

        with Code.of(self.storage, connection, context) as code:

            def fetched(path: str) -> str:
                is_on_cluster = context.workspace.outside.is_live and not is_local and STORAGE_URL.match(path)
                return path if is_on_cluster else code.file(path)

            named = {key: list(getattr(self, key)) for key in _FOLDERS}
            named["jars"] += [each["jar"] for each in self.libraries if "jar" in each]
            named["py_files"] += [each[key] for each in self.libraries for key in ("whl", "egg") if key in each]
            note_uninstalled([each for each in self.libraries if not each.keys() & {"jar", "whl", "egg"}], context)
            if not (self.file or named["jars"]):
                raise SqlpipeError("the activity names no file or jar")
            job: dict[str, Any] = {"file": fetched(self._entry if self.file else named["jars"].pop(0))}
            for key, found in self._beside(code).items():
                job[key] = [*map(fetched, named[key]), *map(code.local, found)]
            # Spark on this machine cannot reach the factory's storage, for which a folder stands in.
            moves = is_local and not code.home.store
            job["args"] = [str(code.locate(each)) if moves and STORAGE_URL.match(each) else each for each in self.args]
            job |= {"connection": self.connection, "class": self.main_class, "proxy_user": self.proxy_user}
            return Spark.parse(job | {"conf": conf}).run(context)

    def _on_databricks(self, workspace: Connection, context: Context) -> dict[str, Any]:
        named = {key: list(getattr(self, key)) for key in _FOLDERS}
        if self.storage:
            with Code.of(self.storage, workspace, context) as code:
                for key, found in self._beside(code).items():
                    named[key] += map(code.home.relative, found)
        lacking = {key: named[key] for key in ("py_files", "files", "archives")}
        for key, value in (lacking | {"proxy_user": self.proxy_user, "scans_folder": self.scans_folder}).items():
            if value:
                raise unsupported(f"'{key}' in a job on Databricks", hint="Bind the service to a spark connection.")
        entry = self.file and remote_path(inner_path(self._entry) if self.root else self._entry, workspace)
        is_python = entry and not entry.lower().endswith(".jar")
        if not (is_python or self.main_class):
            raise SqlpipeError("on Databricks, a jar needs the name of its class")
        jars = [*([] if is_python or not entry else [entry]), *(remote_path(each, workspace) for each in named["jars"])]
        task = {"file": entry} if is_python else {"class": self.main_class}
        libraries = [*({"jar": jar} for jar in jars), *self.libraries]
        return on_databricks(self.connection, context, **task, args=self.args, conf=self.conf, libraries=libraries)


def note_uninstalled(libraries: Iterable[dict[str, Any]], context: Context) -> None:
    for library in libraries:
        context.control.notice(f"the library {json.dumps(library, default=str)} must be installed already")
