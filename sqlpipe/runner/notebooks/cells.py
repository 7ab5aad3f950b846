"""Reads a notebook: a Databricks source file, a Jupyter one, or Synapse's JSON."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sqlpipe.spec.errors import Place, SqlpipeError

_SOURCES = {".py": ("#", "python"), ".sql": ("--", "sql"), ".scala": ("//", "scala"), ".r": ("#", "r")}
_LANGUAGES = {"pyspark": "python", "py": "python", "python3": "python", "sparksql": "sql", "spark": "scala"}
_LANGUAGES |= {"sparkr": "r", "md-sandbox": "md"}
_MAGIC = re.compile(r"\s*%%?([\w-]+)[ \t]*")


class Cell(NamedTuple):
    label: str
    language: str
    """Or the name of its magic command, such as `run`."""
    text: str
    takes_parameters: bool = False
    """The caller's values are assigned after it."""

    def refusal(self, message: str, hint: str = "") -> SqlpipeError:
        return SqlpipeError(message, Place(self.label), hint)


def read(file: Path, root: Path) -> list[Cell]:
    label = os.path.relpath(file, root)
    try:
        if not (text := file.read_text(encoding="utf-8-sig")).strip():
            raise SqlpipeError("this notebook's file is empty", Place(label), "Export it again.")
        if file.suffix.lower() in _SOURCES:
            cells = list(_of_source(text, label, *_SOURCES[file.suffix.lower()]))
        else:
            cells = list(_of_json(json.loads(text), label))
    except OSError as error:
        raise SqlpipeError(f"cannot read the notebook {file}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        hint = "Export it in UTF-8, as a .py, .sql or .ipynb file, or as Synapse's JSON."
        raise SqlpipeError("this is not a notebook that sqlpipe can read", Place(label), hint) from error
    return [
        cell
        for cell in cells
        if cell.language != "md"
        and (cell.text.strip() or cell.takes_parameters or cell.language not in ("python", "sql", "scala", "r"))
    ]


def _cell(label: str, language: str, text: str, *, takes_parameters: bool = False) -> Cell:
    if magic := _MAGIC.match(text):
        language, text = magic[1], text[magic.end() :]
    return Cell(label, _LANGUAGES.get(language.lower(), language.lower()), text, takes_parameters)


def _of_source(text: str, label: str, mark: str, language: str) -> Iterator[Cell]:
    text = re.sub(rf"\A\s*{mark} Databricks notebook source.*", "", text)
    for number, piece in enumerate(re.split(rf"(?m)^{mark} COMMAND -{{10}}[ \t]*$", text), 1):
        title = re.search(rf"(?m)^{mark} DBTITLE \d,(.*)$", piece)
        code = (piece.replace(title[0], "", 1) if title else piece).strip("\n")
        named = f"{label}, cell {number}" + (f" ({title[1].strip()})" if title else "")
        yield _cell(named, language, re.sub(rf"(?m)^{mark} MAGIC ?", "", code))


def _of_json(document: dict[str, Any], label: str) -> Iterator[Cell]:
    notebook = document.get("properties", document)
    about = notebook.get("metadata") or {}
    said = (
        (about.get("application/vnd.databricks.v1+notebook") or {}).get("language"),
        (about.get("language_info") or {}).get("name"),
        (about.get("kernelspec") or {}).get("language"),
    )
    tagged = ["parameters" in ((each.get("metadata") or {}).get("tags") or ()) for each in notebook["cells"]]
    if "properties" in document and not any(tagged):
        yield Cell(label, "python", "", takes_parameters=True)
    for number, (each, is_tagged) in enumerate(zip(notebook["cells"], tagged, strict=True), 1):
        if each["cell_type"] not in ("markdown", "raw"):
            language, text = next(filter(None, said), "python"), "".join(each.get("source") or ())
            yield _cell(f"{label}, cell {number}", language, text.replace("\r\n", "\n"), takes_parameters=is_tagged)


def find(path: str, caller: Path, root: Path) -> Path:
    """A repository seldom has the workspace's first folders, so an absolute path is tried without them too."""
    steps = path.strip("/").split("/")
    homes = [home for home in reversed(caller.parents) if home.is_relative_to(root)]
    tails = ("/".join(steps[index:]) for index in range(len(steps)))
    stems = [home / tail for tail in tails for home in homes] if path.startswith("/") else [caller.parent / path]
    for stem in stems:
        for suffix in ("", *_SOURCES, ".ipynb", ".json"):
            if (file := Path(f"{stem}{suffix}").resolve()).is_file() and file.is_relative_to(root):
                return file
    raise SqlpipeError(f"the notebook '{path}' is not in {root}", hint="Export it too, and keep its folders.")


def included(cell: Cell) -> tuple[str, dict[str, Any], dict[str, str]]:
    """Of a `%run`: the path, Synapse's parameters, and Databricks's widgets."""
    found = re.fullmatch(
        r"""\s*(?:"([^"]+)"|'([^']+)'|([^\s{-][^\s{]*))\s*(\{.*\})?((?:\$\w+\s*=\s*"[^"]*"\s*)*)\s*""",
        cell.text,
        re.DOTALL,
    )
    try:
        if found:
            widgets = dict(re.findall(r'\$(\w+)\s*=\s*"([^"]*)"', found[5]))
            return found[1] or found[2] or found[3], json.loads(found[4] or "{}"), widgets
    except ValueError:
        pass
    raise cell.refusal("this %run cannot be read", 'Give it a path, and then any $name="value" or a JSON object.')
