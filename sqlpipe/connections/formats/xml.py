"""XML, which is only read. Each record becomes a line of JSON, and goes on as JSON does."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pydantic_core import to_json

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats.json_records import MAX_DEPTH, Records, too_deep
from sqlpipe.connections.formats.opening import decoded, open_bytes
from sqlpipe.connections.formats.viewless import Viewless
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.errors import Place, SqlpipeError, unsupported
from sqlpipe.spec.text import ValueOptions

_TEXT = "value"
_SCHEMA_INSTANCE = "http://www.w3.org/2001/XMLSchema-instance "
_HINTS = {
    expat.errors.XML_ERROR_NO_ELEMENTS: "The file is empty, or was cut short.",
    expat.errors.XML_ERROR_UNCLOSED_TOKEN: "The file was cut short.",
    expat.errors.XML_ERROR_TAG_MISMATCH: "An element at or above this line is not closed.",
    expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT: "Put one element around all the records.",
}
_BLOCK = 2**14
"""Small, so that its elements are gone before Python's collector has looked at them often."""


class Xml(Viewless):
    extension = ".xml"
    options = ("records", "encoding", *ValueOptions.model_fields)
    tells_file = True

    def _read(self, session: DuckDBSession, files: list[Path]) -> Query:
        folder, root = session.scratch_file().parent, _Tag()
        sources = {folder / str(index): file for index, file in enumerate(files)}
        while True:
            root.changes = 0
            for spool, file in sources.items():
                with spool.open("wb") as lines:
                    document = _Document(self.place(file).file, self.dataset.records, root, lines.write)
                    self._convert(session, file, document)
            if not root.changes:
                return Records(session, self, None, untyped=True).read(sources)

    def prepare_to_write(self, existing: list[Path]) -> None:
        raise unsupported("writing XML")

    def _convert(self, session: Session, file: Path, document: "_Document") -> None:
        # Without `encoding`, the parser goes by the document's own declaration.
        encoding = self.dataset.encoding
        try:
            with (
                decoded(file, encoding, self.compression, document.file)
                if encoding
                else open_bytes(file, self.compression, file=document.file) as source
            ):
                while block := source.read(_BLOCK):
                    session.control.check()
                    document.feed(block)
                document.feed(b"", is_last=True)
        except (expat.ExpatError, ValueError, LookupError) as error:
            reason = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
            hint = _HINTS.get(str(reason), "If it is not UTF-8 and does not say so, set 'encoding'.")
            raise SqlpipeError(f"this is not valid XML: {reason}", document.place, hint) from error
        document.finish()


class _Tag:
    """What is known of the elements at one path in a record. Where that grows late, the files are read again."""

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.children: dict[str, _Tag] = {}
        """By name, both with and without a namespace."""
        self.is_repeated = self.is_object = self.is_used = False
        self.changes = 0

    def child(self, full_name: str) -> "_Tag":
        if full_name not in self.children:
            name = _local(full_name)
            self.children[full_name] = self.children.setdefault(name, _Tag(name))
        return self.children[full_name]


class _Document:
    """Built as a tree with no call to Python, from which the finished records are taken after each block."""

    def __init__(self, file: str, records: str | None, root: _Tag, write: Callable[[bytes], object]) -> None:
        self.file, self.root, self.write = file, root, write
        self.wanted = [step.rpartition(":")[2] for step in (records or "").replace("/", " ").split()]
        if len(self.wanted) == 1 and "/" not in (records or ""):
            self.wanted = self.wanted[0].split(".")
        self.is_named = bool(self.wanted)
        self.seen: dict[str, None] = {}
        self.has_records = False
        builder, parser = TreeBuilder(), expat.ParserCreate(namespace_separator=" ")
        self._top, self._parser = builder.start("", {}), parser
        parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
        parser.CharacterDataHandler, parser.buffer_text = builder.data, True
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity

    @property
    def place(self) -> Place:
        return Place.at(self.file, self._parser.CurrentLineNumber)

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise SqlpipeError(f"the entity '{name}' is refused: entities are never expanded or fetched", self.place)

    def feed(self, block: bytes | str, *, is_last: bool = False) -> None:
        self._parser.Parse(block, is_last)
        newest, depth = self._top, 0
        while len(newest):
            newest, depth = newest[-1], self._deeper(depth)
        self._take(self._top, [], is_open=not is_last)

    def _deeper(self, depth: int) -> int:
        if depth >= MAX_DEPTH:
            raise too_deep(self.file)
        return depth + 1

    def _take(self, parent: Element, path: list[str], *, is_open: bool) -> None:
        """Writes the records under an element. If that may be open, so may its last child, which stays."""
        finished, verdicts = len(parent) - is_open, dict[str, bool]()
        for index, element in enumerate(parent):
            if element.tag not in verdicts:
                depth = self._deeper(len(path))
                verdicts[element.tag] = self._is_record([*path, _local(element.tag)])
            if not verdicts[element.tag]:
                self._take(element, [*path, _local(element.tag)], is_open=index == finished)
            elif index < finished:
                self.write(to_json(self._value(element, self.root, depth) or {}) + b"\n")
                self.has_records = True
        del parent[:finished]

    def _is_record(self, path: list[str]) -> bool:
        if self.is_named:
            if len(self.seen) < 20:
                self.seen["/".join(path)] = None
            return path[-len(self.wanted) :] == self.wanted
        if len(path) == 2 and (self.wanted or path) != path:
            hint = f"Set 'records' to the element that is a row, such as {path[1]} or {path[0]}."
            raise SqlpipeError(f"<{path[0]}> holds both <{self.wanted[1]}> and <{path[1]}>", Place(self.file), hint)
        self.wanted = path if len(path) == 2 else self.wanted
        return len(path) == 2

    def _value(self, element: Element, tag: _Tag, depth: int) -> Any:
        fields: dict[str, Any] = {}
        for key, text in element.items():
            if not key.startswith(_SCHEMA_INSTANCE):
                self._put(fields, tag.child(key), text)
        text, known = element.text or "", tag.children
        depth = self._deeper(depth) if len(element) else depth
        for child in element:
            inner = known.get(child.tag) or tag.child(child.tag)
            value = self._value(child, inner, depth) if inner.is_object or len(child) or child.keys() else child.text
            if inner.is_used and not (inner.is_repeated or inner.name in fields):
                fields[inner.name] = value
            else:
                self._put(fields, inner, value)
            if child.tail:
                text += child.tail
        if fields and not tag.is_object:
            tag.is_object = True
            self.root.changes += tag.is_used
        if not (tag.is_object or tag is self.root):
            return text or None
        if text.strip():
            self._put(fields, tag.child(_TEXT), text)
        return fields or None

    def _put(self, fields: dict[str, Any], tag: _Tag, value: Any) -> None:
        name = tag.name
        if name in fields and not tag.is_repeated:
            tag.is_repeated = True
            self.root.changes += tag.is_used
        if not tag.is_repeated:
            fields[name] = value
        elif isinstance(fields.setdefault(name, []), list):
            fields[name].append(value)
        else:
            fields[name] = [fields[name], value]
        tag.is_used = True

    def finish(self) -> None:
        # An element with nothing in it is a list of no records; anything else suggests a wrong path.
        if self.is_named and not self.has_records and len(self.seen) > max(len(self.wanted) - 1, 1):
            hint = f"It has: {', '.join(self.seen)}."
            raise SqlpipeError(f"'records': no element is at {'/'.join(self.wanted)}", Place(self.file), hint)


def _local(name: str) -> str:
    return name.rpartition(" ")[2]
