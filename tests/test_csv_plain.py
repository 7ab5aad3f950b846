"""A large, plain CSV file takes a quicker route, which must give what the usual one gives."""

import pytest

from sqlpipe.connections.formats.csv import plain

USUAL = {
    "id": "1",
    "price": "2.50",
    "day": "2024-01-31",
    "at": "2024-01-01 10:00:00",
    "zoned": "2024-01-01T10:00:00Z",
    "flag": "true",
    "note": "a",
    "unused": "",
}
HEADER = ",".join(USUAL)
PLAIN = [
    {},
    {"id": "-99999999999999999", "price": "-0.5", "day": "2000-02-29", "at": "2024-12-31T23:59:59.999999"},
    {"price": "", "day": "", "flag": "", "note": "", "zoned": "2024-01-01 10:00:00.5-03:30"},
    {"note": '"żółć, ""quoted""\nand broken"'},
    {"note": '""'},
    {"note": " padded "},
]
NOT_PLAIN = [
    {"id": "007"},
    {"id": "1.7"},
    {"id": "9223372036854775808"},
    {"price": "1.005"},
    {"price": "12345678901234567.5"},
    {"day": "1900-02-29"},
    {"day": "2024-01-31 10:00:00"},
    {"at": "2024-01-01 10:00:00.0000001"},
    {"at": "2024-01-01 10:00:00+02"},
    {"flag": "yes"},
    {"unused": "5"},
    dict.fromkeys(USUAL, ""),
]


@pytest.mark.parametrize("last", PLAIN + NOT_PLAIN, ids=lambda last: "-".join(last))
def test_the_quick_route_reads_what_the_usual_one_reads(shop, monkeypatch, last):
    rows = [",".join(USUAL.values())] * 2100
    newline = "\r\n" if len(last) == 4 else "\n"
    shop.write("big.csv", newline.join([HEADER, *rows, ",".join((USUAL | last).values()), rows[0]]).encode())
    verdicts, holds = [], plain.holds
    monkeypatch.setattr(plain, "holds", lambda *given: verdicts.append(holds(*given)) or verdicts[-1])
    shop.copy({"path": "big.csv"}, {"table": "usual"}, mode="replace")
    monkeypatch.setattr(plain, "SMALLEST_BYTES", 0)
    shop.copy({"path": "big.csv"}, {"table": "quick"}, mode="replace")
    assert verdicts == [last in PLAIN]
    read = "select typeof(t), t::text from {} as t"
    assert shop.sql(read.format("quick")) == shop.sql(read.format("usual"))


def test_the_quick_route_does_not_miss_a_repeated_header(shop, monkeypatch):
    monkeypatch.setattr(plain, "SMALLEST_BYTES", 0)
    shop.write("big.csv", "\n".join([HEADER, *[",".join(USUAL.values())] * 2100] * 2))
    step = shop.copy({"path": "big.csv"}, {"table": "quick"}, mode="replace", ok=False)
    assert "big.csv:2102: this row repeats the header" in step.error
