"""Computes the value of a tree."""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlpipe.adf.expressions.functions.table import Environment
from sqlpipe.adf.expressions.syntax import Access, Call, Constant, Node, Step
from sqlpipe.adf.expressions.values import MISSING, Mistake, is_array, member, seen, shown
from sqlpipe.spec.errors import nearest
from sqlpipe.spec.expressions import Unknown, Value


def evaluate(node: Node, environment: Environment) -> Any:
    if isinstance(node, Constant):
        return node.value
    if isinstance(node, Call):
        return _call(node, environment)
    value = evaluate(node.owner, environment)
    for step in node.steps:
        value = _select(value, evaluate(step.key, environment), step, node)
    return value


def parts(node: Node, environment: Environment) -> Iterator[str | Value]:
    """The pieces of a text: what its author typed, and what was computed."""
    if isinstance(node, Constant) and isinstance(node.value, str):
        yield node.value
    elif isinstance(node, Call) and node.function.name == "concat":
        for argument in node.arguments:
            yield from parts(argument, environment)
    else:
        yield Value(evaluate(node, environment))


def _call(node: Call, environment: Environment) -> Any:
    function = node.function
    arguments: list[Any] = []

    def argument(index: int) -> Any:
        arguments.append(evaluate(node.arguments[index], environment))
        return arguments[-1]

    try:
        return function.apply(argument, len(node.arguments), environment)
    except Mistake as mistake:
        if mistake.position is not None:
            raise
        problem = mistake
    except (ValueError, OverflowError) as error:
        problem = Mistake(str(error))
    except RecursionError:
        problem = Mistake("the value nests too deeply")
    listed = ", ".join([*map(shown, arguments[:4]), *["..."] * (len(arguments) > 4)])
    raise Mistake(f"{function.name}({listed}): {problem.message}", problem.hint, node.position) from None


def _select(owner: Any, key: Any, step: Step, node: Access) -> Any:
    if isinstance(owner, Unknown):
        return owner[key]
    if isinstance(key, Unknown):
        return key
    hint = ""
    if isinstance(owner, Mapping) and isinstance(key, str):
        if (found := member(owner, key)) is not MISSING:
            return found
        problem = f"there is no {_kind_of_member(step, node)} {shown(key)}"
        hint = "" if step.is_optional else nearest(key[:200], owner)
    elif is_array(owner) and type(key) is int:
        if 0 <= key < len(owner):
            return seen(owner[key])
        problem = f"the index {key} is outside an array of {len(owner)}"
    elif owner is None:
        problem, hint = f"cannot read {shown(key)} of null", "Write ?. or ?[ ] to get null instead."
    else:
        raise Mistake(f"cannot read {shown(key)} of {shown(owner)}", _selecting_hint(owner), step.position)
    if step.is_optional:
        return None
    raise Mistake(problem, hint, step.position)


def _selecting_hint(owner: Any) -> str:
    if isinstance(owner, str):
        return "It is text. If it holds JSON, read it with json() first."
    return "An array takes a whole number, and an object takes a name."


def _kind_of_member(step: Step, node: Access) -> str:
    name = node.owner.function.name if isinstance(node.owner, Call) else ""
    position = node.steps.index(step)
    is_parameter = position == 0 and name in ("dataset", "linkedService")
    if name == "pipeline" and position == 1 and isinstance(first := node.steps[0].key, Constant):
        is_parameter = str(first.value).lower() in ("parameters", "globalparameters")
    return "parameter" if is_parameter else "property"
