"""The web application."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute

from allotment.http.files import file_routes
from allotment.http.graphql import GraphQLEndpoint, error_response
from policy.errors import Expected
from scheduler.leader import Scheduler
from schema.context import Services
from services.leadership import read_leadership


def make_app(services: Services, scheduler: Scheduler) -> Starlette:
    async def healthz(_: Request) -> Response:
        return PlainTextResponse("ok")

    async def readyz(_: Request) -> Response:
        await read_leadership(services.cluster.database)
        return PlainTextResponse("ready")

    graphql = GraphQLEndpoint(services)
    routes = [
        Route("/graphql", graphql),
        WebSocketRoute("/graphql", graphql),
        *file_routes(services.cluster),
        Route("/healthz", healthz),
        Route("/readyz", readyz),
    ]
    return Starlette(routes=routes, exception_handlers={Expected: error_response})
