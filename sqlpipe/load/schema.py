"""Fits staged rows to a destination that already has columns."""

from dataclasses import replace

from sqlpipe.load.destination import Reshape, Stage
from sqlpipe.spec.errors import SqlError, SqlpipeError, unknown
from sqlpipe.spec.tables import Column, Columns, find_column
from sqlpipe.spec.writes import SchemaChange
from sqlpipe.sql import types

_HINT = "Change the source or the destination to agree, or rebuild with --full-refresh."


def fit(
    stage: Stage, existing: Columns, policy: SchemaChange, label: str, *, replacing: bool = False, own: Columns = ()
) -> tuple[Reshape, Stage]:
    """How the destination must change, and the stage in its names and types. `own` are sqlpipe's own columns."""
    pairs = [(column, find_column(existing, column.name)) for column in stage.columns]
    matched = {there.name for _, there in pairs if there} | {column.name for column in own}
    new = tuple(column for column, there in pairs if there is None)
    gone = tuple(column for column in existing if column.name not in matched and not column.has_default)
    if gone and policy in ("grow", "ignore", "fail"):
        hint = f"{_HINT} To keep its rows, supply a NULL: in a copy, with add: {{{gone[0].sql}: null}}."
        raise SqlpipeError(f"{label} has the column '{gone[0].name}', and the source does not", hint=hint)
    if new and policy == "convert":
        raise unknown(f"column of {label}:", new[0].name, (column.name for column in existing))
    if new and policy == "fail":
        raise SqlpipeError(f"the source has the new column '{new[0].name}', and on_schema_change is 'fail'", hint=_HINT)
    fields: dict[Column, str] = {}
    retyped = []
    for column, there in pairs:
        if there is None and policy == "ignore":
            continue
        final = column if there is None else _common(stage, column, there, policy, label, replacing)
        if there and final != there:
            retyped.append(final)
        is_same = (final.type, final.native) == (column.type, column.native)
        fields[final] = f"{column.sql if is_same else _converted(stage, column, final)} AS {final.sql}"
    added = (
        *(new if policy != "ignore" else ()),
        *(column for column in own if not find_column(existing, column.name)),
    )
    reshape = Reshape(added, tuple(retyped), gone if policy == "sync_all_columns" else ())
    relation = f"(SELECT {', '.join(fields.values())} FROM {stage.relation} AS s)"
    return reshape, replace(stage, relation=relation, known_columns=tuple(fields))


def _converted(stage: Stage, column: Column, final: Column) -> str:
    """A field that was always null or empty was taken for text. DuckDB's own text for a struct is not JSON."""
    is_nested = stage.session.dialect == "duckdb" and types.is_nested(column.type)
    is_json = stage.inferred and is_nested and final.type in ("VARCHAR", "VARCHAR[]")
    return stage.session.cast(f"to_json({column.sql})" if is_json else column.sql, final)


def out_of_order(existing: Columns, wanted: Columns) -> Columns:
    """The columns to move to the end of a table, so that its order is the one wanted."""
    names, remaining = [column.name for column in wanted], iter(column.name for column in existing)
    return wanted[next((index for index, name in enumerate(names) if name not in remaining), len(names)) :]


def _common(stage: Stage, column: Column, there: Column, policy: SchemaChange, label: str, replacing: bool) -> Column:
    """The destination's column, with the type it needs to take the staged values."""
    if policy == "convert" or (column.type, column.native) == (there.type, there.native):
        return there
    if policy == "sync_all_columns" and replacing:
        return replace(column, name=there.name)
    wide = stage.session.widest(there, column)
    # Other systems have no varchar(50), so their text is no reason to widen one.
    is_vague = stage.inferred or column.type == there.type == "VARCHAR"
    # Where a change to a table cannot be rolled back, it waits for a value that needs it.
    is_vague |= not stage.session.has_atomic_ddl and types.family(column.type) == types.family(there.type)
    if wide == there or (is_vague and _survives(stage, column, there)):
        return there
    if wide and policy != "fail":
        return wide
    if policy == "sync_all_columns":
        return replace(column, name=there.name)
    # Text may be the only way that a source can spell a uuid, an enum or JSON.
    is_kin = types.family(there.type) in (types.family(column.type), "other")
    # These are dbt's settings, and its INSERT casts. Here every value must come through unchanged.
    is_kin |= policy in ("ignore", "append_new_columns")
    if policy != "fail" and (_survives(stage, column, there) if is_kin else _is_all_null(stage, column)):
        return there
    was, now = there.native or there.type, column.native or column.type
    raise SqlpipeError(f"column '{column.name}' is {was} in {label} and {now} in the source", hint=_HINT)


def _survives(stage: Stage, column: Column, there: Column) -> bool:
    session = stage.session
    is_kept = session.same(session.cast(session.cast(column.sql, there), column), column.sql, column)
    try:
        return not session.fetch(f"SELECT 1 FROM {stage.relation} AS s WHERE NOT ({is_kept}) LIMIT 1")
    except SqlError:
        return False


def _is_all_null(stage: Stage, column: Column) -> bool:
    return not stage.session.fetch(f"SELECT 1 FROM {stage.relation} AS s WHERE {column.sql} IS NOT NULL LIMIT 1")
