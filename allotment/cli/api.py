"""The one client that a command uses."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from allotment.client import Client
from allotment.client.connection import Connection


@cache
def client() -> Client:
    return Client()


def connection() -> Connection:
    return client().connection


def ask(operation: str, /, **variables: object) -> Any:
    return connection().ask(operation, **variables)


def pages(operation: str, /, **variables: object) -> Iterator[Any]:
    return connection().pages(operation, **variables)
