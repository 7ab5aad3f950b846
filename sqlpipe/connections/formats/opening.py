"""Opens files of text that may be compressed, or in another encoding."""

import codecs
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any, TextIO

from sqlpipe.spec.errors import Place, SqlpipeError


@contextmanager
def open_bytes(path: Path, compression: str | None, mode: str = "rb", file: str = "") -> Iterator[IO[bytes]]:
    import zlib

    stream: Any
    try:
        if compression == "zstd":
            import pyarrow as pa

            stream = pa.input_stream(path, compression) if mode == "rb" else pa.output_stream(path, compression)
        elif compression:
            import gzip

            stream = gzip.open(path, mode)  # noqa: SIM115
        else:
            stream = path.open(mode)
        with stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        what = f"this is not a whole {compression} file" if compression and mode == "rb" else "this cannot be used"
        raise SqlpipeError(f"{what}: {error}", Place(file or str(path))) from error


@contextmanager
def decoded(path: Path, encoding: str | None, compression: str | None, file: str) -> Iterator[TextIO]:
    """`file` is what errors call it."""
    codec = "utf-8-sig" if is_utf8(encoding) else encoding
    try:
        with open_bytes(path, compression, file=file) as stream:
            yield TextIOWrapper(stream, codec)
    except UnicodeError as error:
        raise not_text(Place(file), encoding) from error


def recode(source: Path, target: Path, encodings: tuple[str, str], compressions: tuple[str | None, str | None]) -> None:
    with open_bytes(source, compressions[0]) as raw, open_bytes(target, compressions[1], "wb") as out:
        shutil.copyfileobj(TextIOWrapper(raw, encodings[0], newline=""), codecs.getwriter(encodings[1])(out), 2**20)


def is_utf8(encoding: str | None) -> bool:
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise SqlpipeError(f"unknown encoding '{encoding}'", hint="Try windows-1252, latin-1 or utf-16.") from None
    return codecs.lookup(encoding or "utf-8").name.startswith("utf-8")


def not_text(place: Place, encoding: str | None = None) -> SqlpipeError:
    hint = "Set 'encoding' to the file's, such as windows-1252, windows-1250 or utf-16."
    return SqlpipeError(f"this is not {encoding or 'UTF-8'} text", place, hint)
