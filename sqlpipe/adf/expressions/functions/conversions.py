"""Conversion functions."""

import base64
import json
import re
from decimal import Decimal
from types import ModuleType
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from sqlpipe.adf.expressions.functions.maths import checked
from sqlpipe.adf.expressions.functions.table import ANY, TEXT, Function
from sqlpipe.adf.expressions.values import Mistake, Number, binary, is_binary, is_number, to_bytes, to_text

_NUMERAL = re.compile(r"[+-]?(?:[0-9][0-9,]*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_LOOSE_JSON = re.compile(
    r""""(?:[^"\\]++|\\.|(?!))*+"?|'(?P<single>(?:[^'\\]++|\\.|(?!))*+)'|'.*|(?P<name>[\w$]++)(?=\s*+:)|[\w$]++"""
    r"|(?P<comma>,)(?=\s*+[\]}])",
    re.DOTALL,
)
_REQUOTED = {"\\'": "'", '"': '\\"'}


def _number(value: Any) -> Number:
    if isinstance(value, str) and _NUMERAL.fullmatch(value.strip()):
        return Decimal(value.strip().replace(",", ""))
    if not isinstance(value, Number):
        raise Mistake("it is not a number")
    return value


def _integer(value: Any) -> Number:
    number = checked(_number(value))
    if number != int(number):
        raise Mistake("it is not a whole number", "To drop a fraction: int(first(split(string(x), '.')))")
    return checked(int(number))


def _boolean(value: Any) -> bool:
    if isinstance(value, bool) or is_number(value):
        return bool(value)
    if isinstance(value, str) and (word := value.strip().lower()) in ("true", "false"):
        return word == "true"
    raise Mistake("it takes a number, 'true' or 'false'")


def _xml() -> ModuleType:
    from sqlpipe.adf.expressions import xml

    return xml


def _json(value: Any) -> Any:
    if value is None:
        return {}
    text = to_text(value)
    if is_binary(value) and "xml" in to_text(value["$content-type"]):
        return _xml().to_json(text)
    try:
        return json.loads(_LOOSE_JSON.sub(_strictly, text), strict=False)
    except json.JSONDecodeError as error:
        raise Mistake(f"it is not JSON ({error})") from None


def _strictly(match: re.Match[str]) -> str:
    """ADF's reader also takes single quotes, bare names and a comma after the last item."""
    if match["single"] is not None:
        inside = re.sub(r'\\.|"', lambda each: _REQUOTED.get(each[0], each[0]), match["single"])
        return f'"{inside}"'
    return f'"{match["name"]}"' if match["name"] else "" if match["comma"] else match[0]


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise Mistake("it is not base64") from None


def _base64(value: Any) -> str:
    return base64.b64encode(to_bytes(value)).decode()


def _data_uri(value: Any) -> str:
    return f"data:{value['$content-type'] if is_binary(value) else 'text/plain;charset=utf-8'};base64,{_base64(value)}"


def _from_data_uri(uri: str) -> dict[str, str]:
    header, comma, content = uri.partition(",")
    if not comma or not header.lower().startswith("data:"):
        raise Mistake("it is not a data URI", "One looks like data:text/plain;base64,aGk=")
    media_type = header[len("data:") :].removesuffix(";base64") or "text/plain;charset=us-ascii"
    return binary(_from_base64(content) if header.endswith(";base64") else unquote_to_bytes(content), media_type)


def _escape(value: Any) -> str:
    return quote(to_bytes(value), safe="")


def _unescape(text: str) -> dict[str, str]:
    return binary(unquote_to_bytes(text.replace("+", " ")))


FUNCTIONS = (
    Function("array", lambda value: [value], ANY),
    Function("base64", _base64, ANY),
    Function("base64ToBinary", lambda text: binary(_from_base64(text)), TEXT),
    Function("base64ToString", lambda text: _from_base64(text).decode(errors="replace"), TEXT),
    Function("binary", lambda value: binary(to_bytes(value)), ANY),
    Function("bool", _boolean, ANY),
    Function("coalesce", lambda *values: next((each for each in values if each is not None), None), ANY, repeats=True),
    Function("createArray", lambda *values: list(values), ANY, optional=1, repeats=True),
    Function("dataUri", _data_uri, ANY),
    Function("dataUriToBinary", _from_data_uri, TEXT),
    Function("dataUriToString", lambda uri: to_text(_from_data_uri(uri)), TEXT),
    Function("decodeBase64", lambda text: _from_base64(text).decode(errors="replace"), TEXT),
    Function("decodeDataUri", _from_data_uri, TEXT),
    Function("decodeUriComponent", lambda text: to_text(_unescape(text)), TEXT),
    Function("encodeUriComponent", _escape, ANY),
    Function("float", lambda value: checked(float(_number(value))), ANY),
    Function("int", _integer, ANY),
    Function("json", _json, ANY),
    Function("string", to_text, ANY),
    Function("uriComponent", _escape, ANY),
    Function("uriComponentToBinary", _unescape, TEXT),
    Function("uriComponentToString", lambda text: to_text(_unescape(text)), TEXT),
    Function("xml", lambda value: _xml().make(value), ANY),
    Function("xpath", lambda document, path: _xml().select(document, path), ANY, TEXT),
)
