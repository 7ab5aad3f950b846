"""Sends one message to one channel."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sqlpipe.runner.activities.web import Web
from sqlpipe.runner.alerts import messages
from sqlpipe.runner.alerts.messages import Message
from sqlpipe.runner.context import Workspace
from sqlpipe.runner.preview import context_of
from sqlpipe.runner.runs import in_background
from sqlpipe.spec.alerts import Alert, Email, Hook
from sqlpipe.spec.errors import SqlpipeError

_BODIES: dict[str, Callable[[Message], dict[str, Any]]] = {
    "slack": messages.slack,
    "teams": messages.teams,
    "webhook": messages.webhook,
}


def address_of(alert: Alert, workspace: Workspace) -> Hook | Email | None:
    """None if its URL is empty, which turns it off."""
    address: Hook | Email | None = getattr(alert.channel.evaluate({}), alert.kind)
    if isinstance(address, Hook):
        workspace.secrets.add([address.url, *(part for part in urlsplit(address.url)[2:4] if len(part) >= 12)])
    elif address:
        workspace.secrets.add(address.password)
    return address


def send(message: Message, kind: str, address: Hook | Email, workspace: Workspace) -> None:
    if isinstance(address, Email):
        if refused := _mail(message, address, workspace.catalog.folder):
            workspace.listener.notice("", f"the mail server would not take an alert for {', '.join(refused)}")
        return
    body = json.dumps(_BODIES[kind](message), ensure_ascii=False).encode(errors="replace")
    headers = {"Content-Type": "application/json; charset=utf-8"} | address.headers
    request = Web(url=address.url, method="POST", headers=headers, body=body, request_timeout=address.timeout)
    context = context_of(workspace)
    try:
        in_background(lambda: request.send(context), context.control)
    except SqlpipeError as error:
        error.hint = error.hint.replace("'request_timeout'", "'timeout'")
        raise


def _mail(message: Message, email: Email, folder: Path) -> list[str]:
    """Returns the recipients that the server refused, if it took others."""
    import smtplib
    import ssl
    from email.message import EmailMessage
    from email.policy import SMTP
    from email.utils import formatdate, make_msgid

    letter = EmailMessage(SMTP.clone(cte_type="7bit"))
    # `=?` would begin an encoded word, which may stand for a line break.
    letter["Subject"] = messages.cut(message.heading, 200).replace("=?", "= ?")
    letter["From"], letter["To"], letter["Date"] = email.sender, ", ".join(email.to), formatdate(usegmt=True)
    letter["Message-ID"], letter["Auto-Submitted"] = make_msgid(domain=email.sender.split("@")[1]), "auto-generated"
    letter.set_content(message.text)
    security = email.security or ("tls" if email.port == 465 else "starttls")
    port = email.port or {"tls": 465, "starttls": 587, "none": 25}[security]
    try:
        trust = ssl.create_default_context(cafile=email.ca_file and folder / Path(email.ca_file).expanduser())
    except OSError as error:
        raise SqlpipeError(f"'ca_file' cannot be read: {error.strerror or error}") from None
    try:
        with (
            smtplib.SMTP_SSL(email.host, port, timeout=email.timeout, context=trust)
            if security == "tls"
            else smtplib.SMTP(email.host, port, timeout=email.timeout)
        ) as server:
            if security == "starttls":
                server.starttls(context=trust)
            if email.username and email.password:
                server.login(email.username, email.password)
            return list(server.send_message(letter, email.sender, email.to))
    except UnicodeError:
        raise SqlpipeError("a mail server's host, username and password must be ASCII") from None
    except OSError as error:
        hints = {
            smtplib.SMTPNotSupportedError: "For a relay that has no TLS, set 'security: none'.",
            smtplib.SMTPAuthenticationError: "Check 'username' and 'password'.",
            ssl.SSLCertVerificationError: "For a private authority, give its certificate as 'ca_file'.",
        }
        raise SqlpipeError(f"mail to {email.host}:{port} failed: {error}", hint=hints.get(type(error), "")) from None
