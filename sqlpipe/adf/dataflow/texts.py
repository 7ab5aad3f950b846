"""The texts that make up a flow."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlpipe.spec.expressions import Origin

if TYPE_CHECKING:
    from sqlpipe.adf.dataflow.program import Program

_COMMENTS = r"(?:[\s\ufeff]|//[^\n]*|/\*.*?\*/|\[[^\]]*\]|(?!))*+"


@dataclass(frozen=True)
class Script(Origin):
    name: str = ""

    @property
    def is_power_query(self) -> bool:
        return bool(re.match(_COMMENTS + r"(section|let)\s", self.text, re.DOTALL))


class Texts(NamedTuple):
    script: Script
    flowlets: tuple[tuple[str, Script], ...]
    functions: tuple[Script, ...]
    passed: tuple[tuple[str, str], ...]
    """To flowlets."""
    sinks: tuple[tuple[str, str], ...]
    sources: tuple[str, ...]
    """The names that have a dataset, which for Power Query are its sources."""
    statements: tuple[tuple[str, str], ...]
    """Of Power Query's sources."""
    locale: str

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Texts":
        def items(key: str) -> tuple[tuple[str, Any], ...]:
            return tuple(found.items()) if isinstance(found := settings.get(key), Mapping) else ()

        passed = tuple((key, str(text)) for key, text in items("parameters") if "/" in key)
        sinks = tuple((query, str(text)) for query, text in items("sinks"))
        sources = tuple(name for name, _ in items("datasets"))
        statements = tuple((name, str(text)) for name, text in items("sources"))
        functions, locale = tuple(settings.get("functions") or ()), str(settings.get("locale") or "en-US")
        return cls(settings["script"], items("flowlets"), functions, passed, sinks, sources, statements, locale)

    def program(self) -> "Program":
        return _program(self)


@lru_cache(maxsize=256)
def _program(texts: Texts) -> "Program":
    from sqlpipe.adf.dataflow.program import Program

    if texts.script.is_power_query:
        from sqlpipe.adf import powerquery

        return powerquery.program(texts.script, dict(texts.sinks), texts.sources, dict(texts.statements), texts.locale)
    return Program.read(texts.script, dict(texts.flowlets), texts.functions, dict(texts.passed))
