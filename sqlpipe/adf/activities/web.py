"""Web and WebHook. A URL in an export is called only if the target says `linked_services: live`."""

import json
from contextlib import suppress
from typing import Any

from sqlpipe.adf.activities.calls import headers_for, output_of
from sqlpipe.adf.activities.external import stub
from sqlpipe.runner.activities import Action, web, webhook
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Seconds, Text
from sqlpipe.spec.errors import SqlpipeError, unsupported

_POLL_SECONDS = 10


class _Call(Action):
    shorthand, outputs, is_external = "url", None, True

    url: Text = ""
    """Where the request goes."""
    method: Text = "GET"
    """The request's method."""
    headers: dict[Text, Text] = {}
    """Sent with the request."""
    body: Any = None
    """The request's body."""
    auth: dict[str, Any] = {}
    """ADF's `authentication`: `type`, `username` and `password`."""
    passes: dict[str, Any] = {}
    """The `linkedServices` and `datasets` that are added to the body."""
    request_timeout: Seconds = 60
    """How long to wait for the answer."""

    def _native(self) -> dict[str, Any]:
        if self.auth and str(self.auth.get("type")).lower() != "basic":
            raise unsupported(f"{self.auth.get('type')} sign-in", hint="Give the activity a substitute.")
        body = None if self.method.upper() == "GET" else self.body
        if self.passes or isinstance(self, Webhook):
            with suppress(ValueError):
                body = json.loads(body) if isinstance(body, str) else body
        if self.passes:
            body = (body if isinstance(body, dict) else {"body": body}) | self.passes
        auth = {"auth": self.auth | {"type": "basic"}} if self.auth else {}
        return {
            "url": self.url,
            "method": self.method,
            "headers": headers_for(body, self.headers),
            "body": body,
            "request_timeout": self.request_timeout,
            **auth,
        }


class Web(_Call):
    """Sends an HTTP request, and polls a 202."""

    no_polling: bool = False
    """Take a 202 as the answer."""

    def run(self, context: Context) -> Any:
        if not context.workspace.outside.is_live or context.workspace.outside.is_stubbed:
            return stub("Web activity", context)
        request = web.Web.parse(self._native())
        answer = request.send(context)
        while answer.status == 202 and not self.no_polling and "location" in answer.headers:
            pause = answer.headers.get("retry-after", "")
            context.control.sleep(int(pause) if pause.isdigit() else _POLL_SECONDS)
            request = request.following(answer.headers["location"])
            answer = request.send(context)
        return output_of(answer) | {"ADFHttpStatusCodeInResponse": str(answer.status)}


class Webhook(_Call):
    """Sends an HTTP request, and waits to be called back."""

    method: Text = "POST"
    reports_status: bool = False
    """The call back says whether the activity failed."""
    callback_timeout: Seconds = 600
    """How long to wait for the call back."""

    def run(self, context: Context) -> Any:
        if not context.workspace.outside.is_live or context.workspace.outside.is_stubbed:
            return stub("WebHook", context)
        reply = webhook.Webhook.parse(self._native() | {"callback_timeout": self.callback_timeout}).run(context)["body"]
        if not self.reports_status or not isinstance(reply, dict):
            return reply or {}
        said = {key.lower(): value for key, value in reply.items()}
        if int(said.get("statuscode") or 200) >= 400:
            error = {key.lower(): value for key, value in (said.get("error") or {}).items()}
            context.result.output = {"errorCode": error.get("errorcode", said["statuscode"])}
            raise SqlpipeError(f"the callback reported {said['statuscode']}: {error.get('message', '')}")
        return said.get("output") or {}
