"""Steps with more than one input."""

from dataclasses import replace
from typing import NamedTuple

from sqlpipe.adf.dataflow import mappings
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import cast, common_type, condition
from sqlpipe.adf.dataflow.scope import CHANGE, ERRORS, MATCH, ROW, Field, Scope, Value
from sqlpipe.adf.dataflow.streams import Names, Stream, hidden_columns, named, through
from sqlpipe.adf.dataflow.tree import Call, Mistake, Name, Node
from sqlpipe.adf.dataflow.types import NULL
from sqlpipe.adf.dataflow.walking import rewritten

_JOINS = {"inner": "INNER", "cross": "INNER", "left": "LEFT", "right": "RIGHT", "outer": "FULL"}
_JOINS |= {"left_outer": "LEFT", "right_outer": "RIGHT", "full_outer": "FULL"}
_UNMARKED = {CHANGE: "'insert'", ERRORS: "[]"}


class Pair(NamedTuple):
    """Two streams side by side."""

    left: Stream
    right: Stream
    scope: Scope
    right_side: str
    """For a FROM clause."""

    @classmethod
    def of(cls, step: Building, left: Stream, right: Stream) -> "Pair":
        alias = right.alias if right.alias != left.alias else Names([left.alias]).take("other")
        seen = through(left, left.alias), through(right, alias)
        return cls(*seen, step.scope(*seen), right.alias if alias == right.alias else f"{right.alias} AS {alias}")

    def on(self, node: Node) -> str:
        """In `id == id`, one is the left's and the other the right's."""

        def sided(node: Node) -> Node | None:
            match node:
                case Call("==" | "===" | "<=>", (Name(a, ""), Name(b, ""))) if a.lower() == b.lower():
                    return node._replace(
                        arguments=(Name(a, self.left.name, node.at), Name(b, self.right.name, node.at))
                    )
            return None

        return condition(rewritten(node, sided), self.scope)


def _left(step: Building) -> Stream:
    """A join loses the rows' order, so if a later step needs that, they are numbered first."""
    return step.numbered(step.input) if step.flow.needs_order else step.input


def join(step: Building) -> Stream:
    kind = _JOINS[step.choice("joinType", *_JOINS)]
    step.choice("matchType", "exact")
    left, right = _left(step), step.inputs[1]
    pair = Pair.of(step, left, right)
    conditions = step.expressions()
    on = " AND ".join(map(pair.on, conditions)) or "TRUE"
    return _joined(step, (left, right), pair, f"{kind} JOIN {pair.right_side} ON {on}")


def _joined(step: Building, inputs: tuple[Stream, Stream], pair: Pair, rest: str, **more: str) -> Stream:
    fields, items = named(pair.scope.fields)
    hidden = {name: sql for name, sql in pair.right.hidden.items() if name in _UNMARKED} | dict(pair.left.hidden)
    hidden |= {name: f"coalesce({hidden[name]}, {blank})" for name, blank in _UNMARKED.items() if name in hidden}
    names = hidden_columns(hidden | more)
    items += [f"{sql} AS {names[name]}" for name, sql in (hidden | more).items()]
    sql = f"SELECT {', '.join(items) or 'NULL'} FROM {inputs[0].alias} {rest}"
    return step.stream(sql, *inputs, fields=fields, hidden=names, changes=_changes(step) | {"insert"})


def _changes(step: Building) -> frozenset[str]:
    return frozenset().union(*(stream.changes for stream in step.inputs))


def lookup(step: Building) -> Stream:
    """Old scripts have no `multiple`, and take every match."""
    is_multiple, pickup = step.option("multiple", True), step.choice("pickup", "any", "first", "last")
    left, right = _left(step) if is_multiple else step.numbered(step.input), step.numbered(step.inputs[1])
    # An earlier step may have given several rows one number.
    left = left if is_multiple else step.hiding(left, {"_sqlpipe_left": "row_number() OVER ()"}, name=left.name)
    pair = Pair.of(step, left, right)
    order = [*mappings.ordering(step, replace(pair.scope, fields=pair.right.fields)), f"{pair.right.hidden[ROW]} ASC"]
    rest = f"LEFT JOIN {pair.right_side} ON {pair.on(step.condition())}"
    if not is_multiple:
        terms = ", ".join(map(_reversed, order) if pickup == "last" else order)
        hidden = dict(pair.left.hidden)
        rest += f" QUALIFY row_number() OVER (PARTITION BY {hidden.pop('_sqlpipe_left')} ORDER BY {terms}) = 1"
        pair = pair._replace(left=replace(pair.left, hidden=hidden))
    is_match = f"({pair.right.hidden[ROW]} IS NOT NULL)"
    names = [MATCH, *(f"{MATCH}_{name.lower()}" for name in (step.name, right.name))]
    return _joined(step, (left, right), pair, rest, **dict.fromkeys(names, is_match))


def _reversed(term: str) -> str:
    opposite = {"ASC": "DESC", "DESC": "ASC", "FIRST": "LAST", "LAST": "FIRST", "NULLS": "NULLS"}
    sql, *words = term.rsplit(" ", 3 if term.endswith(("FIRST", "LAST")) else 1)
    return " ".join([sql, *map(opposite.__getitem__, words)])


def exists(step: Building) -> Stream:
    left, right = _left(step), step.inputs[1]
    pair, kind = Pair.of(step, left, right), "ANTI" if step.option("negate", False) else "SEMI"
    # DuckDB plans NOT EXISTS with an inequality as two joins and a grouping.
    sql = f"SELECT * FROM {left.alias} {kind} JOIN {pair.right_side} ON {pair.on(step.condition())}"
    return step.stream(sql, left, right)


def is_there(pair: Pair, node: Node) -> str:
    return f"EXISTS (SELECT 1 FROM {pair.right_side} WHERE {pair.on(node)})"


def union(step: Building) -> Stream:
    by_name = step.option("byName", True)
    slots: dict[object, list[Field | None]] = {}
    for index, stream in enumerate(step.inputs):
        for position, each in enumerate(stream.fields):
            slot = slots.setdefault(each.name.lower() if by_name else position, [None] * len(step.inputs))
            if slot[index] is not None:
                raise Mistake(f"'{stream.name}' has more than one column called '{each.name}'", "Drop one in a select.")
            slot[index] = each
    given = [[each for each in slot if each] for slot in slots.values()]
    fields, _ = named([found[0]._replace(type=common_type(*(each.type for each in found))) for found in given])
    marks = [name for name in _UNMARKED if any(name in stream.hidden for stream in step.inputs)]
    selects = []
    for index, stream in enumerate(step.inputs):
        values = (own.value if (own := slot[index]) else Value("NULL", NULL) for slot in slots.values())
        _, items = named(
            [each._replace(sql=cast(value, each.type).sql) for each, value in zip(fields, values, strict=True)]
        )
        items += [stream.hidden.get(name) or f"{_UNMARKED[name]} AS {name}" for name in marks]
        selects.append(f"SELECT {', '.join(items) or 'NULL'} FROM {stream.alias}")
    hidden = {name: name for name in marks}
    return step.stream(
        "\n    UNION ALL ".join(selects),
        *step.inputs,
        fields=fields,
        hidden=hidden,
        changes=_changes(step),
        is_sorted=False,
    )
