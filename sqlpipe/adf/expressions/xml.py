"""XML values: XPath, and Json.NET's mapping between XML and JSON. No entity is expanded and nothing is fetched."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from lxml import etree

from sqlpipe.adf.expressions.values import Mistake, binary, is_array, is_binary, seen, shown, to_text

_MEDIA_TYPE = "application/xml;charset=utf-8"
_NAME = r"[^\W\d][\w.:-]*"
_XPATH_TOKEN = re.compile(rf"""'[^']*'|"[^"]*"|\.?\d[\d.]*|{_NAME}(?:\s*\()?|\.\.|\S""")
_NODE_TESTS = ("node", "text", "comment", "processing-instruction")


def make(value: Any) -> dict[str, str]:
    """From XML's text, or from an object with one property."""
    if isinstance(value, Mapping) and not is_binary(value):
        roots = [item for name, item in value.items() if name != "?xml"]
        if len(roots) != 1 or is_array(roots[0]):
            raise Mistake("the object must have one root property, which is not an array")
        value = "".join(piece for name, item in value.items() for piece in _written(to_text(name), item))
    text = to_text(value)
    _parse(text)
    return binary(text.encode(), _MEDIA_TYPE)


def to_json(text: str) -> dict[str, Any]:
    root = _parse(text)
    declaration = re.match(r"<\?xml\s[^>]*", text.lstrip("\ufeff \t\r\n"))
    settings = re.findall(r"""\b(\w+)\s*=\s*["']([^"']*)""", declaration[0] if declaration else "")
    head = {"?xml": {f"@{name}": value for name, value in settings}} if settings else {}
    return {**head, _prefixed(root.tag, root): _content(root, {})}


def select(document: Any, path: str) -> Any:
    try:
        found = _parse(to_text(document)).xpath(_from_document(path), smart_strings=False)
    except etree.XPathError as error:
        raise Mistake(f"it is not XPath 1.0 ({error})") from None
    if isinstance(found, list):
        return [_node(node) if etree.iselement(node) else node for node in found]
    return int(found) if isinstance(found, float) and found.is_integer() else found


def _parse(text: str) -> Any:
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True, remove_blank_text=True)
    try:
        root = etree.fromstring(text.lstrip("\ufeff \t\r\n").encode(), parser)
    except etree.XMLSyntaxError as error:
        raise Mistake(f"it is not XML ({error.msg})") from None
    if root.getroottree().docinfo.doctype:
        raise Mistake("XML with a DOCTYPE is refused", "Remove it: entities are never expanded.")
    return root


def _node(element: Any) -> dict[str, str]:
    return binary(etree.tostring(element, encoding="utf-8", with_tail=False), _MEDIA_TYPE)


def _from_document(path: str) -> str:
    """A relative path starts at the document in .NET, but at its root element in lxml."""
    pieces, end, depth, expects = [], 0, 0, "path"
    for match in _XPATH_TOKEN.finditer(path):
        token = match[0]
        is_call = token.endswith("(") and token[:-1].strip() not in _NODE_TESTS
        is_step = not is_call and (token in ("*", "@", ".", "..") or re.match(_NAME, token))
        pieces += [path[end : match.start()], "/" if is_step and expects == "path" and not depth else "", token]
        end, depth = match.end(), depth + (token == "[") - (token == "]")
        if token in ("/", "@") or token.endswith(":"):
            expects = "step"
        elif is_call or token in "|+-=<>!," or (is_step and expects == "operator"):
            expects = "path"
        else:
            expects = "operator"
    return "".join(pieces)


def _prefixed(tag: str, element: Any) -> str:
    name = etree.QName(tag)
    known = {uri: prefix for prefix, uri in element.nsmap.items()} | {"http://www.w3.org/XML/1998/namespace": "xml"}
    prefix = element.prefix if tag == element.tag else known.get(name.namespace)
    return f"{prefix}:{name.localname}" if prefix else str(name.localname)


def _content(element: Any, inherited: Mapping[str | None, str]) -> Any:
    spaces = element.nsmap
    members: dict[str, list[Any]] = {
        f"@xmlns:{prefix}" if prefix else "@xmlns": [uri]
        for prefix, uri in spaces.items()
        if inherited.get(prefix) != uri
    }
    members |= {f"@{_prefixed(name, element)}": [value] for name, value in element.items()}
    for child in element.iterchildren("*"):
        members.setdefault(_prefixed(child.tag, child), []).append(_content(child, spaces))
    if texts := [text for text in (element.text, *(child.tail for child in element)) if text and text.strip()]:
        members["#text"] = texts
    content = {name: values if len(values) > 1 else values[0] for name, values in members.items()}
    return content["#text"] if list(content) == ["#text"] else content or None


def _written(name: str, value: Any) -> Iterator[str]:
    value = seen(value)
    if is_array(value):
        for item in value:
            yield from _written(name, item if not is_array(item) else {name: item})
    elif name in ("#text", "#cdata-section"):
        yield escape(_scalar(value))
    else:
        members = (
            {to_text(key): item for key, item in value.items()} if isinstance(value, Mapping) else {"#text": value}
        )
        attributes = "".join(
            f" {_checked(key[1:])}={quoteattr(_scalar(item))}" for key, item in members.items() if key.startswith("@")
        )
        if name == "?xml":
            yield f"<?xml{attributes}?>"
        elif value is None:
            yield f"<{_checked(name)} />"
        else:
            yield f"<{_checked(name)}{attributes}>"
            for key, item in members.items():
                yield from () if key.startswith("@") else _written(key, item)
            yield f"</{name}>"


def _scalar(value: Any) -> str:
    return to_text(value).lower() if isinstance(value, bool) else to_text(value)


def _checked(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise Mistake(f"{shown(name)} cannot be a name in XML")
    return name
