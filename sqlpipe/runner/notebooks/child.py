"""The process in which a notebook's cells run, with the names that Databricks and Synapse give them."""

import json
import os
import pickle
import re
import subprocess
import sys
import traceback
import uuid
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType, SimpleNamespace
from typing import Any

from sqlpipe.runner.notebooks import cells, checking, widgets
from sqlpipe.runner.notebooks.jobs import Job

MAX_DEPTH = 16
_SYNAPSE_SECONDS = 90
"""How long its `notebook.run` waits, unless told."""


class _Exit(BaseException):
    """No `except Exception` in a cell stops it."""


class _CellFailed(Exception):
    pass


class Notebook:
    def __init__(self, job: Job, spark: Any) -> None:
        self._job, self._spark, self._widgets = job, spark, widgets.Widgets(job.parameters)
        synapse = _module("mssparkutils", notebook=SimpleNamespace(exit=self._exit, run=self._run_as_synapse))
        given = {
            "spark": spark,
            "sql": spark.sql,
            "table": spark.table,
            "display": _display,
            "displayHTML": print,
            "getArgument": self._widgets.getArgument,
            "dbutils": SimpleNamespace(widgets=self._widgets, notebook=SimpleNamespace(exit=self._exit, run=self._run)),
        }
        # The SDK's own would look for a workspace to sign in to.
        _module("databricks.sdk.runtime", **given)
        given |= {"mssparkutils": synapse}
        given |= {"notebookutils": _module("notebookutils", notebook=synapse.notebook, mssparkutils=synapse)}
        # As __main__, its functions are sent to the cluster whole, and not by name.
        self._names = vars(_module("__main__", **given))

    def include(self, file: Path, parameters: Mapping[str, Any]) -> None:
        for cell in cells.read(file, self._job.root):
            try:
                self._do(cell, file)
            except _CellFailed:
                raise
            except (Exception, SystemExit) as error:
                if not (isinstance(error, SystemExit) and not error.code):
                    raise _CellFailed(_described(cell, error)) from error
                raise _Exit(None) from None
            if cell.takes_parameters:
                self._names.update(parameters)

    def _do(self, cell: cells.Cell, file: Path) -> None:
        if cell.language == "python":
            exec(compile(cell.text, cell.label, "exec"), self._names)
        elif cell.language == "sql":
            for statement, values in widgets.statements(cell.text, self._widgets):
                self._names["_sqldf"] = rows = self._spark.sql(statement, values or None)
                if rows.columns:
                    _display(rows)
        else:
            path, parameters, given = cells.included(cell)
            before, self._widgets.given = self._widgets.given, self._widgets.given | given
            self.include(cells.find(path, file, self._job.root), parameters)
            self._widgets.given = before

    def _exit(self, value: Any = "") -> None:
        raise _Exit(str(value))

    def _run_as_synapse(
        self, path: str, timeout_seconds: float = _SYNAPSE_SECONDS, arguments: Any = None
    ) -> str | None:
        return self._run(path, timeout_seconds, arguments)

    def _run(self, path: str, timeout_seconds: float = 0, arguments: Any = None) -> str | None:
        """In a process of its own, so that its timeout can stop it."""
        if len(self._job.tags) >= MAX_DEPTH:
            raise RuntimeError(f"notebooks call each other deeper than the limit of {MAX_DEPTH}")
        file, tag = cells.find(path, self._job.file, self._job.root), uuid.uuid4().hex
        checking.check(file, self._job.root)
        job = replace(self._job, file=file, parameters=dict(arguments or {}), tags=(*self._job.tags, tag))
        with TemporaryDirectory(prefix="sqlpipe-") as folder:
            reply = Path(folder, "reply")
            try:
                ended = subprocess.run(
                    job.command(reply), input=pickle.dumps(job), timeout=timeout_seconds or None, check=False
                )
            except subprocess.TimeoutExpired:
                self._spark.interruptTag(tag)
                raise TimeoutError(f"the notebook '{path}' timed out after {timeout_seconds} s") from None
            value, failure = job.outcome(reply, ended.returncode)
        if failure:
            raise RuntimeError(failure)
        return value


def _module(name: str, **members: Any) -> Any:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(members)
    return module


def _display(value: Any = None, *_: Any, **__: Any) -> None:
    if hasattr(value, "sparkSession"):
        value.show()
    else:
        print(value)


def _described(cell: cells.Cell, error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == cell.label]
    message = re.split(r"\n\nJVM stacktrace:", str(error))[0].strip()[:4000]
    return f"{cell.label}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {message}"


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    reply = Path(sys.argv.pop())
    # So that a cell's own SparkSession.builder.getOrCreate() gives this session.
    os.environ["SPARK_REMOTE"] = job.url
    warnings.filterwarnings("ignore", module=r"pyspark\.")
    from pyspark.logger import PySparkLogger
    from pyspark.sql import DataFrame, SparkSession

    for logger in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(logger).disabled = True
    spark: Any = SparkSession.builder.getOrCreate()
    # The session is its parent's to end.
    spark.release_session_on_close = False
    for tag in job.tags:
        spark.addTag(tag)
    setattr(DataFrame, "display", _display)  # noqa: B010
    sys.path[:0] = [str(job.file.parent), str(job.root)]
    value, failure = None, ""
    try:
        Notebook(job, spark).include(job.file, job.parameters)
    except _Exit as ending:
        value = ending.args[0]
    except _CellFailed as error:
        failure = str(error)
    reply.write_text(json.dumps([value, failure]))


if __name__ == "__main__":
    main()
