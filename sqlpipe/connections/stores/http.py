"""Files on a web server, which can be read by name and not listed or written."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import IO, NoReturn, Self
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import httpx
from pydantic import model_validator

from sqlpipe.connections.http.messages import Request, is_same_site
from sqlpipe.connections.http.redirects import followed
from sqlpipe.connections.stores.base import Entry, Failure, Store, StoreSettings, no_answer
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.once import once
from sqlpipe.spec.secrets import SECRET_NAME

_SIGNING = re.compile(r"x-(amz|goog)-.*|sig|signature|expires|s(t|e|v|p|r|pr|k\w+)", re.IGNORECASE)


class HttpSettings(StoreSettings):
    user: Text | None = None
    """For basic sign-in."""
    password: Text = ""
    """For basic sign-in."""
    token: Text | None = None
    """A bearer token."""
    headers: dict[Text, Text] = {}
    """Any other headers. Neither they nor a sign-in follow a redirect to another host."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.user and self.token:
            raise ValueError("give 'user' and 'password', or 'token'")
        if not "".join((self.token or "", *self.headers, *self.headers.values())).isprintable():
            raise ValueError("a header or token holds a line break or control character")
        return self


class Http(Store):
    Settings = HttpSettings
    settings: HttpSettings
    is_read_only, has_ranges = True, False

    def __init__(self, settings: HttpSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        url = urlsplit(settings.path)
        self.origin, self.base = f"{url.scheme}://{url.netloc.rpartition('@')[2]}", unquote(url.path).strip("/")
        self._query, self._headers = url.query, httpx.Headers(settings.headers, "utf-8")
        if token := settings.token:
            self._headers["Authorization"] = f"Bearer {token}"
        user, password = settings.user or unquote(url.username or ""), settings.password or unquote(url.password or "")
        self._auth = httpx.BasicAuth(user, password) if user else None

    @property
    def address(self) -> str:
        """Another query is another source, but a new signature is not."""
        asked = [
            pair for pair in parse_qsl(self._query) if not (_SIGNING.fullmatch(pair[0]) or SECRET_NAME.search(pair[0]))
        ]
        return super().address + (f"?{hashlib.sha256(repr(asked).encode()).hexdigest()[:12]}" if asked else "")

    def probe(self) -> str:
        """A folder's own URL need not lead anywhere."""
        with suppress(FileNotFoundError):
            self.call(self.entry, self.base)
        return f"web server {self.path(self.base)}"

    @once
    def _client(self) -> httpx.Client:
        return httpx.Client(timeout=self.settings.timeout)

    def failure(self, error: Exception) -> Failure | None:
        if isinstance(error, httpx.HTTPStatusError):
            reply = error.response
            reason = f"the server answered {reply.status_code} {reply.reason_phrase}".strip()
            return Failure(
                404 if reply.status_code == 410 else reply.status_code, reason, reply.headers.get("retry-after")
            )
        if isinstance(error, httpx.InvalidURL | httpx.UnsupportedProtocol | httpx.DecodingError):
            return Failure(400, f"the request failed with {type(error).__name__}")
        return no_answer(error) if isinstance(error, httpx.TransportError) else None

    @contextmanager
    def _ask(self, method: str, key: str, encodings: str) -> Iterator[httpx.Response]:
        name, _, query = key.partition("?")
        query = "&".join(filter(None, (query.replace("#", "%23"), self._query)))
        first = httpx.URL(f"{self.origin}/{quote(name, safe='/%:@!$&()*+,;=')}{'?' * bool(query)}{query}")

        def send(asked: Request) -> httpx.Response:
            url, is_home = httpx.URL(asked.url), is_same_site(str(first), asked.url)
            url = url if is_home else _without_secrets_of(first, url)
            request = self._client.build_request(method, url, headers={"Accept-Encoding": encodings})
            if not is_home and url.host == first.host:
                request.headers.pop("Cookie", None)  # The client would send one to any port.
            request.headers.update(self._headers if is_home else {})
            return self._client.send(request, stream=True, auth=self._auth if is_home else None)

        with followed(Request(method, str(first)), send) as (_, reply):
            if reply.status_code != 200:
                raise httpx.HTTPStatusError("", request=reply.request, response=reply)
            yield reply

    def entry(self, key: str) -> Entry:
        # Many servers, and any URL that was signed for GET, refuse HEAD.
        with suppress(httpx.HTTPStatusError), self._ask("HEAD", key, "identity") as reply:
            return _entry(key, reply.headers)
        with self._ask("GET", key, "identity") as reply:
            return _entry(key, reply.headers)

    def read(self, key: str, entry: Entry, out: IO[bytes], start: int, stop: int | None) -> None:
        # Some servers call a .gz file gzip-encoded, and its reader expects it packed.
        is_packed = key.lower().endswith(".gz")
        with self._ask("GET", key, "identity" if is_packed else "gzip") as reply:
            is_page = reply.headers.get("content-type", "").startswith("text/html")
            for index, block in enumerate(reply.iter_raw() if is_packed else reply.iter_bytes()):
                if is_page and not index and _is_stray_page(key, block):
                    hint = "It may be a sign-in page, or a page about the file. Use the link to the file itself."
                    raise SqlpipeError(f"{self.path(key)}: the server sent a web page", hint=hint)
                out.write(block)

    def listing(self, folder: str, prefix: str = "", depth: int | None = 1, limit: int | None = None) -> NoReturn:
        raise SqlpipeError(f"{self.path(folder)}: a web server's folders cannot be listed", hint="Name one file.")

    def _refuse(self, key: str, *_: object) -> NoReturn:
        raise SqlpipeError(f"{self.path(key)}: files on a web server can only be read")

    get = swap = upload = move = remove = _refuse  # type: ignore[assignment]

    def close(self) -> None:
        if client := vars(self).pop("_client", None):
            client.close()


def _without_secrets_of(first: httpx.URL, url: httpx.URL) -> httpx.URL:
    """A redirect may repeat the query that it was sent. A signature is good for one file, and must go along."""
    for name, value in first.params.items():
        if url.params.get(name) == value and SECRET_NAME.search(name) and not _SIGNING.fullmatch(name):
            url = url.copy_remove_param(name)
    return url


def _entry(key: str, headers: httpx.Headers) -> Entry:
    length, modified = headers.get("content-length", ""), 0.0
    with suppress(ValueError, TypeError):
        modified = parsedate_to_datetime(headers.get("last-modified", "")).timestamp()
    # A server that makes the file on demand may tell HEAD that it is empty.
    size = int(length) or None if length.isdecimal() else None
    return Entry(key, size, modified, headers.get("etag") or (f"{size}-{modified}" if modified else ""))


def _is_stray_page(key: str, start: bytes) -> bool:
    is_page = start.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html"))
    return is_page and not key.lower().endswith((".html", ".htm"))
