import json

import pytest
from alerting import Watched
from mail_server import PASSWORD

import sqlpipe

MARKUP = "<!channel> <http://x.test|click> & [a](http://x.test) **bold** żółw"


def test_a_webhook_is_told_what_failed_and_how_to_go_on(shop, web):
    hook = {"url": f"{web.url}/hook", "headers": {"Authorization": "Bearer abc"}}
    run = Watched(shop, [{"webhook": hook}]).run(0, "no rows")
    [request] = web.requests
    assert (request.method, request.path, request.headers["Authorization"]) == ("POST", "/hook", "Bearer abc")
    assert request.headers["Content-Type"].startswith("application/json")
    said = {"event": "failure", "project": "shop", "target": "dev", "pipeline": "job", "run_id": run.run_id}
    assert request.json.items() >= (said | {"title": "job failed", "error": "check/stop: no rows"}).items()
    assert f"sqlpipe retry {run.run_id}" in request.json["text"]


@pytest.mark.parametrize("repeats", [1, 400])
def test_slack_gets_plain_text_within_its_limits(shop, web, repeats):
    Watched(shop, {"slack": web.url}).run(0, MARKUP + "<" * repeats * 3)
    body = web.requests[0].json
    header, section = (block["text"] for block in body["blocks"])
    assert body["text"] == header["text"] == "[shop, dev] job failed"
    assert {header["type"], section["type"]} == {"plain_text"}
    assert "&lt;!channel&gt; &lt;http://x.test|click&gt; &amp; [a]" in section["text"]
    assert "<" not in json.dumps(body)
    assert len(section["text"]) <= 3000


def test_teams_gets_a_card_with_no_markdown_within_its_limit(shop, web):
    web.replies["/"] = [(202, "")]
    Watched(shop, {"teams": web.url}).run(0, MARKUP + "😀" * 50_000)
    [request] = web.requests
    [attachment] = request.json["attachments"]
    assert (request.json["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    runs = [inline for block in attachment["content"]["body"] for inline in block["inlines"]]
    assert {run["type"] for run in runs} == {"TextRun"}
    assert MARKUP in runs[1]["text"]
    assert len(request.body) < 28_000


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_mail_arrives_and_users_text_adds_no_header(shop, serve_mail, security):
    mail = serve_mail(security)
    watched = Watched(shop, [{"email": mail.settings | {"to": "a@example.com, b@example.com"}}])
    name = "job\r\nBcc: x@example.com =?utf-8?q?=0ABcc:_y@example.com?= ż"
    watched.pipeline(name)
    watched.run(0, f"bad\n.\nBcc: z@example.com\n{MARKUP}", name)
    [letter] = mail.letters
    assert mail.recipients == [["a@example.com", "b@example.com"]]
    assert letter["Subject"] == "[shop, dev] job Bcc: x@example.com = ?utf-8?q?=0ABcc:_y@example.com?= ż failed"
    assert (letter["Bcc"], letter.get_content_type(), letter["From"]) == (None, "text/plain", "etl@example.com")
    assert f"bad\n.\nBcc: z@example.com\n{MARKUP}" in letter.get_content().replace("\r\n", "\n")


@pytest.mark.parametrize(
    ("security", "change", "reason"),
    [
        ("starttls", {"password": "wrong-pass-1"}, "Check 'username' and 'password'"),
        ("starttls", {"ca_file": None}, "certificate"),
        ("tls", {"ca_file": None}, "certificate"),
        ("tls", {"ca_file": "missing.pem"}, "'ca_file' cannot be read"),
        ("none", {"security": None, "username": "etl", "password": PASSWORD}, "STARTTLS"),
        ("none", {"to": "nobody@example.com"}, "no such user"),
    ],
)
def test_mail_is_not_sent_in_the_clear_or_to_an_unproven_server(shop, serve_mail, security, change, reason):
    mail = serve_mail(security)
    Watched(shop, [{"email": mail.settings | change}])
    with shop.api as project:
        [delivery] = project.test_alerts()
    assert reason in delivery.error
    assert not mail.letters


def test_mail_that_was_put_off_goes_at_the_next_tick_and_one_bad_address_stops_no_other(shop, serve_mail):
    mail = serve_mail()
    watched = Watched(shop, [{"email": mail.settings | {"to": ["nobody@example.com", "a@example.com"]}}])
    mail.is_busy = True
    watched.run(0, "no rows")
    mail.is_busy = False
    watched.tick(1), watched.tick(2)
    assert mail.recipients == [["a@example.com"]]


def test_no_secret_is_sent_shown_or_stored(shop, web):
    env = {"ALERT_URL": f"{web.url}/hooks/hush-of-the-hook", "ERP_PASSWORD": "hush-of-the-erp"}
    web.replies["/hooks/hush-of-the-hook"] = [(404, "nothing at /hooks/hush-of-the-hook"), (200, "ok")]
    message = "{{ env_var('ERP_PASSWORD') }} at postgres://me:hush-in-a-url@db"
    Watched(shop, [{"webhook": "{{ env_var('ALERT_URL') }}"}], activities=[{"name": "stop", "fail": message}])
    ran = shop.cli("run", "job", code=1, env=env)
    assert "the next tick will try again" in ran.out
    listed = shop.cli("alerts", env=env)
    assert "Waiting" in listed.out
    shop.cli("tick", env=env)
    assert web.requests[1].json["error"] == "stop: *** at postgres://me:***@db"
    assert "hush" not in listed.out
    assert "hush-of" not in ran.out + ran.err
    assert not any(b"hush-of" in file.read_bytes() for file in (shop.folder / ".sqlpipe").glob("history*"))


def test_the_test_command_tries_each_channel_of_the_target(shop, web):
    web.replies["/gone"] = [(410, "channel_is_archived")]
    alerts = [{"slack": f"{web.url}/gone", "teams": web.url}, {"webhook": web.url, "targets": ["prod"]}]
    Watched(shop, alerts).pipeline("other", alerts={"webhook": {"url": f"{web.url}/hang", "timeout": 0.2}})
    found = shop.cli("alerts", "test", "--json", code=1).json["alerts"]
    assert [(each["channel"], each["status"]) for each in found] == [
        ("slack/1", "Failed"),
        ("teams/1", "Sent"),
        ("other/webhook/1", "Failed"),
    ]
    assert "channel_is_archived" in found[0]["error"]
    assert "no answer in 0.2 s Raise 'timeout'" in found[2]["error"]


EMAIL = {"to": "a@example.com", "from": "b@example.com", "host": "127.0.0.1"}


@pytest.mark.parametrize(
    ("alert", "reason"),
    [
        ({"slak": "x"}, "Did you mean 'slack'"),
        ({"on": ["failure"]}, "goes nowhere"),
        ({"slack": "x", "on": ["failed"]}, "'failure', 'recovery' or 'warning'"),
        ({"slack": "x", "slower_than": "soon"}, "not a length of time"),
        ({"slack": "x", "pipelines": ["jab"]}, "Did you mean 'job'"),
        ({"slack": "{{ params.url }}"}, "'params' is not known here"),
        ({"email": EMAIL | {"to": "a@example.com\nBcc: c@example.com"}}, "not an email address"),
        ({"email": EMAIL | {"username": "a", "password": "abcdef", "security": "none"}}, "for anyone to read"),
        ({"email": EMAIL | {"hots": "x"}}, "Did you mean 'host'"),
    ],
)
def test_a_wrong_alert_is_refused_with_its_line_before_anything_runs(shop, alert, reason):
    Watched(shop, [alert])
    with shop.api as project:
        with pytest.raises(sqlpipe.Refused, match=rf"(?s)sqlpipe.yml:\d+: .*{reason}"):
            project.run("job")
        assert project.check().problems
