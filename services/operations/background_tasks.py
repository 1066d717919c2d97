"""How each background task last went, kept in the database so that any server can show it or ask for a run."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import case, delete, select, update
from sqlalchemy.dialects.postgresql import insert

from policy.model.units import SECOND, Instant
from services.core.access import Caller
from services.core.change import Topic
from services.core.cluster import Cluster
from services.core.errors import NotFound
from store.rows import read_row
from store.tables import background_tasks

WATCHDOG_IS_BLIND = "The backend cannot see what uses the GPUs"

_task = background_tasks.c


class TaskStatus(NamedTuple):
    name: str
    every_seconds: float
    started_at: Instant | None
    ended_at: Instant | None
    succeeded: bool | None
    outcome: str | None
    requested_revision: int | None

    def next_run_at(self, now: Instant) -> Instant:
        if self.ended_at is None or self.requested_revision is not None:
            return now
        return self.ended_at + round(self.every_seconds * SECOND)


class TaskRun(NamedTuple):
    started_at: Instant
    ended_at: Instant
    succeeded: bool
    outcome: str


async def list_tasks(caller: Caller) -> list[TaskStatus]:
    caller.require_admin()
    rows = await caller.cluster.database.rows(select(background_tasks).order_by(_task.name))
    return [read_row(TaskStatus, row) for row in rows]


async def request_run(caller: Caller, name: str) -> TaskStatus:
    names = [task.name for task in await list_tasks(caller)]
    if name not in names:
        raise NotFound(f"There is no task {name[:64]!r}. There are: {', '.join(names)}.", field="name")
    async with caller.cluster.change(caller.username) as change:
        asking = update(background_tasks).where(_task.name == name).values(requested_revision=change.revision)
        task = read_row(TaskStatus, (await change.connection.execute(asking.returning(background_tasks))).one())
        change.touch(Topic.TASKS)
        change.audit("task.requested", name, f"Asked for a run of the task {name}")
    return task


async def declare_tasks(cluster: Cluster, term: int, intervals: Mapping[str, float]) -> None:
    """A new leader says which tasks it runs. What is known of their last runs stays."""
    async with cluster.change(None, term=term) as change:
        await change.connection.execute(delete(background_tasks).where(_task.name.not_in(intervals)))
        for name, seconds in intervals.items():
            adding = insert(background_tasks).values(name=name, every_seconds=seconds)
            await change.connection.execute(
                adding.on_conflict_do_update(index_elements=["name"], set_={"every_seconds": seconds})
            )


async def is_requested(cluster: Cluster, name: str) -> bool:
    return await cluster.database.scalar(select(_task.requested_revision).where(_task.name == name)) is not None


async def record_run(cluster: Cluster, name: str, revision: int, run: TaskRun) -> None:
    """`revision` is the mirror's when the run began. Runs are frequent, so this takes no lock and tells nobody."""
    unanswered = case((_task.requested_revision > revision, _task.requested_revision))
    recording = update(background_tasks).where(_task.name == name)
    await cluster.database.rows(recording.values(requested_revision=unanswered, **run._asdict()).returning(_task.name))
