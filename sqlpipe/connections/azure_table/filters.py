"""OData filters, in which a value stays a value."""

import datetime as dt
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlpipe.connections.services import Since
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.sql import types
from sqlpipe.sql.values import kind_of, plain_text, string

KEY = ("PartitionKey", "RowKey")
TIMESTAMP = "Timestamp"
PROPERTY = re.compile(r"[^\W\d]\w{0,254}")


def literal(value: Any) -> str:
    match value:
        case str():
            return string(value)
        case bool():
            return plain_text(value)
        case int():
            return f"{value}{'L' * (value not in types.INTEGERS['INTEGER'])}"
        case float() | Decimal():
            return repr(float(value))
        case dt.date():
            return f"datetime'{_in_utc(value)}'"
        case UUID():
            return f"guid'{value}'"
    raise SqlpipeError(f"a filter cannot hold {kind_of(value)}")


def _in_utc(value: dt.date) -> str:
    moment = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
    return (moment.astimezone(dt.UTC) if moment.tzinfo else moment).replace(tzinfo=None).isoformat() + "Z"


def written(given: Any) -> str:
    """A dataset's `filter`: OData, or properties with the values that they must have."""
    if isinstance(given, Mapping):
        if stray := [name for name in given if not PROPERTY.fullmatch(name)]:
            raise SqlpipeError(f"'filter': '{stray[0]}' cannot be the name of a property")
        values = {name: plain_text(value) if name in KEY else value for name, value in given.items()}
        return " and ".join(f"{name} eq {literal(value)}" for name, value in values.items())
    if not isinstance(given, SqlText | str | None):
        raise SqlpipeError(f"'filter' is OData text, or keys and values; this is {kind_of(given)}")
    text = ""
    for part in given.parts if isinstance(given, SqlText) else [given or ""]:
        if isinstance(part, str):
            text += part
        elif text.count("'") % 2 == 0:
            text += literal(part.value)
        elif isinstance(part.value, dt.date) and text.endswith("datetime'"):
            text += _in_utc(part.value)
        else:
            text += string(plain_text(part.value))[1:-1]
    # The service takes no line break between words.
    return re.sub(r"('[^']*')|\s+", lambda found: found[1] or " ", text).strip()


def at_least(since: Since | None) -> str:
    """Empty if the service would compare the property in another type or order than the load does."""
    if since is None:
        return ""
    name, kind, value = since.column.name, since.column.type, since.value
    if name.lower() == TIMESTAMP.lower() and isinstance(value, dt.date):
        return f"{TIMESTAMP} ge {literal(value)}"
    if kind == "VARCHAR" and isinstance(value, str) and value.isascii():
        bound = literal(value)
    elif kind in ("INTEGER", "BIGINT") and isinstance(value, int):
        bound = f"{value}{'L' * (kind == 'BIGINT')}"
    elif kind == types.TIMESTAMPTZ and isinstance(value, dt.date):
        bound = literal(value)
    else:
        return ""
    # Any comparison is false of an entity that lacks the property, and a load wants those too.
    return f"{name} ge {bound}" if name in KEY else f"not ({name} lt {bound})"


def both(*filters: str) -> str:
    given = list(filter(None, filters))
    return " and ".join(f"({each})" if len(given) > 1 else each for each in given)
