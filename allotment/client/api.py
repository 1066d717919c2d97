"""The command line's side of the GraphQL API."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import httpx

from allotment.client.saved_login import Login, saved_login
from policy.model.errors import Expected

DEFAULT_URL = "http://127.0.0.1:8080"


class ApiError(Expected):
    """The server said no, or could not be reached."""

    code = "API"


class Unreachable(ApiError):
    pass


@cache
def login() -> Login:
    url, token = os.environ.get("ALLOT_URL", "").rstrip("/"), os.environ.get("ALLOT_TOKEN", "").strip()
    if url and token:
        return Login(url, token)
    saved = saved_login()
    if token:
        return Login(saved.url if saved else DEFAULT_URL, token)
    # A saved token goes to its own server and no other.
    if saved and url in ("", saved.url):
        return saved
    raise ApiError("Set ALLOT_URL and ALLOT_TOKEN, or run `allot login`.")


def use_login(given: Login) -> None:
    """For the rest of this command. Call it before anything is asked."""
    if not given.token:
        raise ApiError("No token was given. Make one in the console.")
    os.environ.update(ALLOT_URL=given.url, ALLOT_TOKEN=given.token)


@cache
def http() -> httpx.Client:
    url, token = login()
    headers = {b"Authorization": f"Bearer {token}".encode(errors="replace")}
    # Loading the certificate authorities takes longer than most commands do.
    return httpx.Client(headers=headers, timeout=httpx.Timeout(300, connect=10), verify=url.startswith("https:"))


def ask(operation: str, /, **variables: object) -> Any:
    """The value of the operation's first field."""
    return next(iter(ask_all(operation, **variables).values()))


def ask_all(operation: str, /, **variables: object) -> dict[str, Any]:
    body = json.dumps({"query": operation, "variables": variables})
    with _reaching() as url:
        reply = http().post(f"{url}/graphql", content=body, headers={"Content-Type": "application/json"})
    return data_of(reply)


@contextmanager
def transfer(method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
    """A file going up or coming down, for as long as it takes. The reply has yet to be read."""
    patient = httpx.Timeout(None, connect=10)
    with _reaching() as url, http().stream(method, url + path, timeout=patient, **options) as reply:
        if not reply.is_success:
            data_of(reply)
            reply.raise_for_status()
        yield reply


def data_of(reply: httpx.Response) -> dict[str, Any]:
    result = json.loads(reply.read()) if "json" in reply.headers.get("content-type", "") else None
    if not isinstance(result, dict) or not result.keys() & {"data", "errors"}:
        raise Unreachable(f"{login().url} answered with HTTP {reply.status_code}, and not as Allotment does.")
    return _data(result)


@contextmanager
def _reaching() -> Iterator[str]:
    url = login().url
    try:
        yield url
    except httpx.LocalProtocolError:
        raise ApiError("The token holds characters that no token does.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unreachable(f"Cannot reach Allotment at {url}: {error}") from error


def pages(operation: str, /, **variables: object) -> Iterator[Any]:
    """Every node of a connection. The operation takes `$after` and selects `pageInfo { hasNextPage endCursor }`."""
    after = None
    while True:
        page = ask(operation, after=after, **variables)
        yield from page["nodes"]
        if not page["pageInfo"]["hasNextPage"]:
            return
        after = page["pageInfo"]["endCursor"]


def subscribe(*operations: str, **variables: object) -> Iterator[tuple[str, Any]]:
    """Each event's field name and value, until the first of the operations completes."""
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import connect
    from websockets.typing import Subprotocol

    url, token = login()
    try:
        address = f"{url.replace('http', 'ws', 1)}/graphql"
        with connect(address, subprotocols=[Subprotocol("graphql-transport-ws")], max_size=None) as socket:
            socket.send(json.dumps({"type": "connection_init", "payload": {"authorization": f"Bearer {token}"}}))
            socket.recv()
            for id, operation in enumerate(operations):
                payload = {"query": operation, "variables": variables}
                socket.send(json.dumps({"id": str(id), "type": "subscribe", "payload": payload}))
            while (message := json.loads(socket.recv()))["type"] != "complete":
                if message["type"] in ("next", "error"):
                    result = message["payload"] if message["type"] == "next" else {"errors": message["payload"]}
                    yield next(iter(_data(result).items()))
    except (OSError, WebSocketException) as error:
        raise Unreachable(f"Lost the connection to Allotment at {url}: {error}") from error


def _data(result: dict[str, Any]) -> dict[str, Any]:
    if errors := result.get("errors"):
        raise ApiError(" ".join(errors[0]["message"].split()))
    data: dict[str, Any] = result["data"]
    return data
