"""A dataset's `filter`, and a load's watermark, as a query document."""

import datetime as dt
import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from bson import Decimal128, ObjectId, json_util
from bson.errors import BSONError

from sqlpipe.connections.mongodb.line import Document
from sqlpipe.connections.services import Since
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.sql.values import is_list, plain_text

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_SHELL = re.compile(
    rf"(?:new\s+)?(?P<call>\w+)\(\s*(?P<argument>{_STRING}|[^()\s]+)\s*\)|(?P<text>{_STRING})|(?P<key>[\w$.]+)(?=\s*:)|\0",
    re.DOTALL,
)
_CALLS = {"ObjectId": "$oid", "ISODate": "$date", "Date": "$date", "UUID": "$uuid", "NumberDecimal": "$numberDecimal"}
_CALLS |= {"NumberLong": "$numberLong", "NumberInt": "$numberInt"}
_HINT = """Write JSON, as in {"at": {"$gte": ISODate("2024-01-31")}}."""


def document(given: Any, what: str = "filter") -> Document:
    """From keys and values, Extended JSON, or the shell's spelling with its bare keys and ISODate()."""
    try:
        text = _as_json(given) if isinstance(given, SqlText | str) else json_util.dumps(_plain(given or {}))
        found = json.loads(text.strip() or "{}", object_hook=_typed)
    except (ValueError, TypeError, KeyError, ArithmeticError, BSONError) as error:
        raise SqlpipeError(f"'{what}' cannot be read: {error}", hint=_HINT) from None
    if not isinstance(found, dict):
        raise SqlpipeError(f"'{what}' is not a document", hint=_HINT)
    return found


def _typed(fields: Document) -> Any:
    if fields.keys() == {"$date"} and isinstance(fields["$date"], str):
        return dt.datetime.fromisoformat(fields["$date"])
    # The driver would keep only $regex and $options, of operators that stand beside them.
    return fields if "$regex" in fields else json_util.object_hook(fields)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: plain_text(item) if key == "$date" else _plain(item) for key, item in value.items()}
    if is_list(value):
        return [_plain(item) for item in value]
    if isinstance(value, dt.date):
        return {"$date": value.isoformat()}
    return float(value) if isinstance(value, Decimal) else value


def _as_json(given: SqlText | str) -> str:
    text = given if isinstance(given, SqlText) else SqlText(given)
    values = iter(text.values)

    def text_of(written: str) -> str:
        if written[0] in "\"'":
            written = re.sub(r"""\\.|\"""", lambda mark: {"\\'": "'", '"': '\\"'}.get(mark[0], mark[0]), written[1:-1])
        first, *rest = (json.loads(f'"{piece}"') for piece in written.split("\0"))
        return json.dumps(first + "".join(plain_text(next(values)) + piece for piece in rest))

    def respelled(token: re.Match[str]) -> str:
        if token["call"]:
            if token["call"] not in _CALLS:
                raise ValueError(f"{token['call']}() is not one of {', '.join(_CALLS)}")
            return f'{{"{_CALLS[token["call"]]}": {text_of(token["argument"])}}}'
        return json_util.dumps(_plain(next(values))) if token[0] == "\0" else text_of(token[0])

    return _SHELL.sub(respelled, text.skeleton)


def not_before(since: Since, *, orders_text: bool) -> list[Document]:
    """Conditions that leave out only what is known to be old: a missing cursor, or one of another type, passes."""
    value, bounds = since.value, list[Any]()
    if isinstance(value, dt.date):
        moment = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
        # ISO 8601 text sorts by its own clock, which may be a day behind.
        bounds = [moment, (max(moment.date(), dt.date(1, 1, 2)) - dt.timedelta(days=1)).isoformat()]
    elif isinstance(value, str):
        bounds = [value, *([ObjectId(value)] if re.fullmatch(r"[\da-f]{24}", value) else [])]
    elif since.column.type == "DOUBLE":
        bounds = [float(value)]
    elif len(Decimal(value).as_tuple().digits) <= 34:
        bounds = [Decimal128(Decimal(value))]
    bounds = [bound for bound in bounds if orders_text or not isinstance(bound, str)]
    return [{since.column.name: {"$not": {"$lt": bound}}} for bound in bounds]
