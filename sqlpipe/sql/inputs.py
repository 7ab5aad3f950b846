"""What a SELECT reads. Every build asks this of every model, so it is a scan of words, and not a parse.

Where it errs, it finds too much.
"""

import re
from dataclasses import dataclass, field

from sqlpipe.spec.tables import quote
from sqlpipe.sql.lexer import spans

_TOKEN = re.compile(r"""[\w$]+|[(),.;\[\]{}|]|'[^']*(?:''[^']*)*'|"[^"]*(?:""[^"]*)*\"""")
_NEEDS_THE_LEXER = re.compile(r"--|/\*|[$\\]")
_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "tablesample"}
_CLOCKS |= {"'now'", "'today'", "'yesterday'", "current_localtime", "current_localtimestamp"}
_CHANGING_FUNCTIONS = {"now", "today", "get_current_time", "get_current_timestamp", "timeofday", "clock_timestamp"}
_CHANGING_FUNCTIONS |= {"statement_timestamp", "transaction_timestamp", "getdate", "getutcdate", "sysdatetime"}
_CHANGING_FUNCTIONS |= {"sysutcdatetime", "random", "gen_random_uuid", "uuid", "uuidv4", "uuidv7", "uuid_generate_v4"}
_CHANGING_FUNCTIONS |= {"newid", "nextval", "getenv", "getvariable", "age"}
_READS_NOTHING = re.compile(r"range|generate_(series|subscripts)|unnest|repeat|(jsonb?|regexp)_\w+|string_to_table")
_READS_FILES = re.compile(r"read_\w+|parquet_scan")
_HAS_ITS_OWN_FROM = {"extract", "trim", "substring", "overlay"}
_ENDS_FROM = {"select", "values", "where", "group", "having", "qualify", "window", "order", "limit", ";"}
_ENDS_FROM |= {"union", "except", "intersect"}
_BEFORE_A_TABLE = {"pivot", "unpivot", "pivot_wider", "pivot_longer", "table", "summarize", "describe"}
_SIGNIFICANT = {*"()[]{},", "with", "join", "from", "using", *_ENDS_FROM, *_BEFORE_A_TABLE}


@dataclass
class Inputs:
    tables: list[tuple[str, ...]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    is_open: bool = False
    """It also reads the clock, chance, or a function whose rows cannot be foreseen."""


@dataclass
class _Level:
    """The inside of a pair of brackets."""

    ctes: frozenset[str] = frozenset()
    is_call: bool = False
    in_from: bool = False
    in_with: bool = False
    defining: str = ""
    """A CTE's name, which inside its own SELECT still means a table."""


def inputs_of(sql: str, dialect: str) -> Inputs:
    return _Scan(sql, dialect).run()


class _Scan:
    def __init__(self, sql: str, dialect: str) -> None:
        if dialect == "tsql" or _NEEDS_THE_LEXER.search(sql):
            sql = "".join(_plain(kind, sql[start:end]) for kind, start, end in spans(sql, dialect))
        self.tokens = [each if each[0] in "'\"" else each.lower() for each in _TOKEN.findall(sql)]
        self.tokens += ["", ""]
        self.found = Inputs(is_open=not _CLOCKS.isdisjoint(self.tokens))

    def run(self) -> Inputs:
        tokens, levels, awaits_table = self.tokens, [_Level()], False
        for index, token in enumerate(tokens[:-2]):
            if not awaits_table and token not in _SIGNIFICANT:
                continue
            level, before, is_awaited, awaits_table = levels[-1], tokens[index - 1], awaits_table, False
            if token in ("(", "[", "{"):
                self.found.is_open |= before in _CHANGING_FUNCTIONS and token == "("
                awaits_table = is_awaited and before not in _BEFORE_A_TABLE
                levels.append(_Level(level.ctes, is_call=before in _HAS_ITS_OWN_FROM, in_from=awaits_table))
            elif token in (")", "]", "}"):
                levels = levels[:-1] or levels
            elif token == "with" and before in ("", "(", ";"):
                level.in_with, level.in_from = True, False
                self._define(level, index + 1)
            elif token == "," and level.in_with:
                self._define(level, index + 1)
            elif token == "," or token == "join":
                awaits_table = level.in_from or token == "join"
            elif token == "using":
                self.found.is_open |= tokens[index + 1] == "sample"
            elif before == ".":
                continue
            elif token in _ENDS_FROM or token in _BEFORE_A_TABLE or token == "from":
                if level.is_call or (before == "distinct" and tokens[index - 2] in ("is", "not")):
                    continue
                level.ctes, level.in_with = level.ctes | {level.defining}, False
                level.in_from = token == "from" or (level.in_from and token in _BEFORE_A_TABLE)
                awaits_table = token not in _ENDS_FROM
            elif is_awaited:
                awaits_table = token in ("lateral", "only")
                if not awaits_table:
                    self._relation(index, level)
        return self.found

    def _define(self, level: _Level, index: int) -> None:
        is_recursive = self.tokens[index] == "recursive"
        name = _unquoted(self.tokens[index + is_recursive]).lower()
        level.ctes, level.defining = level.ctes | {level.defining, name * is_recursive}, name

    def _relation(self, index: int, level: _Level) -> None:
        tokens, parts = self.tokens, [self.tokens[index]]
        while tokens[index + 1] == ".":
            parts.append(tokens[index := index + 2])
            if not parts[-1]:
                return
        if tokens[index + 1] == "(" and not tokens[index].startswith("'"):
            if _READS_FILES.fullmatch(parts[-1]):
                self._files(index + 2)
            elif not _READS_NOTHING.fullmatch(parts[-1]):
                self.found.is_open = True
        elif parts[0].startswith("'"):
            self.found.files.append(_unquoted(parts[0]))
        elif len(parts) > 1 or _unquoted(parts[0]).lower() not in level.ctes:
            self.found.tables.append(tuple(map(_unquoted, parts)))

    def _files(self, index: int) -> None:
        """The first argument, if it is a path or a list of them, spelled out."""
        tokens, is_list = self.tokens, self.tokens[index] == "["
        for token in tokens[index + is_list :]:
            if token in (("]",) if is_list else (",", ")")):
                return
            if token.startswith("'"):
                self.found.files.append(_unquoted(token))
            elif token != ",":
                self.found.is_open = True
                return


def _plain(kind: str, text: str) -> str:
    """With no comments, and only the standard's quotes."""
    if kind == "name" and text[0] == "[":
        return quote(text[1:-1])
    return text if kind in ("code", "string", "name") else " " if kind == "comment" else "''"


def _unquoted(token: str) -> str:
    mark = token[:1]
    return token[1:-1].replace(mark * 2, mark) if mark in ("'", '"') else token
