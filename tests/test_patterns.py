"""Before Python 3.11.5, and so on Debian 12, a possessive group keeps the text that its failed last turn had matched.

That made rows of quoted cells read as blank. A last alternative of `(?!)` never matches, and puts the position back.
"""

import re
from pathlib import Path

import sqlpipe

UNGUARDED = re.compile(r"(?<!\|\(\?!\))(?<!\()\)(\*|\+|\{+[\d,]+\}+)\+")
FOR_JAVA = ("regular.py", "spark_meanings.py")


def test_each_possessive_group_ends_in_an_alternative_that_never_matches():
    assert UNGUARDED.search("(?:a|b)*+")
    files = (file for kind in ("py", "lark") for file in Path(sqlpipe.__file__).parent.rglob(f"*.{kind}"))
    lines = (f"{file}: {line}" for file in files if file.name not in FOR_JAVA for line in file.read_text().splitlines())
    assert list(filter(UNGUARDED.search, lines)) == []
