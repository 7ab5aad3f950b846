"""Text that a Copy converts. Plain values take a quicker route, which must give what parsing gives."""

import duckdb
import pytest

from sqlpipe.adf.copying.conversions import converted
from sqlpipe.adf.copying.mappings import Mapped
from sqlpipe.spec.tables import Column
from sqlpipe.sql.types import TIMESTAMPTZ


@pytest.mark.parametrize("padding", ["", " "])
@pytest.mark.parametrize(
    ("text", "kind", "settings", "expected"),
    [
        ("-12", "INTEGER", {}, "-12"),
        ("1,200", "INTEGER", {}, "1200"),
        ("1.5", "INTEGER", {}, None),
        ("300", "UTINYINT", {}, None),
        ("1.25", "DECIMAL(8,2)", {}, "1.25"),
        ("1.25", "DECIMAL(8,2)", {"culture": "de-DE"}, "125.00"),
        ("1.255", "DECIMAL(8,2)", {"exact": True}, None),
        ("true", "BOOLEAN", {}, "true"),
        ("2024-02-03", "DATE", {}, "2024-02-03"),
        ("2024-02-03", "DATE", {"date_format": "yyyy-dd-MM"}, "2024-03-02"),
        ("2023-02-29", "DATE", {}, None),
        ("2024-02-03 04:05:06.7", "TIMESTAMP", {}, "2024-02-03 04:05:06.7"),
        ("2024-02-03T04:05:06+02:00", "TIMESTAMP", {}, "2024-02-03 02:05:06"),
        ("2024-02-03 04:05:06+02:00", "TIMESTAMP", {}, "2024-02-03 02:05:06"),
        ("2024-02-03 04:05:06Z", TIMESTAMPTZ, {}, "2024-02-03 04:05:06+00"),
    ],
)
def test_text_becomes_the_sinks_type(text, kind, settings, expected, padding):
    value = converted(Column("v", "VARCHAR"), kind, None, Mapped(**settings))
    engine = duckdb.connect().execute("set TimeZone = 'UTC'")
    assert engine.execute(f"select ({value})::text from (select ? as v)", [text + padding]).fetchall() == [(expected,)]
