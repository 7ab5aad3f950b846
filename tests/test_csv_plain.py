"""Plain CSV files, and many small ones, take quicker routes, which must give what the usual one gives."""

import pytest

from sqlpipe.connections.formats.csv import plain, scan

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


@pytest.fixture(params=[0, plain.LARGE_BYTES], ids=["re2", "re"])
def either_matcher(request, monkeypatch):
    monkeypatch.setattr(plain, "LARGE_BYTES", request.param)


@pytest.mark.parametrize("last", PLAIN + NOT_PLAIN, ids=lambda last: "-".join(last))
def test_the_quick_route_reads_what_the_usual_one_reads(shop, monkeypatch, either_matcher, last):
    rows = [",".join(USUAL.values())] * 2100
    newline = "\r\n" if len(last) == 4 else "\n"
    shop.write("big.csv", newline.join([HEADER, *rows, ",".join((USUAL | last).values()), "", rows[0]]).encode())
    verdicts, holds = [], plain.holds
    monkeypatch.setattr(plain, "holds", lambda *given: verdicts.append(holds(*given)) or verdicts[-1])
    shop.copy({"path": "big.csv"}, {"table": "quick"}, mode="replace")
    monkeypatch.setattr(plain, "is_candidate", lambda _: False)
    shop.copy({"path": "big.csv"}, {"table": "usual"}, mode="replace")
    assert verdicts == [last in PLAIN]
    read = "select typeof(t), t::text from {} as t"
    assert shop.sql(read.format("quick")) == shop.sql(read.format("usual"))


@pytest.mark.parametrize("count", [2, 2100])
@pytest.mark.parametrize(
    ("first", "last", "expected", "is_quick"),
    [("1.5", "2.5", "2.5", True), ("1.234", "2,5", "2.5", False), ("1.234", "2.5", "2.500", False)],
)
def test_a_point_beside_semicolons(shop, monkeypatch, either_matcher, count, first, last, expected, is_quick):
    shop.write("a.csv", "id;amount\n" + f"1;{first}\n" * count + f"2;{last}\n")
    if is_quick:
        monkeypatch.setattr(scan.Scan, "_settle", None)
    shop.copy({"path": "a.csv"}, {"table": "t"}, mode="replace")
    assert shop.sql("select amount::text from t where id = 2") == [(expected,)]


@pytest.mark.parametrize("count", [2, 2100])
@pytest.mark.parametrize("columns", [{}, {"amount": "decimal(9,3)"}])
def test_a_point_that_may_mark_thousands_is_not_plain(shop, either_matcher, count, columns):
    shop.write("a.csv", "id;amount\n" + "1;1.234\n" * count)
    step = shop.copy({"path": "a.csv", "columns": columns}, {"table": "t"}, mode="replace", ok=False)
    assert "may have a decimal or a thousands mark" in step.error


def test_the_quick_route_does_not_miss_a_repeated_header(shop, either_matcher):
    shop.write("big.csv", "\n".join([HEADER, *[",".join(USUAL.values())] * 2100] * 2))
    step = shop.copy({"path": "big.csv"}, {"table": "quick"}, mode="replace", ok=False)
    assert "big.csv:2102: this row repeats the header" in step.error


def test_cells_of_many_lines_are_proven_wherever_a_chunk_ends(shop, monkeypatch):
    monkeypatch.setattr(plain, "_CHUNK_BYTES", 100)
    monkeypatch.setattr(scan.Scan, "_settle", None)
    shop.write("a.csv", "id,note\n" + "".join(f'{n},"a\n""b""\n{"c" * (n % 50)}"\n' for n in range(3000)))
    shop.copy({"path": "a.csv"}, {"table": "t"}, mode="replace")
    assert shop.sql("from t") == [(n, f'a\n"b"\n{"c" * (n % 50)}') for n in range(3000)]


def test_bytes_that_are_not_text_fail_the_proof(shop, either_matcher):
    shop.write("a.csv", b"id,note\n" + b"1,abcdefghijklmnop\n" * 5000 + b"2,caf\xe9\n" + b"1,a\n" * 5000)
    step = shop.copy({"path": "a.csv", "select": ["id"]}, {"table": "t"}, mode="replace", ok=False)
    assert "a.csv:5002: this is not UTF-8 text" in step.error


FILES = {
    "plain": ('id,note\n{n},"a,\r\n""b"""\n\n{n}1,""', {}),
    "spreadsheet": ("Sales report\r\n\r\nday;sum;\r\n31.01.2024;{n},50;\r\n;;\r\n", {}),
    "one column": ("note\na{n}\n\n \nb\n", {}),
    "words for null": ('a,b\n{n},NA\nNA,NA\n"NA",\n', {"null_values": ["NA"]}),
    "spaced": ('id, note\n{n}, "a, b"\n', {}),
    "all quoted": ('"id","note"\n"{n}",""\n', {}),
    "no header": ("\ufeff{n}|x\n", {"header": False}),
    "only a header": ("id,note\n", {}),
    "empty rows": ("id,note\n{n},a\n,\n", {"keep_empty_rows": True}),
    "recoded": ("id,note\n{n},é\n", {"encoding": "latin-1"}),
}


@pytest.mark.parametrize("kind", FILES)
def test_many_small_files_read_as_each_would(shop, monkeypatch, kind):
    text, settings = FILES[kind]
    for n in range(1, 21):
        shop.write(f'in/k={n % 2}/a,"{n:02}.csv', text.format(n=n).encode(settings.get("encoding", "utf-8")))
    source = {"path": "in/**/*.csv", "file_column": "file", **settings}
    shop.copy(source, {"table": "quick"}, mode="replace")
    monkeypatch.setattr(scan, "_FEWEST_POOLED", 100)
    monkeypatch.setattr(plain, "is_candidate", lambda _: False)
    shop.copy(source, {"table": "usual"}, mode="replace")
    read = "select typeof(t), t::text from {} as t"
    assert shop.sql(read.format("quick")) == shop.sql(read.format("usual"))


def test_a_fault_in_a_late_one_of_many_files_has_its_line(shop):
    for n in range(120):
        shop.write(f"in/{n:03}.csv", f"id,note\n{n},a\n{'1.5' if n == 110 else n},b\n")
    source = {"path": "in/*.csv", "columns": {"id": "integer"}}
    assert "in/110.csv:3:" in shop.copy(source, {"table": "t"}, mode="replace", ok=False).error
    step = shop.copy(source, {"table": "t"}, mode="replace", rejects={"table": "bad"})
    assert step.output["rows_written"] == 239
    assert shop.sql("select file, line from bad") == [("in/110.csv", 3)]
    shop.write("in/115.csv", "id,note,sum\n1,a,2\n2,b,3\nTotal,,5\n")
    step = shop.copy({"path": "in/*.csv"}, {"table": "t"}, mode="replace", ok=False)
    assert "in/115.csv:4: this last row looks like a footer" in step.error
