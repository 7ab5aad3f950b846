"""What is asked for with --select, --exclude and selectors.yml, as a tree of terms."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sqlpipe.spec.base import Spec, Text, Texts
from sqlpipe.spec.errors import Place, SqlpipeError

Indirect = Literal["eager", "cautious", "buildable", "empty"]
"""Which tests a node brings: all; those that read only chosen nodes; those that also read what is above; none."""
_TERM = re.compile(r"(?P<at>@)?(?P<up>\d*\+)?(?:(?P<method>[\w.]+):)?(?P<value>.*?)(?P<down>\+\d*)?", re.DOTALL)


class Choice(Spec):
    """A command's flags that say which nodes it is about."""

    select: Texts = ()
    exclude: Texts = ()
    selector: Text | None = None
    indirect_selection: Indirect = "eager"
    resource_types: Texts = ()
    exclude_resource_types: Texts = ()


class BuildOptions(Choice):
    """And those that say how to build them."""

    full_refresh: bool = False
    fail_fast: bool = False
    warn_error: bool = False
    store_failures: bool = False
    empty: bool = False
    changed: bool = False


@dataclass(frozen=True)
class Term:
    text: str
    method: str
    value: str
    up: int | None = 0
    """How many steps above the matches to take. None is all."""
    down: int | None = 0
    parents_of_children: bool = False
    indirect: Indirect | None = None
    place: Place | None = None

    @classmethod
    def parse(cls, text: str, place: Place | None = None) -> "Term":
        found = _TERM.fullmatch(text)
        assert found is not None
        if not (value := found["value"]):
            raise SqlpipeError(f"the selector '{text}' names nothing", place, "Write a name, or method:value.")
        if found["at"] and found["down"]:
            raise SqlpipeError(f"the selector '{text}' has both @ and +", place, "Keep the @, which includes the +.")
        method = found["method"] or ("path" if "/" in value else "file" if value.endswith((".sql", ".csv")) else "fqn")
        return cls(text, method, value, _depth(found["up"]), _depth(found["down"]), bool(found["at"]), place=place)


def _depth(operator: str | None) -> int | None:
    if operator is None:
        return 0
    return int(digits) if (digits := operator.strip("+")) else None


@dataclass(frozen=True)
class Combined:
    operation: Literal["union", "intersection", "difference"]
    parts: tuple["Term | Combined", ...]


Selector = Term | Combined


@dataclass(frozen=True)
class NamedSelector:
    definition: Selector
    is_default: bool = False


def parse(texts: Iterable[str], place: Place | None = None) -> Combined:
    """Spaces unite terms, and commas intersect them."""
    groups = (tuple(Term.parse(text, place) for text in group.split(",")) for group in " ".join(texts).split())
    return Combined("union", tuple(Combined("intersection", terms) for terms in groups))
