"""A flow's parameters. Each becomes a value or, if ADF would compute it for each row, an expression."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from sqlpipe.adf.dataflow import syntax, types
from sqlpipe.adf.dataflow.expressions import cast, compile_value, constant, literal
from sqlpipe.adf.dataflow.program import Program
from sqlpipe.adf.dataflow.scope import UNDECIDED, Scope, Surroundings, Value
from sqlpipe.adf.dataflow.tree import Call, Literal, Mistake, Name, Node, Parameter, Variable
from sqlpipe.adf.dataflow.walking import walk
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import Unknown

_ROW_FUNCTIONS = re.compile(r"by(Name|Names|Position|Path|Origin|Origins)|column(s|Names)|has(Column|Path)")


class Code(NamedTuple):
    """Text that ADF reads again, as an expression of the flow's."""

    text: str


class Given(NamedTuple):
    """A value from the command line."""

    value: Any


def as_adf_passes(value: Any) -> Any:
    """`{text: ...}` is what the editor writes as '@{...}'. Whatever it holds, it stays text."""
    if isinstance(value, Mapping) and value.keys() == {"text"}:
        text = value["text"]
        is_literal = type(text) is str and re.fullmatch(r"(?:[^'\\]|\\.)*", text, re.DOTALL)
        return Code(f"'{text}'") if is_literal else text
    return Code(value) if type(value) is str else value


def names_in(program: Program) -> set[str]:
    nodes = walk(node for step in program.steps for node in step.arguments)
    found = (each.name for each in nodes if isinstance(each, Variable))
    return {name[1:] for name in found if re.fullmatch(r"\$(?!\$|\d$).+", name)}


def undecided(program: Program) -> dict[str, Value]:
    """For `check`. An activity may pass what the script does not declare."""
    return dict.fromkeys((*program.parameters, *names_in(program)), UNDECIDED)


def bind(program: Program, given: Mapping[str, Any], around: Surroundings) -> dict[str, Value | Node]:
    lowered, bound = {name.lower(): value for name, value in given.items()}, dict[str, Value | Node]()
    declared = {name.lower(): each for name, each in program.parameters.items()}
    for name in sorted(names_in(program)):
        parameter = declared.get(name.lower(), Parameter(types.ANY, None))
        value = lowered.get(name.lower(), parameter.default)
        if value is None and name.lower() not in lowered:
            hint = "Pass it in the activity's parameters, or give it a default."
            raise SqlpipeError(f"the data flow's parameter '{name}' has no value", program.origin.place, hint)
        if isinstance(value, Unknown) and parameter.default is not None:
            value = parameter.default
        try:
            bound[name] = _bound(value, parameter, Scope(around))
        except Mistake as mistake:
            message = f"the data flow's parameter '{name}': {mistake.message}"
            raise SqlpipeError(message, program.origin.place, mistake.hint) from None
    return bound


def _bound(value: Any, parameter: Parameter, scope: Scope) -> Value | Node:
    kind, value = parameter.type, value.value if isinstance(value, Given) else value
    if isinstance(value, Code):
        value = _read(value.text, is_text=kind.name in ("string", "any"))
    if isinstance(value, Node):
        if any(map(_reads_row, walk([value]))):
            return value
        # Worked out now, so that uuid() or the like has one value.
        fixed = literal(constant(value, scope), compile_value(value, scope).type)
    else:
        fixed = literal(str(value) if isinstance(value, Unknown) else value)
    if kind == types.ANY:
        return fixed
    converted = cast(fixed, kind)
    is_lost = f"SELECT {converted.sql} IS NULL AND CAST({fixed.sql} AS VARCHAR) <> ''"
    if fixed.type != kind and scope.around.fetch(is_lost)[0][0]:
        raise Mistake(f"its value is not {'an' if str(kind)[0] in 'aeiou' else 'a'} {kind}")
    return converted


def _read(text: str, *, is_text: bool) -> Node | str:
    """Text that is no expression is taken as it stands. So is one like 2024-01-31, where text is wanted."""
    with suppress(Mistake):
        node = syntax.expression(text)
        is_spelled = any(
            (isinstance(each, Literal) and each.type == types.STRING)
            or (isinstance(each, Call) and each.name[0].isalpha())
            for each in walk([node])
        )
        is_date = re.match(r"\s*\d+[-/]\d+[-/]\d", text)
        if is_spelled or not (is_text or is_date or any(map(_reads_row, walk([node])))):
            return node
    return text


def _reads_row(node: Node) -> bool:
    return isinstance(node, Name) or (isinstance(node, Call) and bool(_ROW_FUNCTIONS.fullmatch(node.name)))
