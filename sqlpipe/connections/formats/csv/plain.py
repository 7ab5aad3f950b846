"""Proves that a large file is as plain as its first rows, with one pattern for whole lines.

DuckDB's own casts then change no value, and need no check. That is several times as fast as surveying each column and
checking each cell. A file that fails the proof is read in the usual way, with the same result.
"""

import os
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from sqlpipe.connections.formats.csv.source import Source
from sqlpipe.sql import types
from sqlpipe.sql.inference import Conversion

SMALLEST_BYTES = 8 * 2**20
_CHUNK_BYTES = 4 * 2**20
_LONGEST_PATTERN = 12_000
"""Past this, RE2 may run out of room for its automaton, and become slow."""
_YEAR = r"[1-9]\d{3}"
_FOURTH = "0[48]|[2468][048]|[13579][26]"
_DATE = (
    rf"{_YEAR}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    rf"|(?:[1-9]\d(?:{_FOURTH})|2000)-02-29"
)
_TIMESTAMP = rf"(?:{_DATE})[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{{1,6}})?"
_PATTERNS = {
    "BOOLEAN": "true|false",
    "DATE": _DATE,
    "TIMESTAMP": _TIMESTAMP,
    types.TIMESTAMPTZ: rf"{_TIMESTAMP}(?:Z|[+-](?:0\d|1[0-4])(?::[0-5]\d)?)",
}
_PROVEN: deque[object] = deque(maxlen=256)
_SURELY_TEXT = re.compile(r"[^\W\d]|^0\d")


def is_candidate(source: Source) -> bool:
    layout, dialect = source.layout, source.layout.dialect
    is_usual = (dialect.quote, dialect.escape, layout.above) == ('"', '"', 1) and dialect.delimiter in (",", "\t", "|")
    is_as_saved = source.path == source.file and not (source.compression or layout.trim or layout.quote_all)
    return is_usual and is_as_saved and layout.newline != "\r" and not any(source.dataset.null_values)


def line_pattern(
    source: Source,
    conversions: Mapping[str, Conversion],
    samples: Mapping[str, Collection[str]],
    declared: Collection[str],
) -> str | None:
    """What a line must match for its values to have the types that the first rows gave."""
    delimiter = re.escape(source.layout.dialect.delimiter).replace("\\\t", r"\t")
    cells, has_required = [], False
    for index, (name, conversion) in enumerate(conversions.items()):
        if conversion.type == "VARCHAR":
            is_settled = name in declared or conversion.odd or any(map(_SURELY_TEXT.search, samples[name]))
            cells.append(rf'(?:[^"{delimiter}\r\n]*|"(?:[^"]|"")*")' if is_settled else "")
        elif value := value_pattern(conversion):
            # Blank rows are passed over by the usual reader, so one column must never be empty.
            is_required = not has_required and all("".join(row.cells[index : index + 1]) for row in source.head.rows)
            has_required |= is_required
            cells.append(f"(?:{value}){'' if is_required else '?'}")
        else:
            return None
    pattern = delimiter.join(cells)
    return pattern if has_required and len(pattern) <= _LONGEST_PATTERN else None


def value_pattern(conversion: Conversion) -> str | None:
    spelling, room = conversion.spelling, types.digits(conversion.type)
    if spelling and (spelling.formats or spelling.decimal == ","):
        return None
    if room is None or room[0] < 2:
        return _PATTERNS.get(conversion.type)
    # One digit fewer than the type's leaves room for a sign, and stays inside an integer's range.
    sign, fraction = "-?" * (conversion.type[0] != "U"), rf"(?:\.\d{{1,{room[1]}}})?" * bool(room[1])
    return rf"{sign}[1-9]\d{{0,{room[0] - 2}}}{fraction}|{sign * bool(room[1])}0{fraction}"


def holds(source: Source, pattern: str, check: Callable[[], None]) -> bool:
    """Whether each line below the header matches. The steps of a pipeline often read one file in turn."""
    status = source.path.stat()
    version = (source.path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, pattern)
    if version not in _PROVEN and _matches(source, pattern, check):
        _PROVEN.append(version)
    return version in _PROVEN


def _matches(source: Source, pattern: str, check: Callable[[], None]) -> bool:
    import pyarrow as pa
    import pyarrow.compute as pc

    whole = rf"^(?:{pattern}{repr(source.layout.newline)[1:-1]})*$"

    def matches(chunk: bytes) -> bool:
        return bool(pc.match_substring_regex(pa.scalar(chunk), whole).as_py())

    threads = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[bool]] = deque()
        for chunk in _chunks(source):
            check()
            waiting.append(pool.submit(matches, chunk))
            if len(waiting) > threads and not waiting.popleft().result():
                return False
        return all(each.result() for each in waiting)


def _chunks(source: Source) -> Iterator[bytes]:
    """Whole lines. One that is cut inside its quotes fails to match, which costs only time."""
    with source.path.open("rb") as file:
        file.readline()
        while chunk := file.read(_CHUNK_BYTES):
            chunk += file.readline(_CHUNK_BYTES)
            yield chunk if chunk.endswith(b"\n") or file.peek(1) else chunk + source.layout.newline.encode()
