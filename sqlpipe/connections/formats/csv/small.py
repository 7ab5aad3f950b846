"""Types for small, plain files, whose cells are all in hand.

Checked casts take DuckDB far longer to plan than such a file takes to read. Any doubt leaves it to them.
"""

import re
from collections.abc import Mapping, Sequence

from sqlpipe.connections.formats.csv import plain
from sqlpipe.connections.formats.csv.source import Source
from sqlpipe.spec.text import ValueOptions
from sqlpipe.sql import inference
from sqlpipe.sql.inference import Conversion

MOST_ROWS = 2000


def conversions(
    sources: Sequence[Source], names: Sequence[str], declared: Mapping[str, str]
) -> dict[str, Conversion] | None:
    """Those under which DuckDB's own casts change no value, if they are what a survey would find."""
    first = sources[0]
    is_alike = all(each.head.is_whole and plain.is_candidate(each) and each.layout == first.layout for each in sources)
    if not is_alike or first.dataset.model_fields_set & ValueOptions.model_fields.keys():
        return None
    rows = [row for source in sources for row in source.head.rows]
    if len(rows) > MOST_ROWS or any(row.is_blank for row in rows):
        return None
    found = {}
    for index, name in enumerate(names):
        fields = {row.fields[index] for row in rows} - {""}
        if name in declared:
            kind = declared[name] if declared[name] == "VARCHAR" or _all_are(declared[name], fields) else None
        else:
            kind = _inferred(fields, {row.cells[index].strip() for row in rows} - {""})
        if kind is None:
            return None
        found[name] = Conversion(kind)
    return found


def _inferred(fields: set[str], values: set[str]) -> str | None:
    if values:
        scale = max(len(field.partition(".")[2]) for field in fields)
        number = f"DECIMAL(18,{min(scale, 18)})" if scale else "BIGINT"
        if kind := next((kind for kind in (number, "BOOLEAN", "DATE", "TIMESTAMP") if _all_are(kind, fields)), None):
            return kind
    return "VARCHAR" if not values or inference.is_text(values) else None


def _all_are(type_name: str, fields: set[str]) -> bool:
    pattern = plain.value_pattern(Conversion(type_name))
    return pattern is not None and all(map(re.compile(pattern, re.ASCII).fullmatch, fields))
