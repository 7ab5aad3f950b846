"""The statements that make and change tables."""

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.target import Call
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql.target import TARGET, quoted, rule, type_name
from sqlpipe.sql.transpile.typing import outputs

_NO_LIMIT = "OPTION (MAXRECURSION 0)"
_MOST_ROWS_OF_VALUES = 1000


def temporary_names(table: exp.Table) -> None:
    """A stored table has a schema by now. One that has none, and is no CTE, is temporary."""
    is_table = isinstance(table.this, exp.Identifier) and not table.db and not isinstance(table.parent, exp.AlterRename)
    statement = table.find_ancestor(exp.Create, exp.Drop)
    if (
        is_table
        and "is_cte" not in table.meta
        and (not statement or statement.text("kind").upper() in ("TABLE", "VIEW"))
    ):
        table.set("this", tree.name(f"#{table.name}"))


def expand(statement: Node) -> list[Node]:
    """CREATE TABLE AS is a CREATE and an INSERT, since SELECT INTO would give text the length of today's values."""
    if not isinstance(statement, exp.Create) or statement.text("kind").upper() != "TABLE":
        return [_finished(statement)]
    table = statement.find(exp.Table)
    assert table is not None
    steps: list[Node] = [exp.Drop(kind="TABLE", tables=[table.copy()], exists=True)] * bool(
        statement.args.get("replace")
    )
    if not (query := statement.args.pop("expression", None)):
        return [*steps, statement]
    definitions = []
    for column in outputs(query):
        if (kind := type_name(column.type)) is None:
            raise tree.refuse(f"the type {column.type}", query)
        definitions.append(exp.ColumnDef(this=tree.name(column.name), kind=exp.Var(this=kind)))
    statement.set("this", exp.Schema(this=table.copy(), expressions=definitions))
    insert = exp.Insert(this=table.copy(), with_=query.args.pop("with_", None), expression=query)
    if statement.args.get("exists"):
        statement.set("expression", _finished(insert))
        return [statement]
    return [*steps, statement, _finished(insert)]


def _finished(statement: Node) -> Node:
    """Recursion stops at 100 levels unless the statement says otherwise, which a view cannot."""
    if any(cte.meta.get("recursive") for cte in statement.find_all(exp.CTE)) and not isinstance(statement, exp.Create):
        statement.meta["ending"] = f" {_NO_LIMIT}"
    return statement


def _sentence(call: Call, *parts: str) -> str:
    return " ".join(filter(None, (call.part("with_"), *parts))) + str(call.node.meta.get("ending", ""))


def _listed(call: Call, key: str = "expressions") -> str:
    return ", ".join(map(call.writer.sql, call.node.args.get(key) or ()))


@rule(exp.Select, exp.Union, exp.Intersect, exp.Except)
def _query(call: Call, *_: str) -> str | None:
    return f"{call.writer.sql(call.node)}{call.node.meta['ending']}" if "ending" in call.node.meta else None


@rule(exp.Insert)
def _insert(call: Call) -> str | None:
    if isinstance(call.node.parent, exp.When):
        return f"INSERT {call.part('this')} VALUES {call.part('expression')}"
    rows = call.node.expression
    if isinstance(rows, exp.Values) and len(rows.expressions) > _MOST_ROWS_OF_VALUES:
        raise call.refuse(f"of more than {_MOST_ROWS_OF_VALUES} rows of VALUES")
    return _sentence(call, "INSERT INTO", call.part("this"), call.part("expression"))


def _changed_rows(call: Call, others: str) -> tuple[str, str]:
    """The changed table's alias, and the clauses that choose its rows."""
    sources = ", ".join(filter(None, (call.part("this"), others)))
    return call.writer.sql(call.node.this.args["alias"].this), f"FROM {sources} {call.part('where')}".rstrip()


@rule(exp.Update)
def _update(call: Call) -> str:
    if isinstance(call.node.parent, exp.When):
        return f"UPDATE SET {_listed(call)}"
    alias, rows = _changed_rows(call, call.part("from_").removeprefix("FROM "))
    return _sentence(call, "UPDATE", alias, "SET", _listed(call), rows)


@rule(exp.Delete)
def _delete(call: Call) -> str:
    return _sentence(call, "DELETE", *_changed_rows(call, _listed(call, "using")))


@rule(exp.Merge)
def _merge(call: Call) -> str:
    """T-SQL takes each action once, and only the last of a kind may have no condition."""
    branches, seen = [], set[tuple[str, str]]()
    for when in call.node.args["whens"].expressions:
        kind = "MATCHED" if when.args.get("matched") else f"NOT MATCHED{' BY SOURCE' * bool(when.args.get('source'))}"
        action, condition = call.writer.sql(when.args["then"]), when.args.get("condition")
        verb = action.split()[0].upper()
        if verb not in ("UPDATE", "INSERT", "DELETE") or {(kind, verb), (kind, "")} & seen:
            raise call.refuse("with DO NOTHING, ERROR, or one action twice")
        seen |= {(kind, verb), (kind, verb if condition else "")}
        branches.append(f"WHEN {kind}{f' AND ({call.writer.sql(condition)})' if condition else ''} THEN {action}")
    return (
        _sentence(call, "MERGE INTO", call.part("this"), "USING", call.part("using"), "ON", call.part("on"), *branches)
        + ";"
    )


@rule(exp.Create)
def _create(call: Call) -> str:
    node, kind, made = call.node, call.node.text("kind").upper(), call.part("this")
    if kind == "SCHEMA":
        name = node.this.db or node.this.name
        statement = f"CREATE SCHEMA {call.writer.sql(tree.name(name))}"
        return (
            f"IF SCHEMA_ID({quoted(name)}) IS NULL EXEC({quoted(statement)})" if node.args.get("exists") else statement
        )
    if kind == "VIEW" and not (node.args.get("exists") or made.startswith("[#")):
        return f"CREATE {'OR ALTER ' * bool(node.args.get('replace'))}VIEW {made} AS {call.part('expression')}"
    if kind != "TABLE":
        raise call.refuse(f"{kind} in this form")
    name = call.writer.sql(node.this.this)
    unless_there = f"IF OBJECT_ID({quoted('tempdb..' * name.startswith('[#') + name)}) IS NULL "
    if filling := call.part("expression"):
        return f"{unless_there}BEGIN CREATE TABLE {made}; {filling}; END"
    return f"{unless_there * bool(node.args.get('exists'))}CREATE TABLE {made}"


@rule(exp.PrimaryKey, exp.PrimaryKeyColumnConstraint)
def _primary_key(call: Call) -> str:
    table = call.node.find_ancestor(exp.Schema, exp.Alter)
    own = call.node.find_ancestor(exp.ColumnDef)
    key = [own.name] if own else [each.name for each in call.node.expressions]
    if table and any(each.name in key and "(max)" in call.writer.sql(each) for each in table.find_all(exp.ColumnDef)):
        raise call.refuse("on text")
    return "PRIMARY KEY" if own else f"PRIMARY KEY ({_listed(call)})"


@rule(exp.Drop)
def _drop(call: Call) -> str:
    node, kind = call.node, call.node.text("kind").upper()
    if node.args.get("cascade") or kind == "INDEX":
        raise call.refuse("INDEX, or with CASCADE,")
    return f"DROP {kind} {'IF EXISTS ' * bool(node.args.get('exists'))}{_listed(call, 'tables') or call.part('this')}"


@rule(exp.Alter)
def _alter(call: Call) -> str:
    table, (action, *more) = call.part("this"), call.node.args["actions"]
    if more or call.node.args.get("exists") or (isinstance(action, exp.ColumnDef) and action.args.get("exists")):
        raise call.refuse("with several actions, or with IF EXISTS,")
    if isinstance(action, exp.AlterRename):
        return f"EXEC sp_rename {quoted(table)}, {quoted(action.this.name)}"
    if isinstance(action, exp.RenameColumn):
        old = f"{table}.{call.writer.sql(action.this)}"
        return f"EXEC sp_rename {quoted(old)}, {quoted(action.args['to'].name)}, N'COLUMN'"
    if isinstance(action, exp.ColumnDef):
        # Without WITH VALUES, the rows that are there would not get the default.
        fills = " WITH VALUES" * bool(action.find(exp.DefaultColumnConstraint))
        return f"ALTER TABLE {table} ADD {call.writer.sql(action)}{fills}"
    return f"ALTER TABLE {table} {call.writer.sql(action)}"


# A UNIQUE column of SQL Server's holds at most one NULL.
del TARGET.rules[exp.UniqueColumnConstraint]
TARGET.rules |= dict.fromkeys((exp.AlterRename, exp.RenameColumn))
TARGET.rules |= {exp.Transaction: "BEGIN TRANSACTION", exp.Commit: "COMMIT", exp.Rollback: "ROLLBACK"}
