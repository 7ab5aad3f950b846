"""JSON: an array of records, one record a line, one object, or records inside a document."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TextIO

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import Format, NoView
from sqlpipe.connections.formats.json_records import MAX_RECORD_BYTES, Records, too_deep
from sqlpipe.connections.formats.opening import decoded, is_utf8
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.errors import Place, SqlError, SqlpipeError
from sqlpipe.spec.text import ValueOptions


class Json(Format):
    """Writes an array."""

    extension = ".json"
    options = ("records", "encoding", "infer", *ValueOptions.model_fields)
    tells_file = True
    bulk = 2

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        assert isinstance(session, DuckDBSession)
        if not pattern:
            return self.remembered(session, files, lambda: self._read(session, files), self.path_column)
        if self._is_recoded:
            raise NoView(self.dataset)
        return self._read(session, files, pattern)

    @property
    def _is_recoded(self) -> bool:
        return not is_utf8(self.dataset.encoding)

    def _read(self, session: DuckDBSession, files: list[Path], pattern: str | None = None) -> Query:
        sources = {self._recoded(session, file) if self._is_recoded else file: file for file in files}
        records = Records(session, self, self.dataset.records)
        with self._locating(sources):
            return records.read(sources, pattern, None if self._is_recoded else self.compression)

    def prepare_to_write(self, existing: list[Path]) -> None:
        if stray := self.dataset.model_fields_set & set(self.options):
            raise SqlpipeError(f"'{min(stray)}' is for reading JSON, and {self.dataset.label} is being written")

    def copy_options(self) -> str:
        return "FORMAT json, ARRAY true"

    def _decoded(self, file: Path) -> AbstractContextManager[TextIO]:
        return decoded(file, self.dataset.encoding, self.compression, self.place(file).file)

    def _recoded(self, session: DuckDBSession, file: Path) -> Path:
        copy = session.scratch_file()
        with self._decoded(file) as text, copy.open("w", encoding="utf-8") as out:
            shutil.copyfileobj(text, out)
        return copy

    @contextmanager
    def _locating(self, sources: dict[Path, Path]) -> Iterator[None]:
        """DuckDB counts records where people count lines, so a broken file is parsed again to find the place."""
        try:
            yield
        except SqlError as error:
            broken = next((file for source, file in sources.items() if f'"{source}"' in error.message), None)
            if broken:
                with self._decoded(broken) as text:
                    _find_fault(text, self.place(broken).file)
            raise


class JsonLines(Json):
    extension = ".jsonl"

    def copy_options(self) -> str:
        return "FORMAT json"


def _find_fault(text: TextIO, file: str) -> None:
    waiting, first, is_by_line = "", 1, False
    try:
        for number, line in enumerate(text, 1):
            if line.strip():
                first, waiting = number, line
                try:
                    _decode_all(line)
                    is_by_line = True
                except json.JSONDecodeError:
                    if is_by_line:
                        raise
                    _decode_all(waiting := line + text.read(MAX_RECORD_BYTES))
    except json.JSONDecodeError as error:
        line_number = first + waiting[: error.pos].rstrip("\n" if error.pos == len(waiting) else "").count("\n")
        found = waiting[error.pos : error.pos + 20].partition("\n")[0]
        hint = "JSON has no comments, no single quotes, and no comma before a ] or }." if found else "Was it cut short?"
        reason = f"{error.msg.removesuffix(' at')} at {repr(found) if found else 'its end'}"
        raise SqlpipeError(f"this is not valid JSON: {reason}", Place.at(file, line_number), hint) from error
    except RecursionError:
        raise too_deep(file) from None


def _decode_all(text: str) -> None:
    decode, position = json.JSONDecoder(object_pairs_hook=len).raw_decode, 0
    while start := re.compile(r"\S").search(text, position):
        position = decode(text, start.start())[1]
