"""Finds the line of a project file that an engine's error points to."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sqlpipe.spec.errors import Conflict, Refused, SqlError, SqlpipeError
from sqlpipe.spec.expressions import Origin, SqlText

_LIKENESS = 0.3
_CONFLICT = re.compile(r"TransactionContext Error: .*([Cc]onflict|constraint violation|another transaction)")


@contextmanager
def located(text: SqlText) -> Iterator[None]:
    """Gives errors raised inside the file and line where `text` was written."""
    try:
        yield
    except SqlpipeError as error:
        if isinstance(error, Refused):
            for problem in error.problems:
                if problem.place is None and text.origins:
                    _locate(problem, text.origins)
            raise Refused(error) from error
        if error.place is None and text.origins:
            _locate(error, text.origins)
        raise


def duckdb_error(error: Exception, sql: str) -> SqlError:
    """DuckDB's message, less its quote of the statement, which may cut a secret in two."""
    message, _, excerpt = str(error).partition("\n\nLINE ")
    message = re.split(r"\n+Possible (?:fixes|Solution)|\n\n  file = ", message)[0] + "".join(
        f"\nin {file}" for file in re.findall(r"\n  file = (.*)", message)
    )
    line = re.match(r"\d+", excerpt)
    position = sum(len(text) + 1 for text in sql.split("\n")[: int(line[0]) - 1]) if line else None
    kind = Conflict if _CONFLICT.match(message) else SqlError
    return kind(re.sub(r"\n+", "\n  ", message.strip()), sql, position)


def _locate(error: SqlpipeError, origins: tuple[Origin, ...]) -> None:
    error.place = origins[-1].place
    if not isinstance(error, SqlError) or error.position is None:
        return
    sent = [line.strip() for line in error.sql.split("\n")]
    failing = error.sql.count("\n", 0, error.position)
    likeness, index, origin = max(((*_match(sent, failing, origin), origin) for origin in origins), key=lambda m: m[0])
    if likeness >= _LIKENESS:
        error.place = origin.place.within_text(index + 1)
        # The file's own line is shown, not the one sent, which may hold secrets.
        error.excerpt = f"{error.place.line} | {origin.text.split(chr(10))[index].strip()[:200]}"


def _match(sent: list[str], failing: int, origin: Origin) -> tuple[float, int]:
    """The written line that became the failing one, by aligning the two texts, and how alike they are."""
    from difflib import SequenceMatcher

    written = [line.strip() for line in origin.text.split("\n")]
    candidates = range(len(written))
    for tag, start, end, first, last in SequenceMatcher(None, sent, written, autojunk=False).get_opcodes():
        if start <= failing < end and tag == "equal":
            return 1.0, first + failing - start
        if start <= failing < end and tag == "replace":
            candidates = range(first, last)
    if sent[failing].startswith(")") and len(sent[failing]) < 30:
        # The statement ended too soon, and the engine noticed at the wrapper's closing parenthesis.
        return _LIKENESS, len(origin.text.rstrip().split("\n")) - 1
    likeness, index = max(
        (SequenceMatcher(None, sent[failing][:400], written[index][:400]).ratio(), -index) for index in candidates
    )
    return max(likeness, _LIKENESS) if len(candidates) < len(written) or len(written) == 1 else likeness, -index
