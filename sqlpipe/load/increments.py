"""dbt's merge and delete+insert, where they have predicates, chosen columns or keys that are expressions."""

from sqlpipe.load import keys, updates
from sqlpipe.load.destination import Change, Destination, Edit, Reshape, Stage
from sqlpipe.load.fragments import column_of, with_aliases
from sqlpipe.spec.tables import Column, Table, pick_columns, quote
from sqlpipe.spec.writes import Increment, Write
from sqlpipe.sql.statements import all_of


def change(stage: Stage, reshape: Reshape, write: Write, destination: Destination) -> Change:
    assert write.increment is not None
    if not stage.rows:
        return Change(stage, reshape)
    return (_merge if write.unique_key else _delete_and_insert)(stage, reshape, write, write.increment, destination)


def _conditions(texts: tuple[str, ...], destination: Destination) -> list[str]:
    aliases = {"dbt_internal_source": "s", "dbt_internal_dest": "t", "dbt_incremental_target": "t"}
    if isinstance(table := getattr(destination, "table", None), Table):
        aliases |= dict.fromkeys((table.name, quote(table.name)), "t")
    return [f"({with_aliases(text, aliases, destination.session.dialect)}\n)" for text in texts]


def _delete_and_insert(
    stage: Stage, reshape: Reshape, write: Write, settings: Increment, destination: Destination
) -> Change:
    # Only the key is in sight as `s`, so that the bare names in a key or a predicate are the table's.
    found = [column_of(text, stage.columns, "unique_key") for text in write.replace_by]
    key = [column.sql if column else f"({text}\n)" for text, column in zip(write.replace_by, found, strict=True)]
    fields = ", ".join(f"{sql} AS _sqlpipe_key_{index}" for index, sql in enumerate(key))
    match = all_of(
        stage.session.equal(f"t.{sql}", f"s._sqlpipe_key_{index}", column)
        if column
        else f"{sql} = s._sqlpipe_key_{index}"
        for index, (sql, column) in enumerate(zip(key, found, strict=True))
    )
    guard = all_of(_conditions(settings.predicates, destination))
    return Change(stage, reshape, [Edit(f"(SELECT {fields} FROM {stage.relation} AS s)", match, guard=guard)])


def _merge(stage: Stage, reshape: Reshape, write: Write, settings: Increment, destination: Destination) -> Change:
    key = pick_columns(stage.columns, write.unique_key, "unique_key")
    match = all_of([keys.matching(stage, key, nulls_match=False), *_conditions(settings.predicates, destination)])
    # The new rows are set aside first, since an update may take a row out of the predicates.
    is_new = f"NOT EXISTS (SELECT 1 FROM {destination.relation} AS t WHERE {match})"
    wanted = all_of([is_new, *_conditions(settings.insert_condition, destination)])
    additions = destination.stage(stage.query(f"{stage.select} WHERE {wanted}"), write, whole=False)
    values = {column: f"s.{column.sql}" for column in _updated(stage, settings) if column not in key}
    for name, sql in settings.set_expressions.items():
        (column,) = pick_columns(stage.columns, (name,), "merge_update_set_expressions")
        (values[column],) = _conditions((sql,), destination)
    is_due = all_of([match, *_conditions(settings.update_condition, destination)])
    edits = [updates.update(stage, is_due, values)] if values else []
    return Change(additions, reshape, edits)


def _updated(stage: Stage, settings: Increment) -> list[Column]:
    if settings.update_columns:
        bare = tuple(name.strip('"') for name in settings.update_columns)
        return list(pick_columns(stage.columns, bare, "merge_update_columns"))
    left_out = {name.lower() for name in settings.exclude_columns}
    return [column for column in stage.columns if column.name.lower() not in left_out]
