"""Follows redirects a request at a time, so that the caller says what each site is sent. httpx would send most."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from urllib.parse import urljoin

import httpx

from sqlpipe.connections.http.messages import Request
from sqlpipe.spec.errors import SqlpipeError

_MOST = 20


@contextmanager
def followed(request: Request, send: Callable[[Request], httpx.Response]) -> Iterator[tuple[str, httpx.Response]]:
    """The last URL, and its reply, still unread. A redirect that would change the method is the last."""
    for _ in range(_MOST):
        with closing(send(request)) as reply:
            keeps_method = reply.status_code in (307, 308) or request.method in ("GET", "HEAD")
            if not (reply.has_redirect_location and keeps_method):
                yield request.url, reply
                return
        request = request._replace(url=urljoin(request.url, reply.headers["location"]))
    raise SqlpipeError(f"{request.host} redirects without end")
