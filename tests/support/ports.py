"""Ports that are still free when a program that is slow to start comes to bind them."""

import itertools
import os
import random
import socket
from contextlib import suppress

# Below those that the kernel hands out, and apart from other pytest workers'.
_EACH = 500
_FIRST = 20_000 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw23")[2:]) % 24 * _EACH
_ports = itertools.cycle(random.sample(range(_FIRST, _FIRST + _EACH), _EACH))


def free_port():
    for port in itertools.islice(_ports, _EACH):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError(f"No port is free from {_FIRST} on.")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
