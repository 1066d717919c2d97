"""GraphQL over HTTP and over a socket."""

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.websockets import WebSocket
from strawberry.asgi import GraphQL
from strawberry.exceptions import ConnectionRejectionError
from strawberry.subscriptions import GRAPHQL_TRANSPORT_WS_PROTOCOL

from policy.errors import Expected
from resolvers.root import schema
from schema.context import Context, Services
from services.accounts import authenticate

STATUS_OF_CODE = {"UNAUTHENTICATED": 401, "FORBIDDEN": 403}


def error_response(_: Request, error: Exception) -> Response:
    """An expected failure outside an operation, with the same body as one inside."""
    code = error.code if isinstance(error, Expected) else "INTERNAL"
    status = STATUS_OF_CODE.get(code) or {"UNAVAILABLE": 503, "NOT_FOUND": 404}.get(code, 400)
    return JSONResponse({"data": None, "errors": [{"message": str(error), "extensions": {"code": code}}]}, status)


class GraphQLEndpoint(GraphQL[Context, None]):
    def __init__(self, services: Services) -> None:
        super().__init__(
            schema,
            graphql_ide=None,
            allow_queries_via_get=False,
            subscription_protocols=[GRAPHQL_TRANSPORT_WS_PROTOCOL],
        )
        self._services = services

    async def get_context(self, request: Request | WebSocket, response: Response | WebSocket) -> Context:
        if isinstance(request, WebSocket):
            return Context(self._services)
        return Context(self._services, await authenticate(self._services.cluster, request.headers.get("authorization")))

    async def on_ws_connect(self, context: Context) -> None:
        parameters = context.connection_params or {}
        try:
            context.signed_in = await authenticate(self._services.cluster, str(parameters.get("authorization")))
        except Expected as error:
            raise ConnectionRejectionError from error

    def create_response(self, response_data: Any, sub_response: Response) -> Response:
        for error in response_data.get("errors", ()):
            if status := STATUS_OF_CODE.get(error.get("extensions", {}).get("code")):
                sub_response.status_code = status
        return super().create_response(response_data, sub_response)
