"""Says the write path's portable SQL in T-SQL's words.

Those statements wrap SQL that is T-SQL already, and must arrive as written. So nothing is parsed and printed again:
each rule moves or replaces a few words, and only in a shape that SQL Server would reject.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlpipe.sql.lexer import code_only, spans
from sqlpipe.sql.values import bracket

_QUERY_OR_EDIT = re.compile(r"[\s(]*(select|with|insert|update|delete)\b", re.IGNORECASE)
_TOKEN = re.compile(r"\s+|[\w@#$]+|.", re.DOTALL)
_CLAUSES = {"SELECT", "FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "UNION", "EXCEPT", "INTERSECT", "OPTION"}
_NO_ALIAS = _CLAUSES | {"", ",", ";", "ON", "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "OUTER", "FOR", "WITH"}
_NO_ALIAS |= {")", "PIVOT", "UNPIVOT", "LIMIT"}


@dataclass(eq=False)
class _Token:
    text: str
    space: str = " "
    """The blanks and comments before it."""
    inside: list["_Token"] = field(default_factory=list)
    """What an opening parenthesis holds, up to and with the closing one."""

    @property
    def name(self) -> str:
        return self.text.strip('[]"').lower()

    def __str__(self) -> str:
        return self.space + self.text + "".join(map(str, self.inside))


_Level = list[_Token]


def as_tsql(sql: str) -> str:
    if not _QUERY_OR_EDIT.match(code_only(sql, "tsql")):
        return sql
    statement = _tokens(sql)
    _name_the_edited_table_in_from(statement)
    for level in list(_levels(statement)):
        for rule in (_limit_as_top, _truth_as_comparison, _drop_default_null_order, _order_rankings, _name_subqueries):
            rule(level)
        if level is not statement:
            _allow_inner_order(level)
            _lift_hint(level, statement)
    _lift_ctes(statement)
    return "".join(map(str, statement))


def as_view_body(sql: str) -> str:
    """A view may not sort without OFFSET, nor carry a hint."""
    body = _tokens(as_tsql(sql))
    _lift_hint(body, [])
    _allow_inner_order(body)
    return "".join(map(str, body))


def _tokens(sql: str) -> _Level:
    """Each level ends with a token of its own: a closing parenthesis, or an empty one."""
    open_levels: list[_Level] = [[]]
    space = ""
    for kind, start, end in spans(sql, "tsql"):
        for text in _TOKEN.findall(sql, start, end) if kind == "code" else [sql[start:end]]:
            if kind == "comment" or text.isspace():
                space += text
                continue
            open_levels[-1].append(token := _Token(text, space))
            space = ""
            if text == "(":
                open_levels.append(token.inside)
            elif text == ")" and len(open_levels) > 1:
                open_levels.pop()
    for level in reversed(open_levels):
        level.append(_Token("", space))
        space = ""
    return open_levels[0]


def _levels(level: _Level) -> Iterator[_Level]:
    """Innermost first."""
    for token in level:
        if token.inside:
            yield from _levels(token.inside)
    yield level


def _words(level: _Level) -> list[str]:
    return [token.text.upper() for token in level]


def _name_the_edited_table_in_from(level: _Level) -> None:
    """`UPDATE x AS t SET ... FROM y` and `DELETE FROM x AS t`."""
    words = _words(level)
    start = 1 if words[0] == "UPDATE" else 2 if words[:2] == ["DELETE", "FROM"] else 0
    end = start + 1
    while words[end : end + 1] == ["."]:
        end += 2
    if not start or words[end : end + 1] != ["AS"] or "WHERE" not in words:
        return
    alias = _Token(level[end + 1].text)
    if words[0] == "DELETE":
        level.insert(1, alias)
        return
    table, where = level[start : end + 2], words.index("WHERE")
    if "FROM" in words[:where]:
        level[words.index("FROM") : words.index("FROM") + 1] = [_Token("FROM"), *table, _Token("CROSS JOIN")]
    else:
        level[where:where] = [_Token("FROM"), *table]
    level[start : end + 2] = [alias]


def _limit_as_top(level: _Level) -> None:
    words = _words(level)
    is_one_select = words.count("SELECT") == 1 and not {"UNION", "EXCEPT", "INTERSECT"} & set(words)
    if is_one_select and words[-3:-2] == ["LIMIT"] and words[-2].isdigit():
        del level[-3:-1]
        after = words.index("SELECT") + 1
        level.insert(after + (words[after] == "DISTINCT"), _Token(f"TOP ({words[-2]})"))


def _truth_as_comparison(level: _Level) -> None:
    words = ["(", *_words(level), ""]
    for index, token in enumerate(level):
        starts_condition = words[index] in ("(", "WHERE", "AND", "OR")
        ends_condition = words[index + 2] in ("", ")", "AND", "OR", "UNION", "ORDER")
        if token.text in ("TRUE", "FALSE") and starts_condition and ends_condition:
            token.text = f"1 = {token.text == 'TRUE':d}"


def _drop_default_null_order(level: _Level) -> None:
    """NULL is T-SQL's lowest value, as it is the write path's."""
    words = _words(level)
    for index in reversed(range(1, len(words) - 1)):
        if words[index : index + 2] == ["NULLS", "LAST" if words[index - 1] == "DESC" else "FIRST"]:
            del level[index : index + 2]


def _order_rankings(level: _Level) -> None:
    words = _words(level)
    for index, word in enumerate(words):
        if word in ("RANK", "ROW_NUMBER") and words[index + 1 : index + 4] == ["(", "OVER", "("]:
            window = level[index + 3].inside
            if window[0].text.upper() == "PARTITION" and "ORDER" not in _words(window):
                window.insert(-1, _Token("ORDER BY (SELECT NULL)"))


def _name_subqueries(level: _Level) -> None:
    """A dataset or an ephemeral model stands in FROM as a subquery, which the user may have given no alias."""
    words = [*_words(level), ""]
    for index in reversed(list(_sources(level))):
        is_query = level[index].inside and level[index].inside[0].text.upper() in ("SELECT", "WITH")
        if is_query and words[index + 1] in _NO_ALIAS:
            level[index + 1 : index + 1] = [_Token("AS"), _Token(f"_sqlpipe_rows_{index}")]


def _allow_inner_order(level: _Level) -> None:
    words = [word.partition(" ")[0] for word in _words(level)]
    is_sorted = "SELECT" in words and "ORDER" in words and not {"OFFSET", "FOR"} & set(words[words.index("ORDER") :])
    if is_sorted and ("TOP" not in words or words.count("SELECT") > 1):
        level.insert(-3 if words[-3] == "OPTION" else -1, _Token("OFFSET 0 ROWS"))


def _lift_hint(level: _Level, statement: _Level) -> None:
    """OPTION (...) ends the whole statement."""
    if _words(level[-3:-1]) == ["OPTION", "("]:
        if _words(statement[-3:-1]) != ["OPTION", "("]:
            statement[-1:-1] = level[-3:-1]
        del level[-3:-1]


def _lift_ctes(statement: _Level) -> None:
    """WITH starts the whole statement."""
    nested = [level for level in _levels(statement) if level is not statement and _ctes(level)]
    if not nested:
        return
    everywhere = _names(statement)
    for number, level in enumerate(nested):
        outside = everywhere - _names(level)
        for start, _ in _ctes(level):
            if level[start].name in outside:
                _rename(level, start, bracket(f"{level[start].name}_{number}_sqlpipe"))
    lifted = [token for cte in _take_ctes(statement) for token in (_Token(",", ""), *cte)]
    statement[0].space = "\n" + statement[0].space
    statement[:0] = [_Token("WITH", ""), *lifted[1:]]


def _names(level: _Level) -> Counter[str]:
    return Counter(token.name for each in _levels(level) for token in each)


def _ctes(level: _Level) -> list[tuple[int, int]]:
    """Where each `name [(columns)] AS (...)` of a leading WITH starts and ends."""
    words, found, start = _words(level), list[tuple[int, int]](), 1
    while words[start - 1] == ("," if found else "WITH"):
        end = start + 3 + (words[start + 1 : start + 2] == ["("])
        if words[end - 2 : end] != ["AS", "("]:
            break
        found.append((start, end))
        start = end + 1
    return found


def _take_ctes(level: _Level) -> Iterator[_Level]:
    """Removes every CTE, and gives each after those that it reads."""
    places = _ctes(level)
    own = [level[start:end] for start, end in places]
    del level[: places[-1][1] if places else 0]
    for cte in own:
        yield from _take_ctes(cte[-1].inside)
        yield cte
    for token in level:
        if token.inside:
            yield from _take_ctes(token.inside)


def _rename(level: _Level, start: int, new: str) -> None:
    for token, following in list(_tables(level[start:])):
        if token.name == level[start].name:
            token.text = new if following not in _NO_ALIAS else f"{new} AS {token.text}"
    level[start].text = new


def _tables(level: _Level, *, is_join: bool = False) -> Iterator[tuple[_Token, str]]:
    """Each bare table name, with the word after it."""
    words, sources = [*_words(level), ""], set(_sources(level, is_join=is_join))
    for index, token in enumerate(level):
        if token.inside:
            yield from _tables(token.inside, is_join=index in sources)
        elif index in sources and words[index + 1] not in (".", "("):
            yield token, words[index + 1]


def _sources(level: _Level, *, is_join: bool = False) -> Iterator[int]:
    """Where each item of a FROM clause starts. `is_join` says that the level is itself one, in parentheses."""
    words, clause, is_next = _words(level), "FROM" * is_join, is_join
    for index, word in enumerate(words):
        if is_next and word not in _CLAUSES:
            yield index
        is_comparison = word == "FROM" and words[index - 1] == "DISTINCT"
        if word in _CLAUSES and (word != "FROM" or (clause == "SELECT" and not is_comparison)):
            clause = word
        is_next = clause == "FROM" and word in ("FROM", "JOIN", ",") and not is_comparison
