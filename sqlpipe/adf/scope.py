"""What ADF's expressions see of a run."""

import datetime as dt
import uuid
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sqlpipe.adf.expressions import AdfExpression, to_text
from sqlpipe.runner.variables import Outputs
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import Scope, Unknown, Value
from sqlpipe.spec.runs import Status
from sqlpipe.spec.secrets import MASK

_TRIGGER_TYPES = {"schedule": "ScheduleTrigger", "window": "TumblingWindowTrigger", "file": "BlobEventsTrigger"}


def guid(*parts: object) -> str:
    """An id of ADF's shape, which a retry gets again."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


class Factory:
    """What all expressions of a project share."""

    def __init__(
        self,
        name: Callable[[], str],
        global_parameters: Mapping[str, Any],
        now: Callable[[], dt.datetime],
        secret: Callable[[str, str, str | None, Mapping[str, Any]], str],
    ) -> None:
        self.name, self.global_parameters, self.now = name, global_parameters, now
        self.secret = secret
        """Takes a vault's linked service, a secret's name and version, and that service's parameters."""

    def for_stubs(self) -> "Factory":
        """A stub sends nothing, so it needs no secret."""
        return Factory(self.name, _MaskedIfUnset(self.global_parameters), self.now, lambda *_: MASK)  # type: ignore[arg-type]


class _MaskedIfUnset(ChainMap[str, Any]):
    """An import leaves each credential as a var that reads the environment."""

    def __getitem__(self, name: str) -> Any:
        try:
            return self.maps[0][name]
        except SqlpipeError:
            return MASK


class Setting(AdfExpression):
    """An expression over the runner's own scope."""

    def __init__(self, source: str, place: Place, factory: Factory) -> None:
        super().__init__(source, place, factory.now)
        self._factory = factory

    def evaluate(self, scope: Scope) -> Any:
        factory = self._factory.for_stubs() if "is_stub" in scope else self._factory
        seen = {**scope, "pipeline": _System(factory, scope), "secret": factory.secret}
        if isinstance(outputs := scope.get("activities"), Outputs):
            seen["activities"] = _Activities(outputs, scope["run"])
        if isinstance(fired := scope.get("trigger"), Mapping):
            seen["trigger"] = _trigger(fired, scope.get("run"))
            seen["trigger_body"] = seen["trigger"]["outputs"].get("body", {})
        if isinstance(value := super().evaluate(seen), Unknown):
            # In `compile`, the text around a placeholder is still worth showing.
            pieces = [each.value if isinstance(each, Value) else each for each in self.parts(seen)]
            return "".join(map(to_text, pieces)) if len(pieces) > 1 else value
        return value


def _trigger(fired: Mapping[str, Any], run: Any) -> dict[str, Any]:
    """`trigger()`."""
    outputs: dict[str, Any] = {}
    if "start" in fired:
        outputs = {"windowStartTime": fired["start"], "windowEndTime": fired["end"]}
    elif "path" in fired:
        folder, _, name = fired["path"].rpartition("/")
        outputs = {"body": {"folderPath": folder, "fileName": name}}
    started = run["started_at"]
    name = fired["name"] or run["id"]
    return {"name": name, "scheduledTime": fired["scheduled_at"], "startTime": started, "outputs": outputs}


class _System(Mapping[str, Any]):
    """`pipeline()`."""

    def __init__(self, factory: Factory, scope: Scope) -> None:
        run, fired = scope.get("run"), scope.get("trigger", {})
        self._members: dict[str, Callable[[], Any]] = {
            "globalParameters": lambda: factory.global_parameters,
            "DataFactory": factory.name,
        }
        if run is not None:
            self._members |= {
                "Pipeline": lambda: run["pipeline"],
                "RunId": lambda: _run_id(run),
                "GroupId": lambda: _run_id(run),
                "TriggerId": lambda: _run_id(run),
                "TriggerType": lambda: (
                    "PipelineActivity" if run["caller"] else _TRIGGER_TYPES.get(fired["type"], "Manual")
                ),
                "TriggerName": lambda: _run_id(run["caller"]) if run["caller"] else fired["name"] or "Manual",
                "TriggerTime": lambda: run["started_at"],
                "TriggeredByPipelineName": lambda: run["caller"] and run["caller"]["pipeline"],
                "TriggeredByPipelineRunId": lambda: run["caller"] and _run_id(run["caller"]),
            }

    def __getitem__(self, name: str) -> Any:
        return self._members[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def _run_id(run: Any) -> str:
    return run["id"] if isinstance(run, Unknown) else guid(run["first_id"], run["path"])


class _Activities(Mapping[str, Any]):
    def __init__(self, outputs: Outputs, run: Any) -> None:
        self._outputs, self._results, self._run = outputs, outputs.results, run

    def __getitem__(self, name: str) -> Any:
        result = self._results[name]
        seen = {
            "status": str(Status.SUCCEEDED if result.status.is_good else result.status),
            "error": None,
            "duration": round(result.duration),
            "statusCode": 400 if result.status is Status.FAILED else 200,
            "activityRunId": guid(self._run["id"], result.path),
            "pipelineRunId": _run_id(self._run),
            "pipelineName": self._run["pipeline"],
        }
        if name not in self._outputs:
            return seen
        if result.status is not Status.FAILED:
            return seen | {"output": self._outputs[name]}
        output = result.output or {}
        message = output.get("message") if result.kind == "fail" else result.error
        error = {
            "errorCode": output.get("errorCode", "ActionFailed"),
            "message": message,
            "failureType": "UserError",
            "target": name,
            "details": [],
        }
        return seen | {
            "error": error,
            "output": {"errors": [{"Code": error["errorCode"], "Message": message}], **output},
        }

    def __contains__(self, name: object) -> bool:
        return name in self._results

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)
