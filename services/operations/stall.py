"""Keeps `Cluster.stall` up to date, on every server."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from services.core.change import Topic
from services.core.cluster import Cluster
from services.core.leadership import read_leadership
from store.database import DatabaseUnavailable

_POLL_SECONDS = 5
_PASSING_SECONDS = 3
"""A hand-over between servers is over sooner, and is not worth telling every waiting job."""


async def watch_for_stalls(cluster: Cluster, own_problem: Callable[[], str | None]) -> None:
    announced, since = asyncio.Event(), math.inf
    cluster.mirror.listeners.append(lambda topics, _: announced.set() if Topic.SCHEDULER in topics else None)
    while True:
        problem = own_problem()
        with suppress(DatabaseUnavailable):
            problem = problem or (await read_leadership(cluster.database)).problem
        since = min(since, time.monotonic()) if problem else math.inf
        cluster.stall = problem if time.monotonic() - since >= _PASSING_SECONDS else None
        with suppress(TimeoutError):
            async with asyncio.timeout(1 if problem else _POLL_SECONDS):
                await announced.wait()
        announced.clear()
