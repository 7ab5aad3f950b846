"""Connection strings of the form `Key=value;Key="a;b"`, as ADO.NET, ODBC and Azure Storage write them."""

import re
from collections.abc import Container

_PAIR = re.compile(
    r"""[\s;]*(?P<key>[^=;]+?)\s*=\s*"""
    r"""(?P<value>"(?:[^"]|"")*"|'(?:[^']|'')*'|\{(?:[^}]|\}\})*\}|(?!["'{\s])[^;]*?)\s*(?:;[\s;]*|\Z)"""
)


def read_keywords(text: str, known: Container[str]) -> dict[str, str]:
    """The values that are not empty, by keyword in lower case and without spaces.

    Its error quotes no part of the text: after a stray semicolon, a keyword is the end of a password.
    """
    found, position, text = {}, 0, text.strip()
    while position < len(text):
        pair = _PAIR.match(text, position)
        keyword = pair["key"].lower().replace(" ", "") if pair else ""
        if not pair or keyword not in known:
            raise ValueError(
                f"'connection_string' has an unknown keyword or an open quote at character {position + 1};"
                " put a value that holds a semicolon in double quotes"
            )
        value, position = pair["value"], pair.end()
        if value[:1] in ('"', "'", "{"):
            value = value[1:-1].replace(value[-1] * 2, value[-1])
        if value:
            found[keyword] = value
    return found
