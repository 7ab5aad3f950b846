"""Sends requests: signed only for their own site, tried again when that may help, and never past a stop."""

import random
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from ssl import SSLContext
from urllib.parse import parse_qsl, urlsplit

import httpx

from sqlpipe.connections.http.auth import Auth
from sqlpipe.connections.http.messages import MAX_BODY_BYTES, Answer, Request, is_same_site
from sqlpipe.connections.http.redirects import followed
from sqlpipe.connections.stores import threads
from sqlpipe.connections.stores.base import NO_ANSWER, no_answer
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.secrets import Secrets

_NOT_DONE = (429, 503)
_TRANSIENT = (*_NOT_DONE, 408, 500, 502, 504)
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 900
_USUAL = {"Accept": "*/*", "Accept-Encoding": "gzip, deflate", "User-Agent": "sqlpipe"}


class _Broken(SqlpipeError):
    """The connection failed in a way that may pass."""


class _Silent(_Broken):
    pass


class Client:
    """Headers and sign-in go only to the site of `home`. Elsewhere a request goes bare, or with `stays` not at all."""

    def __init__(
        self,
        home: str,
        auth: Auth | None,
        secrets: Secrets,
        *,
        timeout: float,
        retries: int = 0,
        verify: bool = True,
        stays: bool = False,
    ) -> None:
        self.home, self.auth, self.secrets = home, auth, secrets
        self.timeout, self.retries, self._stays = timeout, retries, stays
        secrets.add(auth and auth.credentials)
        self._http = httpx.Client(verify=verify and _trusted())
        self._token: tuple[str, float] | None = None
        self._signing_in = threading.Lock()
        self._not_before = 0.0
        self._secret_params: set[tuple[str, str]] = set()

    def close(self) -> None:
        self._http.close()

    def send(self, request: Request, control: Control, *, is_read: bool = True, timeout: float | None = None) -> Answer:
        """One that is not a read is sent again only if the server says that it did nothing."""
        with control.as_current():
            return threads.each(lambda one: self._insist(one, is_read, timeout or self.timeout), [request], 1)[0]

    def send_all(
        self, requests: Sequence[Request], control: Control, timeout: float | None = None
    ) -> list[Answer | SqlpipeError]:
        """Reads, side by side. Some may be guesses, so a failure is given in its place."""

        def attempt(request: Request) -> Answer | SqlpipeError:
            try:
                return self._insist(request, True, timeout or self.timeout)
            except SqlpipeError as error:
                return error

        with control.as_current():
            return threads.each(attempt, requests, len(requests))

    def _insist(self, request: Request, is_read: bool, timeout: float, *, signs: bool = True) -> Answer:
        control, attempt, silences, is_renewed = Control.current(), 0, 0, False
        while True:
            if (pause := self._not_before - time.monotonic()) > 0:
                control.sleep(pause)
            token = self._access_token() if signs else None
            wait = _FIRST_WAIT * 2 ** min(attempt, 7) * random.uniform(1, 1.25)
            try:
                answer = self._follow(request, token, timeout, signs=signs)
            except _Broken as error:
                # Each silence costs a whole timeout.
                silences += isinstance(error, _Silent)
                if not is_read or attempt >= self.retries or silences > 1:
                    raise
            else:
                if answer.status == 401 and token and not is_renewed:
                    self._token, is_renewed = None, True
                    continue
                if answer.status not in (_TRANSIENT if is_read else _NOT_DONE) or attempt >= self.retries:
                    return answer
                if (wait := max(wait, _retry_after(answer))) > _LONGEST_WAIT:
                    raise SqlpipeError(f"{request.host} asks for a wait of {wait:.0f} s", hint="Run again later.")
                if wait > 5:
                    control.notice(f"waiting {wait:.0f} s: {request.host} answered with HTTP status {answer.status}")
                if answer.status in _NOT_DONE:
                    self._not_before = max(self._not_before, time.monotonic() + wait)
            attempt += 1
            control.sleep(wait)

    def _access_token(self) -> str | None:
        if not (self.auth and self.auth.token_url):
            return None
        with self._signing_in:
            if (known := self._token) and time.monotonic() < known[1]:
                return known[0]
            for request in self.auth.token_requests():
                if (answer := self._insist(request, True, self.timeout, signs=False)).status not in (400, 401):
                    break
            body = answer.body if isinstance(answer.body, dict) else {}
            if answer.status != 200 or not isinstance(token := body.get("access_token"), str):
                said = self.secrets.mask(str(body.get("error_description") or body.get("error") or "no access_token"))
                message = f"cannot sign in at {request.host}: HTTP status {answer.status}: {said[:300]}"
                raise SqlpipeError(message, hint="Check 'token_url', 'client_id' and 'client_secret'.")
            self.secrets.add(token)
            lifetime = str(body.get("expires_in"))
            self._token = token, time.monotonic() + 0.9 * (int(lifetime) if lifetime.isdecimal() else 3600)
            return token

    def _follow(self, first: Request, token: str | None, timeout: float, *, signs: bool) -> Answer:
        home, is_private, host = self.home if signs else first.url, bool(first.headers or self.auth), ""
        deadline = 0.0

        def send(request: Request) -> httpx.Response:
            nonlocal host, deadline
            deadline = time.monotonic() + timeout
            if urlsplit(request.url).scheme not in ("http", "https") or not (host := request.host):
                raise SqlpipeError("'url' must start with http:// or https://")
            params = parse_qsl(urlsplit(request.url).query)
            if is_same_site(home, request.url):
                self._secret_params.update(pair for pair in params if self.secrets.mask(pair[1]) != pair[1])
                return self._open(self.auth.signed(request, token) if self.auth and signs else request, timeout)
            if request.body is not None or (self._stays and is_private):
                message = f"{Request('', home).host} {'leads on' if request is first else 'redirects'} to {host}"
                raise SqlpipeError(message, hint="Headers and a body are not sent to another host.")
            # A server may repeat, in a link or a redirect, the query that it was sent.
            echoed = [name for name, value in params if (name, value) in self._secret_params]
            echoed += [self.auth.key_param] if self.auth and self.auth.key_param else []
            return self._open(request.with_params(dict.fromkeys(echoed))._replace(headers={}), timeout)

        try:
            with followed(first, send) as (url, reply):
                return Answer(
                    reply.status_code, dict(reply.headers), _body(reply, deadline), reply.encoding or "utf-8", url
                )
        except httpx.TimeoutException:
            hint = "Raise 'request_timeout' if it needs longer."
            raise _Silent(f"{host} gave no answer in {timeout:g} s", hint=hint) from None
        except httpx.HTTPError as error:
            failure = no_answer(error)
            kind = _Broken if failure.status == NO_ANSWER else SqlpipeError
            raise kind(f"the request to {host} failed: {failure.reason}") from None
        except (httpx.InvalidURL, ValueError) as error:
            raise SqlpipeError(f"a URL is not valid: {type(error).__name__}") from None

    def _open(self, request: Request, timeout: float) -> httpx.Response:
        for name, value in request.headers.items():
            self.secrets.add_setting(name, [value, value.rpartition(" ")[2]])
            if not (name + value).isprintable():
                raise SqlpipeError(f"the header {name!r} holds a line break or control character")
        content = request.content
        headers = httpx.Headers(_USUAL | ({} if content is request.body else {"Content-Type": "application/json"}))
        headers.update(httpx.Headers(request.headers, "utf-8"))
        # Made apart from the client, whose cookies would go to any port of a host.
        limits = {"timeout": httpx.Timeout(timeout).as_dict()}
        sent = httpx.Request(request.method, request.url, headers=headers, content=content, extensions=limits)
        return self._http.send(sent, stream=True)


def _body(reply: httpx.Response, deadline: float) -> bytes:
    control, received = Control.current(), bytearray()
    for chunk in reply.iter_bytes():
        control.check()
        received += chunk
        if len(received) > MAX_BODY_BYTES:
            raise SqlpipeError(f"the answer is larger than the limit of {MAX_BODY_BYTES >> 20} MB")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("")
    return bytes(received)


def _retry_after(answer: Answer) -> float:
    """It is a number of seconds, or a date."""
    text = answer.headers.get("retry-after", "")
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return parsedate_to_datetime(text).timestamp() - time.time()
    return 0


@cache
def _trusted() -> SSLContext:
    return httpx.create_ssl_context()
