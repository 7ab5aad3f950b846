"""The ways to sign in to a web service."""

import re
from base64 import b64encode
from typing import Any, ClassVar, Literal, Self
from urllib.parse import quote_plus, urlencode

from pydantic import Field, model_validator

from sqlpipe.connections.http.messages import Request
from sqlpipe.spec.base import Spec, Text, Texts

_NEEDS = {
    "oauth2": ("token_url", "client_id", "client_secret"),
    "basic": ("username",),
    "api_key": ("key",),
    "bearer": ("token",),
}
_TYPES = {"key": "api_key", "apikey": "api_key", "header": "api_key", "token": "bearer"}


class Auth(Spec):
    synonyms: ClassVar[dict[str, str]] = {
        "user": "username",
        "api_key": "key",
        "value": "key",
        "location": "in",
        "token_endpoint": "token_url",
        "scopes": "scope",
    }

    type: Text | None = None
    """`bearer`, `basic`, `api_key` or `oauth2`. By default, the other keys tell."""
    username: Text | None = None
    """For basic sign-in."""
    password: Text = ""
    """For basic sign-in."""
    token: Text | None = None
    """A bearer token."""
    key: Text | None = None
    """An API key."""
    header: Text | None = None
    """The header that takes the key, by default `X-API-Key`."""
    param: Text | None = None
    """The parameter that takes the key, in place of a header."""
    name: Text | None = None
    """With `in`: another way to name that header or parameter."""
    place: Literal["header", "query"] = Field(default="header", alias="in")
    """Whether `name` is a header or a parameter."""
    token_url: Text | None = None
    """For OAuth2's client credentials: where tokens are issued."""
    client_id: Text | None = None
    """For OAuth2."""
    client_secret: Text | None = None
    """For OAuth2."""
    scope: Texts = ()
    """For OAuth2: the scopes to ask for."""
    resource: Text | None = None
    """For OAuth2, if the issuer wants one."""
    audience: Text | None = None
    """For OAuth2, if the issuer wants one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind not in _NEEDS:
            raise ValueError(f"give a 'type' of {', '.join(_NEEDS)}, with its keys")
        if missing := [name for name in _NEEDS[self.kind] if getattr(self, name) is None]:
            raise ValueError(f"{self.kind} sign-in needs '{missing[0]}'")
        for kind, (telling, *_) in _NEEDS.items():
            if kind != self.kind and getattr(self, telling):
                raise ValueError(f"'{telling}' is not a key of {self.kind} sign-in")
        return self

    @property
    def kind(self) -> str | None:
        if self.type is None:
            return next((kind for kind, keys in _NEEDS.items() if getattr(self, keys[0])), None)
        word = self.type.lower()
        return "oauth2" if re.match(r"oauth|client.?credentials", word) else _TYPES.get(word, word)

    @property
    def credentials(self) -> list[Any]:
        return [self.password, self.token, self.key, self.client_secret]

    @property
    def key_param(self) -> str | None:
        return self.param or (self.name or "api_key" if self.place == "query" else None)

    def signed(self, request: Request, token: str | None = None) -> Request:
        """`token` is what OAuth2 gave."""
        if self.key and self.key_param:
            return request.with_params({self.key_param: self.key})
        if self.key:
            name, value = self.header or self.name or "X-API-Key", self.key
        elif self.username:
            name, value = "Authorization", _basic(self.username, self.password)
        else:
            name, value = "Authorization", f"Bearer {token or self.token}"
        return request._replace(headers=request.headers | {name: value})

    def token_requests(self) -> list[Request]:
        """OAuth2 lets a client name itself in the form or in a header, and many servers take only one of them."""
        asked = {"scope": " ".join(self.scope), "resource": self.resource, "audience": self.audience}
        form = {"grant_type": "client_credentials"} | {key: value for key, value in asked.items() if value}
        client = {"client_id": self.client_id or "", "client_secret": self.client_secret or ""}
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        named = {"Authorization": _basic(*map(quote_plus, client.values()))}
        return [
            Request("POST", self.token_url or "", headers, urlencode(form | client)),
            Request("POST", self.token_url or "", headers | named, urlencode(form)),
        ]


def _basic(user: str, password: str) -> str:
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"
