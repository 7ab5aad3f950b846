"""Activities that touch databases, files, servers and programs."""

import base64
import datetime as dt
from decimal import Decimal

import pytest


def one(shop, ok=True, **activity):
    return shop.run([{"name": "it", **activity}], ok=ok).steps[0]


def files(shop, folder):
    return sorted(
        str(file.relative_to(shop.folder / folder)) for file in (shop.folder / folder).rglob("*") if file.is_file()
    )


def test_sql_counts_rows_and_its_statements_are_one_transaction(shop):
    assert one(shop, sql="create table t (n int); insert into t values (1), (2); -- two").output == {"rows": 2}
    one(shop, ok=False, sql="delete from t; select error('late')")
    assert shop.sql("select count(*) from t") == [(2,)]


def test_sql_from_a_file_on_another_connection(shop):
    shop.profile(other={"type": "duckdb", "path": "other.duckdb"})
    shop.write("sql/make.sql", "begin; create table t as select {{ 'a;b' }}; commit;")
    one(shop, sql={"file": "sql/make.sql", "connection": "other"})
    assert shop.sql("from t", "other.duckdb") == [("a;b",)]


def test_a_lookup_that_writes_runs_once(shop):
    shop.sql("create table t (n int)")
    assert one(shop, lookup="insert into t values (7) returning n").output["first"] == {"n": 7}
    assert shop.sql("from t") == [(7,)]


def test_copy_appends_replaces_and_merges(shop):
    shop.write("a.csv", "id,v\n1,a\n2,b\n")
    shop.write("b.csv", "v,id\nB,2\nc,3\n")
    shop.copy({"path": "a.csv"}, {"table": "s.t"}, mode="append")
    assert shop.copy({"path": "b.csv"}, {"table": "s.t"}, unique_key="id").output["rows_written"] == 2
    assert shop.sql("from s.t order by id") == [(1, "a"), (2, "B"), (3, "c")]
    shop.copy({"path": "a.csv"}, {"table": "s.t"}, mode="append")
    assert shop.sql("select count(*) from s.t") == [(5,)]
    shop.copy({"path": "a.csv"}, {"table": "s.t"}, mode="replace")
    assert shop.sql("from s.t order by id") == [(1, "a"), (2, "b")]


def test_copy_renames_and_adds_columns(shop):
    shop.write("a.csv", "id,v\n1,a\n")
    shop.copy({"path": "a.csv"}, {"table": "t"}, mode="replace", mapping={"v": "value"}, add={"by": "O'Brien", "n": -1})
    assert shop.api.query("from t").to_pylist() == [{"id": 1, "value": "a", "by": "O'Brien", "n": -1}]


def test_a_copy_keeps_what_its_owner_put_on_the_table(shop):
    shop.sql("create table t (id int primary key, v text, seen date default '2027-01-01')")
    shop.write("a.csv", "id,v\n1,a\n")
    for _ in range(2):
        shop.copy({"path": "a.csv"}, {"table": "t"}, mode="replace")
    assert shop.sql("from t") == [(1, "a", dt.date(2027, 1, 1))]
    assert "onstraint" in shop.copy({"path": "a.csv"}, {"table": "t"}, mode="append", ok=False).error


def test_get_metadata_of_a_file_a_folder_a_table_and_nothing(shop):
    shop.write("in/a.csv", "id,v\n1,a\n")
    shop.write("in/sub/b.bin", b"\xff")
    shop.sql("create table t (n int)")
    file = one(shop, get_metadata={"of": {"path": "in/a.csv"}}).output
    assert (file["exists"], file["name"], file["size"], [c["name"] for c in file["columns"]]) == (
        True,
        "a.csv",
        9,
        ["id", "v"],
    )
    assert abs(file["modified"].timestamp() - (shop.folder / "in/a.csv").stat().st_mtime) < 0.001
    children = one(shop, get_metadata={"of": {"path": "in/"}}).output["children"]
    assert [(child["path"], child["type"]) for child in children] == [("in/a.csv", "file"), ("in/sub", "folder")]
    assert one(shop, get_metadata={"of": {"path": "in/sub/b.bin"}}).output["exists"]
    assert one(shop, get_metadata={"of": {"table": "t"}}).output["columns"] == [{"name": "n", "type": "INTEGER"}]
    for absent in ({"path": "in/*.json"}, {"path": "no.csv"}, {"table": "no"}):
        assert one(shop, get_metadata={"of": absent}).output["exists"] is False


def test_wait_for_waits_until_the_file_is_large_enough(shop):
    shop.write("f.csv", "n\n")
    wait = {"name": "wait", "timeout": 30, "wait_for": {"of": {"path": "f.csv"}, "min_size": 4, "poll": 0.01}}
    grow = {"name": "grow", "depends_on": [], "command": ["sh", "-c", "sleep 0.1; echo 1 >> f.csv"]}
    assert shop.run([wait, grow]).step("wait").output["size"] == 4


@pytest.mark.parametrize(
    ("if_exists", "left", "kept"),
    [(None, ["a.csv", "b.csv"], "old"), ("skip", ["b.csv"], "old"), ("replace", [], "new")],
)
def test_move_never_overwrites_unless_told_to(shop, if_exists, left, kept):
    for name, text in {"in/a.csv": "new", "in/b.csv": "new", "out/b.csv": "old"}.items():
        shop.write(name, text)
    one(shop, ok=bool(if_exists), move={"from": {"path": "in/*.csv"}, "to": {"path": "out/"}, "if_exists": if_exists})
    assert (files(shop, "in"), (shop.folder / "out/b.csv").read_text()) == (left, kept)


def test_many_files_cannot_move_onto_one_name(shop):
    for name in "ab":
        shop.write(f"in/{name}.csv", name)
    assert "End it with /" in one(shop, ok=False, move={"from": {"path": "in/*.csv"}, "to": {"path": "one.csv"}}).error
    assert files(shop, "in") == ["a.csv", "b.csv"]


def test_an_archived_file_is_still_read_and_is_not_deleted(shop):
    shop.write("in/a.csv", "n\n1\n")
    shop.write("models/d.yml", {"datasets": {"file": {"path": "in/a.csv", "archive": "in/done/"}}})
    assert [one(shop, move={"from": "file"}).output["files"] for _ in range(2)] == [["in/done/a.csv"], []]
    assert one(shop, delete={"of": "file"}).output == {"files": []}
    assert one(shop, lookup={"from": "file"}).output["rows"] == [{"n": 1}]


def test_a_value_in_a_path_is_never_a_wildcard(shop):
    for name in ("a1", "a[1]", "a*"):
        shop.write(f"in/{name}.csv", f"name\n{name}\n")
    assert one(shop, lookup={"from": {"path": "in/{{ 'a[1]' }}*.csv"}}).output["rows"] == [{"name": "a[1]"}]
    assert one(shop, delete={"of": {"path": "in/{{ 'a*' }}.csv"}}).output == {"files": ["in/a*.csv"]}
    assert files(shop, "in") == ["a1.csv", "a[1].csv"]


def test_a_path_stays_inside_its_connections_folder(shop):
    shop.profile(inbox={"type": "files", "path": "in"})
    shop.write("in/a.csv", "")
    assert (
        "leads out"
        in one(shop, ok=False, delete={"of": {"connection": "inbox", "path": "{{ '../profiles.yml' }}"}}).error
    )
    assert (shop.folder / "profiles.yml").exists()


def test_web_sends_json_headers_and_sign_in(shop, web):
    body = {"text": "{{ 'say \"hi\"' }}", "day": "{{ now().date().replace(2027, 1, 31) }}", "n": "{{ 2 }}"}
    settings = {"url": web.url + "/a/{{ 'b/c d' }}?q={{ 'x&y=1' }}", "body": body, "headers": {"X-Run": 5}}
    one(shop, web=settings | {"auth": {"username": "etl", "password": "pass word"}})
    (request,) = web.requests
    assert (request.method, request.path, request.json) == (
        "POST",
        "/a/b%2Fc%20d?q=x%26y%3D1",
        {"text": 'say "hi"', "day": "2027-01-31", "n": 2},
    )
    assert (request.headers["X-Run"], request.headers["Content-Type"]) == ("5", "application/json")
    assert base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")) == b"etl:pass word"


def test_web_keeps_exact_numbers_and_fails_on_an_error_status(shop, web):
    web.replies = {"/n": [(200, '{"n": 0.1234567890123456789}')], "/gone": [(404, "no such thing")]}
    assert one(shop, web=f"{web.url}/n").output["body"] == {"n": Decimal("0.1234567890123456789")}
    assert "404" in one(shop, ok=False, web=f"{web.url}/gone").error


def test_a_value_cannot_add_a_header(shop, web):
    assert "line break" in one(shop, ok=False, web={"url": web.url, "headers": {"A": "x\r\nB: y"}}).error
    assert not web.requests


def test_headers_do_not_follow_a_redirect_to_another_server(shop, serve):
    first, second = serve(), serve()
    first.replies = {"/away": [(307, "", {"Location": second.url})], "/near": [(302, "", {"Location": "/here"})]}
    one(shop, web={"url": f"{first.url}/near", "headers": {"X-Api-Key": "k-12345"}})
    one(shop, ok=False, web={"url": f"{first.url}/away", "headers": {"X-Api-Key": "k-12345"}})
    assert not second.requests
    assert one(shop, web=f"{first.url}/away").output["status"] == 200


def test_a_command_gets_its_arguments_with_no_shell(shop):
    assert one(shop, command=["printf", "%s|", "{{ '$(touch x); *' }}", 5]).output == {"stdout": "$(touch x); *|5|"}
    assert one(shop, command=["pwd"]).output == {"stdout": str(shop.folder)}
    assert "status 3\n  why" in one(shop, ok=False, command=["sh", "-c", "echo why >&2; exit 3"]).error
    assert "cannot run 'echo hi'" in one(shop, ok=False, command=["echo hi"]).error


def test_python_is_called_with_typed_values_and_gives_its_result(shop):
    shop.write(
        "tasks/maths.py",
        """
        def total(rows, since):
            print("noise")
            return {"sum": sum(row["n"] for row in rows), "year": since.year}

        def broken():
            return 1 / 0
        """,
    )
    call = {
        "call": "tasks.maths:total",
        "with": {"rows": "{{ activities.all.rows }}", "since": "{{ activities.all.first.day }}"},
    }
    run = shop.run(
        [
            {"name": "all", "lookup": "select range * 0.5 as n, date '2020-01-01' as day from range(500)"},
            {"name": "py", "python": call},
        ]
    )
    assert run.step("py").output == {"sum": Decimal("62375.0"), "year": 2020}
    assert "division by zero (tasks/maths.py:6)" in one(shop, ok=False, python={"call": "tasks.maths:broken"}).error


def test_parallel_sql_on_the_same_rows_takes_turns(shop):
    shop.sql("create table tally as select 0 as n; create table once (id int primary key)")
    sql = """
        create schema if not exists log; create table if not exists log.items (id int);
        insert into log.items values ({{ item }});
        insert into once values (1) on conflict do nothing;
        update tally set n = n + 1
    """
    loop = {"items": "{{ range(24) }}", "parallel": 6, "activities": [{"name": "write", "sql": sql}]}
    shop.run([{"name": "loop", "for_each": loop}])
    assert shop.sql("select n, (select count(*) from log.items) from tally") == [(24, 24)]
    assert "Constraint Error" in shop.run([{"name": "twice", "sql": "insert into once values (1)"}], ok=False).error


def test_delete_says_so_when_it_is_given_a_folder(shop):
    file = shop.write("old/a.csv", "id\n1\n")
    assert '"old/*"' in shop.run([{"name": "tidy", "delete": {"path": "old"}}], ok=False).error
    assert file.exists()


def test_a_schema_that_was_dropped_in_the_run_is_made_again(shop):
    copy = {"copy": {"from": {"query": "select 1 as n"}, "to": {"table": "raw.t"}, "mode": "replace"}}
    shop.run([{"name": "a", **copy}, {"name": "b", "sql": "drop schema raw cascade"}, {"name": "c", **copy}])
    assert shop.sql("from raw.t") == [(1,)]
