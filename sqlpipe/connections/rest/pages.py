"""An API's answer, searched without parsing its records, whose numbers so stay as they were written."""

import codecs
from decimal import Decimal
from functools import cached_property
from typing import Any
from urllib.parse import urljoin, urlsplit

import msgspec
from msgspec import Raw

from sqlpipe.connections.http.messages import Answer, Request
from sqlpipe.spec.errors import SqlpipeError, nearest
from sqlpipe.sql.json import path_steps

ABSENT: Any = object()
_OPEN = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | str | int | float | bool | None)
_VALUE = msgspec.json.Decoder(float_hook=Decimal)


class Page:
    """`records` is the path to them. With a `?` at its end, a page may lack it."""

    def __init__(self, request: Request, answer: Answer, records: str | None = None) -> None:
        self.request, self.answer, self._path = request, answer, records or ""
        self.label = request.host + urlsplit(request.url).path
        is_utf8 = codecs.lookup(answer.encoding).name == "utf-8"
        self.content = (answer.content if is_utf8 else answer.text.encode()).removeprefix(codecs.BOM_UTF8).strip()
        try:
            self.root = _OPEN.decode(self.content or b"[]")
        except (ValueError, RecursionError) as error:
            kind = answer.headers.get("content-type", "of no stated type")
            raise SqlpipeError(
                f"{self.label} did not answer with JSON: {error}", hint=f"Its answer is {kind}."
            ) from None

    def find(self, place: str) -> Any:
        """The value at a path in the body, or of `headers.NAME`; or ABSENT."""
        first, *rest = path_steps(place) or [""]
        if str(first).lower() in ("header", "headers") and rest and not place.startswith("$"):
            return self.answer.headers.get(str(rest[0]).lower(), ABSENT)
        node, steps = self.root, path_steps(place)
        while steps:
            if (found := _step(node, steps)) is None:
                return ABSENT
            raw, steps = found
            node = (_OPEN if steps else _VALUE).decode(raw)
        return node

    def link(self, target: Any) -> str:
        if not isinstance(target, str):
            raise SqlpipeError(f"the next page's URL in the answer of {self.label} is not text")
        return urljoin(self.answer.url or self.request.url, target)

    @cached_property
    def records(self) -> list[Raw]:
        steps = [step for step in path_steps(self._path.removesuffix("?")) if step != "*"]
        if steps:
            return self._within(self.root, steps) if self.root not in ({}, None) else []
        return self.root if isinstance(self.root, list) else [Raw(self.content)] if self.root else []

    def _within(self, node: Any, steps: list[str | int]) -> list[Raw]:
        if isinstance(node, list) and isinstance(steps[0], str):
            return [record for item in node for record in self._within(_OPEN.decode(item), steps)]
        raw, rest = _step(node, steps) or (None, [])
        if (inner := raw and _OPEN.decode(raw)) is not None and raw is not None:
            return self._within(inner, rest) if rest else inner if isinstance(inner, list) else [raw]
        # Some APIs, and GraphQL always, report a failure under status 200.
        if said := next((each for key in ("errors", "error") if (each := self.find(key)) and each is not ABSENT), None):
            raise SqlpipeError(f"{self.label} answered with an error: {str(said)[:300]}")
        if raw is None and not self._path.endswith("?"):
            keys = list(node) if isinstance(node, dict) else []
            hint = f"{nearest(steps[0], keys)} If it leaves out an empty list, write records: {self._path}?"
            raise SqlpipeError(f"'records': the answer of {self.label} has no '{steps[0]}'", hint=hint)
        return []


def _step(node: Any, steps: list[str | int]) -> tuple[Raw, list[str | int]] | None:
    """What the first steps lead to, and those that are left. A key may hold dots, as `@odata.nextLink` does."""
    if isinstance(node, list):
        index = int(steps[0]) if str(steps[0]).removeprefix("-").isdecimal() else len(node)
        return (node[index], steps[1:]) if -len(node) <= index < len(node) else None
    keys = ((".".join(map(str, steps[:size])), steps[size:]) for size in range(1, len(steps) + 1))
    return next(((node[key], rest) for key, rest in keys if key in node), None) if isinstance(node, dict) else None
