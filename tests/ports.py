"""Ports for servers that must be told one before they start."""

import random
import socket
from contextlib import suppress

_BELOW_THE_SYSTEMS = range(16_000, 32_000)
"""The system hands out higher ones, and so could give one away while its server starts or restarts."""


def free_port():
    while True:
        port = random.SystemRandom().choice(_BELOW_THE_SYSTEMS)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
