"""The web application."""

from functools import partial
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp

from allotment.server.routes.console import Console
from allotment.server.routes.errors import error_response
from allotment.server.routes.files import file_routes
from allotment.server.routes.graphql import answer_graphql
from allotment.server.routes.guard import Guard
from allotment.server.routes.monitoring import Monitoring
from allotment.server.routes.sign_in import SignIn
from allotment.server.routes.sockets import GraphQLSockets
from policy.model.errors import Expected
from scheduler.leader import Scheduler
from schema.context import Services
from services.core.errors import NotFound
from services.identity.credential_watch import CredentialWatch

if TYPE_CHECKING:
    from services.identity.sso.flow import SingleSignOn


async def _no_other_api(_: Request) -> Response:
    raise NotFound("There is nothing here. Allotment has one API, which is GraphQL: POST to /graphql.")


def make_app(services: Services, scheduler: Scheduler, watch: CredentialWatch, sso: "SingleSignOn | None") -> ASGIApp:
    routes = [
        Route("/graphql", partial(answer_graphql, services), methods=["POST", "GET"]),
        WebSocketRoute("/graphql", GraphQLSockets(services, watch)),
        *Monitoring(services, scheduler).routes,
        *file_routes(services),
        *SignIn(services.cluster, services.authenticator, sso).routes,
        Route("/api/{path:path}", _no_other_api, methods=["GET", "POST", "PUT", "PATCH", "DELETE"]),
        Route("/{path:path}", Console().answer),
    ]
    app = Starlette(routes=routes, exception_handlers={Expected: error_response, Exception: error_response})
    return Guard(app, services.cluster.site.public_url)
