"""What the function of a step is given, and the ways to make its stream in which case matters."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.scope import Field, Value
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.adf.powerquery.calling import Entry, fitted, fitted_all
from sqlpipe.adf.powerquery.conversions import convert
from sqlpipe.adf.powerquery.values import Context, family, scalar


class Turn(NamedTuple):
    step: Building
    context: Context
    function: str

    def taken(self, *given: Any, entry: Entry) -> Stream:
        stream: Stream = entry.build(self, *self.arguments(entry, given))
        return stream

    def arguments(self, entry: Entry, given: Sequence[Any]) -> list[Any]:
        words = ["raw" if each.startswith("table") else each for each in entry.parameters(self.function, len(given))]
        return fitted_all(self.function, words, given, self.context)

    def fit(self, value: Any, word: str) -> Any:
        return fitted(value, word, f"an argument of {self.function}", self.context)

    def lists(self, given: list[Any], signature: str) -> list[list[Any]]:
        """One list such as {"name", type text}, or a list of them. What is left out is None."""
        words = signature.split()
        found = []
        for each in given if not given or isinstance(given[0], list) else [given]:
            if not (isinstance(each, list) and sum("?" not in word for word in words) <= len(each) <= len(words)):
                shape = ", ".join(word.rstrip("!?") for word in words)
                raise Mistake(f"{self.function} takes lists of the form {{{shape}}}")
            found.append(
                [*fitted_all(self.function, words[: len(each)], each, self.context), *[None] * (len(words) - len(each))]
            )
        return found

    def field(self, name: str, value: Any, kind: Type | None = None) -> Field:
        """A type that is only claimed converts nothing, but for numbers to whole ones and currency, as loading does."""
        found = scalar(value)
        is_exact = kind and (kind.name in types.INTEGRALS or kind.name == "decimal")
        if kind and (found.type == types.NULL or (is_exact and family(found.type) == "number")):
            found = convert(found, kind)
        return self.step.field(name, Value(*found))

    def having(self, base: Stream, fields: Sequence[Field], **changes: Any) -> Stream:
        """With just these columns."""
        require_different(each.name for each in fields)
        return self.step.selecting(base, fields, **changes)

    def changing(self, base: Stream, changed: Sequence[Field], added: Sequence[Field] = ()) -> Stream:
        require_different(each.name for each in changed)
        require_different(each.name for each in (*base.fields, *added))
        new = {each.name: each for each in (*changed, *added)}
        fields = [*({each.name: each for each in base.fields} | new).values()]
        if len({each.name.lower() for each in fields}) < len(fields):
            return self.having(base, fields)
        return self.step.adding(base, [*new.values()])

    def replacing(self, base: Stream, old: str, new: Sequence[Field]) -> Stream:
        """With these in the place of one column."""
        if base.is_open:
            return replace(self.having(base, new), fields=())
        return self.having(base, [part for each in base.fields for part in (new if each.name == old else [each])])


def require_different(names: Iterable[str]) -> None:
    for name in (name for name, count in Counter(names).items() if count > 1):
        raise Mistake(f"more than one column is called '{name}'", "Rename one.")
