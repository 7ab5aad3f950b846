"""dbt-duckdb's `external_location`: a source that is files, or any SQL that a FROM clause takes."""

from collections.abc import Callable, Mapping
from string import Template
from typing import Any

from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError, unknown, unsupported
from sqlpipe.spec.expressions import SqlText, Value
from sqlpipe.spec.tables import Table
from sqlpipe.sql.values import string

_FORMATTERS: dict[str, Callable[[str, Any], str]] = {
    "newstyle": str.format_map,
    "oldstyle": str.__mod__,
    "template": lambda text, names: Template(text).substitute(names),
}


def location(name: str, table: Table, meta: Mapping[str, Any]) -> SqlText | None:
    """`meta` is the source's and the table's, with their config over it."""
    if "plugin" in meta:
        raise unsupported("a source's 'plugin'", hint="Declare it under 'datasets'.")
    if not meta.get("external_location"):
        return None
    if (formatter := meta.get("formatter", "newstyle")) not in _FORMATTERS:
        raise unknown("formatter", formatter, _FORMATTERS)
    names = {"name": name, "identifier": table.name, "schema": table.schema, "database": table.database, **meta}
    try:
        text = _FORMATTERS[formatter](str(meta["external_location"]), names)
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        hint = "It may name {name}, {identifier}, {schema} and keys of 'meta'. For other braces, set 'formatter'."
        raise SqlpipeError(f"'external_location' cannot be filled in: {error}", hint=hint) from None
    if "(" in text or text.startswith("'"):
        return SqlText(text)
    # DuckDB by itself reaches only local files.
    return SqlText(Value(Dataset.parse({"path": text})) if "://" in text else string(text))
