"""T-SQL takes WITH only at the start of a statement, and recursion only in its plainest form."""

from collections import Counter
from itertools import count

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql.exact import restored
from sqlpipe.sql.transpile.tsql.target import cast, rule
from sqlpipe.sql.transpile.typing import type_of


def readers(cte: Node, within: Node) -> list[Node]:
    return [table for table in within.find_all(exp.Table) if not table.db and table.name.lower() == cte.alias.lower()]


def recursive(cte: Node) -> None:
    """Both halves must have the very same types."""
    if not cte.meta.get("recursive"):
        return
    step = cte.this.expression
    is_plain = (
        isinstance(step, exp.Select)
        and not (cte.this.args.get("distinct") or step.args.get("distinct") or step.args.get("group"))
        and [table.parent_select for table in readers(cte, step)] == [step]
        and not any(join.side for join in step.find_all(exp.Join))
        and not any(tree.is_aggregate(node) or node.args.get("over") or node.args.get("limit") for node in step.walk())
    )
    if not is_plain:
        raise tree.refuse("recursion through UNION, DISTINCT, an aggregate, a window, a subquery or an outer join", cte)
    for branch in tree.branches(cte.this):
        for field in branch.expressions:
            tree.swap(field.this, lambda value: tree.typed_call("_pinned", type_of(value), value))


@rule("_pinned")
def _pinned(call: Call, value: Operand) -> str:
    return restored(cast(call, value)) if call.type == "VARCHAR" else cast(call, value)


def lifted(statement: Node) -> None:
    """Moves CTEs to the WITH around them, or to the statement. One whose name is taken gets another."""
    if isinstance(statement, exp.Create):
        statement = statement.expression or statement
    clauses = list(statement.find_all(exp.With, bfs=False))
    uses = Counter(cte.alias.lower() for clause in clauses for cte in clause.expressions)
    for clause in reversed(clauses):
        clause.set("recursive", None)
        if clause.parent is not statement:
            _lift(clause, statement, uses)


def _lift(clause: Node, statement: Node, uses: Counter[str]) -> None:
    owner = clause.parent
    assert owner is not None
    for index, cte in enumerate(clause.expressions):
        _refuse_outer_columns(cte)
        if uses[cte.alias.lower()] > 1:
            before = clause.expressions[: index + (not cte.meta.get("recursive"))]
            of_another = {id(table) for earlier in before for table in readers(cte, earlier)}
            name = next(name for n in count(2) if not uses[(name := f"{cte.alias}__{n}").lower()])
            uses.update({cte.alias.lower(): -1, name.lower(): 1})
            for table in [each for each in readers(cte, owner) if id(each) not in of_another]:
                table.set("this", tree.name(name))
            cte.set("alias", tree.alias(name))
    home = owner.find_ancestor(exp.CTE)
    outer = home.parent if home else statement.args.get("with_")
    own, place = clause.pop().expressions, home.index if home else None
    others = outer.expressions if outer else []
    place = len(others) if place is None else place
    if outer:
        outer.set("expressions", [*others[:place], *own, *others[place:]])
    else:
        statement.set("with_", exp.With(expressions=own))


def _refuse_outer_columns(cte: Node) -> None:
    sources = {alias.name for alias in cte.this.find_all(exp.TableAlias)}
    if outside := [column for column in cte.find_all(exp.Column) if column.table not in sources]:
        raise tree.refuse("a CTE that reads a column of the query around it", outside[0])
