"""INSERT, UPDATE, DELETE and MERGE. A plain one is sent as one statement, and any other goes through a `Stage`."""

from dataclasses import replace

from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.meaning.ctes import Translator
from sqlpipe.connections.tsql.meaning.scopes import Origin, Range, Relation, Scope
from sqlpipe.connections.tsql.meaning.values import typed
from sqlpipe.connections.tsql.running import rows
from sqlpipe.connections.tsql.running.stages import Stage, branch_of
from sqlpipe.connections.tsql.running.state import State
from sqlpipe.connections.tsql.syntax.statements import Action, Insert, Merge, Modify
from sqlpipe.connections.tsql.syntax.tree import Derived, Expr, Joined, Name, Named, Query, Source, Top


def insert(state: State, statement: Insert, given: Relation | None = None) -> int:
    """`given` is the result of the procedure in INSERT ... EXEC."""
    table, translator = state.stored(statement.table), Translator(state, statement)
    state.writable(table)
    columns = [] if statement.rows == [[]] else rows.insertable(state, table, statement.columns)
    if isinstance(statement.rows, list):
        listed = [[*rows.assigned(state, translator, columns, row, Scope()).values()] for row in statement.rows]
        relation = translator.constants(listed) if len(listed) > 1 else Relation([], listed[0], "")
    elif isinstance(statement.rows, Query):
        relation = translator.query(statement.rows, None)
    else:
        assert given
        relation = given
    if statement.top or relation.is_limited:
        relation = translator.wrapped(relation)
        relation.rest += _limit(translator, statement.top)
    assignments = rows.fitted(state, columns, relation.values)
    if assignments and not statement.outputs:
        return rows.add(state, table, assignments, relation.rest, translator.head)
    names = [column.name for column in assignments]
    new = Range(("",), list(zip(names, assignments.values(), strict=True)))
    action = Action("INSERT", names, [Expr("column", statement.at, name=(name,)) for name in names])
    target = translator.range_of(table, "absent", ("",))
    absent = [(name, typed("NULL", value.type, state.engine)) for name, value in target.fields]
    origin = Origin(table, "NULL", dict(zip((value.sql for _, value in target.fields), table.columns, strict=True)))
    stage = Stage(state, translator, replace(target, origin=origin), [new], old_values=absent)
    return stage.run([("0", relation.rest)], [replace(action, when="TARGET")], statement.outputs)


def modify(state: State, statement: Modify) -> int:
    translator, sources = Translator(state, statement, changes_rows=True), statement.sources
    if not (written := _find_target(statement.table, sources)):
        written = Named(statement.table, at=statement.at)
        sources = [written, *sources]
    rest, scope = translator.sources(sources, None)
    qualifier = written.name if isinstance(written, Named) and not written.alias else (written.alias,)
    target = next(each for each in scope.ranges if each.answers_to(qualifier))
    origin = _origin(state, target, [statement.action])
    where = f"\nWHERE {translator.test(statement.where, scope)}" if statement.where else ""
    table = rest.removeprefix("\nFROM ")
    if sources == [written] and table.startswith(origin.stored.sql) and not (statement.top or statement.outputs):
        assignments = branch_of(state, translator, statement.action, target, scope)
        settings = ", ".join(f"{column.sql} = {value}" for column, value in assignments.items())
        verb = f"UPDATE {table} SET {settings}" if settings else f"DELETE FROM {table}"
        return state.execute(f"{translator.head}{verb}{where}")
    stage = Stage(state, translator, target, [each for each in scope.ranges if each is not target])
    # A row that an outer join made up is no row.
    which = f"CASE WHEN {origin.row_id} IS NOT NULL THEN 0 END"
    return stage.run([(which, rest + where)], [statement.action], statement.outputs, _limit(translator, statement.top))


def merge(state: State, statement: Merge) -> int:
    translator = Translator(state, statement, changes_rows=True)
    target_sql, (target,) = translator.source(statement.target, None)
    source_sql, ranges = translator.source(statement.source, None)
    source_sql = f"({source_sql})" if isinstance(statement.source, Joined) else source_sql
    row_id = _origin(state, target, statement.actions).row_id
    scopes = {"MATCHED": Scope([target, *ranges]), "TARGET": Scope(ranges), "SOURCE": Scope([target])}
    on, choices = translator.test(statement.on, scopes["MATCHED"]), dict.fromkeys(scopes, "")
    for index, action in enumerate(statement.actions):
        test = translator.test(action.condition, scopes[action.when]) if action.condition else "TRUE"
        choices[action.when] += f" WHEN {test} THEN {index}"
    matched, new, gone = (f"CASE{choice} END" if choice else "CAST(NULL AS INTEGER)" for choice in choices.values())
    which = f"CASE WHEN {row_id} IS NULL THEN {new} ELSE {matched} END"
    passes = [(which, f" FROM {source_sql} LEFT JOIN {target_sql} ON {on}")]
    if choices["SOURCE"]:
        # Joined with nothing, so that the source's columns are there as NULLs. Postgres has few FULL JOINs.
        is_alone = f"NOT EXISTS (SELECT 1 FROM {source_sql} WHERE {on})"
        passes.append((gone, f" FROM {target_sql} LEFT JOIN {source_sql} ON FALSE WHERE {is_alone}"))
    return Stage(state, translator, target, ranges, is_merge=True).run(passes, statement.actions, statement.outputs)


def _origin(state: State, target: Range, actions: list[Action]) -> Origin:
    if not target.origin:
        raise refuse("changing rows through a view, or through a query that joins or groups")
    state.writable(target.origin.stored, *(action.verb for action in actions))
    return target.origin


def _limit(translator: Translator, top: Top | None) -> str:
    if top and top.percent:
        raise refuse("TOP ... PERCENT in a change")
    return f" LIMIT {translator.count(top.count, None)}" if top else ""


def _find_target(name: Name, sources: list[Source]) -> Named | Derived | None:
    """The table in FROM that an UPDATE or DELETE names, by its alias or else its own name."""
    pending, tables = list(sources), list[Named | Derived]()
    while pending:
        if isinstance(source := pending.pop(), Joined):
            pending += [source.first, *(join.source for join in source.joins)]
        elif isinstance(source, Named | Derived):
            tables.append(source)
    if aliased := [table for table in tables if len(name) == 1 and table.alias.lower() == name[0].lower()]:
        return aliased[0]
    same = [table for table in tables if isinstance(table, Named) and _is_same(table.name, name)]
    if len(same) > 1 and all(table.alias for table in same):
        raise Failure(8154, f"The table '{'.'.join(name)}' is ambiguous.")
    return min(same, key=lambda table: table.alias, default=None)


def _is_same(left: Name, right: Name) -> bool:
    a, b = ([(part or "dbo").lower() for part in ("dbo", *name)[-2:]] for name in (left, right))
    return a == b
