"""A REST source's `paginationRules`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import quote

from sqlpipe.connections.http.messages import Request
from sqlpipe.connections.rest.pages import ABSENT, Page
from sqlpipe.connections.rest.paging import Pager
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql.values import plain_text

_KEY = re.compile(r"(absoluteurl|queryparameters|headers)(?:\.?\['(.+)'\]|\.(.+))?", re.IGNORECASE)
_RANGE = re.compile(r"RANGE:(-?\d+):(-?\d*):(-?0*[1-9]\d*)", re.IGNORECASE)
_PLACE = re.compile(r"\$.*|headers[.\[].+", re.IGNORECASE | re.DOTALL)


class _Target(NamedTuple):
    """Where a value goes in the next request."""

    part: str
    name: str

    @property
    def is_placeholder(self) -> bool:
        return self.name.startswith("{") and self.name.endswith("}")


class Rules(Pager):
    def __init__(self, request: Request, given: Any) -> None:
        with suppress(ValueError):
            given = json.loads(given) if isinstance(given, str) else given
        if not isinstance(given, dict | None):
            raise SqlpipeError("'paginationRules' is not a JSON object")
        self._request, self._sent = request, 0
        self._ranges: dict[_Target, Iterator[int]] = {}
        self._found: dict[_Target, str] = {}
        self._ends: list[tuple[str, str]] = []
        self._most: int | None = None
        self._follows_link = not given
        for key, value in (given or {}).items():
            self._add(key.strip(), plain_text(value).strip())

    @property
    def counts(self) -> bool:
        return bool(self._ranges)

    def _add(self, key: str, value: str) -> None:
        word, _, place = key.partition(":")
        named = _KEY.fullmatch(key)
        target = named and _Target(named[1].lower(), named[2] or named[3] or "")
        if word.lower() == "supportrfc5988":
            self._follows_link = value.lower() == "true"
        elif word.lower() == "maxrequestnumber" and (value.isdecimal() or not value):
            self._most = int(value) if value else None
            self.is_bounded |= bool(value)
        elif word.lower() == "endcondition" and re.fullmatch(r"(?is)empty|nonexist|exist|const:.*", value):
            self._ends.append((place, value))
        elif target and target.name and (numbers := _RANGE.fullmatch(value)):
            start, step = int(numbers[1]), int(numbers[3])
            stop = numbers[2] and int(numbers[2]) + (1 if step > 0 else -1)
            self._ranges[target] = count(start, step) if stop == "" else iter(range(start, int(stop), step) or [start])
            self.is_bounded |= stop != ""
        elif target and (target.name or target.part == "absoluteurl") and _PLACE.fullmatch(value):
            self._found[target] = value
        else:
            raise SqlpipeError(f"the pagination rule '{key}': '{value}' is not one of ADF's")

    def first(self) -> Request:
        unknown = {target: "" for target in self._found if target.is_placeholder}
        return self._with(self._request, unknown | {target: next(each) for target, each in self._ranges.items()})

    def following(self, page: Page) -> Iterator[Request]:
        self._sent += 1
        if (self._most is not None and self._sent >= self._most) or any(_ends(page, *each) for each in self._ends):
            return
        values: dict[_Target, Any] = {target: next(each, None) for target, each in self._ranges.items()}
        values |= {target: page.find(place) for target, place in self._found.items()}
        if not values and self._follows_link:
            values = {_Target("absoluteurl", ""): page.answer.next_link}
        if values and not any(map(_is_empty, values.values())):
            link = values.pop(_Target("absoluteurl", ""), None)
            yield self._with(self._request._replace(url=page.link(link)) if link else self._request, values)

    def _with(self, request: Request, values: dict[_Target, Any]) -> Request:
        for target, value in values.items():
            text, name = plain_text(value), target.name
            if target.is_placeholder or target.part == "absoluteurl":
                request = _filled(request, name if target.is_placeholder else f"{{{name}}}", text)
            elif f"{{{name}}}" in repr(request):
                request = _filled(request, f"{{{name}}}", text)
            elif target.part == "headers":
                request = request._replace(headers=request.headers | {name: text})
            else:
                request = request.with_params({name: text})
        return request


def _filled(request: Request, mark: str, text: str) -> Request:
    url = request.url.replace(mark, escaped := quote(text, safe="")).replace(quote(mark), escaped)
    headers = {name: value.replace(mark, text) for name, value in request.headers.items()}
    body = request.body.replace(mark, json.dumps(text)[1:-1]) if isinstance(request.body, str) else request.body
    return Request(request.method, url, headers, body)


def _is_empty(value: Any) -> bool:
    return value is ABSENT or value in (None, "", [], {})


def _ends(page: Page, place: str, condition: str) -> bool:
    value, (word, _, wanted) = page.find(place), condition.partition(":")
    match word.lower():
        case "empty":
            return _is_empty(value)
        case "exist":
            return value is not ABSENT
        case "nonexist":
            return value is ABSENT
    return value is not ABSENT and plain_text(value) == (wanted.lower() if isinstance(value, bool) else wanted)
