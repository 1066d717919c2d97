"""One term of leadership, kept alive."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from services.core.change import Topic
from services.core.cluster import Cluster
from services.core.leadership import LEASE_SECONDS, renew_lead
from store.database import DatabaseUnavailable

_RENEW_SECONDS = 1.5


class Lease:
    def __init__(self, cluster: Cluster, term: int, asked_at: float) -> None:
        self._cluster, self.term = cluster, term
        self._good_until = asked_at + LEASE_SECONDS
        self.renew_now = asyncio.Event()

    async def confirmed(self) -> None:
        """Wait until no other server can be leading."""
        while time.monotonic() >= self._good_until:
            await asyncio.sleep(0.1)

    async def keep(self, problems: Callable[[], tuple[str | None, str | None]]) -> None:
        """Renew until leadership is lost. While the database is down nobody else can lead either, so the term goes on.

        `problems` returns the backend's problem and the loop's, which are stored with each renewal.
        """
        announced: object = None, None
        while True:
            with suppress(DatabaseUnavailable):
                asked_at, problem = time.monotonic(), problems()
                await renew_lead(self._cluster, self.term, *problem)
                self._good_until = asked_at + LEASE_SECONDS
                if problem != announced:
                    async with self._cluster.change(None, term=self.term) as change:
                        change.touch(Topic.SCHEDULER)
                    announced = problem
            with suppress(TimeoutError):
                async with asyncio.timeout(_RENEW_SECONDS):
                    await self.renew_now.wait()
            self.renew_now.clear()
