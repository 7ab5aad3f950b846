"""Puts values into SQL, so that each stays a value."""

import datetime as dt
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Number
from typing import Any

from sqlpipe.spec.base import as_text
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import Identifiers, SqlText, Unknown, Value
from sqlpipe.spec.models import NewRows
from sqlpipe.spec.tables import quote
from sqlpipe.sql.json import dumps
from sqlpipe.sql.lexer import Kind, spans

Expander = Callable[[Dataset | NewRows], str]
_AFTER_IN = re.compile(r"\bin\s*(\(\s*)?$", re.IGNORECASE)
_AFTER_TYPE = re.compile(r"\b(date|time|timestamp|timestamptz)\s+$", re.IGNORECASE)


def plain_text(value: Any) -> str:
    """A value as it reads inside text."""
    if isinstance(value, Mapping) or is_list(value):
        return dumps(value)
    if isinstance(value, Identifiers):
        return ", ".join(map(quote, value.names))
    if isinstance(value, dt.timedelta):
        return f"{value.days} days {value.seconds}.{value.microseconds:06} seconds"
    return "" if value is None else str.__str__(str(as_text(value)))


def is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def kind_of(value: Any) -> str:
    """What sort of value it is, in a user's words."""
    kinds = {str: "text", bool: "true or false", Number: "a number", Mapping: "keys and values", dt.date: "a date"}
    other = "null" if value is None else "a list" if is_list(value) else "this value"
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), other)


def string(text: str) -> str:
    if "\0" in text:
        raise SqlpipeError("text with a NUL character cannot be written into SQL")
    return "'" + text.replace("'", "''") + "'"


def spark_string(text: str) -> str:
    """Spark joins 'a''b' into one word, and may put a setting in the place of ${name}."""
    escapes = {"\\": "\\\\", "'": "\\'", "\0": "\\u0000", "{": "\\u007B"}
    return "'" + re.sub(r"[\\'\0]|(?<![^$])\{", lambda mark: escapes[mark[0]], text) + "'"


def bracket(name: str) -> str:
    """A name in T-SQL, whatever QUOTED_IDENTIFIER is."""
    quote(name)
    return "[" + name.replace("]", "]]") + "]"


def literal(value: Any, dialect: str = "duckdb") -> str:
    if dialect == "tsql" and (sql := _tsql_literal(value)):
        return sql
    if dialect in ("mysql", "oracle") and (sql := _plain_literal(value, dialect)):
        return sql
    if dialect == "spark" and (sql := _spark_literal(value)):
        return sql
    match value:
        case None:
            return "NULL"
        case Unknown():
            return repr(value)
        case str():
            return string(value)
        case bool():
            return str(value).upper()
        case int() | float() | Decimal():
            return _number(value)
        case bytes():
            forms = {"duckdb": "from_hex('{}')", "postgres": "decode('{}', 'hex')", "sqlite": "X'{}'"}
            return forms[dialect].format(value.hex())
        case dt.date() | dt.time() | dt.timedelta():
            return _temporal(value, dialect)
        case Mapping() if value and dialect == "duckdb":
            return "{" + ", ".join(f"{string(str(key))}: {literal(item)}" for key, item in value.items()) + "}"
        case Sequence() if dialect != "sqlite":
            items = ", ".join(literal(item, dialect) for item in value)
            return f"[{items}]" if dialect == "duckdb" else f"ARRAY[{items}]" if items else "'{}'"
    return string(plain_text(value))


def _tsql_literal(value: Any) -> str | None:
    """None for what T-SQL writes as the others do."""
    match value:
        case None | Unknown():
            return None
        case bool():
            return f"CAST({value:d} AS BIT)"
        case float() | Decimal() if not math.isfinite(value):
            raise SqlpipeError(f"SQL Server has no number {value}")
        case int() if 2**31 <= abs(value) < 2**63:
            # Bare, it would be a decimal, and would divide as one.
            return f"CAST({value} AS BIGINT)"
        case int() | float() | Decimal():
            return None
        case bytes():
            return f"0x{value.hex()}"
        case dt.datetime():
            return f"CAST('{value.isoformat()}' AS {'DATETIMEOFFSET' if value.tzinfo else 'DATETIME2'})"
        case dt.date() | dt.time():
            return f"CAST('{value.isoformat()}' AS {'DATE' if isinstance(value, dt.date) else 'TIME'})"
    return "N" + _keep_backslashes(string(plain_text(value)))


def _plain_literal(value: Any, dialect: str) -> str | None:
    """For MySQL and Oracle, which have no lists. None for what they write as the others do."""
    is_mysql = dialect == "mysql"
    match value:
        case float() | Decimal() if not math.isfinite(value):
            raise SqlpipeError(f"the number {value} cannot be written into this SQL")
        case bool():
            return f"{value:d}"
        case None | Unknown() | int() | float() | Decimal():
            return None
        case bytes():
            return f"X'{value.hex()}'" if is_mysql else f"HEXTORAW('{value.hex()}')"
        case dt.datetime() if value.tzinfo:
            moment = value.astimezone(dt.UTC).replace(tzinfo=None).isoformat(" ")
            return f"TIMESTAMP '{moment}{'' if is_mysql else ' +00:00'}'"
        case dt.date():
            return f"{'TIMESTAMP' if isinstance(value, dt.datetime) else 'DATE'} '{value}'"
    text = plain_text(value)
    return string(text.replace("\\", "\\\\") if is_mysql else text)


def _spark_literal(value: Any) -> str | None:
    """None for what Spark writes as the others do."""
    match value:
        case float() | Decimal() if not math.isfinite(value):
            return f"CAST('{value}' AS DOUBLE)"
        case None | Unknown() | int() | float() | Decimal():
            return None
        case bytes():
            return f"X'{value.hex()}'"
        case dt.datetime():
            return f"CAST('{value.isoformat(' ')}' AS {'TIMESTAMP' if value.tzinfo else 'TIMESTAMP_NTZ'})"
        case dt.date():
            return f"CAST('{value}' AS DATE)"
        case dt.timedelta():
            return f"make_dt_interval({value.days}, 0, 0, {value.seconds}.{value.microseconds:06})"
        case Sequence() if is_list(value):
            return f"array({', '.join(literal(item, 'spark') for item in value)})"
    return spark_string(plain_text(value))


def _keep_backslashes(text: str) -> str:
    """T-SQL drops a backslash that ends a line, with the line break, so both are doubled."""
    return re.sub(r"\\(\r?\n)", r"\\\\\1\1", text)


def _number(value: int | float | Decimal) -> str:
    if not isinstance(value, int) and not math.isfinite(value):
        return f"CAST('{value}' AS DOUBLE PRECISION)"
    text = format(value, "f") if isinstance(value, Decimal) else str(value)
    # Without parentheses, `1-{{ n }}` would begin a comment.
    return f"({text})" if text.startswith("-") else text


def _temporal(value: dt.date | dt.time | dt.timedelta, dialect: str) -> str:
    text = string(value.isoformat(" ") if isinstance(value, dt.datetime) else plain_text(value))
    if dialect == "sqlite":
        return text
    kinds = ((dt.datetime, "TIMESTAMP"), (dt.date, "DATE"), (dt.time, "TIME"), (dt.timedelta, "INTERVAL"))
    name = next(name for kind, name in kinds if isinstance(value, kind))
    return f"CAST({text} AS {name}{'TZ' if getattr(value, 'tzinfo', None) else ''})"


def bind(text: SqlText, dialect: str, expand: Expander) -> str:
    """Finished SQL: each value is a literal, or escaped text where it stands inside quotes."""
    if not text.values:
        return "".join(map(str, text.parts))
    skeleton = text.skeleton
    pending, position, pieces = spans(skeleton, dialect), 0, list[str]()
    span = next(pending)
    for part in text.parts:
        if isinstance(part, Value):
            while span.end <= position:
                span = next(pending)
            before = skeleton[max(span.start, position - 80) : position]
            if span.kind == "code":
                pieces.append(_in_code(part.value, before, skeleton[position + 1 : position + 2], dialect, expand))
            else:
                pieces.append(_in_quotes(part.value, span.kind, skeleton[span.start], before, dialect))
            position += 1
        else:
            pieces.append(part)
            position += len(part)
    return "".join(pieces)


def _in_code(value: Any, before: str, after: str, dialect: str, expand: Expander) -> str:
    if isinstance(value, Dataset | NewRows):
        return expand(value)
    if isinstance(value, Identifiers):
        return ", ".join(map(bracket if dialect == "tsql" else quote, value.names))
    if is_list(value) and (membership := _AFTER_IN.search(before)):
        nothing = f"SELECT NULL WHERE {'1 = 0' if dialect == 'tsql' else 'FALSE'}"
        nothing = "SELECT NULL FROM dual WHERE 1 = 0" if dialect in ("mysql", "oracle") else nothing
        items = ", ".join(literal(item, dialect) for item in value) or nothing
        return items if membership[1] else f"({items})"
    if isinstance(value, dt.date | dt.time) and dialect != "tsql" and _AFTER_TYPE.search(before):
        value = plain_text(value)
    sql = literal(value, dialect)
    if sql.isdigit() and not before.endswith("\0"):
        return sql
    # A space keeps a literal from fusing with its neighbour, as in E'...' or 'a''b'.
    return " " * bool(re.search(r"[^\s(,=\[]$", before)) + sql + " " * (after == "'")


def _in_quotes(value: Any, kind: Kind, opener: str, before: str, dialect: str) -> str:
    if isinstance(value, Dataset | NewRows) and kind == "comment":
        return ""
    if kind == "comment":
        raise SqlpipeError("a value stands in an SQL comment", hint="Remove it, or use a Jinja comment: {# ... #}")
    if isinstance(value, Dataset | NewRows | Identifiers):
        raise SqlpipeError("dataset(), new_rows() and | ident give SQL, so they cannot stand inside quotes")
    if value is None:
        raise SqlpipeError("a null value stands inside quotes", hint="Remove the quotes, and it becomes NULL.")
    text = plain_text(value)
    string(text)
    if dialect == "tsql" and opener != '"':
        return text.replace("]", "]]") if opener == "[" else _keep_backslashes(text.replace("'", "''"))
    if kind == "dollar_string" or opener in "[`" or (kind == "escape_string" and before.endswith("\\")):
        if not re.fullmatch(r"[\w ]*", text):
            raise SqlpipeError("this value cannot be escaped inside these quotes", hint="Use plain single quotes.")
        return text
    if kind == "name":
        return text.replace('"', '""')
    if dialect == "spark":
        return spark_string(text)[1:-1]
    return (text.replace("\\", "\\\\") if kind == "escape_string" else text).replace("'", "''")


def enclosed(text: str, mark: str, escape: str, escaped: Iterable[str]) -> str:
    """SQL that puts the SQL `text` between two marks, with `escape` before each of `escaped`, taken in order."""
    for each in escaped:
        text = f"replace({text}, {string(each)}, {string(escape + each)})"
    return f"{string(mark)} || {text} || {string(mark)}"
