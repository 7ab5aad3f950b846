"""Cuts T-SQL into tokens, and walks along them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from sqlpipe.connections.tsql.errors import Rejection, refuse
from sqlpipe.sql.lexer import spans

T = TypeVar("T")
MAX_NESTING = 64
_CODE = re.compile(
    r"(?P<binary>0[xX][0-9a-fA-F]*)|(?P<number>\$?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
    r"|(?P<variable>@[\w@#$]+)|(?P<word>[\w#$][\w@#$]*)|(?P<symbol><>|!=|!<|!>|<=|>=|\|\||::|[-+*/%&|^]=|[^\s\ufeff])"
)
_AFTER_GO = re.compile(r"[ \t]*+(\d{0,10})[ \t;]*+(?=--|/\*|[\r\n]|\Z)")
RESERVED = frozenset(
    re.findall(
        r"\w+",
        """ADD ALL ALTER AND ANY AS ASC AUTHORIZATION BACKUP BEGIN BETWEEN BREAK BULK BY CASCADE CASE CHECK CHECKPOINT
        CLOSE CLUSTERED COLLATE COLUMN COMMIT CONSTRAINT CONTINUE CREATE CROSS CURRENT CURSOR DBCC DEALLOCATE DECLARE
        DEFAULT DELETE DENY DESC DISTINCT DROP ELSE END ESCAPE EXCEPT EXEC EXECUTE EXISTS FETCH FOR FOREIGN FROM FULL
        FUNCTION GOTO GRANT GROUP HAVING HOLDLOCK IDENTITY IF IN INDEX INNER INSERT INTERSECT INTO IS JOIN KILL LEFT
        LIKE MERGE NONCLUSTERED NOT NULL OF OFF ON OPEN OPTION OR ORDER OUTER OVER PERCENT PIVOT PRIMARY PRINT PROC
        PROCEDURE RAISERROR RECONFIGURE REFERENCES RESTORE RETURN REVERT REVOKE RIGHT ROLLBACK SAVE SELECT SET SOME
        TABLE TABLESAMPLE THEN TO TOP TRAN TRANSACTION TRUNCATE UNION UNIQUE UNPIVOT UPDATE USE VALUES VIEW WAITFOR
        WHEN WHERE WHILE WITH""",
    )
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    key: str = ""
    """A bare word in capitals, or a symbol."""


def tokenize(sql: str) -> list[Token]:
    """Each batch ends with an `end` token, whose text is the count after its GO."""
    tokens: list[Token] = []
    for kind, start, end in spans(sql, "tsql"):
        if kind == "code":
            tokens.extend(_code(sql, start, end))
        elif kind != "comment":
            closer, inner = sql[start].replace("[", "]"), sql[start + 1 : end]
            if inner.count(closer) % 2 == 0:
                raise Rejection(f"this {sql[start]} is never closed", sql, start)
            text = inner[:-1].replace(closer * 2, closer)
            if kind == "name":
                tokens.append(Token("name", text, start))
                continue
            is_unicode = bool(tokens) and tokens[-1].key == "N" and tokens[-1].start == start - 1
            begins = tokens.pop().start if is_unicode else start
            tokens.append(Token("nstring" if is_unicode else "string", re.sub(r"\\\r?\n", "", text), begins))
        elif end == len(sql) and sql[start] == "/" and sql.count("/*", start) > sql.count("*/", start):
            raise Rejection("this comment is never closed", sql, start)
    return [*tokens, Token("end", "", len(sql))]


def _code(sql: str, position: int, end: int) -> Iterator[Token]:
    while match := _CODE.search(sql, position, end):
        gap, position = sql[position : match.start()], match.end()
        kind, key = match.lastgroup or "", match[0].upper()
        begins_line = "\n" in gap or "\r" in gap or len(gap) == match.start()
        if key == "GO" and begins_line and (rest := _AFTER_GO.match(sql, position)):
            position = rest.end()
            yield Token("end", rest[1], match.start())
        else:
            yield Token(kind, match[0], match.start(), key if kind in ("word", "symbol") else "")


class Cursor:
    """A position in the tokens of one batch."""

    def __init__(self, sql: str, tokens: list[Token]) -> None:
        self.sql, self.tokens, self.index, self.depth = sql, tokens, 0, 0

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.index + ahead, len(self.tokens) - 1)]

    @property
    def here(self) -> int:
        return self.peek().start

    def next(self) -> Token:
        if (token := self.peek()).kind == "end":
            raise self.expected("more")
        self.index += 1
        return token

    def at(self, *keys: str) -> bool:
        """Whether these come next, in order."""
        return all(self.peek(ahead).key == key for ahead, key in enumerate(keys))

    def take(self, *keys: str) -> bool:
        if found := self.at(*keys):
            self.index += len(keys)
        return found

    def take_any(self, *keys: str) -> str:
        return self.next().key if self.peek().key in keys else ""

    def need(self, *keys: str) -> None:
        if not self.take(*keys):
            raise self.expected(" ".join(keys))

    def expected(self, what: str) -> Rejection:
        token = self.peek()
        # Quoted text is not shown, since it may be a secret.
        found = {"end": "the end of the batch", "string": "text", "nstring": "text"}.get(token.kind, f"'{token.text}'")
        return Rejection(f"T-SQL syntax: expected {what}, and found {found}", self.sql, token.start)

    def at_name(self) -> bool:
        token = self.peek()
        return token.kind == "name" or (token.kind == "word" and token.key not in RESERVED)

    def name(self) -> str:
        if not self.at_name() or not self.peek().text:
            raise self.expected("a name")
        return self.next().text

    def dotted(self) -> tuple[str, ...]:
        parts = [self.name()]
        while self.at(".") and self.peek(1).key != "*":
            self.next()
            parts.append("" if self.at(".") else self.next().text)
        return tuple(parts)

    def integer(self) -> int:
        sign = -1 if self.take("-") else 1
        if self.peek().kind != "number" or not self.peek().text.isdecimal() or len(self.peek().text) > 38:
            raise self.expected("a whole number")
        return sign * int(self.next().text)

    def listed(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.take(","):
            items.append(item())
        return items

    def enclosed(self, item: Callable[[], T]) -> list[T]:
        self.need("(")
        items = self.listed(item)
        self.need(")")
        return items

    def skip_enclosed(self) -> list[str]:
        """Passes over options in parentheses, and returns their words."""
        self.need("(")
        keys, depth = [], 1
        while depth:
            keys.append(self.next().key)
            depth += {"(": 1, ")": -1}.get(keys[-1], 0)
        return keys

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise refuse(f"nesting more than {MAX_NESTING} deep", self.here)
        yield
        self.depth -= 1
