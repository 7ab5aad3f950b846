"""What steps on several threads reach together, each for the first time."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT
from factories import activity, expression

from sqlpipe.adf import exports
from sqlpipe.connections.duckdb import DuckDB, DuckDBSettings
from sqlpipe.spec.control import Control
from sqlpipe.spec.once import once
from sqlpipe.spec.secrets import MASK, Secrets
from sqlpipe.spec.tables import Table

THREADS = 8


@pytest.fixture(autouse=True)
def _hasty_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


def together(work):
    start = threading.Barrier(THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda number: (start.wait(), work(number))[1], range(THREADS)))


def in_parallel(*activities, count=THREADS):
    return [{"name": "each", "for_each": {"items": [*range(count)], "parallel": count, "activities": [*activities]}}]


def test_a_value_is_made_once_for_an_object_and_side_by_side_for_several():
    class Thing:
        def __init__(self, meeting):
            self.meeting = meeting

        @once
        def value(self):
            self.meeting.wait(60)
            return object()

    meeting = threading.Barrier(2)
    things = [Thing(meeting), Thing(meeting)]
    assert len(set(together(lambda number: things[number % 2].value))) == 2


def test_secrets_that_begin_alike_and_are_learned_at_once_are_all_masked():
    class Yielding(str):
        def __len__(self):
            time.sleep(0.001)
            return super().__len__()

    secrets, texts = Secrets(), [f"same{'x' * number}y" for number in range(THREADS)]
    together(lambda number: secrets.add(Yielding(texts[number])))
    assert {secrets.mask(f"({text})") for text in texts} == {f"({MASK})"}


def test_the_first_writers_of_a_table_take_turns(tmp_path):
    database, inside, start = DuckDB("", DuckDBSettings(path="a.duckdb"), tmp_path), set(), threading.Barrier(THREADS)

    def overlaps(_):
        count = 0
        with database.session(Control()) as session:
            for table in (Table(f"t{number}") for number in range(300)):
                start.wait(60)
                with session.lock(table):
                    count += table in inside
                    inside.add(table)
                    time.sleep(0.0001)
                    inside.discard(table)
        return count

    assert sum(together(overlaps)) == 0
    database.close()


def test_parallel_copies_open_their_sources_side_by_side(shop, web):
    meeting, begun = threading.Barrier(2), set()

    def answer(request):
        if request.method == "GET" and request.path not in begun:
            begun.add(request.path)
            meeting.wait(30)
        return 200, "id\n1\n"

    web.answer = answer
    shop.profile(site={"type": "files", "path": f"{web.url}/", "retries": 0})
    copy = {"from": {"connection": "site", "path": "{{ item }}.csv"}, "to": {"table": "t{{ item }}"}, "mode": "replace"}
    shop.run(in_parallel({"name": "copy", "copy": copy}, count=2))
    assert (meeting.broken, shop.sql("from t0, t1")) == (False, [(1, 1)])


def test_a_secret_that_many_steps_need_is_fetched_once(shop, vault):
    vault.secrets["pin"] = "4321"
    shop.profile(kv=vault.profile)
    shop.run(in_parallel({"name": "use", "sql": "select {{ secret('kv', 'pin') if item >= 0 }}"}))
    assert sum("/secrets/" in each.path and "Authorization" in each.headers for each in vault.web.requests) == 1


def test_iterations_share_a_macro_a_dataset_and_a_model(shop):
    shop.write("macros/m.sql", "{% macro twice(n) %}{{ n }} * 2{% endmacro %}")
    shop.write("models/m.sql", "{{ config(materialized='ephemeral') }} select 1 as one")
    shop.write("sqlpipe.yml", {"datasets": {"d": {"parameters": ["n"], "query": "select {{ n }} as n"}}})
    sql = "select {{ twice(item) }} + one + n as total from {{ ref('m') }}, {{ dataset('d', n=item) }}"
    run = shop.run(in_parallel({"name": "sum", "lookup": sql}))
    assert [run.step(f"each[{n}]/sum").output["first"]["total"] for n in range(THREADS)] == [*range(1, 3 * THREADS, 3)]


def test_iterations_share_a_procedure_and_the_globals_of_an_export(export):
    export.database("CREATE TABLE seen (n INT)\nGO\nCREATE PROC note @n INT AS INSERT seen VALUES (@n / 2)")
    export.add("factory", "f", globalParameters={"step": {"type": "int", "value": 2}})
    value = {"value": expression("@mul(item(), pipeline().globalParameters.step)"), "type": "Int32"}
    call = activity(
        "note",
        "SqlServerStoredProcedure",
        outer={"linkedServiceName": {"referenceName": "db"}},
        storedProcedureName="note",
        storedProcedureParameters={"n": value},
    )
    export.go(activity("each", "ForEach", items=expression(f"@range(0, {THREADS})"), activities=[call]))
    assert export.sql("from dbo.seen order by n") == [(n,) for n in range(THREADS)]


def test_an_exports_file_is_not_taken_for_empty_while_another_step_reads_it(monkeypatch):
    export, parse, found = exports.Export(ROOT / "examples/factory"), exports._parse, []

    def parse_as_another_step_asks(content, name):
        monkeypatch.setattr(exports, "_parse", parse)
        other = threading.Thread(target=lambda: found.append(export.find("linkedservice", "ls_sql")))
        other.start()
        other.join()
        return parse(content, name)

    monkeypatch.setattr(exports, "_parse", parse_as_another_step_asks)
    assert [export.get("linkedservice", "ls_sql")] == found
