"""Wait for the lead, hold it, and go back to waiting when it is lost."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from backends.interface import Backend, BackendUnavailable
from policy.model.units import Instant
from scheduler.lease import Lease
from scheduler.loop import Loop
from scheduler.metrics import BACKEND_ERRORS
from scheduler.tasks.runner import BackgroundTask, TaskContext, keep_running
from services.core.cluster import Cluster
from services.core.errors import LeadershipLost
from services.core.leadership import give_up_lead, read_leadership, take_lead
from services.operations.background_tasks import declare_tasks
from store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

_WAIT_SECONDS = 1


class Scheduler:
    def __init__(
        self, cluster: Cluster, backend: Backend, tasks: Sequence[BackgroundTask], server: str, *, may_move_host: bool
    ) -> None:
        self._cluster, self._backend, self._tasks = cluster, backend, tasks
        self._server, self._may_move_host = server, may_move_host
        self._opening_problem: str | None = None
        self._loop: Loop | None = None
        self.refusal: str | None = None
        """Why this server will not lead, even when nobody does."""

    @property
    def is_leading(self) -> bool:
        return self._loop is not None

    @property
    def problem(self) -> str | None:
        """Why this leader's rounds start nothing. With a full disk, it may be unable to tell the database."""
        return self._loop.problem if self._loop else None

    async def run(self) -> None:
        while True:
            try:
                await self._lead_if_vacant()
            except* LeadershipLost:
                log.warning("Another server leads now")
            except* DatabaseUnavailable:
                pass
            except* Exception:
                log.exception("The scheduler failed, and starts again")
            await asyncio.sleep(_WAIT_SECONDS)

    async def _lead_if_vacant(self) -> None:
        cluster, host = self._cluster, self._backend.host
        known = await read_leadership(cluster.database)
        if host and known.backend_host not in (None, host) and not self._may_move_host:
            if self.refusal is None:
                self.refusal = (
                    f"This server will not lead: jobs run on the host {known.backend_host}."
                    " To move them here, stop that server and start this one once with --move-host."
                )
                log.warning("%s", self.refusal)
            return
        asked_at = time.monotonic()
        if known.server in (None, self._server) and (term := await take_lead(cluster, self._server, host)):
            await self._lead(Lease(cluster, term, asked_at), known.backend_seen_at)

    async def _lead(self, lease: Lease, last_seen: Instant | None) -> None:
        log.info("Leading, in term %d", lease.term)
        loop = Loop(self._cluster, self._backend, lease)
        self._opening_problem = "Connecting to the backend."
        self._loop = loop
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(lease.keep(lambda: (self._opening_problem or self._backend.problem, loop.problem)))
                await declare_tasks(self._cluster, lease.term, {each.name: each.every_seconds for each in self._tasks})
                for task in self._tasks:
                    if not task.needs_backend:
                        group.create_task(keep_running(task, TaskContext(self._cluster, self._backend, lease.term)))
                await self._open(loop, last_seen)
                lease.renew_now.set()
                for task in self._tasks:
                    if task.needs_backend:
                        group.create_task(keep_running(task, TaskContext(self._cluster, self._backend, lease.term)))
                await loop.run()
        finally:
            self._loop = None
            await self._backend.close()
            with suppress(DatabaseUnavailable):
                await give_up_lead(self._cluster, lease.term)

    async def _open(self, loop: Loop, last_seen: Instant | None) -> None:
        while self._opening_problem:
            try:
                await loop.open(last_seen)
                self._opening_problem = None
            except BackendUnavailable as error:
                BACKEND_ERRORS.inc()
                if self._opening_problem != str(error):
                    log.warning("The backend is out of reach: %s", error)
                self._opening_problem = str(error) or "The backend is out of reach."
                await asyncio.sleep(_WAIT_SECONDS)
