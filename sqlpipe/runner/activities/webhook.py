"""A request that is answered later, by a call back."""

import json
import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from sqlpipe.connections.http.messages import MAX_BODY_BYTES
from sqlpipe.runner.activities.web import Web
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Seconds, Text
from sqlpipe.spec.errors import SqlpipeError


class Webhook(Web):
    """As `web`, but adds `callBackUri` to the body, and waits for a POST to it.

    The output's `body` is what was posted back.
    """

    listen: Text = "127.0.0.1:0"
    """The address to listen on. Port 0 is any port."""
    callback_url: Text | None = None
    """Where the other side reaches `listen`, if not directly."""
    callback_timeout: Seconds = 600
    """How long to wait for the call back."""

    def run(self, context: Context) -> dict[str, Any]:
        if not isinstance(self.body, dict | None):
            raise SqlpipeError("a webhook's 'body' must be keys and values, so that 'callBackUri' can join them")
        token, replies, answered = secrets.token_urlsafe(24), list[Any](), threading.Event()
        context.workspace.secrets.add(token)

        class Callback(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                size = int(self.headers.get("Content-Length") or 0)
                is_ours = secrets.compare_digest(self.path.rpartition("/")[2], token) and 0 <= size <= MAX_BODY_BYTES
                if is_ours:
                    replies.append(self.rfile.read(size).decode(errors="replace"))
                self.send_response(200 if is_ours else 404)
                self.send_header("Content-Length", "0")
                self.end_headers()
                if is_ours:
                    answered.set()

            def log_message(self, *_: Any) -> None: ...

        host, _, port = self.listen.rpartition(":")
        with ThreadingHTTPServer((host, int(port)), Callback) as server, context.workspace.connections.idle():
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            try:
                base = self.callback_url or f"http://{host}:{server.server_port}"
                body = {**(self.body or {}), "callBackUri": f"{base.rstrip('/')}/{token}"}
                status = self.model_copy(update={"body": body}).send(context).status
                with context.control.stoppable(answered.set):
                    answered.wait(self.callback_timeout)
            finally:
                server.shutdown()
        context.control.check()
        if not replies:
            raise SqlpipeError(f"no call back came in {self.callback_timeout:g} s")
        with suppress(ValueError):
            replies[0] = json.loads(replies[0])
        return {"status": status, "body": replies[0]}
