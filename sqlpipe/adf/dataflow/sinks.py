"""A sink as the script has it: its columns, and how they are to be written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sqlpipe.adf.dataflow import locations, mappings, types
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import cast, compile_value
from sqlpipe.adf.dataflow.scope import ERRORS, Cache, Field, Scope, Value
from sqlpipe.adf.dataflow.streams import Stream, named
from sqlpipe.adf.dataflow.tree import Literal, Mistake, Node, NotBuilt
from sqlpipe.spec.errors import nearest
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    from sqlpipe.adf.dataflow.flow import Flow

PART = "_sqlpipe_part"
"""A hidden column: which file or folder a row goes to."""
REJECTED = "/rejected"
"""After a sink's name: that of the dataset which takes its rows that failed an assertion."""
_ONE_PART: tuple[Node, ...] = (Literal("hash", types.STRING), Literal(1, types.INTEGER))
_CHANGES = {"insertable": "insert", "updateable": "update", "upsertable": "upsert", "deletable": "delete"}


@dataclass(frozen=True)
class Naming:
    """How rows are shared among files, and what those are called."""

    names: Sequence[str] = ()
    pattern: str = ""
    count: int = 1
    by_row: str = ""
    """"file" or "folder", if PART is a path."""
    keys: tuple[str, ...] = ()
    """Columns whose values name the folders."""


@dataclass(frozen=True)
class Sink:
    name: str
    stream: Stream
    settings: dict[str, Any]
    """Keys of its dataset."""
    naming: Naming = Naming()
    is_cache: bool = False
    is_output: bool = False
    changes: tuple[str, ...] = ("insert",)
    keys: tuple[Field, ...] = ()
    writes_keys: bool = True
    truncates: bool = False
    recreates: bool = False
    may_add_columns: bool = True
    merges_schema: bool = False
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    title: str = ""
    """Lines above a delimited file's header."""
    would_skip_errors: bool = False
    rejected: "Sink | None" = None
    """Takes the rows that failed an assertion."""


def sink(step: Building) -> Sink:
    step.option("saveOrder")
    would_skip_errors = step.choice("errorHandlingOption", "stopOnFirstError", "allErrors") == "allErrors"
    # A table takes all of its rows or none, so none is ever rejected.
    for idle in ["outputRejectedData", "transactionCommit", "reportSuccessOnError"]:
        step.option(idle)
    _folder(step, "rejectedData")
    # Of a document store's own layout.
    step.option("partitionKey")
    is_cache, drifts = step.option("store", "") == "cache", step.option("allowSchemaDrift", True)
    base, failed = _asserted(step)
    base, naming = _shared_out(step, base)
    fields = _spelled(step, _declared_only(step, mappings.mapped(step, step.scope(base)), drifts=drifts))
    stream = step.selecting(base, fields, is_open=base.is_open or base.may_drift or step.is_undecided)
    names = [each.name.lower() for each in fields]
    if not is_cache and (repeated := next((name for name in names if names.count(name) > 1), None)):
        raise Mistake(f"more than one column is called '{repeated}'", "Rename or drop one in a select.")
    changes = [change for name, change in _CHANGES.items() if step.option(name, name == "insertable")]
    changes += ["upsert"] * step.option("merge", False)
    was_decided = not step.is_undecided
    wanted = step.option("keys", [])
    if {*changes} - {"insert"} and not wanted and not (was_decided and step.is_undecided) and not stream.is_open:
        raise Mistake(f"a sink that can {changes[-1]} needs keys", "Add keys: ['column'].")
    is_overwrite = step.choice("saveMode", "append", "overwrite") == "overwrite"
    lines = [*[""] * step.option("emptyLinesAsHeader", 0), *step.option("header", [])]
    made = Sink(
        step.name,
        stream,
        locations.settings(step, quote_all="quoteAll"),
        naming,
        is_cache=is_cache,
        is_output=step.option("output", False),
        changes=tuple(changes),
        keys=tuple(filter(None, (_column(step.scope(stream), str(name), "key") for name in wanted))),
        writes_keys=not step.option("skipKeyWrites", False),
        truncates=any([step.option("truncate", False), step.option("overwrite", False), is_overwrite]),
        recreates=step.option("recreate", False),
        may_add_columns=drifts,
        merges_schema=step.option("mergeSchema", False),
        before=step.option("preSQLs", []),
        after=step.option("postSQLs", []),
        title="".join(f"{line}\n" for line in lines),
        would_skip_errors=would_skip_errors,
    )
    place = _folder(step, "assertFailure") | {"format": "csv"}
    return replace(made, rejected=Sink(step.name + REJECTED, failed, place)) if failed else made


def _folder(step: Building, role: str) -> dict[str, Any]:
    keys = {"container": "container", "fileSystem": "container", "folderPath": "folder"}
    return {key: value for name, key in keys.items() if (value := step.option(f"{role}_{name}"))}


def _asserted(step: Building) -> tuple[Stream, Stream | None]:
    """The rows to write; and if they are wanted apart, those that failed an assertion, with the reasons."""
    base, drops, shows = step.input, *(step.option(f"{verb}AssertFailedRows", False) for verb in ("ignore", "output"))
    if not (errors := base.hidden.get(ERRORS)):
        return base, None
    failed = None
    if shows:
        reasons = f"array_to_string(list_transform({errors}, lambda e: concat_ws(': ', e.id, e.message)), '; ')"
        failed = step.where(step.flow.keep(base), f"len({errors}) > 0")
        failed = step.adding(failed, [step.field("assertErrors", Value(reasons, types.STRING))])
    return step.where(base, f"len({errors}) = 0", base.name) if drops else base, failed


def _spelled(step: Building, fields: list[Field]) -> list[Field]:
    """Those of a type that the sink has a format for become text."""
    patterns = {kind: step.option(f"{kind}Format", "") for kind in ("date", "timestamp")}
    truths = [string(str(word)) for word in step.option("booleanFormat", [])]

    def spelled(value: Value) -> Value:
        if value.type == types.BOOLEAN and len(truths) == 2:
            return Value(f"CASE {value.sql} WHEN TRUE THEN {truths[0]} WHEN FALSE THEN {truths[1]} END", types.STRING)
        pattern = patterns.get(value.type.name)
        return cast(value, replace(types.STRING, format=(pattern,))) if pattern else value

    return [each._replace(**spelled(each.value)._asdict()) for each in fields]


def _column(scope: Scope, name: str, role: str) -> Field | None:
    if not (found := scope.find(name)) and not scope.is_open:
        raise Mistake(f"unknown {role} column '{name}'", nearest(name, (each.name for each in scope.fields)))
    return found


def _declared_only(step: Building, fields: list[Field], *, drifts: bool) -> list[Field]:
    declared, names = step.declared("input"), {each.name.lower() for each in fields}
    is_known = not (step.input.may_drift or step.input.is_open or step.is_undecided)
    missing = [name for name in declared if name.lower() not in names]
    if step.option("validateSchema", False) and is_known and missing:
        raise Mistake(f"the rows have no column '{missing[0]}'", "'validateSchema' asks for this check.")
    return (
        fields if drifts or not declared else [each for each in fields if each.name.lower() in map(str.lower, declared)]
    )


def _shared_out(step: Building, base: Stream) -> tuple[Stream, Naming]:
    """The input, with PART if its rows go to more than one file."""
    scope = step.scope(base)
    naming = Naming(step.option("partitionFileNames", []), step.option("filePattern", ""))
    how, many, *by = [*step.partitioning, *_ONE_PART[len(step.partitioning) :]]
    kind, count = step.value_of(how, "hash"), len(naming.names) or step.value_of(many, 1)
    values = [compile_value(each, scope) for each in by]
    for option, by_row in (("rowUrlColumn", "file"), ("rowFolderUrlColumn", "folder")):
        if (name := step.option(option, "")) and (column := _column(scope, name, "path")):
            base = step.hiding(base, {PART: cast(column.value, types.STRING).sql}, name=base.name)
            others = tuple(each for each in base.fields if each != column)
            return replace(base, fields=others), replace(naming, by_row=by_row)
    if kind == "key":
        keys = [each.name for each in base.fields for value in values if each.sql == value.sql]
        if len(keys) < len([each for each in values if each.type not in (types.ANY, types.NULL)]):
            raise NotBuilt("partitioning by anything but columns", "Compute the key in a derive.")
        return base, replace(naming, keys=tuple(keys))
    if not isinstance(count, int) or count <= 1:
        return base, naming
    is_hashed = kind == "hash" and values
    number = f"hash({', '.join(each.sql for each in values)})" if is_hashed else "(row_number() OVER () - 1)"
    if kind == "dynamicRange" and values:
        number = f"(ntile({count}) OVER (ORDER BY {', '.join(each.sql for each in values)}) - 1)"
    elif kind == "fixedRange" and values:
        number = f"CASE {' '.join(f'WHEN {each.sql} THEN {at}' for at, each in enumerate(values))} ELSE {count - 1} END"
    return step.hiding(base, {PART: f"{number} % {count}"}, name=base.name), replace(naming, count=count)


def cached(sink: Sink, flow: "Flow") -> Cache:
    """Its columns get names that no stream's have, so that a lookup's subquery cannot mistake one."""
    if not sink.is_cache:
        raise Mistake(f"'{sink.name}' is not a cache sink", "Give it store: 'cache'.")
    stream = flow.keep(sink.stream)
    fields, items = named(stream.fields, f"{sink.name}#")
    keys = tuple(fields[stream.fields.index(each)] for each in sink.keys)
    return Cache(f"({flow.query(stream, stream.select(', '.join(items)))})", fields, keys, stream.is_open)
