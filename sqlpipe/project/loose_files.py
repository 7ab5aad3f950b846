"""Files that a command names outright, with no dataset declared for them."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from sqlpipe.connections import formats
from sqlpipe.connections.pool import Connections
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.stores import STORES, copies, scheme_of
from sqlpipe.project.endpoints import in_store, path_of
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql import types

_TYPE_WORDS = {"VARCHAR": "text", types.TIMESTAMPTZ: "timestamptz"}


def with_settings(dataset: Dataset, settings: Mapping[str, Any] | None) -> Dataset:
    """The dataset with settings from a command line, where `columns.NAME` declares one column."""
    if not settings:
        return dataset
    given = _stated(dataset)
    for key, value in settings.items():
        if key.startswith("columns."):
            given["columns"] = given.get("columns", {}) | {key.removeprefix("columns."): value}
        else:
            given[key] = value.split(",") if key == "null_values" and isinstance(value, str) else value
    return Dataset.parse(given)


def _stated(dataset: Dataset) -> dict[str, Any]:
    """As they would be written: an empty mark was the word `none`."""
    values = {key: getattr(dataset, key) for key in Dataset.model_fields if key in dataset.model_fields_set}
    return {
        key: list(value) if isinstance(value, tuple) else "none" if value == "" else value
        for key, value in values.items()
    }


def named(text: str, connections: Connections, settings: Mapping[str, Any] | None) -> Dataset | None:
    """The dataset that quoted text in a FROM clause means, if that is a file which sqlpipe reads."""
    if scheme_of(text) in STORES:
        return with_settings(in_store(text, connections), settings)
    suffixes = {suffix[1:] for suffix in PurePath(text.lower()).suffixes[-2:]}
    is_known = text.endswith("/") or any(suffix in formats.FORMATS for suffix in suffixes)
    if "://" in text or not (is_known or (settings and "format" in settings and re.search(r"[./*]", text))):
        return None
    return with_settings(Dataset(path=path_of(text, connections.folder)), settings)


def describe(reader: Reader, dataset: Dataset) -> dict[str, Any]:
    """The keys of a dataset that gives the same table, with what was detected stated outright."""
    if dataset.path is None:
        raise SqlpipeError(f"{dataset.label} is not a file", hint="For a table, use `sqlpipe query 'describe TABLE'`.")
    session, home = reader.engine(), reader.connections.files(dataset.connection)
    columns = reader.dataset(
        dataset.model_copy(update={"select": ()}) if dataset.select else dataset, session
    ).columns()
    kind = reader.format_of(dataset)[0]
    files = [] if kind.reads_in_parts else copies.local(session, home.require(dataset).files)
    detected = kind.detected(session, files)
    given = {key: value for key, value in _stated(dataset).items() if key not in ("path", "archive", "columns")}
    declared = {column.name: _spelled(column.type) for column in columns}
    return {"path": dataset.path.text} | detected | given | {"columns": declared}


def _spelled(type_name: str) -> str:
    is_simple = re.fullmatch(r"\w+(\([\d,]+\))?", type_name)
    return _TYPE_WORDS.get(type_name) or (type_name.lower() if is_simple else type_name)


def as_yaml(block: dict[str, Any]) -> str:
    """A `datasets` entry, named after the file."""
    import yaml

    stem = PurePath(block["path"].rstrip("/")).name.partition(".")[0]
    name = re.sub(r"\W+", "_", stem.lower()).strip("_") or "files"
    return yaml.safe_dump({"datasets": {name: block}}, sort_keys=False, allow_unicode=True, width=1000).rstrip()
