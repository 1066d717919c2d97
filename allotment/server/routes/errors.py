"""Failures outside an operation, answered with the same body as one inside."""

from typing import Any

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response

from policy.model.errors import Expected
from services.identity.throttle import Throttled

ACCESS_STATUSES = {"UNAUTHENTICATED": 401, "FORBIDDEN": 403}
_STATUSES = ACCESS_STATUSES | {"NOT_FOUND": 404, "CONFLICT": 409, "LIMIT": 413, "UNAVAILABLE": 503}


def as_graphql_error(error: Expected) -> dict[str, Any]:
    return {"message": str(error), "extensions": {"code": error.code} | ({"field": error.field} if error.field else {})}


def error_response(_: HTTPConnection, error: Exception) -> Response:
    if not isinstance(error, Expected):
        # Starlette raises it again after this answer, and the web server logs it.
        masked = {"message": "Something went wrong on the server. It has been logged."}
        return JSONResponse({"data": None, "errors": [masked | {"extensions": {"code": "INTERNAL"}}]}, 500)
    body = {"data": None, "errors": [as_graphql_error(error)]}
    if isinstance(error, Throttled):
        return JSONResponse(body, 429, {"Retry-After": str(error.retry_after_seconds)})
    return JSONResponse(body, _STATUSES.get(error.code, 400))
