"""A write in which each row says what is to be done with it, as after a data flow's alterRow.

The mark is the last column of the key. NULL is an insert, and so is never taken for a repeat.
"""

from dataclasses import replace

from sqlpipe.connections.session import Query
from sqlpipe.load import keys, schema, updates
from sqlpipe.load.destination import Change, Edit, Stage
from sqlpipe.spec.tables import Column, Columns, pick_columns
from sqlpipe.spec.writes import Write
from sqlpipe.sql.statements import all_of

MARK = Column("_sqlpipe_mark", "VARCHAR")
_HINT = "Keep one row for each key before the sink, with an aggregate or a rank."


def _split(stage: Stage, write: Write) -> tuple[Columns, Columns]:
    key = pick_columns(stage.columns, write.unique_key[:-1], "key")
    return key, tuple(column for column in stage.columns if column not in key and column.name != MARK.name)


def _marked(stage: Stage, condition: str, items: str = "*") -> str:
    return f"(SELECT {items} FROM {stage.relation} AS m WHERE {condition})"


def final(stage: Stage, write: Write, *, is_first: bool) -> Query | None:
    """One row for each key and mark; and for a destination that starts empty, only those to add."""
    rows = keys.winners(stage, write, hint=_HINT)
    if not is_first:
        return rows
    return stage.query(_additions(replace(stage, relation=f"({rows.sql})") if rows else stage, write).select)


def _additions(stage: Stage, write: Write) -> Stage:
    """The rows that may be new, without their marks."""
    key, _ = _split(stage, write)
    columns = tuple(each for each in stage.columns if each.name != MARK.name and (write.writes_key or each not in key))
    # An insert seeks a NULL key, so that a plain equality tells which rows are already there.
    sought = (
        f"CASE WHEN {MARK.sql} = 'upsert' THEN {each.sql} END AS _sqlpipe_key_{at}" for at, each in enumerate(key)
    )
    relation = _marked(stage, f"{MARK.sql} IS NULL OR {MARK.sql} = 'upsert'", ", ".join(["m.*", *sought]))
    return replace(stage, relation=relation, known_columns=columns, table=None)


def change(stage: Stage, existing: Columns, write: Write, label: str) -> Change:
    """Deletions come first, then updates, and new rows last, so that no edit meets a row of this same write."""
    mark = pick_columns(stage.columns, (MARK.name,), "mark")
    reshape, stage = schema.fit(stage, (*existing, *mark), write.schema_change, label)
    key, rest = _split(stage, write)
    match, edits = keys.matching(stage, key, nulls_match=False), []
    if "delete" in write.marks:
        gone = stage.session.searchable(_marked(stage, f"{MARK.sql} = 'delete'"))
        edits.append(Edit(gone, match, counts_as="rows_deleted"))
    if rest and {"update", "upsert"} & {*write.marks}:
        changed = _marked(stage, f"{MARK.sql} IN ('update', 'upsert')")
        edits.append(updates.update(stage, match, {column: f"s.{column.sql}" for column in rest}, changed))
    is_known = all_of(stage.session.equal(f"t.{each.sql}", f"s._sqlpipe_key_{at}", each) for at, each in enumerate(key))
    return Change(_additions(stage, write), reshape, edits, is_known)
