"""Many files as one dataset, `new_files` and `rejects`."""

import os
from decimal import Decimal

import duckdb
import pytest

from sqlpipe.load import arrivals, tables
from sqlpipe.spec.errors import SqlpipeError

ORDERS = {"table": "orders"}
INBOX = {"path": "in/*.csv", "file_column": "file"}


def rows(shop, path, where="true", **read):
    with shop.api as project:
        table = project.query(f"from '{path}' where {where} order by all", read=read)
        return table.column_names, [tuple(row.values()) for row in table.to_pylist()]


def test_columns_match_by_name_across_layouts(shop):
    shop.write("in/a.csv", "id,name\n1,Ann\n")
    shop.write("in/b.CSV", b"Name ;ID;rate\r\nBo;2;1.5\n")
    shop.write("in/c.csv", "id,name\n")
    shop.write("in/~$a.csv", b"\xff\0")
    shop.write("in/.a.csv", b"\xff\0")
    assert rows(shop, "in/*.csv", file_column="file") == (
        ["id", "name", "rate", "file"],
        [(1, "Ann", None, "in/a.csv"), (2, "Bo", Decimal("1.5"), "in/b.CSV")],
    )


def test_one_file_settles_the_dates_of_another(shop):
    shop.write("in/a.csv", "day\n03/04/2024\n")
    shop.write("in/b.csv", "day\n13/04/2024\n")
    assert [str(day) for (day,) in rows(shop, "in/*.csv")[1]] == ["2024-04-03", "2024-04-13"]


@pytest.mark.parametrize("kind", ["csv", "parquet", "json"])
def test_hive_folders_and_file_names_are_columns_in_any_format(shop, kind):
    folders = ["year=2023/month=01/city=S%C3%A3o%2FP", "year=2024/month=12/city=__HIVE_DEFAULT_PARTITION__"]
    for number, folder in enumerate(folders):
        file = shop.write(f"env=x/{folder}/a.{kind}", "")
        duckdb.sql(f"copy (select {number} as id) to '{file}' (format {kind})")
    assert rows(shop, "env=x/", format=kind, file_column="file") == (
        ["id", "year", "month", "city", "file"],
        [
            (0, 2023, "01", "São/P", f"env=x/{folders[0]}/a.{kind}"),
            (1, 2024, "12", None, f"env=x/{folders[1]}/a.{kind}"),
        ],
    )
    assert rows(shop, f"env=x/**/*.{kind}", "month = 1", columns={"month": "int"})[1] == [(0, 2023, 1, "São/P")]


def test_a_view_reads_files_that_come_later_by_their_own_headers(shop):
    shop.write("in/day=1/b.csv", "Orders so far\n id ;paid\n1;1,5\n;\n")
    shop.write("models/files.yml", {"datasets": {"inbox": {"path": "in/*/*.csv", "file_column": "file"}}})
    shop.write("models/orders.sql", "from {{ dataset('inbox') }}")
    shop.build()
    shop.write("in/day=0/a.csv", "Orders so far\npaid;id\n2,5;2\n")
    shop.write("in/day=0/.a.csv", "Orders so far\npaid;id\n2,5;2\n")
    expected = [(1, Decimal("1.5"), 1, "in/day=1/b.csv"), (2, Decimal("2.5"), 0, "in/day=0/a.csv")]
    assert shop.sql("from orders order by id") == shop.sql("from inbox order by id") == expected
    shop.write("in/day=2/c.csv", "Orders so far\npaid;id\n2,55;3\n")
    with pytest.raises(duckdb.Error, match=r"'2,55' is not a DECIMAL.*c\.csv"):
        shop.sql("from orders")
    shop.write("in/day=2/c.csv", b"Orders so far\npaid;id\r\n2,5;3\n")
    assert "materialized='table'" in shop.build(ok=False).steps[0].error


@pytest.mark.parametrize("to", [ORDERS, {"path": "out/"}, {"path": "out.csv"}], ids=["table", "folder", "file"])
def test_each_file_is_loaded_once(shop, to):
    def load(**options):
        return shop.copy(INBOX, to, mode="append", new_files=True, **options).output["rows_written"]

    first = shop.write("in/a.csv", "id\n1\n2\n")
    assert [load(), load()] == [2, 0]
    shop.write("in/b.csv", "id\n3\n")
    os.utime(first, (0, 0))
    assert [load(), load()] == [1, 0]
    first.unlink()
    shop.write("in/c.csv", "id\n3\n")
    assert load() == 1
    shop.write("in/a.csv", "id\n1\n2\n")
    assert [load(), load(full_refresh=True), load()] == [0, 4, 0]


def test_a_changed_file_is_refused_or_takes_the_place_of_its_rows(shop):
    shop.write("in/a.csv", "id\n1\n2\n")
    shop.write("in/b.csv", "id\n3\n")
    shop.copy(INBOX, ORDERS, mode="append", new_files=True)
    shop.write("in/a.csv", "id\n1\n4\n5\n")
    assert "in/a.csv: this file has changed" in shop.copy(INBOX, ORDERS, mode="append", new_files=True, ok=False).error
    assert shop.copy(INBOX, ORDERS, replace_by="file", new_files=True).output["rows_read"] == 3
    assert shop.sql("select id from orders order by id") == [(1,), (3,), (4,), (5,)]
    shop.sql("delete from orders")
    assert shop.copy(INBOX, ORDERS, replace_by="file", new_files=True).output["rows_read"] == 4


def test_a_load_that_fails_remembers_no_file(shop, monkeypatch):
    shop.write("in/a.csv", "id\n1\n")
    shop.copy(INBOX, ORDERS, mode="append", new_files=True)
    shop.write("in/b.csv", "id\n2\n")
    save, confirm = tables.TableDestination.save_state, arrivals.Arrivals.confirm

    def save_and_fail(self, state):
        save(self, state)
        raise SqlpipeError("the power went")

    def grow_and_confirm(self):
        shop.write("in/b.csv", "id\n2\n3\n")
        confirm(self)

    for owner, name, trouble, words in (
        (tables.TableDestination, "save_state", save_and_fail, "the power went"),
        (arrivals.Arrivals, "confirm", grow_and_confirm, "changed while it was read"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, trouble)
            assert words in shop.copy(INBOX, ORDERS, mode="append", new_files=True, ok=False).error
    shop.copy(INBOX, ORDERS, mode="append", new_files=True)
    assert shop.sql("select id from orders order by id") == [(1,), (2,), (3,)]


@pytest.mark.parametrize("options", [{"mode": "replace"}, {"unique_key": "id", "deletes": "remove"}])
def test_new_files_never_removes_the_rows_of_old_ones(shop, options):
    assert "loads each file whole and once" in shop.copy(INBOX, ORDERS, new_files=True, ok=False, **options).error


BAD = 'id,paid,n\n1,1.50,1\n2,"two\nlines",x\n3\n\n4,2.555,1\n5,"x"y,1\n6,2,7\nTotal,3.50,\n'


def test_bad_rows_are_set_aside_with_their_lines_once(shop):
    shop.write("in/a.csv", BAD)
    source = {"path": "in/a.csv", "columns": {"paid": "decimal(9,2)"}}
    for _ in range(2):
        output = shop.copy(source, ORDERS, mode="replace", rejects={"table": "bad"}).output
        assert (output["rows_written"], output["rows_rejected"]) == (2, 5)
    assert shop.sql("from orders") == [(1, Decimal("1.50"), 1), (6, Decimal("2.00"), 7)]
    assert shop.sql("from bad order by line") == [
        ("in/a.csv", 3, "column \"paid\": the value 'two\nlines' is not a DECIMAL(9,2)", '2,"two\nlines",x'),
        ("in/a.csv", 5, "this row has 1 cell, and the header has 3", "3"),
        ("in/a.csv", 7, "column \"paid\": the value '2.555' is not a DECIMAL(9,2)", "4,2.555,1"),
        ("in/a.csv", 8, "a cell here goes on after its closing quote", '5,"x"y,1'),
        ("in/a.csv", 10, "this last row looks like a footer", "Total,3.50,"),
    ]


def test_the_copy_command_takes_settings_and_rejects(shop):
    shop.write("in/a.csv", BAD)
    flags = ["--read", "columns.paid=decimal(9,2)", "--write", "delimiter=;", "--write", "decimal=,", "--new-files"]
    reply = shop.cli("copy", "in/*.csv", "out.csv", "--rejects", "bad.csv", *flags)
    assert "5 rows were set aside in bad.csv" in reply.out + reply.err
    assert (shop.folder / "out.csv").read_text() == "id;paid;n\n1;1,50;1\n6;2,00;7\n"
    assert [row[1] for row in rows(shop, "bad.csv")[1]] == [3, 5, 7, 8, 10]


def test_rejects_are_refused_where_no_row_can_be_set_aside(shop):
    shop.write("a.json", '{"a": 1}')
    step = shop.copy({"path": "a.json"}, ORDERS, mode="replace", rejects={"table": "bad"}, ok=False)
    assert "'rejects' is for delimited text" in step.error


def test_values_that_land_in_a_text_column_stay_as_written(shop):
    rows = [(2, "1.25", "13/04/2024"), (3, "2.5", "1/5/2024")]
    shop.write("a.csv", "id,version,day\n1,beta,soon\n")
    shop.write("b.csv", "id,v,day\n" + "".join(f"{','.join(map(str, row))}\n" for row in rows) + "ragged\n")
    options = {"mode": "append", "mapping": {"v": "version"}, "rejects": {"path": "bad.csv"}}
    shop.copy({"path": "a.csv"}, {"table": "t"}, mode="append")
    assert shop.copy({"path": "b.csv"}, {"table": "t"}, **options).output["rows_rejected"] == 1
    assert shop.sql("from t where id > 1 order by id") == rows
    shop.copy({"path": "b.csv"}, {"table": "u", "columns": {"version": "text", "day": "text"}}, **options)
    assert shop.sql("from u order by id") == rows


def test_replace_keeps_a_part_that_another_program_named(shop):
    shop.write("a.csv", "id\n1\n")
    (shop.folder / "out").mkdir()
    shop.sql(f"copy (select 9 as id) to '{shop.folder}/out/part-0.parquet'")
    shop.copy({"path": "a.csv"}, {"path": "out/"}, mode="replace")
    assert shop.sql(f"from '{shop.folder}/out/*.parquet' order by id") == [(1,), (9,)]


def test_a_cursor_that_lands_in_a_text_column_is_still_ordered_as_a_number(shop):
    shop.sql("create table t (id text, v text)")
    for rows in ("9,a\n", "9,a\n10,b\n"):
        shop.write("a.csv", f"id,v\n{rows}")
        shop.copy({"path": "a.csv"}, {"table": "t"}, cursor="id", unique_key="id", lookback=0)
    assert shop.sql("from t order by v") == [("9", "a"), ("10", "b")]
