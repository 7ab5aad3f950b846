"""Types for values that a format gives as text, found as those of a CSV file are."""

from collections.abc import Mapping, Sequence

from sqlpipe.connections.session import Session
from sqlpipe.spec.tables import quote
from sqlpipe.spec.text import ValueOptions
from sqlpipe.sql import inference

_SAMPLE_ROWS = 100


def conversions(
    session: Session, sql: str, names: Sequence[str], options: ValueOptions, declared: Mapping[str, str]
) -> dict[str, inference.Conversion]:
    if not names:
        return {}
    rows = session.fetch(f"SELECT {', '.join(map(quote, names))} FROM ({sql}) LIMIT {_SAMPLE_ROWS}")
    samples = {name: {(row[index] or "").strip() for row in rows} - {""} for index, name in enumerate(names)}
    return inference.conversions(session.fetch, sql, names, options, declared=declared, samples=samples)
