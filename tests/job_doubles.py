"""Imitations: Databricks' Jobs API 2.2 and Azure ML's pipeline service on loopback, and a cluster's client."""

import json
import os
import sys
import threading
from importlib import import_module
from urllib.parse import parse_qsl, urlsplit

import pytest

TOKEN = "dapi-0123456789-test"
HANGS = {"hangs": True}


class Workspace:
    """Each run takes the next of `outcomes`: what `runs/get-output` gives for it. The last repeats."""

    def __init__(self, web):
        self.web, web.answer = web, self.answer
        self.profile = {"type": "databricks", "host": web.url, "token": TOKEN, "cluster_id": "0101-abc"}
        self.outcomes, self.runs, self.cancelled = [{}], [], []
        self.faults = {}
        """By action, replies that take the place of the next real ones, after the work is done."""
        self.on_submit = self.on_poll = lambda: None
        self._lock = threading.Lock()

    @property
    def tasks(self):
        return [run["request"]["tasks"][0] for run in self.runs]

    def answer(self, request):
        url = urlsplit(request.path)
        if url.path == "/.well-known/databricks-config":
            return 200, {"oidc_endpoint": f"{self.web.url}/oidc", "workspace_id": "42"}
        if url.path == "/oidc/.well-known/oauth-authorization-server":
            return 200, dict.fromkeys(("authorization_endpoint", "token_endpoint"), f"{self.web.url}/oidc/v1/token")
        if url.path == "/oidc/v1/token":
            return 200, {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600}
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 403, {"error_code": "PERMISSION_DENIED", "message": "Invalid access token."}
        action = url.path.removeprefix("/api/2.2/jobs/")
        handle = {
            ("GET", "list"): lambda _: (200, {}),
            ("POST", "runs/submit"): self._submit,
            ("POST", "run-now"): self._submit,
            ("GET", "runs/get"): self._get,
            ("GET", "runs/get-output"): self._output,
            ("POST", "runs/cancel"): self._cancel,
        }[request.method, action]
        reply = handle(request.json if request.body else dict(parse_qsl(url.query)))
        return self.faults[action].pop(0) if self.faults.get(action) else reply

    def _submit(self, body):
        if len(token := body.pop("idempotency_token")) > 64:
            return 400, {"error_code": "INVALID_PARAMETER_VALUE", "message": "The token is too long."}
        with self._lock:
            if token not in (tokens := [run["token"] for run in self.runs]):
                outcome = self.outcomes.pop(0) if len(self.outcomes) > 1 else self.outcomes[0]
                self.runs.append(
                    {"token": token, "request": body, "outcome": outcome, "states": ["PENDING", "RUNNING"]}
                )
        self.on_submit()
        return 200, {"run_id": [*tokens, token].index(token) + 1}

    def _get(self, query):
        self.on_poll()
        run = self.runs[(number := int(query["run_id"])) - 1]
        result = "CANCELED" if number in self.cancelled else "FAILED" if "error" in run["outcome"] else "SUCCESS"
        state = {"life_cycle_state": "TERMINATED", "result_state": result, "state_message": "See the task's output"}
        if run["states"] or (run["outcome"] is HANGS and result != "CANCELED"):
            state = {"life_cycle_state": run["states"].pop(0) if run["states"] else "RUNNING"}
        saved = [{"task_key": "load", "notebook_task": {}}]
        tasks = [task | {"run_id": 1000 + number, "state": state} for task in run["request"].get("tasks", saved)]
        page = f"{self.web.url}/#job/7/run/{number}"
        return 200, {"run_id": number, "state": state, "tasks": tasks, "run_page_url": page, "run_duration": 61000}

    def _output(self, query):
        if (number := int(query["run_id"])) < 1000:
            return 400, {"error_code": "INVALID_PARAMETER_VALUE", "message": "Give the run of a task."}
        return 200, self.runs[number - 1001]["outcome"]

    def _cancel(self, body):
        self.cancelled.append(body["run_id"])
        return 200, {}


class MachineLearning:
    """Each run takes the next of `endings`, a status. The last repeats."""

    HOME = "/pipelines/v1.0/subscriptions/s/resourceGroups/g/providers/Microsoft.MachineLearningServices/workspaces/w"

    def __init__(self, web):
        web.answer = self.answer
        self.profile = {"type": "rest", "url": web.url + self.HOME, "auth": {"token": TOKEN}}
        self.endings, self.runs, self.submissions, self.faults = [{"StatusCode": "Finished"}], [], [], []
        self.on_submit = lambda: None

    def answer(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"error": {"message": "Bearer token not provided."}}
        match request.method, request.path.removeprefix(self.HOME).split("/")[1:]:
            case "POST", ["PipelineRuns", "PipelineSubmit" | "PipelineEndpointSubmit", *_]:
                self.submissions.append((request.path.partition("PipelineRuns/")[2], request.json))
                ending = self.endings.pop(0) if len(self.endings) > 1 else self.endings[0]
                self.runs.append([None, {"StatusCode": 1}, ending])
                self.on_submit()
                return self.faults.pop(0) if self.faults else (200, {"Id": f"run-{len(self.runs)}"})
            case "GET", ["PipelineRuns", name]:
                statuses = self.runs[int(name.removeprefix("run-")) - 1]
                return 200, {"Id": name, "Status": statuses.pop(0) if len(statuses) > 1 else statuses[0]}
            case "DELETE", ["PipelineRuns", name, "Execution"]:
                self.runs[int(name.removeprefix("run-")) - 1][:] = [{"StatusCode": "Canceled"}]
                return 200, ""
        return 404, ""


class Client:
    """Stands for spark-submit, pig, hadoop, mapred or yarn. It notes its arguments, and the files among them."""

    def __init__(self, folder):
        self._log = folder / "calls.jsonl"

    def program(self, then=""):
        script = (
            "import json, os, sys, time\n"
            "paths = filter(os.path.isfile, ','.join(sys.argv[1:]).split(','))\n"
            "files = {os.path.basename(path): open(path).read() for path in paths}\n"
            f"with open({str(self._log)!r}, 'a') as log: print(json.dumps([sys.argv[1:], files]), file=log)\n{then}"
        )
        return [sys.executable, "-S", "-c", script]

    def _noted(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()] if self._log.exists() else []

    @property
    def calls(self):
        return [[word.replace(f"{self._log.parent}/", "") for word in words] for words, _ in self._noted()]

    @property
    def files(self):
        return self._noted()[-1][1]


def cancel_latest(project):
    """From another thread, since a cancel waits for the run's end."""
    (thread := threading.Thread(target=project.cancel, args=[project.runs(1)[0].run_id])).start()
    return thread


@pytest.fixture
def workspace(web, monkeypatch):
    # Or else the first test's timeout would go on importing it.
    import_module("databricks.sdk")
    for name in [name for name in os.environ if name.startswith(("DATABRICKS_", "ARM_"))]:
        monkeypatch.delenv(name)
    return Workspace(web)


@pytest.fixture
def client(tmp_path):
    return Client(tmp_path)
