"""An HTTP request."""

import json
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self
from urllib.parse import urljoin, urlsplit

from pydantic import model_validator

from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Seconds, Spec, Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import Leaf
from sqlpipe.sql.json import dumps

if TYPE_CHECKING:
    import ssl

    import httpx

MAX_BODY_BYTES = 64 * 2**20


class Auth(Spec):
    """Basic sign-in, or a bearer token."""

    type: Text | None = None
    username: Text | None = None
    password: Text = ""
    token: Text | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.username is None) == (self.token is None) or self.type not in (
            None,
            "bearer" if self.token else "basic",
        ):
            raise ValueError("give 'username' and 'password' (type basic), or 'token' (type bearer)")
        return self

    @property
    def header(self) -> str:
        from base64 import b64encode

        return (
            f"Bearer {self.token}"
            if self.token
            else f"Basic {b64encode(f'{self.username}:{self.password}'.encode()).decode()}"
        )


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    text: str

    @property
    def body(self) -> Any:
        is_json = "json" in self.headers.get("content-type", "") or self.text.lstrip()[:1] in ("{", "[")
        try:
            return json.loads(self.text, parse_float=_exact) if is_json else self.text
        except (ValueError, RecursionError):
            return self.text


class Web(Action):
    shorthand, outputs = "url", ("status", "body")

    url: Annotated[Text, Leaf.URL]
    method: Text | None = None
    headers: dict[Text, Text] = {}
    body: Any = None
    auth: Auth | None = None
    request_timeout: Seconds = 300

    def run(self, context: Context) -> dict[str, Any]:
        answer = self.send(context)
        return {"status": answer.status, "body": answer.body}

    def following(self, location: str) -> "Web":
        """A GET of a URL that an answer gave. Credentials go only to the same host."""
        url = urljoin(self.url, location)
        is_same_site = urlsplit(url)[:2] == urlsplit(self.url)[:2]
        private: dict[str, Any] = {} if is_same_site else {"headers": {}, "auth": None}
        return self.model_copy(update={"url": url, "method": "GET", "body": None, **private})

    def send(self, context: Context) -> Answer:
        import asyncio

        headers = self.headers | ({"Authorization": self.auth.header} if self.auth else {})
        secrets, url = context.workspace.secrets, urlsplit(self.url)
        secrets.add(self.auth and self.auth.password)
        for name, value in headers.items():
            secrets.add_setting(name, [value, value.rpartition(" ")[2]])
            if not (name + value).isprintable():
                raise SqlpipeError(f"the header {name!r} holds a line break or control character")
        if url.scheme not in ("http", "https") or not url.hostname:
            raise SqlpipeError("'url' must start with http:// or https://")
        with context.workspace.connections.idle():
            answer = asyncio.run(self._stoppable(headers, context.control))
        if (status := answer.status) >= 300:
            context.result.output = {"status": status, "body": (body := answer.body)}
            detail = "A redirect is not followed to another host." if status < 400 else secrets.mask(dumps(body))[:500]
            raise SqlpipeError(f"{self._host} answered with HTTP status {status}", hint=detail)
        return answer

    @property
    def _host(self) -> str:
        """All of the URL that a message shows, since a webhook's path is its password."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    async def _stoppable(self, headers: dict[str, str], control: Control) -> Answer:
        import asyncio

        import httpx

        request, loop = asyncio.create_task(self._request(headers)), asyncio.get_running_loop()
        with control.stoppable(lambda: loop.call_soon_threadsafe(request.cancel)):
            try:
                return await asyncio.wait_for(request, self.request_timeout)
            except (asyncio.CancelledError, TimeoutError):
                hint = "Raise 'request_timeout' if it needs longer."
                raise SqlpipeError(f"{self._host} gave no answer in {self.request_timeout:g} s", hint=hint) from None
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise SqlpipeError(f"the request to {self._host} failed: {error or type(error).__name__}") from error

    async def _request(self, headers: dict[str, str]) -> Answer:
        import httpx

        content = self.body if isinstance(self.body, str | bytes | None) else dumps(self.body)
        kind = {"Content-Type": "application/json"} if content is not self.body else {}
        async with httpx.AsyncClient(verify=_trusted(), timeout=None, headers=kind) as client:
            method = (self.method or ("GET" if content is None else "POST")).upper()
            request = client.build_request(method, self.url, headers=httpx.Headers(headers, "utf-8"), content=content)
            for _ in range(client.max_redirects):
                response = await client.send(request, stream=True)
                following = response.next_request
                is_private = headers or content is not None
                if (
                    following is None
                    or following.method != method
                    or (is_private and not _is_same_site(request.url, following.url))
                ):
                    return Answer(response.status_code, dict(response.headers), await _text(response))
                await response.aclose()
                request = following
        raise SqlpipeError(f"{self._host} redirects without end")


def _is_same_site(first: "httpx.URL", second: "httpx.URL") -> bool:
    return (first.scheme, first.netloc) == (second.scheme, second.netloc)


async def _text(response: "httpx.Response") -> str:
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > MAX_BODY_BYTES:
            raise SqlpipeError(f"the answer is larger than the limit of {MAX_BODY_BYTES >> 20} MB")
    return content.decode(response.encoding or "utf-8", errors="replace")


def _exact(text: str) -> float | Decimal:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


@cache
def _trusted() -> "ssl.SSLContext":
    import httpx

    return httpx.create_ssl_context()
