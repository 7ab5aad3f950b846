"""Azure Functions and Azure Machine Learning, through the `rest` connection that binds them."""

from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote

from pydantic import model_validator

from sqlpipe.adf.activities.calls import headers_for, output_of
from sqlpipe.adf.activities.external.code import Word
from sqlpipe.connections.http.messages import Answer, Request
from sqlpipe.connections.rest.api import Rest
from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.runner.remote_jobs import Ending, NotStarted, RemoteJob, see_through
from sqlpipe.spec.base import Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

_FUNCTION_SECONDS = 240
"""Azure's load balancer answers for a function that has not done so in 230."""
_FUNCTION_FAILURE = "3608"
_STATUSES = ("NotStarted", "Running", "Failed", "Finished", "Canceled")
"""Some regions give the number."""


def _api(name: str, context: Context) -> Rest:
    api = context.workspace.connections[name]
    assert isinstance(api, Rest)
    return api


class Function(Action):
    connection: Text
    function: Text
    method: Text = "POST"
    headers: dict[Text, Word] = {}
    body: Any = None

    def run(self, context: Context) -> dict[str, Any]:
        api, body = _api(self.connection, context), None if self.method.upper() == "GET" else self.body
        request = api.request(self.method, f"api/{self.function.lstrip('/')}", headers_for(body, self.headers), body)
        timeout = None if "request_timeout" in api.settings.model_fields_set else _FUNCTION_SECONDS
        with context.workspace.connections.idle():
            # Even a GET runs the function, so it is not sent again as a read would be.
            answer = api.client.send(request, context.control, is_read=False, timeout=timeout)
        if answer.status >= 300:
            context.result.output = {"errorCode": _FUNCTION_FAILURE}
            raise api.refusal(request, answer)
        return output_of(answer)


class MachineLearning(Action):
    connection: Text
    pipeline: Text | None = None
    endpoint: Text | None = None
    version: Text | None = None
    experiment: Text | None = None
    parameters: dict[Text, Word] = {}
    data_paths: dict[Text, Any] = {}
    parent_run: Text | None = None
    continues: bool | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.pipeline or self.endpoint):
            raise ValueError("the activity names no pipeline or endpoint")
        return self

    def run(self, context: Context) -> dict[str, Any]:
        api = _api(self.connection, context)
        body = {
            "ExperimentName": self.experiment,
            "ParameterAssignments": self.parameters,
            "DataPathAssignments": self.data_paths or None,
            "ContinueRunOnStepFailure": self.continues,
        }
        way = "PipelineSubmit" if self.pipeline else "PipelineEndpointSubmit/Id"
        path = f"PipelineRuns/{way}/{quote(self.pipeline or self.endpoint or '', safe='')}"
        request = api.request("POST", path, body={key: value for key, value in body.items() if value is not None})
        query = {"parentRunId": self.parent_run, "pipelineVersion": None if self.pipeline else self.version}
        run_id, (succeeded, status) = see_through(_PipelineRun(api, request.with_params(query)), context)
        output = {"azureMLPipelineRunId": run_id}
        if not succeeded:
            context.result.output = output
            reason = status.get("StatusDetail") or "no reason given"
            raise SqlpipeError(f"run {run_id} on Azure ML ended as {status['StatusCode']}: {reason}")
        return output


@dataclass(frozen=True)
class _PipelineRun(RemoteJob):
    service, honours_token = "Azure ML", False

    api: Rest
    submission: Request

    def start(self, token: str, control: Control) -> str:
        try:
            # Whatever it answers, a failure to connect or sign in is then not taken for a lost submission.
            self.api.client.send(self.api.request("GET", ""), control)
        except SqlpipeError as error:
            raise NotStarted(error.message, hint=error.hint) from error
        answer = self.api.client.send(self.submission, control, is_read=False)
        if 400 <= answer.status < 500 or answer.status == 503:
            refusal = self.api.refusal(self.submission, answer)
            raise NotStarted(refusal.message, hint=refusal.hint)
        return str(self._member("Id", self.submission, answer))

    def poll(self, job_id: str, control: Control) -> Ending | None:
        request = self.api.request("GET", f"PipelineRuns/{quote(job_id, safe='')}")
        status = self._member("Status", request, self.api.client.send(request, control)) or {}
        code = str(status.get("StatusCode"))
        code = {str(number): name for number, name in enumerate(_STATUSES)}.get(code, code)
        return Ending(code == "Finished", status | {"StatusCode": code}) if code in _STATUSES[2:] else None

    def cancel(self, job_id: str, control: Control) -> None:
        request = self.api.request("DELETE", f"PipelineRuns/{quote(job_id, safe='')}/Execution")
        if (answer := self.api.client.send(request, control)).status >= 300:
            raise self.api.refusal(request, answer)

    def _member(self, key: str, request: Request, answer: Answer) -> Any:
        if answer.status >= 300 or not isinstance(run := answer.body, dict) or "Id" not in run:
            raise self.api.refusal(request, answer)
        return run.get(key)
