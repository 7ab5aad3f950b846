"""Steps that choose, order or mark rows."""

from sqlpipe.adf.dataflow import mappings
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import condition
from sqlpipe.adf.dataflow.scope import CHANGE, ROW
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Mistake

_BRANCH = "_sqlpipe_branch"


def filter_(step: Building) -> Stream:
    return step.where(step.input, condition(step.condition(), step.scope()))


def split(step: Building) -> list[Stream]:
    """Conditions are judged once, so that a random one still sends each row down one branch."""
    branches, is_disjoint = step.step.branches, step.option("disjoint", False)
    conditions = [condition(each, step.scope()) for each in step.expressions()]
    if not conditions or len(branches) - len(conditions) not in (0, 1):
        hint = "Name a branch for each, and perhaps one for the rest: ~> name@(first, rest)."
        raise Mistake(f"split() has {len(conditions)} conditions and {len(branches)} branches", hint)
    if is_disjoint:
        marks = {f"{_BRANCH}_{index}": f"coalesce({each}, FALSE)" for index, each in enumerate(conditions)}
        tests = [*marks, f"NOT ({' OR '.join(marks)})"]
    else:
        cases = " ".join(f"WHEN {each} THEN {index}" for index, each in enumerate(conditions))
        marks = {_BRANCH: f"CASE {cases} ELSE {len(conditions)} END"}
        tests = [f"{_BRANCH} = {index}" for index in range(len(branches))]
    judged = step.hiding(step.input, marks)
    if step.flow.uses(*(f"{step.name}@{branch}" for branch in branches)) > 1:
        step.flow.keep(judged)
    select = f"SELECT * EXCLUDE ({', '.join(marks)}) FROM {judged.alias}"
    return [
        step.stream(f"{select} WHERE {test}", judged, name=f"{step.name}@{branch}", hidden=step.input.hidden)
        for branch, test in zip(branches, tests, strict=False)
    ]


def sort(step: Building) -> Stream:
    terms = mappings.ordering(step, step.scope(), ignores_case=step.option("caseInsensitive", False))
    if not terms:
        raise Mistake("sort() needs asc() or desc()")
    # Ties keep the order that they had.
    order = ", ".join([*terms, ROW])
    return step.hiding(step.numbered(step.input), {ROW: f"row_number() OVER (ORDER BY {order})"}, is_sorted=True)


def alter_row(step: Building) -> Stream:
    cases, changes = list[str](), set[str]()
    otherwise, others = step.input.hidden.get(CHANGE, "'insert'"), step.input.changes
    for clause in reversed(step.clauses("insertIf", "updateIf", "upsertIf", "deleteIf")):
        if len(clause.arguments) != 1:
            raise Mistake(f"{clause.name}() takes one condition", at=clause.at)
        change = clause.name[:-2].lower()
        if (when := condition(clause.arguments[0], step.scope())) == "TRUE":
            cases, changes, otherwise, others = [], set(), f"'{change}'", frozenset({change})
        else:
            cases.insert(0, f"WHEN {when} THEN '{change}'")
            changes.add(change)
    mark = f"CASE {' '.join(cases)} ELSE {otherwise} END" if cases else otherwise
    return step.hiding(step.input, {CHANGE: mark}, changes=others | changes)
