"""Looks through a tree, or makes a changed copy."""

from collections.abc import Callable, Iterable, Iterator

from sqlpipe.adf.dataflow.tree import Assignment, Call, Literal, Name, Node, Option


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    waiting = list(nodes)
    for node in waiting:
        yield node
        if isinstance(node, Call):
            waiting += node.arguments
        elif isinstance(node, Option | Assignment):
            waiting.append(node.value)
            if isinstance(node, Assignment) and not isinstance(node.target, Name):
                waiting.append(node.target)


def calls_in(nodes: Iterable[Node]) -> Iterator[Call]:
    return (each for each in walk(nodes) if isinstance(each, Call))


def rewritten(node: Node, change: Callable[[Node], Node | None]) -> Node:
    """With each outermost part for which `change` gives a node replaced by that."""
    if (changed := change(node)) is not None:
        return changed
    if isinstance(node, Call):
        return node._replace(arguments=tuple(rewritten(each, change) for each in node.arguments))
    if isinstance(node, Assignment) and not isinstance(node.target, Name):
        node = node._replace(target=rewritten(node.target, change))
    return node._replace(value=rewritten(node.value, change)) if isinstance(node, Option | Assignment) else node


def path_of(node: Node) -> tuple[str, ...]:
    """The names in `a.b.c`. Empty for any other expression."""
    if isinstance(node, Call) and node.name == "." and isinstance(member := node.arguments[1], Literal):
        return (*owner, member.value) if (owner := path_of(node.arguments[0])) else ()
    return (node.name,) if isinstance(node, Name) else ()
