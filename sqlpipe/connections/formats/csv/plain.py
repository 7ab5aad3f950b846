"""Proves that files are as plain as their first rows, with one pattern for whole lines.

DuckDB's own casts then change no value, and need no check. That is several times as fast as surveying each column and
checking each cell. A file that fails the proof is read in the usual way, with the same result.
"""

import os
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from sqlpipe.connections.formats import plain_values
from sqlpipe.connections.formats.csv.layout import DELIMITERS
from sqlpipe.connections.formats.csv.records import MAX_ROW_BYTES, Record
from sqlpipe.connections.formats.csv.source import Source
from sqlpipe.sql import spellings, types
from sqlpipe.sql.inference import Conversion

LARGE_BYTES = 8 * 2**20
"""From here, RE2 on several threads repays the import of pyarrow."""
_CHUNK_BYTES = MAX_ROW_BYTES // 2
_PROVEN: deque[object] = deque(maxlen=256)
_SURELY_TEXT = re.compile(r"[^\W\d]|^0\d")


def is_candidate(source: Source) -> bool:
    layout, dialect = source.layout, source.layout.dialect
    is_usual = (dialect.quote, dialect.escape, layout.above) == ('"', '"', 1) and dialect.delimiter in set(DELIMITERS)
    is_as_saved = source.path == source.file and not (source.compression or layout.trim or layout.quote_all)
    return is_usual and is_as_saved and layout.newline != "\r" and not any(source.dataset.null_values)


def has_doubtful_points(rows: Sequence[Record], conversions: Mapping[str, Conversion]) -> bool:
    """Whether a column of fractions has none that rules out thousands, as 1.234 may be beside semicolons."""
    has_decimal_comma = spellings.number(",").matches
    return any(
        all(has_decimal_comma(cell) for row in rows for cell in row.cells[index : index + 1] if cell)
        for index, conversion in enumerate(conversions.values())
        if (types.digits(conversion.type) or (0, 0))[1]
    )


def line_pattern(
    source: Source,
    rows: Sequence[Record],
    conversions: Mapping[str, Conversion],
    samples: Mapping[str, Collection[str]],
    declared: Collection[str],
) -> str | None:
    """What a line must match for its values to have the types that the first rows gave."""
    delimiter = re.escape(source.layout.dialect.delimiter).replace("\\\t", r"\t")
    cells, has_required = [], False
    for index, (name, conversion) in enumerate(conversions.items()):
        if conversion.type == "VARCHAR":
            is_settled = name in declared or conversion.odd or any(map(_SURELY_TEXT.search, samples.get(name, ())))
            cells.append(rf'(?:[^"{delimiter}\r\n]*|"[^"]*(?:""[^"]*)*")' if is_settled else "")
        elif value := _value_pattern(conversion):
            # Blank rows are passed over by the usual reader, so one column must never be empty.
            is_required = not has_required and all("".join(row.cells[index : index + 1]) for row in rows)
            has_required |= is_required
            # Python's `re` takes an empty alternative a quarter faster than a `?`.
            cells.append(f"(?:{value}{'' if is_required else '|'})")
        else:
            return None
    return f"(?:{delimiter.join(cells)}){'?' * (len(cells) > 1)}" if has_required else None


def _value_pattern(conversion: Conversion) -> str | None:
    is_respelled = conversion.spelling and (conversion.spelling.formats or conversion.spelling.decimal == ",")
    return None if is_respelled else plain_values.pattern(conversion.type)


def holds(sources: Sequence[Source], pattern: str, check: Callable[[], None]) -> bool:
    """Whether each line below a header matches. The steps of a pipeline often read one file in turn."""
    states = [(source.path, source.path.stat()) for source in sources]
    version = (pattern, *((path, at.st_ino, at.st_size, at.st_mtime_ns, at.st_ctime_ns) for path, at in states))
    if version not in _PROVEN:
        lines = f"(?:{pattern}{repr(sources[0].layout.newline)[1:-1]})*"
        is_large = sum(at.st_size for _, at in states) >= LARGE_BYTES and len(pattern) <= plain_values.LONGEST_PATTERN
        if (_match_in_threads if is_large else _match)(lines, _chunks(sources, check)):
            _PROVEN.append(version)
    return version in _PROVEN


def _match(lines: str, chunks: Iterator[bytes]) -> bool:
    # Possessive, so that no line is tried a second time.
    return all(_is_utf8(chunk) and re.fullmatch(f"{lines}+".encode(), chunk) for chunk in chunks)


def _match_in_threads(lines: str, chunks: Iterator[bytes]) -> bool:
    import pyarrow as pa
    import pyarrow.compute as pc

    def matches(chunk: bytes) -> bool:
        return _is_utf8(chunk) and pc.match_substring_regex(pa.scalar(chunk), f"^{lines}$").as_py()

    threads = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[bool]] = deque()
        for chunk in chunks:
            waiting.append(pool.submit(matches, chunk))
            if len(waiting) > threads and not waiting.popleft().result():
                return False
        return all(each.result() for each in waiting)


def _is_utf8(chunk: bytes) -> bool:
    try:
        return chunk.isascii() or bool(chunk.decode())
    except UnicodeError:
        return False


def _chunks(sources: Sequence[Source], check: Callable[[], None]) -> Iterator[bytes]:
    """Whole rows, with those of small files together."""
    waiting, size = [], 0
    for source in sources:
        for piece, is_closed in _pieces(source):
            check()
            waiting.append(piece)
            # The next piece must not close a quote that this one leaves open.
            if (size := size + len(piece)) >= _CHUNK_BYTES or not is_closed:
                yield b"".join(waiting)
                waiting, size = [], 0
    yield b"".join(waiting)


def _pieces(source: Source) -> Iterator[tuple[bytes, bool]]:
    """Each with whether it ends with a row. One that does not fails to match, which costs only time."""
    with source.path.open("rb") as file:
        file.readline()
        while lines := [*filter(None, [file.read(_CHUNK_BYTES)])]:
            quotes, room = lines[0].count(b'"') if b'"' in lines[0] else 0, _CHUNK_BYTES
            while (quotes % 2 or not lines[-1].endswith(b"\n")) and (line := file.readline(room)):
                lines.append(line)
                quotes, room = quotes + line.count(b'"'), room - len(line)
            if not (lines[-1].endswith(b"\n") or file.peek(1)):
                lines.append(source.layout.newline.encode())
            yield b"".join(lines), quotes % 2 == 0
