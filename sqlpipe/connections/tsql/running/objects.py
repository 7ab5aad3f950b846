"""Views, procedures and SELECT INTO; dropping and renaming."""

from dataclasses import replace

from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.meaning.ctes import Translator
from sqlpipe.connections.tsql.meaning.scopes import Relation, StoredColumn, column_type
from sqlpipe.connections.tsql.running import rows, tables
from sqlpipe.connections.tsql.running.routines import Routine
from sqlpipe.connections.tsql.running.state import State, split_name
from sqlpipe.connections.tsql.syntax.statements import (
    ColumnDefinition,
    CreateRoutine,
    CreateTable,
    CreateView,
    Drop,
    Read,
)
from sqlpipe.connections.tsql.syntax.tree import Name
from sqlpipe.spec.tables import Table, quote


def _check_names(relation: Relation) -> None:
    if not all(relation.names) or len(set(map(str.lower, relation.names))) < len(relation.names):
        raise Failure(1038, "Each column of a new table or view needs a name of its own.")


def select_into(state: State, statement: Read) -> int:
    first = statement.query.first
    if any(item.value.text == "IDENTITY" and item.value.kind == "call" for item in first.items):
        raise refuse("IDENTITY() in SELECT INTO")
    # The tree may run again, in a loop or a procedure.
    name, first.into = first.into, ()
    try:
        translator = Translator(state, statement)
        relation = translator.query(statement.query, None)
    finally:
        first.into = name
    _check_names(relation)
    pairs = zip(relation.names, relation.values, strict=True)
    columns = [ColumnDefinition(label, replace(column_type(value.type), zone="UTC")) for label, value in pairs]
    with state.defining():
        table = tables.create(state, CreateTable(name, columns, []))
        return rows.add(
            state, table, dict(zip(table.columns, relation.values, strict=True)), relation.rest, translator.head
        )


def create_view(state: State, statement: CreateView) -> None:
    translator = Translator(state, statement.read)
    relation = translator.renamed(translator.query(statement.read.query, None), statement.columns)
    relation.values = [translator.definite(value) for value in relation.values]
    _check_names(relation)
    columns = [StoredColumn(name, value.type) for name, value in zip(relation.names, relation.seen_as(""), strict=True)]
    if state.is_checking:
        state.catalog.pretend(statement.name, columns)
        return
    sql = translator.head + relation.sql(relation.names)
    with state.defining():
        old = state.catalog.find(statement.name)
        if statement.replaces and old and old.table and not old.is_table:
            view = old.table
            state.session.replace_view(view, sql)
        else:
            state.execute(f"CREATE VIEW {(view := tables.place_for_new(state, statement.name))} AS {sql}")
        for column in columns:
            state.execute(state.catalog.remember(view, column))


def create_routine(state: State, statement: CreateRoutine) -> None:
    if (label := state.catalog.place(statement.name).label).startswith("#"):
        raise refuse("a temporary procedure")
    if state.is_checking:
        state.routines.all[statement.kind, label.lower()] = Routine(statement.kind, label, "", statement.text)
        return
    if not statement.replaces and state.routines.get(statement.kind, label):
        raise Failure(2714, f"There is already an object named '{statement.name[-1]}' in the database.")
    parent = state.catalog.place(statement.table).label if statement.table else ""
    with state.defining():
        state.routines.put(Routine(statement.kind, label, parent, statement.text))


def drop(state: State, statement: Drop) -> None:
    for name in statement.names:
        if state.is_checking:
            if statement.kind in ("TABLE", "VIEW"):
                state.catalog.pretend(state.local(name), None)
        elif not _drop(state, statement.kind, name) and not statement.if_exists:
            message = f"Cannot drop the {statement.kind.lower()} '{'.'.join(name)}', because it does not exist."
            raise Failure(3701, message, 11)


def _drop(state: State, kind: str, name: Name) -> bool:
    with state.defining():
        if kind == "SCHEMA":
            if schema := state.catalog.schema(name[-1]):
                state.execute(f"DROP SCHEMA {quote(schema)}")
            return bool(schema)
        if kind not in ("TABLE", "VIEW"):
            return state.routines.remove(kind, state.catalog.place(name).label)
        if not (found := state.catalog.find(state.local(name))) or not found.table:
            return False
        state.execute(f"DROP {kind} {found.table}")
        for column in found.columns:
            if "_sqlpipe_identity_" in (sequence := rows.sequence(column)) and column.is_identity:
                state.execute(f"DROP SEQUENCE IF EXISTS {sequence[1:-1]}")
        cascades = [each for each in state.routines.all.values() if each.text == found.table.label]
        for routine in (*_hanging_on(state, found.table), *cascades):
            state.routines.remove(routine.kind, routine.name)
        return True


def _hanging_on(state: State, table: Table) -> list[Routine]:
    return [
        each for kind in ("CONSTRAINT", "TRIGGER", "ON DELETE", "ON UPDATE") for each in state.routines.on(table, kind)
    ]


def rename(state: State, old: str, new: str, kind: str) -> None:
    """sp_rename."""
    name, kind = split_name(old), kind.upper()
    if kind not in ("", "OBJECT", "COLUMN"):
        raise refuse(f"sp_rename of an {kind}")
    is_column = kind == "COLUMN" or (not kind and len(name) > 1 and (len(name) > 2 or not state.catalog.find(name)))
    found = state.stored(name[:-1] if is_column else name)
    with state.defining():
        if is_column:
            state.execute(f"ALTER TABLE {found.sql} RENAME COLUMN {found.column(name[-1]).sql} TO {quote(new)}")
        elif found.table and not state.is_checking:
            state.execute(f"ALTER {'TABLE' if found.is_table else 'VIEW'} {found.sql} RENAME TO {quote(new)}")
            for routine in _hanging_on(state, found.table):
                state.routines.put(routine._replace(parent=found.table.beside(new).label))
