"""The parsers of ADF's languages. Making one's table takes longer than a small run, so it is kept as bytecode is."""

import io
import os
import shutil
import zlib
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lark import Lark


def parser_beside(module: str, **options: Any) -> "Lark":
    """Of the `grammar.lark` beside a module's file. Lark's own cache writes in place, where others may be reading."""
    import lark

    grammar = Path(module).with_name("grammar.lark")
    sources = lark.__version__.encode() + grammar.read_bytes() + Path(module).read_bytes() + b"\0"
    # It is a pickle, so it lies where only those can write who could change the module's own code.
    table = Path(cache_from_source(grammar)).with_suffix(".table")
    # zlib's checksum tells a file that is cut or damaged.
    with suppress(OSError, zlib.error):
        if (saved := io.BytesIO(zlib.decompress(table.read_bytes()))).read(len(sources)) == sources:
            return lark.Lark.load(saved)
    parser = lark.Lark.open(str(grammar), parser="lalr", **options)
    draft = table.with_suffix(f".{os.urandom(8).hex()}")
    with suppress(OSError):
        try:
            draft.touch(0o600, exist_ok=False)
            parser.save(saved := io.BytesIO())
            draft.write_bytes(zlib.compress(sources + saved.getvalue(), 1))
            shutil.copymode(grammar, draft)
            draft.replace(table)
        finally:
            draft.unlink(missing_ok=True)
    return parser
