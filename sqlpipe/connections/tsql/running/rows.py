"""What goes into a table's columns, and adding rows."""

import re

from sqlpipe.connections.tsql.errors import Failure
from sqlpipe.connections.tsql.meaning import conversions
from sqlpipe.connections.tsql.meaning.ctes import Translator
from sqlpipe.connections.tsql.meaning.scopes import Scope, Stored, StoredColumn
from sqlpipe.connections.tsql.meaning.values import Value, typed
from sqlpipe.connections.tsql.running.state import State
from sqlpipe.connections.tsql.syntax.tree import Expr

Assignments = dict[StoredColumn, Value]


def insertable(state: State, table: Stored, names: list[str]) -> list[StoredColumn]:
    columns = [table.column(name) for name in names]
    if any(column.is_identity for column in columns) and state.identity_insert != table.table:
        raise Failure(544, "Cannot insert explicit value for identity column when IDENTITY_INSERT is set to OFF.")
    return columns or [column for column in table.columns if not (column.is_identity or column.is_computed)]


def default(state: State, column: StoredColumn) -> Value:
    return typed(column.default or "NULL", column.type, state.engine)


def fitted(state: State, columns: list[StoredColumn], values: list[Value]) -> Assignments:
    if len(columns) != len(values):
        raise Failure(213, f"The statement supplies {len(values)} values for {len(columns)} columns.")
    if len(set(columns)) < len(columns):
        raise Failure(264, "A column is given a value more than once.")
    if computed := [column.name for column in columns if column.is_computed]:
        raise Failure(271, f"The column '{computed[0]}' cannot be modified because it is a computed column.")
    pairs = zip(columns, values, strict=True)
    return {column: conversions.stored(state.engine, value, column.type, column.name) for column, value in pairs}


def assigned(
    state: State, translator: Translator, columns: list[StoredColumn], nodes: list[Expr], scope: Scope
) -> Assignments:
    values = [
        default(state, columns[index])
        if node.kind == "default" and index < len(columns)
        else translator.value(node, scope)
        for index, node in enumerate(nodes)
    ]
    return fitted(state, columns, values)


def add(state: State, table: Stored, assignments: Assignments, rest: str, head: str = "") -> int:
    """Inserts the values for each row of `rest`, which is what follows a select list."""
    into = f"INSERT INTO {table.sql} ({', '.join(column.sql for column in assignments)})"
    select = f"{head}SELECT {', '.join(map(str, assignments.values()))}{rest}"
    identity = next((column for column in table.columns if column.is_identity), None)
    if not identity or state.is_checking:
        return state.execute(f"{into} {select}")
    state.transactions.check_writable()
    into += "" if state.engine.is_duckdb else " OVERRIDING SYSTEM VALUE"
    added = f"WITH added AS ({into} {select} RETURNING {identity.sql} AS id)"
    count, lowest, highest = state.session.fetch(f"{added} SELECT count(*), min(id), max(id) FROM added")[0]
    if count:
        state.frame.identity = state.last_identity = int(lowest if identity.step < 0 else highest)
    if count and state.identity_insert == table.table:
        number_on(state, identity, int(highest))
    return int(count)


def number_on(state: State, identity: StoredColumn, highest: int) -> None:
    """Numbering goes on from the highest value that was ever given."""
    if identity.step > 0:
        name = sequence(identity)
        state.ask(f"setval({name}, greatest({highest}, nextval({name}) - {identity.step}))")


def sequence(identity: StoredColumn) -> str:
    """The name, as quoted text, of what numbers an identity column."""
    return "".join(re.findall("'.*'", identity.default or ""))
