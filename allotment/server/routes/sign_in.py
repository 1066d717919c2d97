"""The routes that set and clear the session cookie."""

import logging
import re
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from allotment.server.routes.callers import SESSION_COOKIE, read_json
from policy.model.errors import Invalid
from policy.model.units import SECOND
from services.core.cluster import Cluster
from services.core.credentials import Credential
from services.core.errors import Unauthenticated
from services.identity.authentication import Authenticator
from services.identity.passwords import sign_in_by_password
from services.identity.sessions import sign_in_by_link, sign_out
from services.identity.sign_in_errors import Refusal, SignInFailed
from services.identity.sso.challenge import Challenge
from services.identity.sso.identities import sign_in_by_sso
from services.identity.throttle import Throttle

if TYPE_CHECKING:
    from services.identity.sso.flow import SingleSignOn

log = logging.getLogger(__name__)

_MAX_BODY_BYTES = 16_000
_CALLBACK = "/auth/sso/callback"
_CHALLENGE_SECONDS = 900
# One slash and then no second, nor a backslash or blank, which browsers would turn into another host's address.
_WITHIN_THE_SITE = re.compile(r"/(?!/)[!-\[\]-~]{0,500}")


class SignIn:
    def __init__(self, cluster: Cluster, authenticator: Authenticator, sso: "SingleSignOn | None") -> None:
        self._authenticator = authenticator
        self._cluster, self._sso = cluster, sso
        self._redirect_uri = cluster.site.public_url + _CALLBACK
        self._failures = Throttle(1, 60, "Too many failed sign-ins from this address.")

    @property
    def routes(self) -> list[Route]:
        return [
            Route("/auth/options", self._options),
            Route("/auth/link", self._by_link, methods=["POST"]),
            Route("/auth/password", self._by_password, methods=["POST"]),
            Route("/auth/sign-out", self._sign_out, methods=["POST"]),
            Route("/auth/sso", self._to_provider),
            Route(_CALLBACK, self._from_provider),
        ]

    async def _options(self, request: Request) -> Response:
        sso = self._sso and {"label": self._sso.settings.label}
        errors = {refusal.name: refusal.value for refusal in Refusal}
        return JSONResponse({"signedIn": await self._has_session(request), "sso": sso, "errors": errors})

    async def _has_session(self, request: Request) -> bool:
        try:
            await self._authenticator.caller(None, request.cookies.get(SESSION_COOKIE))
        except Unauthenticated:
            return False
        return True

    async def _by_link(self, request: Request) -> Response:
        (link,) = _texts(await read_json(request, _MAX_BODY_BYTES), "link")
        with self._attempt(request):
            return await self._signed_in(request, sign_in_by_link(self._cluster, link))

    async def _by_password(self, request: Request) -> Response:
        username, password = _texts(await read_json(request, _MAX_BODY_BYTES), "username", "password")
        with self._attempt(request):
            return await self._signed_in(request, sign_in_by_password(self._cluster, username.strip(), password))

    async def _sign_out(self, request: Request) -> Response:
        if session := request.cookies.get(SESSION_COOKIE):
            await sign_out(self._cluster, session)
        return self._with_cookie(request, Response(status_code=204), SESSION_COOKIE, "", 0)

    async def _to_provider(self, request: Request) -> Response:
        challenge = Challenge.new()
        try:
            with self._attempt(request):
                response = RedirectResponse(
                    await self._provider().authorization_url(challenge, self._redirect_uri), 303
                )
        except SignInFailed as failure:
            return _back_to_the_page(failure)
        # Named after the state, so that two tabs can sign in at once. Any server can finish what another began.
        kept = f"{challenge.nonce}.{challenge.verifier}.{quote(_within_the_site(request.query_params.get('next')), '')}"
        return self._with_cookie(request, response, f"allot_sso_{challenge.state}", kept, _CHALLENGE_SECONDS, _CALLBACK)

    async def _from_provider(self, request: Request) -> Response:
        state = request.query_params.get("state", "")
        kept = re.fullmatch(r"([\w-]+)\.([\w-]+)\.(.+)", request.cookies.get(f"allot_sso_{state}", ""), re.ASCII)
        if kept is None or not re.fullmatch(r"[\w-]+", state, re.ASCII):
            return _back_to_the_page(SignInFailed(Refusal.SSO_EXPIRED))
        try:
            with self._attempt(request):
                sso = self._provider()
                claims = await sso.claims(Challenge(state, kept[1], kept[2]), request.query_params, self._redirect_uri)
                onward = RedirectResponse(_within_the_site(unquote(kept[3])), 303)
                response = await self._signed_in(request, sign_in_by_sso(self._cluster, sso.settings, claims), onward)
        except SignInFailed as failure:
            response = _back_to_the_page(failure)
        return self._with_cookie(request, response, f"allot_sso_{state}", "", 0, _CALLBACK)

    def _provider(self) -> "SingleSignOn":
        if self._sso is None:
            raise SignInFailed(Refusal.SSO_OFF)
        return self._sso

    @contextmanager
    def _attempt(self, request: Request) -> Iterator[None]:
        """Only failures count against an address, which a whole office may share."""
        address = request.client.host if request.client else ""
        self._failures.take(address)
        try:
            yield
        except SignInFailed as failure:
            log.warning("A sign-in from %s failed: %s %r", address, failure.refusal.name, failure.detail)
            if failure.refusal is Refusal.SSO_UNAVAILABLE:
                self._failures.give_back(address)
            raise
        self._failures.give_back(address)

    async def _signed_in(
        self, request: Request, signing_in: Awaitable[Credential], response: Response | None = None
    ) -> Response:
        session = await signing_in
        if replaced := request.cookies.get(SESSION_COOKIE):
            await sign_out(self._cluster, replaced)
        response = response or JSONResponse({"username": session.username})
        seconds = (session.expires_at - self._cluster.now()) // SECOND
        return self._with_cookie(request, response, SESSION_COOKIE, session.secret, seconds)

    def _with_cookie(
        self, request: Request, response: Response, name: str, value: str, seconds: int, path: str = "/"
    ) -> Response:
        secure = request.url.scheme == "https" or self._cluster.site.public_url.startswith("https:")
        response.set_cookie(name, value, max_age=seconds, path=path, secure=secure, httponly=True, samesite="lax")
        return response


def _texts(body: dict[str, Any], *names: str) -> list[str]:
    for name in names:
        if not isinstance(body.get(name), str):
            raise Invalid(f"{name}: must be given, as text.", field=name)
    return [body[name] for name in names]


def _within_the_site(path: str | None) -> str:
    return path if path and _WITHIN_THE_SITE.fullmatch(path) else "/"


def _back_to_the_page(failure: SignInFailed) -> Response:
    return RedirectResponse(f"/sign-in?error={failure.refusal.name}", 303)
