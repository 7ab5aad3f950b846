"""Text that must reach no log, error, history row, spool or compiled statement."""

import datetime as dt
import json
import re
import threading
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"
SECRET_NAME = re.compile(
    r"passw|passphrase|secret|token|credential|authorization|cookie|webhook|(^|[_-])(pwd|pass|sas|dsn)$"
    r"|connection[_-]?string|(api|access|account|private|subscription|functions?)[_-]?key|(?-i:_KEY)$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_URL_SIGNATURE = re.compile(r"[?&](?:sig|x-amz-signature)=([^&\s]+)", re.IGNORECASE)
_SHORTEST = 4
_FEW = 1000
_LEARNING = threading.Lock()
_Scalar = int | float | Decimal | dt.date


class Secrets:
    """A secret is masked wherever it occurs; one of under 4 characters, only where it is a whole value."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        # Indexed by first characters, so that masking costs the same with a million secrets as with one.
        self._lengths: dict[str, frozenset[int]] = {}

    def add(self, value: Any) -> None:
        """Learns every text, date and long number in `value`, in each spelling that a message might quote."""
        if isinstance(value, str):
            for text in {value, value.strip(), *value.splitlines()}:
                quoted = (text.replace("'", "''"), text.replace('"', '""'), repr(text)[1:-1], json.dumps(text)[1:-1])
                for spelling in {text, *quoted, quote(text, safe=""), quote(text), quote_plus(text)} - {""}:
                    self._learn(spelling)
        elif isinstance(value, _Scalar):
            if not isinstance(value, bool) and len(str(value)) >= _SHORTEST:
                self._learn(str(value))
        elif isinstance(value, Iterable) and not isinstance(value, bytes):
            for item in value.values() if isinstance(value, Mapping) else value:
                self.add(item)

    def add_setting(self, name: str, value: Any) -> None:
        """Learns a value whose name says that it is secret, and the password or signature in any URL."""
        if SECRET_NAME.search(name):
            self.add(value)
        if isinstance(value, str):
            self.add(_URL_PASSWORD.findall(value) + _URL_SIGNATURE.findall(value))

    def _learn(self, text: str) -> None:
        self._known.add(text)
        if len(text) >= _SHORTEST:
            start = text[:_SHORTEST]
            with _LEARNING:
                self._lengths[start] = self._lengths.get(start, frozenset()) | {len(text)}

    def mask(self, text: str) -> str:
        if not self._known:
            return text
        if text in self._known:
            return MASK
        if len(self._lengths) <= _FEW and not any(start in text for start in list(self._lengths)):
            return text
        kept, end = [], 0
        for start in range(len(text) - _SHORTEST + 1):
            for length in self._lengths.get(text[start : start + _SHORTEST], ()):
                if text[start : start + length] in self._known:
                    if start >= end:
                        kept += [text[end:start], MASK]
                    end = max(end, start + length)
        return "".join(kept) + text[end:]

    def mask_all(self, value: Any) -> Any:
        """A masked copy of a tree of values."""
        if not self._known:
            return value
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, dict):
            return {self.mask_all(key): self.mask_all(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.mask_all(item) for item in value]
        return MASK if isinstance(value, _Scalar) and str(value) in self._known else value

    def may_occur_in(self, data: Iterable[Any]) -> bool:
        """A quick look through buffers of bytes. With too many secrets to look for, it says yes."""
        if len(self._known) > _FEW:
            return True
        needles = [text.encode(errors="replace") for text in list(self._known) if len(text) >= _SHORTEST]
        return bool(needles) and any(needle in blob for blob in map(bytes, data) for needle in needles)

    def occur_in(self, value: Any) -> bool:
        if not self._known:
            return False
        if isinstance(value, dict):
            return any(map(self.occur_in, value.items()))
        if isinstance(value, list | tuple):
            return any(map(self.occur_in, value))
        return isinstance(value, str | _Scalar) and self.mask(str(value)) != str(value)
