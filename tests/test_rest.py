"""REST connections, against an API on loopback."""

import base64
import datetime as dt
import time
from decimal import Decimal
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_stopping import until

import sqlpipe
from sqlpipe.connections.http.messages import Answer, Request
from sqlpipe.connections.rest import paging
from sqlpipe.spec.services import Paging
from sqlpipe.sql.json import dumps

KEY = "k3y-of-the-api"
LINKED = {"records": "data", "paging": {"next_url": "links.next"}}
SINCE = LINKED | {"cursor_param": "since"}


def asked(request):
    return dict(parse_qsl(urlsplit(request.path).query))


def ticket(number, **more):
    return {"id": number, "at": f"2024-01-{number:02}T12:00:00Z", **more}


class Api:
    """Gives `rows` two at a time, in every way of paging at once."""

    def __init__(self, shop, web):
        self.shop, self.web, self.rows, self.fails_at = shop, web, [ticket(n) for n in range(1, 6)], None
        self.is_new = lambda row, since: row["at"] >= since
        web.answer = self.answer
        self.connect()

    def connect(self, **settings):
        self.shop.profile(api={"type": "rest", "url": f"{self.web.url}/v1", "retries": 2, **settings})

    def answer(self, request):
        query = asked(request) | (request.json if request.body else {})
        rows = [row for row in self.rows if "since" not in query or self.is_new(row, query["since"])]
        start = int(query.get("offset") or request.headers.get("X-After") or 2 * (int(query.get("page", 1)) - 1))
        if start == self.fails_at:
            return 400, {"message": "no more today"}
        after = start + 2 if start + 2 < len(rows) else None
        link = after and f"?offset={after}" + (f"&since={query['since']}" if "since" in query else "")
        body = {"data": rows[start : start + 2], "links": {"next": link}, "@odata.nextLink": link, "after": after}
        headers = {"Link": f'<?a>; rel="prev", <{link}>; title="a, <b>"; rel="next"', "X-After": after} if link else {}
        return 200, body | {"total": len(rows), "more": bool(link)}, headers

    def copy(self, source=LINKED, ok=True, to=None, **options):
        options = options or {"mode": "replace"}
        step = self.shop.copy({"connection": "api", "path": "/tickets", **source}, to or {"table": "t"}, ok, **options)
        return step.output if ok else step.error

    def ids(self):
        return [number for (number,) in self.shop.sql("select id from t order by id")]

    def sent(self):
        """The cursor of the first request since this was last asked."""
        first, self.web.requests[:] = asked(self.web.requests[0]), []
        return first.get("since")


@pytest.fixture
def api(shop, web):
    return Api(shop, web)


@pytest.mark.parametrize(
    ("source", "requests"),
    [
        ({}, 3),
        ({"paging": {"next_url": "links.next"}}, 3),
        ({"paging": {"next_url": "@odata.nextLink"}}, 3),
        ({"paging": {"next_token": "$.after", "token_param": "offset"}}, 3),
        ({"paging": {"next_token": "headers.x-after", "token_header": "X-After"}}, 3),
        ({"paging": {"offset": "offset", "size": 100}}, 4),
        ({"paging": {"offset_param": "offset", "total": "total"}}, 3),
        ({"paging": "page"}, 4),
        ({"paging": {"page": "page", "has_more": "more"}}, 3),
        ({"paging": {"next_token": "after", "param": "offset", "in_body": True}, "body": {"q": 1}}, 3),
    ],
)
def test_each_way_of_paging_reads_every_record(api, source, requests):
    api.copy({"records": "data"} | source)
    assert (api.ids(), len(api.web.requests)) == ([1, 2, 3, 4, 5], requests)
    assert {urlsplit(request.path).path for request in api.web.requests} == {"/v1/tickets"}


@settings(max_examples=60)
@given(st.integers(0, 300), st.lists(st.integers(1, 5), min_size=1, max_size=4), st.booleans())
def test_guessed_offsets_neither_skip_nor_repeat_when_pages_vary(total, sizes, states_total):
    def send(requests):
        starts = (int(request.url.partition("=")[2]) for request in requests)
        found = (list(range(total))[start:][: sizes[start // 40 % len(sizes)]] for start in starts)
        return [Answer(200, {}, dumps({"data": rows, "total": total}).encode()) for rows in found]

    rules = Paging.parse({"offset": "at", "total": "total" if states_total else None})
    pages = paging.read(paging.Paged(Request("GET", "http://api/"), rules, "data"), send, None, 4)
    assert [int(bytes(record)) for page in pages for record in page.records] == list(range(total))


def test_many_pages_are_fetched_side_by_side_and_a_missing_one_ends_them(api):
    busy, most = [], [0]

    def answer(request):
        busy.append(page := int(asked(request)["page"]))
        time.sleep(0.01 if most[0] > 1 else 0.2)
        most[0] = max(most[0], len(busy))
        busy.remove(page)
        return (200, [{"id": page}]) if page <= 40 else (404, "")

    api.web.answer = answer
    api.copy({"paging": "page"})
    assert api.ids() == list(range(1, 41))
    assert 1 < most[0] <= 4


def test_late_fields_and_exact_numbers_are_kept(api):
    first = '{"data": [\n{"id": 1,\r\n "n": 0.1234567890123456789, "o": {"a": 1}}], "links": {"next": "/v1/2"}}'
    last = {"data": [{"id": 9007199254740993, "late": "é\n", "o": {"b": [True]}}]}
    api.web.answer, api.web.replies = None, {"/v1/tickets": [(200, "\ufeff" + first)], "/v1/2": [(200, last)]}
    api.copy()
    assert api.shop.sql("select id, n, o, late from t order by id") == [
        (1, Decimal("0.1234567890123456789"), {"a": 1, "b": None}, None),
        (9007199254740993, None, {"a": None, "b": [True]}, "é\n"),
    ]


@pytest.mark.parametrize("to", [{"table": "t"}, {"path": "lake/t/"}])
def test_the_watermark_is_sent_less_its_lookback_and_fields_come_and_go(api, to):
    def sync():
        return api.copy(SINCE, to=to, cursor="at", unique_key="id", lookback="2 hours")["rows_written"]

    api.rows[0] |= {"early": 1.5, "o": {"a": 1}}
    assert (sync(), api.sent()) == (5, None)
    assert (sync(), api.sent()) == (0, "2024-01-05T10:00:00Z")
    api.rows += [ticket(6, late="x", early=None, o={"a": 2, "b": "y"}), {"id": 7, "at": "2024-01-05T11:00:00Z"}]
    assert (sync(), api.sent()) == (2, "2024-01-05T10:00:00Z")
    api.rows = []
    assert (sync(), api.sent()) == (0, "2024-01-06T10:00:00Z")
    assert (sync(), api.sent()) == (0, "2024-01-06T10:00:00Z")
    rows = "t" if "table" in to else f"'{api.shop.folder}/lake/t/*.parquet'"
    found = api.shop.sql(f"select count(*), sum(early), max(late), sum(o.a), max(o.b) from {rows}")
    assert found == [(7, Decimal("1.5"), "x", 3, "y")]


@pytest.mark.parametrize(
    ("values", "more", "expected"),
    [
        (["2024-01-02T01:00:00.1234567+05:00", "2024-01-01T22:00Z"], {}, "2024-01-01T21:00:00Z"),
        (["2024-01-01T22:00:00.5Z"], {"columns": {"at": "text"}}, "2024-01-01T21:00:00.500000Z"),
        (["2024-01-01 22:00:00"], {}, "2024-01-01T21:00:00"),
        (["2024-01-02"], {}, "2024-01-01"),
        (["2024-01-01T22:00:00Z", "2999-01-01T00:00:00Z"], {"cursor_format": "%d/%m/%Y %H"}, "01/01/2024 21"),
        (["1970-01-01T02:00:00Z"], {"cursor_format": "epoch"}, "3600"),
        (["2024-01-01T22:00:00Z", ""], {}, "2024-01-01T21:00:00Z"),
        ([9, 10], {}, "10"),
        (["a&b", "b&c"], {}, "b&c"),
    ],
)
def test_a_cursor_is_sent_as_its_kind_is(api, values, more, expected):
    api.rows, api.is_new = [{"id": n, "at": value} for n, value in enumerate(values)], lambda *_: False
    for sent in (None, expected, expected):
        api.copy(SINCE | more, cursor="at", unique_key="id")
        assert api.sent() == sent
    assert len(api.ids()) == len(values)


def test_a_cursor_of_numbers_as_text_loses_no_record(api):
    api.rows, api.is_new = [{"id": 9, "at": "9"}], lambda row, since: int(row["at"]) >= int(since)
    api.copy(SINCE, cursor="at", unique_key="id")
    api.rows.append({"id": 10, "at": "10"})
    assert "Declare it a bigint" in api.copy(SINCE, False, cursor="at", unique_key="id")
    api.copy(SINCE | {"columns": {"at": "bigint"}}, cursor="at", unique_key="id")
    assert api.ids() == [9, 10]


def test_a_field_that_was_always_null_takes_objects_as_json(api):
    api.rows = [ticket(1, owner=None, tags=[])]
    api.copy(SINCE, cursor="at", unique_key="id")
    api.rows = [ticket(2, owner={"name": "O'Neil"}, tags=[{"n": 1}])]
    api.copy(SINCE, cursor="at", unique_key="id")
    assert api.shop.sql("select owner, tags from t where id = 2") == [("""{"name":"O'Neil"}""", ['{"n":1}'])]


def test_an_append_takes_an_api_that_leaves_out_the_record_at_the_cursor(api):
    api.is_new = lambda row, since: row["id"] > int(since)
    for more in ([], [ticket(6)], []):
        api.rows += more
        api.copy(SINCE, cursor="id", mode="append")
    assert api.ids() == [1, 2, 3, 4, 5, 6]


def test_a_record_that_changes_during_the_read_does_not_move_the_checkpoint_past_it(api):
    def answer(request):
        if "offset" in asked(request):
            api.rows[4]["at"] = dt.datetime.now(dt.UTC).isoformat()
        return api.answer(request)

    api.web.answer = answer
    for sent in (None, "2024-01-04T11:00:00Z"):
        api.copy(SINCE, cursor="at", unique_key="id")
        assert api.sent() == sent


def test_a_failure_moves_nothing(api):
    rows, api.rows = api.rows, api.rows[:1]
    api.copy(SINCE, cursor="at", unique_key="id")
    api.rows, api.fails_at = rows[::-1], 4
    assert "400\n  " in api.copy(SINCE, False, cursor="at", unique_key="id")
    assert "is said to be ordered" in api.copy(SINCE | {"ordered": True}, False, cursor="at", unique_key="id")
    api.fails_at, api.web.requests[:] = None, []
    assert api.ids() == [1]
    api.copy(SINCE, cursor="at", unique_key="id")
    assert (api.sent(), api.ids()) == ("2024-01-01T11:00:00Z", [1, 2, 3, 4, 5])


@pytest.mark.parametrize(
    "options", [{"unique_key": "id"}, {"unique_key": "id", "page_size": 2}, {"mode": "append"}], ids=str
)
@pytest.mark.parametrize("to", [{"table": "t"}, {"path": "lake/t/"}])
def test_an_ordered_api_goes_on_from_where_it_failed(api, options, to):
    api.fails_at = 4
    assert "no more today" in api.copy(SINCE | {"ordered": True}, False, to, cursor="at", **options)
    api.fails_at, api.web.requests[:] = None, []
    assert api.copy(SINCE | {"ordered": True}, to=to, cursor="at", **options)["rows_written"] == 1
    assert api.sent() == "2024-01-04T11:00:00Z"
    api.shop.copy(to, {"table": "seen"}, mode="replace")
    assert api.shop.sql("select list(id order by id) from seen") == [([1, 2, 3, 4, 5],)]


@pytest.mark.parametrize("kind", ["duckdb", "postgres"])
def test_a_model_sends_its_watermark_and_remembers_fields(api, kind, request):
    target = request.getfixturevalue("postgres").profile if kind == "postgres" else None
    api.shop.profile(target, api={"type": "rest", "url": api.web.url})
    api.shop.write("models/api.yml", {"datasets": {"tickets": {"connection": "api", "path": "/tickets", **SINCE}}})
    config = "{{ config(materialized='incremental', cursor='changed', unique_key='id') }}"
    api.shop.write("models/m.sql", config + """select id, "at" as changed, n * 2 as n from {{ dataset('tickets') }}""")
    api.rows[0]["n"] = 2
    for rows, sent in ((api.rows, None), ([ticket(6)], "2024-01-05T11:00:00Z"), ([], "2024-01-06T11:00:00Z")):
        api.rows = rows
        api.shop.build()
        assert api.sent() == sent
    with api.shop.api as project:
        assert project.query("select count(*) as c, max(n) as n from {{ ref('m') }}").to_pylist() == [{"c": 6, "n": 4}]
        api.rows = [ticket(1, n=1)]
        assert project.check(connect=True).problems == []
        assert [entry.value for entry in project.checkpoints()] == ["2024-01-06 12:00:00+00"]


def test_a_checkpoint_can_be_set_before_the_first_load(api):
    api.shop.write(
        "models/c.yml",
        {
            "copies": [
                {"name": "t", "from": {"connection": "api", "path": "t", **SINCE}, "cursor": "at", "unique_key": "id"}
            ]
        },
    )
    with api.shop.api as project:
        project.set_checkpoint("t", "2024-01-04T00:00:00Z")
    api.shop.build()
    assert (api.sent(), api.ids()) == ("2024-01-03T23:00:00Z", [4, 5])


def test_deletes_reads_everything(api):
    for rows in (api.rows, api.rows[1:]):
        api.rows = rows
        api.copy(SINCE, cursor="at", unique_key="id", deletes="remove")
        assert api.sent() is None
    assert api.ids() == [2, 3, 4, 5]


@pytest.mark.parametrize("reply", [(200, {"data": []}), (200, {"data": None}), (200, {}), (204, "")], ids=str)
def test_no_records_make_no_table_and_empty_none_unasked(api, reply):
    answer, api.web.answer = api.answer, lambda _: reply
    assert api.copy(cursor="at", unique_key="id")["rows_written"] == 0
    assert api.shop.sql("select * from duckdb_tables() where table_name = 't'") == []
    look = {"name": "look", "lookup": {"from": {"connection": "api", "path": "/", **LINKED}}}
    assert api.shop.run([look]).steps[0].output["count"] == 0
    api.web.answer = answer
    api.copy()
    api.web.answer = lambda _: reply
    assert "the source is empty" in api.copy(ok=False)
    assert len(api.ids()) == 5
    api.copy(mode="replace", allow_empty=True)
    assert api.ids() == []


def test_the_commands_reach_an_api(api):
    api.shop.write("models/api.yml", {"datasets": {"tickets": {"connection": "api", "path": "/tickets", **LINKED}}})
    assert api.shop.cli("query", "select max(id) from {{ dataset('tickets') }}", "--json").json["rows"] == [[5]]
    with api.shop.api as project:
        assert project.copy("tickets", "out.csv").succeeded
        assert project.copy("api:/tickets", "pages.jsonl").succeeded
        assert all(probe.ok for probe in project.debug())
        api.shop.write("models/v.sql", "select * from {{ dataset('tickets') }}")
        assert "a view cannot read" in project.build().error
    assert [len((api.shop.folder / name).read_text().splitlines()) for name in ("out.csv", "pages.jsonl")] == [6, 3]


def test_a_value_stays_one_part_of_the_url(api):
    api.copy({"path": "/t/{{ 'a/b?c' }}?x={{ 'y&z' }}", "params": {"q": "1&2", "in": [1, 2]}, "sample": 1, **LINKED})
    assert [request.path for request in api.web.requests] == ["/v1/t/a%2Fb%3Fc?x=y%26z&q=1%262&in=1&in=2"]
    assert "leads out of" in api.copy({"path": "/t/{{ '..' }}/x"}, False)


@pytest.mark.parametrize(
    ("auth", "carries"),
    [
        ({"type": "bearer", "token": KEY}, lambda sent: sent.headers.get("Authorization") == f"Bearer {KEY}"),
        ({"type": "api_key", "header": "X-Mine", "key": KEY}, lambda sent: sent.headers.get("X-Mine") == KEY),
        ({"type": "key", "name": "k", "in": "query", "value": KEY}, lambda sent: asked(sent).get("k") == KEY),
        (
            {"user": "etl", "password": KEY},
            lambda sent: base64.b64decode(sent.headers.get("Authorization", "")[6:]) == f"etl:{KEY}".encode(),
        ),
    ],
)
@pytest.mark.parametrize("by", ["link", "redirect"])
def test_credentials_stay_on_their_own_site(api, serve, auth, carries, by):
    other = serve()
    other.replies = {"/2": [(200, {"data": [{"id": 2}]})]}
    echo = f"{other.url}/2?access_token={KEY}"
    away = (200, {"data": [], "links": {"next": echo}})
    replies = [
        (200, {"data": [{"id": 1}], "links": {"next": "/near"}}, {"Set-Cookie": f"session={KEY}"}),
        away if by == "link" else (302, "", {"Location": echo}),
        (401, {"message": f"{KEY} is wrong"}),
    ]
    api.web.answer = lambda _: replies.pop(0)
    api.connect(auth=auth, headers={"X-Tenant": KEY}, params={"tenant": KEY, "access_token": KEY})
    api.copy()
    assert api.ids() == [1, 2]
    assert all(carries(sent) and asked(sent)["tenant"] == KEY for sent in api.web.requests)
    assert (other.requests[0].path, other.requests[0].headers.keys() - {"Host", "User-Agent"}) == (
        "/2",
        {"Accept", "Accept-Encoding"},
    )
    error = api.copy(ok=False)
    assert ("401" in error, KEY in error, len(api.web.requests)) == (True, False, 3)


@pytest.mark.parametrize("takes_form", [True, False])
def test_oauth2_signs_in_once_and_again_when_its_token_ends(api, serve, takes_form):
    issuer, issued = serve(), []

    def issue(request):
        form, named = dict(parse_qsl(request.body.decode())), request.headers.get("Authorization", "")
        secret = form.get("client_secret") if takes_form else base64.b64decode(named[6:]).decode().partition(":")[2]
        if (secret, form["grant_type"], form["scope"]) != (KEY, "client_credentials", "a b"):
            return 401, {"error": "invalid_client"}
        issued.append(f"issued-token-{len(issued)}")
        return 200, {"access_token": issued[-1], "expires_in": 3600}

    def answer(request):
        wanted = f"Bearer issued-token-{int('offset=4' in request.path)}"
        return api.answer(request) if request.headers["Authorization"] == wanted else (401, "")

    issuer.answer, api.web.answer = issue, answer
    auth = {"type": "oauth2", "token_url": issuer.url, "client_id": "etl", "scope": ["a", "b"]}
    api.connect(auth=auth | {"client_secret": KEY})
    api.copy()
    assert (len(api.ids()), len(issued)) == (5, 2)
    api.connect(auth=auth | {"client_secret": "not-the-secret"})
    assert "invalid_client" in api.copy(ok=False)


def test_throttling_is_waited_out_and_a_dropped_connection_tried_again(api):
    times, replies = [], [(429, "", {"Retry-After": "1"}), (200, '{"data": [', {"Content-Length": 99})]
    api.web.answer = lambda request: (
        times.append(time.monotonic()) or (replies.pop(0) if replies else api.answer(request))
    )
    api.copy()
    assert api.ids() == [1, 2, 3, 4, 5]
    assert times[1] - times[0] >= 1


def endless(records):
    return lambda request: (
        200,
        {"data": records(request), "links": {"next": f"?n={int(asked(request).get('n', 0)) + 1}"}},
    )


@pytest.mark.parametrize(
    ("answer", "source", "expected", "requests"),
    [
        (lambda _: (503, "busy"), {}, "HTTP status 503", 2),
        (lambda _: (404, ""), {"paging": "page"}, "HTTP status 404", 1),
        (lambda _: (429, "", {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), {}, "asks for a wait", 1),
        (lambda _: (200, "<html>Sign in</html>"), {}, "did not answer with JSON", 1),
        (lambda _: (200, "[" * 100_000), {}, "did not answer with JSON", 1),
        (lambda _: (200, {"datas": [1]}), {}, "Did you mean 'datas'", 1),
        (lambda _: (200, {"data": None, "errors": ["no such field"]}), {}, "no such field", 1),
        (lambda _: (200, {"data": [1], "links": {"nextt": "?n"}}), {}, "Did you mean 'links.nextt'", 1),
        (lambda _: (200, {"data": [1], "links": {"next": "?n"}}), {}, "leads back to a page", 2),
        (lambda _: (200, {"data": [1], "links": {"next": "file:///a"}}), {}, "must start with http", 1),
        (lambda _: (200, {"data": [1]}), {"paging": "offset"}, "the same page for another 'offset'", 2),
        (lambda _: (200, {"data": [1], "n": 2}), {"paging": {"page": "p", "total": "n"}}, "the same page", 2),
        (
            lambda sent: (200, {"data": [0, 1][int(asked(sent)["p"]) :][:1], "n": 2}),
            {"paging": {"page": "p", "total": "n"}},
            "ended at 1 of its 2 records",
            2,
        ),
        (
            lambda sent: (200, "", {"Content-Length": None}) if asked(sent) else endless(lambda _: [1])(sent),
            {},
            "hung up before it sent page 2",
            2,
        ),
        (lambda _: (200, {"data": [1]}), {"paging": "page", "records": None}, "'records' must say", 1),
        (lambda _: (302, "", {"Location": "/again"}), {}, "redirects without end", 20),
        (endless(lambda _: [1]), {}, "10 pages were the same", 10),
        (endless(lambda sent: [sent.path]), {"paging": LINKED["paging"] | {"max_pages": 15}}, "more than 15 pages", 15),
        (lambda _: time.sleep(0.5) or (200, {}), {}, "gave no answer in 0.2 s", 2),
        (None, {"delimiter": ";"}, "'delimiter' does not apply", 0),
    ],
)
def test_a_bad_server_gets_a_clear_error_and_changes_nothing(api, answer, source, expected, requests):
    api.shop.sql("create table t as select 0 as id")
    api.connect(retries=1, timeout=0.2 if "no answer" in expected else 30)
    api.web.answer = answer
    assert expected in api.copy(LINKED | source, False)
    until(lambda: len(api.web.requests) >= requests)
    assert (api.ids(), len(api.web.requests)) == ([0], requests)


def test_a_timeout_stops_a_server_that_hangs(api):
    api.web.answer = lambda _: api.web.closing.wait() and (200, {})
    step = {"name": "s", "timeout": 0.3, "lookup": {"from": {"connection": "api", "path": "/"}}}
    assert "timed out" in api.shop.run([step], ok=False).error


def test_wrong_settings_are_refused_before_any_request(api):
    for source, expected in (
        ({"paging": {"next_uri": "a"}}, "next_url"),
        ({"paging": {"next_token": "a"}}, "token_param"),
    ):
        with pytest.raises(sqlpipe.Refused, match=expected):
            api.copy(source)
    assert "writing to api:/t is not supported" in api.copy(ok=False, to={"connection": "api", "path": "/t"})
    assert "'paging' does not apply" in api.copy({"connection": None, "path": "a.json", "paging": "page"}, False)
    assert api.web.requests == []
