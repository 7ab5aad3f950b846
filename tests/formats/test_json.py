import datetime as dt
import gzip
import json
from decimal import Decimal

import file_rows
import pyarrow as pa
import pytest
from file_rows import types

RECORDS = [
    '{"id": 12345678901234567890123, "zip": "00501", "amount": 1234567890123456789.10, "day": "2024-04-03"}',
    '{"id": 2, "zip": "10001", "amount": 0.07, "day": null, "late": {"rate": 1.50, "tags": ["é"]}}',
]
ROWS = [
    (Decimal(12345678901234567890123), "00501", Decimal("1234567890123456789.10"), dt.date(2024, 4, 3), None),
    (2, "10001", Decimal("0.07"), None, {"rate": Decimal("1.50"), "tags": ["é"]}),
]
LINES, ARRAY = "\n".join(RECORDS), f"[{', '.join(RECORDS)}]"


def read(shop, content, name="in.json", **options):
    shop.write(name, content if isinstance(content, bytes) else content.encode())
    return file_rows.read(shop, name, **options)


def failure(shop, content, name="in.json", **options):
    shop.write(name, content if isinstance(content, bytes) else content.encode())
    return file_rows.failure(shop, name, **options)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.jsonl", LINES, {}),
        ("a.json", LINES.replace("\n", "\r\n\r\n"), {}),
        ("a.json", ARRAY.replace(", ", ",\n\t"), {}),
        ("a.json", "\ufeff" + ARRAY, {}),
        ("a.json", f"[{RECORDS[0]}]\n[]\n[{RECORDS[1]}]", {}),
        ("a.json", ARRAY.encode("utf-16"), {"encoding": "utf-16"}),
        ("a.json.gz", gzip.compress(ARRAY.encode("cp1252")), {"encoding": "windows-1252"}),
        ("a.jsonl.gz", gzip.compress(LINES.encode()), {}),
        ("a.jsonl.zst", pa.compress(LINES.encode(), "zstd", asbytes=True), {}),
        ("a.json", f'{{"n": 2.0, "data": {{"items": {ARRAY}}}}}', {"records": "data.items"}),
        ("a.json", f'[{{"o": [{RECORDS[0]}]}}, {{"o": null}}, {{"o": {RECORDS[1]}}}]', {"records": "$[*].o[*]"}),
    ],
    ids=range(11),
)
def test_each_layout_gives_the_same_exact_rows(shop, name, content, options):
    assert read(shop, content, name, **options) == ROWS


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ("1, -9223372036854775808", "BIGINT", [1, -(2**63)]),
        ("18446744073709551615, -1", "DECIMAL(38,0)", [2**64 - 1, -1]),
        ("1, 0.000000010", "DECIMAL(18,9)", [1, Decimal("1e-8")]),
        ("1.2345E3, 19.99, -5e-3", "DECIMAL(18,3)", [Decimal("1234.5"), Decimal("19.99"), Decimal("-0.005")]),
        ("1.0E7, 12345678901234567e2", "BIGINT", [10**7, 1234567890123456700]),
        ("-Infinity, -1", "DOUBLE", [float("-inf"), -1]),
        ("1.5e300, 2", "DOUBLE", [1.5e300, 2]),
        ("1e300, 12345678901234567890", "VARCHAR", ["1e300", "12345678901234567890"]),
        ('1.10, "n/a", true', "VARCHAR", ["1.10", "n/a", "true"]),
        ('1.10, {"a": [2.50, "3.0"]}', "JSON", ["1.10", '{"a":[2.50,"3.0"]}']),
        ('"12", "true", ""', "VARCHAR", ["12", "true", ""]),
        ('"2024-02-29", "2023-02-29"', "VARCHAR", ["2024-02-29", "2023-02-29"]),
        (r'"a\\\": 1.10, -2", "1.50"', "VARCHAR", ['a\\": 1.10, -2', "1.50"]),
        ("[[1.10], []], null, [null]", "DECIMAL(18,2)[][]", [[[Decimal("1.10")], []], None, [None]]),
        (
            '{}, {"a": [{"b": 1}, {"b": 0.5}]}',
            "STRUCT(a STRUCT(b DECIMAL(18,1))[])",
            [{"a": None}, {"a": [{"b": 1}, {"b": 0.5}]}],
        ),
        ('{"a": 1, "A": 2}', "JSON", ['{"a":1,"A":2}']),
        ("true, null", "BOOLEAN", [True, None]),
    ],
)
def test_a_type_holds_only_if_every_value_survives(shop, values, kind, expected):
    assert [value for (value,) in read(shop, f"[{values}]" if "{" not in values else _as_field(values))] == expected
    assert types(shop) == {"value": kind}


def _as_field(values):
    decoder, rest, lines = json.JSONDecoder(), values, []
    while rest:
        end = decoder.raw_decode(rest)[1]
        lines.append(f'{{"value": {rest[:end]}}}')
        rest = rest[end:].lstrip(", ")
    return "\n".join(lines)


def test_a_late_field_and_a_late_type_lose_nothing(shop):
    rows = read(shop, '{"a": 1}\n' * 50_000 + '{"a": "x", "b": 1.5}')
    assert (len(rows), rows[0], rows[-1]) == (50_001, ("1", None), ("x", Decimal("1.5")))


def test_keys_that_sql_cannot_tell_apart_each_get_a_column(shop):
    assert read(shop, '{"e": 1, "E": 2.50, "": "x", "a.b/\\"": 4}') == [(1, Decimal("2.50"), "x", 4)]
    assert list(types(shop)) == ["e", "E_1", "column2", 'a.b/"']


def test_declared_columns_are_read_exactly(shop):
    columns = {"v": "text", "n": "decimal(12,8)", "s": "struct(x decimal(30,2), y date[])", "j": "json", "rare": "int"}
    content = '{"V": 1.10, "n": 1e-7, "s": {"x": 12345678901234567890.12, "y": ["2024-01-02"]}, "j": [1.0]}'
    nested = {"x": Decimal("12345678901234567890.12"), "y": [dt.date(2024, 1, 2)]}
    assert read(shop, content, columns=columns) == [("1.10", Decimal("1e-7"), nested, "[1.0]", None)]


def test_strings_are_read_in_their_own_spelling_when_asked(shop):
    content, day = '{"day": "03/04/2024", "n": "1.234,5"}', dt.date(2024, 4, 3)
    assert read(shop, content) == [("03/04/2024", "1.234,5")]
    assert read(shop, content, date_format="%d/%m/%Y", columns={"n": "decimal(9,1)"}) == [(day, Decimal("1234.5"))]
    assert "day or its month first" in failure(shop, content, columns={"day": "date"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_files_in_partitions_are_typed_together(shop, encoding):
    shop.write("in/day=1/a.json", '{"n": 1}'.encode(encoding))
    shop.write("in/day=2/a.json", '{"n": 0.5}'.encode(encoding))
    rows = file_rows.read(shop, "in/*/*.json", encoding=encoding, file_column="file", columns={"day": "text"})
    assert rows == [(1, "1", "in/day=1/a.json"), (Decimal("0.5"), "2", "in/day=2/a.json")]


@pytest.mark.parametrize("content", ["", "[]", " [\n]\n"])
def test_no_records(shop, content):
    assert "Declare its 'columns'" in failure(shop, content)
    assert read(shop, content, columns={"id": "int"}) == []


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"a": 1}\n\n{"a": 1,\n{"a": 2}\n', {}, "in.json:3: this is not valid JSON"),
        ('{"a": 1}\n{"a":', {}, "in.json:2: this is not valid JSON"),
        ('[\n{"a": 1},\n{"a":\n1 x}]', {}, "in.json:4: this is not valid JSON"),
        ('[{"a": 1}, {"a": 2}', {}, "in.json:1: this is not valid JSON: Expecting ',' delimiter at its end"),
        ('// by day\n[{"a": 1}]', {}, "in.json:1: this is not valid JSON: Expecting value at '// by day'"),
        ('[{"a": 1},\n]', {}, "no comma before a ]"),
        ('{"a": "é"}'.encode("cp1252"), {}, "Set 'encoding'"),
        ('{"a": 1}'.encode("utf-16"), {}, "Set 'encoding'"),
        ('{"a": 1, "a": 2}', {}, "the same key twice"),
        ('[{"a": 1}, 2]', {}, "some are not"),
        ('{"data": []}', {"records": "rows"}, "no key 'rows' in an object whose keys are: data"),
        ('{"a": 1.7}', {"columns": {"a": "int"}}, "1.7"),
        ('{"a": 1e-9}', {"columns": {"a": "decimal(9,2)"}}, "1e-9"),
        ('{"a": [1.7]}', {"columns": {"a": "int[]"}}, "1.7"),
        ('{"a": 5}', {"columns": {"a": "int[]"}}, "5 is not a INTEGER[]"),
        ('{"a": {"x": 1, "y": 2}}', {"columns": {"a": "struct(x int)"}}, "has the field 'y'"),
        ('{"amount": 1}', {"columns": {"amuont": "int"}}, "Did you mean 'amount'"),
        ('{"a":' * 65 + "1" + "}" * 65, {}, "more than 64 levels"),
        ("[" * 200_000 + "]" * 200_000, {}, "more than 64 levels"),
    ],
    ids=range(19),
)
def test_bad_input_is_explained(shop, content, options, message):
    assert message in failure(shop, content, **options)


def test_the_deepest_allowed_is_read(shop):
    assert len(read(shop, '{"a":[' * 32 + "1.10" + "]}" * 32)) == 1
