"""GraphQL over HTTP."""

import json
from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple, Self

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from strawberry.http import process_result
from strawberry.schema.exceptions import CannotGetOperationTypeError, InvalidOperationTypeError
from strawberry.types.graphql import OperationType

from allotment.server.routes.callers import SMALL_BYTES, caller_of, read_json
from allotment.server.routes.errors import ACCESS_STATUSES
from policy.model.errors import Invalid
from resolvers.root import schema
from schema.context import Context, Services
from services.core.turns import at_most

MAX_BODY_BYTES = 10_000_000
OPERATIONS_AT_ONCE = 16
"""For each person. More wait."""

_OVER_HTTP = {OperationType.QUERY, OperationType.MUTATION}
compact_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class GraphQLRequest(NamedTuple):
    query: str
    variables: dict[str, Any] | None
    operation_name: str | None

    @classmethod
    def of(cls, body: Mapping[str, Any]) -> Self:
        query, variables, name = body.get("query"), body.get("variables"), body.get("operationName")
        if not query or not isinstance(query, str):
            raise Invalid("query: must be given, as text.", field="query")
        if not isinstance(variables, dict | None):
            raise Invalid("variables: must be an object.", field="variables")
        if not isinstance(name, str | None):
            raise Invalid("operationName: must be text.", field="operationName")
        return cls(query, variables, name or None)


async def answer_graphql(services: Services, request: Request) -> Response:
    context = Context(services, await caller_of(services, request, auditors_may_post=True))
    if request.method != "POST":
        raise Invalid("POST a JSON object with a `query`.")
    try:
        async with at_most("operation", OPERATIONS_AT_ONCE):
            query, variables, name = GraphQLRequest.of(await read_json(request, MAX_BODY_BYTES))
            result = await schema.execute(query, variables, context, None, name, _OVER_HTTP)
    except CannotGetOperationTypeError as error:
        raise Invalid(error.as_http_error_reason(), field="operationName") from None
    except InvalidOperationTypeError:
        raise Invalid("Subscriptions run over a websocket, with the protocol graphql-transport-ws.") from None
    codes = (str((error.extensions or {}).get("code")) for error in result.errors or ())
    status = min((ACCESS_STATUSES[code] for code in codes if code in ACCESS_STATUSES), default=200)
    if len(body := compact_json(process_result(result))) <= SMALL_BYTES:
        return Response(body, status, media_type="application/json")
    return StreamingResponse(_in_pieces(body), status, {"Content-Length": str(len(body))}, "application/json")


async def _in_pieces(body: str) -> AsyncIterator[str]:
    """The request keeps its turn until the client has read them, so unread answers cannot pile up."""
    for start in range(0, len(body), SMALL_BYTES):
        yield body[start : start + SMALL_BYTES]
