"""JSON that keeps types, so that a retry gets back exactly the values that the first run had."""

import datetime as dt
import json
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlpipe.runner.spool import Spool

_TAG = "\0type"


class Codec:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._encoder = json.JSONEncoder(default=self._tagged, separators=(",", ":"))
        self._decoder = json.JSONDecoder(object_hook=self._untagged)
        self._readers: dict[str, Callable[..., Any]] = {
            "datetime": dt.datetime.fromisoformat,
            "date": dt.date.fromisoformat,
            "time": dt.time.fromisoformat,
            "timedelta": dt.timedelta,
            "decimal": Decimal,
            "bytes": bytes.fromhex,
            "range": range,
            "pairs": lambda *pairs: dict(pairs),
            "spool": lambda file, length: Spool(folder / file, length),
        }

    def encode(self, value: Any) -> str:
        return self._encoder.encode(_with_text_keys(value))

    def decode(self, text: str) -> Any:
        return self._decoder.decode(text)

    def _tagged(self, value: Any) -> Any:
        match value:
            case dt.datetime():
                return {_TAG: ["datetime", value.isoformat()]}
            case dt.date() | dt.time():
                return {_TAG: [type(value).__name__, value.isoformat()]}
            case dt.timedelta():
                return {_TAG: ["timedelta", value.days, value.seconds, value.microseconds]}
            case Decimal():
                return {_TAG: ["decimal", str(value)]}
            case bytes():
                return {_TAG: ["bytes", value.hex()]}
            case range():
                return {_TAG: ["range", value.start, value.stop, value.step]}
            case Spool():
                return {_TAG: ["spool", str(value.file.relative_to(self._folder)), value.length]}
            case Mapping():
                return _with_text_keys(dict(value))
            case Sequence() | set() | frozenset():
                return _with_text_keys(list(value))
        return str(value)

    def _untagged(self, fields: dict[str, Any]) -> Any:
        if _TAG not in fields:
            return fields
        kind, *arguments = fields[_TAG]
        return self._readers[kind](*arguments)


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_with_text_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    if all(isinstance(key, str) and key != _TAG for key in value):
        return {key: _with_text_keys(item) for key, item in value.items()}
    return {_TAG: ["pairs", *([key, _with_text_keys(item)] for key, item in value.items())]}
