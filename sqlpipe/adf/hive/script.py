"""Cuts a script into statements and fills in its variables, all before any statement runs."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.hive import syntax
from sqlpipe.spec.errors import Cancelled, Place, SqlpipeError, nearest

MAX_STATEMENT = 2**22
UNKNOWN = f"\ufdef{os.urandom(4).hex()}"
"""In `check`, a value that only a run has. No script holds it, so a run passes over no statement."""
_SUBSTITUTIONS = 40
"""Hive's own limit on variables within variables."""
_PIECE = re.compile(
    r"""'(?:[^'\\]|\\.|(?!))*+'|"(?:[^"\\]|\\.|(?!))*+"|`[^`]*+`|--[^\n]*|/\*.*?(?:\*/|\Z)|;""", re.DOTALL
)
_SETTING = re.compile(r"(?:\s|--[^\n]*+|(?!))*+set\s+([^=;\s]+)\s*(?:=([^;]*))?(?:;|\Z)", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{([^}$ ]+)\}")
_FIXED = {
    "hive.exec.compress.output": "false",
    "mapred.output.compress": "false",
    "mapreduce.output.fileoutputformat.compress": "false",
    "hive.exec.default.partition.name": "__hive_default_partition__",
    "hive.default.fileformat": "textfile",
    "hive.default.fileformat.managed": "none",
    "hive.support.quoted.identifiers": "column",
    "hive.variable.substitute": "true",
    "hive.lazysimple.extended_boolean_literal": "false",
    "hive.local.time.zone": "utc",
    "parquet.column.index.access": "false",
    "orc.force.positional.evolution": "false",
    "textinputformat.record.delimiter": "\\n",
    "fs.defaultfs": "",
    "hive.metastore.warehouse.dir": "",
}
"""Settings that would change a result, each with the one value that sqlpipe has. The rest tune a cluster."""


class Piece(NamedTuple):
    """A statement's text without comments; or a setting, whose value is not HiveQL."""

    text: str
    place: Place
    setting: re.Match[str] | None = None


class Statement(NamedTuple):
    text: str
    tree: syntax.Node
    place: Place


@contextmanager
def blaming(text: str, place: Place) -> Iterator[None]:
    """Gives an error its line in the script."""
    try:
        yield
    except RecursionError:
        raise SqlpipeError("the statement nests too deeply", place, "Keep a part of it in a table.") from None
    except Cancelled:
        raise
    except SqlpipeError as error:
        lines = text.count("\n", 0, getattr(error, "at", None) or 0)
        error.place = error.place or Place.at(place.file, (place.line or 1) + lines)
        raise


class Variables:
    def __init__(self, defines: Mapping[str, str], variables: Mapping[str, str]) -> None:
        self._values = {f"hivevar:{name}": value for name, value in variables.items()}
        for name, value in defines.items():
            self.set(name, value)

    def set(self, name: str, value: str) -> None:
        if UNKNOWN not in value and _FIXED.get(name.lower().removeprefix("hiveconf:"), value.lower()) != value.lower():
            raise NotBuilt(f"the setting {name}={value}")
        self._values[name if name.startswith(("hivevar:", "hiveconf:")) else f"hiveconf:{name}"] = value

    def fill(self, text: str) -> str:
        for _ in range(_SUBSTITUTIONS):
            text, count = _VARIABLE.subn(self._value, text)
            if len(text) > MAX_STATEMENT:
                raise Mistake(f"the statement is longer than the limit of {MAX_STATEMENT:,} characters")
            if not count:
                return text
        raise Mistake(f"variables stand within variables more than {_SUBSTITUTIONS} deep")

    def _value(self, found: re.Match[str]) -> str:
        """Hive would leave an unknown one in the text, and write to a folder of that name."""
        if found[1].startswith(("env:", "system:")):
            raise NotBuilt(found[0], "Pass the value in 'defines'.", found.start())
        for key in (found[1], f"hivevar:{found[1]}", f"hiveconf:{found[1]}"):
            if key in self._values:
                return self._values[key]
        raise Mistake(f"{found[0]} has no value", nearest(found[1], self._values), found.start())


def statements(script: str, file: str, variables: Variables) -> list[Statement]:
    return [statement for piece in pieces(script, file) if (statement := read(piece, variables))]


def read(piece: Piece, variables: Variables) -> Statement | None:
    """None for a setting, and for a statement whose very words depend on an UNKNOWN."""
    text, place, setting = piece
    with blaming(text, place):
        if setting:
            if setting[2] is not None:
                variables.set(setting[1], variables.fill(setting[2].strip()))
            return None
        filled = variables.fill(text)
        return None if UNKNOWN in _PIECE.sub("", filled) else Statement(filled, syntax.parse(filled), place)


def pieces(script: str, file: str) -> Iterator[Piece]:
    script, at, line = re.sub("\r\n?", "\n", script), 0, 1
    while at < len(script):
        if setting := _SETTING.match(script, at):
            yield Piece("", Place.at(file, line + script.count("\n", at, setting.start(1))), setting)
            end = setting.end()
        else:
            end = next((each.end() for each in _PIECE.finditer(script, at) if each[0] == ";"), len(script))
            whole = _PIECE.sub(_without_comment, script[at:end])
            if text := whole.lstrip():
                yield Piece(text.rstrip(), Place.at(file, line + whole.count("\n", 0, len(whole) - len(text))))
        at, line = end, line + script.count("\n", at, end)


def _without_comment(piece: re.Match[str]) -> str:
    return " " + "\n" * piece[0].count("\n") if piece[0][0] in "-/;" else piece[0].replace("\\;", ";")
