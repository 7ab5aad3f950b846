"""From one page to the next, to the end and no further."""

import difflib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, islice, takewhile
from typing import Any

from sqlpipe.connections.http.messages import Answer, Request
from sqlpipe.connections.rest.pages import ABSENT, Page
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.services import Paging
from sqlpipe.sql.values import plain_text

Send = Callable[[Sequence[Request]], Sequence[Answer | SqlpipeError]]
_MOST_ALIKE, _MOST_EMPTY = 10, 1000


class Pager(ABC):
    records: str | None = None
    max_pages = Paging().max_pages
    is_bounded = False
    """It ends whatever the server says."""

    @abstractmethod
    def first(self) -> Request: ...

    @abstractmethod
    def following(self, page: Page) -> Iterator[Request]:
        """The next request, unless that was the last page; and then any guesses at those after it."""

    def is_past_end(self, answer: Answer) -> bool:
        return answer.status == 204


def read(pager: Pager, send: Send, refusal: Callable[[Request, Answer], SqlpipeError], width: int) -> Iterator[Page]:
    """Guesses are sent beside the next request, more of them as the read proves long, and up to `width` at once."""
    expected, guesses, watch = pager.first(), iter(list[Request]()), _Watch(pager)
    while True:
        requests = [expected, *islice(guesses, min(width - 1, watch.pages // 8))]
        for request, answer in zip(requests, send(requests), strict=True):
            if request != expected:
                break
            if isinstance(answer, SqlpipeError):
                raise answer
            if pager.is_past_end(answer):
                return
            if answer.status >= 300:
                raise refusal(request, answer)
            page = Page(request, answer, pager.records)
            guesses = pager.following(page)
            following = next(guesses, None)
            if following:
                watch.check(page, following)
            yield page
            if following is None:
                return
            expected = following


class _Watch:
    """Refuses a server that pages for ever."""

    def __init__(self, pager: Pager) -> None:
        self._pager, self.pages, self._alike = pager, 0, 0
        self._sent: set[int] = set()
        self._last: object = None

    def check(self, page: Page, following: Request) -> None:
        self.pages += 1
        if self._pager.is_bounded:
            return
        self._sent.add(hash(repr(page.request)))
        self._alike, self._last = self._alike + 1 if page.records == self._last else 1, page.records
        hint = "Check the paging against the API's documentation."
        if hash(repr(following)) in self._sent:
            raise SqlpipeError(f"{page.label} pages for ever: it leads back to a page that was read", hint=hint)
        if self._alike >= (_MOST_ALIKE if page.records else _MOST_EMPTY):
            raise SqlpipeError(f"{page.label} pages for ever: its last {self._alike} pages were the same", hint=hint)
        if self.pages >= self._pager.max_pages:
            hint = "If that is right, raise 'max_pages' in 'paging'."
            raise SqlpipeError(f"{page.label} has more than {self.pages:,} pages, the limit", hint=hint)


def with_values(request: Request, values: dict[str, Any], *, in_body: bool) -> Request:
    """As query parameters, or in the body at dotted paths."""
    if not in_body:
        return request.with_params(values)
    if not isinstance(body := request.body or {}, dict):
        raise SqlpipeError("'in_body' needs a 'body' of keys and values")
    for path, value in values.items():
        body = _put(body, path.split("."), value)
    return request._replace(body=body)


def _put(tree: dict[str, Any], keys: list[str], value: Any) -> dict[str, Any]:
    return tree | {keys[0]: _put(tree.get(keys[0]) or {}, keys[1:], value) if keys[1:] else value}


class Paged(Pager):
    """By a dataset's `paging`."""

    def __init__(self, request: Request, paging: Paging, records: str | None) -> None:
        self.paging, self.records, self.max_pages = paging, records, paging.max_pages
        size_param = paging.size_param or ("limit" if paging.offset_param else "per_page")
        self._request = self._with(request, {size_param: paging.size} if paging.size else {})
        self._counter = paging.offset_param or paging.page_param
        self._position = int(bool(paging.page_param)) if paging.start is None else paging.start
        self._read = self._pages = 0
        self._total: int | None = None
        self._least_total = math.inf
        self._last: object = None

    def _with(self, request: Request, values: dict[str, Any]) -> Request:
        return with_values(request, values, in_body=self.paging.in_body)

    def first(self) -> Request:
        return self._with(self._request, {self._counter: self._position}) if self._counter else self._request

    def is_past_end(self, answer: Answer) -> bool:
        """Many APIs have no page after their last. One that states its total must get there."""
        is_open = self._counter and self._pages and not (self.paging.total or self.paging.has_more)
        return answer.status == 204 or bool(is_open and answer.status in (404, 416))

    def following(self, page: Page) -> Iterator[Request]:
        self._read, self._pages = self._read + len(page.records), self._pages + 1
        if self._pages > 1 and not page.content and "content-length" not in page.answer.headers:
            raise SqlpipeError(f"{page.label} hung up before it sent page {self._pages}")
        if self._counter and page.records and page.records == self._last:
            hint = "Check that parameter's name and 'start'. If it repeats its last page, give 'total' or 'has_more'."
            raise SqlpipeError(f"{page.label} gives the same page for another '{self._counter}'", hint=hint)
        self._last = page.records
        if request := next(requests := self._requests_after(page), None):
            return chain([request], requests)
        # The least, since records may come and go during the read.
        if self._read < self._least_total < math.inf and (self.paging.start or 0) <= 1:
            hint = "Check 'start', and whether the API limits how far it pages. If 'total' is an estimate, remove it."
            raise SqlpipeError(f"{page.label} ended at {self._read:,} of its {self._total:,} records", hint=hint)
        return requests

    def _requests_after(self, page: Page) -> Iterator[Request]:
        paging, size = self.paging, len(page.records)
        if paging.has_more and plain_text(self._required(page, "has_more")).lower() in ("false", "0", ""):
            return iter(())
        if paging.total:
            if not (total := plain_text(self._required(page, "total"))).isdecimal():
                raise SqlpipeError(f"'total' in the answer of {page.label} is not a count")
            self._total, self._least_total = int(total), min(self._least_total, int(total))
            if self._counter and self._read >= self._total:
                return iter(())
        if self._counter:
            return self._counted(page, self._counter, size)
        request = self._linked(page)
        if request is None and paging.has_more:
            raise SqlpipeError(f"{page.label} says that it has more, and gives no way to the next page")
        # A feed ends by pointing at its own empty page, where later records will appear.
        return iter(() if request is None or (request == page.request and not size) else [request])

    def _required(self, page: Page, key: str) -> Any:
        if (value := page.find(place := getattr(self.paging, key))) is ABSENT:
            raise SqlpipeError(f"'{key}': the answer of {page.label} has no '{place}'")
        return value

    def _counted(self, page: Page, param: str, size: int) -> Iterator[Request]:
        """A short page is not the end, since a server may cap the size that it is asked for."""
        if not self.records and isinstance(page.root, dict) and size:
            hint = f"Its keys are: {', '.join(list(page.root)[:20])}."
            raise SqlpipeError(f"'records' must say where the records are in the answer of {page.label}", hint=hint)
        if not size and not self.paging.has_more:
            return iter(())
        step = size if self.paging.offset_param else 1
        self._position += step
        left = None if self._total is None else self._total - self._read
        ahead = takewhile(lambda pages: size and (left is None or pages * size < left), count(1))
        first = self._position
        return (self._with(self._request, {param: first + pages * step}) for pages in chain([0], ahead))

    def _linked(self, page: Page) -> Request | None:
        paging = self.paging
        if place := paging.next_url or paging.next_token:
            found = page.find(place)
            if found is ABSENT and self._pages == 1:
                _refuse_slip(page, place)
        else:
            found = page.answer.next_link if paging.link else None
        if found is ABSENT or found is None or found is False or found == "":
            return None
        if paging.token_header:
            return self._request._replace(headers=self._request.headers | {paging.token_header: plain_text(found)})
        if paging.token_param:
            return self._with(self._request, {paging.token_param: found})
        return self._request._replace(url=page.link(found))


def _refuse_slip(page: Page, place: str) -> None:
    """A last page may leave the key out, so a misspelt one would quietly read one page of many."""
    paths = (f"{key}.{inner}" for key in _keys(page.root) for inner in _keys(page.find(key)))
    candidates = {path.lower(): path for path in (*_keys(page.root), *paths)}
    wanted = place.removeprefix("$.").lower()
    for path in difflib.get_close_matches(wanted, candidates, cutoff=0.9):
        if (value := page.find(candidates[path])) and isinstance(value, str):
            hint = f"Did you mean '{candidates[path]}'?"
            raise SqlpipeError(f"'paging': the answer of {page.label} has no '{place}'", hint=hint)


def _keys(node: Any) -> list[str]:
    return list(node)[:100] if isinstance(node, dict) else []
