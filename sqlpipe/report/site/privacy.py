"""Keeps secrets out of a page that will be passed around: those that the project knows, and what looks like one."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlpipe.adf.exports.arm import Secret
from sqlpipe.adf.translate.properties import credentials
from sqlpipe.connections.pool import Connections
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import Expression
from sqlpipe.spec.secrets import MASK, SECRET_NAME, Secrets
from sqlpipe.spec.sharing import shareable, without_url_paths
from sqlpipe.sql.values import plain_text

_PRIVATE_KEYS = ("auth", "headers")
_FLAG = re.compile(r"--?[\w-]+")
_REFERENCE = re.compile(r"(Bearer |Basic )?(\{\{[^{}]*\}\}|@\{?\w+\([^']*)")
_LONGEST_VALUE = 20_000


def learn_secrets(connections: Connections) -> None:
    """A connection's secrets are known once its settings are worked out, which a page alone would not do."""
    for entry in (each for each in connections.entries.values() if not each.asks_vault):
        with suppress(SqlpipeError):
            entry.settings()


def as_written(tree: Any, secrets: Secrets, *, is_private: bool = False) -> Any:
    """Settings as text to show. A secret among them is hidden here, and learned so as to be hidden everywhere."""
    if isinstance(tree, dict):
        secrets.add([value for key, value in tree.items() if _is_credential(str(key), value)])
        return {
            str(key): as_written(value, secrets, is_private=is_private or _is_private(str(key)))
            for key, value in tree.items()
        }
    if isinstance(tree, list | tuple):
        after_flag = [False, *(isinstance(item, str) and _FLAG.fullmatch(item) and _is_private(item) for item in tree)]
        return [
            as_written(item, secrets, is_private=is_private or bool(is_argument))
            for item, is_argument in zip(tree, after_flag, strict=False)
        ]
    text = tree.source if isinstance(tree, Expression) else plain_text(tree)
    if isinstance(tree, Secret):
        secrets.add(credentials(tree))
    if is_private and text and not _REFERENCE.fullmatch(text):
        return MASK
    if len(text) > _LONGEST_VALUE:
        return f"({len(text):,} characters)"
    return without_url_paths(shareable(text, secrets))


def _is_credential(key: str, value: Any) -> bool:
    """Surely enough to hide the same text wherever else it stands. A `secret_name` only says where one is."""
    is_literal = isinstance(value, str) and len(value) >= 8 and not re.search(r"\{\{|^@|@\{", value)
    return (
        is_literal and bool(SECRET_NAME.search(key.lower())) and not key.lower().endswith(("name", "column", "param"))
    )


def _is_private(key: str) -> bool:
    return key in _PRIVATE_KEYS or bool(SECRET_NAME.search(key))


def scrubbed(value: Any, secrets: Secrets, folder: Path) -> Any:
    """The page's data with each text masked, and paths starting at the project. Its keys are the page's own."""
    seen: dict[str, str] = {}

    def scrub(value: Any) -> Any:
        if isinstance(value, str):
            if value not in seen:
                seen[value] = shareable(value, secrets).replace(f"{folder}/", "")
            return seen[value]
        if isinstance(value, dict):
            return {key: scrub(item) for key, item in value.items()}
        return [scrub(item) for item in value] if isinstance(value, list | tuple) else value

    return scrub(value)
