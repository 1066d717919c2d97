"""Who is behind a request, and what they sent."""

import json
from typing import Any

from starlette.requests import ClientDisconnect, HTTPConnection, Request

from policy.model.errors import Invalid, OverLimit
from schema.context import Services
from services.core.access import Caller

SESSION_COOKIE = "allot_session"


async def caller_of(services: Services, connection: HTTPConnection, authorization: str | None = None) -> Caller:
    """By API token or by the browser's cookie. It counts towards the person's request rate."""
    authorization = authorization or connection.headers.get("authorization")
    caller = await services.authenticator.caller(authorization, connection.cookies.get(SESSION_COOKIE))
    services.requests.take(caller.username)
    return caller


async def read_json(request: Request, max_bytes: int) -> dict[str, Any]:
    # No form on another site can send this type, whatever its browser does about Origin.
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise Invalid("POST a JSON object, with `Content-Type: application/json`.")
    declared, body = int(request.headers.get("content-length", 0)), bytearray()
    try:
        if declared <= max_bytes:
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    break
    except ClientDisconnect:
        raise Invalid("The request ended early.") from None
    if max(declared, len(body)) > max_bytes:
        raise OverLimit(f"A request's body may be at most {max_bytes:,} bytes.")
    return json_object(body)


def json_object(text: str | bytearray) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The request is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Invalid("The request must be one JSON object.")
    return value
