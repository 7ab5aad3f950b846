"""A setting written in ADF's language."""

import re
from collections.abc import Iterator
from typing import Any

from sqlpipe.adf.expressions import evaluation
from sqlpipe.adf.expressions.functions.table import Clock, Environment
from sqlpipe.adf.expressions.syntax import Access, Call, Constant, Node, parse
from sqlpipe.adf.expressions.values import Mistake
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import Expression, Reference, Scope, Value

_ROOTS = {
    "parameters": "params",
    "variables": "variables",
    "activity": "activities",
    "item": "item",
    "dataset": "dataset",
    "linkedService": "linked_service",
}
_ROOTS_IN_PIPELINE = {"parameters": "params", "globalparameters": "globals"}
_MARGIN = 50


def is_expression(text: str) -> bool:
    """Whether the text needs evaluating, if only to undo an escape."""
    return text.startswith("@") or "@{" in text


class AdfExpression(Expression):
    def __init__(self, source: str, place: Place, now: Clock) -> None:
        self.source, self.place, self._now = source, place, now
        try:
            self._tree = parse(source)
        except Mistake as mistake:
            raise self._located(mistake) from None

    def evaluate(self, scope: Scope) -> Any:
        try:
            return evaluation.evaluate(self._tree, Environment(scope, self._now))
        except Mistake as mistake:
            raise self._located(mistake) from None

    def parts(self, scope: Scope) -> list[str | Value]:
        """The author's literal text, apart from the values that are interpolated or concatenated with it."""
        try:
            return list(evaluation.parts(self._tree, Environment(scope, self._now)))
        except Mistake as mistake:
            raise self._located(mistake) from None

    def references(self) -> Iterator[Reference]:
        return self._references(self._tree)

    def _references(self, node: Node) -> Iterator[Reference]:
        owner, keys = (node.owner, [step.key for step in node.steps]) if isinstance(node, Access) else (node, [])
        if isinstance(owner, Call):
            keys = [*owner.arguments, *keys]
            names = [key.value if isinstance(key, Constant) and isinstance(key.value, str) else None for key in keys]
            names += [None, None]
            root = _ROOTS.get(owner.function.name)
            if owner.function.name == "pipeline":
                root = _ROOTS_IN_PIPELINE.get((names.pop(0) or "").lower())
            if root:
                yield Reference(root, names[0], self.place, names[1])
        for key in keys:
            yield from self._references(key)

    def _located(self, mistake: Mistake) -> SqlpipeError:
        position = mistake.position or 0
        before, after = self.source[:position].rpartition("\n")[2], self.source[position:].partition("\n")[0]
        line = self.source.count("\n", 0, position) + 1
        where = f"line {line}, " * ("\n" in self.source.rstrip()) + f"character {len(before) + 1}"
        error = SqlpipeError(f"{mistake.message}, at {where} of the expression", self.place, mistake.hint)
        # The text around an @{ } may be a connection string, and half of a secret could not be masked.
        if "@{" in before + after[:2]:
            before, after = before[max((before + after[:2]).rfind("@{"), 0) :], "".join(after.partition("}")[:2])
        if len(before) > _MARGIN:
            before = re.sub(r"^[^\s,(]*", "...", before[-_MARGIN:])
        if len(after) > _MARGIN:
            after = re.sub(r"[^\s,()]*$", "", after[:_MARGIN]) + "..."
        error.excerpt = f"{before}{after.rstrip()}\n  {' ' * len(before)}^".replace("\t", " ")
        return error
