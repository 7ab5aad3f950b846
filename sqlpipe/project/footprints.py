"""All that could decide what a template prints, found without running it, since a hook's may act as it renders."""

import os
import re
from collections.abc import Callable
from functools import cache

from sqlpipe.project.functions import Late, Vars
from sqlpipe.project.homes import Home
from sqlpipe.spec.hooks import Footprint
from sqlpipe.sql.jinja import NamedMacro

_NAMED = re.compile(r"""var\(\s*\\?['"]([^'"\\]+)""")
_COMPUTED = re.compile(r"""\bvar\((?!\s*\\?['"][^'"\\]+\\?['"]\s*[,)])""")


def of(text: str, home: Home, variables: Vars) -> Callable[[], Footprint]:
    """The macros, vars and environment variables whose names are in the text, or in those macros and vars."""
    variables = variables.within(home.name)

    @cache
    def footprint() -> Footprint:
        macros = [each for names in home.macros.packages.values() for each in names.values()]
        waiting = [each for each in macros if isinstance(each, NamedMacro)]
        texts, words, values = [text], set[str](), dict[str, object]()
        for each in texts:
            words.update(re.findall(r"\w+", each))
            is_named = [macro.name in words or macro.name.partition("__")[2] in words for macro in waiting]
            texts += (macro.source for macro, named in zip(waiting, is_named, strict=True) if named)
            waiting = [macro for macro, named in zip(waiting, is_named, strict=True) if not named]
            # A name that is computed may be any var's.
            every = (*variables.project, *variables.command, *variables.passed) if _COMPUTED.search(each) else ()
            for name in sorted({*_NAMED.findall(each), *every} - values.keys()):
                if isinstance(value := variables.get(name, None), Late):
                    texts.append(value := value.template.source)
                values[name] = (value, os.environ.get(name))
        target = "target" in words and home.functions["target"]["name"]
        return Footprint(texts[1:], (text, values, target))

    return footprint
