"""Who is behind a request, and what they sent."""

import json
from dataclasses import replace
from typing import Any

from starlette.requests import ClientDisconnect, HTTPConnection, Request

from policy.model.errors import Invalid, OverLimit
from schema.context import Services
from services.core.access import Caller
from services.core.paging import parse_id
from services.core.turns import take_large_turn

SESSION_COOKIE = "allot_session"
SEEN_HEADER = "Allot-Seen-Revision"
SMALL_BYTES = 100_000
MAX_JSON_PARTS = 1_000_000


async def caller_of(services: Services, request: Request, *, auditors_may_post: bool = False) -> Caller:
    """From here on, the request takes its turn as that person's work. Unless a route says so, auditors only GET."""
    caller = await authenticate(services, request)
    if request.method not in ("GET", "HEAD") and not auditors_may_post:
        caller.refuse_auditor()
    services.cluster.turns.begin(caller.username)
    seen = request.headers.get(SEEN_HEADER)
    return caller if seen is None else replace(caller, seen_revision=parse_id(seen, SEEN_HEADER))


async def authenticate(services: Services, connection: HTTPConnection, authorization: str | None = None) -> Caller:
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
                if len(body) > SMALL_BYTES:
                    await take_large_turn()
                if len(body) > max_bytes:
                    break
    except ClientDisconnect:
        raise Invalid("The request ended early.") from None
    if max(declared, len(body)) > max_bytes:
        raise OverLimit(f"A request's body may be at most {max_bytes:,} bytes.")
    return json_object(body)


def json_object(text: str | bytearray) -> dict[str, Any]:
    # Ten megabytes of empty lists would take a second to read, and hundreds of megabytes.
    raw = text.encode(errors="replace") if isinstance(text, str) else text
    if len(raw) > MAX_JSON_PARTS and sum(map(raw.count, b",[{")) > MAX_JSON_PARTS:
        raise OverLimit(f"A request may hold {MAX_JSON_PARTS:,} commas and brackets.")
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The request is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Invalid("The request must be one JSON object.")
    return value
