"""Uvicorn, as Allotment runs it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from allotment.server.routes.errors import as_graphql_error
from allotment.server.routes.graphql import MAX_BODY_BYTES
from policy.model.errors import OverLimit

MAX_HEADER_BYTES = 100_000


class _BoundedHeaders(HttpToolsProtocol):
    """The parser would keep headers of any length, from anyone, before a route could refuse them."""

    _held = 0

    def data_received(self, data: bytes) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > MAX_HEADER_BYTES:
            refusal = as_graphql_error(OverLimit(f"A request's headers may be at most {MAX_HEADER_BYTES:,} bytes."))
            head = "HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-type: application/json\r\nconnection: close"
            self.transport.write(f"{head}\r\n\r\n{json.dumps({'data': None, 'errors': [refusal]})}".encode())
            self.transport.close()

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)


class _DrainedSockets(WebSocketsSansIOProtocol):
    async def send(self, message: Any) -> None:
        """Ends when the message has left, and not when it is buffered, so that unread ones cannot pile up."""
        await super().send(message)
        if message["type"] == "websocket.send":
            await self.writable.wait()


class WebServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                http=_BoundedHeaders,
                ws=_DrainedSockets,
                log_config=None,
                access_log=False,
                lifespan="off",
                server_header=False,
                ws_max_size=MAX_BODY_BYTES,
                # A compressor for each socket would cost more than it saves on messages this small.
                ws_per_message_deflate=False,
                timeout_graceful_shutdown=3,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The server handles signals itself, since the scheduler and the database must stop after the API."""
        yield
