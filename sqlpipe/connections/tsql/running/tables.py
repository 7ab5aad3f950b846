"""Makes, alters and empties tables.

Primary keys, unique keys, NOT NULL and CHECK are the engine's own. Foreign keys and plain indexes are only recorded:
DuckDB's would forbid changes that SQL Server allows.
"""

import os
from dataclasses import replace

from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.meaning import collation, conversions
from sqlpipe.connections.tsql.meaning.ctes import Translator
from sqlpipe.connections.tsql.meaning.scopes import Range, Scope, Stored, StoredColumn, column_type
from sqlpipe.connections.tsql.meaning.values import Value
from sqlpipe.connections.tsql.running import rows
from sqlpipe.connections.tsql.running.routines import Routine
from sqlpipe.connections.tsql.running.state import State
from sqlpipe.connections.tsql.syntax.statements import (
    AddToTable,
    AlterColumn,
    ColumnDefinition,
    Constraint,
    CreateTable,
    DropFromTable,
)
from sqlpipe.connections.tsql.syntax.tree import Expr, Name
from sqlpipe.connections.tsql.types import Type
from sqlpipe.spec.tables import Table, quote
from sqlpipe.sql.values import string


def place_for_new(state: State, name: Name) -> Table:
    """Where a new table or view goes. Its schema is made if it is missing."""
    table = state.catalog.place(name)
    if state.catalog.find((table.schema, table.name) if table.schema else name) and not state.is_checking:
        raise Failure(2714, f"There is already an object named '{name[-1]}' in the database.")
    if not state.is_checking:
        state.routines.remove("REFUSED", table.label)
    return replace(table, schema=table.schema and create_schema(state, table.schema))


def create_schema(state: State, name: str) -> str:
    if not (found := state.catalog.schema(name)):
        state.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(name)}")
    return found or name


def create(state: State, statement: CreateTable) -> Stored:
    name = state.new_local(statement.table)
    with state.defining():
        table = place_for_new(state, name)
        columns = _stored_columns(state, table, statement.columns, ())
        stored = Stored(str(table), tuple(columns), table, True)
        elements = [_column_sql(state, stored, *pair) for pair in zip(columns, statement.columns, strict=True)]
        elements += filter(None, (_constraint_sql(state, stored, each) for each in statement.constraints))
        state.execute(f"CREATE {'' if table.schema else 'TEMPORARY '}TABLE {table} ({', '.join(elements)})")
        for column in columns:
            state.execute(state.catalog.remember(table, column))
        for constraint in statement.constraints:
            _record(state, table, constraint)
    if state.is_checking:
        state.catalog.pretend(name, columns)
    return stored


def _stored_columns(
    state: State, table: Table, definitions: list[ColumnDefinition], existing: tuple[StoredColumn, ...]
) -> list[StoredColumn]:
    plain = [*existing, *(StoredColumn(each.name, each.type) for each in definitions if not each.computed)]
    columns = []
    for each in definitions:
        column = StoredColumn(each.name, collation.check(each.type))
        if each.computed:
            value = Translator(state).value(each.computed, _scope(plain))
            column = StoredColumn(each.name, column_type(value.type), value.sql, is_computed=True)
        elif each.identity:
            column = replace(
                column, default=_numbering(state, table, *each.identity), seed=each.identity[0], step=each.identity[1]
            )
        elif each.default:
            column = replace(column, default=_default(state, each.default, column.type))
        columns.append(column)
    return columns


def _scope(columns: list[StoredColumn] | tuple[StoredColumn, ...]) -> Scope:
    return Scope([Range(("",), [(column.name, Value(column.sql, column.type)) for column in columns])])


def _default(state: State, node: Expr, kind: Type) -> str:
    return conversions.convert(state.engine, Translator(state).value(node, Scope()), kind).sql


def _numbering(state: State, table: Table, seed: int, step: int) -> str:
    name = Table(f"_sqlpipe_identity_{os.urandom(6).hex()}", table.schema)
    bounds = f"MINVALUE {-(2**62)} MAXVALUE {2**63 - 2}"
    state.execute(
        f"CREATE {'' if table.schema else 'TEMPORARY '}SEQUENCE {name} INCREMENT BY {step} {bounds} START WITH {seed}"
    )
    return f"nextval({string(str(name))})"


def _column_sql(state: State, table: Stored, column: StoredColumn, definition: ColumnDefinition) -> str:
    sql = f"{column.sql} {state.engine.storage(column.type)}"
    if column.is_computed:
        return f"{sql} GENERATED ALWAYS AS ({column.default}) {state.engine('generated')}"
    return sql + (f" DEFAULT ({column.default})" if column.default else "") + " NOT NULL" * (not definition.nullable)


def _constraint_sql(state: State, table: Stored, constraint: Constraint) -> str:
    if constraint.kind == "CHECK":
        assert constraint.expression
        return f"CHECK ({Translator(state).test(constraint.expression, _scope(table.columns))})"
    if constraint.kind not in ("PRIMARY KEY", "UNIQUE") or constraint.expression:
        return ""
    return f"{constraint.kind} ({', '.join(table.column(name).sql for name in constraint.columns)})"


def _label(table: Table, name: str, kind: str) -> str:
    """An index's name is its table's own, and a constraint's is its schema's."""
    return f"{table.label if kind == 'INDEX' else table.schema}.{name}"


def _record(state: State, table: Table, constraint: Constraint) -> None:
    for verb in () if state.is_checking else constraint.cascades:
        parent = state.catalog.place(constraint.references).label
        state.routines.put(Routine(f"ON {verb}", f"{table.label} to {parent}", parent, table.label))
    if constraint.name and table.schema and not state.is_checking:
        text = ":".join((constraint.kind, *constraint.columns))
        state.routines.put(Routine("CONSTRAINT", _label(table, constraint.name, constraint.kind), table.label, text))


def existing(state: State, name: Name) -> tuple[Stored, Table]:
    stored = state.stored(name)
    if not stored.is_table or not stored.table:
        raise Failure(4909, f"'{'.'.join(name)}' is not a table.")
    return stored, stored.table


def add(state: State, statement: AddToTable) -> None:
    if not statement.columns and all(each.kind == "INDEX" for each in statement.constraints):
        if (stored := state.stored(statement.table)).table:
            _record(state, stored.table, statement.constraints[0])
        return
    stored, table = existing(state, statement.table)
    with state.defining():
        columns = _stored_columns(state, table, statement.columns, stored.columns)
        stored = replace(stored, columns=(*stored.columns, *columns))
        for column, definition in zip(columns, statement.columns, strict=True):
            _add_column(state, stored, column, definition)
            state.execute(state.catalog.remember(table, column))
        for constraint in statement.constraints:
            _add_constraint(state, stored, constraint)
            _record(state, table, constraint)
    if state.is_checking:
        state.catalog.pretend(state.local(statement.table), list(stored.columns))


def _add_column(state: State, table: Stored, column: StoredColumn, definition: ColumnDefinition) -> None:
    if column.is_computed and state.engine.is_duckdb:
        raise refuse("adding a computed column to a table that exists, on DuckDB")
    # A default reaches the rows that are already there only if they may not be NULL.
    is_deferred = definition.nullable and not definition.fills and not column.is_computed
    first = replace(column, default=None) if is_deferred else column
    state.execute(f"ALTER TABLE {table.sql} ADD COLUMN {_column_sql(state, table, first, definition)}")


def _add_constraint(state: State, table: Stored, constraint: Constraint) -> None:
    if constraint.kind == "DEFAULT" and constraint.expression:
        column = table.column(constraint.columns[0] if constraint.columns else "")
        default = _default(state, constraint.expression, column.type)
        state.execute(f"ALTER TABLE {table.sql} ALTER COLUMN {column.sql} SET DEFAULT ({default})")
    elif constraint.kind == "CHECK" and state.engine.is_duckdb:
        raise refuse("adding a CHECK to a table that exists, on DuckDB", hint="Put it in the CREATE TABLE.")
    elif sql := _constraint_sql(state, table, constraint):
        state.execute(f"ALTER TABLE {table.sql} ADD {sql}")


def alter_column(state: State, statement: AlterColumn) -> None:
    (stored, table), wanted = existing(state, statement.table), statement.column
    column, engine = stored.column(wanted.name), state.engine
    value = conversions.stored(engine, Value(column.sql, column.type), wanted.type, column.name)
    altering = f"ALTER TABLE {table} ALTER COLUMN {column.sql}"
    with state.defining():
        if value.sql != column.sql:
            state.execute(f"{altering} TYPE {engine.storage(wanted.type)} USING {value}")
        state.execute(f"{altering} {'DROP' if wanted.nullable else 'SET'} NOT NULL")
        state.execute(state.catalog.remember(table, replace(column, type=wanted.type)))


def drop_from(state: State, statement: DropFromTable) -> None:
    stored, table = existing(state, statement.table)
    with state.defining():
        for name in statement.names:
            if statement.kind == "CONSTRAINT":
                _drop_constraint(state, stored, name, statement.if_exists)
            elif not statement.if_exists or any(column.name.lower() == name.lower() for column in stored.columns):
                state.execute(f"ALTER TABLE {table} DROP COLUMN {stored.column(name).sql}")


def _drop_constraint(state: State, table: Stored, name: str, if_exists: bool) -> None:
    assert table.table
    known = [
        each for each in state.routines.on(table.table, "CONSTRAINT") if each.name.lower().endswith(f".{name.lower()}")
    ]
    if not known:
        if if_exists:
            return
        raise Failure(3728, f"'{name}' is not a constraint or an index that T-SQL made here.")
    kind, *columns = known[0].text.split(":")
    if kind in ("PRIMARY KEY", "UNIQUE", "CHECK"):
        raise refuse(f"dropping a {kind} constraint")
    if kind == "DEFAULT":
        state.execute(f"ALTER TABLE {table.sql} ALTER COLUMN {table.column(columns[0]).sql} DROP DEFAULT")
    if not state.is_checking:
        state.routines.remove("CONSTRAINT", known[0].name)


def truncate(state: State, name: Name) -> None:
    stored, table = existing(state, name)
    identity = next((column for column in stored.columns if column.is_identity), None)
    with state.transactions.atomic(state.is_checking):
        state.execute(f"{'DELETE FROM' if state.engine.is_duckdb else 'TRUNCATE'} {table}")
        if identity and not state.is_checking:
            # A rollback brings the rows back, and not the sequence.
            name_of = rows.sequence(identity)
            state.transactions.on_undo(f"SELECT setval({name_of}, {state.ask(f'nextval({name_of})')}, FALSE)")
            state.ask(f"setval({name_of}, {identity.seed}, FALSE)")
