"""A flow's files, read and written by Spark, as they are in ADF."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from pyspark.sql.connect import functions
from pyspark.sql.connect.observation import Observation

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import cast
from sqlpipe.adf.dataflow.flow import Flow
from sqlpipe.adf.dataflow.running import to_files
from sqlpipe.adf.dataflow.sinks import PART, Sink
from sqlpipe.adf.dataflow.sources import Source
from sqlpipe.adf.delimited import Marks, encoding_of
from sqlpipe.adf.files import Place
from sqlpipe.adf.scope import guid
from sqlpipe.adf.stores import Store
from sqlpipe.connections import moving
from sqlpipe.connections.formats.csv.records import Dialect
from sqlpipe.connections.formats.opening import is_utf8
from sqlpipe.connections.session import Query
from sqlpipe.connections.spark import files as cluster
from sqlpipe.connections.spark import regular
from sqlpipe.connections.spark.places import OutOfReach, parts_in, pattern_of, url_of
from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.connections.spark.text import head_of
from sqlpipe.spec.tables import Table, quote

if TYPE_CHECKING:
    from sqlpipe.adf.dataflow.running.cluster import Cluster


def rows(place: Place, files: list[Path], source: Source, session: SparkSession) -> Query | None:
    """None if sqlpipe has to read them, and send the rows."""
    try:
        return _rows(place, [file for file in files if file.stat().st_size], source, session)
    except OutOfReach as reason:
        session.control.notice(f"the rows of {source.name} pass through sqlpipe, since {reason}")
        return None


def _rows(place: Place, files: list[Path], source: Source, session: SparkSession) -> Query:
    store, paths = place.store, [pattern_of(url_of(file, session)) for file in files]
    if not files or source.file_column or source.is_power_query or any(file.name[0] in "._" for file in files):
        raise OutOfReach("Spark would not read its files as ADF does")
    options = {"recursiveFileLookup": "true"}
    if store.partitions:
        options = {
            "basePath": url_of(place.in_service(store.partition_root) if store.partition_root else place.base, session)
        }
    if store.format == "csv":
        options |= _reading(store, files[0], session, cluster.loader(session, paths, options))
    elif store.format in ("parquet", "orc"):
        options["mergeSchema"] = "true"
    else:
        raise OutOfReach(f"its format is {store.format}")
    return Query(session, f"SELECT * FROM {cluster.load(session, store.format, paths, options)}")


def _marks(store: Store) -> dict[str, str]:
    marks = Marks(store)
    if not (marks.has_lines and marks.quote and is_utf8(encoding_of(store))):
        raise OutOfReach("its encoding, quotes or line endings are unusual")
    texts = {"sep": marks.delimiter, "quote": marks.quote, "escape": marks.escape or marks.quote}
    return texts | {"header": str(store.header), "nullValue": store.null_value or ""}


def _reading(store: Store, first: Path, session: SparkSession, load: regular.Load) -> dict[str, str]:
    options, is_gzip = _marks(store), first.suffix == ".gz"
    head, _ = head_of(first, is_gzip=is_gzip)
    if store.skip or (store.packing and not is_gzip) or b"\0" in head[:4]:
        raise OutOfReach("it has lines to skip, or has to be unpacked or converted")
    # Spark knows one escape at a time, and fails if it meets the other.
    escape = options["escape"] if (options["escape"] + options["quote"]).encode() in head else options["quote"]
    dialect = Dialect(options["sep"], options["quote"], escape)
    top = next(dialect.records(head.decode("utf-8-sig", "replace").splitlines(), str(first)), None)
    if store.header and top and len({name.lower() for name in top.cells if name}) < len(top.cells):
        raise OutOfReach("its header is not one line of distinct names")
    regular.require(session, load, head, dialect, options["escape"] * (options["escape"] != escape))
    return options | {
        "escape": escape,
        "multiLine": "true",
        "enforceSchema": "false",
        "unescapedQuoteHandling": "RAISE_ERROR",
    }


def write(sink: Sink, store: Store, flow: Flow, engine: "Cluster") -> int | None:
    """None if sqlpipe has to write them. It then has the rows, under the stream's name."""
    try:
        return _write(sink, store, flow, engine)
    except OutOfReach as reason:
        engine.context.control.notice(f"the rows of {sink.name} pass through sqlpipe, since {reason}")
    alias = flow.keep(sink.stream).alias
    engine.session.receive(Table.parse(alias), engine.query(f"SELECT * FROM {alias}"))
    return None


def _write(sink: Sink, store: Store, flow: Flow, engine: "Cluster") -> int:
    session, naming, stream, place = engine.near, sink.naming, sink.stream, Place.of(store, engine.context)
    folder, unique = place.locate(store.folder), guid(engine.context.load_id, sink.name)
    url = url_of(drafts := folder / f"_sqlpipe_{unique}", session)
    if store.format not in ("csv", "json", "parquet", "orc") or store.packing not in ("", ".gz"):
        raise OutOfReach("Spark does not write that format")
    is_repeated = max(Counter(each.name.lower() for each in stream.fields).values(), default=2) > 1
    if PART in stream.hidden or sink.title or is_repeated or len(naming.names) > 1:
        raise OutOfReach("its files are shared out or headed in a way that Spark does not know")
    # Under a cluster's own limit, a named file would come in pieces that all took its name.
    options = {"maxRecordsPerFile": "0"} | ({"compression": "gzip"} if store.packing else {})
    if store.format == "csv":
        options |= _marks(store) | {
            "quoteAll": str(bool(sink.settings.get("quote_all"))),
            "lineSep": Marks(store).newline if store.newline else "\n",
        }
        options |= {"ignoreLeadingWhiteSpace": "false", "ignoreTrailingWhiteSpace": "false", "escapeQuotes": "true"}
    elif store.format == "json":
        options["timestampNTZFormat"] = "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'"
    values = (cast(each.value, types.STRING).sql if store.format == "csv" else each.sql for each in stream.fields)
    items = ", ".join(f"{value} AS {quote(each.name)}" for value, each in zip(values, stream.fields, strict=True))
    is_named, tally = bool(naming.names or naming.pattern), Observation()
    frame = session.frame(engine.query(flow.query(stream, stream.select(items))).sql)
    frame = frame.observe(tally, functions.expr("count(*) AS rows"))
    try:
        _clear(drafts)
        session.save(frame.coalesce(1) if is_named else frame, store.format, url, naming.keys, options)
        moves = {
            part: folder
            / part.parent.relative_to(drafts)
            / to_files.name_of(sink, store, 0 if is_named else at, unique)
            for at, part in enumerate(parts_in(drafts))
        }
        stale = set(moving.files_under(folder)) if sink.truncates else set()
        session.control.check()
        moving.move(moves)
        moving.remove(file for file in stale - {*moves.values()} if drafts not in file.parents)
    finally:
        _clear(drafts)
    return int(tally.get["rows"])


def _clear(folder: Path) -> None:
    if folder.is_dir():
        moving.remove(moving.files_under(folder))
        moving.remove_empty(folder, keep=folder.parent)
