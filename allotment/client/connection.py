"""GraphQL and files, over HTTP and websockets."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import urllib3

from allotment.client.errors import AllotmentError, Unreachable
from allotment.client.pools import may_have_arrived, pool_for, request_timeout
from allotment.client.saved_login import Login

if TYPE_CHECKING:
    from websockets.sync.client import ClientConnection

# The library would print a traceback for what it then raises too.
_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())


class Socket:
    def __init__(self, socket: "ClientConnection") -> None:
        self._socket = socket

    def begin(self, id: str, operation: str, variables: Mapping[str, object]) -> None:
        payload = {"query": operation, "variables": variables}
        self._socket.send(json.dumps({"id": id, "type": "subscribe", "payload": payload}))

    def next(self) -> tuple[str, dict[str, Any] | None]:
        """An operation's id, and its data or, once it is complete, None."""
        while (message := json.loads(self._socket.recv()))["type"] not in ("next", "error", "complete"):
            pass
        if message["type"] == "complete":
            return message["id"], None
        return message["id"], _data(message["payload"] if message["type"] == "next" else {"errors": message["payload"]})


class Connection:
    def __init__(self, login: Login) -> None:
        self.url, self._token = login
        if not (self._token.isascii() and self._token.isprintable()):
            raise AllotmentError("The token holds characters that no token does.", "UNAUTHENTICATED")
        self._headers = {"Authorization": f"Bearer {self._token}"}
        with self._raising_unreachable():
            self._http = pool_for(self.url)

    def close(self) -> None:
        self._http.clear()

    def ask(self, operation: str, /, **variables: object) -> Any:
        """The value of the operation's first field."""
        return next(iter(self.ask_all(operation, **variables).values()))

    def ask_all(self, operation: str, /, **variables: object) -> dict[str, Any]:
        body = json.dumps({"query": operation, "variables": variables})
        headers = self._headers | {"Content-Type": "application/json"}
        timeout = request_timeout(300, sends_much=len(body) > 10_000)
        with self._raising_unreachable():
            reply = self._http.request("POST", f"{self.url}/graphql", body.encode(), headers=headers, timeout=timeout)
        return self.data_of(reply)

    def pages(self, operation: str, /, **variables: object) -> Iterator[Any]:
        """Every node of a connection. The operation takes `$after` and selects `pageInfo { hasNextPage endCursor }`."""
        after = None
        while True:
            page = self.ask(operation, after=after, **variables)
            yield from page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]

    @contextmanager
    def transfer(
        self,
        method: str,
        path: str,
        params: Mapping[str, object] | None = None,
        content: Iterable[bytes] | None = None,
        size: int | None = None,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """A file going up or coming down, for as long as it takes. The reply has yet to be read."""
        values = {
            name: json.dumps(value) if isinstance(value, bool) else value for name, value in (params or {}).items()
        }
        url = self.url + path + (f"?{urlencode(values, doseq=True)}" if values else "")
        headers = self._headers | ({} if size is None else {"Content-Length": str(size)})
        options: dict[str, Any] = {
            "timeout": request_timeout(None, sends_much=content is not None),
            "preload_content": False,
        }
        with (
            self._raising_unreachable(),
            self._http.request(method, url, body=content, headers=headers, **options) as reply,
        ):
            if not 200 <= reply.status < 300:
                self.data_of(reply)
                raise self._unexpected_reply(reply)
            yield reply

    def data_of(self, reply: urllib3.BaseHTTPResponse) -> dict[str, Any]:
        result = reply.json() if "json" in reply.headers.get("content-type", "") else None
        if not isinstance(result, dict) or not result.keys() & {"data", "errors"}:
            raise self._unexpected_reply(reply)
        return _data(result)

    def _unexpected_reply(self, reply: urllib3.BaseHTTPResponse) -> Unreachable:
        message = f"{self.url} answered with HTTP {reply.status}, and not as Allotment does."
        # A proxy in front answers so if the server dies, or is slow, after it has the request.
        return Unreachable(message, may_have_arrived=reply.status in (502, 504))

    def subscribe(self, *operations: str, **variables: object) -> Iterator[tuple[str, Any]]:
        """Each event's field name and value, until the first of the operations completes."""
        with self.socket() as socket:
            for id, operation in enumerate(operations):
                socket.begin(str(id), operation, variables)
            while data := socket.next()[1]:
                yield next(iter(data.items()))

    @contextmanager
    def socket(self) -> Iterator[Socket]:
        from websockets.exceptions import WebSocketException
        from websockets.sync.client import connect
        from websockets.typing import Subprotocol

        address = f"{self.url.replace('http', 'ws', 1)}/graphql"
        greeting = {"type": "connection_init", "payload": {"authorization": f"Bearer {self._token}"}}
        try:
            protocols = [Subprotocol("graphql-transport-ws")]
            with connect(address, subprotocols=protocols, max_size=None, logger=_log) as socket:
                socket.send(json.dumps(greeting))
                socket.recv()
                yield Socket(socket)
        except BrokenPipeError:
            raise  # Of the caller's own output. The library has other errors for its socket.
        except (OSError, WebSocketException) as error:
            raise Unreachable(f"Lost the connection to Allotment at {self.url}: {error}") from error

    @contextmanager
    def _raising_unreachable(self) -> Iterator[None]:
        try:
            yield
        except urllib3.exceptions.HTTPError as error:
            message = f"Cannot reach Allotment at {self.url}: {error.__cause__ or error}"
            raise Unreachable(message, may_have_arrived=may_have_arrived(error)) from error


def _data(result: dict[str, Any]) -> dict[str, Any]:
    if errors := result.get("errors"):
        raise AllotmentError.of(errors[0])
    data: dict[str, Any] = result["data"]
    return data
