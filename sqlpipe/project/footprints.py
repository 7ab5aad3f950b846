"""All that could decide what a template prints, found without running it, since a hook's may act as it renders."""

import os
import re
from collections.abc import Callable

from sqlpipe.project.functions import Vars
from sqlpipe.project.homes import Home
from sqlpipe.sql.jinja import NamedMacro


def of(text: str, home: Home, variables: Vars) -> Callable[[], object]:
    """The macros, vars and environment variables whose names are in the text, or in those macros."""

    def footprint() -> object:
        macros = [each for names in home.macros.packages.values() for each in names.values()]
        waiting = [each for each in macros if isinstance(each, NamedMacro)]
        texts, words = [text], set[str]()
        for each in texts:
            words.update(re.findall(r"\w+", each))
            is_named = [macro.name in words or macro.name.partition("__")[2] in words for macro in waiting]
            texts += (macro.source for macro, named in zip(waiting, is_named, strict=True) if named)
            waiting = [macro for macro, named in zip(waiting, is_named, strict=True) if not named]
        quoted = sorted({name for each in texts for name in re.findall(r"""var\(\s*\\?['"]([^'"\\]+)""", each)})
        values = [(variables.within(home.name).get(name, None), os.environ.get(name)) for name in quoted]
        return texts, values, "target" in words and home.functions["target"]["name"]

    return footprint
