"""A secret reaches no output, error or stored file."""

import pytest

SECRET = "hunter2'-zebra\"quartz"
ENV = {"API_TOKEN": SECRET}
TOKEN = "{{ env_var('API_TOKEN') }}"


def assert_kept(shop, *replies):
    stored = [file.read_bytes().decode("latin-1") for file in (shop.folder / ".sqlpipe").rglob("*") if file.is_file()]
    for text in (*stored, *(reply.out + reply.err for reply in replies)):
        assert "hunter2" not in text
        assert "quartz" not in text


@pytest.mark.parametrize(
    "activity",
    [
        {"sql": f"select cast({TOKEN} as int)"},
        {"sql": f"select {'1 + ' * 30} {TOKEN} || wrong || {TOKEN}"},
        {"sql": "select * from {{ env_var('API_TOKEN') | ident }}"},
        {"command": ["sh", "-c", 'echo "$1" >&2; exit 1', "-", TOKEN]},
        {"python": {"call": "pathlib:Path.read_text", "with": {"self": TOKEN}}},
        {"fail": f"bad {TOKEN}"},
        {"copy": {"from": {"path": f"{TOKEN}.csv"}, "to": {"table": "t"}, "mode": "append"}},
        {"wait": TOKEN},
    ],
    ids=lambda activity: next(iter(activity)),
)
def test_an_error_that_quotes_a_secret(shop, activity):
    shop.write("pipelines/p.yml", {"activities": [{"name": "it", "retries": 1, "retry_interval": 0, **activity}]})
    assert_kept(shop, shop.cli("run", "p", "--json", "--debug", env=ENV, code=1))


def test_outputs_variables_spools_and_compiled_sql(shop):
    shop.write("models/m.sql", f"select $${TOKEN}$$ as token, range as n from range(5000)")
    activities = [
        {"name": "build", "build": {}},
        {"name": "rows", "lookup": "select case when n > 4000 then token end from m"},
        {"name": "keep", "set": {"copy": f"Bearer {TOKEN}", "count": "{{ activities.rows.count }}"}},
        {"name": "loop", "for_each": {"items": [TOKEN], "activities": [{"name": "say", "log": "{{ item }}"}]}},
        {"name": "q", "sql": f"select {TOKEN}"},
    ]
    shop.write("pipelines/p.yml", {"activities": activities})
    ran = shop.cli("run", "p", "--json", env=ENV)
    assert ran.json["variables"] == {"copy": "Bearer ***", "count": 5000}
    assert_kept(
        shop, ran, shop.cli("compile", "p", env=ENV), shop.cli("query", f"select {TOKEN}::int", env=ENV, code=1)
    )


def test_a_web_error_shows_neither_the_path_nor_the_sign_in(shop, web):
    web.replies["/hooks/quartz"] = [(401, "hunter2-key is wrong")]
    call = {"url": f"{web.url}/hooks/quartz", "auth": {"token": "hunter2-key"}}
    shop.write("pipelines/p.yml", {"activities": [{"name": "call", "web": call}]})
    assert_kept(shop, shop.cli("run", "p", "--json", code=1))


def test_a_secure_output_is_used_but_not_kept_and_is_fetched_again_only_if_needed(shop, web):
    web.replies = {
        "/token": [(200, {"key": "hunter2-quartz"})],
        "/use": [(500, "hunter2-quartz?"), (200, "")],
        "/end": [(500, ""), (200, "")],
    }
    activities = [
        {"name": "token", "secure": True, "web": f"{web.url}/token"},
        {"name": "use", "web": {"url": f"{web.url}/use", "body": {"key": "{{ activities.token.body.key }}"}}},
        {"name": "end", "web": f"{web.url}/end"},
    ]
    shop.write("pipelines/p.yml", {"activities": activities})
    assert_kept(
        shop, shop.cli("run", "p", "--json", code=1), shop.cli("retry", "--json", code=1), shop.cli("retry", "--json")
    )
    assert [request.path for request in web.requests] == ["/token", "/use", "/token", "/use", "/end", "/end"]
    assert web.requests[3].json == {"key": "hunter2-quartz"}


def test_a_secure_lookup_is_not_spooled_and_a_secure_failure_quotes_nothing(shop):
    shop.sql("create table vault as select 'hunter2-' || range as key from range(500)")
    activities = [
        {"name": "bad", "secure": True, "allow_failure": True, "sql": "select key::int from vault"},
        {"name": "keys", "secure": True, "lookup": "from vault"},
        {
            "name": "loop",
            "for_each": {
                "items": "{{ activities.keys.rows }}",
                "batch": 250,
                "activities": [{"name": "f", "fail": "{{ item[7].key }}"}],
            },
        },
    ]
    shop.write("pipelines/p.yml", {"activities": activities})
    assert_kept(shop, shop.cli("run", "p", "--json", code=1))


def test_a_secure_parameter_must_be_given_again(shop):
    shop.write(
        "pipelines/p.yml",
        {
            "parameters": {"pin": {"secure": True}},
            "activities": [{"name": "q", "sql": "insert into t values ({{ params.pin }})"}],
        },
    )
    failed = shop.cli("run", "p", "-p", f"pin={SECRET}", "--json", code=1)
    shop.sql("create table t (pin text)")
    assert "Pass it again" in shop.cli("retry", code=2).err
    assert_kept(shop, failed, shop.cli("retry", "-p", f"pin={SECRET}", "--json"))
    assert shop.sql("from t") == [(SECRET,)]


def test_a_date_in_a_secure_output_is_a_secret_too(shop):
    person = {"name": "person", "secure": True, "lookup": "select date '1980-02-03' as born"}
    run = shop.run([person, {"name": "keep", "set": {"born": "{{ activities.person.first.born }}"}}])
    assert run.variables == run.step("keep").output == {"born": "***"}


def test_vars_with_a_secrets_name_and_the_parameters_of_a_secure_child(shop):
    shop.write("sqlpipe.yml", {"vars": {"api_token": "hunter2-own"}})
    shop.write("models/m.sql", "{{ config(materialized='table') }} select cast({{ var('password') }} as int)")
    shop.write("pipelines/child.yml", {"parameters": ["v"], "activities": [{"name": "say", "log": "{{ params.v }}"}]})
    activities = [
        {"name": "own", "log": "{{ var('api_token') }}"},
        {"name": "child", "secure": True, "pipeline": {"name": "child", "wait": False, "parameters": {"v": "quartz"}}},
        {"name": "passed", "build": {"vars": {"password": "hunter2-passed"}}},
    ]
    shop.write("pipelines/p.yml", {"activities": activities})
    assert_kept(shop, shop.cli("run", "p", "--json", code=1))
