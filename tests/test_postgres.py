"""What is particular to Postgres. The contract suite has what it shares with other databases."""

import datetime as dt
import threading
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pytest

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.postgres import scans
from sqlpipe.connections.postgres.database import Postgres
from sqlpipe.connections.session import Query, Stream
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Cancelled, SqlError
from sqlpipe.spec.tables import Column, Table


def test_models_build_on_a_postgres_target(shop, postgres):
    shop.profile(postgres.profile | {"schema": "analytics"})
    shop.write("sqlpipe.yml", {"dialect": "postgres"})
    shop.write("seeds/people.csv", "id,name,born\n1,Ann,1990-01-02\n2,,\n")
    shop.write("models/named.sql", "select * from {{ ref('people') }} where name is not null")
    shop.write("models/tally.sql", "{{ config(materialized='table') }} select count(*) as n from {{ ref('named') }}")
    for _ in range(2):
        shop.build()
    assert postgres.sql("select n from analytics.tally") == [(1,)]
    assert shop.cli("query", "select sum(n) / 4 as q, 'a' as t from tally", "--json").json["rows"] == [[0.25, "a"]]


def test_a_table_goes_out_and_back_by_its_watermark(shop, postgres):
    shop.profile(erp=postgres.profile)
    postgres.sql("create table a (id int primary key, name text, at timestamptz); insert into a values (1, '', now())")
    for statement in ("select", "update a set name = 'x'; insert into a values (2, null, now())"):
        postgres.sql(statement)
        shop.copy({"connection": "erp", "table": "a"}, {"table": "a"}, cursor="at", unique_key="auto")
        shop.copy({"table": "a"}, {"connection": "erp", "table": "b"}, cursor="at", unique_key="id", page_size=1)
        shop.copy({"connection": "erp", "table": "b"}, {"connection": "erp", "table": "c"}, unique_key="id")
        for table in "bc":
            assert postgres.sql(f"table {table} except all table a") == []
            assert postgres.sql(f"table a except all table {table}") == []


def pg(table):
    return {"connection": "erp", "table": table}


@pytest.fixture
def erp(shop, postgres):
    """A shop whose target is Postgres, which is also its connection `erp`."""
    shop.profile(postgres.profile, erp=postgres.profile, duck={"type": "duckdb", "path": "warehouse.duckdb"})
    shop.write("sqlpipe.yml", {"dialect": "postgres"})
    return shop


@pytest.fixture
def database(postgres, tmp_path):
    with closing(Postgres("erp", Postgres.Settings(url=postgres.url), tmp_path)) as database:
        yield database


@pytest.fixture
def reader_role(postgres):
    postgres.sql(f"create role reader_{postgres.name}")
    return f"reader_{postgres.name}"


def table_model(shop, sql, name="base"):
    shop.write(f"models/{name}.sql", f"{{{{ config(materialized='table') }}}} {sql}")


def test_dbt_s_other_spellings_a_role_and_a_search_path(shop, postgres, reader_role):
    given = {key: value for key, value in postgres.profile.items() if key not in ("password", "dbname")}
    given |= {"pass": postgres.profile["password"], "database": postgres.name, "role": reader_role}
    shop.profile(given | {"search_path": "a,b", "sslmode": "disable"})
    with shop.api as project:
        rows = project.query(
            "select current_user::text as who, current_setting('search_path') as path", dialect="postgres"
        )
    assert rows.to_pylist() == [{"who": reader_role, "path": "a,b"}]


def test_a_refused_login_shows_no_password(shop, postgres):
    url = postgres.url.replace(postgres.profile["password"], "not-the-password")
    reply = shop.cli("copy", f"{url}#t", "t.parquet", code=1)
    assert "password authentication failed" in reply.err
    assert "not-the-password" not in reply.err + reply.out


def test_an_error_points_to_its_line(erp):
    table_model(erp, "select 1 as a,\n  'hush' as b,\n  nothing as c")
    error = erp.build(ok=False).error
    assert "models/base.sql:3" in error
    assert "hush" not in error


def test_connections_are_reused_and_keep_no_state(database, postgres):
    seen = "select pg_backend_pid(), current_setting('TimeZone'), to_regclass('pg_temp.left')::text"
    with database.session(Control()) as session:
        first = session.fetch(seen)
        session.execute('set timezone = 5; create temp table "left" ()')
    with database.session(Control()) as session:
        assert session.fetch(seen) == first
        session.execute("begin; create table unfinished ()")
    postgres.restart()
    with database.session(Control()) as session:
        assert session.kind(Table("unfinished", "public")) is None


def test_a_pooled_connection_that_died_is_replaced(database, postgres):
    with database.session(Control()) as session:
        [(pid,)] = session.fetch("select pg_backend_pid()")
    postgres.sql(f"select pg_terminate_backend({pid}, 5000)")
    with database.session(Control()) as session:
        assert session.fetch("select pg_backend_pid()") != [(pid,)]


def test_a_session_that_lost_its_lock_can_publish_nothing(database, postgres):
    with database.session(Control()) as session, session.lock(Table("t", "public")):
        postgres.sql(f"select pg_terminate_backend({session.fetch('select pg_backend_pid()')[0][0]}, 5000)")
        for _ in range(2):
            with pytest.raises(SqlError, match="was lost"):
                session.execute("create table t ()")


def test_a_stop_ends_a_copy_in_either_direction(database, postgres):
    postgres.sql("create table slow (n bigint check (pg_sleep(0.01) is not null))")
    rows = pa.table({"n": pa.arange(0, 2_000_000)})

    def read(session):
        with session.read("select pg_sleep(100)::text") as stream:
            stream.batches.read_all()

    def write(session):
        session.append(Table("slow"), Stream((Column("n", "BIGINT"),), rows.to_reader(50_000)))

    for work in (read, write):
        control = Control()
        with database.session(control) as session:
            threading.Timer(0.2, control.stop, [Cancelled("enough")]).start()
            with pytest.raises(Cancelled):
                work(session)
        assert postgres.sql("select from pg_stat_activity where state = 'active' and query like 'COPY%'") == []


def test_a_drawn_serial_is_enough_to_be_unquiet(database, postgres):
    postgres.sql("create table t (id serial); insert into t default values")
    with database.session(Control()) as session, postgres.connect() as other:
        other.execute("select * from t")
        assert session.is_quiet()
        other.execute("select nextval('t_id_seq')")
        assert not session.is_quiet()


def test_the_clock_of_a_naive_cursor_is_not_ahead_of_the_server_s(database, postgres):
    postgres.sql(f"alter database {postgres.name} set timezone = 'Pacific/Honolulu'")
    with database.session(Control()) as session:
        now = session.now(Column("at", "TIMESTAMP"))
        assert session.fetch(f"select localtimestamp - {now}") == [(dt.timedelta(hours=10),)]


def test_a_null_safe_join_is_hashed(database, postgres):
    postgres.sql("create table t (a text, b int[], c json)")
    with database.session(Control()) as session:
        session.execute("set enable_nestloop = off; set enable_mergejoin = off")
        for column in session.columns(Table("t")):
            match = session.same(f"t.{column.sql}", f"s.{column.sql}", column)
            assert "Hash Join" in session.fetch(f"explain select from t join t as s on {match}")[0][0]


@pytest.mark.parametrize("kind", ["citext", "text collate loose"])
def test_a_change_of_case_is_a_change(erp, postgres, kind):
    postgres.sql(
        "create extension citext; create collation loose (provider = icu, locale = 'und-u-ks-level2', "
        f"deterministic = false); create table a (k {kind}, v {kind}); insert into a values ('x', 'v'), ('X', 'v')"
    )
    for change in ("select", "update a set v = 'V' where ascii(k) = ascii('X')"):
        postgres.sql(change)
        erp.copy(pg("a"), {"table": "b"}, unique_key="k")
    assert sorted(postgres.sql("select k::text, v::text from b")) == [("X", "V"), ("x", "v")]
    assert postgres.sql("select count(*) from pg_indexes where tablename = 'b'") == [(1,)]


def test_a_name_is_found_as_postgres_folds_it(erp, postgres):
    postgres.sql('create table sales as select 1 as n; create table "Both" as select 2 as n; create table "both" ()')
    for name, number in (("PUBLIC.Sales", 1), ("Both", 2)):
        erp.copy(pg(name), {"table": "out"}, mode="replace")
        assert postgres.sql("table out") == [(number,)]


def test_a_name_that_would_be_cut_short_is_refused(erp, postgres):
    long = "ż" * 32
    for connection, name, to in (("duck", "a", long), ("duck", long, "t"), ("erp", long, "t"), ("target", long, "t")):
        source = {"connection": connection, "query": f'select 1 as "{name}"'}
        assert "63 bytes" in erp.copy(source, {"table": to}, mode="replace", ok=False).error
    assert postgres.sql("select from pg_tables where schemaname = 'public'") == []


@pytest.mark.parametrize(
    ("existing", "value", "final"),
    [
        ("varchar(3)", "'abc'", "character varying(3)"),
        ("varchar(3)", "'abcd'::varchar(9)", "character varying(9)"),
        ("varchar(3)", "'abcd'::text", "text"),
        ("numeric(5,2)", "1.125::numeric(4,3)", "numeric(6,3)"),
        ("numeric(5,2)", "1.125::numeric", "numeric"),
        ("numeric", "7", "numeric"),
        ("integer", "9007199254740993", "bigint"),
        ("timestamp(0)", "timestamp '2024-01-01 00:00:00.5'", "timestamp without time zone"),
        ("mood", "'sad'::text", "mood"),
        ("mood", "'glad'::text", None),
        ("integer", "'one'::text", None),
    ],
)
def test_a_column_widens_under_its_view_and_loses_nothing(erp, postgres, existing, value, final):
    postgres.sql(
        f"create type mood as enum ('sad'); create table t (id int, v {existing}); create view above as table t"
    )
    step = erp.copy({"query": f"select 1 as id, {value} as v"}, {"table": "t"}, unique_key="id", ok=bool(final))
    kinds = postgres.sql("select format_type(atttypid, atttypmod) from pg_attribute where attrelid = 'above'::regclass")
    assert (final or existing,) in kinds
    assert postgres.sql("select v::text from above") == postgres.sql(f"select ({value})::text where {bool(final)}")
    assert final or "'v'" in step.error


def test_a_rebuilt_model_keeps_what_hangs_on_it(erp, postgres, reader_role):
    table_model(erp, "select 1 as id, 'a'::text as name, 0 as spare")
    erp.write("models/own.sql", "select * from {{ ref('base') }}")
    erp.build()
    postgres.sql(f"""
        create index by_name on base (name); create view theirs with (security_barrier) as select id, name from own;
        create materialized view stored as table theirs; create unique index on_stored on stored (id);
        comment on view theirs is 'kept'; grant select on base, own, theirs to {reader_role};
        grant update (name) on base to {reader_role}; alter default privileges grant select on tables to public""")
    facts = """
        select relname, relacl::text, reloptions, obj_description(oid), array(
            select attacl::text from pg_attribute where attrelid = c.oid and attacl is not null and not attisdropped)
        from pg_class c where relnamespace = 'public'::regnamespace and relname !~ '^(stored|_sqlpipe)' order by 1"""
    before = postgres.sql(facts)
    table_model(erp, "select 'b'::text as name, 2.5 as id")
    erp.build()
    assert postgres.sql("table base") == postgres.sql("table own") == [("b", Decimal("2.5"))]
    assert postgres.sql("table theirs") == postgres.sql("table stored") == [(Decimal("2.5"), "b")]
    assert postgres.sql(facts) == before
    assert postgres.sql(f"select has_table_privilege('{reader_role}', 'stored', 'select')") == [(False,)]

    table_model(erp, "select 3 as id")
    assert "theirs" in erp.build(ok=False).error
    assert postgres.sql("table theirs") == [(Decimal("2.5"), "b")]


def test_models_may_change_their_kind_and_columns_under_one_another(erp, postgres):
    for kind, name in (("view", "a"), ("table", "b"), ("table", "c"), ("view", "d"), ("view", "e")):
        erp.write("models/base.sql", f"{{{{ config(materialized='{kind}') }}}} select '{name}'::text as {name}")
        erp.write("models/own.sql", f"select {name} as v from {{{{ ref('base') }}}}")
        erp.build()
        assert postgres.sql("table own") == [(name,)]


def test_a_replacement_never_cascades_into_another_table(erp, postgres):
    postgres.sql(
        "create table parent (id int primary key); create table child (id int references parent on delete cascade);"
        "insert into parent values (1); insert into child values (1)"
    )
    assert "child" in erp.copy({"query": "select 1 as id"}, {"table": "parent"}, mode="replace", ok=False).error
    assert postgres.sql("table child") == [(1,)]


def test_a_merge_may_hand_a_unique_value_to_a_new_row(erp, postgres):
    postgres.sql(
        "create table t (id int generated always as identity primary key, mail text unique);"
        "insert into t (mail) values ('a')"
    )
    erp.copy({"query": "select * from (values (0, 'a'), (1, 'b')) as v(id, mail)"}, {"table": "t"}, unique_key="id")
    assert postgres.sql("table t order by 1") == [(0, "a"), (1, "b")]


def test_a_split_read_sees_one_snapshot(database, postgres, monkeypatch):
    monkeypatch.setattr(scans, "SPLIT_PAGES", 4)
    postgres.sql("create table t as select generate_series(1, 20000) as n; analyze t")
    others = "select count(*) from pg_stat_activity where application_name = 'sqlpipe' and datname = current_database()"
    with database.session(control := Control()) as session:
        whole = Query(session, 'SELECT * FROM "public"."t"')
        with session.read(whole.select("count(*)").sql) as stream:
            assert (stream.batches.read_all()[0].to_pylist(), postgres.sql(others)) == ([20000], [(1,)])
        with session.read(whole.select("n", "WHERE n > 10").sql) as stream:
            assert postgres.sql(f"update t set n = -n; {others}") == [(2,)]
            assert sorted(stream.batches.read_all()[0].to_pylist()) == list(range(11, 20001))
    assert control.total == pytest.approx(19990, rel=0.01)


def test_a_read_goes_on_with_no_connection_to_spare(shop, postgres, monkeypatch, reader_role):
    monkeypatch.setattr(scans, "SPLIT_PAGES", 4)
    postgres.sql(f"""
        create table t as select generate_series(1, 20000) as n; analyze t; grant select on t to {reader_role};
        alter role {reader_role} login password 'only-one' connection limit 1""")
    shop.profile(erp=postgres.profile | {"user": reader_role, "password": "only-one", "retries": 0})
    assert shop.copy(pg("t"), {"table": "t"}, mode="replace").output["rows_written"] == 20000


@pytest.mark.parametrize(
    ("source", "is_never_null"),
    [
        ("select * from t", True),
        ("select n as id from t", False),
        ("select t.id from t as other left join t on t.id = other.n", False),
        ("select nullif(id, 1) as id from t", False),
        ("select id from t union all select n from t", False),
    ],
)
def test_pages_come_in_the_order_of_an_ordinary_index_if_no_key_can_be_null(shop, postgres, source, is_never_null):
    shop.profile(erp=postgres.profile)
    postgres.sql("create table t (id int primary key, n int); insert into t values (1, null), (2, 2), (3, 3)")
    step = shop.copy({"connection": "erp", "query": source}, {"table": "t"}, unique_key="id", page_size=2)
    (read,) = (sql for sql in step.sql if "ORDER BY" in sql and "_sqlpipe" not in sql)
    assert ("NULLS FIRST" not in read) == is_never_null
    assert set(shop.sql("select id from t")) == set(postgres.sql(f"select id from ({source}) as q"))


def test_a_resumed_read_starts_again_if_its_pages_could_not_hold_the_rest(shop, postgres, monkeypatch):
    shop.profile(erp=postgres.profile)
    postgres.sql("create table t as select id, 1::numeric as n from generate_series(1, 4) as id")
    options, append = {"unique_key": "id", "cursor": "id", "page_size": 2}, DuckDBSession.append
    with monkeypatch.context() as patch:
        patch.setattr(
            DuckDBSession, "append", lambda *given: append(*given) and given[0].execute("select error('cut')")
        )
        shop.copy(pg("t"), {"table": "t"}, ok=False, **options)
    postgres.sql("update t set n = 0.125 where id = 4")
    shop.copy(pg("t"), {"table": "t"}, **options)
    assert shop.sql("select count(*), sum(n) from t") == [(4, Decimal("3.125"))]
