"""Oracle as a source: the reading half of the contract, its types, and what the real driver does with no server."""

import datetime as dt
import socket
from decimal import Decimal

import pytest
from factories import activity, reference

from sqlpipe.sql.lexer import split_statements

ORDERS = {"connection": "erp", "table": "orders"}


@pytest.fixture
def erp(shop, oracle):
    shop.profile(erp=oracle.profile)
    oracle.sql("CREATE TABLE ORDERS (ID NUMBER PRIMARY KEY, NAME VARCHAR2(20), AT_ DATE)")
    add(oracle, 1, "a", "2024-01-01 00:00:00")
    add(oracle, 2, "A", "2024-01-02 12:00:00")
    add(oracle, 3, "b", None)
    return oracle


def add(oracle, id, name, at):
    oracle.sql(f"INSERT INTO ORDERS VALUES ({id}, '{name}', {f'TIMESTAMP {at!r}' if at else 'NULL'})")


@pytest.mark.parametrize("page_size", [None, 2])
@pytest.mark.parametrize("cursor", ["at_", "id"])
def test_an_incremental_load_reads_what_is_new(shop, erp, cursor, page_size):
    def load():
        options = {"unique_key": "auto", "cursor": cursor, "page_size": page_size, "deletes": "mark"}
        return shop.copy(ORDERS, {"table": "t"}, lookback=0 if cursor == "id" else "1 hour", **options).output

    assert load()["rows_written"] == 3
    add(erp, 4, "late", "2024-01-02 11:30:00")
    add(erp, 5, "far off", "2999-01-01 00:00:00")
    erp.sql("DELETE FROM ORDERS WHERE ID = 1")
    assert load() == {"rows_read": 4 if cursor == "at_" else 3, "rows_written": 2, "rows_deleted": 1}
    add(erp, 6, "next", "2024-01-03 00:00:00")
    assert load()["rows_written"] == 1
    assert shop.sql("select id::int from t where _deleted_at is null order by 1") == [(n,) for n in range(2, 7)]


def test_each_type_is_exact(shop, erp):
    erp.sql(
        "CREATE TABLE KINDS (SMALL NUMBER(4,0), WIDE NUMBER(38,0), PRICE NUMBER(12,2), FREE NUMBER, "
        "RATE BINARY_DOUBLE, NOTE CLOB, FINE TIMESTAMP(9), ZONED TIMESTAMP WITH TIME ZONE)",
        f"INSERT INTO KINDS VALUES (7, {'9' * 38}, 0.1, 9007199254740993.125, 0.5, 'żółć', "
        "TIMESTAMP '2024-01-02 03:04:05.123456789', TIMESTAMP '2024-01-02 03:00:00 +02:00')",
    )
    shop.copy(ORDERS | {"table": "kinds"}, {"table": "t"}, mode="replace")
    assert shop.sql("select * replace (fine::varchar as fine, epoch(zoned) as zoned) from t") == [
        (
            *(7, Decimal("9" * 38), Decimal("0.1"), Decimal("9007199254740993.125"), 0.5, "żółć"),
            *("2024-01-02 03:04:05.123456789", dt.datetime(2024, 1, 2, 1, tzinfo=dt.UTC).timestamp()),
        )
    ]
    assert shop.sql("select typeof(small), typeof(free) from t") == [("SMALLINT", "DECIMAL(21,3)")]


def test_a_declared_type_changes_no_value(shop, erp):
    declared = ORDERS | {"columns": {"id": "integer", "at_": "text"}, "select": "id, at_", "sample": 9}
    shop.copy(declared, {"table": "t"}, mode="replace")
    assert shop.sql("select typeof(id), at_ from t where id = 2") == [("INTEGER", "2024-01-02 12:00:00")]
    add(erp, 4.5, "half", None)
    assert '"ID" has a value that is not exactly' in shop.copy(declared, {"table": "t"}, mode="replace", ok=False).error


def test_a_model_a_lookup_and_the_command_read_it(shop, erp):
    shop.write("models/d.yml", {"datasets": {"orders": ORDERS}})
    config = "{{ config(materialized='incremental', cursor='at_', unique_key='id') }}"
    shop.write("models/m.sql", config + "select id, upper(name) as name, at_ from {{ dataset('orders') }}")
    for _ in range(2):
        shop.build()
    assert shop.sql("select name from m order by id") == [("A",), ("A",), ("B",)]
    sql = """select NAME from orders where name <> {{ "it's" }} and at_ > {{ now().replace(year=2000).date() }}"""
    assert shop.run([{"name": "l", "lookup": {"connection": "erp", "sql": sql}}]).steps[0].output["count"] == 2
    with shop.api as project:
        assert project.copy(f"{erp.url}#*", "lake/").succeeded
    assert shop.sql(f"select count(*) from '{shop.folder}/lake/ORDERS/*.parquet'") == [(3,)]


def test_it_is_refused_as_a_destination(shop, erp):
    assert "writing rows to the Oracle" in shop.copy({"query": "select 1 as id"}, ORDERS, mode="append", ok=False).error


def test_an_export_reaches_it_live(export, erp):
    from sqlpipe.connections.oracle.line import OracleSettings

    keys = OracleSettings.parse({"url": erp.url})
    text = f"Host={keys.host};Port={keys.port};ServiceName={keys.service};User Id={keys.user};Password={keys.password}"
    newer = {"server": keys.server, "username": keys.user, "password": keys.password, "authenticationType": "Basic"}
    export.dataset("orders", "OracleTable", "ora", table="ORDERS")
    export.bind({"linked_services": "live"})
    for properties in ({"connectionString": text}, newer):
        export.add("linkedService", "ora", type="Oracle", typeProperties=properties)
        source = {"type": "OracleSource", "oracleReaderQuery": "select NVL(MAX(ID), 0) as TOP_ID from orders"}
        run = export.go(activity("look", "Lookup", source=source, dataset=reference("orders")))
        assert run.step("look").output["firstRow"] == {"TOP_ID": 3}


RANGE = "{0}ColumnName <= {0}Upbound and {0}ColumnName >= {0}Lowbound".format("?AdfRangePartition")


@pytest.mark.parametrize(
    ("rest", "settings", "ids"),
    [
        (f"where {RANGE}", {"partitionColumnName": "ID", "partitionLowerBound": "2", "partitionUpperBound": 2}, [2]),
        (f"where {RANGE}", {"partitionColumnName": "ID", "partitionLowerBound": "@string(2)"}, [2, 3]),
        (f"where {RANGE}", {}, [1, 2, 3]),
        ('partition("?AdfTabularPartitionName") where ID > 1', {}, [2, 3]),
        ("where ID = ?AdfTabularPartitionName", {"partitionNames": ["1", "3"]}, [1, 3]),
    ],
)
def test_one_reader_takes_every_share_of_a_partitioned_query(export, erp, rest, settings, ids):
    export.add("linkedService", "ora", type="Oracle", typeProperties={})
    export.dataset("orders", "OracleTable", "ora", table="ORDERS")
    export.bind(ora=erp.profile)
    option = "DynamicRange" if "Range" in rest else "PhysicalPartitionsOfTable"
    source = {"type": "OracleSource", "oracleReaderQuery": f"select ID from orders {rest}"}
    source |= {"partitionOption": option, "partitionSettings": settings}
    run = export.go(activity("look", "Lookup", source=source, dataset=reference("orders"), firstRowOnly=False))
    assert sorted(row["ID"] for row in run.step("look").output["value"]) == ids


@pytest.mark.parametrize(("is_listening", "words"), [(False, "DPY-6005"), (True, "stopped answering")])
def test_the_real_driver_gives_up_on_a_server_that_is_down_or_silent(shop, is_listening, words):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_listening:
            server.listen()
        url = f"oracle://etl:not-to-be-shown@127.0.0.1:{server.getsockname()[1]}/x?connect_timeout=0.3&retry_interval=0"
        reply = shop.cli("copy", f"{url}#orders", "out.csv", code=1)
    said = reply.out + reply.err
    assert (words in said, said.count("trying again"), "not-to-be-shown" in said) == (True, 2, False), said


def test_quoted_text_and_blocks_are_not_split():
    assert split_statements("select q'[a;'b]' from dual; begin a; b; end;", "oracle") == [
        "select q'[a;'b]' from dual",
        " begin a; b; end;",
    ]
