"""An HTTP request."""

from contextlib import closing
from typing import Annotated, Any
from urllib.parse import urljoin

from sqlpipe.connections.http.auth import Auth
from sqlpipe.connections.http.messages import Answer, Request, is_same_site
from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Seconds, Text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import Leaf
from sqlpipe.sql.json import dumps


class Web(Action):
    """Sends an HTTP request, and fails on a status of 300 or more."""

    shorthand, outputs = "url", ("status", "body")

    url: Annotated[Text, Leaf.URL]
    """A value in it is percent-encoded, unless it begins the URL or is marked `safe`."""
    method: Text | None = None
    """By default GET, or POST with a `body`."""
    headers: dict[Text, Text] = {}
    """Sent with the request."""
    body: Any = None
    """The request's body."""
    auth: Auth | None = None
    """How to sign in."""
    request_timeout: Seconds = 300
    """How long to wait for the answer."""

    def run(self, context: Context) -> dict[str, Any]:
        answer = self.send(context)
        return {"status": answer.status, "body": answer.body}

    def following(self, location: str) -> "Web":
        """A GET of a URL that an answer gave. Credentials go only to the same host."""
        url = urljoin(self.url, location)
        private: dict[str, Any] = {} if is_same_site(self.url, url) else {"headers": {}, "auth": None}
        return self.model_copy(update={"url": url, "method": "GET", "body": None, **private})

    def send(self, context: Context) -> Answer:
        from sqlpipe.connections.http.client import Client

        method, secrets = self.method or ("GET" if self.body is None else "POST"), context.workspace.secrets
        request = Request(method.upper(), self.url, self.headers, self.body)
        client = Client(self.url, self.auth, secrets, timeout=self.request_timeout, stays=True)
        with closing(client), context.workspace.connections.idle():
            answer = client.send(request, context.control)
        if (status := answer.status) >= 300:
            context.result.output = {"status": status, "body": (body := answer.body)}
            detail = "This redirect would change the method." if status < 400 else secrets.mask(dumps(body))[:500]
            # A webhook's path is its password, so only the host is shown.
            raise SqlpipeError(f"{request.host} answered with HTTP status {status}", hint=detail)
        return answer
