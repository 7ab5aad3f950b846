"""Azure Table connections, against Azurite. What is there is put and seen with Azure's own client."""

import datetime as dt
import itertools
import math
import uuid

import pytest
from azure.core.credentials import AzureNamedKeyCredential
from azure.data.tables import EdmType, EntityProperty, TableServiceClient, generate_account_sas
from azurite import KEY
from hypothesis import given, settings
from hypothesis import strategies as st

NOON = dt.datetime(2024, 1, 2, 12, 0, 0, 1, dt.UTC)
KEYS = ["PartitionKey", "RowKey"]
_NUMBERS = itertools.count()


def entity(row, partition="p", **properties):
    return {"PartitionKey": partition, "RowKey": str(row), **properties}


def long(number):
    return EntityProperty(number, EdmType.INT64)


class Table:
    def __init__(self, shop, server):
        self.shop, self.name = shop, f"table{next(_NUMBERS)}"
        self.client = TableServiceClient.from_connection_string(server.connection_string).get_table_client(self.name)
        self.profile = {"type": "azure_table", "connection_string": server.connection_string}
        self.dataset, self._is_made = {"connection": "tables", "table": self.name}, False
        shop.profile(tables=self.profile)

    def put(self, *entities):
        if not self._is_made:
            self._is_made = self.client.create_table()
        for _, group in itertools.groupby(enumerate(entities), lambda pair: (pair[0] // 100, pair[1]["PartitionKey"])):
            self.client.submit_transaction([("upsert", each, {"mode": "replace"}) for _, each in group])

    def entities(self):
        return [dict(each) for each in self.client.list_entities()]

    def read(self, ok=True, options=None, **more):
        step = self.shop.copy(self.dataset | more, {"table": "t"}, ok, **options or {"mode": "replace"})
        return step.output if ok else step.error

    def write(self, sql, ok=True, to=None, **options):
        step = self.shop.copy({"query": sql}, self.dataset | (to or {}), ok, **{"mode": "merge"} | options)
        return step.output if ok else step.error


@pytest.fixture
def table(shop, azurite_table):
    return Table(shop, azurite_table)


def test_a_filter_reads_past_a_thousand_entities_and_finds_a_late_property(table):
    table.put(entity(0, "other"), *(entity(f"{n:04}", n=n) for n in range(1100)), entity("last", n=-1, late="x"))
    table.read(filter="PartitionKey eq 'p'\n and n ne 7")
    assert table.shop.sql("select count(*), max(late) from t") == [(1100, "x")]
    assert table.read(sample=3, select="rowkey")["rows_read"] == 3


def test_a_value_in_a_filter_stays_a_value(table):
    sly = "x' or RowKey ne 'x"
    table.put(entity(1, name=sly, at=NOON), entity(2, name="y", at=NOON.replace(2020)))
    for wanted in (
        f"name eq '{{{{ {sly!r} }}}}'",
        f"name eq {{{{ {sly!r} }}}}",
        {"name": sly, "RowKey": 1},
        "at gt {{ modules.datetime.date(2024, 1, 1) }}",
        "at gt datetime'{{ modules.datetime.datetime(2024, 1, 1) }}'",
    ):
        table.read(filter=wanted)
        assert table.shop.sql("select RowKey from t") == [("1",)]


def test_each_type_is_read_as_it_is_and_written_back(table, azurite_table):
    values = {
        "s": "007",
        "b": True,
        "i": 1,
        "l": long(2**63 - 1),
        "d": 2.0,
        "t": NOON,
        "g": uuid.UUID(int=5),
        "y": b"\0\xff",
    }
    first, second = entity(1, **values), entity(2, S="other case", d=math.inf, empty="")
    table.put(first | {"wide": 1, "mixed": 1}, second | {"wide": long(2**40), "mixed": "one"})
    table.read()
    kinds = dict(table.shop.sql("select column_name, column_type from (describe t)"))
    assert " ".join(kinds[name].split()[0] for name in (*values, "wide", "mixed", "Timestamp")) == (
        "VARCHAR BOOLEAN INTEGER BIGINT DOUBLE TIMESTAMP UUID BLOB BIGINT VARCHAR TIMESTAMP"
    )
    other = Table(table.shop, azurite_table)
    table.shop.copy(table.dataset, other.dataset, unique_key="auto")
    second["S_1"] = second.pop("S")
    assert other.entities() == [first | {"wide": long(1), "mixed": "1"}, second | {"wide": long(2**40), "mixed": "one"}]
    assert table.shop.copy(table.dataset, other.dataset, unique_key="auto").output["rows_written"] == 0


def test_what_the_service_has_no_type_for_loses_nothing(table):
    fields = "1.25 as price, 12345678901234567.89 as big, date '2024-01-02' as day, {'a': [1]} as o, 5::hugeint as n"
    table.write(f"select 'p' as partitionkey, 1 as RowKey, {fields}")
    day = dt.datetime(2024, 1, 2, tzinfo=dt.UTC)
    assert table.entities() == [entity(1, price=1.25, big="12345678901234567.89", day=day, o='{"a":[1]}', n=long(5))]


@pytest.mark.parametrize(
    ("to", "options", "first", "others"),
    [
        ({}, {"unique_key": KEYS}, {"kept": 1}, 1),
        ({"insert_type": "merge_values"}, {}, {"kept": 1, "b": 1}, 1),
        ({"insert_type": "replace"}, {}, {}, 1),
        ({}, {"unique_key": KEYS, "deletes": "remove"}, {"kept": 1}, 0),
        ({}, {"mode": "replace"}, {}, 0),
    ],
)
def test_a_row_merges_into_its_entity_or_replaces_it(table, to, options, first, others):
    table.put(entity(1, a=1, b=1, kept=1), entity(9, a=9))
    table.write("from (values ('p', '1', 2, null), ('p', '2', 3, 4)) v(PartitionKey, RowKey, a, b)", to=to, **options)
    assert table.entities() == [entity(1, a=2, **first), entity(2, a=3, b=4), *[entity(9, a=9)] * others]


def test_writes_are_cut_by_partition_count_and_size(table):
    text = "if(range < 24, repeat('é', 32000), 'x')"
    rows = f"select (range >= 230)::int as PartitionKey, range as RowKey, {text} as a, a as b from range(250)"
    assert table.write(rows, mode="append")["rows_written"] == 250
    assert len(table.entities()) == 250
    assert "already has the entity ('1', '249')" in table.write(
        "select 1 as PartitionKey, range as RowKey from range(249, 252)", False, mode="append"
    )
    assert len(table.entities()) == 250


# Azurite misreads a RowKey that starts with a comma.
@settings(max_examples=6)
@given(st.sets(st.text("a'\" %+&=()é😀", min_size=1, max_size=4), min_size=1, max_size=6))
def test_any_key_that_the_service_allows_names_its_own_entity(table, keys):
    listed = ", ".join("'" + key.replace("'", "''") + "'" for key in keys)
    rows = f"select 'p' as PartitionKey, unnest([{listed}]) as RowKey"
    table.write(f"{rows}, 1 as n", mode="replace")
    assert table.write(f"{rows}, null::int as n")["rows_written"] == len(keys)
    assert {each["RowKey"]: each for each in table.entities()} == {key: entity(key) for key in keys}


@pytest.mark.parametrize(
    ("fields", "options", "expected"),
    [
        ("'p' as PartitionKey", {"mode": "append"}, "needs a RowKey"),
        ("'p' as PartitionKey, unnest(['a', 'b/c']) as RowKey", {}, "its RowKey has /"),
        ("'p' as PartitionKey, unnest(['a', null]) as RowKey", {}, "its RowKey is NULL"),
        ("'p' as PartitionKey, unnest(['a', 'a']) as RowKey", {"mode": "append"}, "another row has the same keys"),
        ("'p' as PartitionKey, 'a' as RowKey, repeat('😀', 16385) as s", {}, "its 's' is over 64 KB"),
        ("'p' as PartitionKey, 'a' as RowKey, date '1500-01-01' as d", {}, "years 1601 to 9999"),
        ("'p' as PartitionKey, 'a' as RowKey, 1 as \"a b\"", {}, "'a b' cannot be the name"),
        ("'p' as PartitionKey, 'a' as RowKey, 1 as Timestamp", {}, "'Timestamp' cannot be the name"),
        (f"'p' as PartitionKey, 'a' as RowKey, {', '.join(f'1 as c{n}' for n in range(253))}", {}, "252 properties"),
        ("'p' as PartitionKey, 'a' as RowKey, 1 as id", {"unique_key": "id"}, "is PartitionKey and RowKey"),
        ("'p' as PartitionKey, 'a' as RowKey, 1 as v", {"unique_key": KEYS, "latest_by": "v"}, "'latest_by' into"),
        ("'p' as PartitionKey, error('the source broke') as RowKey", {"mode": "replace"}, "the source broke"),
        ("'p' as PartitionKey, 'a' as RowKey where false", {"mode": "replace"}, "the source is empty"),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else "",
)
def test_what_cannot_be_stored_is_refused_before_anything_is(table, fields, options, expected):
    table.put(entity(1))
    assert expected in table.write(f"select {fields}", False, **options)
    assert table.entities() == [entity(1)]


@pytest.mark.parametrize(
    ("cursor", "values"),
    [
        ("at", [NOON.replace(2020), NOON, NOON.replace(2025)]),
        ("at", ["2020-01-01T00:00:00Z", "2024-01-01T00:00:00Z", "2024-01-01T06:00:00+05:00"]),
        ("at", [9, 10, 11]),
        ("at", [long(9), long(10), long(11)]),
        ("RowKey", [0, 0, 0]),
    ],
)
def test_a_cursor_reads_what_is_new_and_what_has_none(table, cursor, values):
    options = {"cursor": cursor, "unique_key": "auto"}
    table.put(entity(1, at=values[0], early=1.0), entity(2, at=values[1]))
    table.read(options=options)
    table.put(entity(3, at=values[2]), entity(4, late=True))
    output = table.read(options=options)
    assert (output["rows_read"], output["rows_written"]) == (3, 2)
    assert table.shop.sql("select count(*), sum(early), bool_or(late) from t") == [(4, 1, True)]


def test_the_services_own_timestamp_is_a_cursor(table):
    options = {"cursor": "Timestamp", "unique_key": KEYS, "lookback": 0}
    for row in range(3):
        table.put(entity(row))
        assert table.read(options=options)["rows_read"] == min(row + 1, 2)
    assert table.shop.sql("select count(*) from t") == [(3,)]


def test_a_load_into_a_table_keeps_its_checkpoint_there(table):
    shop, options = table.shop, {"cursor": "at_", "unique_key": KEYS}
    shop.sql(
        "create table t as select 'p' as PartitionKey, n as RowKey, date '2024-01-01' + 9 * n as at_ "
        "from (values (0), (1), (2)) v(n)"
    )
    for change, read, written in (
        ("select 1", 3, 3),
        ("select 1", 1, 0),
        ("insert into t values ('p', 3, '2024-03-01')", 2, 1),
    ):
        shop.sql(change)
        output = shop.copy({"table": "t"}, table.dataset, **options).output
        assert (output["rows_read"], output["rows_written"]) == (read, written)
    with shop.api as project:
        assert {each.destination: each.value for each in project.checkpoints()}[f"tables:{table.name}"] == "2024-03-01"
        project.set_checkpoint(f"tables:{table.name}", None)
    assert shop.copy({"table": "t"}, table.dataset, **options).output["rows_read"] == 4


def test_the_commands_and_activities_reach_a_table(table):
    shop = table.shop
    shop.write("in.csv", "PartitionKey,RowKey,n\np,001,1\np,002,2\n")
    look = [{"name": "meta", "get_metadata": {"of": table.dataset}}]
    assert not shop.run(look).steps[0].output["exists"]
    shop.cli("copy", "in.csv", f"tables:{table.name}")
    with shop.api as project:
        assert project.copy("in.csv", f"tables:{table.name}", mode="merge").succeeded
        assert project.copy(f"tables:{table.name}*", "lake/").succeeded
        assert all(probe.ok for probe in project.debug())
    look += [
        {"name": name, "lookup": {"from": table.dataset | {"filter": {"RowKey": name}}}} for name in ("002", "003")
    ]
    run = shop.run(look)
    assert (run.step("002").output["first"]["n"], run.step("003").output["count"]) == (2, 0)
    assert [column["name"] for column in run.step("meta").output["columns"]] == [*KEYS, "Timestamp", "n"]
    assert shop.sql(f"select RowKey from '{shop.folder}/lake/{table.name}/*.parquet' order by 1") == [
        ("001",),
        ("002",),
    ]


def test_a_key_or_a_sas_signs_in_and_a_wrong_one_is_not_shown(table, azurite_table):
    table.put(entity(1))
    expiry, named = dt.datetime.now(dt.UTC) + dt.timedelta(1), AzureNamedKeyCredential(azurite_table.account, KEY)
    sas = generate_account_sas(named, "sco", "rl", expiry)
    for sign_in in ({"account_key": KEY}, {"sas_token": sas}, {"endpoint": f"{azurite_table.url}?{sas}"}):
        table.shop.profile(tables={"type": "azure_table", "endpoint": azurite_table.url} | sign_in)
        assert table.read()["rows_read"] == 1
    for key, secret in (
        ("account_key", "d3Jvbmcta2V5"),
        ("account_key", "not-base64"),
        ("sas_token", "sv=1&sig=d3Jvbmc"),
    ):
        table.shop.profile(tables={"type": "azure_table", "endpoint": azurite_table.url, key: secret})
        error = table.read(False)
        assert f"tables:{table.name}: " in error
        assert secret[-7:] not in error


def test_a_missing_table_or_a_bad_filter_is_named(table):
    assert f"tables:{table.name}: HTTP status 404" in table.read(False)
    assert (
        "cannot be the name of an Azure table"
        in table.shop.copy(table.dataset | {"table": "a_b"}, {"table": "t"}, False, mode="replace").error
    )
    table.put(entity(1))
    assert "HTTP status 400" in table.read(False, filter="RowKey = 1")


def test_throttling_an_empty_page_and_a_dropped_connection_lose_nothing(shop, web):
    """Azurite does none of these, so a server here answers as the service may."""
    more = {"x-ms-continuation-NextPartitionKey": "p", "x-ms-continuation-NextRowKey": "r"}
    cut = (200, '{"value": [', {"Content-Length": 99})
    replies = [
        (503, ""),
        (200, {"value": [entity(1)]}, more),
        (200, {"value": []}, more),
        cut,
        (200, {"value": [entity(2)]}),
    ]
    web.answer = lambda _: replies.pop(0) if replies else web.closing.wait() and cut
    profile = {"type": "azure_table", "endpoint": f"{web.url}/account", "account_key": KEY, "retries": 1}
    shop.profile(tables=profile)
    source = {"connection": "tables", "table": "any"}
    assert shop.copy(source, {"table": "t"}, mode="replace").output["rows_read"] == 2
    assert "timed out" in shop.run([{"name": "s", "timeout": 0.3, "lookup": {"from": source}}], ok=False).error
    shop.profile(tables=profile | {"timeout": 0.2})
    assert "timed out" in shop.copy(source, {"table": "t"}, False, mode="replace").error
    assert shop.sql("select count(*) from t") == [(2,)]
