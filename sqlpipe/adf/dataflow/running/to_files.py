"""A sink into files. They get their names together, once all are written."""

import json
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote as escaped

from sqlpipe.adf import delimited, writing
from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import cast
from sqlpipe.adf.dataflow.flow import Flow
from sqlpipe.adf.dataflow.running.engine import Engine
from sqlpipe.adf.dataflow.scope import ROW, Field
from sqlpipe.adf.dataflow.sinks import PART, Sink
from sqlpipe.adf.dataflow.streams import Names
from sqlpipe.adf.files import Place
from sqlpipe.adf.scope import guid
from sqlpipe.adf.stores import Store
from sqlpipe.connections import moving
from sqlpipe.connections.drafts import Drafts
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import string

MAX_FILES = 50_000
_EXTENSIONS = ("csv", "json", "parquet", "avro", "orc")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def write(sink: Sink, store: Store, flow: Flow, engine: Engine) -> int:
    """As in ADF, the dataset gives only the folder: the sink names the files."""
    if store.format not in _EXTENSIONS:
        raise unsupported(f"a data flow's sink of the format '{store.format}'")
    if (rows := engine.write_files(sink, store, flow)) is not None:
        return rows
    own = {"newline": store.newline or "\n", "quote_all": bool(sink.settings.get("quote_all"))}
    store = store.model_copy(update=own | {"header": store.header and bool(sink.stream.fields)})
    place, rows = Place.of(store, engine.context), 0
    folder, unique = place.locate(store.folder), guid(engine.context.load_id, sink.name)
    # A JSON object is written as the one cell of its line.
    text = store.model_copy(update={"format": "csv", "header": False}) if store.format == "json" else store
    title = sink.title.replace("\n", delimited.Marks(store).newline)
    if title and store.format != "csv":
        raise unsupported(f"a header in a file of the format '{store.format}'")
    with Drafts() as drafts:
        for part, sql in _parts(sink, store, flow, engine):
            file = _path(sink, place, part, unique)
            rows += writing.write(text, engine.session, sql, drafts.of(file), file.name, title)
        stale = set(moving.files_under(folder)) if sink.truncates and folder.is_dir() else set()
        drafts.publish()
        moving.remove(stale - {*drafts.files, *drafts.files.values()})
    return rows


def _parts(sink: Sink, store: Store, flow: Flow, engine: Engine) -> Iterator[tuple[list[str | None], str]]:
    """What tells each file from the others, and the SELECT of its rows."""
    stream, naming = sink.stream, sink.naming
    keys = [each for name in naming.keys for each in stream.fields if each.name == name]
    if len(keys) < len(naming.keys):
        raise SqlpipeError(f"the sink does not map all the columns that it is partitioned by: {', '.join(naming.keys)}")
    fields = [each for each in stream.fields if each not in keys]
    items = ", ".join(_ITEMS.get(store.format or "", _columns)(fields, store)) if fields else "NULL"
    if not (keys or PART in stream.hidden):
        yield [], flow.query(stream, stream.select(items))
        return
    part = ", ".join([cast(each.value, types.STRING).sql for each in keys] or [f"CAST({PART} AS VARCHAR)"])
    table, order = flow.alias(f"{sink.name} parts"), ROW if stream.is_sorted else "row_number() OVER ()"
    rows = f"SELECT [{part}] AS _sqlpipe_file, * FROM {stream.alias} ORDER BY _sqlpipe_file, {order}"
    engine.session.execute(f"CREATE TEMPORARY TABLE {table} AS {flow.query(stream, rows)}")
    spans = engine.session.fetch(
        f"SELECT _sqlpipe_file, min(rowid), max(rowid) FROM {table} GROUP BY 1 ORDER BY 2 LIMIT {MAX_FILES + 1}"
    )
    if len(spans) > MAX_FILES:
        raise SqlpipeError(
            f"the sink would write more than the limit of {MAX_FILES:,} files", hint="Use a coarser key."
        )
    for values, first, last in spans:
        yield values, f"SELECT {items} FROM {table} WHERE rowid BETWEEN {first} AND {last}"
    if not (spans or keys or naming.by_row):
        yield [], f"SELECT {items} FROM {table}"
    engine.session.execute(f"DROP TABLE {table}")


def _cells(fields: list[Field], store: Store) -> Iterator[str]:
    """As Spark writes them: empty text is in quotes, and so differs from NULL."""
    marks, names = delimited.Marks(store), Names()
    for each in fields:
        text = cast(each.value, types.STRING).sql
        is_plain = each.type.name in (*types.NUMBERS, "boolean", "date") and marks.delimiter in ",;|\t"
        if store.quote_all or not is_plain:
            cell = marks.cell(text, always_quoted=store.quote_all)
            text = f"CASE WHEN {text} = '' THEN {string(marks.quote * 2)} ELSE {cell} END"
        header = marks.header(each.name)
        is_bare = store.quote_all and header == each.name
        yield f"{text} AS {names.take(f'{marks.quote}{header}{marks.quote}' if is_bare else header)}"


def _columns(fields: list[Field], _: Store) -> Iterator[str]:
    return (f"{each.sql} AS {quote(each.name)}" for each in fields)


def _object(fields: list[Field], _: Store) -> Iterator[str]:
    """As Spark writes it: times are in UTC, and a member that is NULL is left out."""
    spellings = {types.TIMESTAMP: "strftime({}, '%Y-%m-%dT%H:%M:%S.%gZ')", types.BINARY: "to_base64({})"}
    spellings[types.FLOAT] = "CAST(CAST({} AS VARCHAR) AS DOUBLE)"
    keys = (string(json.dumps(each.name, ensure_ascii=False) + ":") for each in fields)
    values = (spellings.get(each.type, "{}").format(each.sql) for each in fields)
    members = (f"{key} || to_json({value})" for key, value in zip(keys, values, strict=True))
    yield f"'{{' || concat_ws(',', {', '.join(members)}) || '}}'"


_ITEMS = {"csv": _cells, "json": _object}


def _path(sink: Sink, place: Place, part: list[str | None], unique: str) -> Path:
    store, naming = place.store, sink.naming
    if naming.by_row and not part[0]:
        raise SqlpipeError(f"a row has no value in the column that names its {naming.by_row}", hint="Filter it out.")
    if naming.by_row == "file":
        return place.locate(part[0] or "")
    number = int(part[0] or 0) if part and not (naming.by_row or naming.keys) else 0
    keyed = (
        f"{key}={escaped(value, ' ') if value else _NO_VALUE}" for key, value in zip(naming.keys, part, strict=False)
    )
    folders = [part[0] or ""] if naming.by_row else keyed
    return place.locate(store.folder, *folders, name_of(sink, store, number, unique))


def name_of(sink: Sink, store: Store, number: int, unique: str) -> str:
    naming = sink.naming
    own = f"part-{number:05}-{unique}-c000.{store.format}{store.packing}"
    name = naming.names[number] if naming.names else naming.pattern.replace("[n]", str(number + 1)) or own
    if naming.count > 1 and naming.pattern and "[n]" not in naming.pattern:
        return f"{Path(name).stem}{number + 1:05}{Path(name).suffix}"
    return name
