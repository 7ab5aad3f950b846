"""What every SQL connection promises. A new system joins with one line in `SYSTEMS`."""

import datetime as dt
import threading
from contextlib import ExitStack
from decimal import Decimal

import pyarrow as pa
import pytest
from sqlserver_double import LIVE

from sqlpipe.connections.pool import CONNECTIONS
from sqlpipe.connections.session import Query, Stream
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Cancelled, SqlError
from sqlpipe.spec.tables import Column

SYSTEMS = {
    "duckdb": lambda fixture: {"type": "duckdb", "path": "system.duckdb"},
    "mariadb": lambda fixture: fixture("mariadb").profile,
    "mysql": lambda fixture: fixture("mysql").profile,
    "postgres": lambda fixture: fixture("postgres").profile,
    "sqlite": lambda fixture: {"type": "sqlite", "path": "system.sqlite"},
    "sqlserver double": lambda fixture: fixture("sqlserver").profile,
    **({"sqlserver": lambda fixture: fixture("live_sqlserver").profile} if LIVE else {}),
}
ID, NAME, AT = Column("id", "BIGINT"), Column("Select", "VARCHAR"), Column("at", "TIMESTAMP")
NOON = dt.datetime(2024, 1, 2, 12, 0, 0, 1)
THERE = {"connection": "system", "table": "Order"}


@pytest.fixture(params=SYSTEMS)
def profile(request):
    return SYSTEMS[request.param](request.getfixturevalue)


@pytest.fixture
def connect(profile, tmp_path):
    kind = CONNECTIONS.load(profile["type"])
    database = kind("system", kind.Settings.parse({k: v for k, v in profile.items() if k != "type"}), tmp_path)
    with ExitStack() as stack:
        stack.callback(database.close)
        yield lambda control=None: stack.enter_context(database.session(control or Control()))


@pytest.fixture
def session(connect):
    return connect()


@pytest.fixture
def shop(shop, profile):
    shop.profile(system=profile)
    return shop


def make(session, rows, columns=(ID, NAME), name="Order"):
    table = session.database.table(name)
    session.create_schema(table)
    session.create(table, columns)
    data = pa.table([list(values) for values in zip(*rows, strict=True)], [column.name for column in columns])
    assert session.append(table, Stream(columns, data.to_reader())) == len(rows)
    return table


def count(session, table, where="1 = 1"):
    return session.fetch(f"SELECT count(*) FROM {table} WHERE {where}")[0][0]


def test_the_catalogue_shows_what_exists(session):
    table, view = make(session, [(1, "a")]), session.database.table("seen")
    assert (session.kind(view), session.columns(view)) == (None, None)
    with session.transaction():
        session.replace_view(view, f"SELECT id FROM {table}")
    assert (session.kind(table), session.kind(view)) == ("table", "view")
    assert [(column.name, column.type) for column in session.columns(table)] == [
        ("id", "BIGINT"),
        ("Select", "VARCHAR"),
    ]
    assert session.describe(f"SELECT * FROM {table}") == session.columns(table)
    assert session.tables(table.schema) == [table]
    session.drop(view)
    assert not session.has_dependents(table)
    session.drop(table)
    assert session.tables(table.schema) == []


def test_a_primary_key_is_found_in_its_order(session):
    table = session.database.table("keyed")
    session.execute(f"CREATE TABLE {table} (a INTEGER, b INTEGER, c INTEGER DEFAULT 1, PRIMARY KEY (b, a))")
    assert session.primary_key(table) == ("b", "a")
    assert session.has_dependents(table)
    assert [column.has_default for column in session.columns(table)] == [False, False, True]


def test_rows_stream_in_and_out_in_order(session):
    rows = [(number, None if number % 3 else "x" * (number % 2)) for number in range(70_000)]
    table = make(session, rows)
    with session.read(f"SELECT * FROM {table} ORDER BY id DESC", ordered=True) as stream:
        assert [tuple(row.values()) for row in stream.batches.read_all().to_pylist()] == rows[::-1]
    with session.read(f"SELECT * FROM {table}") as stream:
        stream.batches.read_next_batch()
    assert count(session, table) == len(rows), "a read that is left early leaves the session usable"


def test_an_append_whose_source_fails_adds_nothing(session):
    table, batch = make(session, [(1, "a")]), pa.record_batch({"id": [2], "Select": ["b"]})

    def batches():
        yield batch
        raise SqlError("the source broke")

    with pytest.raises(SqlError, match="the source broke"):
        session.append(table, Stream((ID, NAME), pa.RecordBatchReader.from_batches(batch.schema, batches())))
    assert count(session, table) == 1


def test_a_failed_transaction_undoes_rows_and_columns(session):
    table = make(session, [(1, "a")])

    def change():
        with session.transaction():
            session.add_column(table, AT)
            session.empty(table)
            session.execute("SELECT * FROM missing")

    with pytest.raises(SqlError, match="missing"):
        change()
    assert (count(session, table), len(session.columns(table))) == (1, 2)


def test_a_statement_runs_once_and_counts_its_rows(session):
    table = make(session, [(1, "a"), (2, "b")])
    with session.run(f"UPDATE {table} SET id = id + 10") as batches:
        batches.read_all()
    with session.run(f"SELECT max(id) AS highest FROM {table}") as batches:
        assert batches.read_all().to_pylist() == [{"highest": 12}]
    assert session.execute(f"DELETE FROM {table} WHERE id > 0") == 2


def test_comparison_is_exact_and_null_safe(session):
    table = make(session, [(1, "a"), (2, "A"), (3, "a "), (4, None), (5, "")])
    pairs, sides = f"{table} AS t, {table} AS s", (f"t.{NAME.sql}", f"s.{NAME.sql}", session.columns(table)[1])
    found = [count(session, pairs, compare(*sides)) for compare in (session.equal, session.same, session.differs)]
    assert found == [4, 5, 20]


def test_a_time_survives_as_text_and_moves_back(session):
    table = make(session, [(NOON,), (NOON - dt.timedelta(hours=1, microseconds=1),), (NOON.replace(2999),)], (AT,))
    (column,) = session.columns(table)
    value = session.sortable(column.sql, column)
    text = min(
        text for (text,) in session.fetch(f"SELECT {session.as_text(value, column)} FROM {table}") if "12:" in text
    )
    assert dt.datetime.fromisoformat(text) == NOON
    assert count(session, table, f"{value} = {session.constant(text, column)}") == 1
    assert count(session, table, f"{value} >= {session.earlier(text, 3600, column)}") == 2
    assert count(session, table, session.is_past(value, column)) == 2


@pytest.mark.parametrize(("text", "kind"), [("1.7", "INTEGER"), ("007", "BIGINT"), ("1.005", "DECIMAL(5,2)")])
def test_an_exact_cast_refuses_to_change_a_value(session, text, kind):
    table = make(session, [(1, "5"), (2, text)])
    query = Query(session, f"SELECT * FROM {table}")
    cast = session.exact_cast(query.columns()[1], kind)
    assert session.fetch(query.select(cast, "WHERE id = 1").sql) == [(5,)]
    with pytest.raises(SqlError, match="Select"):
        session.fetch(query.select(cast).sql)


def test_a_second_writer_waits_and_says_so(connect):
    first, notices = connect(), []
    table = first.database.table("t")
    control = Control(lambda notice: (notices.append(notice), control.stop(Cancelled("enough"))))
    with first.lock(table), pytest.raises(Cancelled), connect(control).lock(table):
        pass
    assert "is writing" in notices[0]
    with connect().lock(table):
        pass


def test_a_stop_ends_a_running_statement(connect):
    table, control = make(connect(), [(number, "") for number in range(5000)]), Control()
    session = connect(control)
    threading.Timer(0.1, control.stop, [Cancelled("enough")]).start()
    with pytest.raises(Cancelled):
        session.fetch(f"SELECT max(a.id + b.id + c.id) FROM {table} AS a, {table} AS b, {table} AS c")


def rows_there(shop, columns="*"):
    shop.copy(THERE, {"table": "seen"}, mode="replace", allow_empty=True)
    return shop.sql(f"select {columns} from seen order by all")


@pytest.mark.parametrize("page_size", [None, 2])
def test_an_incremental_load_goes_in_and_out(shop, page_size):
    shop.sql("create table t (id int, name text, at_ timestamp, price decimal(6,2))")
    options = {"unique_key": "id", "cursor": "at_", "page_size": page_size, "deletes": "remove"}
    for change, written in (
        ("insert into t values (1, 'a', '2024-01-01', 1.5), (2, '', '2024-01-02', 0), (null, null, null, null)", 3),
        ("insert into t values (3, 'c', '2024-01-01 23:30', 2), (4, 'd', '2099-01-01', 3)", 2),
        ("update t set name = 'A', at_ = '2024-01-03' where id = 1; delete from t where id = 2", 1),
        ("select 1", 0),
    ):
        shop.sql(change)
        assert shop.copy({"table": "t"}, THERE, **options).output["rows_written"] == written
        assert shop.copy(THERE, {"table": "back"}, **options).output["rows_written"] == written
        assert shop.sql("from back order by id") == shop.sql("from t order by id")


def test_an_append_by_cursor_doubles_nothing(shop):
    shop.sql("create table t as select range as id from range(3)")
    for change in ("select 1", "insert into t values (2), (3)", "select 1"):
        shop.sql(change)
        shop.copy({"table": "t"}, THERE, mode="append", cursor="id")
    assert rows_there(shop) == [(0,), (1,), (2,), (2,), (3,)]


def test_a_schema_grows_and_never_narrows(shop):
    def merge(fields, ok=True):
        return shop.copy({"query": f"select {fields}"}, THERE, unique_key="id", ok=ok)

    merge("1::smallint as id, 1.5::decimal(3,1) as price")
    merge("9007199254740993 as id, 12345678901234567.125 as price, 'x' as note")
    assert "'price'" in merge("3 as id, 'free' as price, 'y' as note", ok=False).error
    expected = [(1, Decimal("1.5"), None), (9007199254740993, Decimal("12345678901234567.125"), "x")]
    assert rows_there(shop, "id, price, note") == expected


def test_the_latest_of_a_repeated_key_wins(shop):
    rows = "from (values (1, 9.5::decimal(30,2), 'old'), (1, 10, 'new')) as v(id, version, note)"
    for sql in (rows, f"{rows} where note = 'old'"):
        shop.copy({"query": sql}, THERE, unique_key="id", latest_by="version")
        assert rows_there(shop, "note") == [("new",)]


def test_replacing_a_table_keeps_its_view_and_its_key(shop, profile):
    script = (
        'create table "Order" (id integer primary key)',
        'create view above as select id from "Order"',
    )
    script = [sql.replace('"', "`") for sql in script] if profile["type"] == "mysql" else script
    shop.run([{"name": f"s{n}", "sql": {"connection": "system", "sql": sql}} for n, sql in enumerate(script)])
    shop.copy({"query": "select 1 as id"}, THERE, mode="replace")
    shop.copy({"query": "select 2 as id from range(2)"}, THERE, mode="replace", ok=False)
    shop.copy(THERE | {"table": "above"}, {"table": "seen"}, mode="replace")
    assert shop.sql("from seen") == [(1,)]
