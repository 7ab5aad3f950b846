"""Steps that choose or compute columns, a row at a time."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from sqlpipe.adf.dataflow import mappings, types
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import cast
from sqlpipe.adf.dataflow.expressions.terms import never_empty
from sqlpipe.adf.dataflow.mappings import Wanted
from sqlpipe.adf.dataflow.scope import ROW, Field, Grouping, Scope, Value
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Call, Mistake, Name, Node, Variable
from sqlpipe.adf.dataflow.walking import rewritten, walk


def select(step: Building) -> Stream:
    items = step.items("mapColumn")
    fields = mappings.mapped(step, step.scope(), items)
    return step.selecting(step.input, fields, **mappings.is_closed(step, items))


def derive(step: Building, grouping: Grouping | None = None) -> Stream:
    """A name means the input's column. Failing that, it means one that this step made earlier.

    Those, and locals, are computed once, in a CTE before the step's own.
    """
    stream, scope = step.input, step.scope(grouping=grouping)
    wanted = list(mappings.wanted(step, step.assignments(), scope))
    known = {each.name.lower() for each in scope.fields}
    reads = [_names_in(each) - known for each in wanted]
    shared, values = set().union(*reads), dict[int, Value]()
    variables: dict[str, Value] = {}
    for index in _locals_first(wanted, reads):
        each = wanted[index]
        spelled = {node.name: node.name.lower() for node in walk([each.value]) if isinstance(node, Name | Variable)}
        seen = {name: variables[lower] for name, lower in spelled.items() if lower in variables}
        stream, each = _unfolded(step, stream, each, inner := replace(scope, variables=seen))
        values[index] = value = each.compiled(inner)
        if each.name.lower() in shared:
            stream = step.hiding(stream, {(hidden := f"_sqlpipe_{index}_{each.name}"): value.sql})
            values[index] = variables[each.name.lower()] = Value(stream.hidden[hidden], value.type)
    fields = [step.field(each.name, values[at]) for at, each in enumerate(wanted) if not each.name.startswith(":")]
    return step.adding(stream, fields, dropping=stream.hidden.keys() - step.input.hidden.keys())


def _unfolded(step: Building, stream: Stream, column: Wanted, scope: Scope) -> tuple[Stream, Wanted]:
    """With a row for each item of an array in unfold(), or one of NULL if it has none."""
    variables = dict(column.variables)

    def item(node: Node) -> Node | None:
        nonlocal stream
        if not (isinstance(node, Call) and node.name == "unfold" and len(node.arguments) == 1):
            return None
        array = Wanted("", rewritten(node.arguments[0], item), variables).compiled(scope)
        if array.type.name not in ("array", "any"):
            raise Mistake(f"unfold() takes an array, not {array.type}", at=node.at)
        name = f"_sqlpipe_item_{len(stream.hidden)}"
        stream = step.hiding(stream, {name: f"unnest({never_empty(array)})"})
        variables[name] = Value(name, array.type.item) if array.type.parts else array
        return Name(name, at=node.at)

    value = rewritten(column.value, item)
    return stream, column._replace(value=value, variables=variables)


def _names_in(column: Wanted) -> set[str]:
    return {each.name.lower() for each in walk([column.value]) if isinstance(each, Name | Variable)}


def _locals_first(wanted: list[Wanted], reads: list[set[str]]) -> list[int]:
    """The editor writes locals last, and in any order."""
    places = {each.name.lower(): index for index, each in enumerate(wanted) if each.name.startswith(":")}
    needs = {index: [places[name] for name in reads[index] if name in places] for index in places.values()}
    try:
        first = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise Mistake(f"the local '{wanted[error.args[1][0]].name[1:]}' depends on itself") from None
    return first + [index for index in range(len(wanted)) if index not in needs]


def surrogate_key(step: Building) -> Stream:
    start, stride = step.option("startAt", 1), step.option("stepValue", 1)
    number = f"row_number() OVER ({f'ORDER BY {ROW}' * (ROW in step.input.hidden)})"
    key = Value(number if (start, stride) == (1, 1) else f"({start} + ({number} - 1) * {stride})", types.LONG)
    return step.adding(step.input, numbers(step, key))


def numbers(step: Building, value: Value) -> list[Field]:
    """The one column that output() declares."""
    if len(declared := step.declared()) != 1:
        raise Mistake(f"{step.step.operation}() needs one column in output()", "Write output(name as long).")
    return [step.field(name, cast(value, kind)) for name, kind in declared.items()]
