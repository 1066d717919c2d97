"""What holds for every route: other origins are turned away, and browsers are told to load nothing from outside."""

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from allotment.server.routes.errors import error_response
from services.core.errors import Forbidden

_CONTENT_POLICY = "; ".join(
    (
        "default-src 'none'",
        "script-src 'self'",
        # The console's components write their styles inline. A style can fetch nothing that the other rules forbid.
        "style-src 'self' 'unsafe-inline'",
        "img-src 'self' data:",
        "font-src 'self' data:",
        "connect-src 'self'",
        "manifest-src 'self'",
        "base-uri 'none'",
        "form-action 'self'",
        "frame-ancestors 'none'",
    )
)
_EVERY_ANSWER = {"x-content-type-options": "nosniff", "cross-origin-resource-policy": "same-origin"}
_PAGES = {
    "content-security-policy": _CONTENT_POLICY,
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
}


class Guard:
    def __init__(self, app: ASGIApp, public_url: str) -> None:
        self._app, self._public_url = app, public_url
        https = {"strict-transport-security": "max-age=31536000"} if public_url.startswith("https:") else {}
        self._api_headers = Headers(_EVERY_ANSWER | https).raw
        self._page_headers = Headers(_EVERY_ANSWER | https | _PAGES).raw

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_read = scope.get("method") in ("GET", "HEAD")
        added = self._page_headers if is_read else self._api_headers

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added]
                if is_read and not any(name == b"cache-control" for name, _ in message["headers"]):
                    message["headers"].append((b"cache-control", b"no-store"))
            await send(message)

        if is_read or self._is_from_here(Headers(scope=scope)):
            await self._app(scope, receive, send_with_headers if scope["type"] == "http" else send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            refusal = Forbidden("Requests from other sites are refused. Behind a proxy, set ALLOT_PUBLIC_URL.")
            await error_response(HTTPConnection(scope), refusal)(scope, receive, send_with_headers)

    def _is_from_here(self, headers: Headers) -> bool:
        """Browsers name the page's origin on every POST and socket; scripts name none."""
        origin = headers.get("origin")
        if origin is None or origin == self._public_url:
            return True
        schemes = ("https",) if self._public_url.startswith("https:") else ("http", "https")
        return any(origin == f"{scheme}://{headers.get('host')}" for scheme in schemes)
