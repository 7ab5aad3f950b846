"""A dataset's files, read by the cluster itself. sqlpipe only lists them, and looks at the first lines of text."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpipe.connections.files import Matches
from sqlpipe.connections.formats import Format, partitioned
from sqlpipe.connections.formats.csv import Csv
from sqlpipe.connections.formats.parquet import Parquet
from sqlpipe.connections.session import Query
from sqlpipe.connections.spark import casts, text
from sqlpipe.connections.spark.places import OutOfReach, pattern_of, url_of
from sqlpipe.connections.spark.regular import Load
from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.spec.tables import Column, find_column, quote
from sqlpipe.sql import inference, types
from sqlpipe.sql.statements import names
from sqlpipe.sql.values import literal

if TYPE_CHECKING:
    from sqlpipe.connections.reader import Reader

_WORTH_A_NOTICE = 2**20


def read(reader: "Reader", session: SparkSession, kind: Format, matches: Matches, root: Path) -> Query | None:
    """None if sqlpipe has to read them, and send the rows."""
    key = (repr(kind.dataset), *map(str, matches.files))
    if key not in session.files_read:
        try:
            session.files_read[key] = _read(reader, session, kind, matches, root)
        except OutOfReach as reason:
            session.files_read[key] = None
            if sum(file.stat().st_size for file in matches.files) > _WORTH_A_NOTICE:
                reader.control.notice(f"the rows of {kind.dataset.label} pass through sqlpipe, since {reason}")
    return session.files_read[key]


def _read(reader: "Reader", session: SparkSession, kind: Format, matches: Matches, root: Path) -> Query:
    dataset, files = kind.dataset, matches.files
    if dataset.file_column or kind.rejects is not None:
        raise OutOfReach("it has 'file_column' or 'rejects'")
    base = (
        root.joinpath(*matches.base.parts[len(root.parts) :])
        if matches.base.is_relative_to(Path(*root.parts))
        else matches.base
    )
    if kind.is_table:
        if session.format.lower() != "delta":
            raise OutOfReach("the connection's 'format' is not delta")
        return Query(session, f"SELECT * FROM {load(session, 'delta', [url_of(base, session)], {})}")
    folders = [Path(*folder.parts[len(base.parts) :]) for folder in dict.fromkeys(file.parent for file in files)]
    values = list(map(partitioned.values_in, folders))
    if any(file.name[0] in "._" for file in files) or any(re.search("%[89A-Fa-f]", str(each)) for each in folders):
        raise OutOfReach("Spark would pass over or misread some of its names")
    options = {"basePath": url_of(base, session)} if any(values) else {"recursiveFileLookup": "true"}
    paths = [pattern_of(url_of(file, session)) for file in files]
    if isinstance(kind, Csv):
        query = text.read(session, reader.engine(), kind, files, loader(session, paths, options))
    elif isinstance(kind, Parquet) or kind.extension == ".orc":
        view = load(session, kind.extension[1:], paths, options | {"mergeSchema": "true"})
        query = Query(session, f"SELECT * FROM {view}")
    else:
        raise OutOfReach("Spark does not read that format as sqlpipe does")
    if not any(values):
        return query
    if not all(find_column(query.columns(), key) for key in set[str]().union(*values)):
        raise OutOfReach("the cluster does not see its partitions")
    return _with_partitions(reader, query, kind, values)


def load(session: SparkSession, format: str, paths: list[str], options: dict[str, str], schema: Any = None) -> str:
    """The name of a view of these files."""
    opened = session.line.spark.read.format(format).options(**options)
    return str(session.show((opened.schema(schema) if schema else opened).load(paths)))


def loader(session: SparkSession, paths: list[str], options: dict[str, str]) -> Load:
    return lambda format, more, schema: load(session, format, paths, options | more, schema)


def _with_partitions(reader: "Reader", query: Query, kind: Format, values: list[partitioned.Values]) -> Query:
    """Spark gives the folders' values as text. They take the types that they would have in DuckDB."""
    engine, columns, dataset = reader.engine(), query.columns(), kind.dataset
    keys = [each.name for each in columns if each.type == "VARCHAR" and any(each.name in found for found in values)]
    hub, fields = engine.hub_columns(dataset.columns), {each.name: each.sql for each in columns}
    declared = {name: column.type for name in keys if (column := find_column(hub, name))}
    nothing = None if kind.is_own else "NULL"
    for name in keys:
        texts = [found.get(name) for found in values if found.get(name) != nothing]
        rows = f"SELECT unnest({literal(texts)}::VARCHAR[]) AS {quote(name)}"
        found = inference.conversions(engine.fetch, rows, [name], dataset, declared=declared)[name]
        value = quote(name) if kind.is_own else f"nullif({quote(name)}, 'NULL')"
        # Folders are padded so that they sort, as in month=01.
        value = f"regexp_replace({value}, '^0+([0-9])', '$1')" if found.type in types.INTEGERS else value
        fields[name] = (
            f"{casts.exact_cast(Column(name, 'VARCHAR'), found.type, found.spelling, value)} AS {quote(name)}"
        )
    query = query.select(", ".join(fields.values()))
    places = {name.lower(): place for place, name in enumerate(dataset.columns if kind.is_own else ())}
    return query.select(names(sorted(columns, key=lambda each: places.get(each.name.lower(), len(places)))))
