"""Runs a background task on its interval, after changes that concern it, and when an admin asks."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from backends.interface import Backend, BackendUnavailable
from services.core.change import Topic
from services.core.cluster import Cluster
from services.core.errors import LeadershipLost, Unavailable
from services.operations.background_tasks import TaskRun, is_requested, record_run
from store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

_MIN_GAP_SECONDS = 0.4


@dataclass(frozen=True)
class TaskContext:
    """What a task works with. Its changes pass `term`, so that they fail once leadership is lost."""

    cluster: Cluster
    backend: Backend
    term: int


@dataclass(frozen=True)
class BackgroundTask:
    name: str
    every_seconds: float
    run: Callable[[TaskContext], Awaitable[str]]
    """Returns its outcome in a few words."""
    wakes_on: frozenset[Topic] = frozenset()
    needs_backend: bool = False
    """It waits until the backend is open."""


async def keep_running(task: BackgroundTask, context: TaskContext) -> None:
    cluster, heard, woken = context.cluster, set[Topic](), asyncio.Event()

    def on_change(topics: set[Topic], _: Sequence[int]) -> None:
        if relevant := topics & {*task.wakes_on, Topic.TASKS}:
            heard.update(relevant)
            woken.set()

    async def wait() -> bool:
        """Until the task is due, or an admin asks for it. Returns whether one did."""
        with suppress(TimeoutError, DatabaseUnavailable):
            async with asyncio.timeout(task.every_seconds):
                while await woken.wait():
                    topics = heard.copy()
                    heard.clear()
                    woken.clear()
                    requested = Topic.TASKS in topics and await is_requested(cluster, task.name)
                    if requested or topics & task.wakes_on:
                        return requested
        return False

    cluster.mirror.listeners.append(on_change)
    try:
        requested, last_succeeded = False, True
        while True:
            revision, started_at = cluster.mirror.revision, cluster.now()
            succeeded, outcome = await _run_once(task, context)
            with suppress(DatabaseUnavailable):
                await record_run(cluster, task.name, revision, TaskRun(started_at, cluster.now(), succeeded, outcome))
                if requested or succeeded != last_succeeded:
                    async with cluster.change(None, term=context.term) as change:
                        change.touch(Topic.TASKS)
            requested, last_succeeded = await wait(), succeeded
            # The change that woke it has woken the scheduler too, which goes first.
            await asyncio.sleep(_MIN_GAP_SECONDS)
    finally:
        cluster.mirror.listeners.remove(on_change)


async def _run_once(task: BackgroundTask, context: TaskContext) -> tuple[bool, str]:
    try:
        return True, await task.run(context)
    except LeadershipLost:
        raise
    except (BackendUnavailable, DatabaseUnavailable, Unavailable) as error:
        log.debug("The task %s must wait: %s", task.name, error)
        return False, str(error)
    except Exception as error:
        log.exception("The task %s failed", task.name)
        return False, f"{type(error).__name__}, of which the server's log says more."
