"""Parquet files that each hold one value of some columns, which are then kept outside the file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote as url_quote
from urllib.parse import unquote

from sqlpipe.connections.formats import file_list
from sqlpipe.connections.session import Query, Session
from sqlpipe.connections.stores import copies
from sqlpipe.spec.tables import quote
from sqlpipe.sql.casts import exact_cast
from sqlpipe.sql.values import literal

Values = Mapping[str, str | None]
NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


def values_in(folder: Path) -> Values:
    """Those that a relative path such as `year=2024/city=K%C3%B6ln` gives."""
    pairs = (part.split("=", 1) for part in folder.parts if "=" in part)
    return {unquote(key): None if value == NULL_FOLDER else unquote(value) for key, value in pairs}


def folder_of_nulls(keys: Sequence[str]) -> Path:
    return Path(*(f"{url_quote(key, safe='')}={NULL_FOLDER}" for key in keys))


def read(session: Session, files: Mapping[Path, Values], types: Mapping[str, str]) -> Query:
    """The rows in exactly these columns. One that neither a file nor its values have is NULL."""
    files = dict(zip(copies.local(session, files, lazily=True), files.values(), strict=True))
    keys = list(dict.fromkeys(key for values in files.values() for key in values))
    source, found = "(SELECT 1 WHERE FALSE)", []
    if files:
        options = "union_by_name = true, hive_partitioning = false, filename = '_sqlpipe_file'"
        source = f"read_parquet({file_list(list(files))}, {options}) AS f"
        found = list(session.describe(f"SELECT * FROM {source}"))
    inside = {column.name.lower(): column for column in found}
    outside = {key.lower(): f"p._sqlpipe_key{index}" for index, key in enumerate(keys, 1)}
    if keys:
        lists = [[str(file) for file in files], *([values.get(key) for values in files.values()] for key in keys)]
        fields = (f"unnest({literal(each)}::VARCHAR[]) AS _sqlpipe_key{index}" for index, each in enumerate(lists))
        source += f" JOIN (SELECT {', '.join(fields)}) AS p ON _sqlpipe_key0 = _sqlpipe_file"

    def value(name: str, kind: str) -> str:
        if name in inside and name not in outside:
            return exact_cast(inside[name], kind)
        return f"CAST({outside.get(name, 'NULL')} AS {kind})"

    columns = (f"{value(name.lower(), kind)} AS {quote(name)}" for name, kind in types.items())
    return Query(session, f"SELECT {', '.join(columns)} FROM {source}")
