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
    next_token: Text | None = None
    token_param: Text | None = None
    token_header: Text | None = None
    offset_param: Text | None = None
    page_param: Text | None = None
    start: NonNegativeInt | None = None
    size: PositiveInt | None = None
    size_param: Text | None = None
    total: Text | None = None
    has_more: Text | None = None
    in_body: bool = False
    max_pages: PositiveInt = 20_000

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, data: Any) -> Any:
        words = {"link": {}, "none": {"link": False}, "offset": {"offset": "offset"}, "page": {"page": "page"}}
        return words.get(data, data) if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (
            len(ways := [key for key in ("next_url", "next_token", "offset_param", "page_param") if getattr(self, key)])
            > 1
        ):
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
    params: dict[Text, Any] = {}
    headers: dict[Text, Text] = {}
    body: Any = None
    paging: Paging | None = None
    cursor_param: Text | None = None
    cursor_format: Text | None = None
    ordered: bool = False
    """Its records come in the cursor's rising order."""
