"""The one client that a command uses, and the lookups that several need."""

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


def currency() -> str:
    return str(ask("{ settings { currency } }")["currency"])


def job_number(name: str) -> str:
    """The id that GraphQL takes, for a name such as 42, 42_7 or 42_all."""
    return client().job(name).number if "_" in name else name
