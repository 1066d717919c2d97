"""The half of a server that answers people: its services, the schema and the routes."""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING

from allotment.server.app import make_app
from allotment.server.web_server import WebServer
from scheduler.leader import Scheduler
from schema.context import Services
from services.core.cluster import Cluster
from services.identity.authentication import Authenticator
from services.identity.credential_watch import CredentialWatch
from services.identity.throttle import Throttle
from services.interactive.channels import Channels
from services.jobs.logs import LogFollowers
from services.jobs.submissions import Submissions
from services.notifications.feeds import Feeds
from services.planning.forecasts import Forecasts
from services.planning.what_if.runs import WhatIfs

if TYPE_CHECKING:
    from services.identity.sso.flow import SingleSignOn

Companion = Callable[[Services], Coroutine[None, None, None]]


def make_services(cluster: Cluster, requests: Throttle) -> Services:
    return Services(
        cluster,
        Authenticator(cluster),
        Submissions(cluster),
        Feeds(cluster),
        LogFollowers(cluster),
        Channels(cluster),
        requests,
        Forecasts(cluster),
        WhatIfs(cluster, "scheduler.simulation.what_if"),
    )


class Api:
    def __init__(self, cluster: Cluster, scheduler: Scheduler, rate_limit: int, sso: "SingleSignOn | None") -> None:
        requests = Throttle(rate_limit, 5 * rate_limit, f"A person may send {rate_limit:,} requests a second.")
        self._services = make_services(cluster, requests)
        self._watch = CredentialWatch(cluster)
        self._web = WebServer(make_app(self._services, scheduler, self._watch, sso))

    def background_loops(self) -> list[Coroutine[None, None, None]]:
        """Each runs until it is cancelled."""
        return [self._services.feeds.run(), self._watch.run()]

    async def serve(self, listener: socket.socket, stopping: asyncio.Event, companion: Companion | None) -> None:
        async with asyncio.TaskGroup() as group:
            beside = group.create_task(companion(self._services)) if companion else None
            serving = group.create_task(self._web.serve([listener]))
            await stopping.wait()
            self._web.should_exit = True
            await serving
            await self._services.what_ifs.close()
            if beside:
                beside.cancel()
