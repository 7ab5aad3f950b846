"""Shows on the cluster that delimited text is regular. Where it is not, Spark silently joins or alters rows."""

import re
from collections.abc import Callable

from sqlpipe.connections.formats.csv.records import Dialect
from sqlpipe.connections.spark.places import OutOfReach
from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.sql.values import spark_string

Load = Callable[[str, dict[str, str], str], str]
"""From a format, its options and a schema, the name of a view of the files."""


def require(session: SparkSession, load: Load, head: bytes, dialect: Dialect, other_escape: str = "") -> None:
    """`head` is how the first file starts. `other_escape` is one that DuckDB would honour too."""
    first_end = found[0].decode() if (found := re.search(rb"\r\n?|\n", head)) else "\n"
    lines = load("text", {"lineSep": first_end}, "")
    # Spark turns any other line end into LF, even inside quotes.
    is_sound = f"value RLIKE {spark_string(_line(dialect, other_escape, may_break=first_end == chr(10)))}"
    is_sound += r" AND NOT value RLIKE '\\uFFFD|\\A\\s+\\z'"
    escaped = f"{_mark(dialect.escape)}.|" if dialect.escape not in ("", dialect.quote) else ""
    unquoted = spark_string(f"(?s){escaped}[^{_mark(dialect.quote)}{_mark(dialect.escape) * bool(escaped)}]+")
    quotes = f"length(regexp_replace(value, {unquoted}, ''))" if dialect.quote else "0"
    each = f"SELECT input_file_name() AS file, {is_sound} AS is_sound, {quotes} AS quotes FROM {lines}"
    odd = f"SELECT file FROM ({each}) AS l GROUP BY file HAVING NOT bool_and(is_sound) OR sum(quotes) % 2 = 1 LIMIT 1"
    for (file,) in session.fetch(odd):
        raise OutOfReach(f"{file} has irregular quotes, line ends or characters")


def _mark(text: str) -> str:
    return "".join(f"\\x{{{ord(each):x}}}" for each in text)


def _line(dialect: Dialect, other_escape: str, *, may_break: bool) -> str:
    """Java's pattern for a row; or, if it `may_break` inside quotes, for any line of one."""
    d, q, e = map(_mark, (dialect.delimiter, dialect.quote, dialect.escape or dialect.quote))
    if not q:
        return r"\A[^\r\n]*+\z"
    bare = rf"(?:[^{q}{d}\r\n]++|(?!{d})[^{q}\r\n])*+"
    if e != q:
        inside = f"(?:[^{q}{e}]++|{e}.)*+"
    elif o := _mark(other_escape):
        inside = f"(?:[^{q}{o}]++|{q}{q}|{o}(?![{o}{q}]))*+"
    else:
        inside = f"(?:[^{q}]++|{q}{q})*+"
    if not may_break:
        cell = f"(?>{q}{inside}{q}|{bare})"
        return rf"(?s)\A{cell}(?:{d}{cell})*+\z"
    cell = rf"(?>{q}{inside}(?:{q}|\z)|{bare})"
    # A line with no quote could also be the middle of a cell, but is taken for a row.
    return rf"(?s)\A(?:{cell}|(?=.*{q}){inside}(?:{q}|\z))(?:{d}{cell})*+(?<!\r)\z"
