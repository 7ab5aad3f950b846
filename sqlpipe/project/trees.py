"""Turns YAML trees into trees of expressions."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from sqlpipe.project import yaml
from sqlpipe.spec.base import Spec, as_text, fields_by_key
from sqlpipe.spec.errors import Place, Problems, SqlpipeError
from sqlpipe.spec.expressions import Deferred, Lazy, Leaf, evaluate
from sqlpipe.sql.templates import PathTemplate, SqlTemplate, Template, UrlTemplate, has_jinja

T = TypeVar("T", bound=Spec)
Reader = Callable[[Any, Place], Any]


class Trees:
    """`readers` says how to read the kinds of leaf that need more of the project than its functions."""

    def __init__(self, functions: Mapping[str, Any], readers: Mapping[Leaf, Reader] | None = None) -> None:
        self.functions = functions
        self.readers: dict[Leaf, Reader] = {
            Leaf.SQL: lambda tree, place: SqlTemplate(_text(tree, place), place, functions),
            Leaf.PATH: lambda tree, place: PathTemplate(_text(tree, place), place, functions),
            Leaf.URL: lambda tree, place: UrlTemplate(_text(tree, place), place, functions),
            Leaf.FILTER: lambda tree, place: (
                SqlTemplate(tree, place, functions) if isinstance(tree, str) else self.values(tree, place)
            ),
            Leaf.LAZY: lambda tree, place: Lazy(self.values(tree, place)),
            Leaf.CONDITION: self._condition,
            **(readers or {}),
        }

    def with_readers(self, readers: Mapping[Leaf, Reader]) -> "Trees":
        return Trees(self.functions, {**self.readers, **readers})

    def values(self, tree: Any, place: Place) -> Any:
        if isinstance(tree, str):
            return Template(tree, place, self.functions) if has_jinja(tree) else tree
        if not isinstance(tree, dict | list):
            return tree
        problems, compiled = Problems(), {}
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            with problems.gather():
                compiled[key] = self.values(value, place / key)
        problems.refuse()
        return compiled if isinstance(tree, dict) else list(compiled.values())

    def render(self, tree: Any, place: Place, scope: Mapping[str, Any] | None = None) -> Any:
        return evaluate(self.values(tree, place), scope or {})

    def settings(self, spec: type[T], tree: Any, place: Place, problems: Problems) -> Deferred[T]:
        """Checked as far as they can be before a run. A key that has a problem is left out."""
        fields, compiled, broken = fields_by_key(spec), {}, set()
        for key, value in yaml.mapping(tree, place, "these settings").items():
            marks = fields[key].metadata if key in fields and value not in (None, "") else ()
            read = next((self.readers[mark] for mark in marks if isinstance(mark, Leaf)), self.values)
            broken.add(key)
            with problems.gather(place / key):
                compiled[key] = read(value, place / key)
                broken.remove(key)
        deferred = Deferred(spec, compiled, place)
        with problems.gather(place):
            deferred.check(broken)
        return deferred

    def _condition(self, tree: Any, place: Place) -> Lazy:
        condition = self.values(tree, place)
        is_expression = isinstance(condition, Template) and (condition.lone_expression or "{%" in tree)
        if not (is_expression or isinstance(condition, bool)):
            hint = 'Put the whole of it inside one pair of braces: "{{ params.n > 3 }}"'
            raise SqlpipeError("this condition is text, so it would always hold", place, hint)
        return Lazy(condition)


def _text(tree: Any, place: Place) -> str:
    if not isinstance(text := as_text(tree), str):
        raise SqlpipeError(f"'{place.path[-1]}': expected text", place)
    return text
