"""Background tasks, which the leader runs beside the scheduling loop."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from backends.interface import Backend, BackendUnavailable
from services.change import Topic
from services.cluster import Cluster
from services.errors import Deposed
from store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

_LEAST_GAP_SECONDS = 0.5


@dataclass(frozen=True)
class Office:
    """What a chore works with. Its changes pass `term`, so that a deposed leader's commit nothing."""

    cluster: Cluster
    backend: Backend
    term: int


@dataclass(frozen=True)
class Chore:
    name: str
    every_seconds: float
    run: Callable[[Office], Awaitable[str]]
    """Returns its outcome in a few words."""
    wakes_on: frozenset[Topic] = frozenset()
    needs_backend: bool = False
    """It waits until the backend is open."""


async def keep_running(chore: Chore, office: Office) -> None:
    woken = asyncio.Event()

    def on_change(topics: set[Topic], _: Sequence[int]) -> None:
        if topics & chore.wakes_on:
            woken.set()

    office.cluster.mirror.listeners.append(on_change)
    try:
        while True:
            woken.clear()
            await _run_once(chore, office)
            await asyncio.sleep(_LEAST_GAP_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), chore.every_seconds)
    finally:
        office.cluster.mirror.listeners.remove(on_change)


async def _run_once(chore: Chore, office: Office) -> None:
    try:
        await chore.run(office)
    except Deposed:
        raise
    except (BackendUnavailable, DatabaseUnavailable) as error:
        log.debug("The task %s must wait: %s", chore.name, error)
    except Exception:
        log.exception("The task %s failed", chore.name)
