"""XML, which is only read. Each record becomes a line of JSON, and goes on as JSON does."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.parsers import expat

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats.json import decoded
from sqlpipe.connections.formats.json_records import MAX_DEPTH, Records, too_deep
from sqlpipe.connections.formats.viewless import Viewless
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.errors import Place, SqlpipeError, unsupported
from sqlpipe.spec.text import ValueOptions

_TEXT = "value"
_SCHEMA_INSTANCE = "http://www.w3.org/2001/XMLSchema-instance "
_BLOCK = 2**20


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
                with spool.open("w", encoding="utf-8") as lines:
                    document = _Document(self.place(file).file, self.dataset.records, root, lines.write)
                    self._convert(session, file, document)
            if not root.changes:
                return Records(session, self, None, untyped=True).read(sources)

    def prepare_to_write(self, existing: list[Path]) -> None:
        raise unsupported("writing XML")

    def _convert(self, session: Session, file: Path, document: "_Document") -> None:
        import pyarrow as pa

        # Without `encoding`, the parser goes by the document's own declaration.
        encoding = self.dataset.encoding
        try:
            with (
                decoded(file, encoding, self.compression)
                if encoding
                else pa.input_stream(file, self.compression) as source
            ):
                while block := source.read(_BLOCK):
                    session.control.check()
                    document.parser.Parse(block)
                document.parser.Parse(b"", True)
        except (expat.ExpatError, ValueError, LookupError, OSError) as error:
            reason = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
            hint = "If it is not UTF-8 and does not say so, set 'encoding'."
            raise SqlpipeError(f"this is not valid XML: {reason}", document.place, hint) from error
        document.finish()


class _Tag:
    """What is known of the elements at one path in a record. Where that grows late, the files are read again."""

    def __init__(self) -> None:
        self.children: dict[str, _Tag] = {}
        self.is_repeated = self.is_object = self.is_used = False
        self.changes = 0


class _Document:
    def __init__(self, file: str, records: str | None, root: _Tag, write: Callable[[str], object]) -> None:
        self.file, self.root, self.write = file, root, write
        self.wanted = [step.rpartition(":")[2] for step in (records or "").replace("/", " ").split()]
        if len(self.wanted) == 1 and "/" not in (records or ""):
            self.wanted = self.wanted[0].split(".")
        self.is_named = bool(self.wanted)
        self.outside: list[str] = []
        self.inside: list[tuple[_Tag, dict[str, Any], list[str]]] = []
        self.seen: dict[str, None] = {}
        self.found = 0
        self.encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
        parser = self.parser = expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity

    @property
    def place(self) -> Place:
        return Place.at(self.file, self.parser.CurrentLineNumber)

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise SqlpipeError(f"the entity '{name}' is refused: entities are never expanded or fetched", self.place)

    def _is_record(self, name: str) -> bool:
        path = [*self.outside, name]
        if self.is_named:
            if len(self.seen) < 20:
                self.seen["/".join(path)] = None
            return path[-len(self.wanted) :] == self.wanted
        if len(path) == 2 and (self.wanted or path) != path:
            hint = f"Set 'records' to the element that is a row, such as {name} or {path[0]}."
            raise SqlpipeError(f"<{path[0]}> holds both <{self.wanted[1]}> and <{name}>", self.place, hint)
        self.wanted = path if len(path) == 2 else self.wanted
        return len(path) == 2

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name, inside = name.rpartition(" ")[2], self.inside
        if len(inside) + len(self.outside) >= MAX_DEPTH:
            raise too_deep(str(self.place))
        if inside:
            tag = self._child(inside[-1][0], name)
        elif self._is_record(name):
            tag = self.root
        else:
            self.outside.append(name)
            return
        fields: dict[str, Any] = {}
        inside.append((tag, fields, []))
        for key, value in attributes.items():
            if not key.startswith(_SCHEMA_INSTANCE):
                self._put(tag, fields, key.rpartition(" ")[2], value)

    def _characters(self, text: str) -> None:
        if self.inside:
            self.inside[-1][2].append(text)

    def _end(self, name: str) -> None:
        if not self.inside:
            self.outside.pop()
            return
        tag, fields, pieces = self.inside.pop()
        text = "".join(pieces)
        if fields and not tag.is_object:
            tag.is_object = True
            self._changed(tag)
        value: Any = text or None
        if tag.is_object or not self.inside:
            if text.strip():
                self._put(tag, fields, _TEXT, text)
            value = fields or None
        if self.inside:
            self._put(*self.inside[-1][:2], name.rpartition(" ")[2], value)
        else:
            self.write(self.encode(fields) + "\n")
            self.found += 1

    def _child(self, parent: _Tag, name: str) -> _Tag:
        if (tag := parent.children.get(name)) is None:
            tag = parent.children[name] = _Tag()
        return tag

    def _put(self, parent: _Tag, fields: dict[str, Any], name: str, value: Any) -> None:
        tag = self._child(parent, name)
        if name in fields and not tag.is_repeated:
            tag.is_repeated = True
            self._changed(tag)
        if not tag.is_repeated:
            fields[name] = value
        elif isinstance(fields.setdefault(name, []), list):
            fields[name].append(value)
        else:
            fields[name] = [fields[name], value]
        tag.is_used = True

    def _changed(self, tag: _Tag) -> None:
        self.root.changes += tag.is_used

    def finish(self) -> None:
        # An element with nothing in it is a list of no records; anything else suggests a wrong path.
        if self.is_named and not self.found and len(self.seen) > max(len(self.wanted) - 1, 1):
            hint = f"It has: {', '.join(self.seen)}."
            raise SqlpipeError(f"'records': no element is at {'/'.join(self.wanted)}", Place(self.file), hint)
