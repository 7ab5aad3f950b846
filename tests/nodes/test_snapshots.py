import datetime as dt
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlpipe

CHECK = {"strategy": "check", "check_cols": ["v"], "unique_key": "id"}
BY_TIME = {"strategy": "timestamp", "updated_at": "seen", "unique_key": "id"}


@pytest.fixture(params=["duckdb", "postgres"])
def database(request, shop):
    found = request.getfixturevalue("postgres") if request.param == "postgres" else shop
    if found is not shop:
        shop.profile(found.profile | {"schema": "public"})
    found.sql("create table src (id int, v text, seen timestamp)")
    return found


def define(shop, config, name="snap", sql="select * from src"):
    shop.write("snapshots/s.sql", f"{{% snapshot {name} %}}{{{{ config({config}) }}}} {sql}{{% endsnapshot %}}")


def snapshot(shop, **options):
    return shop.build(command="snapshot", **options).steps[0]


NUMBERS = itertools.count()
STATES = st.lists(
    st.dictionaries(st.sampled_from([None, 1, 2]), st.sampled_from([None, "a", "b"])), min_size=3, max_size=5
)


@settings(max_examples=6)
@given(states=STATES, deletes=st.sampled_from(["invalidate", "new_record"]))
def test_each_past_state_can_be_read_back_and_no_key_has_two_current_versions(shop, database, states, deletes):
    name = f"snap_{next(NUMBERS)}"
    define(shop, CHECK | {"hard_deletes": deletes}, name)
    days = [dt.datetime(2020, 1, day + 1) for day in range(len(states))]
    for day, state in zip(days, states, strict=True):
        rows = (f"insert into src values ({key}, {value!r}, null)" for key, value in state.items())
        database.sql("; ".join(["delete from src", *rows]).replace("None", "null"))
        with sqlpipe.Project(shop.folder, now=day) as project:
            assert project.build(command="snapshot").succeeded
    is_live = "dbt_is_deleted = 'False'" if deletes == "new_record" else "true"
    for day, state in zip(days, states, strict=True):
        then = f"dbt_valid_from <= '{day}' and coalesce(dbt_valid_to > '{day}', true)"
        assert database.sql(f"select id from {name} where {then} group by id having count(*) > 1") == []
        assert dict(database.sql(f"select id, v from {name} where {then} and {is_live}")) == state


def test_runs_that_collide_leave_one_current_version(shop, database):
    define(shop, CHECK)
    database.sql("insert into src select n, 'a', null from generate_series(1, 20000) as g(n)")
    for value in "bc":
        database.sql(f"update src set v = '{value}'")
        for process in [shop.start("snapshot") for _ in range(3)]:
            assert (process.communicate()[1], process.returncode) == ("", 0)
    assert database.sql("select count(*), count(dbt_valid_to), count(distinct id) from snap") == [(40000, 20000, 20000)]


def test_a_key_that_is_repeated_in_the_source_has_one_version_or_is_an_error(shop, database):
    define(shop, BY_TIME)
    database.sql("insert into src values (1, 'old', '2020-01-01'), (1, 'new', '2020-01-02'), (1, 'new', '2020-01-02')")
    snapshot(shop)
    database.sql("insert into src values (2, 'a', '2020-01-03'), (2, 'b', '2020-01-03')")
    assert "different rows have the key id = 2" in snapshot(shop, ok=False).error
    assert database.sql("select id, v from snap") == [(1, "new")]


def test_a_failed_test_an_empty_run_or_a_full_refresh_loses_no_history(shop, database):
    define(shop, CHECK | {"hard_deletes": "invalidate"}, sql="select * from {{ ref('staged') }}")
    shop.write("models/staged.sql", "select * from src")
    shop.write("tests/has_value.sql", "select * from {{ ref('snap') }} where v is null")
    database.sql("insert into src values (1, 'a', null)")
    shop.build()
    database.sql("update src set v = null")
    assert "not published" in shop.build(ok=False).step("snap").error
    snapshot(shop, empty=True)
    assert database.sql("select v, dbt_valid_to from snap") == [("a", None)]
    database.sql("update src set v = 'b'")
    shop.build(full_refresh=True)
    assert database.sql("select v from snap order by dbt_valid_from") == [("a",), ("b",)]


def test_a_wider_type_is_taken_and_a_dropped_column_keeps_its_history(shop, database):
    define(shop, BY_TIME, sql="select id, v, cast(seen as date) as seen from src")
    database.sql("insert into src values (1, 'a', '2020-01-01')")
    snapshot(shop)
    define(shop, BY_TIME, sql="select cast(id as bigint) as id, seen from src")
    database.sql("update src set seen = '2020-01-01 12:00'")
    assert [snapshot(shop).rows for _ in range(2)] == [1, 0]
    noon = dt.datetime(2020, 1, 1, 12)
    assert database.sql("select v, dbt_valid_to from snap order by dbt_valid_from") == [("a", noon), (None, None)]


@pytest.mark.parametrize(
    ("setup", "config", "message"),
    [
        ("create table snap as select 1 as id", CHECK, "lacks the snapshot column 'dbt_scd_id'"),
        ("create view snap as select 1 as id", CHECK, "is a view"),
        ("alter table src add dbt_valid_to date", CHECK, "which the snapshot adds"),
        ("select 1", CHECK | {"check_cols": ["vv"]}, "unknown check_cols column 'vv'"),
        ("select 1", BY_TIME | {"updated_at": "sen"}, "unknown updated_at column 'sen'"),
    ],
)
def test_what_does_not_fit_is_named(shop, setup, config, message):
    shop.sql(f"create table src (id int, v text, seen timestamp); {setup}")
    define(shop, config)
    assert message in snapshot(shop, ok=False).error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{% snapshot s %}\nselect 1", "s.sql:1: this snapshot block is not closed"),
        ("{{ config(strategy='check') }} select 1", "no snapshot block"),
        ("{% snapshot s %}{{ config(strategy='check', unique_key='id') }}{% endsnapshot %}", "needs 'check_cols'"),
        (
            "{% snapshot s %}\n{{ config(strategy='check', check_cols='all') }}{% endsnapshot %}",
            "'unique_key' is required",
        ),
    ],
)
def test_a_bad_snapshot_is_refused(shop, text, message):
    shop.write("snapshots/s.sql", text)
    with pytest.raises(sqlpipe.Refused, match=message):
        snapshot(shop)


def test_a_native_project_snapshots_and_unit_tests_on_either_target(shop, database):
    config = BY_TIME | {"hard_deletes": "new_record", "post_hook": "delete from {{ this }} where v = 'noise'"}
    define(shop, config, sql="select id, v, seen::timestamptz as seen, id // 2 as half from src")
    shop.write("models/live.sql", "select id, half // 2 as quarter from {{ ref('snap') }} where dbt_valid_to is null")
    given = [{"input": "ref('snap')", "rows": [{"half": 7}, {"half": 1, "dbt_valid_to": "2020-01-01"}]}]
    unit = {"name": "is_live", "model": "live", "given": given, "expect": {"rows": [{"quarter": 3}]}}
    shop.write("models/unit.yml", {"unit_tests": [unit]})
    database.sql("insert into src values (5, 'a', '2020-01-01'), (6, 'noise', '2020-01-01')")
    with shop.api as project:
        assert project.check(connect=True).problems == []
        assert "timestamp snapshot into" in "".join(sql for _, sql in project.compile())
    shop.build()
    database.sql("delete from src")
    assert [(step.name, step.kind) for step in shop.build().steps] == [
        ("snap", "snapshot"),
        ("is_live", "test"),
        ("live", "model"),
    ]
    assert database.sql("select half, dbt_is_deleted from snap order by dbt_valid_from") == [(2, "False"), (2, "True")]
    assert shop.build(changed=True).steps == []
