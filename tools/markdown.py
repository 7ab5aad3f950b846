"""The pieces of a generated page."""

import re
from collections.abc import Iterable, Sequence

COMMAND = "python -m tools.generate"


def code(*words: object) -> str:
    return ", ".join(f"`{word}`" for word in words if word != "")


def anchor(title: str) -> str:
    """As GitHub makes it of a heading."""
    return re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def page(title: str, topics: str, parts: Iterable[str]) -> str:
    notice = f"<!-- Written from the code by `{COMMAND}`. Do not edit. -->"
    return "\n\n".join(filter(None, (notice, f"# {title}", f"See {topics} for how these are used.", *parts))) + "\n"
