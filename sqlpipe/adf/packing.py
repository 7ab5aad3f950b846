"""A dataset's `compression`: gzip or zip."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from sqlpipe.adf.stores import Store
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Place, SqlpipeError

MAX_EXPANSION = 1000


def contents(store: Store, file: Path, name: str) -> Iterator[tuple[IO[bytes], str]]:
    """A file's bytes, unpacked, each under its relative path. `name` is the file's own."""
    if store.packing != ".zip":
        with (gzip.open if store.packing else open)(file, "rb") as content:
            yield content, name.removesuffix(store.packing)  # type: ignore[misc]
        return
    with zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if sum(member.file_size for member in members) > max(MAX_EXPANSION * file.stat().st_size, 2**26):
            raise SqlpipeError(f"{file} expands to more than the limit of {MAX_EXPANSION} times its size")
        folder = Path(name) if store.zip_folder else Path(name).parent
        for member in members:
            if ".." in member.filename.replace("\\", "/").split("/"):
                raise SqlpipeError(f"{member.filename} in {file} would be written outside its folder")
            with archive.open(member) as content:
                yield content, str(folder / member.filename.lstrip("/"))


@contextmanager
def unpacking(store: Store, file: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        message = f"this is not a whole {store.compression} file, as its dataset says: {error}"
        raise SqlpipeError(message, Place(str(file))) from error


def write(content: IO[bytes], file: Path, control: Control, packing: str = "", member: str = "") -> None:
    with ExitStack() as stack:
        if packing == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
            written: Any = stack.enter_context(archive.open(member, "w", force_zip64=True))
        else:
            written = stack.enter_context(file.open("wb"))
        if packing == ".gz":
            written = stack.enter_context(gzip.GzipFile("", "wb", 6, written))
        while block := content.read(2**20):
            control.check()
            written.write(block)
