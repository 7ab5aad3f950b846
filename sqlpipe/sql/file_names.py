"""Finds where SQL names a file as a table, as in `from 'orders.csv'`."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePath

from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.expressions import SqlText, Value
from sqlpipe.spec.tables import quote
from sqlpipe.sql.lexer import code_only, spans

_OPENERS = ("from", "join", "describe", "summarize", "pivot", "unpivot")
_CLAUSES = ("select", "where", "group", "order", "having", "qualify", "window", "limit", "set", "values", "returning")
_NO_ALIAS = {*_OPENERS, *_CLAUSES, "on", "using", "union", "except", "intersect", "offset", "tablesample"}
_NO_ALIAS |= {"left", "right", "full", "inner", "cross", "natural", "semi", "anti", "asof", "positional"}
_TEXT_FUNCTIONS = ("trim", "substring", "extract", "overlay")


def with_datasets(text: SqlText, dataset_of: Callable[[str], Dataset | None]) -> SqlText:
    """The same SQL, with a dataset in place of each file's name that `dataset_of` knows."""
    sql = text.skeleton
    values = (part for part in text.parts if isinstance(part, Value))
    parts: list[str | Value] = []

    def carry(piece: str) -> None:
        parts.extend(next(values) if each == "\0" else each for each in re.split("(\0)", piece))

    position = 0
    for start, end, following in _table_names(sql):
        name = sql[start + 1 : end - 1].replace(sql[start] * 2, sql[start])
        if "\0" not in name and (dataset := dataset_of(name)):
            carry(sql[position:start])
            has_alias = (following[:1].isalpha() and following not in _NO_ALIAS) or following[:1] in ("'", "_")
            alias = PurePath(name).name.partition(".")[0] or "file"
            # A subquery, because DESCRIBE and SUMMARIZE take no alias.
            is_bare = re.search(r"(?i)(describe|summarize)\s*$", sql[:start])
            parts += ["FROM " if is_bare else "", Value(dataset), "" if has_alias else f" AS {quote(alias)}"]
            position = end
    carry(sql[position:])
    return SqlText(*parts, origins=text.origins) if position else text


def _table_names(sql: str) -> Iterator[tuple[int, int, str]]:
    """Where each quoted text that stands as a table starts and ends, and the token after it."""
    quoted = {start: end for kind, start, end in spans(sql, "duckdb") if kind in ("string", "name")}
    tokens = list(re.finditer(r"\w+|'+|\S", code_only(sql, "duckdb").lower()))
    words = ["", "", *(token[0] for token in tokens), ""]
    # For each open parenthesis: the word before it, and its latest clause.
    levels = [["", ""]]
    for index, token in enumerate(tokens, 2):
        word, before, (opener, clause) = token[0], words[index - 1], levels[-1]
        if word == "(":
            levels.append([before, ""])
        elif word == ")":
            levels = levels[:-1] or levels
        elif before in ("", ";"):
            levels = [[word, word]]
        elif word in _CLAUSES or (word == "from" and before != "distinct"):
            levels[-1][1] = word
        elif quoted.get(token.start()) == token.end() and opener not in (*_TEXT_FUNCTIONS, "copy"):
            is_opened = before in _OPENERS and words[index - 2] != "distinct"
            if is_opened or (before == "," and clause == "from"):
                yield token.start(), token.end(), words[index + 1]
