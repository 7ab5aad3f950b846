"""An XML file as the one JSON object that ADF makes of it, which a mapping's paths then read."""

import json
import re
from pathlib import Path
from typing import Any
from xml.parsers import expat

from sqlpipe.connections.formats.json_records import MAX_DEPTH, too_deep
from sqlpipe.spec.errors import Place, SqlpipeError

_TYPED = re.compile(r"true|false|-?(0|[1-9]\d{0,17})|-?(0|[1-9]\d{0,7})\.\d{0,6}[1-9]")
"""Only what JSON's own types spell in just the same way."""


def document(file: Path, label: str) -> dict[str, Any]:
    """An attribute is `@name`, text beside others is `_value_`, and an element that repeats is an array."""
    whole: dict[str, Any] = {}
    open_elements: list[tuple[dict[str, Any], list[str]]] = [(whole, [])]

    def start(_: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > MAX_DEPTH:
            raise too_deep(label)
        open_elements.append(({f"@{name}": _typed(value) for name, value in attributes.items()}, []))

    def end(name: str) -> None:
        members, pieces = open_elements.pop()
        text, parent = _typed("".join(pieces).strip()), open_elements[-1][0]
        value = members | ({} if text is None else {"_value_": text}) if members else text
        if name in parent and not isinstance(parent[name], list):
            parent[name] = [parent[name]]
        if name in parent:
            parent[name].append(value)
        else:
            parent[name] = value

    def refuse_entity(*_: object) -> None:
        raise SqlpipeError("an XML file may not declare entities", Place(label))

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = start, end, refuse_entity
    parser.CharacterDataHandler = lambda text: open_elements[-1][1].append(text)
    try:
        with file.open("rb") as content:
            parser.ParseFile(content)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise SqlpipeError(f"this is not valid XML: {error}", Place(label)) from error
    return whole


def _typed(text: str) -> Any:
    return json.loads(text) if _TYPED.fullmatch(text) else text or None
