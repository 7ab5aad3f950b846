"""A connection to a JSON API."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.http.auth import Auth
from sqlpipe.connections.http.client import Client
from sqlpipe.connections.http.messages import Answer, Request, is_same_site
from sqlpipe.connections.rest import paging
from sqlpipe.connections.rest.pages import Page
from sqlpipe.connections.services import Instalment, Service, Since, json_rows
from sqlpipe.connections.session import Query
from sqlpipe.spec.base import Seconds, Spec, Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.once import once
from sqlpipe.spec.services import Paging
from sqlpipe.spec.text import ValueOptions

# JSON has no raw control character inside a string, so these can only be spaces or the mark between records.
_BETWEEN = b"\x1e"
_ONE_A_LINE = bytes.maketrans(b"\r\n" + _BETWEEN, b"  \n")


class RestSettings(Spec):
    synonyms: ClassVar[dict[str, str]] = {"base_url": "url", "timeout": "request_timeout"}

    url: Text
    """Where paths start."""
    auth: Auth | None = None
    """How to sign in."""
    headers: dict[Text, Text] = {}
    """Sent with each request."""
    params: dict[Text, Any] = {}
    """Sent with each request."""
    request_timeout: Seconds = Field(60, gt=0)
    """For each request."""
    retries: NonNegativeInt = 5
    """Further attempts at each request."""
    concurrency: PositiveInt = 4
    """How many pages are fetched at once."""
    interval: Seconds = 0
    """A pause between pages, which are then fetched one at a time."""
    verify: bool = True
    """Check the server's certificate."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not re.match(r"https?://[^/?#\s]+([/?#]|$)", self.url):
            raise ValueError("'url' must start with http:// or https://")
        return self


class Rest(Service):
    Settings = RestSettings
    settings: RestSettings
    place = "path"
    options = (
        *("records", "paging", "cursor_param", "cursor_format", "ordered", "method", "params", "headers", "body"),
        *("infer", *ValueOptions.model_fields),
    )

    @once
    def _base(self) -> str:
        url = urlsplit(self.settings.url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    @property
    def address(self) -> str:
        return f"rest:{self._base.rstrip('/')}"

    @once
    def client(self) -> Client:
        settings, url = self.settings, urlsplit(self.settings.url)
        in_url = url.username and Auth(username=unquote(url.username), password=unquote(url.password or ""))
        limits: dict[str, Any] = {"timeout": settings.request_timeout, "retries": settings.retries}
        return Client(self._base, settings.auth or in_url or None, self.secrets, verify=settings.verify, **limits)

    def close(self) -> None:
        if client := vars(self).pop("client", None):
            client.close()

    def probe(self, control: Control) -> str:
        """An API's own URL need not lead anywhere."""
        answer = self.client.send(request := self.request("GET", ""), control)
        if answer.status in (401, 403) or answer.status >= 500:
            raise self.refusal(request, answer)
        return f"{request.host} answered with HTTP status {answer.status}"

    def request(self, method: str, path: str, headers: dict[str, str] | None = None, body: Any = None) -> Request:
        """`path` goes on from the connection's URL, unless it is a URL itself."""
        if re.match(r"https?://", path):
            url = path
        else:
            url = self._base + path if path[:1] in ("", "?") else f"{self._base.rstrip('/')}/{path.lstrip('/')}"
            if ".." in url.partition("?")[0].split("/"):
                raise SqlpipeError(f"the path '{path}' leads out of the URL of connection '{self.name}'")
        given = {"Accept": "application/json", **self.settings.headers, **(headers or {})}
        return self._with_own_params(Request(method.upper(), url, given, body))

    def _with_own_params(self, request: Request) -> Request:
        own = dict(parse_qsl(urlsplit(self.settings.url).query, keep_blank_values=True)) | self.settings.params
        if not (own and is_same_site(self._base, request.url)):
            return request
        for name, value in own.items():
            self.secrets.add_setting(name, value)
        there = dict(parse_qsl(urlsplit(request.url).query, keep_blank_values=True))
        return request.with_params({name: value for name, value in own.items() if name not in there})

    def refusal(self, request: Request, answer: Answer) -> SqlpipeError:
        hint = self.secrets.mask(answer.text.strip())[:500]
        if answer.status in (401, 403) and not is_same_site(self._base, answer.url):
            hint = f"It was sent no credentials, since it is not {self._base}."
        where = Request("", answer.url).host + urlsplit(answer.url).path
        return SqlpipeError(f"{where} answered with HTTP status {answer.status}", hint=hint)

    def pages(
        self, pager: paging.Pager, control: Control, interval: float = 0, timeout: float | None = None
    ) -> Iterator[Page]:
        interval, pause = max(interval, self.settings.interval), 0.0

        def send(requests: Sequence[Request]) -> list[Answer | SqlpipeError]:
            nonlocal pause
            if pause:
                control.sleep(pause)
            pause = interval
            return self.client.send_all([self._with_own_params(each) for each in requests], control, timeout)

        return paging.read(pager, send, self.refusal, 1 if interval else self.settings.concurrency)

    def fetch(self, dataset: Dataset, engine: DuckDBSession, since: Since | None) -> Query | None:
        return next(self._instalments(dataset, engine, since, None, keeps_part=False)).rows

    def instalments(
        self, dataset: Dataset, engine: DuckDBSession, since: Since | None, rows: int | None
    ) -> Iterator[Instalment]:
        return self._instalments(dataset, engine, since, rows, keeps_part=True)

    def _instalments(
        self, dataset: Dataset, engine: DuckDBSession, since: Since | None, rows: int | None, *, keeps_part: bool
    ) -> Iterator[Instalment]:
        pages = self.pages(self._pager(dataset, since), engine.control)
        wanted = rows if dataset.sample is None else dataset.sample
        while True:
            file, held, is_last, failure = engine.scratch_file(), 0, True, None
            with file.open("wb") as spool:
                try:
                    for page in pages:
                        if page.records:
                            spool.write(_BETWEEN.join(page.records).translate(_ONE_A_LINE) + b"\n")
                            held += len(page.records)
                        if wanted is not None and held >= max(wanted, 1):
                            is_last = dataset.sample is not None
                            break
                except SqlpipeError as error:
                    engine.control.check()
                    if not (keeps_part and held):
                        raise
                    failure, is_last = error, False
            yield Instalment(json_rows(dataset, engine, file), is_last)
            file.unlink()
            if failure:
                raise failure

    def _pager(self, dataset: Dataset, since: Since | None) -> paging.Pager:
        assert dataset.path is not None
        method = dataset.method or ("GET" if dataset.body is None else "POST")
        request = self.request(method, dataset.path.url, dataset.headers, dataset.body).with_params(dataset.params)
        for name, value in (*dataset.params.items(), *parse_qsl(urlsplit(request.url).query)):
            self.secrets.add_setting(name, value)
        rules = dataset.paging or Paging()
        if since and dataset.cursor_param:
            lowest = {dataset.cursor_param: _spelled(since.value, dataset.cursor_format)}
            request = paging.with_values(request, lowest, in_body=rules.in_body)
        return paging.Paged(request, rules, dataset.records)


def _spelled(value: object, pattern: str | None) -> object:
    if isinstance(value, dt.datetime) and pattern == "epoch":
        return int(value.replace(tzinfo=value.tzinfo or dt.UTC).timestamp())
    if isinstance(value, dt.date):
        return value.strftime(pattern) if pattern else value.isoformat().replace("+00:00", "Z")
    return value
