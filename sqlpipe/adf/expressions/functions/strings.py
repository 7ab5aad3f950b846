"""String functions."""

import uuid
from collections.abc import Callable, Iterable
from typing import Any

from sqlpipe.adf.expressions.functions.table import ANY, INTEGER, TEXT, Function
from sqlpipe.adf.expressions.values import Mistake, check_length, to_text


def join(values: Iterable[Any], separator: str) -> str:
    texts = [to_text(value) for value in values]
    check_length(sum(map(len, texts)) + len(separator) * (len(texts) - 1))
    return separator.join(texts)


def _recased(text: str, change: Callable[[str], str]) -> str:
    """.NET maps one character to one, so positions hold and ß stays ß."""
    if text.isascii():
        return change(text)
    return text.translate({ord(old): new for old in set(text) if len(new := change(old)) == 1})


def upper(text: str) -> str:
    return _recased(text, str.upper)


def _replace(text: str, old: str, new: str) -> str:
    if not old:
        raise Mistake("the text to replace cannot be empty")
    check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _substring(text: str, start: int, length: int | None = None) -> str:
    end = len(text) if length is None else start + length
    if not 0 <= start <= end <= len(text):
        raise Mistake(f"the start and length must lie within the {len(text)} characters of the text")
    return text[start:end]


def _guid(style: str = "D") -> str:
    guid = uuid.uuid4()
    head = ",".join(f"0x{group}" for group in str(guid).split("-")[:3])
    tail = ",".join(f"0x{byte:02x}" for byte in guid.bytes[8:])
    styles = {"N": guid.hex, "D": str(guid), "B": f"{{{guid}}}", "P": f"({guid})", "X": f"{{{head},{{{tail}}}}}"}
    if (found := styles.get(style.upper() or "D")) is None:
        raise Mistake("the format must be N, D, B, P or X")
    return found


FUNCTIONS = (
    Function("concat", lambda *values: join(values, ""), ANY, repeats=True),
    Function("endsWith", lambda text, end: upper(text).endswith(upper(end)), TEXT, TEXT),
    Function("guid", _guid, TEXT, optional=1),
    Function("indexOf", lambda text, part: upper(text).find(upper(part)), TEXT, TEXT),
    Function("lastIndexOf", lambda text, part: upper(text).rfind(upper(part), 0, len(text) - (not part)), TEXT, TEXT),
    Function("replace", _replace, TEXT, TEXT, TEXT),
    Function("split", lambda text, separator: text.split(separator) if separator else [text], TEXT, TEXT),
    Function("startsWith", lambda text, start: upper(text).startswith(upper(start)), TEXT, TEXT),
    Function("substring", _substring, TEXT, INTEGER, INTEGER, optional=1),
    Function("toLower", lambda text: _recased(text, str.lower), TEXT),
    Function("toUpper", upper, TEXT),
    Function("trim", str.strip, TEXT),
)
