"""Edits the tokens of DuckDB's SQL where sqlglot's parser would misread them."""

import re

from sqlglot.dialects.duckdb import DuckDB
from sqlglot.tokenizer_core import Token, TokenType

# sqlglot would turn the functions that it knows into its own, with arguments moved or dropped. The mark hides them.
MARK = "\0"
_KNOWN = {*DuckDB.parser_class.FUNCTIONS, *DuckDB.parser_class.FUNCTION_PARSERS, "IF"}
_OWN_SYNTAX = {"CAST", "TRY_CAST", "EXTRACT", "TRIM", "SUBSTRING", "POSITION", "COLUMNS", "ARRAY", "ANY"}
_KEYWORD_FUNCTIONS = {"LEFT", "RIGHT", "FIRST", "REPLACE", "RANGE", "DATE", "LIST", "FORMAT", "UNNEST", "UUID", "XOR"}
_BEFORE_STAR_REPLACE = (TokenType.STAR, TokenType.R_PAREN, TokenType.VAR, TokenType.IDENTIFIER)
_BEFORE_ARGUMENT = (TokenType.L_PAREN, TokenType.COMMA)
_TYPES = DuckDB.parser_class.TYPE_TOKENS
_OPENING, _CLOSING = (TokenType.L_PAREN, TokenType.L_BRACKET), (TokenType.R_PAREN, TokenType.R_BRACKET)


def prepared(tokens: list[Token]) -> list[Token]:
    _hide_functions(tokens)
    for index in reversed(range(len(tokens))):
        kind, before = tokens[index].token_type, tokens[index - 1].token_type if index else None
        if kind == TokenType.COLON and before == TokenType.L_BRACKET:
            tokens.insert(index, _token(TokenType.NUMBER, "1", tokens[index]))
        elif kind == TokenType.DCOLON and before == TokenType.STRING and tokens[index - 2].token_type in _TYPES:
            # In DATE '2024-01-31'::text, the text is a date first.
            _enclose(tokens, index - 2, index - 1)
        elif kind == TokenType.DOT and _is_fraction(tokens[index : index + 2]):
            # .5 has no whole digit, and so another type than 0.5.
            tokens[index : index + 2] = [_token(TokenType.NUMBER, f".{tokens[index + 1].text}", tokens[index])]
        elif kind == TokenType.ARROW and tokens[index - 2].token_type in _BEFORE_ARGUMENT:
            # In f(doc -> 'key'), sqlglot sees a lambda, as it does in f((doc) -> 'key').
            _enclose(tokens, index - 1, index - 1)
            _enclose(tokens, index - 1, index + 1)
        elif (
            kind == TokenType.STRING
            and before == TokenType.INTERVAL
            and re.fullmatch(r"-?\d*\.\d+", tokens[index].text)
        ):
            # INTERVAL '1.5' DAY is one day, where INTERVAL '1.5 days' is 36 hours.
            _enclose(tokens, index, index)
        elif kind == TokenType.L_BRACKET and before == TokenType.IN:
            _call_list(tokens, index)
        elif kind in (TokenType.PIVOT, TokenType.UNPIVOT) and _starts_query(tokens, index):
            _enclose_pivot(tokens, index)
    return tokens


def _token(kind: TokenType, text: str, near: Token) -> Token:
    return Token(kind, text, near.line, near.col, near.start, near.end)


def _enclose(tokens: list[Token], first: int, last: int) -> None:
    tokens.insert(last + 1, _token(TokenType.R_PAREN, ")", tokens[last]))
    tokens.insert(first, _token(TokenType.L_PAREN, "(", tokens[first]))


def _is_fraction(pair: list[Token]) -> bool:
    return pair[-1].token_type == TokenType.NUMBER and pair[-1].start == pair[0].end + 1


def _end(tokens: list[Token], start: int, *stops: TokenType) -> int:
    """Where the brackets around `start` close, or one of `stops` stands directly inside them."""
    depth = 0
    for index in range(start, len(tokens)):
        kind = tokens[index].token_type
        if not depth and kind in (*_CLOSING, *stops):
            return index
        depth += (kind in _OPENING) - (kind in _CLOSING)
    return len(tokens)


def _call_list(tokens: list[Token], start: int) -> None:
    """`IN [1, NULL]` is not `IN (1, NULL)`."""
    near, end = tokens[start], _end(tokens, start + 1)
    tokens[end] = _token(TokenType.R_PAREN, ")", near)
    tokens[start : start + 1] = _token(TokenType.VAR, f"{MARK}list_value", near), _token(TokenType.L_PAREN, "(", near)


def _starts_query(tokens: list[Token], index: int) -> bool:
    """Whether no FROM comes before, inside the same brackets."""
    depth = 0
    for token in reversed(tokens[:index]):
        depth += (token.token_type in _CLOSING) - (token.token_type in _OPENING)
        if depth < 0:
            break
        if not depth and token.token_type == TokenType.FROM:
            return False
    return True


def _enclose_pivot(tokens: list[Token], start: int) -> None:
    """sqlglot takes no WITH, ORDER BY or LIMIT on a PIVOT statement, so it becomes a subquery."""
    near = tokens[start]
    tokens.insert(_end(tokens, start, TokenType.ORDER_BY, TokenType.LIMIT), _token(TokenType.R_PAREN, ")", near))
    opening = {TokenType.SELECT: "SELECT", TokenType.STAR: "*", TokenType.FROM: "FROM", TokenType.L_PAREN: "("}
    tokens[start:start] = (_token(kind, text, near) for kind, text in opening.items())


def _hide_functions(tokens: list[Token]) -> None:
    for index, token in enumerate(tokens[:-1]):
        if tokens[index + 1].token_type != TokenType.L_PAREN or token.token_type == TokenType.STRING:
            continue
        word = token.text.upper()
        if word == "REPLACE" and tokens[index - 1].token_type in _BEFORE_STAR_REPLACE:
            continue
        is_word = token.token_type in (TokenType.VAR, TokenType.IDENTIFIER)
        if word in _KEYWORD_FUNCTIONS or (is_word and word in _KNOWN and word not in _OWN_SYNTAX):
            token.token_type, token.text = TokenType.VAR, MARK + token.text
