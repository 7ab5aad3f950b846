"""ADF's REST and Azure Table datasets: on the services, and on what stands in for them."""

import gzip
import json

import pytest
from factories import activity, copy, expression, reference
from test_azure_table import NOON, Table, entity, long
from test_rest import KEY, Api, asked

from sqlpipe.adf.services import odata
from sqlpipe.spec.tables import Column

LIVE = {"linked_services": "live"}
UNROLLED = {"mappings": [{"source": {"path": "['id']"}, "sink": {"name": "id"}}], "collectionReference": "$['data']"}


def pull(factory, url="tickets", ok=True, **source):
    factory.dataset("api", "RestResource", "api", relativeUrl=url)
    factory.table("t", "T")
    step = copy("api", "t", {"type": "RestSource", **source}, {"tableOption": "autoCreate"}, translator=UNROLLED)
    run = factory.go(step, ok=ok)
    return [int(each) for (each,) in factory.sql("select id from dbo.T")] if ok else run.error


@pytest.fixture
def api(export, web):
    api = Api(export, web)
    export.bind(api={"type": "rest", "url": web.url})
    return api


@pytest.mark.parametrize(
    ("url", "rules", "count", "requests"),
    [
        ("t", None, 5, 3),
        ("t", {"supportRFC5988": "true"}, 5, 3),
        ("t", {"supportRFC5988": "false"}, 2, 1),
        ("t", {"AbsoluteUrl": "$.links.next"}, 5, 3),
        ("t", {"AbsoluteUrl": "$.['@odata.nextLink']", "MaxRequestNumber": "2"}, 4, 2),
        ("t", {"QueryParameters.offset": "$.after"}, 5, 3),
        ("t", {"QueryParameters['offset']": "Headers['X-After']"}, 5, 3),
        ("t", {"Headers.X-After": "Headers.x-after"}, 5, 3),
        ("t?offset={o}", {"QueryParameters.{o}": "RANGE:0:2:2"}, 4, 2),
        ("t?offset={o}", {"AbsoluteUrl.{o}": "RANGE:0:30:2"}, 5, 16),
        ("t?offset={o}", {"AbsoluteUrl.{o}": "RANGE:0::2", "EndCondition:$.data": "Empty"}, 5, 4),
        ("t", {"QueryParameters.page": "RANGE:1::1", "EndCondition:$.more": "Const:false"}, 5, 3),
        ("t", {"QueryParameters.page": "RANGE:1::1", "EndCondition:headers.X-After": "NonExist"}, 5, 3),
        ("t", {"QueryParameters.page": "RANGE:1::1", "EndCondition:$.total": "Exist"}, 2, 1),
        ("t", expression("""@json('{"AbsoluteUrl": "$.links.next"}')"""), 5, 3),
    ],
    ids=str,
)
def test_pagination_rules(export, api, url, rules, count, requests):
    assert pull(export, url, paginationRules=rules) == list(range(1, count + 1))
    assert len(api.web.requests) == requests


def test_a_204_ends_paging_and_a_server_that_never_ends_is_refused(export, api):
    rules, headers = {"Headers.{n}": "RANGE:0::2"}, {"X-After": "{n}", "X-Run": expression("@pipeline().RunId")}
    assert "pages for ever" in pull(export, ok=False, paginationRules=rules, additionalHeaders=headers)
    assert "'Offset': '2' is not one of ADF's" in pull(export, ok=False, paginationRules={"Offset": 2})
    api.web.answer = lambda request: (204, "") if request.headers["X-After"] == "4" else api.answer(request)
    assert pull(export, paginationRules=rules, additionalHeaders=headers) == [1, 2, 3, 4]


def test_a_live_service_signs_in_and_posts(export, api):
    secret = {"type": "SecureString", "value": KEY}
    sign_in = {"authenticationType": "Basic", "userName": "etl", "password": secret, "authHeaders": {"X-K": secret}}
    export.add("linkedService", "api", type="RestService", typeProperties={"url": f"{api.web.url}/v1/", **sign_in})
    export.bind()
    assert "sandbox/api/tickets" in pull(export, ok=False)
    assert api.web.requests == []
    export.bind(LIVE)
    assert pull(export, requestMethod="POST", requestBody='{"q": 1}', requestInterval="00.00:00:00.010") == [
        1,
        2,
        3,
        4,
        5,
    ]
    sent = api.web.requests[-1]
    assert (sent.method, sent.json, asked(sent), sent.headers["X-K"]) == ("POST", {"q": 1}, {"offset": "4"}, KEY)
    assert (sent.headers["Authorization"][:6], sent.headers["Content-Type"]) == ("Basic ", "application/json")


@pytest.mark.parametrize(
    ("url", "rules", "names", "expected"),
    [
        ("/v/t?a=1", {"AbsoluteUrl": "$.next"}, ["v/t.json", "v/t?page=2"], [0, 1]),
        ("v/t", {"AbsoluteUrl": "$.next"}, ["v/t"], [0]),
        ("v/t", {"QueryParameters.page": "$.next"}, ["v/t"], [0]),
        ("v/{n}.json", {"AbsoluteUrl.{n}": "RANGE:1::1"}, ["v/1.json", "v/2.json", "v/4.json"], [0, 1]),
        ("", None, ["a.json", "b.json"], [0, 1]),
    ],
)
def test_a_folder_stands_in_for_an_api(factory, url, rules, names, expected):
    for number, name in enumerate(names):
        factory.write(f"saved/{name}", json.dumps({"data": [{"id": number}], "next": "https://api/base/v/t?page=2"}))
    factory.bind(api={"type": "files", "path": str(factory.folder / "saved")})
    assert pull(factory, url, paginationRules=rules) == expected


def test_an_answer_is_copied_as_it_is_and_looked_up(export, api):
    export.dataset("api", "RestResource", "api")
    export.files("out", "raw/pages/", "Json")
    look = activity("look", "Lookup", source={"type": "RestSource"}, dataset=reference("api"))
    assert export.go(copy("api", "out", {"type": "RestSource"}), look).step("look").output["firstRow"]["total"] == 5
    (content,) = export.lake("raw/pages").values()
    assert [row for line in content.splitlines() for row in json.loads(line)["data"]] == api.rows


def test_a_sink_sends_batches_once(factory, web):
    factory.write("lake/in/rows.csv", "id\n1\n2\n3\n")
    factory.files("rows", "in/rows.csv")
    factory.dataset("api", "RestResource", "api", relativeUrl="records/?upsert=true")
    sink = {"type": "RestSink", "requestMethod": "PATCH", "writeBatchSize": 2, "requestInterval": 10}
    step, rows = copy("rows", "api", None, sink | {"httpCompressionType": "gzip"}), [{"id": id_} for id_ in "123"]
    factory.bind(api={"type": "files", "path": str(factory.folder / "lake/api")})
    factory.go(step)
    assert list(map(json.loads, factory.lake("api/records").values())) == [rows]
    factory.bind(api={"type": "rest", "url": web.url})
    web.replies = {"/records/?upsert=true": [(429, ""), (200, {}), (200, {}), (500, "half done")]}
    assert factory.go(step).step("copy").output["rowsCopied"] == 3
    assert [json.loads(gzip.decompress(each.body)) for each in web.requests] == [rows[:2], rows[:2], rows[2:]]
    assert "half done" in factory.go(step, ok=False).error
    assert [each.method for each in web.requests] == ["PATCH"] * 4


@pytest.fixture(params=["live", "sandbox", "postgres"])
def tables(request, export):
    """Has the dataset `entities`, and gives a function that looks them up."""
    name = "marks"
    if request.param == "live":
        table = Table(export, request.getfixturevalue("azurite_table"))
        name, text = table.name, table.profile["connection_string"]
        export.add("linkedService", "ts", type="AzureTableStorage", typeProperties={"connectionString": text})
    bound = {"ts": request.getfixturevalue("postgres").profile} if request.param == "postgres" else {}
    export.bind(LIVE if request.param == "live" else None, **bound)
    export.dataset("entities", "AzureTable", "ts", tableName=name)

    def look(query=None, ok=True, **more):
        source = {"type": "AzureTableSource", "azureTableSourceQuery": query, **more}
        run = export.go(
            activity("look", "Lookup", source=source, dataset=reference("entities"), firstRowOnly=False), ok=ok
        )
        rows = run.step("look").output["value"] if ok else []
        return [{key: value for key, value in row.items() if value is not None and key != "Timestamp"} for row in rows]

    return look


def put(export, rows, **sink):
    export.write("lake/in/rows.jsonl", "\n".join(map(json.dumps, rows)))
    export.files("rows", "in/rows.jsonl", "Json")
    keys = {"azureTableDefaultPartitionKeyValue": "p", "azureTableRowKeyName": "RowKey"}
    run = export.go(copy("rows", "entities", None, {"type": "AzureTableSink"} | keys | sink))
    assert run.step("copy").output["rowsCopied"] == len(rows)


def test_entities_are_merged_replaced_and_filtered(export, tables):
    tables(ok=False)
    assert tables(azureTableSourceIgnoreTableNotFound=True) == []
    put(export, [{"RowKey": 2, "a": "it's", "b": "b"}, {"RowKey": 1, "a": "x", "b": "b"}])
    put(export, [{"RowKey": 1, "a": None, "c": "new"}])
    assert tables() == [entity(1, a="x", b="b", c="new"), entity(2, a="it's", b="b")]
    put(export, [{"RowKey": 1, "c": "only"}], azureTableInsertType="Replace")
    assert tables("PartitionKey eq 'p' and not (a eq 'it''s')\n") == [entity(1, c="only")]
    assert tables(expression("RowKey gt '@{add(1, 1)}'")) == []
    put(export, [{"part": "q"}] * 2, azureTablePartitionKeyName="part", azureTableRowKeyName=None)
    assert len({row["RowKey"] for row in tables("PartitionKey eq 'q' and part eq 'q'")}) == 2

    export.files("out", "out/rows/")
    mappings = [{"source": {"name": name}, "sink": {"name": name}} for name in ("RowKey", "a", "c")]
    metadata = activity("meta", "GetMetadata", dataset=reference("entities"), fieldList=["exists", "columnCount"])
    run = export.go(
        copy("entities", "out", {"azureTableSourceQuery": "RowKey eq '2'"}, translator={"mappings": mappings}), metadata
    )
    assert list(export.lake("out/rows").values()) == [b'RowKey,a,c\r\n"2","it\'s",\r\n']
    assert run.step("meta").output["exists"]


FILTERS = [
    "n gt 1 and n le 3",
    "2 lt n or not (s ge 'b')",
    "at ge datetime'2024-01-02T12:00:00.000001Z'",
    "not (at lt datetime'2024-01-02T12:00:00Z') and (flag eq true or absent eq 1)",
    "big eq 5000000000L or d lt 1.5",
    "s eq 'a and b'",
]


def test_a_stand_in_filters_as_azurite_does(shop, azurite_table):
    table = Table(shop, azurite_table)
    table.put(
        entity(1, n=1, s="a and b", at=NOON, flag=True, big=long(5_000_000_000)),
        entity(2, n=2, s="c", at=NOON.replace(2020), flag=False, d=1.25),
        entity(3, n=3, flag=True),
    )
    table.read()
    columns = tuple(Column(*row) for row in shop.sql("select column_name, column_type from (describe t)"))
    for text in FILTERS:
        there = [(each["RowKey"],) for each in table.client.query_entities(text)]
        assert shop.sql(f"select RowKey from t where {odata.condition(text, columns)} order by 1") == there, text
        assert 0 < len(there) < 3 or "not" in text
