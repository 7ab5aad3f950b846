"""The keys of a `spark` connection."""

import re
from typing import ClassVar, Literal, Self
from urllib.parse import quote

from pydantic import Field, model_validator

from sqlpipe.connections.programs import ProgramSettings
from sqlpipe.connections.remote import Patience
from sqlpipe.spec.base import Text

_URL = re.compile(r"sc://(?P<server>(?P<host>\[[\w:]+\]|[\w.-]+)(:\d{1,5})?)(/(;[^;=]+=[^;=]*)*)?")


class SparkSettings(Patience, ProgramSettings):
    synonyms: ClassVar[dict[str, str]] = {"remote": "url", "file_format": "format"}

    url: Text | None = Field(default=None, repr=False)
    """Spark Connect's own: `sc://host:15002`, with any `/;key=value` after it."""
    token: Text | None = Field(default=None, repr=False)
    """A bearer token. It turns on TLS."""
    catalog: Text | None = None
    """Where its schemas are: by default, the cluster's."""
    default_schema: Text = Field(default="default", alias="schema")
    """Where a table with no schema lives."""
    format: Text | None = Field(default=None, pattern=r"^[\w.]+$")
    """Of new tables. By default, the cluster's."""
    merge: Literal["native", "rewrite"] = "native"
    """`rewrite` lets a merge into a table whose format has no MERGE write the whole table again."""
    shares_files: bool | None = None
    """Whether the cluster sees this machine's folders under the same paths. By default, if it is on this machine."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.url and not _URL.fullmatch(self.url):
            raise ValueError("'url' is not of the form sc://host:port, or sc://host:port/;key=value")
        return self

    def _part(self, name: str) -> str:
        return found[name] if (found := _URL.fullmatch(self.url or "")) else ""

    @property
    def server(self) -> str:
        return self._part("server")

    @property
    def remote(self) -> str:
        """The URL with the token in it."""
        url = self.url or ""
        return f"{url}{'/' * (url.count('/') < 3)};token={quote(self.token, safe='')}" if self.token else url

    @property
    def sees_local_files(self) -> bool:
        is_here = self._part("host") in ("localhost", "127.0.0.1", "[::1]")
        return is_here if self.shares_files is None else self.shares_files
