"""`secret()` and ADF's secret references: Azure's SDK against an imitation, and environment variables."""

import pytest
from factories import activity, reference
from vault_server import CLIENT_SECRET, TOKEN

import sqlpipe

HIDDEN = "hunter2-from-the-vault"


def sent(shop, web, call="secret('vault', 'api-key')", ok=True):
    request = {"url": web.url, "headers": {"X-Plain": f"{{{{ {call} }}}}"}}
    run = shop.run([{"name": "call", "web": request}], ok=ok)
    return web.requests[-1].headers["X-Plain"] if ok else run.error


def stored(shop):
    return b"".join(file.read_bytes() for file in (shop.folder / ".sqlpipe").rglob("*") if file.is_file())


def test_a_secret_is_fetched_once_and_shown_nowhere(shop, vault, web):
    vault.secrets["api-key"], vault.throttled = HIDDEN, 1
    shop.profile(vault=vault.profile)
    it = "{{ secret('vault', 'api-key') }}"
    steps = [
        {"name": "call", "web": {"url": web.url, "body": {"key": it}}},
        {"name": "look", "lookup": {"sql": f"select {it} as seen"}},
        {"name": "break", "sql": f"select {it}::int"},
    ]
    shop.write("pipelines/job.yml", {"activities": steps})
    reply = shop.cli("run", "job", "--json", "--debug", code=1)
    assert web.requests[0].json == {"key": HIDDEN}
    assert [request.path.startswith("/secrets/") for request in vault.web.requests].count(True) == 3
    compiled = shop.cli("compile", "job")
    for secret in (HIDDEN, CLIENT_SECRET, TOKEN):
        assert secret not in reply.out + reply.err + compiled.out
        assert secret.encode() not in stored(shop)
    assert "***" in reply.steps["break"]["error"]


def test_a_target_takes_its_password_from_the_vault_only_when_it_connects(shop, vault, postgres):
    vault.secrets["db/v2"] = postgres.profile["password"]
    shop.profile(postgres.profile | {"password": "{{ secret('vault', 'db', 'v2') }}"}, vault=vault.profile)
    shop.write("models/one.sql", "select 1 as n")
    with shop.api as project:
        assert (project.check().problems, len(project.ls()), vault.web.requests) == ([], 1, [])
        assert all(probe.ok for probe in project.debug())
        assert project.build().succeeded
    assert postgres.sql("select n from one") == [(1,)]


def test_environment_variables_stand_in(shop, vault, web, monkeypatch):
    assert "VAULT_API_KEY" in sent(shop, web, ok=False)
    monkeypatch.setenv("API_KEY", "bare")
    assert sent(shop, web) == "bare"
    shop.profile(vault={"type": "key_vault"})
    assert sent(shop, web) == "bare"
    shop.profile(vault=vault.profile)
    assert "there is no secret 'api-key' in 'vault'" in sent(shop, web, ok=False)
    monkeypatch.setenv("VAULT_API_KEY", "named")
    vault.web.requests.clear()
    assert (sent(shop, web), vault.web.requests) == ("named", [])


@pytest.mark.parametrize(
    ("settings", "call", "expected"),
    [
        ({"client_secret": "wrong-client-secret"}, "secret('vault', 'a')", "Invalid client secret"),
        ({"token": "wrong-client-secret"}, "secret('vault', 'a')", "HTTP status 401"),
        ({}, "secret('vault', '../keys/a')", "letters, digits and dashes"),
        ({}, "secret('target', 'a')", "holds no secrets"),
    ],
)
def test_a_failure_is_clear_and_holds_no_secret(shop, vault, web, settings, call, expected):
    shop.profile(vault=vault.profile | settings)
    error = sent(shop, web, call, ok=False)
    assert expected in error
    assert "wrong-client-secret" not in error
    assert len(vault.web.requests) <= 3


def test_a_vault_that_stays_throttled_is_given_up(shop, vault, web):
    vault.throttled = 100
    shop.profile(vault=vault.profile | {"retries": 1})
    assert "HTTP status 429" in sent(shop, web, ok=False)
    assert vault.throttled == 98


def test_a_vault_needs_tls(shop):
    shop.profile(vault={"type": "key_vault", "url": "http://127.0.0.1:1"})
    with shop.api as project, pytest.raises(sqlpipe.Refused, match="https://"):
        project.query("select {{ secret('vault', 'a') }}")


def test_an_activity_takes_a_secret_from_a_var_or_else_its_vault(factory, vault, web):
    password = {"type": "AzureKeyVaultSecret", "store": reference("kv", "LinkedService"), "secretName": "api-key"}
    call = activity("call", "WebActivity", url=web.url, method="POST", body={"key": password})
    vault.secrets["api-key"] = HIDDEN
    factory.bind({"linked_services": "live"}, kv=vault.profile)
    factory.go(call)
    with factory.project() as project:
        assert project.run("p", vars={"api-key": "from-a-var"}).succeeded
    assert [request.json["key"] for request in web.requests] == [HIDDEN, "from-a-var"]
