"""A source's files: which they are, and what becomes of them."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpipe.adf import reading
from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.running import ragged
from sqlpipe.adf.dataflow.sources import Source
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.adf.files import Place
from sqlpipe.adf.stores import Store
from sqlpipe.connections import moving
from sqlpipe.connections.session import Query
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    from sqlpipe.adf.dataflow.running.engine import Engine

_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_MARKS = r"[*?\[{]"


def rows(store: Store, source: Source, engine: "Engine") -> Query | None:
    """None if there are no files, and the source allows that, or they are all empty."""
    if store.partition_root:
        root = f"{store.container}/{store.partition_root}"
        store = store.model_copy(update={"partitions": True, "partition_root": root})
    place = Place.of(store, engine.context)
    if source.is_file_list:
        listed = f"{store.container}/{store.folder}/{store.file}"
        place = Place(store.model_copy(update={"file_list": listed, "folder": "", "file": ""}), place.home)
    files = _matches(place, source.wildcards) if source.wildcards else _named(place, source, engine)
    if not files and not source.may_have_no_files:
        raise SqlpipeError(
            f"no file matches {', '.join(source.wildcards) or 'the dataset'} in {place.locate()}",
            hint="If that may be so, set ignoreNoFilesFound: true.",
        )
    if source.move or source.purges:
        engine.afterwards.append(partial(_clear_away, place, files, source.move))
    if there := engine.read_files(place, files, source):
        return there
    # Spark goes by the name, whatever the dataset says.
    is_zipped = files and store.format in ("csv", "json") and all(file.suffix == ".gz" for file in files)
    packing = "gzip" if is_zipped else store.compression
    # From the container, so that each file's path is.
    whole = Place(store.model_copy(update={"folder": "", "file": "", "compression": packing}), place.home)
    read = partial(_parsed, store, source, engine)
    query = reading.rows(whole, engine.session, files, with_paths=bool(source.file_column), own=read) if files else None
    if query and source.file_column:
        path = reading.PATH_COLUMN
        return query.select(f"* EXCLUDE ({path}), {string('/')} || {path} AS {quote(source.file_column)}")
    return query


def _parsed(store: Store, source: Source, engine: "Engine", labels: dict[Path, str]) -> Query | None:
    if store.format != "csv":
        return reading.parsed(store, engine.session, labels, shaped=partial(_shaped, types.struct(source.declared)))
    store = store.model_copy(update={"columns": () if store.header else tuple(source.declared)})
    return ragged.Text(store, engine.session, mends=engine.mends, is_power_query=source.is_power_query).rows(labels)


def _shaped(kind: Type, value: Any) -> Any:
    """XML does not say that a lone element is an array, nor that one with no attributes could have some."""
    if value is None or kind == types.ANY:
        return value
    if kind.name == "array":
        return [_shaped(kind.item, each) for each in (value if isinstance(value, list) else [value])]
    if isinstance(value, list):
        return value
    members = value if isinstance(value, dict) else {"_value_": value}
    if kind.name != "struct":
        return members.get("_value_", value)
    return {name: _shaped(kind.members.get(name, types.ANY), each) for name, each in members.items()}


def _named(place: Place, source: Source, engine: "Engine") -> list[Path]:
    files = place.files() if source.may_have_no_files else place.require()
    if place.is_one_file or source.is_file_list:
        return files
    files = [file for file in files if _is_data(file, place.base)]
    # Spark goes down only into folders such as year=2020, so an archive inside an inbox is not read again.
    own = [file for file in files if all("=" in name for name in file.relative_to(place.base).parts[:-1])]
    if 0 < len(own) < len(files):
        engine.context.control.notice(f"{source.name}: files in subfolders are not read without wildcardPaths")
    return own or files


def _is_data(file: Path, folder: Path) -> bool:
    """Spark passes over names such as _SUCCESS and _delta_log."""
    return not any(name[0] in "._" and "=" not in name for name in file.relative_to(folder).parts)


def _matches(place: Place, patterns: list[str]) -> list[Path]:
    """Hadoop's patterns, from the container. A folder that matches stands for its files."""
    found: dict[Path, None] = {}
    for pattern in (re.sub("/+", "/", each).strip("/") for each in patterns):
        fixed = re.split(_MARKS, pattern)[0].rpartition("/")[0] if re.search(_MARKS, pattern) else pattern
        start, wanted = place.locate(fixed), re.compile(f"{_regex(pattern)}(?:/(?:[^/]*=[^/]*/)*[^/]+)?", re.DOTALL)
        if start.is_file():
            found[start] = None
        elif start.is_dir():
            files = (file for file in moving.files_under(start) if _is_data(file, start))
            found |= {file: None for file in files if wanted.fullmatch(str(file.relative_to(place.locate())))}
    return list(filter(place.is_in_time, found))


def _regex(pattern: str) -> str:
    def one(found: re.Match[str]) -> str:
        mark = found[0]
        if len(mark) > 1 and mark[0] == "{":
            return f"(?:{'|'.join(map(_regex, mark[1:-1].split(',')))})"
        if len(mark) > 2 and mark[0] == "[":
            inside = re.escape(mark[1:-1].lstrip("!^")).replace("\\-", "-")
            return f"[{'^' * (mark[1] in '!^')}{inside}]"
        return _GLOB.get(mark) or re.escape(mark[-1])

    return re.sub(r"\\.|\*\*/?|\{[^{}]*\}|\[[^\]]+\]|.", one, re.sub(r"\*{3,}", "**", pattern), flags=re.DOTALL)


def _clear_away(place: Place, files: list[Path], move: list[str]) -> None:
    """Moves the files, keeping their paths under the first folder; or else deletes them."""
    files = [file for file in files if file.exists()]
    if not move:
        moving.remove(files)
        return
    old, new = map(place.locate, move)
    moving.move({file: new / (file.relative_to(old) if old in file.parents else file.name) for file in files})
