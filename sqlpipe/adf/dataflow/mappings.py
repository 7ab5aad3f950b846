"""Lists of columns to make: by name, by assignment, and by pattern."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.building import Building, is_pattern
from sqlpipe.adf.dataflow.expressions import compile_value, condition
from sqlpipe.adf.dataflow.scope import UNDECIDED, Field, Scope, Value
from sqlpipe.adf.dataflow.tree import Assignment, Call, Literal, Mistake, Name, Node, Variable
from sqlpipe.adf.dataflow.walking import path_of, rewritten, walk
from sqlpipe.sql.values import string

_FACTS = {"name": types.STRING, "type": types.STRING, "stream": types.STRING, "origin": types.STRING}
_FACTS |= {"position": types.INTEGER}


class Wanted(NamedTuple):
    """A column, not yet compiled."""

    name: str
    value: Node
    variables: Mapping[str, Value] = {}
    matched: Field | None = None
    """The column that a pattern made it for."""

    def compiled(self, scope: Scope) -> Value:
        return compile_value(self.value, replace(scope, variables={**scope.variables, **self.variables}))


def wanted(step: Building, items: Iterable[Node], scope: Scope) -> Iterator[Wanted]:
    for item in items:
        if isinstance(item, Call) and is_pattern(item):
            yield from _each(step, item, scope)
        elif isinstance(item, Assignment):
            if (name := _name_of(step, item.target, scope)) is not None:
                yield _with_members(step, name, item.value, scope)
        elif path := path_of(item):
            yield Wanted(path[-1], item)
        else:
            raise Mistake("this expression needs a name", "Write name = expression.", item.at)


def _with_members(step: Building, name: str, value: Node, scope: Scope) -> Wanted:
    """Each pattern inside a structure gives way to the members that it makes."""
    variables: dict[str, Value] = {}

    def members(node: Node) -> Iterator[Node]:
        for each in wanted(step, [node], scope):
            variables[key := f"$_sqlpipe_{len(variables)}"] = each.compiled(scope)
            yield Assignment(Name(each.name), Variable(key), node.at)

    def expanded(node: Node) -> Node | None:
        if not (isinstance(node, Call) and node.name == "@()" and any(map(is_pattern, node.arguments))):
            return None
        parts = tuple(
            part
            for each in node.arguments
            for part in (members(each) if is_pattern(each) else [rewritten(each, expanded)])
        )
        if not step.flow.ground.reads:
            variables[key := f"$_sqlpipe_{len(variables)}"] = UNDECIDED
            return Variable(key)
        if not parts:
            raise Mistake("no column matches, so this structure has no members", at=node.at)
        return node._replace(arguments=parts)

    return Wanted(name, rewritten(value, expanded), variables)


def fields(step: Building, items: Iterable[Node], scope: Scope) -> list[Field]:
    return [step.field(each.name, each.compiled(scope)) for each in wanted(step, items, scope)]


def mapped(step: Building, scope: Scope, items: Sequence[Node] | None = None) -> list[Field]:
    """The columns of mapColumn(). Without it, all of them."""
    items = step.items("mapColumn") if items is None else items
    skips_inputs, skips_outputs = (step.option(f"skipDuplicateMap{side}", False) for side in ("Inputs", "Outputs"))
    everything = (Wanted(each.name, Variable("$$"), {"$$": each.value}, each) for each in scope.fields)
    found, inputs, outputs = [], set(), set()
    for each in wanted(step, items, scope) if items else everything:
        source = each.matched.name if each.matched else each.value.name if isinstance(each.value, Name) else ""
        if skips_inputs and isinstance(each.value, Name) and not each.value.stream:
            # The repeats of a name are gone, so it means the first.
            first = next((field.value for field in scope.fields if field.name == source), None)
            each = each._replace(variables={source: first}) if first else each
        is_repeat = skips_inputs and each.matched and source.lower() in inputs
        if not (is_repeat or (skips_outputs and each.name.lower() in outputs)):
            found.append(step.field(each.name, each.compiled(scope)))
            inputs.add(source.lower())
            outputs.add(each.name.lower())
    return found


def is_closed(step: Building, items: Sequence[Node]) -> dict[str, Any]:
    """In `check`: a list with no pattern says just what the columns are, whatever came before."""
    return {} if not items or any(map(is_pattern, items)) else {"may_drift": False, "is_open": step.is_undecided}


def _name_of(step: Building, target: Node, scope: Scope) -> str | None:
    if isinstance(target, Name) or (isinstance(target, Variable) and target.name.startswith(":")):
        return target.name
    name = step.value_of(target, None, scope)
    return None if name is None else str(name)


def _each(step: Building, pattern: Call, scope: Scope) -> Iterator[Wanted]:
    """`each(struct, match(condition), patternMatch(regex), name = value)`, in which every part is optional."""
    tests = [each for each in pattern.arguments if isinstance(each, Call) and each.name in ("match", "patternMatch")]
    rules = [each for each in pattern.arguments if isinstance(each, Assignment)]
    rules = rules or [Assignment(Variable("$$"), Variable("$$"))]
    owners = [each for each in pattern.arguments if not any(each is other for other in (*tests, *rules))]
    prefix, candidates = _members(step, owners[0], scope) if owners else ("", scope.fields)
    if bare := next((each for each in tests if len(each.arguments) != 1), None):
        raise Mistake(f"{bare.name}() takes one argument", at=bare.at)
    regexes = [string(step.value_of(each.arguments[0], "^$", scope)) for each in tests if each.name == "patternMatch"]
    groups = {each.name for each in walk(rules) if isinstance(each, Variable) and re.fullmatch(r"\$[1-9]", each.name)}
    texts = {"$$": "name", "$0": f"({string(prefix)} || name)"}
    texts |= {group: f"regexp_extract(name, {regexes[0]}, {group[1]})" if regexes else "name" for group in groups}
    facts = {name: Value(f'"{name}"', kind) for name, kind in _FACTS.items()}
    about = replace(scope, variables=facts | {name: Value(sql, types.STRING) for name, sql in texts.items()})
    conditions = [each.arguments[0] for each in tests if each.name == "match"]
    names = [rule.target for rule in rules]
    values = [compile_value(each, about) for each in (*conditions, *names)]
    if any(each.type == types.ANY for each in values) or _reads_parameters(step, [*conditions, *names]):
        step.is_undecided = True
        return
    where = [*(condition(each, about) for each in conditions), *(f"regexp_matches(name, {each})" for each in regexes)]
    select = ", ".join(['"position"', *texts.values(), *(each.sql for each in values[len(conditions) :])])
    rows = _described(candidates, scope.stream, conditions)
    sql = f"SELECT {select} FROM {rows} WHERE {' AND '.join(where) or 'TRUE'} ORDER BY 1"
    for position, *found in scope.around.fetch(sql) if candidates else ():
        column = candidates[position - 1]
        variables = {name: Value(string(text), types.STRING) for name, text in zip(texts, found, strict=False)}
        # With no regex, old scripts write $1 for $$.
        variables |= dict.fromkeys(["$$"] if regexes else texts.keys() - {"$0"}, column.value)
        variables |= {name: Value(string(text), types.STRING) for name, text in _facts_of(column, scope).items()}
        for rule, name in zip(rules, found[len(texts) :], strict=True):
            yield Wanted(str(name), rule.value, variables, column)


def _reads_parameters(step: Building, nodes: list[Node]) -> bool:
    known = step.flow.around.parameters
    used = (each.name[1:] for each in walk(nodes) if isinstance(each, Variable) and each.name.startswith("$"))
    return any(name in known and known[name].type == types.ANY for name in used)


def _facts_of(column: Field, scope: Scope) -> dict[str, str]:
    """What a pattern's value may say of its column, unless a real column has that name."""
    facts = {"name": column.name, "type": str(column.type), "origin": column.origin}
    return {name: text for name, text in facts.items() if all(each.name.lower() != name for each in scope.fields)}


def _described(columns: Sequence[Field], stream: str, conditions: list[Node]) -> str:
    """A row for each column. Scripts compare a type with both 'decimal' and 'decimal(10,2)'."""
    is_plain = any(isinstance(each, Literal) and each.value == "decimal" for each in walk(conditions))
    rows = []
    for position, each in enumerate(columns, 1):
        kind = "decimal" if is_plain and each.type.name == "decimal" else str(each.type)
        texts = (each.name, kind, each.streams[0] if each.streams else stream, each.origin)
        rows.append(f"({', '.join(map(string, texts))}, {position})")
    return f'(VALUES {", ".join(rows)}) AS columns(name, "type", stream, origin, "position")'


def _members(step: Building, owner: Node, scope: Scope) -> tuple[str, tuple[Field, ...]]:
    kind = compile_value(owner, scope).type
    while kind.name == "array":
        kind = kind.item
    step.is_undecided |= kind == types.ANY
    if kind.name not in ("struct", "any"):
        raise Mistake("expected match(), patternMatch() or a complex column here", at=owner.at)
    members = {name: Call(".", (owner, Literal(name, types.STRING)), owner.at) for name in kind.names}
    found = (step.field(name, compile_value(member, scope)) for name, member in members.items())
    return "".join(f"{name}." for name in path_of(owner)), tuple(found)


def ordering(step: Building, scope: Scope, *, ignores_case: bool = False) -> list[str]:
    """The terms of ORDER BY for each `asc(value, nulls_first)` and `desc(...)`."""
    terms = []
    for clause in step.clauses("asc", "desc"):
        if not clause.arguments:
            raise Mistake(f"{clause.name}() needs a column", at=clause.at)
        key, *flags = clause.arguments
        value, direction = compile_value(key, scope), clause.name.upper()
        sql = f"lower({value.sql})" if ignores_case and value.type == types.STRING else value.sql
        nulls_first = step.value_of(flags[0], True) if flags else direction == "ASC"
        terms.append(f"{sql} {direction} NULLS {'FIRST' if nulls_first else 'LAST'}")
    return terms
