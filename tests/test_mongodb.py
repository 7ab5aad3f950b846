"""MongoDB: documents of any shape, filters and cursors, and loads that change all or nothing."""

import datetime as dt
import json
import uuid
from decimal import Decimal

import pytest
from bson import Binary, DatetimeMS, Decimal128, Int64, ObjectId, Regex, Timestamp
from database_servers import PASSWORD, failing
from factories import activity, copy, reference
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlpipe.connections.mongodb.journal import Journal
from sqlpipe.spec.errors import SqlpipeError

C, HERE = {"connection": "mongo", "table": "c"}, {"table": "t"}
NOON, ID = dt.datetime(2024, 1, 2, 12), ObjectId("65a000000000000000000001")


@pytest.fixture
def db(shop, mongodb):
    shop.profile(mongo=mongodb.profile)
    return mongodb.db


def put(shop, sql, ok=True, to=C, **options):
    return shop.copy({"query": sql}, to, ok=ok, **options)


def found(db, *fields, name="c"):
    return [tuple(each.get(field) for field in fields) for each in db[name].find().sort(fields[0])]


def collections(db):
    return sorted(set(db.list_collection_names()) - {"_sqlpipe"})


FIELDS = [
    ([1, None], "INTEGER", ["1", None]),
    ([1, Int64(2**62)], "BIGINT", ["1", str(2**62)]),
    ([1, 0.1], "DOUBLE", ["1.0", "0.1"]),
    ([Int64(2**53 + 1), 0.5], "VARCHAR", [str(2**53 + 1), "0.5"]),
    ([Decimal128("1.10"), 2], "DECIMAL(18,2)", ["1.10", "2.00"]),
    ([Decimal128("1E+100"), Decimal128("0." + "1" * 34)], "VARCHAR", ["1E+100", "0." + "1" * 34]),
    (
        [NOON, DatetimeMS(253402300800000)],
        "TIMESTAMP WITH TIME ZONE",
        ["2024-01-02 12:00:00+00", "10000-01-01 00:00:00+00"],
    ),
    (["007", "2024-01-01"], "VARCHAR", ["007", "2024-01-01"]),
    ([True, 1], "VARCHAR", ["true", "1"]),
    ([NOON, "soon"], "VARCHAR", ["2024-01-02T12:00:00.000Z", "soon"]),
    ([ID, "x"], "VARCHAR", [str(ID), "x"]),
    ([b"\0\xff", b""], "BLOB", [r"\x00\xFF", ""]),
    ([uuid.UUID(int=1), None], "UUID", [str(uuid.UUID(int=1)), None]),
    ([{"a": [ID, 1.0]}, {}], "JSON", [f'{{"a":[{{"$oid":"{ID}"}},1.0]}}', "{}"]),
    ([[float("inf")], "x"], "JSON", ['[{"$numberDouble":"Infinity"}]', '"x"']),
    (
        [Timestamp(1, 2), Binary(b"a", 128)],
        "JSON",
        ['{"$timestamp":{"t":1,"i":2}}', '{"$binary":{"base64":"YQ==","subType":"80"}}'],
    ),
    ([None, None], "VARCHAR", [None, None]),
]


def test_each_field_has_the_type_that_keeps_its_values(shop, db):
    db.c.insert_many({"_id": row} | {f"f{n}": values[row] for n, (values, *_) in enumerate(FIELDS)} for row in (0, 1))
    shop.copy(C, HERE, mode="replace")
    read = [
        shop.sql(f"select typeof(any_value(f{n})), list(f{n}::varchar order by _id) from t")[0]
        for n in range(len(FIELDS))
    ]
    assert read == [(kind, texts) for _, kind, texts in FIELDS]


def test_a_field_that_comes_late_or_differs_in_case_is_kept(shop, db):
    db.c.insert_many(
        [*({"_id": n, "name": n} for n in range(20_000)), {"_id": -1, "Name": "x", "a.b": 1, "name": "y"}, {}]
    )
    shop.copy(C, HERE, mode="replace")
    assert shop.sql("select count(*), count(name) from t") == [(20_002, 20_001)]
    assert shop.sql("select * exclude (_id) from t where _id = '-1'") == [("y", "x", 1)]


def test_documents_of_any_shape_come_back_the_same(shop, db):
    scalars = st.sampled_from(
        [1, Int64(2**60), 0.1, "", "é\0", True, None, NOON, ID, Decimal128("1.5"), b"x", Regex("a")]
    )
    keys = st.sampled_from(["a", "b", "A", "c d"])
    nested = st.recursive(
        scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=6
    )

    @settings(max_examples=5)
    @given(st.lists(st.dictionaries(st.sampled_from("xyz"), st.lists(nested, max_size=3)), min_size=10, max_size=20))
    def check(documents):
        db.c.drop()
        db.c.insert_many(documents)
        shop.copy(C, C | {"table": "copy"}, mode="replace")
        assert [{k: v for k, v in each.items() if v is not None} for each in db.copy.find()] == list(db.c.find())
        assert shop.copy(C | {"table": "copy"}, C, mode="merge").output["rows_written"] == 0

    check()


@pytest.mark.parametrize(
    ("given", "ids"),
    [
        ({"at": {"$gte": {"$date": dt.date(2024, 1, 2)}}, "n": {"$lt": 2.5}}, [2]),
        ({"ref": {"$oid": str(ID)}}, [1]),
        ('{"at": {"$gt": {"$date": "2024-01-02T12:00:00Z"}}}', [3]),
        (f"{{ref: ObjectId('{ID}'), at: {{$lt: ISODate(\"2024-01-02\")}} }}", [1]),
        ('{"name": {{ params.name }} }', [2]),
        ('{"name": "{{ params.name }}", "n": {"$in": {{ [2, 3] }} } }', [2]),
        ({"name": "{{ params.name }}"}, [2]),
        ('{"name": {"$regex": "^X", "$options": "i", "$ne": "x"}}', [2]),
    ],
)
def test_a_filter_is_sent_and_its_values_stay_values(shop, db, given, ids):
    name = 'x", "n": {"$ne": 0}, "\\'
    rows = [{"_id": n, "n": n, "at": NOON.replace(day=n), "name": "x"} for n in (1, 2, 3)]
    db.c.insert_many([rows[0] | {"ref": ID}, rows[1] | {"name": name}, rows[2]])
    look = {"name": "look", "lookup": {"from": C | {"filter": given, "select": "_id"}}}
    shop.write("pipelines/p.yml", {"parameters": {"name": {"type": "text"}}, "activities": [look]})
    assert [row["_id"] for row in shop.run("p", {"name": name}).steps[0].output["rows"]] == ids


@pytest.mark.parametrize(
    ("source", "words"),
    [({"table": "cc"}, "Did you mean 'c'"), ({"filter": "{a: }"}, "cannot be read"), ({"filter": {"$x": 1}}, "$x")],
)
def test_a_mistake_is_not_taken_for_no_documents(shop, db, source, words):
    db.c.insert_one({})
    assert words in shop.copy(C | source, HERE, mode="append", ok=False).error


@pytest.mark.parametrize("spell", [lambda time: time, dt.datetime.isoformat], ids=["dates", "text"])
def test_a_cursor_fetches_only_what_may_be_new(shop, db, spell):
    def load():
        return shop.copy(C, HERE, unique_key="auto", cursor="at").output

    db.c.insert_many({"_id": n, "at": spell(NOON + dt.timedelta(days=3 * n)), "n": n} for n in range(5))
    load()
    latest = NOON + dt.timedelta(days=12)
    db.c.insert_many([{"_id": 5, "at": spell(latest - dt.timedelta(minutes=5)), "n": 0.5, "new": [1]}, {"_id": 6}])
    assert load() == {"rows_read": 3, "rows_written": 2, "rows_deleted": 0}
    db.c.delete_many({"_id": {"$gt": 4}})
    assert load()["rows_written"] == 0, "a field that no new document has stays a column"
    assert shop.sql("select _id, n, new from t where _id > 3 order by 1") == [
        (4, 4, None),
        (5, 0.5, "[1]"),
        (6, None, None),
    ]


def test_an_object_id_serves_as_a_cursor_and_deletions_are_seen(shop, db):
    for count, read in ((3, 3), (1, 4), (1, 2)):
        db.c.insert_many({} for _ in range(count))
        step = shop.copy(C, HERE, unique_key="_id", cursor="_id", lookback=0)
        assert step.output["rows_read"] <= read
    db.c.delete_one({})
    assert shop.copy(C, HERE, unique_key="_id", cursor="_id", deletes="remove").output["rows_deleted"] == 1
    assert shop.sql("from t order by 1") == [(str(each["_id"]),) for each in db.c.find()]


def test_an_object_id_that_arrives_after_a_higher_one_is_not_missed(shop, db):
    for id_ in reversed([ObjectId(), ObjectId()]):
        db.c.insert_one({"_id": id_})
        shop.copy(C, HERE, unique_key="_id", cursor="_id")
    assert shop.sql("select count(*) from t") == [(2,)]


def test_every_type_is_written_as_its_like(shop, db):
    values = {
        f"'{ID}'": ID,
        "9007199254740993": Int64(9007199254740993),
        "18446744073709551615::ubigint": Decimal128("18446744073709551615"),
        "1.10": Decimal128("1.10"),
        "date '2024-01-02'": dt.datetime(2024, 1, 2),
        "timestamptz '2024-01-02 14:00:00+02'": NOON,
        "time '10:00'": "10:00:00",
        "'00000000-0000-0000-0000-000000000001'::uuid": uuid.UUID(int=1),
        "'x'::blob": b"x",
        "[{'a': [1.5, null], 'b': timestamp '2024-01-02 12:00'}, null]": [
            {"a": [Decimal128("1.5"), None], "b": NOON},
            None,
        ],
        "map {1: [true]}": {"1": [True]},
        """'{"n": 0.1, "long": 0.10000000000000000001}'::json""": {
            "n": 0.1,
            "long": Decimal128("0.10000000000000000001"),
        },
    }
    names = ["_id", *(f"f{n}" for n in range(1, len(values)))]
    sql = "select " + ", ".join(f"{value} as {name}" for value, name in zip(values, names, strict=True))
    put(shop, sql, mode="merge")
    assert db.c.find_one() == dict(zip(names, values.values(), strict=True))
    assert put(shop, sql, mode="merge").output["rows_written"] == 0


@pytest.mark.parametrize("value", ["timestamp '2024-01-01 00:00:00.0001'", "'infinity'::date", f"{'9' * 36}.5"])
def test_a_value_that_bson_would_change_is_named(shop, db, value):
    assert "column 'odd'" in put(shop, f"select {value} as odd", ok=False, mode="append").error
    assert collections(db) == []


def test_a_merge_is_exact_and_keeps_other_fields(shop, db):
    db.create_collection("c", collation={"locale": "en", "strength": 1})
    db.c.insert_many([{"k": "a", "n": 1, "own": ID}, {"n": 2}, {"k": "gone"}, {"k": "same", "n": Int64(4)}])
    rows = "from (values ('a', 10), ('A', 11), (null, 12), ('same', 4)) as v(k, n)"
    assert put(shop, rows, unique_key="k", deletes="remove").output == {
        "rows_read": 4,
        "rows_written": 3,
        "rows_deleted": 1,
    }
    assert found(db, "n", "k", "own") == [(4, "same", None), (10, "a", ID), (11, "A", None), (12, None, None)]
    put(shop, "select 'a' as k, 10 as n", to=C | {"insert_type": "replace"}, unique_key="k, n")
    assert db.c.find_one({"n": 10}, {"_id": False}) == {"k": "a", "n": 10}


def test_an_incremental_load_keeps_its_checkpoint_there(shop, db):
    shop.sql("create table t as select range as id, timestamp '2024-01-01' + to_days(range::int) as at_ from range(5)")
    reads = [shop.copy(HERE, C, unique_key="id", cursor="at_").output["rows_read"] for _ in range(2)]
    assert "2024-01-05" in shop.cli("checkpoints", "--connection", "mongo").out
    db.c.delete_many({})
    assert (*reads, shop.copy(HERE, C, unique_key="id", cursor="at_").output["rows_read"]) == (5, 1, 5)


WAYS = [{"mode": "replace"}, {"mode": "append"}, {"unique_key": "id", "deletes": "remove"}]


def seed(db):
    db.create_collection("c", validator={"n": {"$gte": 0}})
    db.c.create_index("code", unique=True, sparse=True)
    db.c.insert_many({"id": n, "n": 0} for n in range(-2, 3))
    return list(db.c.find().sort("id"))


@pytest.mark.parametrize("options", WAYS)
def test_a_row_that_breaks_a_rule_undoes_the_load(shop, db, options):
    before = seed(db)
    assert (
        "validation" in put(shop, "select range as id, 6000 - range as n from range(7000)", ok=False, **options).error
    )
    assert (
        "duplicate key" in put(shop, "select range as id, 1 as n, 1 as code from range(2)", ok=False, **options).error
    )
    assert (list(db.c.find().sort("id")), collections(db)) == (before, ["c"])
    put(shop, "select 1 as id, 1 as n", **options)
    assert ("code_1" in db.c.index_information(), "validator" in db.c.options()) == (True, True)


def test_a_failed_merge_restores_a_document_that_is_older_than_its_rules(shop, db):
    db.c.insert_one(old := {"_id": 1, "n": -1})
    db.command("collMod", "c", validator={"n": {"$gte": 0}})
    assert "validation" in put(shop, "from (values (1, 1), (2, -2)) as v(_id, n)", ok=False, unique_key="_id").error
    assert (list(db.c.find()), collections(db)) == ([old], ["c"])


def test_an_append_of_a_taken_id_leaves_its_document(shop, db):
    db.c.insert_one({"_id": 1})
    assert "already has the _id 1" in put(shop, "select range as _id from range(3)", ok=False, mode="append").error
    assert list(db.c.find()) == [{"_id": 1}]


@pytest.mark.parametrize("is_there", [True, False])
@pytest.mark.parametrize("options", WAYS)
def test_a_load_that_dies_before_its_state_is_saved_is_settled_by_the_next(shop, db, monkeypatch, options, is_there):
    if is_there:
        seed(db)

    def die(journal, *_):
        monkeypatch.setattr(Journal, "settle", die)
        raise SqlpipeError("killed")

    monkeypatch.setattr(Journal, "commit", die)
    put(shop, "select range as id, 1 as n from range(2, 4)", ok=False, **options)
    monkeypatch.undo()
    with shop.api as project:
        assert project.retry().succeeded
    kept = [(n, 0) for n in range(-2, 3)] * (is_there and options.get("mode") == "append")
    assert (sorted(found(db, "id", "n")), collections(db)) == ([*kept, (2, 1), (3, 1)], ["c"])


def test_a_writer_on_another_machine_is_waited_for_until_its_lease_ends(shop, db):
    db["_sqlpipe"].insert_one({"_id": "c", "machine": "far 0 /tmp", "until": dt.datetime(2999, 1, 1)})
    step = {"name": "c", "timeout": 3, "copy": {"from": {"query": "select 1 as n"}, "to": C, "mode": "append"}}
    assert ("timed out" in shop.run([step], ok=False).error, collections(db)) == (True, [])
    db["_sqlpipe"].update_one({}, {"$set": {"until": NOON}})
    put(shop, "select 1 as n", mode="append")


@pytest.mark.parametrize("how", ["drop", "hang"])
@pytest.mark.parametrize("options", [None, *WAYS])
def test_a_connection_that_fails_mid_stream_changes_nothing(shop, db, mongodb, how, options):
    shop.sql("create table t as select range as id, 1 as n, md5(range::text) as note from range(20000)")
    db.c.insert_many({"id": n, "note": "x" * 50} for n in range(20_000 if options is None else 3))
    before = list(db.c.find().sort("id"))
    with failing(mongodb.port, how, after=1_500_000 if options is None else 1_000_000) as port:
        url = mongodb.url.replace(f":{mongodb.port}/", f":{port}/")
        patience = {"connect_timeout": 2, "retries": 0} if how == "hang" else {"retries": 1}
        shop.profile(mongo=mongodb.profile | {"url": url} | patience)
        if options is None:
            shop.copy(C, {"table": "read"}, mode="replace", ok=how == "drop")
            assert shop.sql("select count(*) from duckdb_tables() where estimated_size = 20000") == [
                (1 + (how == "drop"),)
            ]
            return
        assert "lost the connection" in shop.copy(HERE, C, ok=False, **options).error
    if how == "hang":
        shop.profile(mongo=mongodb.profile)
        put(shop, "select 1 as id where false", mode="append")
    assert (list(db.c.find().sort("id")), collections(db)) == (before, ["c"])


def test_the_command_takes_a_url_and_does_not_show_its_password(shop, db, mongodb):
    db.a.insert_one({"_id": 1, "price": Decimal128("1.5")})
    db["b.c"].insert_one({"_id": 2})
    shop.cli("copy", f"{mongodb.url}#*", "lake/")
    assert shop.sql(f"from '{shop.folder}/lake/a/*.parquet'") == [(1, Decimal("1.5"))]
    shop.cli("copy", "lake/b.c/", f"{mongodb.url}#new")
    assert list(db.new.find()) == [{"_id": 2}]
    reply = shop.cli("copy", f"{mongodb.url.replace(PASSWORD, 'not-the-password')}#a", "a.csv", "--json", code=1)
    said = json.dumps(reply.json, default=str) + reply.err
    assert ("Authentication failed" in said, "not-the-password" in said, "trying again" in said) == (True, False, False)


@pytest.mark.parametrize("is_live", [True, False])
def test_an_export_copies_from_and_to_it(export, mongodb, is_live):
    db, properties = mongodb.db, {"connectionString": mongodb.url, "database": mongodb.name}
    db.c.insert_many(
        {"_id": ObjectId(f"{n:024}"), "at": NOON.replace(day=n), "to": {"city": f"c{n}"}} for n in (1, 2, 3, 4)
    )
    db.d.insert_one({"_id": ObjectId(f"{3:024}"), "stale": True})
    export.add("linkedService", "mongo", type="MongoDbV2", typeProperties=properties)
    export.bind({"linked_services": "live"}) if is_live else export.bind(mongo=mongodb.profile)
    for name in "cd":
        export.dataset(name, "MongoDbV2Collection", "mongo", collection=name)
    export.files("out", "out/c.csv")
    source = {
        "type": "MongoDbV2Source",
        "filter": '{at: {$gte: ISODate("2024-01-02T00:00:00.000Z")}}',
        "batchSize": 100,
    }
    source["cursorMethods"] = {"project": "{at: 0}", "sort": "{at: -1}", "skip": 1, "limit": 1}
    paths = {"id": "$['_id']['$oid']", "city": "$['to']['city']"}
    mappings = [{"source": {"path": path}, "sink": {"name": name}} for name, path in paths.items()]
    run = export.go(
        copy("c", "out", source, name="flat", translator={"type": "TabularTranslator", "mappings": mappings}),
        copy("c", "d", source, {"type": "MongoDbV2Sink", "writeBehavior": "upsert"}),
        activity("look", "Lookup", source=source, dataset=reference("c")),
    )
    assert export.lake("out")["c.csv"].decode().replace('"', "").split() == ["id,city", f"{3:024},c3"]
    assert list(db.d.find()) == [{"_id": ObjectId(f"{3:024}"), "to": {"city": "c3"}}]
    assert run.step("look").output["firstRow"]["_id"] == f"{3:024}"
