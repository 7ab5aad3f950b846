"""What a dataset on a system with no SQL may say: an API, a table of entities, a collection of documents."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from sqlpipe.spec.base import Spec, Text
from sqlpipe.spec.expressions import Leaf


class Paging(Spec):
    """How an API leads from one page to the next. A place in an answer is a path in its body, or `headers.NAME`."""

    synonyms: ClassVar[dict[str, str]] = {
        "token": "next_token",
        "next_cursor": "next_token",
        "param": "token_param",
        "offset": "offset_param",
        "page": "page_param",
        "limit_param": "size_param",
        "limit": "size",
        "page_size": "size",
        "link_header": "link",
    }

    link: bool = True
    """With no other way given, follow the Link header."""
    next_url: Text | None = None
    """The place of the next page's URL."""
    next_token: Text | None = None
    """The place of the token for the next page."""
    token_param: Text | None = None
    """The parameter that sends the token."""
    token_header: Text | None = None
    """The header that sends the token."""
    offset_param: Text | None = None
    """The parameter that takes the offset."""
    page_param: Text | None = None
    """The parameter that takes the page's number."""
    start: NonNegativeInt | None = None
    """The first offset or page number, by default 0 or 1."""
    size: PositiveInt | None = None
    """The page size to ask for."""
    size_param: Text | None = None
    """The parameter that takes it: by default `limit` for offsets, and otherwise `per_page`."""
    total: Text | None = None
    """For offsets and page numbers: the place of the total."""
    has_more: Text | None = None
    """The place that says whether more follows."""
    in_body: bool = False
    """Put these parameters and the cursor in the JSON body, at dotted paths."""
    max_pages: PositiveInt = 20_000
    """Paging past this is refused as endless."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, data: Any) -> Any:
        words = {"link": {}, "none": {"link": False}, "offset": {"offset": "offset"}, "page": {"page": "page"}}
        return words.get(data, data) if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check(self) -> Self:
        ways = [key for key in ("next_url", "next_token", "offset_param", "page_param") if getattr(self, key)]
        if len(ways) > 1:
            raise ValueError(f"'{ways[0]}' and '{ways[1]}' are two ways to page; keep one")
        if bool(self.next_token) != bool(self.token_param or self.token_header):
            raise ValueError("'next_token' says where the token is, and 'token_param' or 'token_header' how to send it")
        if self.size_param and not self.size:
            raise ValueError("'size_param' needs a 'size'")
        return self


class ServiceOptions(Spec):
    filter: Annotated[Any, Leaf.FILTER] = None
    """In the system's own language: text whose values stay values, or keys and values."""
    insert_type: Literal["merge", "merge_values", "replace"] = "merge"
    """What a row does to the record of its key. Under `merge_values` a NULL leaves the field as it is."""

    method: Text | None = None
    """By default GET, or POST with a `body`."""
    params: dict[Text, Any] = {}
    """Parameters of the query string."""
    headers: dict[Text, Text] = {}
    """Sent with each request."""
    body: Any = None
    """The request's body."""
    paging: Paging | None = None
    """How one page leads to the next: by default, the `Link` header's `next`. `none` reads one answer."""
    cursor_param: Text | None = None
    """The parameter that takes a load's watermark."""
    cursor_format: Text | None = None
    """How the watermark is written: a `strftime` pattern or `epoch`, in place of ISO 8601."""
    ordered: bool = False
    """Its records come in the cursor's rising order."""
