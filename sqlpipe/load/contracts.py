"""Holds a model to its contract: the columns before its rows are written, and the constraints before they are seen."""

import re
from dataclasses import replace

from sqlpipe.connections.duckdb import hub_type
from sqlpipe.connections.session import Session
from sqlpipe.load.destination import Audit, Stage
from sqlpipe.spec.contracts import Constraint, Contract
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import Node
from sqlpipe.spec.tables import Column, Columns, Table, find_column, pick_columns, quote
from sqlpipe.sql.statements import all_of, any_of, names, nulls
from sqlpipe.sql.values import string

_ALIASES = {"string": "TEXT"}
_SIZE = re.compile(r"\(\s*(\d+)[\d, ]*\)")


def declared(contract: Contract, session: Session) -> Columns:
    """The contract's columns, in the session's types."""
    types = [_ALIASES.get(text.lower(), text) for _, text in contract.columns]
    if contract.dialect != session.dialect:
        types = [session.type_name(Column("", hub_type(text))) for text in types]
    columns = (Column(name, kind) for (name, _), kind in zip(contract.columns, types, strict=True))
    return session.describe(f"SELECT {nulls(columns)}")


def _kind(column: Column, contract: Contract) -> str:
    """Sizes are not compared, as in dbt."""
    is_own = column.system == contract.dialect
    return _SIZE.sub("", (is_own and column.native) or column.type).replace("character varying", "text")


def check_columns(contract: Contract, columns: Columns, session: Session) -> Columns:
    """The contract's columns, if those of the model agree with them."""
    wanted, faults = declared(contract, session), []
    for column, (_, text) in zip(wanted, contract.columns, strict=True):
        if (found := find_column(columns, column.name)) is None:
            faults.append(f"'{column.name}' is in the contract, and not in the model")
        elif _kind(found, contract) != _kind(column, contract):
            faults.append(f"'{column.name}' is {text} in the contract, and {found.native or found.type} in the model")
    extra = (column for column in columns if not find_column(wanted, column.name))
    faults += (f"'{column.name}' is in the model, and not in the contract" for column in extra)
    if faults:
        raise SqlpipeError(f"the model breaks its contract: {'; '.join(faults)}", hint="Change one of them to agree.")
    return wanted


def conformed(stage: Stage, contract: Contract, own: Columns) -> Stage | None:
    """The rows with the contract's order, names and sizes of columns, and then `own`; or None if they are so."""
    session, added = stage.session, pick_columns(stage.columns, tuple(column.name for column in own), "own")
    wanted = check_columns(contract, tuple(each for each in stage.columns if each not in added), session) + added
    if wanted == stage.columns:
        return None
    fields = []
    found = pick_columns(stage.columns, tuple(column.name for column in wanted), "contract")
    for column, there in zip(wanted, found, strict=True):
        # A cast would cut the text short.
        limit = _SIZE.search(column.native) if column.type == "VARCHAR" else None
        too_long = f"SELECT 1 FROM {stage.relation} AS s WHERE length({there.sql}) > {limit and limit[1]} LIMIT 1"
        if limit and session.dialect == "postgres" and session.fetch(too_long):
            raise SqlpipeError(f"the model breaks its contract: '{column.name}' has text too long for {column.native}")
        fields.append(f"{session.cast(there.sql, column)} AS {column.sql}")
    return replace(stage, relation=f"(SELECT {', '.join(fields)} FROM {stage.relation} AS s)", known_columns=wanted)


def auditing(node: Node, graph: Graph, then: Audit | None) -> Audit | None:
    if (contract := node.contract) is None:
        return then
    is_view = node.write is None

    def audit(session: Session, relation: str) -> None:
        columns = session.describe(f"SELECT * FROM {relation} AS m")
        if is_view:
            check_columns(contract, columns, session)
        for constraint in () if is_view else contract.constraints:
            parent = graph.nodes[constraint.to].table if constraint.to in graph.nodes else constraint.to
            key = pick_columns(columns, constraint.columns, constraint.type)
            _enforce(constraint, key, session, relation, relation if constraint.to == node.name else str(parent))
        if then:
            then(session, relation)

    return audit


def _enforce(constraint: Constraint, columns: Columns, session: Session, relation: str, parent: str) -> None:
    shown = ", ".join(session.as_text(f"m.{column.sql}", column) for column in columns) or "1"
    rows = f"SELECT {shown} FROM {relation} AS m WHERE"
    is_whole = all_of(f"m.{column.sql} IS NOT NULL" for column in columns)
    repeated = f"{rows} {is_whole} GROUP BY {names(columns, 'm')} HAVING count(*) > 1"
    missing = f"{rows} {any_of(f'm.{column.sql} IS NULL' for column in columns)}"
    searches = {"not_null": [missing], "unique": [repeated], "primary_key": [missing, repeated]}
    searches["check"] = [f"{rows} NOT ({constraint.expression}\n)"]
    if constraint.type == "foreign_key":
        there = session.describe(f"SELECT * FROM {parent} AS p")
        key = constraint.to_columns or (() if parent[0] == "(" else session.primary_key(Table.parse(parent)))
        if len(key) != len(columns):
            raise SqlpipeError(f"the constraint {constraint.label} needs as many 'to_columns' as it has columns")
        pairs = zip(columns, pick_columns(there, key, "to_columns"), strict=True)
        match = all_of(f"p.{other.sql} = m.{column.sql}" for column, other in pairs)
        searches["foreign_key"] = [f"{rows} {is_whole} AND NOT EXISTS (SELECT 1 FROM {parent} AS p WHERE {match})"]
    for sql in searches[constraint.type]:
        for row in session.fetch(f"{sql} LIMIT 1"):
            values = zip(columns, row, strict=False)
            example = ", ".join(f"{each.name} = {'NULL' if value is None else value[:40]}" for each, value in values)
            raise SqlpipeError(f"not published, because it breaks the constraint {constraint.label}", hint=example)


def lift(session: Session, table: Table) -> None:
    """Takes the constraints off a table that is about to be filled anew, so that only today's contract binds it."""
    if session.dialect == "postgres":
        own = f"to_regclass({string(str(table))})"
        drops = session.fetch(
            "SELECT 'DROP CONSTRAINT ' || quote_ident(conname) FROM pg_constraint "
            f"WHERE conrelid = {own} AND contype IN ('p', 'u', 'c') UNION ALL "
            "SELECT 'ALTER ' || quote_ident(attname) || ' DROP NOT NULL' FROM pg_attribute "
            f"WHERE attrelid = {own} AND attnum > 0 AND attnotnull AND attidentity = ''"
        )
        for (drop,) in drops:
            session.execute(f"ALTER TABLE {table} {drop}")


def declare(contract: Contract, session: Session, table: Table) -> None:
    """Puts the constraints on the table, for other clients. A foreign key would block its parent's next rebuild."""
    if session.dialect not in ("duckdb", "postgres"):
        return
    existing = session.columns(table) or ()
    # DuckDB alters no column of a table that has an index.
    for constraint in sorted(contract.constraints, key=lambda each: each.type != "not_null"):
        key = names(pick_columns(existing, constraint.columns, constraint.type))
        add = f"ADD CONSTRAINT {quote(constraint.name)}" if constraint.name else "ADD"
        changes = {"primary_key": f"{add} PRIMARY KEY ({key})", "unique": f"{add} UNIQUE ({key})"}
        changes["not_null"] = f"ALTER {key} SET NOT NULL"
        if session.dialect == "postgres":
            changes["check"] = f"{add} CHECK ({constraint.expression}\n)"
        if constraint.type in changes:
            session.execute(f"ALTER TABLE {table} {changes[constraint.type]}")
