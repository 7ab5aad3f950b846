"""MySQL and MariaDB, beyond the contract: types, collations, changes that commit by themselves, and bad days."""

import datetime as dt
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from database_servers import PASSWORD, failing
from factories import activity, copy, reference
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlpipe.connections.mysql.session import MySQLSession
from sqlpipe.spec.errors import SqlError

T = {"connection": "my", "table": "t"}
HERE = {"table": "t"}


@pytest.fixture(params=["mariadb", "mysql"])
def my(request, shop):
    database = request.getfixturevalue(request.param)
    shop.profile(my=database.profile)
    return database


def put(shop, sql, ok=True, **options):
    return shop.copy({"query": sql}, T, ok=ok, **options)


def tables(my):
    return sorted(name for (name,) in my.sql("show tables") if name != "_sqlpipe")


TYPES = [
    ("tinyint", "-128", "TINYINT", "-128"),
    ("tinyint unsigned", "255", "UTINYINT", "255"),
    ("boolean", "true", "BOOLEAN", "true"),
    ("mediumint unsigned", "16777215", "UINTEGER", "16777215"),
    ("int(5) zerofill", "42", "UINTEGER", "42"),
    ("bigint", "-9223372036854775808", "BIGINT", "-9223372036854775808"),
    ("bigint unsigned", "18446744073709551615", "UBIGINT", "18446744073709551615"),
    ("decimal(38,10)", f"{'9' * 28}.0000000001", "DECIMAL(38,10)", f"{'9' * 28}.0000000001"),
    ("decimal(5,2) unsigned", "999.99", "DECIMAL(5,2)", "999.99"),
    ("decimal(65,30)", "0.1", "VARCHAR", "0.1" + "0" * 29),
    ("float", "16777216", "FLOAT", "16777216.0"),
    ("float", "1.2345678", "FLOAT", "1.2345678"),
    ("double", "0.30000000000000004e0", "DOUBLE", "0.30000000000000004"),
    ("bit(1)", "1", "BOOLEAN", "true"),
    ("bit(64)", "0xFFFFFFFFFFFFFF00", "UBIGINT", "18446744073709551360"),
    ("year", "2155", "SMALLINT", "2155"),
    ("date", "'1000-01-01'", "DATE", "1000-01-01"),
    ("time(6)", "'23:59:59.999999'", "TIME", "23:59:59.999999"),
    ("datetime(6)", "'9999-12-31 23:59:59.999999'", "TIMESTAMP", "9999-12-31 23:59:59.999999"),
    ("timestamp(3) null", "'2024-03-31 02:30:00.123'", "TIMESTAMP WITH TIME ZONE", "2024-03-31 02:30:00.123+00"),
    ("varchar(9) character set latin1", "'é€ '", "VARCHAR", "é€ "),
    ("text", r"'😀\\\0\n''NULL'", "VARCHAR", "😀\\\0\n'NULL"),
    ("varchar(9)", "'NULL'", "VARCHAR", "NULL"),
    ("varchar(9)", "''", "VARCHAR", ""),
    ("enum('b','a')", "'a'", "VARCHAR", "a"),
    ("set('b','a')", "'a,b'", "VARCHAR", "b,a"),
    ("varbinary(4)", "0x00FF5C", "BLOB", r"\x00\xFF\x5C"),
    ("blob", "''", "BLOB", ""),
]


def test_every_type_is_read_exactly_and_survives_each_way_back(shop, my):
    fields = ", ".join(f"c{index} {kind}" for index, (kind, *_) in enumerate(TYPES))
    values = ", ".join(value for _, value, *_ in TYPES)
    my.sql(f"create table t (id int, {fields}); insert into t values (1, {values}); insert into t (id) values (2)")
    shop.copy(T, HERE, mode="replace")
    shown = ", ".join(f"(typeof(c{index}), c{index}::varchar)" for index in range(len(TYPES)))
    first, second = shop.sql(f"select {shown} from t order by id")
    assert list(first) == [(hub, text) for *_, hub, text in TYPES]
    assert {text for _, text in second} == {None}
    for source, name in ((HERE, "from_here"), (T, "beside")):
        assert shop.copy(source, T | {"table": name}, unique_key="id").output["rows_written"] == 2
        assert shop.copy(source, T | {"table": name}, unique_key="id").output["rows_written"] == 0
        shop.copy(T | {"table": name}, {"table": "back"}, mode="replace")
        assert shop.sql("select count(*) from (from t except from back)") == [(0,)]
    assert shop.copy(HERE, T, unique_key="id").output["rows_written"] == 0, "the original's own types are kept"
    my.sql("delete from t")
    shop.copy(HERE, T, unique_key="id")
    shop.copy(T, {"table": "back"}, mode="replace")
    assert shop.sql("select count(*) from (from t except from back)") == [(0,)]


def test_values_of_every_length_are_read(shop, mysql):
    """Around each size at which the protocol writes a length, or splits a row, in another way."""
    shop.profile(my=mysql.profile)
    sizes = [0, 250, 251, 2**16 - 1, 2**16, 2**24 - 8, 2**24 - 7, 2**24 - 6, 2**24, 2**25, 1]
    rows = " union all ".join(f"select repeat('x', {size}) as a, 'z' as b" for size in sizes)
    shop.copy({"connection": "my", "query": rows}, HERE, mode="replace")
    assert shop.sql("select strlen(a), replace(a, 'x', b) = repeat('z', strlen(a)) from t") == [
        (n, True) for n in sizes
    ]


def test_an_error_after_the_first_rows_fails_the_load(shop, mariadb):
    shop.profile(my=mariadb.profile)
    source = {"connection": "my", "query": "select exp(seq / 100) as n from seq_1_to_99999"}
    assert "out of range" in shop.copy(source, HERE, mode="replace", ok=False).error


def test_any_text_and_bytes_arrive_as_they_were(shop, my):
    pieces = st.lists(st.sampled_from(["\\", "'", '"', ",", "),\n", "(", "\n", "\r", "\0", "N", "NULL", " ", "😀"]))
    rows = st.lists(st.tuples(pieces.map("".join) | st.none(), st.binary() | st.none()), min_size=20, max_size=40)

    @settings(max_examples=4)
    @given(rows)
    def check(rows):
        texts, blobs = zip(*rows, strict=True)
        data = {"n": range(len(rows)), "a": pa.array(texts, pa.string()), "b": pa.array(blobs, pa.binary())}
        pq.write_table(pa.table(data), shop.folder / "in.parquet")
        shop.copy({"path": "in.parquet"}, T, mode="replace")
        assert my.sql("select a, b from t order by n") == rows

    check()


@pytest.mark.parametrize(
    ("kind", "value", "remedy", "read"),
    [
        ("date", "'0000-00-00'", "zero_dates_as_null", "0000-00-00"),
        ("datetime", "'2024-00-15 10:00'", "Declare", "2024-00-15 10:00:00"),
        ("time", "'-838:59:59'", "Declare", "-838:59:59"),
        ("tinyint(1)", "7", "tinyint_as_boolean", "7"),
    ],
)
def test_a_value_that_no_other_system_has_is_named(shop, my, kind, value, remedy, read):
    my.sql(f"create table t (odd {kind}); insert into t values (null), ({value}), (null)")
    error = shop.copy(T, HERE, mode="replace", ok=False).error
    assert all(words in error for words in ('"odd"', read, remedy)), error
    shop.copy(T | {"columns": {"odd": "text"}}, HERE, mode="replace")
    assert shop.sql("select max(odd) from t") == [(read,)]


def test_a_zero_cursor_is_read_like_a_null_one(shop, my):
    shop.profile(my=my.profile | {"zero_dates_as_null": True})
    my.sql("create table t (id int primary key, at datetime); insert into t values (1, 0)")
    for row in ("2, '2024-01-01'", "3, 0", "4, '2024-02-01'"):
        shop.copy(T, HERE, unique_key="auto", cursor="at")
        my.sql(f"insert into t values ({row})")
    assert shop.sql("from t order by id") == [(1, None), (2, dt.datetime(2024, 1, 1)), (3, None)]


@pytest.mark.parametrize(
    "value", ["'nan'::double", "'infinity'::date", "'2024-01-01 00:00:00.000000001'::timestamp_ns"]
)
def test_a_value_that_mysql_lacks_is_named(shop, my, value):
    assert "column 'odd'" in put(shop, f"select {value} as odd", ok=False, mode="replace").error
    assert tables(my) == []


KEYS = "from (values ('a', 1), ('A', 2), ('a ', 3), ('á', 4)) as v(k, n)"


@pytest.mark.parametrize("there", ["", "create table t (k varchar(5) character set latin1, n int, index (k))"])
def test_keys_are_exact_whatever_the_collation(shop, my, there):
    my.sql(there or "do 0")
    put(shop, KEYS, unique_key="k")
    step = put(shop, f"select k, if(k = 'A', 20, n) as n {KEYS} where k <> 'a '", unique_key="k", deletes="remove")
    assert (step.output["rows_written"], step.output["rows_deleted"]) == (1, 1)
    put(shop, "select 'a' as k, 10 as n", replace_by="k")
    assert my.sql("select k, n from t order by n") == [("á", 4), ("a", 10), ("A", 20)]


@pytest.mark.parametrize("rules", ["", ", unique (id, n)"], ids=["upsert", "update and insert"])
def test_a_merge_by_the_primary_key_counts_and_keeps_the_latest(shop, my, rules):
    my.sql(f"create table t (id int primary key, n int, k varchar(5){rules})")
    for rows, latest_by, written in (
        ("(1, 1, 'a')", None, 1),
        ("(1, 1, 'A'), (2, 5, 'b'), (3, 1, 'c')", None, 3),
        ("(1, 1, 'A'), (2, 5, 'b ')", None, 1),
        ("(1, 1, 'A'), (2, 4, 'old'), (3, 2, 'new'), (4, 0, 'd')", "n", 2),
        ("(2, 4, 'old')", "n", 0),
    ):
        step = put(shop, f"from (values {rows}) as v(id, n, k)", unique_key="id", latest_by=latest_by)
        assert step.output["rows_written"] == written
    assert my.sql("select k from t order by id") == [("A",), ("b ",), ("new",), ("d",)]


@pytest.mark.parametrize("kind", ["text", "blob"])
def test_keys_that_differ_only_at_the_end_of_a_long_value_are_two(shop, my, kind):
    rows = f"select (repeat('x', 9000) || k)::{kind} as k, n from (values ('a', {{0}}), ('b', 2), ('a', 3)) as v(k, n)"
    for first, expected in ((1, 3), (4, 4)):
        put(shop, rows.format(first), unique_key="k", latest_by="n")
        assert my.sql("select n from t order by n") == [(2,), (expected,)]


def test_a_merge_by_a_long_text_key_uses_indexes(shop, mariadb):
    """Without them it would read rows by the hundred million."""
    shop.profile(my=mariadb.profile)

    def rows_read():
        return sum(int(count) for _, count in mariadb.sql("show global status like 'Handler_read%next'"))

    rows, before = "select md5(range::text) as k, {0} as n, {0} as at_ from range({0}, 5000)", rows_read()
    for start, options in enumerate(
        ({"unique_key": "k"}, {"unique_key": "k", "deletes": "remove"}, {"replace_by": "k"})
    ):
        put(shop, rows.format(start), **options)
    assert rows_read() - before < 500_000


def test_what_a_users_table_would_change_is_refused(shop, my):
    my.sql("create table t (k varchar(5) primary key, e enum('x'), l text character set latin1, c char(3))")
    row = {"k": "'a'", "e": "'x'", "l": "'é'", "c": "'c'"}
    put(shop, "select " + ", ".join(f"{value} as {name}" for name, value in row.items()), unique_key="k")
    for change, words in (
        ({"k": "'A'"}, "Duplicate"),
        ({"e": "'X'"}, "'e'"),
        ({"l": "'😀'"}, '"l"'),
    ):
        fields = ", ".join(f"{value} as {name}" for name, value in (row | change).items())
        assert words in put(shop, f"select {fields}", ok=False, unique_key="k").error
    assert my.sql("select * from t") == [("a", "x", "é", "c")]


def test_pages_resume_among_keys_that_the_source_takes_for_one(shop, my, monkeypatch):
    my.sql(
        "create table t (k varchar(5), n int); insert into t values ('a', 1), ('A', 1), ('a ', 1), ('b', 1), ('B', 1)"
    )
    append, pages = MySQLSession.append, []

    def failing(session, table, stream):
        pages.append(table)
        if len(pages) == 2:
            raise SqlError("cut short")
        return append(session, table, stream)

    monkeypatch.setattr(MySQLSession, "append", failing)
    options = {"unique_key": "k", "cursor": "n", "page_size": 3}
    shop.copy(T, T | {"table": "u"}, ok=False, **options)
    assert shop.copy(T, T | {"table": "u"}, **options).output["rows_read"] == 3
    assert sorted(my.sql("select * from u")) == sorted(my.sql("select * from t"))
    assert tables(my) == ["t", "u"]


def test_a_column_widens_when_a_value_needs_it_and_keeps_its_rules(shop, my):
    my.sql("create table t (id smallint primary key, at datetime not null default '2000-01-01' comment 'when')")
    put(shop, "select 1 as id, timestamp '2024-01-01' as at", unique_key="id")
    assert [row[1][:8] for row in my.sql("show columns from t")] == ["smallint", "datetime"]
    put(shop, "select 70000 as id, timestamp '2024-01-01 00:00:00.5' as at", unique_key="id")
    assert my.sql("select id, microsecond(at) from t") == [(1, 0), (70000, 500000)]
    assert (
        "datetime(6) NOT NULL DEFAULT '2000-01-01 00:00:00.000000' COMMENT 'when'"
        in my.sql("show create table t")[0][1]
    )


@pytest.mark.parametrize("options", [{"unique_key": "id"}, {"mode": "replace"}])
def test_a_failed_load_takes_back_its_changes_to_the_table(shop, my, options):
    my.sql("create table t (id smallint, n int check (n > 0)); insert into t values (1, 1)")
    before = my.sql("show columns from t")
    put(shop, "select 70000 as id, -1 as n, 'x' as note", ok=False, **options)
    assert (my.sql("show columns from t"), my.sql("select * from t"), tables(my)) == (before, [(1, 1)], ["t"])


@pytest.mark.parametrize(
    ("there", "words"),
    [
        ("create table t (id int) engine MyISAM", "MyISAM"),
        ("create table t (id int primary key, old int)", "could not undo dropping 'old'"),
        ("create table t (id date primary key)", "could not undo changing the type of 'id'"),
        ("create table t (id int primary key); create table u (id int, foreign key (id) references t (id))", "u has a"),
    ],
)
def test_what_could_not_be_undone_is_refused(shop, my, there, words):
    my.sql(f"{there}; insert into t (id) values (20240101)")
    assert words in put(shop, "select 2 as id", ok=False, mode="replace", full_refresh=True).error
    assert my.sql("select count(*) from t where id = 20240101") == [(1,)]


@pytest.mark.parametrize("dies_at", ["rename", "complete"])
def test_a_swap_that_is_cut_short_publishes_rows_and_state_or_neither(shop, my, monkeypatch, dies_at):
    rename = MySQLSession.rename

    def dying(session, moves):
        if dies_at == "complete":
            rename(session, moves)
        my.sql(f"kill {session.fetch('select connection_id()')[0][0]}")
        session.execute("do 0")

    with monkeypatch.context() as patch:
        patch.setattr(MySQLSession, "rename", dying)
        put(shop, "select 1 as id", ok=False, mode="append")
    assert ("t" in tables(my)) == (dies_at == "complete")
    with shop.api as project:
        assert project.retry().succeeded
    assert (my.sql("select * from t"), tables(my)) == ([(1,)], ["t"])


def test_a_row_that_commits_late_is_not_missed(shop, my):
    my.sql("create table t (id int auto_increment primary key); insert into t values ()")
    with closing(my.connect()) as slow:
        slow.cmd_query("begin")
        slow.cmd_query("insert into t values ()")
        my.sql("insert into t values ()")
        shop.copy(T, HERE, unique_key="id", cursor="id")
        slow.commit()
    reads = [shop.copy(T, HERE, unique_key="id", cursor="id").output["rows_read"] for _ in range(2)]
    assert (shop.sql("from t order by id"), reads) == ([(1,), (2,), (3,)], [3, 1])


def test_sql_means_what_it_does_in_the_users_own_sessions(shop, my):
    shop.write("pipelines/p.yml", {"parameters": {"p": {"type": "text"}}, "activities": ACTIVITIES})
    value = "x\\'\" ; --"
    run = shop.run("p", {"p": value})
    assert run.steps[2].output["first"] == {"a": 'it\'s "so"\n', "b": value, "c": f"<{value}>", "d": 1, "e": Decimal(1)}
    assert run.steps[3].output["first"] == {"n": 2}


ACTIVITIES = [
    {
        "name": "make",
        "sql": {"connection": "my", "sql": "create table `a;b` (n int); # it's made\ninsert into `a;b` values (1)"},
    },
    {"name": "body", "sql": {"connection": "my", "sql": "create procedure p() begin do 0; select 2 as n; end"}},
    {
        "name": "look",
        "lookup": {
            "connection": "my",
            "sql": r"""select "it's ""so\"\n" a, {{ params.p }} b, "<{{ params.p }}>" c,
                'a_' like 'a\_' d, sum(n) e from `a;b`""",
        },
    },
    {"name": "call", "lookup": {"connection": "my", "sql": "call p()"}},
]


def test_the_command_takes_a_url_and_a_user_who_may_only_read(shop, my):
    my.sql("create table a (n int); create table A (n int); insert into a values (1); insert into A values (2)")
    my.sql(f"create user {my.name} identified by 'p@ss/word'; grant select on {my.name}.* to {my.name}")
    url = f"mysql://{my.name}:p%40ss%2Fword@127.0.0.1:{my.port}/{my.name}"
    shop.cli("copy", f"{url}#a", f"{my.url}#{my.name}_new.a", "--cursor", "n")
    assert my.sql(f"select * from {my.name}_new.a") == [(1,)]
    my.sql(f"drop database {my.name}_new")


def test_a_wrong_password_is_not_tried_again_or_shown(shop, mariadb):
    reply = shop.cli("copy", f"{mariadb.url.replace(PASSWORD, 'not-the-password')}#t", "t.csv", code=1)
    said = reply.out + reply.err
    assert ("Access denied" in said, "not-the-password" in said, "trying again" in said) == (True, False, False)


@pytest.mark.parametrize(("mode", "ok"), [("required", True), ("verify_ca", False)])
def test_tls_is_had_when_it_is_asked_for(shop, mysql, mariadb, mode, ok):
    for database, is_ok in ((mysql, ok), (mariadb, False)):
        shop.profile(my=database.profile | {"ssl_mode": mode})
        shop.copy({"connection": "my", "query": "select 1 as n"}, HERE, mode="replace", ok=is_ok)


@pytest.mark.parametrize("how", ["drop", "hang"])
@pytest.mark.parametrize("is_source", [True, False])
def test_a_connection_that_fails_mid_stream_changes_nothing(shop, mariadb, how, is_source):
    shop.sql("create table t as select range as id, md5(range::text) as note from range(30000)")
    mariadb.sql("create table t as select seq as id, md5(seq) as note from seq_1_to_20000")
    with failing(mariadb.port, how, after=300_000) as port:
        shop.profile(my=mariadb.profile | {"port": port, "connect_timeout": 2})
        error = shop.copy(*((T, HERE) if is_source else (HERE, T)), mode="replace", ok=False).error
    assert "lost the connection" in error
    assert (shop.sql("select count(*) from t"), mariadb.sql("select count(*) from t")) == ([(30000,)], [(20000,)])


def test_a_slow_statement_is_no_hang(shop, mariadb):
    shop.profile(my=mariadb.profile | {"connect_timeout": 2})
    shop.run([{"name": "slow", "sql": {"connection": "my", "sql": "do sleep(4.5)"}}])


def test_loads_of_one_database_run_side_by_side(shop, mariadb):
    shop.profile(my=mariadb.profile)
    to = T | {"table": "t{{ item }}"}
    each = {
        "name": "c",
        "copy": {"from": {"query": "select now() as at, 1 as id"}, "to": to, "cursor": "at", "unique_key": "id"},
    }
    shop.run([{"name": "all", "for_each": {"items": [1, 2, 3, 1, 2, 3], "parallel": 6, "activities": [each]}}])
    assert tables(mariadb) == ["t1", "t2", "t3"]


@pytest.mark.parametrize("is_live", [True, False])
def test_an_export_copies_from_and_to_it(export, mariadb, is_live):
    mariadb.sql("create table a (id int, name text); insert into a values (1, 'x'), (2, 'y')")
    mariadb.sql("create table b (id bigint primary key, name varchar(3)); insert into b values (2, 'old')")
    text = "Server={host};Port={port};Database={database};UID={user};PWD={password};SslMode=1"
    export.add(
        "linkedService", "my", type="AzureMySql", typeProperties={"connectionString": text.format(**mariadb.profile)}
    )
    export.bind({"linked_services": "live"}) if is_live else export.bind(my=mariadb.profile)
    export.dataset("a", "MySqlTable", "my", tableName="`a`")
    export.dataset("b", "AzureMySqlTable", "my", tableName="b")
    source = {"type": "MySqlSource", "query": 'select `id`, name from a where name <> "z"'}
    sink = {"type": "AzureMySqlSink", "preCopyScript": "truncate table b", "writeBatchSize": 10000}
    look = activity("look", "Lookup", "copy", source={"type": "AzureMySqlSource"}, dataset=reference("b"))
    assert export.go(copy("a", "b", source, sink), look).step("look").output["firstRow"] == {"id": 1, "name": "x"}
    assert mariadb.sql("select * from b") == [(1, "x"), (2, "y")]
