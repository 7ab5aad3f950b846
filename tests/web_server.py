"""A real HTTP server on loopback, which records what it is sent."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Web:
    url: str = ""
    requests: list = field(default_factory=list)
    replies: dict = field(default_factory=dict)
    """By path: a list of (status, body, headers), of which the last repeats. The path /hang never answers."""
    answer: object = None
    """If set, a function from a request to its reply."""
    closing: threading.Event = field(default_factory=threading.Event)


def _handler(web):
    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            web.requests.append(request := Request(self.command, self.path, dict(self.headers), body))
            if self.path == "/hang":
                web.closing.wait()
                return
            queue = [web.answer(request)] if web.answer else web.replies.get(self.path, [(200, {"ok": True})])
            status, reply, *headers = queue.pop(0) if len(queue) > 1 else queue[0]
            content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
            self.send_response(status)
            kind = {} if isinstance(reply, str) else {"Content-Type": "application/json"}
            for name, value in {"Content-Length": len(content), **kind, **(headers[0] if headers else {})}.items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    return Handler


@pytest.fixture
def serve():
    """Starts a server each time it is called."""
    started = []

    def start(tls=None):
        web = Web()
        server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(web))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        web.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        started.append((web, server))
        return web

    yield start
    for web, server in started:
        web.closing.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def web(serve):
    return serve()
