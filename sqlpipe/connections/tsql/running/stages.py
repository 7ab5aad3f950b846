"""Changes that are first selected into a temporary table, from which they are applied and their OUTPUT is read.

Neither engine has SQL Server's joins in an UPDATE, all of its MERGE, or a view of the row as it was.
"""

from dataclasses import dataclass, replace

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.meaning.ctes import Translator
from sqlpipe.connections.tsql.meaning.scopes import Origin, Range, Relation, Scope, StoredColumn, no_column
from sqlpipe.connections.tsql.meaning.values import Value
from sqlpipe.connections.tsql.running import rows
from sqlpipe.connections.tsql.running.rows import Assignments
from sqlpipe.connections.tsql.running.state import State
from sqlpipe.connections.tsql.syntax.statements import Action, Output

_ORDER = ("DELETE", "UPDATE", "INSERT")
_TWICE = (
    "The MERGE statement attempted to UPDATE or DELETE the same row more than once: it matches several source rows."
)


def branch_of(state: State, translator: Translator, action: Action, target: Range, scope: Scope) -> Assignments:
    """What an action puts in each column."""
    assert target.origin
    if action.verb == "INSERT":
        columns = rows.insertable(state, target.origin.stored, action.columns) if action.values else []
    else:
        shown = {name.lower(): target.origin.columns.get(value.sql) for name, value in target.fields}
        if unknown := [name for name in action.columns if not shown.get(name.lower())]:
            raise no_column(unknown[0], [name for name, _ in target.fields])
        columns = [column for name in action.columns if (column := shown[name.lower()])]
        if identities := [column.name for column in columns if column.is_identity]:
            raise Failure(8102, f"Cannot update identity column '{identities[0]}'.")
    return rows.assigned(state, translator, columns, action.values, scope)


@dataclass
class Stage:
    state: State
    translator: Translator
    target: Range
    others: list[Range]
    old_values: list[tuple[str, Value]] | None = None
    """In place of the target's own, when it is not in the FROM."""
    is_merge: bool = False

    @property
    def origin(self) -> Origin:
        assert self.target.origin
        return self.target.origin

    def run(self, passes: list[tuple[str, str]], actions: list[Action], outputs: list[Output], limit: str = "") -> int:
        """Each pass is the number of the action for a row, and the FROM that gives the rows."""
        state, table = self.state, self.origin.stored
        fields = [*(self.old_values or self.target.fields), *(field for each in self.others for field in each.fields)]
        listed = "".join(f", {value} AS f{index}" for index, (_, value) in enumerate(fields))
        found = " UNION ALL ".join(
            f"SELECT {which} AS branch, {self.origin.row_id} AS row_id{listed}{rest}" for which, rest in passes
        )
        old, *others = self._ranges("found")
        scopes = {"MATCHED": Scope([old, *others]), "TARGET": Scope(others), "SOURCE": Scope([old])}
        branches = [branch_of(state, self.translator, action, old, scopes[action.when]) for action in actions]
        for action, assignments in zip(actions, branches, strict=True):
            if action.verb == "INSERT" and (outputs or not assignments):
                missing = (each for each in table.columns if each not in assignments and not each.is_computed)
                assignments |= {column: rows.default(state, column) for column in missing}
        selected = ["found.*" if outputs else "found.branch, found.row_id"]
        for index, column in enumerate(table.columns):
            if cases := [f"WHEN {n} THEN {each[column]}" for n, each in enumerate(branches) if column in each]:
                selected.append(f"CASE found.branch {' '.join(cases)} END AS n{index}")
        # In an UPDATE or DELETE, a row that joins to several is changed once.
        once = "DISTINCT ON (found.row_id) " * (not self.is_merge and actions[0].verb != "INSERT")
        sql = f"SELECT {once}{', '.join(selected)} FROM ({found} OFFSET 0) AS found WHERE found.branch IS NOT NULL"
        with state.staged(f"{self.translator.head}{sql}{limit}", table) as (stage, count):
            self._apply(stage, actions, branches)
            for output in outputs:
                self._output(stage, output, actions, branches)
        return count

    def _ranges(self, alias: str) -> list[Range]:
        """The target and the other tables, as they are seen in the rows that were found."""
        ranges, place = [], 0
        for each in (self.target, *self.others):
            seen = [(name, Value(f"{alias}.f{place + n}", value.type)) for n, (name, value) in enumerate(each.fields)]
            ranges.append(Range(each.qualifier, seen))
            place += len(seen)
        pairs = zip(ranges[0].fields, self.target.fields, strict=True)
        shown = {new.sql: column for (_, new), (_, old) in pairs if (column := self.origin.columns.get(old.sql))}
        ranges[0].origin = replace(self.origin, columns=shown)
        return ranges

    def _new(self, column: StoredColumn) -> Value:
        return Value(f"stage.n{self.origin.stored.columns.index(column)}", column.type)

    def _apply(self, stage: str, actions: list[Action], branches: list[Assignments]) -> None:
        state, table = self.state, self.origin.stored
        if self.is_merge and any(action.verb == "UPDATE" for action in actions):
            updates = ", ".join(str(n) for n, action in enumerate(actions) if action.verb == "UPDATE")
            repeated = f"GROUP BY row_id HAVING count(row_id) > 1 AND bool_or(branch IN ({updates}))"
            if state.ask(f"EXISTS (SELECT 1 FROM {stage} {repeated})"):
                raise Failure(8672, _TWICE)
        for number in sorted(range(len(actions)), key=lambda number: _ORDER.index(actions[number].verb)):
            chosen = f"{stage} AS stage WHERE stage.branch = {number}"
            joined = f"{chosen} AND {state.engine('row id', 'changed')} = stage.row_id"
            new = {column: self._new(column) for column in branches[number]}
            if actions[number].verb == "INSERT":
                rows.add(state, table, new, f" FROM {chosen}")
            elif new:
                settings = ", ".join(f"{column.sql} = {value}" for column, value in new.items())
                state.execute(f"UPDATE {table.sql} AS changed SET {settings} FROM {joined}")
            else:
                state.execute(f"DELETE FROM {table.sql} AS changed USING {joined}")

    def _output(self, stage: str, output: Output, actions: list[Action], branches: list[Assignments]) -> None:
        old, *others = self._ranges("stage")
        assert old.origin
        inserted = []
        for name, before in old.fields:
            column = old.origin.columns.get(before.sql)
            cases = (
                f"WHEN {number} THEN {self._new(column) if column and column in branches[number] else before}"
                for number, action in enumerate(actions)
                if action.verb != "DELETE"
            )
            is_known = column and not column.is_computed
            sql = f"CASE stage.branch WHEN -1 THEN {before} {' '.join(cases)} END" if is_known else "_sqlpipe_unknown"
            inserted.append((name, replace(before, sql=sql)))
        verbs = " ".join(f"WHEN {number} THEN '{action.verb}'" for number, action in enumerate(actions))
        verb = Range(("",), [("$action", Value(f"CASE stage.branch {verbs} END", types.Type("nvarchar", 10)))])
        scope = Scope([Range(("inserted",), inserted), Range(("deleted",), old.fields), verb, *others])
        names, values, _ = map(list, zip(*self.translator.items(output.items, scope), strict=True))
        if any("_sqlpipe_unknown" in value.sql for value in values):
            raise refuse("OUTPUT of a computed column's new value")
        relation = Relation(names, values, f" FROM {stage} AS stage")
        if not output.into:
            self.state.keep(relation.shown())
            return
        self.state.writable(table := self.state.stored(output.into))
        assignments = rows.fitted(self.state, rows.insertable(self.state, table, output.columns), relation.values)
        rows.add(self.state, table, assignments, relation.rest)
