"""A Copy's column mappings: from ADF's translator to a list of pairs, and from that to a SELECT."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from sqlpipe.adf.translate.properties import Properties, without
from sqlpipe.connections.session import Query
from sqlpipe.spec.base import Spec, Text
from sqlpipe.spec.errors import SqlpipeError, Unsupported, unknown
from sqlpipe.spec.tables import Columns, find_column, quote
from sqlpipe.sql.json import path_steps
from sqlpipe.sql.statements import subquery
from sqlpipe.sql.types import is_nested
from sqlpipe.sql.values import string


class Pair(Spec):
    """One column. A source is a name, a position from 1, or a JSON path; so is a sink."""

    source: Text | None = Field(default=None, alias="from")
    """The source column's name."""
    position: int | None = None
    """The source column's position, from 1."""
    path: Text | None = None
    """The source's JSON path."""
    to: Text | None = None
    """The sink column's name."""
    to_position: int | None = None
    """The sink column's position, from 1."""
    to_path: Text | None = None
    """The sink's JSON path."""
    type: Text | None = None
    """The type to convert to."""
    precision: int | None = None
    """Of a decimal."""
    scale: int | None = None
    """Of a decimal."""
    format: Text | None = None
    """The .NET format that the source's text is in."""
    to_format: Text | None = None
    """The .NET format to write."""
    culture: Text | None = None
    """How text spells numbers and dates."""


class Mapped(Spec):
    """The keys of a `copy` that a translator becomes."""

    columns: tuple[Pair, ...] = ()
    """Mappings by name, position or JSON path."""
    unroll: Text | None = None
    """The JSON path of an array whose items become rows."""
    date_format: Text | None = None
    """The .NET format of times in text."""
    culture: Text | None = None
    """How text spells numbers and dates."""
    exact: bool = False
    """A value that would lose digits is an error, not rounded."""
    booleans_as_numbers: bool = False
    """Treat true and false as 1 and 0."""


def columns_of(translator: Any) -> dict[str, Any]:
    with suppress(ValueError):
        translator = json.loads(translator) if isinstance(translator, str) else translator
    given = Properties(translator, "the translator")
    older, older_paths = given.take("columnMappings"), given.take("schemaMapping")
    if isinstance(older, str):
        older = dict(re.findall(r"\s*([^,:]+?)\s*:\s*([^,]+?)\s*(?:,|$)", older))
    pairs = [_pair(each) for each in given.take("mappings") or ()]
    pairs += [{"from": source, "to": sink} for source, sink in (older or {}).items()]
    pairs += [{"path": source, "to": sink} for source, sink in (older_paths or {}).items()]
    conversion = given.inner("typeConversionSettings")
    tree = {
        "columns": pairs,
        "unroll": given.take("collectionReference"),
        "exact": conversion.take("allowDataTruncation") is False,
    }
    tree |= conversion.renamed(
        date_format="dateTimeFormat dateFormat", culture="culture", booleans_as_numbers="treatBooleanAsNumber"
    )
    given.take("typeConversion", "mapComplexValuesToString")
    flattening = given.inner("columnFlattenSettings")
    flattening.take("flattenColumnDelimiter")
    given.finish()
    return without(tree, exact=False, booleans_as_numbers=False)


def _pair(mapping: Any) -> dict[str, Any]:
    if not isinstance(mapping, dict):
        raise Unsupported("a mapping is not a JSON object")
    source, sink = (Properties(mapping.get(side), f"a mapping's {side}") for side in ("source", "sink"))
    kind, sizes = (
        sink.type or source.type,
        (sink if sink.type else source).renamed(precision="precision", scale="scale"),
    )
    # Text is the default, unless the source is said to be something else.
    kind = "" if kind.lower() == "string" and source.type.lower() in ("", "string") else kind
    pair = {"from": source.take("name"), **source.renamed(position="ordinal", path="path")}
    pair |= sink.renamed(to="name", to_position="ordinal", to_path="path", to_format="format")
    return without(
        pair
        | {"type": kind}
        | (sizes if kind.lower() == "decimal" else {})
        | source.renamed(format="format", culture="culture")
    )


def _pointer(path: str) -> str:
    return string("".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path_steps(path)))


@dataclass(frozen=True)
class Selection:
    query: Query
    pairs: dict[str, Pair]
    """By output column."""


def select(query: Query, mapped: Mapped, sink: Columns | None) -> Selection:
    """The mapped columns, under their sinks' names."""
    if not mapped.columns:
        return Selection(query, {})
    columns, fields, pairs = query.columns(), [], {}
    has_paths = any(pair.path for pair in mapped.columns)
    if has_paths and query.session.dialect != "duckdb":
        raise SqlpipeError("a mapping by path needs a JSON source")
    in_order = sorted(mapped.columns, key=lambda pair: pair.to_position or 0)
    for number, pair in enumerate(in_order, 1):
        if pair.to_position and sink and pair.to_position <= len(sink):
            name = sink[pair.to_position - 1].name
        else:
            name = pair.to or ".".join(map(str, path_steps(pair.to_path or ""))) or f"Prop_{number - 1}"
        fields.append(f"{_value(pair, columns, is_unrolled=bool(mapped.unroll))} AS {quote(name)}")
        pairs[name] = pair
    if len({name.lower() for name in pairs}) < len(in_order):
        raise SqlpipeError("two mappings have the same sink column")
    if has_paths:
        rows = f"SELECT q.*, to_json(q) AS _document FROM {subquery(query.sql)}"
        if mapped.unroll:
            # In XML, an element that does not repeat is no array.
            found = f"(_document -> {_pointer(mapped.unroll)})"
            items = f"CASE json_type({found}) WHEN 'ARRAY' THEN {found}::JSON[] WHEN 'NULL' THEN [] ELSE [{found}] END"
            rows = f"SELECT *, unnest({items}) AS _element FROM ({rows}) WHERE {found} IS NOT NULL"
        query = Query(query.session, rows, query.inferred)
    return Selection(query.select(", ".join(fields)), pairs)


def _value(pair: Pair, columns: Columns, *, is_unrolled: bool) -> str:
    if pair.path and "[*]" in pair.path:
        if not is_unrolled:
            raise SqlpipeError(f"the path {pair.path} needs its array as the collectionReference")
        return f"json_extract_string(_element, {_pointer(pair.path.partition('[*]')[2])})"
    if pair.path:
        is_rooted = pair.path.startswith("$") or not is_unrolled
        first, *rest = path_steps(pair.path) or [""]
        column = find_column(columns, str(first)) if is_rooted and not rest else None
        if column and not is_nested(column.type):
            return column.sql
        return f"json_extract_string({'_document' if is_rooted else '_element'}, {_pointer(pair.path)})"
    if pair.position and not (pair.source and find_column(columns, pair.source)):
        if pair.position > len(columns):
            raise SqlpipeError(f"a mapping reads column {pair.position}, and the source has {len(columns)}")
        return columns[pair.position - 1].sql
    if (column := find_column(columns, pair.source or "")) is None:
        raise unknown("mapped column", pair.source, (each.name for each in columns))
    return column.sql


def nested(query: Query, pairs: dict[str, Pair]) -> Query:
    """For a JSON sink: columns with paths become objects."""
    tree: dict[str, Any] = {}
    for name, pair in pairs.items():
        *parents, last = map(str, path_steps(pair.to_path)) if pair.to_path else [name]
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[last] = quote(name)

    def sql(value: Any) -> str:
        return (
            value
            if isinstance(value, str)
            else "{" + ", ".join(f"{string(key)}: {sql(item)}" for key, item in value.items()) + "}"
        )

    return query.select(", ".join(f"{sql(value)} AS {quote(name)}" for name, value in tree.items())) if tree else query
