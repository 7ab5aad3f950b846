"""The types of plain first rows, which `plain` then proves for the rest.

A survey takes DuckDB far longer to plan than these rows take to look at. Any doubt leaves it to one.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, islice

from sqlpipe.connections.formats import plain_values
from sqlpipe.connections.formats.csv.records import Record
from sqlpipe.connections.formats.csv.source import Source
from sqlpipe.spec.text import ValueOptions
from sqlpipe.sql import inference, types
from sqlpipe.sql.inference import Conversion

_MOST_ROWS = 2048
_MOST_CHARACTERS = 2**20
_WORDS = ("BOOLEAN", "DATE", "TIMESTAMP", types.TIMESTAMPTZ)


def first_rows(sources: Sequence[Source]) -> list[Record]:
    """Without the empty lines that DuckDB passes over, as it does unless there is only one column."""
    rows, size, is_single = [], 0, len(sources[0].layout.names) == 1
    records = chain.from_iterable(source.records() for source in sources)
    for row in islice((row for row in records if is_single or row.text != row.ending), _MOST_ROWS):
        rows.append(row)
        if (size := size + len(row.text)) > _MOST_CHARACTERS:
            break
    return rows


def conversions(
    rows: Sequence[Record], names: Sequence[str], declared: Mapping[str, str], options: ValueOptions
) -> dict[str, Conversion] | None:
    """Those under which DuckDB's own casts change no value of these rows, if they are what a survey would find."""
    is_told = options.model_fields_set & ValueOptions.model_fields.keys()
    if is_told or any(row.is_blank or row.fault or len(row.cells) != len(names) for row in rows):
        return None
    found = {}
    for index, name in enumerate(names):
        fields = {row.fields[index] for row in rows} - {""}
        if name in declared:
            is_plain = declared[name] == "VARCHAR" or _all_are(declared[name], fields)
            conversion = Conversion(declared[name]) if is_plain else None
        elif not (conversion := _typed(fields)):
            values = {row.cells[index].strip() for row in rows} - {""}
            conversion = Conversion(odd=min(values, default=None)) if not values or inference.is_text(values) else None
        if conversion is None:
            return None
        found[name] = conversion
    return found


def _typed(fields: set[str]) -> Conversion | None:
    scale = max((len(field.partition(".")[2]) for field in fields), default=0)
    kinds = (f"DECIMAL(18,{min(scale, 18)})" if scale else "BIGINT", *_WORDS) if fields else ()
    return next((Conversion(kind) for kind in kinds if _all_are(kind, fields)), None)


def _all_are(type_name: str, fields: set[str]) -> bool:
    pattern = plain_values.pattern(type_name)
    return pattern is not None and all(map(re.compile(pattern, re.ASCII).fullmatch, fields))
