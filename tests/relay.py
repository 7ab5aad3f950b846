"""Stands between sqlpipe and a server on loopback, to count what passes and to break the line."""

import socket
import threading
from contextlib import suppress

import pytest


class Relay:
    def __init__(self, port):
        self._port, self._listener, self._sockets = port, socket.create_server(("127.0.0.1", 0)), []
        self.port, self.received = self._listener.getsockname()[1], 0
        self.on_request = self.on_reply = lambda data: None
        """Each sees the bytes first. It may return 'drop', 'hang', or for a request an answer to give in its place."""
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
                self._sockets += [client, server]
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target, is_request):
        with suppress(OSError):
            while data := source.recv(2**16):
                self.received += 0 if is_request else len(data)
                verdict = (self.on_request if is_request else self.on_reply)(data)
                if verdict == "hang":
                    return
                if verdict:
                    source.sendall(b"" if verdict == "drop" else verdict)
                    break
                target.sendall(data)
        for end in (source, target):
            _hang_up(end)

    def close(self):
        for end in (self._listener, *self._sockets):
            _hang_up(end)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()


@pytest.fixture
def relayed(shop):
    """Makes the project's connection `lake` reach a place through a relay."""
    relays = []

    def start(place, **settings):
        relays.append(relay := Relay(place.port))
        rerouted = {key: value.replace(f":{place.port}", f":{relay.port}") for key, value in place.profile.items()}
        shop.profile(lake=rerouted | settings)
        return relay

    yield start
    for relay in relays:
        relay.close()
