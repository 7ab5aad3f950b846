"""What each way of writing does to the rows that are already there."""

from dataclasses import replace

from sqlpipe.load import keys, updates
from sqlpipe.load.destination import Change, Destination, Edit, Reshape, Stage
from sqlpipe.load.watermark import Window
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, Columns, pick_columns
from sqlpipe.spec.writes import Write
from sqlpipe.sql import types
from sqlpipe.sql.statements import all_of, any_of, names

DELETED_AT = Column("_deleted_at", types.TIMESTAMPTZ)


def merge(stage: Stage, reshape: Reshape, write: Write, all_keys: Stage | None) -> Change:
    """Rows replace those of the same key, unless nothing differs or `latest_by` says that they are older."""
    session, key = stage.session, pick_columns(stage.columns, write.unique_key, "unique_key")
    match = keys.matching(stage, key, nulls_match=write.null_keys_match)
    edits = []
    if stage.rows and (rest := [column for column in stage.columns if column not in key]):
        differs = any_of(session.differs(f"t.{column.sql}", f"s.{column.sql}", column) for column in rest)
        is_current = _not_older(stage, pick_columns(stage.columns, write.latest_by, "latest_by"))
        values = {column: f"s.{column.sql}" for column in rest}
        edits.append(updates.update(stage, all_of([match, differs, is_current]), values))
    deletions = _deletions(all_keys, key, write) if all_keys else []
    return Change(stage, reshape, [*edits, *deletions], match, key, all_keys)


def _not_older(stage: Stage, order: Columns) -> str:
    """Whether `s` is at least as late as `t`, column by column. NULL is the oldest."""
    condition = "TRUE"
    for column in reversed(order):
        new, old = (stage.session.sortable(f"{side}.{column.sql}", column) for side in "st")
        is_tied = f"{new} = {old} OR {new} IS NULL AND {old} IS NULL"
        condition = f"({new} > {old} OR {new} IS NOT NULL AND {old} IS NULL OR ({is_tied}) AND {condition})"
    return condition


def _deletions(all_keys: Stage, key: Columns, write: Write) -> list[Edit]:
    source, match = all_keys.session.searchable(all_keys.relation, key), keys.matching(all_keys, key)
    if write.deletes == "remove":
        return [Edit(source, match, when_unmatched=True, counts_as="rows_deleted")]
    mark, now = DELETED_AT.sql, all_keys.session.now(DELETED_AT)
    return [
        Edit(
            source, match, f"{mark} = {now}", when_unmatched=True, guard=f"t.{mark} IS NULL", counts_as="rows_deleted"
        ),
        Edit(source, match, f"{mark} = NULL", guard=f"t.{mark} IS NOT NULL"),
    ]


def replace_groups(stage: Stage, reshape: Reshape, group: tuple[str, ...], write: Write) -> Change:
    """Rows replace all those that share their values of `group`."""
    key = pick_columns(stage.columns, group, "replace_by")
    match = keys.matching(stage, key, nulls_match=write.null_keys_match)
    return Change(stage, reshape, [Edit(stage.session.searchable(stage.relation, key), match)] if stage.rows else [])


def append_past(
    stage: Stage, reshape: Reshape, write: Write, destination: Destination, window: Window | None
) -> Change:
    """An append under a cursor: each cursor value for which the source has more rows is replaced whole."""
    session, (cursor,) = stage.session, pick_columns(stage.columns, (write.cursor or "",), "cursor")
    # Only the source orders text, so there the overlap is the values that were read.
    is_ordered = window and types.family(cursor.type) in ("number", "time")
    overlap = window.condition(session, cursor.sql, cursor) if window and is_ordered else "TRUE"
    value = session.comparable(cursor.sql, cursor)
    tally = (
        f"SELECT _sqlpipe_value, sum(there) AS there, sum(fresh) AS fresh FROM ("
        f"SELECT {value} AS _sqlpipe_value, 1 AS there, 0 AS fresh FROM {destination.relation} AS t WHERE {overlap} "
        f"UNION ALL SELECT {value}, 0, 1 FROM {stage.relation} AS s) AS u GROUP BY _sqlpipe_value"
    )
    shrunk = f"fresh < there{'' if is_ordered and window and window.is_exact else ' AND fresh > 0'}"
    if lost := session.fetch(f"SELECT * FROM ({tally}) AS tally WHERE {shrunk} LIMIT 1"):
        at, there, fresh = lost[0]
        raise SqlpipeError(
            f"the source has shrunk: at {cursor.name} = {at} it has {fresh} rows, and {destination.label} has {there}",
            hint="An append takes rows that never change. Give a 'unique_key', or rebuild with --full-refresh.",
        )
    is_its_value = session.same("_sqlpipe_value", session.comparable(f"s.{cursor.sql}", cursor), cursor)
    is_grown = f"EXISTS (SELECT 1 FROM ({tally}) AS tally WHERE {is_its_value}"
    unless_equal = "" if reshape else " AND fresh > there"
    grown = f"SELECT {names(stage.columns)} FROM {stage.relation} AS s WHERE {is_grown}{unless_equal})"
    fresh_rows = destination.stage(stage.query(grown), write, whole=False)
    change = replace_groups(fresh_rows, reshape, (cursor.name,), write)
    return replace(change, edits=[replace(edit, counts_as="rows_written", weight=-1) for edit in change.edits])
