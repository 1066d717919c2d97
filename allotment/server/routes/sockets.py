"""GraphQL over a websocket. A socket lasts only while its credential is good and its client keeps reading."""

import asyncio
import logging
from collections import defaultdict
from contextlib import nullcontext, suppress
from datetime import timedelta
from typing import Any, NamedTuple, cast

from graphql import GraphQLError, OperationType, get_operation_ast
from starlette.requests import Request
from starlette.responses import Response
from starlette.websockets import WebSocket
from strawberry.asgi import ASGIWebSocketAdapter, GraphQL
from strawberry.http.exceptions import NonJsonMessageReceived, WebSocketDisconnected
from strawberry.subscriptions import GRAPHQL_TRANSPORT_WS_PROTOCOL
from strawberry.subscriptions.protocols.graphql_transport_ws.handlers import BaseGraphQLTransportWSHandler, Operation
from strawberry.subscriptions.protocols.graphql_transport_ws.types import (
    ConnectionInitMessage,
    Message,
    SubscribeMessage,
)

from allotment.server.routes.callers import authenticate, json_object
from allotment.server.routes.errors import as_graphql_error
from allotment.server.routes.graphql import MAX_BODY_BYTES, OPERATIONS_AT_ONCE, GraphQLRequest, compact_json
from policy.model.errors import Expected, Invalid, OverLimit
from resolvers.limits import read_document, validated
from resolvers.root import schema
from schema.context import Context, Services
from services.core.access import Caller
from services.core.errors import Unauthenticated
from services.core.turns import at_most, end_large_turn
from services.identity.credential_watch import CredentialWatch

log = logging.getLogger(__name__)

MAX_OPERATIONS_PER_SOCKET = 200
MAX_PER_PERSON = 1000
"""Of sockets, and of open operations on all of them."""
MAX_SUBSCRIBED_TEXT = 1_000_000
"""In the queries and variables of a person's open subscriptions, which stay in memory."""
TIMEOUT_SECONDS = 10

# Clients of graphql-ws connect again after each of these.
_FORBIDDEN, _TRY_AGAIN_LATER = 4403, 1013


class _Admitted(NamedTuple):
    size: int
    is_subscription: bool


class _Handler(BaseGraphQLTransportWSHandler[Context, None]):
    view: "GraphQLSockets"
    _authorization: str | None = None
    _ending: tuple[Expected, list[str]] | None = None

    async def handle(self) -> None:
        self._admitted: dict[str, _Admitted] = {}
        try:
            async with asyncio.timeout(None) as self._deadline:
                await super().handle()
        except TimeoutError:
            with suppress(TimeoutError, WebSocketDisconnected, RuntimeError):
                await asyncio.wait_for(self._close_with_reason(), 1)
        finally:
            if caller := self.context.signed_in:
                self.view.watch.discard(self._on_revoked)
                self.view.sockets[caller.username].remove(self)

    def _end(self, why: Expected) -> None:
        if self._ending is None:
            if caller := self.context.signed_in:
                log.info("Closing a socket of %s: %s", caller.username, why)
            self._ending = why, list(self.operations)
            self._deadline.reschedule(0)

    def _on_revoked(self) -> None:
        self._end(Unauthenticated("This sign-in or token has ended."))

    async def _close_with_reason(self) -> None:
        assert self._ending
        why, open_ids = self._ending
        for id in open_ids:
            await self.websocket.send_json({"id": id, "type": "error", "payload": [as_graphql_error(why)]})
        code = _FORBIDDEN if isinstance(why, Unauthenticated) else _TRY_AGAIN_LATER
        await self.websocket.close(code, f"{why.code}: {why}".encode("ascii", "ignore")[:120].decode())

    async def _caller(self) -> Caller:
        return await authenticate(
            self.context.services, cast(ASGIWebSocketAdapter, self.websocket).ws, self._authorization
        )

    async def handle_connection_init(self, message: ConnectionInitMessage) -> None:
        parameters = message["payload"] = message.get("payload") or {}
        if isinstance(parameters, dict) and not self.connection_init_received:
            given = parameters.get("authorization") or parameters.get("Authorization")
            self._authorization = str(given) if given else None
            try:
                caller = await self._caller()
                if len(self.view.sockets[caller.username]) >= MAX_PER_PERSON:
                    raise OverLimit(f"A person may have {MAX_PER_PERSON:,} sockets open.")
            except Expected as error:
                self._end(error)
                await asyncio.Future()
            self.context.signed_in = caller
            self.context.cluster.turns.begin(caller.username)
            self.view.sockets[caller.username].add(self)
            self.view.watch.add(caller, self._on_revoked)
        await super().handle_connection_init(message)

    async def handle_subscribe(self, message: SubscribeMessage) -> None:
        if not isinstance(message["id"], str) or not isinstance(message["payload"], dict):
            await self.handle_invalid_message("Failed to parse message")
            return
        if self.connection_acknowledged and message["id"] not in self.operations:
            try:
                admitted = self._admitted[message["id"]] = await self._admit(GraphQLRequest.of(message["payload"]))
            except (Expected, GraphQLError) as error:
                refusal = as_graphql_error(error) if isinstance(error, Expected) else _syntax_error(error)
                await self.send_message(cast(Message, {"id": message["id"], "type": "error", "payload": [refusal]}))
                return
            validated.set(is_validated := asyncio.get_running_loop().create_future())
            await super().handle_subscribe(message)
            open_sizes, task = self.view.open_sizes[self.context.caller.username], self.operations[message["id"]].task
            assert task
            open_sizes[task] = admitted.size
            task.add_done_callback(open_sizes.pop)
            if admitted.is_subscription:
                # A later message must not overtake it, or it would miss what that one causes.
                await asyncio.wait([is_validated, task], return_when=asyncio.FIRST_COMPLETED)
        else:
            await super().handle_subscribe(message)

    async def _admit(self, request: GraphQLRequest) -> _Admitted:
        username = self.context.caller.username
        if len(self.operations) >= MAX_OPERATIONS_PER_SOCKET:
            raise OverLimit(f"A socket may have {MAX_OPERATIONS_PER_SOCKET} operations open.")
        if len(open_sizes := self.view.open_sizes[username]) >= MAX_PER_PERSON:
            raise OverLimit(f"A person may have {MAX_PER_PERSON:,} subscriptions open.")
        self.context.services.requests.take(username)
        try:
            operation = get_operation_ast((await read_document(request.query)).tree, request.operation_name)
        finally:
            end_large_turn()
        if operation is None:
            raise Invalid("operationName: must name one operation of the query.", field="operationName")
        # As over HTTP, it then sees all that was committed before it. A subscription must begin listening at once.
        if operation.operation is not OperationType.SUBSCRIPTION:
            self.context.services.requests.give_back(username)
            await self._caller()
        is_subscription = operation.operation is OperationType.SUBSCRIPTION
        size = len(request.query) + len(compact_json(request.variables))
        if size + sum(open_sizes.values()) > (MAX_SUBSCRIBED_TEXT if is_subscription else 2 * MAX_BODY_BYTES):
            raise OverLimit("The operations that this person has open are too large together. Close some first.")
        return _Admitted(size, is_subscription)

    async def run_operation(self, operation: Operation[Context, None]) -> None:
        self.context.cluster.turns.begin(self.context.caller.username)
        lasts = self._admitted.pop(operation.id).is_subscription
        async with nullcontext() if lasts else at_most("operation", OPERATIONS_AT_ONCE):
            await super().run_operation(operation)

    async def handle_complete(self, message: Any) -> None:
        await self.cleanup_operation(str(message["id"]))

    async def handle_task_exception(self, error: Exception) -> None:
        if not isinstance(error, WebSocketDisconnected):
            await super().handle_task_exception(error)

    async def send_message(self, message: Message) -> None:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await self.websocket.send_json(message)
        except TimeoutError:
            self._end(OverLimit(f"Nothing was read from this socket for {TIMEOUT_SECONDS} seconds."))
            raise WebSocketDisconnected from None
        except RuntimeError:  # It has been closed.
            raise WebSocketDisconnected from None
        finally:
            end_large_turn()
        # Sending seldom waits, and a long backlog must not keep the server from everyone else.
        await asyncio.sleep(0)


def _syntax_error(error: GraphQLError) -> dict[str, Any]:
    return {**error.formatted, "extensions": {"code": "INVALID"}}


class GraphQLSockets(GraphQL[Context, None]):
    graphql_transport_ws_handler_class = _Handler

    def __init__(self, services: Services, watch: CredentialWatch) -> None:
        super().__init__(
            schema,
            subscription_protocols=[GRAPHQL_TRANSPORT_WS_PROTOCOL],
            connection_init_wait_timeout=timedelta(seconds=TIMEOUT_SECONDS),
            max_subscriptions_per_connection=None,
        )
        self._services, self.watch = services, watch
        self.sockets: defaultdict[str, set[_Handler]] = defaultdict(set)
        self.open_sizes: defaultdict[str, dict[asyncio.Task[None], int]] = defaultdict(dict)

    async def get_context(self, request: Request | WebSocket, response: Response | WebSocket) -> Context:
        return Context(self._services)

    def _check_websocket_origin(self, request: WebSocket) -> bool:
        """`Guard` has checked it already, as for every route."""
        return True

    def encode_json(self, data: object) -> str:
        return compact_json(data)

    def decode_json(self, data: str | bytes) -> object:
        try:
            return json_object(str(data))
        except Expected as error:
            raise NonJsonMessageReceived from error
