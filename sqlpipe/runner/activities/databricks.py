"""A run on Databricks: a notebook, a Python file, a jar's class, or a job that is saved there."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import Field

from sqlpipe.runner.activities.jobs import Job
from sqlpipe.runner.context import Context
from sqlpipe.runner.remote_jobs import Ending, RemoteJob, see_through
from sqlpipe.spec.base import Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.sql.values import plain_text

if TYPE_CHECKING:
    from sqlpipe.connections import databricks

_ENDED = ("TERMINATED", "SKIPPED", "INTERNAL_ERROR")
_SUCCEEDED = ("SUCCESS", "SUCCESS_WITH_FAILURES")
_NOT_AT_FAULT = ("SUCCESS", "UPSTREAM_FAILED", "UPSTREAM_CANCELED", "EXCLUDED", "DISABLED")
_TASKS_SHOWN = 3
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_COMPUTE = ("libraries", "conf", "cluster_id", "new_cluster")


class Databricks(Job):
    """Runs a notebook, a Python file, a jar's class or a saved job on Databricks, and waits for it."""

    outputs = ("run_id", "url", "exit_value", "duration")
    takes = {
        "notebook": ("parameters", *_COMPUTE),
        "file": ("args", *_COMPUTE),
        "class": ("args", *_COMPUTE),
        "job": ("parameters",),
    }

    connection: Text
    """One of type `databricks`."""
    notebook: Text | None = None
    """A notebook's path in the workspace."""
    file: Text | None = None
    """A Python file's URI, or its path in the workspace."""
    main_class: Text | None = Field(None, alias="class")
    """The main class, in a jar among `libraries`."""
    job: int | None = None
    """The id of a saved job."""
    parameters: dict[Text, Any] = {}
    """For a notebook or a saved job."""
    args: tuple[Text, ...] = ()
    """For a file or a class."""
    libraries: tuple[dict[Text, Any], ...] = ()
    """As the Jobs API has them, such as `{jar: URI}` or `{pypi: {package: NAME}}`."""
    conf: dict[Text, Text] = {}
    """Spark's settings, for a new cluster."""
    cluster_id: Text | None = None
    """In place of the connection's cluster."""
    new_cluster: dict[Text, Any] = {}
    """In place of the connection's cluster, with the Jobs API's keys."""

    def run(self, context: Context) -> dict[str, Any]:
        if not (workspace := workspace_named(self.connection, context)):
            raise SqlpipeError(f"connection '{self.connection}' is not of type databricks")
        parameters = {name: plain_text(value) for name, value in self.parameters.items()}
        if self.job:
            job = _Run(
                workspace, "run-now", {"job_id": self.job} | ({"job_parameters": parameters} if parameters else {})
            )
        else:
            task = {"task_key": "main", **self._task(parameters), **self._compute(workspace.settings)}
            job = _Run(
                workspace, "runs/submit", {"run_name": f"{context.run.pipeline}: {context.path}", "tasks": [task]}
            )
        run_id, (succeeded, run) = see_through(job, context)
        seconds = (run.get("run_duration") or run.get("execution_duration") or 0) / 1000
        output = {"run_id": int(run_id), "url": run.get("run_page_url"), "exit_value": None, "duration": seconds}
        if not succeeded:
            context.result.output = output
            raise job.failure(run, context.control)
        if run["state"]["result_state"] != "SUCCESS":
            context.control.notice(f"the job succeeded, though some of its tasks failed: {output['url']}")
        return output | {"exit_value": job.exit_value(run, context.control)}

    def _task(self, parameters: dict[str, str]) -> dict[str, Any]:
        if self.notebook:
            return {"notebook_task": {"notebook_path": self.notebook, "base_parameters": parameters}}
        if self.file:
            return {"spark_python_task": {"python_file": self.file, "parameters": self.args}}
        return {"spark_jar_task": {"main_class_name": self.main_class, "parameters": self.args}}

    def _compute(self, settings: "databricks.DatabricksSettings") -> dict[str, Any]:
        chooser = self if self.cluster_id or self.new_cluster else settings
        libraries = {"libraries": self.libraries} if self.libraries else {}
        if cluster := chooser.new_cluster:
            conf = {**self.conf, **cluster.get("spark_conf", {})}
            return {"new_cluster": cluster | ({"spark_conf": conf} if conf else {}), **libraries}
        if self.conf:
            hint = "Only a new cluster takes settings: give 'new_cluster'."
            raise SqlpipeError(f"'{next(iter(self.conf))}' cannot be set for this run", hint=hint)
        if chooser.cluster_id:
            return {"existing_cluster_id": chooser.cluster_id, **libraries}
        if libraries or not self.notebook:
            raise unsupported(
                "serverless compute, for more than a notebook,", hint="Give 'cluster_id' or 'new_cluster'."
            )
        return {}


def workspace_named(name: str, context: Context) -> "databricks.Databricks | None":
    connections = context.workspace.connections
    connection: Any = connections[name]
    return connection if connections.entries[name].type == "databricks" else None


@dataclass(frozen=True)
class _Run(RemoteJob):
    service, honours_token = "Databricks", True

    workspace: "databricks.Databricks"
    action: str
    request: dict[str, Any]

    def start(self, token: str, control: Control) -> str:
        return str(self.workspace.call("POST", self.action, control, **self.request, idempotency_token=token)["run_id"])

    def poll(self, job_id: str, control: Control) -> Ending | None:
        run = self.workspace.call("GET", "runs/get", control, run_id=job_id)
        state = run.get("state", {})
        return Ending(state.get("result_state") in _SUCCEEDED, run) if state.get("life_cycle_state") in _ENDED else None

    def cancel(self, job_id: str, control: Control) -> None:
        self.workspace.call("POST", "runs/cancel", control, run_id=int(job_id))

    def exit_value(self, run: dict[str, Any], control: Control) -> str | None:
        """That of a run's one task, if it is a notebook."""
        tasks = _last_attempts(run)
        if len(tasks) != 1 or "notebook_task" not in tasks[0]:
            return None
        given = self._output(tasks[0], control).get("notebook_output", {})
        if given.get("truncated"):
            hint = "Have the notebook write it to a file, and exit with the path."
            raise SqlpipeError("the notebook succeeded, but Databricks cut its exit value short at 5 MB", hint=hint)
        value: str | None = given.get("result")
        return value

    def failure(self, run: dict[str, Any], control: Control) -> SqlpipeError:
        state, errors, traces = run["state"], [], []
        failed = [
            task for task in _last_attempts(run) if task.get("state", {}).get("result_state") not in _NOT_AT_FAULT
        ]
        for task in failed[:_TASKS_SHOWN]:
            output: dict[str, Any] = {}
            with suppress(SqlpipeError):
                output = self._output(task, control)
            error = output.get("error") or task.get("state", {}).get("state_message")
            errors += [f"{task['task_key']}: " * (self.action == "run-now") + error] if error else []
            traces.append(output.get("error_trace") or output.get("logs") or "")
        # Masked before they are cut, so that no half of a secret is left.
        mask = self.workspace.secrets.mask
        reason = "; ".join(mask(error)[:2000] for error in errors or [state.get("state_message") or "no reason given"])
        details = [mask(_COLOUR.sub("", trace[-(2**16) :])).strip()[-2000:] for trace in traces]
        hint = "\n".join(filter(None, [*details, run.get("run_page_url")])).replace("\n", "\n  ")
        ended = state.get("result_state") or state["life_cycle_state"]
        return SqlpipeError(f"run {run['run_id']} on Databricks ended as {ended}: {reason}", hint=hint)

    def _output(self, task: dict[str, Any], control: Control) -> dict[str, Any]:
        return self.workspace.call("GET", "runs/get-output", control, run_id=task["run_id"])


def _last_attempts(run: dict[str, Any]) -> list[dict[str, Any]]:
    attempts = sorted(run.get("tasks", ()), key=lambda task: task.get("attempt_number", 0))
    return list({task["task_key"]: task for task in attempts}.values())
