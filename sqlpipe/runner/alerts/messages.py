"""What an alert says, and how each kind of receiver wants it. Users' text is never markup in any of them."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

LONGEST_ERROR = 1500
_MOST_LISTED = 15
# Slack's limits for a header and a section. They keep a card well under the 28 KB of Teams, too.
_HEADER, _SECTION = 150, 3000
_COLOURS = {"recovery": "Good", "test": "Default", "warning": "Warning", "slow": "Warning"}


@dataclass(frozen=True)
class Message:
    event: str
    title: str
    project: str
    target: str
    at: str
    pipeline: str | None = None
    run_id: str | None = None
    error: str | None = None
    details: list[str] = field(default_factory=list)
    alerts: list[dict[str, Any]] = field(default_factory=list)
    """The messages that a digest stands for."""

    @property
    def heading(self) -> str:
        return " ".join(f"[{self.project}, {self.target}] {self.title}".split())

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (self.error, "\n".join(self.details))))


def digest(messages: Sequence[Message]) -> Message:
    counts = ", ".join(f"{count} {event}" for event, count in Counter(each.event for each in messages).items())
    # Bad news comes first, and the latest of it.
    shown = sorted(messages, key=lambda each: (each.event != "recovery", each.at), reverse=True)[:_MOST_LISTED]
    lines = [
        cut(" ".join(f"{each.at[:16]} {each.title}: {each.error or ''}".split()).rstrip(":"), 180) for each in shown
    ]
    lines += [f"... and {len(messages) - len(shown):,} more: sqlpipe alerts"] * (len(messages) > len(shown))
    last, title = messages[-1], f"{len(messages):,} alerts ({counts})"
    return Message("digest", title, last.project, last.target, last.at, details=lines, alerts=list(map(asdict, shown)))


def cut(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[: size - 1]}…"


def webhook(message: Message) -> dict[str, Any]:
    # Chat services that are given this body by mistake show `text`, and must find no mention in it.
    return asdict(message) | {"text": _escaped(f"{message.heading}\n\n{message.text}".strip(), 2 * _SECTION)}


def slack(message: Message) -> dict[str, Any]:
    def block(kind: str, text: str, size: int) -> dict[str, Any]:
        return {"type": kind, "text": {"type": "plain_text", "text": _escaped(text, size), "emoji": False}}

    blocks = [block("header", message.heading, _HEADER), block("section", message.text, _SECTION)]
    quiet = dict.fromkeys(("mrkdwn", "unfurl_links", "unfurl_media"), False)
    return {"text": _escaped(message.heading, _SECTION), "blocks": blocks, **quiet}


def _escaped(text: str, size: int) -> str:
    """Slack reads <...> as a link or a mention."""
    return re.sub(r"&\w*(?=…$)", "", cut(html.escape(text, quote=False), size))


def teams(message: Message) -> dict[str, Any]:
    def block(text: str, **style: str) -> dict[str, Any]:
        # A TextBlock would read Markdown.
        return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}

    colour = _COLOURS.get(message.event, "Attention")
    body = [block(cut(message.heading, _HEADER), weight="Bolder", size="Medium", color=colour)]
    body += [block(message.error, fontType="Monospace")] if message.error else []
    body += [block(line) | {"spacing": "Small"} for line in cut("\n".join(message.details), _SECTION).splitlines()[:30]]
    card = {"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2"}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None}
    return {"type": "message", "attachments": [attachment | {"content": card | {"body": body}}]}


def span(seconds: float) -> str:
    """A length of time in its largest fitting unit."""
    units = (("day", 86400, 2), ("hour", 3600, 2), ("minute", 60, 2), ("second", 1, float("-inf")))
    unit, size = next((unit, size) for unit, size, least in units if seconds >= least * size or seconds == size)
    count = f"{seconds / size:,.1f}".removesuffix(".0")
    return f"{count} {unit}{'s' * (count != '1')}"
