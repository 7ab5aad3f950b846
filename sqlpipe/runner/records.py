"""What history shows of a step's inputs and SQL: enough to see what it did, of a bounded size, with no secret."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from sqlpipe.spec.expressions import Lazy, PathText, SqlText
from sqlpipe.spec.pipelines import Block
from sqlpipe.spec.secrets import MASK, SECRET_NAME, Secrets

_ITEMS, _DEPTH, _TEXT, _SQL = 20, 6, 1000, 20_000
_LONGEST_SECRET = 4096
_CHORE = re.compile(
    r"\s*(begin|commit|rollback|set\s|reset\s|select set_config|select pg_advisory|create schema if not exists)"
    r'|.{0,80}[."\[]_sqlpipe["\]`]|drop table if exists \S*_sqlpipe_|\s*create [a-z ]*\bsecret\b',
    re.IGNORECASE | re.DOTALL,
)


def inputs(value: Any, secrets: Secrets, key: str = "", depth: int = 0) -> Any:
    """An activity's settings as plain values. Its SQL, and the steps inside it, are recorded apart."""
    if isinstance(value, BaseModel):
        given = value.model_fields_set
        value = {shown: getattr(value, name) for name, shown in _keys(type(value)) if name in given}
    if _is_secret(key):
        return MASK
    if isinstance(value, str | PathText | SqlText):
        text = value if isinstance(value, str) else repr(value)
        secrets.add_setting("", text)
        return _cut(_site(text) if key == "url" else text, _TEXT, secrets)
    if not isinstance(value, Mapping | Sequence):
        return secrets.mask_all(value)
    if depth > _DEPTH or isinstance(value, bytes):
        return "..."
    if isinstance(value, Mapping):
        shown = ((str(name), item) for name, item in islice(value.items(), 5 * _ITEMS))
        return {
            secrets.mask(name): MASK if key == "headers" else inputs(item, secrets, name, depth + 1)
            for name, item in shown
            if depth or not _is_apart(item)
        }
    rest = [f"... and {len(value) - _ITEMS:,} more"] if len(value) > _ITEMS else []
    return [inputs(item, secrets, depth=depth + 1) for item in islice(value, _ITEMS)] + rest


@cache
def _keys(model: type[BaseModel]) -> list[tuple[str, str]]:
    return [(name, field.alias or name) for name, field in model.model_fields.items()]


@lru_cache(maxsize=4096)
def _is_secret(key: str) -> bool:
    return key == "auth" or bool(SECRET_NAME.search(key))


def _is_apart(value: Any) -> bool:
    inner = next(iter(value.values()), None) if isinstance(value, dict) else value
    return isinstance(inner, Block | Lazy | SqlText)


def _site(url: str) -> str:
    """The rest of a URL is often its credential."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return MASK
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" + f"/{MASK}" * any(parts[2:])


def statements(sent: Iterable[str], secrets: Secrets) -> list[str]:
    """Less sqlpipe's own bookkeeping, and any statement that only passed the one before it on."""
    kept: list[str] = []
    for sql in (sql.strip() for sql in sent if not _CHORE.match(sql)):
        if not (kept and kept[-1] in sql and sql.upper().startswith(("SELECT", "COPY", kept[-1].upper()))):
            kept.append(sql)
    return [_cut(sql, _SQL, secrets) for sql in kept]


def _cut(text: str, size: int, secrets: Secrets) -> str:
    # Masked before it is cut, so that no half of a secret is left.
    masked = secrets.mask(text[: size + _LONGEST_SECRET])
    if len(text) <= size:
        return masked
    is_whole = len(text) <= size + _LONGEST_SECRET
    return f"{masked[: size if is_whole else max(min(size, len(masked) - _LONGEST_SECRET), 0)]} ..."
