"""The parsers of ADF's languages. Making one's table takes longer than a small run, so it is kept as bytecode is."""

import os
import zlib
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lark import Lark


def parser_beside(module: str, **options: Any) -> "Lark":
    """Of the `grammar.lark` beside a module's file."""
    import lark

    grammar = Path(module).with_name("grammar.lark")
    text = grammar.read_text("utf-8")
    # It is a pickle, so it lies where only those can write who could change the module's own code.
    table = Path(cache_from_source(grammar)).with_suffix(f".{lark.__version__}-{zlib.crc32(text.encode()):x}.table")
    if table.exists() or not os.access(table.parent, os.W_OK):
        return lark.Lark(text, parser="lalr", cache=os.access(table, os.R_OK) and str(table), **options)
    # Another process may be making it too.
    draft = table.with_suffix(f".{os.urandom(4).hex()}")
    parser = lark.Lark(text, parser="lalr", cache=str(draft), **options)
    with suppress(OSError):
        draft.replace(table)
    return parser
