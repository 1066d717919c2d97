"""Machines that are network namespaces, joined by one cable and with no way out."""

import ctypes
import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.require import require

_CLONE_NEWNET = 0x40000000
ADDRESSES = "10.77.0.1", "10.77.0.2"


def _ip(*words):
    subprocess.run(["ip", *words], check=True)


@contextmanager
def two_machines():
    """Gives their names."""
    require("root and iproute2, for network namespaces", os.geteuid() == 0 and shutil.which("ip"))
    names = [f"allot-{secrets.token_hex(4)}" for _ in ADDRESSES]
    try:
        for name in names:
            _ip("netns", "add", name)
        _ip("-n", names[0], "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", names[1])
        for name, address in zip(names, ADDRESSES, strict=True):
            _ip("-n", name, "address", "add", f"{address}/24", "dev", "cable")
            for link in "lo", "cable":
                _ip("-n", name, "link", "set", link, "up")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


@contextmanager
def on_machine(name):
    """The sockets and processes that this thread makes meanwhile are that machine's."""
    with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{name}") as away:
        _enter(away)
        try:
            yield
        finally:
            _enter(home)


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")
