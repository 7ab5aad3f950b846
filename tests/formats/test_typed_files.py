"""Parquet, ORC and Avro files that other programs wrote, and what all formats share."""

import datetime as dt
import sys
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from file_rows import failure, read, types, write
from pyarrow import orc

WRITERS = {"parquet": pq.write_table, "orc": orc.write_table}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pa.array([1], pa.int32()), [2**62], [1, 2**62]),
        ([2**62 + 1], [Decimal("0.001")], [2**62 + 1, Decimal("0.001")]),
        ([5], [0.5], [5, 0.5]),
        ([5], ["00501"], ["5", "00501"]),
        ([2**62 + 1], [0.5], [str(2**62 + 1), "0.5"]),
        ([Decimal("1" * 38)], [Decimal("1.5")], ["1" * 38, "1.5"]),
        ([True], [2], ["true", "2"]),
        ([{"a": 1}], [{"b": "x"}], [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
        ([[2**62 + 1]], [[0.5]], [f"[{2**62 + 1}]", "[0.5]"]),
    ],
)
def test_files_whose_types_differ_lose_nothing(shop, kind, first, second, expected):
    WRITERS[kind](pa.table({"v": first}), shop.folder / f"a.{kind}")
    WRITERS[kind](pa.table({"late": [1], "V": second}), shop.folder / f"b.{kind}")
    assert read(shop, f"*.{kind}") == list(zip(expected, [None, 1], strict=True))


def test_a_column_of_nothing_takes_the_type_of_other_files(shop):
    pq.write_table(pa.table({"v": [None]}), shop.folder / "a.parquet")
    pq.write_table(pa.table({"v": [dt.date(2024, 1, 2)]}), shop.folder / "b.parquet")
    assert read(shop, "*.parquet") == [(None,), (dt.date(2024, 1, 2),)]


def test_avro_types_of_one_name_in_two_namespaces(shop):
    def item(space, field):
        return {"type": "record", "name": "item", "namespace": space, "fields": [{"name": field, "type": "int"}]}

    kinds = {"first": item("a", "x"), "second": item("b", "y"), "third": "a.item", "fourth": "item"}
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    row = {"first": {"x": 1}, "second": {"y": 2}, "third": {"x": 3}, "fourth": {"x": 4}}
    with (shop.folder / "a.avro").open("wb") as out:
        fastavro.writer(out, {"type": "record", "name": "a.r", "fields": fields}, [row])
    assert read(shop, "a.avro") == [tuple(row.values())]


def test_avro_unions_and_named_types(shop):
    node = {"type": "record", "name": "x.node", "fields": [{"name": "next", "type": ["null", "x.node"]}]}
    fields = {
        "mixed": (["null", "long", "string"], 2**62 + 1, str(2**62 + 1)),
        "wide": (["int", "long"], 7, 7),
        "kind": ({"type": "enum", "name": "kind", "symbols": ["A"]}, "A", "A"),
        "kinds": ({"type": "array", "items": ["kind", "double"]}, ["A", 0.5], ["A", "0.5"]),
        "chain": (node, {"next": {"next": None}}, {"next": '{"next": null}'}),
        "at": (
            {"type": "long", "logicalType": "local-timestamp-millis"},
            1500,
            dt.datetime(1970, 1, 1, 0, 0, 1, 500_000),
        ),
    }
    schema = {
        "type": "record",
        "name": "r",
        "fields": [{"name": name, "type": each[0]} for name, each in fields.items()],
    }
    with (shop.folder / "a.avro").open("wb") as out:
        fastavro.writer(out, schema, [{name: each[1] for name, each in fields.items()}])
    assert read(shop, "a.avro") == [tuple(each[2] for each in fields.values())]


def test_other_programs_get_real_types(shop):
    sql = "select 1.50 as n, date '2024-04-03' as d, timestamp '9999-12-31' as t"
    row = {"n": Decimal("1.50"), "d": dt.date(2024, 4, 3)}
    write(shop, sql, "a.avro")
    with (shop.folder / "a.avro").open("rb") as source:
        assert list(fastavro.reader(source)) == [row | {"t": dt.datetime(9999, 12, 31)}]
    assert "column 't'" in str(write(shop, sql, "a.orc", ok=False).error)
    write(shop, f"select n, d from ({sql})", "a.orc")
    assert orc.read_table(shop.folder / "a.orc").to_pylist() == [row]
    assert "does not allow the name 'a b'" in str(write(shop, 'select 1 as "a b"', "a.avro", ok=False).error)


@pytest.mark.parametrize("kind", ["parquet", "orc", "avro", "xlsx"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:99] + bytes(999) + data[1098:]]
)
def test_a_damaged_file_is_an_error(shop, kind, damage):
    write(shop, "select md5(range::text) as v from range(2000)", f"a.{kind}")
    shop.write(f"b.{kind}", damage((shop.folder / f"a.{kind}").read_bytes()))
    message = failure(shop, f"b.{kind}")
    assert "Traceback" not in message
    assert f"b.{kind}" in message or kind == "parquet"


@pytest.mark.parametrize("kind", ["json", "jsonl", "xlsx", "orc", "avro"])
@pytest.mark.parametrize("is_folder", [False, True])
def test_every_format_takes_a_merge(shop, kind, is_folder):
    to = {"path": "out/" if is_folder else f"out.{kind}", "format": kind}
    write(shop, "select 1 as id, '007' as v, 1.10 as n where false", to, unique_key="id")
    write(shop, "from (values (1, '007', 1.10), (2, '8', 2.00)) as t(id, v, n)", to, unique_key="id")
    write(shop, "from (values (2, '9', 2.00, true), (3, '', 3.50, null)) as t(id, v, n, new)", to, unique_key="id")
    assert sorted(read(shop, **to)) == [
        (1, "007", Decimal("1.10"), None),
        (2, "9", 2, True),
        (3, "", Decimal("3.5"), None),
    ]
    assert types(shop) == {"id": "INTEGER", "v": "VARCHAR", "n": "DECIMAL(3,2)", "new": "BOOLEAN"}


@pytest.mark.parametrize(
    ("path", "option"),
    [
        ("a.parquet", {"sheet": "x"}),
        ("a.json", {"delimiter": ";"}),
        ("a.csv", {"records": "x"}),
        ("a.orc", {"encoding": "cp1252"}),
    ],
)
def test_an_option_of_another_format_is_refused(shop, path, option):
    shop.write(
        "pipelines/job.yml",
        {
            "activities": [
                {
                    "name": "c",
                    "copy": {"from": {"query": "select 1 as v"}, "to": {"path": path, **option}, "mode": "replace"},
                }
            ]
        },
    )
    assert f"'{next(iter(option))}'" in refusal(shop)


def refusal(shop):
    with shop.api as project:
        return str(project.run("job").error)


def test_a_missing_library_gives_the_install_command(shop, monkeypatch):
    monkeypatch.delitem(sys.modules, "sqlpipe.connections.formats.avro", raising=False)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    copy = {"from": {"query": "select 1 as v"}, "to": {"path": "{{ 'a' }}.avro"}, "mode": "replace"}
    as_bytes = {"from": {"path": "a.avro"}, "to": {"path": "b.avro", "format": "binary"}, "mode": "replace"}
    shop.write("pipelines/job.yml", {"activities": [{"name": "a", "copy": copy}, {"name": "b", "copy": as_bytes}]})
    with shop.api as project:
        (problem,) = project.check().problems
    assert "job.yml" in problem
    assert "pip install '.[avro]'" in problem


def test_models_over_a_format_that_backs_no_view(shop):
    shop.write("models/out.sql", "{{ config(materialized='external', location='out.orc') }} select 7 as v")
    shop.write("models/later.sql", "select v + 1 as v from {{ ref('out') }}")
    shop.write("models/sets.yml", {"datasets": {"stored": {"path": "out.orc"}}})
    shop.build()
    shop.build()
    assert shop.sql("from later") == [(8,)]
    shop.write("models/direct.sql", "from {{ dataset('stored') }}")
    assert "materialized='table'" in str(shop.build("direct", ok=False).error)
    shop.write(
        "models/direct.sql",
        "{{ config(materialized='table') }} from {{ dataset('stored') }} a, {{ dataset('stored') }} b",
    )
    shop.build("direct")
    assert shop.sql("from direct") == [(7, 7)]


def test_a_view_of_json_reads_later_files_exactly(shop):
    shop.write("in/a.json", '{"n": 1.25}')
    shop.write("models/sets.yml", {"datasets": {"amounts": {"path": "in/*.json"}}})
    shop.build()
    shop.write("in/b.json", '{"n": 1234567890123456.01}')
    assert shop.sql("from amounts") == [(Decimal("1.25"),), (Decimal("1234567890123456.01"),)]
    shop.write("in/c.json", '{"n": 0.001}')
    with pytest.raises(Exception, match=r"0\.001"):
        shop.sql("from amounts")


def test_a_large_orc_file_is_read_in_order(shop):
    write(shop, "select range as id, 'n' || range as name from range(200000)", "a.orc")
    assert read(shop, "a.orc") == [(number, f"n{number}") for number in range(200000)]
