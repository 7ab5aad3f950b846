"""A request and its answer."""

import json
import re
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import quote, unquote_plus, urlsplit

from sqlpipe.sql.json import dumps
from sqlpipe.sql.values import is_list, plain_text

MAX_BODY_BYTES = 64 * 2**20


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str] = {}
    body: Any = None
    """Sent as JSON, unless it is text or bytes."""

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def content(self) -> str | bytes | None:
        return self.body if isinstance(self.body, str | bytes | None) else dumps(self.body)

    def with_params(self, params: dict[str, Any]) -> "Request":
        """In place of any of the same names; None only removes one. The rest of the query stays as it is spelled."""
        if not params:
            return self
        start, _, query = self.url.partition("#")[0].partition("?")
        pairs = [pair for pair in query.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in params]
        for name, given in params.items():
            values = given if is_list(given) else [] if given is None else [given]
            pairs += (f"{quote(name, safe='$[]')}={quote(plain_text(value), safe=':,')}" for value in values)
        return self._replace(url=start + "?" * bool(pairs) + "&".join(pairs))


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    """By name in lower case."""
    content: bytes
    encoding: str = "utf-8"
    url: str = ""
    """Where it came from, after any redirects."""

    @property
    def text(self) -> str:
        return self.content.decode(self.encoding, errors="replace")

    @property
    def body(self) -> Any:
        text = self.text
        is_json = "json" in self.headers.get("content-type", "") or text.lstrip()[:1] in ("{", "[")
        try:
            return json.loads(text, parse_float=_exact) if is_json else text
        except (ValueError, RecursionError):
            return text

    @property
    def next_link(self) -> str | None:
        """From the Link header of RFC 8288."""
        for target, parameters in re.findall(r'<([^>]*)>((?:[^<"]|"[^"]*")*)', self.headers.get("link", "")):
            relation = re.search(r"""(?i);\s*rel\s*=\s*(?:"([^"]*)"|'?([^\s;,']*))""", parameters)
            if relation and "next" in (relation[1] or relation[2] or "").lower().split():
                return str(target)
        return None


def is_same_site(home: str, url: str) -> bool:
    """Whether credentials that were given for `home` may go to `url`. They may follow it from HTTP to HTTPS."""
    import httpx

    # The parser that sends the request is the one to say where it goes.
    first, second = httpx.URL(home), httpx.URL(url)
    return (first.host, first.port) == (second.host, second.port) and second.scheme in (first.scheme, "https")


def _exact(text: str) -> float | Decimal:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)
