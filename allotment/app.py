"""The web application."""

from functools import partial
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp

from allotment.http.console import Console
from allotment.http.errors import error_response
from allotment.http.files import file_routes
from allotment.http.graphql import answer_graphql
from allotment.http.guard import Guard
from allotment.http.sign_in import SignIn
from allotment.http.sockets import GraphQLSockets
from policy.errors import Expected
from scheduler.leader import Scheduler
from schema.context import Services
from services.credential_watch import CredentialWatch
from services.leadership import read_leadership

if TYPE_CHECKING:
    from services.sso.flow import SingleSignOn


def make_app(services: Services, scheduler: Scheduler, watch: CredentialWatch, sso: "SingleSignOn | None") -> ASGIApp:
    async def healthz(_: Request) -> Response:
        return PlainTextResponse("ok")

    async def readyz(_: Request) -> Response:
        await read_leadership(services.cluster.database)
        return PlainTextResponse("ready")

    routes = [
        Route("/graphql", partial(answer_graphql, services), methods=["POST", "GET"]),
        WebSocketRoute("/graphql", GraphQLSockets(services, watch)),
        Route("/healthz", healthz),
        Route("/readyz", readyz),
        *file_routes(services),
        *SignIn(services.cluster, sso).routes,
        Route("/{path:path}", Console().answer),
    ]
    app = Starlette(routes=routes, exception_handlers={Expected: error_response, Exception: error_response})
    return Guard(app, services.cluster.site.public_url)
