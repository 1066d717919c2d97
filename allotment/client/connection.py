"""GraphQL and files, over HTTP and websockets."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import httpx

from allotment.client.errors import AllotmentError, Unreachable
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
        headers = {b"Authorization": f"Bearer {self._token}".encode(errors="replace")}
        # Loading the certificate authorities takes longer than most commands do.
        verify = self.url.startswith("https:")
        self._http = httpx.Client(headers=headers, timeout=httpx.Timeout(300, connect=10), verify=verify)

    def close(self) -> None:
        self._http.close()

    def ask(self, operation: str, /, **variables: object) -> Any:
        """The value of the operation's first field."""
        return next(iter(self.ask_all(operation, **variables).values()))

    def ask_all(self, operation: str, /, **variables: object) -> dict[str, Any]:
        body = json.dumps({"query": operation, "variables": variables})
        with self._reaching():
            reply = self._http.post(f"{self.url}/graphql", content=body, headers={"Content-Type": "application/json"})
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
    def transfer(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """A file going up or coming down, for as long as it takes. The reply has yet to be read."""
        patient = httpx.Timeout(None, connect=10)
        with self._reaching(), self._http.stream(method, self.url + path, timeout=patient, **options) as reply:
            if not reply.is_success:
                self.data_of(reply)
                reply.raise_for_status()
            yield reply

    def data_of(self, reply: httpx.Response) -> dict[str, Any]:
        result = json.loads(reply.read()) if "json" in reply.headers.get("content-type", "") else None
        if not isinstance(result, dict) or not result.keys() & {"data", "errors"}:
            raise Unreachable(f"{self.url} answered with HTTP {reply.status_code}, and not as Allotment does.")
        return _data(result)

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
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.LocalProtocolError:
            raise AllotmentError("The token holds characters that no token does.", "UNAUTHENTICATED") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unreachable(f"Cannot reach Allotment at {self.url}: {error}") from error


def _data(result: dict[str, Any]) -> dict[str, Any]:
    if errors := result.get("errors"):
        raise AllotmentError.of(errors[0])
    data: dict[str, Any] = result["data"]
    return data
