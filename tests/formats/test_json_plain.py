"""Large JSON files whose records are plain take a quicker route, which must give what the usual one gives."""

import json
import random
from decimal import Decimal

import pytest

from sqlpipe.connections.formats import json_records

USUAL = {
    "id": "1",
    "price": "2.50",
    "day": '"2024-01-31"',
    "at": '"2024-01-01T10:00:00+02:00"',
    "flag": "true",
    "né e": '"a"',
    "unused": "null",
    "items": '[{"n": 1, "tags": ["a"]}]',
}
PLAIN = [
    {"id": "-999999999999999999", "price": "-9999999999999.99", "né e": r'"2024-01-31 \"\u0000\\"', "flag": None},
    {"id": None, "items": '[ null, {"n": null}, {"n": 2, "tags": [ ]} ]', "at": '"2024-01-01 10:00:00.5Z"'},
]
NOT_PLAIN = [
    {"id": "1.5"},
    {"id": '"7"'},
    {"price": "1.005"},
    {"price": "999999999999999.99"},
    {"price": "1e-3"},
    {"day": '"2023-02-29"'},
    {"at": '"2024-01-01 10:00:00"'},
    {"né e": "1.50"},
    {"unused": "5"},
    {"late": "5"},
    {"items": "[{}]"},
    {"items": '[{"n": 1, "late": 2}]'},
    {"items": '[{"n": 12345678901234567890}]'},
]


def record(values):
    return "{" + ", ".join(f"{json.dumps(key)}: {text}" for key, text in values.items() if text) + "}"


@pytest.fixture
def verdicts(monkeypatch):
    """Whether each read took the quick route, which small files here may."""
    found, plain = [], json_records.Records._plain
    monkeypatch.setattr(json_records, "LARGE_BYTES", 0)
    monkeypatch.setattr(json_records, "_FIRST_RECORDS", 3)
    monkeypatch.setattr(json_records.Records, "_plain", lambda *given: found.append(plain(*given)) or found[-1])
    return found


@pytest.mark.parametrize("last", PLAIN + NOT_PLAIN, ids=range(len(PLAIN + NOT_PLAIN)))
def test_the_quick_route_reads_what_the_usual_one_reads(shop, monkeypatch, verdicts, last):
    records = [*[record(USUAL)] * 4, record(dict(reversed((USUAL | last).items())))]
    shop.write("a.json", "[\n" + ",\n".join(records) + "]" if len(last) == 3 else "\n".join(records))
    source = {"path": "a.json", "file_column": "file"}
    shop.copy(source, {"table": "quick"}, mode="replace")
    monkeypatch.setattr(json_records, "LARGE_BYTES", 10**9)
    shop.copy(source, {"table": "usual"}, mode="replace")
    assert set(map(bool, verdicts)) == {last in PLAIN}
    read = "select typeof(t), t::text from {} as t"
    assert shop.sql(read.format("quick")) == shop.sql(read.format("usual"))


def test_fifteen_digits_survive_at_every_scale(shop, verdicts):
    draw = random.Random(1).randrange
    rows = [[Decimal(draw(1 - 10**15, 10**15)).scaleb(-scale) for scale in range(1, 15)] for _ in range(3000)]
    shop.write("a.jsonl", "\n".join(record({f"c{n}": f"{each:f}" for n, each in enumerate(row)}) for row in rows))
    shop.copy({"path": "a.jsonl"}, {"table": "t"}, mode="replace")
    assert all(verdicts)
    assert shop.sql("from t") == list(map(tuple, rows))


@pytest.mark.parametrize(
    ("last", "error"),
    [('{"a": 1, "a": 2}', "has the same key twice"), ('{"a": 1.5}', "'1.5' is not a"), ('{"a": ', "a.jsonl:6")],
)
def test_a_late_fault_is_still_an_error(shop, verdicts, last, error):
    shop.write("a.jsonl", '{"a": 1}\n' * 5 + last + "\n")
    source = {"path": "a.jsonl", "columns": {"a": "integer"}}
    assert error in shop.copy(source, {"table": "t"}, mode="replace", ok=False).error
