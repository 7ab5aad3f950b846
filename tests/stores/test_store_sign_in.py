"""Each way of signing in, what a wrong one is told, and URLs on the command line."""

import base64
import json
import time

import azurite
import httpx
import pytest
import sftp_server
import vault_server
from file_stores import S3_KEYS, Container, aws_client
from test_store_contract import at, rows

WRONG = base64.b64encode(b"not the key that opens it").decode()


def round_trip(shop, **settings):
    shop.profile(lake={"type": "files", **settings})
    shop.copy({"query": "select 1 as id"}, at("t/"), mode="replace")
    assert rows(shop, "t/") == [(1,)]


def refusal(shop, *secrets, **settings):
    """The error of a read, which is not tried again, and holds no secret."""
    shop.profile(lake={"type": "files", **settings})
    error = shop.copy(at("a.csv"), {"table": "t"}, mode="replace", ok=False).error
    assert not [each for each in (*secrets, "gave up") if each in error]
    return error


def test_blob_by_key_sas_or_the_environment(shop, in_blob, monkeypatch):
    service, path = in_blob.service, in_blob.profile["path"]
    round_trip(shop, path=path, endpoint=service.url, account_key=service.key)
    round_trip(shop, path=path, endpoint=service.url, sas_token=f"?{in_blob.sas()}")
    round_trip(shop, path=path, connection_string=f"BlobEndpoint={service.url};SharedAccessSignature={in_blob.sas()}")
    gen2 = f"abfss://{in_blob.name}@{service.account}.dfs.core.windows.net/top"
    round_trip(shop, path=gen2, endpoint=service.url, account_key=service.key)
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", service.connection_string)
    round_trip(shop, path=path)


def test_blob_refusals(shop, in_blob):
    service, path = in_blob.service, in_blob.profile["path"]
    assert "Check the connection's credentials" in refusal(
        shop, WRONG, path=path, endpoint=service.url, account_key=WRONG
    )
    assert "there is no container 'absent'" in refusal(shop, **in_blob.profile | {"path": "az://absent"})
    shop.profile(lake={"type": "files", "path": path, "endpoint": service.url, "sas_token": (sas := in_blob.sas("rl"))})
    error = shop.copy({"query": "select 1"}, at("a.csv"), mode="replace", ok=False).error
    assert "what they allow" in error
    assert sas.rpartition("sig=")[2] not in error


@pytest.mark.parametrize(
    ("settings", "origin", "base"),
    [
        ({"path": "abfss://raw@acme.dfs.core.windows.net/a b"}, "https://acme.blob.core.windows.net", "raw/a b"),
        (
            {"path": "https://acme.blob.core.windows.net/raw/a%20b?sig=x"},
            "https://acme.blob.core.windows.net",
            "raw/a b",
        ),
        ({"path": "az://raw", "account": "acme"}, "https://acme.blob.core.windows.net", "raw"),
        (
            {"path": "az://", "connection_string": "AccountName=acme;EndpointSuffix=core.chinacloudapi.cn"},
            "https://acme.blob.core.chinacloudapi.cn",
            "",
        ),
    ],
)
def test_azure_urls_name_their_account_and_get_no_other_key(settings, origin, base, tmp_path, monkeypatch):
    from sqlpipe.connections.files import Files, FilesSettings

    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=other;SharedAccessSignature=of-another")
    store = Files("lake", FilesSettings.parse(settings), tmp_path).store
    assert (store.origin, store.base) == (origin, base)
    assert store.settings.sas_token != "of-another"


def test_blob_by_service_principal(shop, vault, certificate, monkeypatch, no_ambient_credentials):
    now = int(time.time())
    claims = {"aud": "https://storage.azure.com", "iss": "https://sts.windows.net/tenant/", "iat": now, "nbf": now - 60}
    parts = ({"alg": "HS256", "typ": "JWT"}, claims | {"exp": now + 3600}, "unsigned")
    token = ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
    monkeypatch.setattr(vault_server, "TOKEN", token)
    with azurite.running("blob", "--oauth", "basic", "--cert", certificate, "--key", certificate) as service:
        principal = {key: vault.profile[key] for key in ("tenant_id", "client_id", "client_secret", "authority")}
        account = {"path": Container(service).profile["path"], "endpoint": service.url}
        round_trip(shop, **account, **principal)
        error = refusal(shop, WRONG, **account, **principal | {"client_secret": WRONG})
        assert "Invalid client secret" in error
        monkeypatch.delenv("REQUESTS_CA_BUNDLE")
        assert "certificate is not trusted" in refusal(shop, token, **account, token=token)


def test_s3_checks_its_keys_and_takes_a_role(shop, in_s3, monkeypatch):
    iam, endpoint = aws_client("iam", in_s3.port), in_s3.profile["endpoint"]
    anything = json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]})
    iam.create_user(UserName=in_s3.name)
    iam.put_user_policy(UserName=in_s3.name, PolicyName="all", PolicyDocument=anything)
    key = iam.create_access_key(UserName=in_s3.name)["AccessKey"]
    role = iam.create_role(RoleName=in_s3.name, AssumeRolePolicyDocument=anything)["Role"]["Arn"]
    iam.put_role_policy(RoleName=in_s3.name, PolicyName="all", PolicyDocument=anything)
    own = f"aws_access_key_id={key['AccessKeyId']}\naws_secret_access_key={key['SecretAccessKey']}"
    config = shop.write("aws", f"[profile me]\n{own}\n[profile etl]\nrole_arn={role}\nsource_profile=me\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    assert "there is no such bucket" in refusal(shop, **in_s3.profile | {"path": "s3://absent"})
    round_trip(shop, path=in_s3.profile["path"], profile="etl", region=S3_KEYS["region"])
    httpx.post(f"{endpoint}/moto-api/reset-auth", content=b"0", trust_env=False)
    try:
        keys = {"access_key_id": key["AccessKeyId"], "secret_access_key": key["SecretAccessKey"]}
        assert "Check the connection's" in refusal(shop, WRONG, **in_s3.profile | keys | {"secret_access_key": WRONG})
    finally:
        httpx.post(f"{endpoint}/moto-api/reset-auth", content=b"inf", trust_env=False)


def test_sftp_by_key_and_known_hosts(shop, in_sftp, ssh):
    shop.write("id", ssh.keys["client"].export_private_key(passphrase="open sesame", rounds=1, ignore_few_rounds=True))
    shop.write("hosts", f"[127.0.0.1]:{ssh.port} ".encode() + ssh.keys["host_rsa"].export_public_key())
    settings = {"path": in_sftp.profile["path"], "private_key": "id", "known_hosts": "hosts"}
    round_trip(shop, **settings, passphrase="open sesame")
    assert "'private_key' cannot be read" in refusal(shop, WRONG, **settings, passphrase=WRONG)


def test_sftp_gives_no_password_to_an_unknown_server_and_a_wrong_one_only_once(shop, in_sftp, ssh):
    attempts = ssh.folder / "attempts"
    attempts.write_text("")
    true_key = in_sftp.profile["host_key"]
    assert true_key in refusal(shop, **in_sftp.profile | {"host_key": ssh.keys["client"].get_fingerprint()})
    assert true_key in refusal(shop, **in_sftp.profile | {"host_key": None, "known_hosts": "absent"})
    assert attempts.read_text() == ""
    assert "refused this user's password" in refusal(shop, WRONG, **in_sftp.profile | {"password": WRONG})
    assert attempts.read_text().split() == [sftp_server.USER]


def test_credentials_do_not_follow_a_redirect_to_another_host(shop, serve):
    home, other = serve(), serve()
    home.replies["/a.csv?token=1"] = [(302, "", {"Location": "/b", "Set-Cookie": "session=1"})]
    home.replies["/b"] = [(307, "", {"Location": f"{other.url}/c?token=1"})]
    other.replies["/c"] = [(200, "id\n1\n")]
    shop.profile(
        lake={"type": "files", "path": f"{home.url}?token=1", "token": "a-token", "headers": {"X-Api-Key": "a-key"}}
    )
    assert rows(shop, "a.csv") == [(1,)]
    assert {(each.headers["Authorization"], each.headers["X-Api-Key"]) for each in home.requests} == {
        ("Bearer a-token", "a-key")
    }
    assert not [each for each in other.requests if {"Authorization", "X-Api-Key", "Cookie"} & {*each.headers}]


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ((401, ""), "answered 401"),
        ((404, ""), "no file matches"),
        ((302, "", {"Location": "/a.csv"}), "redirects without end"),
        ((200, "<!DOCTYPE html><p>Sign in", {"Content-Type": "text/html"}), "sent a web page"),
    ],
)
def test_a_web_server_that_gives_no_file(shop, web, reply, told):
    web.replies["/a.csv"] = [reply]
    assert told in refusal(shop, WRONG, path=web.url, user="etl", password=WRONG)


def test_a_web_server_is_read_without_head_and_never_listed_or_written(shop, web):
    web.answer = lambda request: (405, "") if request.method == "HEAD" else (200, f"id\n{len(request.path)}\n")
    shop.profile(lake={"type": "files", "path": web.url})
    assert rows(shop, "rows?day=1", format="csv") == [(11,)]
    web.answer = lambda _: (404, "")
    assert "cannot be listed" in shop.copy(at("*.csv"), {"table": "t"}, mode="replace", ok=False).error
    assert "can only be read" in shop.copy({"table": "seen"}, at("a.csv"), mode="replace", ok=False).error


def test_urls_on_the_command_line_leave_no_secret(shop, in_blob, in_s3, in_sftp, in_http, ssh):
    in_http.fill({"a b.csv": "id\n1\n"})
    shop.write(".ssh/known_hosts", f"[127.0.0.1]:{ssh.port} ".encode() + ssh.keys["host_ed25519"].export_public_key())
    env = {f"AWS_{name.upper()}": value for name, value in S3_KEYS.items()} | {"HOME": str(shop.folder)}
    env |= {"AWS_ENDPOINT_URL": in_s3.profile["endpoint"]}
    env |= {"AZURE_STORAGE_CONNECTION_STRING": f"BlobEndpoint={in_blob.service.url}"}
    sas, sftp = in_blob.sas(), in_sftp.profile["path"].replace("@", f":{sftp_server.PASSWORD}@")
    hops = [
        (f"{in_http.profile['path']}a%20b.csv?signature=a-signature", f"{in_s3.profile['path']}/t/"),
        (f"{in_s3.profile['path']}/t", f"{sftp}/a.csv"),
        (f"{sftp}/?.csv", f"{in_blob.profile['path']}/a.jsonl?{sas}"),
    ]
    replies = [shop.cli("copy", *hop, env=env) for hop in hops]
    assert in_blob.contents() == {"a.jsonl": b'{"id":1}\n'}
    kept = b"".join(file.read_bytes() for file in (shop.folder / ".sqlpipe").rglob("*") if file.is_file())
    kept += "".join(reply.out + reply.err for reply in replies).encode() + in_blob.get("_sqlpipe/a.jsonl.d/state")
    assert not [
        each for each in ("a-signature", sftp_server.PASSWORD, sas.rpartition("sig=")[2]) if each.encode() in kept
    ]


def test_a_url_is_queried_and_described(shop, in_http):
    in_http.fill({"a.csv": "id;name\n1;x\n"})
    url = f"{in_http.profile['path']}a.csv"
    assert shop.cli("query", f"select a.name from '{url}?k=1'", "--json").json["rows"] == [["x"]]
    assert "delimiter: ;" in shop.cli("describe", url).out


def test_a_retry_does_not_ask_for_a_url_without_its_query(shop, web):
    web.answer = lambda _: (400, "")
    shop.cli("copy", f"{web.url}/a.csv?region=eu", "a.parquet", code=1)
    assert "repeat the command" in shop.cli("retry", code=2).err
    assert all(request.path.endswith("?region=eu") for request in web.requests)


def test_debug_tries_each_store(shop, remote_source):
    shop.profile(lake=remote_source.profile)
    assert f"127.0.0.1:{remote_source.port}" in shop.cli("debug").out


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"path": "s3://b", "account_key": "x"}, "unknown key 'account_key'"),
        ({"path": "s3://b", "access_key_id": "x"}, "give both"),
        ({"path": "az://c"}, "give 'account'"),
        ({"path": "az://c", "account": "a", "account_key": "cut short"}, "should be base64"),
        ({"path": "sftp://127.0.0.1/in"}, "sftp://USER@HOST"),
        ({"path": "gs://b"}, "not supported"),
        ({"path": "lake", "password": "x"}, "unknown key 'password'"),
    ],
)
def test_bad_settings(settings, told, no_ambient_credentials):
    from sqlpipe.connections.files import FilesSettings
    from sqlpipe.spec.errors import SqlpipeError

    with pytest.raises(SqlpipeError, match=told):
        FilesSettings.parse(settings)
