"""The statements that make and change tables."""

from collections.abc import Sequence

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.spark.target import TARGET
from sqlpipe.sql.transpile.tree import Node

_CONSTRAINTS = (
    *(exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint, exp.CheckColumnConstraint, exp.PrimaryKey),
    exp.NotNullColumnConstraint,
)

TARGET.rules |= dict.fromkeys((exp.Alter, exp.AlterRename, exp.RenameColumn))


def _lacking(statement: Node) -> str | None:
    kind = statement.text("kind").upper()
    if isinstance(statement, exp.Transaction | exp.Commit | exp.Rollback):
        return "a transaction"
    if kind == "INDEX":
        return "an index"
    if statement.find(*_CONSTRAINTS):
        return "a PRIMARY KEY, UNIQUE, CHECK or NOT NULL constraint"
    if kind == "TABLE" and statement.find(exp.TemporaryProperty):
        return "a temporary table"
    if isinstance(statement, exp.Update | exp.Delete) and (statement.args.get("from_") or statement.args.get("using")):
        return "UPDATE ... FROM or DELETE ... USING, in place of a MERGE,"
    if isinstance(statement, exp.Alter) and any(each.args.get("exists") for each in statement.find_all(exp.ColumnDef)):
        return "ADD COLUMN IF NOT EXISTS"
    return "ON CONFLICT" if statement.args.get("conflict") else None


def expand(statement: Node) -> Sequence[Node]:
    """Only some of Spark's catalogs replace a table, and it drops or empties one at a time."""
    if construct := _lacking(statement):
        raise tree.refuse(construct, statement)
    if isinstance(statement, exp.Create) and statement.text("kind").upper() == "TABLE":
        table = statement.find(exp.Table)
        if table and statement.args.pop("replace", None):
            return [exp.Drop(kind="TABLE", tables=[table.copy()], exists=True), statement]
    if isinstance(statement, exp.Drop) and statement.text("kind").upper() != "SCHEMA":
        statement.set("cascade", None)
    if isinstance(statement, exp.Alter) and (rename := statement.find(exp.AlterRename)):
        rename.replace(exp.Var(this=f"RENAME TO {_beside(statement.this, rename.this)}"))
    return [statement]


def _beside(old: Node, new: Node) -> str:
    """With no schema, the new name would be in the session's own."""
    return exp.Table(**{**old.copy().args, "this": new.this}).sql(TARGET.syntax)
