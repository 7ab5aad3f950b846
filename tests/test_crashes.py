"""Kills, restarts and full disks."""

import random
import resource
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_stopping import until

ROWS = (
    "insert into t select n, 'v' || n, timestamp '2026-01-01' + n / 7 * interval '1 day' from generate_series({}, {}) n"
)
TABLE = "create table t (id int, v text, at timestamp);"
PLANS = {"keyed": {"cursor": "at", "unique_key": "id"}, "append": {"cursor": "at", "mode": "append"}}


@pytest.mark.parametrize("plan", PLANS)
def test_kill_9_at_random_points_of_a_paged_load(load, plan):
    chance = random.Random(f"{load.kind} {plan}")
    load.define(page_size=5, **PLANS[plan])
    load.source.sql(TABLE + ROWS.format(1, 40))
    points = load.run_killed(-1)
    for is_first in (True, True, False, False, False, False):
        if is_first:
            load.start_again()
            load.source.sql(TABLE + "insert into t values (0, 'no cursor', null), (-1, 'future', '2099-01-01')")
        count = load.source.sql("select count(*) from t")[0][0]
        load.source.sql(ROWS.format(count, count + 39))
        before = load.rows()
        for _ in range(2):
            load.run_killed(chance.randrange(points))
            if load.kind != "parquet":
                assert load.rows() in (before, load.source_rows())
        load.run()
        load.assert_equal('id, v, "at"')
    assert load.leftovers() == []


FILES = {
    "parquet": {"path": "lake/copied/"},
    "csv": {"path": "lake/copied.csv"},
    "partitioned": {"path": "lake/copied/", "partition_by": "v"},
}


@pytest.mark.parametrize("layout", FILES)
def test_kill_9_at_every_point_of_publishing_files(table_load, layout):
    load = table_load
    load.kind, load.to = "csv" if layout == "csv" else "parquet", FILES[layout]
    load.define(**PLANS["keyed"])
    load.source.sql(TABLE + ROWS.format(1, 3))

    def change(number):
        load.source.sql(ROWS.format(number + 10, number + 10))
        load.source.sql(f"update t set v = 'w{number}', at = date '2026-06-01' + {number}")

    load.run()
    change(0)
    points = load.run_killed(-1)
    for number, point in enumerate(range(points - 14, points), 1):
        change(number)
        load.run_killed(point)
        assert len({id for id, _ in load.rows()}) == len(load.rows())
        load.run()
        load.assert_equal()


def test_a_kill_costs_one_page(load):
    load.source.sql(TABLE + "insert into t select n, 'v', '2026-01-01' from generate_series(1, 1000) n")
    load.define(page_size=10, **PLANS["keyed"])
    points = load.run_killed(-1)
    load.start_again()
    load.source.sql(TABLE + "insert into t select n, 'v', '2026-01-01' from generate_series(1, 1000) n")
    assert load.run_killed(points // 2) is None
    counts = load.run()
    assert (counts["rows_written"], counts["rows_read"] % 10, 300 < counts["rows_read"] < 700) == (1000, 1, True)
    load.assert_equal()


@pytest.mark.parametrize("page_size", [None, 1000])
def test_the_server_restarts_mid_copy(load, page_size):
    load.source.sql(TABLE + ROWS.format(1, 10))
    # The last row waits on a lock, which holds the copy open for as long as the test likes.
    gated = "select id, v || case when id = 20000 then pg_advisory_xact_lock_shared(7)::text else '' end as v from t"
    load.define(source={"query": gated}, unique_key="id", page_size=page_size)
    load.run()
    load.source.sql(ROWS.format(11, 20000))
    errors = []
    copying = threading.Thread(target=lambda: errors.append(load.run(ok=False)))
    with load.source.connect(autocommit=True) as gate:
        gate.execute("select pg_advisory_lock(7)")
        copying.start()
        until(lambda: load.source.sql("select 1 from pg_locks where objid = 7 and not granted"))
        load.source.restart("immediate")
    copying.join()
    assert "connection" in errors[0].lower()
    assert len(load.rows()) == 10
    load.run()
    load.assert_equal()


@pytest.mark.parametrize("page_size", [None, 20_000])
def test_a_full_disk(load, page_size):
    """Imitated: by a limit on the size of the process's files, and in Postgres by raising its own error."""
    load.source.sql(TABLE + ROWS.format(1, 10))
    load.define(page_size=page_size, **PLANS["keyed"])
    load.run()
    load.source.sql(
        "insert into t select n, md5(n::text) || md5((-n)::text), '2026-03-01' from generate_series(11, 90000) n"
    )
    if load.kind == "postgres":
        load.warehouse.sql(
            "create function full_disk() returns trigger language plpgsql as $$ begin raise disk_full; end $$;"
            "create trigger full_disk before insert on copied for each row "
            "when (new.id = 80000) execute function full_disk()"
        )
    with load.shop.start(
        "run", "job", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))
    ) as process:
        complaint = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in complaint) == (1, False), complaint
    assert len(load.rows()) == 10
    load.warehouse.sql("drop function if exists full_disk cascade")
    load.run()
    load.assert_equal()


EVENTS = st.lists(
    st.tuples(
        st.sampled_from(["insert", "insert", "update", "begin late", "commit late", "run", "crash", "crash"]),
        st.integers(0, 150),
    ),
    min_size=6,
    max_size=12,
)
CURSORS = {
    "time": ("timestamptz", "clock_timestamp()"),
    "serial": ("bigint", "nextval('versions')"),
    "text": ("text", "to_char(nextval('versions'), 'FM0000')"),
}


@settings(max_examples=10)
@given(EVENTS, st.sampled_from(sorted(CURSORS)), st.booleans(), st.sampled_from([None, 1, 3]))
def test_any_history_ends_equal_to_the_source(load, events, cursor, has_key, page_size):
    kind, fresh = CURSORS[cursor]
    load.start_again()
    load.source.sql(f"create sequence versions; create table t (id serial, v text, at {kind} default {fresh})")
    load.define(cursor="at", page_size=page_size, **({"unique_key": "id"} if has_key else {"mode": "append"}))
    with load.source.connect() as slow:
        for event, number in [("insert", 3), *events]:
            if event == "insert" or (event == "update" and not has_key):
                load.source.sql(f"insert into t (v) select 'v{number}' from generate_series(0, {number % 4})")
            elif event == "update":
                load.source.sql(f"update t set v = 'u{number}', at = default where id % 3 = {number % 3}")
            elif event == "begin late":
                slow.execute(f"insert into t (v) values ('late{number}')")
            elif event == "commit late":
                slow.commit()
            elif event == "run":
                load.run()
            else:
                load.run_killed(number)
    load.run()
    load.assert_equal()


def fails_on_a_late_page(load, **settings):
    """Defines a paged copy whose read fails near its end, for as long as the table `broken` has a row."""
    load.source.sql(TABLE + "create table broken (); create index on t (at nulls first, id nulls first);")
    load.source.sql("insert into t select n, repeat('v', 4000), '2026-01-01' from generate_series(1, 3000) n")
    value = "v || left('', 1 / (id < 2990 or not exists (select from broken))::int)"
    load.source.sql(f"create view gated as select id, {value} as v, at, 0 as version from t; analyze t")
    load.define("gated", page_size=500, **settings)


def run_broken(load):
    load.source.sql("insert into broken default values")
    assert "division by zero" in load.run(ok=False)
    load.source.sql("delete from broken")


def test_a_failed_paged_rebuild_leaves_the_checkpoint(load):
    fails_on_a_late_page(load, **PLANS["append"])
    load.run()
    load.define("gated", page_size=500, full_refresh=True, **PLANS["append"])
    run_broken(load)
    load.define("gated", **PLANS["append"])
    assert load.run()["rows_written"] == 0
    assert load.leftovers() == []


@pytest.mark.parametrize("is_first", [True, False])
def test_staged_rows_that_changed_or_went_before_the_resume(load, is_first):
    fails_on_a_late_page(load, **PLANS["keyed"], deletes="remove", latest_by="version")
    if not is_first:
        load.run()
        load.source.sql("insert into t values (0, 'brief', '2026-01-01')")
    run_broken(load)
    load.source.sql("delete from t where id < 2; update t set v = 'new', at = '2026-01-02' where id = 2")
    assert load.run()["rows_read"] < 2900
    load.assert_equal()


@pytest.mark.parametrize("plan", [*PLANS.values(), {"cursor": "at", "replace_by": "id"}], ids=[*PLANS, "groups"])
def test_rows_that_land_behind_the_position_arrive_with_the_resume(load, plan):
    fails_on_a_late_page(load, **plan)
    run_broken(load)
    load.source.sql("insert into t values (-1, 'late', '2025-12-31 23:30'), (-2, 'no cursor', null)")
    run_broken(load)
    load.run()
    load.assert_equal()
    assert load.leftovers() == []


def test_pages_resume_when_the_cursor_is_the_key(load):
    fails_on_a_late_page(load, cursor="id", unique_key="id")
    load.source.sql("create index on t (id nulls first)")
    run_broken(load)
    assert load.run()["rows_read"] < 2900
    load.assert_equal()


def test_the_next_increment_removes_the_stage_of_a_killed_rebuild(table_load):
    load = table_load
    load.to, load.kind = {"connection": "dwh", "table": "copied"}, "postgres"
    load.source.sql(TABLE + ROWS.format(1, 10))
    load.define(**PLANS["keyed"], full_refresh=True)
    load.run()
    for point in range(load.run_killed(-1) // 2, 1000, 2):
        assert load.run_killed(point) is None
        if load.leftovers():
            break
    load.define(**PLANS["keyed"])
    load.run()
    assert load.leftovers() == []
