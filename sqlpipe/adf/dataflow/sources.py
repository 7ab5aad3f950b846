"""A source: its stored columns, fitted to those that the script declares."""

import re
from dataclasses import dataclass, field
from typing import Any

from sqlpipe.adf.dataflow import drift, locations, types
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import cast
from sqlpipe.adf.dataflow.expressions.terms import from_json
from sqlpipe.adf.dataflow.ground import Rows
from sqlpipe.adf.dataflow.scope import Field, Value
from sqlpipe.adf.dataflow.streams import Stream, named
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt, Step
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.adf.dataflow.walking import calls_in, path_of
from sqlpipe.spec.tables import Column

_STORE_KEYS = {
    "query": "query",
    "procedure": "procedureName",
    "arguments": "inputs",
    "modified_after": "modifiedAfter",
    "modified_before": "modifiedBefore",
    "partition_root": "partitionRootPath",
}


@dataclass(frozen=True)
class Source:
    name: str
    declared: dict[str, Type]
    settings: dict[str, Any]
    """Keys of its dataset."""
    wildcards: list[str] = field(default_factory=list)
    is_file_list: bool = False
    may_have_no_files: bool = False
    file_column: str = ""
    move: list[str] = field(default_factory=list)
    """From this folder to that, once the flow has succeeded."""
    purges: bool = False
    is_power_query: bool = False


def source(step: Building) -> Stream:
    # A file shows its own form, and its namespaces are read as it spells them.
    for idle in ("store", "documentForm", "singleDocument", "resultSet", "namespaces"):
        step.option(idle)
    step.choice("validationMode", "none")
    given = Source(
        step.name,
        step.declared(),
        locations.settings(step, **_STORE_KEYS) | locations.request(step),
        step.option("wildcardPaths", []),
        step.option("fileList", False),
        step.option("ignoreNoFilesFound", False),
        step.option("rowUrlColumn", ""),
        step.option("moveFiles", []),
        step.option("purgeFiles", False),
        bool(step.flow.program.builders),
    )
    if len(given.move) not in (0, 2):
        raise Mistake("'moveFiles' takes two folders", "Write moveFiles: ['from', 'to'].")
    if {"body", "headers"} <= given.declared.keys() and _reads_headers(step.flow.program.steps):
        raise NotBuilt("reading the headers of an API's answer")
    declared = given.declared | ({given.file_column: types.STRING} if given.file_column else {})
    drifts = step.option("allowSchemaDrift", False) or not given.declared
    is_strict, limit = step.option("validateSchema", False), step.option("limit", kind=int)
    guesses = drift.Guesses.of(step)
    step.finish()
    if (rows := step.flow.ground.read(given)) is None:
        return _unread(step, declared, may_drift=drifts, is_open=not given.declared)
    stored = _by_name(rows, given, step.flow.program.origin.text)
    if missing := [name for name in declared if name.lower() not in stored and is_strict and stored]:
        hint = f"It has: {', '.join(each.name for each in stored.values())}. 'validateSchema' asks for this check."
        raise Mistake(f"the source has no column '{missing[0]}'", hint)
    absent = Field("", types.NULL, "NULL")
    fields = []
    for name, kind in declared.items():
        value = guesses.read(cell := stored.pop(name.lower(), absent).value, kind)
        if rows.is_sheet and kind in (types.DATE, types.TIMESTAMP):
            value = Value(f"coalesce({cast(cell, Type(kind.name)).sql}, {value.sql})", value.type)
        fields.append(step.field(name, value))
    drifted = guesses.typed(list(stored.values()), rows.relation, step.flow.ground) if drifts else []
    fields[len(given.declared) : len(given.declared)] = [each._replace(origin=step.name) for each in drifted]
    columns, items = named(fields)
    sql = f"SELECT {', '.join(items) or 'NULL'} FROM {rows.relation}" + ("" if limit is None else f" LIMIT {limit}")
    stream = Stream(step.name, step.flow.alias(step.name), sql, columns, is_open=not columns)
    return step.flow.keep(stream) if step.flow.ground.counts_sources else stream


def _reads_headers(steps: list[Step]) -> bool:
    calls = (each for step in steps for each in calls_in(step.arguments) if each.arguments)
    return any(each.name in ("[", ".", "at") and path_of(each.arguments[0]) == ("headers",) for each in calls)


def _by_name(rows: Rows, source: Source, script: str) -> dict[str, Field]:
    names, given = [each.name for each in rows.columns], list(source.declared)
    if rows.is_nameless:
        # ADF has two ways to name such columns, and only the script shows which it met.
        pattern = "_col{0}_" if re.search(r"_col\d+_", script) else "Column_{1}"
        count = len(names) - bool(source.file_column)
        names[:count] = [given[at] if at < len(given) else pattern.format(at, at + 1) for at in range(count)]
    lowered, wanted = {name.lower() for name in names}, {name.lower() for name in given}
    unmet = {name.strip().lower(): name for name in given if name.lower() not in lowered}
    for at, name in enumerate(names):
        if name.lower() not in wanted:
            # The editor makes up names of its own for a header that is empty or repeated.
            is_made_up = at < len(given) and re.fullmatch(
                rf"(_c|Prop_|{re.escape(given[at].rstrip('0123456789_'))}){at}", name
            )
            names[at] = unmet.pop((given[at] if is_made_up else name).strip().lower(), name)
    return {name.lower(): _field(name, each) for name, each in zip(names, rows.columns, strict=True)}


def _field(name: str, column: Column) -> Field:
    kind = types.of_hub(column.type)
    if re.search(r"\bJSON\b", column.type):
        # Values of more than one kind. A cast would leave text in its quotes.
        return Field(name, kind, from_json(f"to_json({column.sql})", kind).sql)
    return Field(name, kind, column.sql if kind.sql == column.type else f"CAST({column.sql} AS {kind.sql})")


def declared_input(step: Building) -> Stream:
    declared = step.declared()
    return _unread(step, declared, may_drift=step.option("allowSchemaDrift", False), is_open=not declared)


def _unread(step: Building, declared: dict[str, Type], *, may_drift: bool, is_open: bool) -> Stream:
    fields, _ = named([step.field(name, Value("NULL", kind)) for name, kind in declared.items()])
    return Stream(step.name, step.flow.alias(step.name), "", fields, may_drift=may_drift, is_open=is_open)
