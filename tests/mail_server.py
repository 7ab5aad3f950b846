"""A real SMTP server on loopback, in each of the ways that one is secured."""

import ssl
from dataclasses import dataclass, field
from email import message_from_bytes, policy

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from ports import free_port

USERNAME, PASSWORD = "etl", "mail-pass-8731"


@dataclass
class Mail:
    settings: dict
    """An alert's `email` for this server."""
    letters: list = field(default_factory=list)
    recipients: list = field(default_factory=list)
    is_busy: bool = False

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.is_busy:
            return "451 try later"
        if "username" in self.settings and not session.authenticated:
            return "530 sign in first"
        self.letters.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients.append(envelope.rcpt_tos)
        return "250 OK"


def _sign_in(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login, given.password) == (USERNAME.encode(), PASSWORD.encode()), handled=False)


@pytest.fixture
def serve_mail(tmp_path):
    started = []

    def start(security="starttls"):
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        port = free_port()
        authority.cert_pem.write_to_path(ca_file := tmp_path / f"ca-{port}.pem")
        mail = Mail({"to": "ops@example.com", "from": "etl@example.com", "host": "127.0.0.1", "port": port})
        mail.settings["security"] = security
        if security != "none":
            mail.settings |= {"username": USERNAME, "password": PASSWORD, "ca_file": str(ca_file)}
        options = {
            "starttls": {"tls_context": tls, "require_starttls": True},
            "tls": {"ssl_context": tls, "auth_require_tls": False},
            "none": {},
        }[security]
        server = Controller(mail, "127.0.0.1", port, server_hostname="mail.test", authenticator=_sign_in, **options)
        server.start()
        started.append(server)
        return mail

    yield start
    for server in started:
        server.stop()
