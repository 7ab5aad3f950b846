"""Alerts: what to tell of, and where."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sqlpipe.spec.base import Names, Seconds, Spec, Text
from sqlpipe.spec.expressions import Deferred

CHANNELS = ("slack", "teams", "webhook", "email")
_ADDRESS = re.compile(r"[^\s@<>,;:\"()\0-\x1f]+@[\w.-]+")


def _address(text: str) -> str:
    if not _ADDRESS.fullmatch(text):
        raise ValueError(f"{text!r} is not an email address; write it like name@example.com")
    return text


def _as_list(value: Any) -> Any:
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else value


Address = Annotated[Text, AfterValidator(_address)]
Event = Literal["failure", "recovery", "warning"]
Span = Annotated[Seconds, Field(gt=0, le=10 * 366 * 86400)]


class Hook(Spec):
    url: Text
    """Where to post. An empty one turns the channel off."""
    headers: dict[Text, Text] = {}
    """Sent with each message."""
    timeout: Span = 10
    """How long to wait for an answer."""


class Email(Spec):
    to: Annotated[tuple[Address, ...], BeforeValidator(_as_list), Field(min_length=1)]
    """The addresses to send to."""
    sender: Address = Field(alias="from")
    """The address to send from."""
    host: Text
    """The SMTP server."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """By default 587, or 465 for `tls`, or 25 for `none`."""
    security: Literal["starttls", "tls", "none"] | None = None
    """By default `starttls`, or `tls` on port 465. `none` takes no password."""
    username: Text | None = None
    """For signing in, with `password`."""
    password: Text | None = None
    """For signing in, with `username`."""
    ca_file: Text | None = None
    """The authorities that check the server's certificate, in place of the system's. It is always checked."""
    timeout: Span = 10
    """How long to wait for the server."""

    @model_validator(mode="after")
    def _check_sign_in(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("give both 'username' and 'password', or neither")
        if self.password and self.security == "none":
            raise ValueError("'security: none' would send the password for anyone to read; use starttls or tls")
        return self


HookField = Annotated[Hook | None, BeforeValidator(lambda value: {"url": value} if isinstance(value, str) else value)]


class AlertSettings(Spec):
    slack: HookField = None
    """The URL of an incoming webhook."""
    teams: HookField = None
    """The URL of a Workflows webhook."""
    webhook: HookField = None
    """Any URL, which is sent JSON."""
    email: Email | None = None
    """A mail server, and whom to write to."""

    on: Annotated[tuple[Event, ...], BeforeValidator(_as_list)] = ("failure", "recovery")
    """What to tell of."""
    slower_than: Span | None = None
    """Tell of a run that has taken longer: at a tick while it goes, or else at its end."""
    no_success_for: Span | None = None
    """Tell of a pipeline that has not succeeded for so long, and again each time that as long has passed."""
    repeat_after: Annotated[Seconds, Field(le=10 * 366 * 86400)] = 3600
    """How long the same news is held back. With `0`, every failure has its own message."""
    pipelines: Names = ()
    """Only these pipelines. This is how an ADF export's pipeline gets an alert of its own."""
    targets: Names = ()
    """Only runs on these targets."""


@dataclass(frozen=True)
class Alert:
    """One channel, and its rules."""

    id: str
    """Says where it is declared, and nothing of its address, so that what is waiting follows a corrected one."""
    kind: str
    rules: AlertSettings
    channel: Deferred[AlertSettings]
    """Worked out only to send, so that a run with nothing to say needs none of its environment variables."""
    written: str
    """Its channel as it was written, to tell which alerts go to the same place. It may hold a secret."""
    pipelines: tuple[str, ...]
    """Those that it is about. With none, it is about every run."""

    def covers(self, pipeline: str | None) -> bool:
        return not self.pipelines or pipeline in self.pipelines
