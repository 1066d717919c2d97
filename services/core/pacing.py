"""Long work on the server's own event loop, in slices so short that scheduling and requests do not notice."""

import asyncio
import time

from sqlalchemy import BigInteger, any_, bindparam, select
from sqlalchemy.dialects.postgresql import ARRAY

from policy.model.config import Config
from policy.model.jobs import JobState
from policy.scheduling.snapshot import Snapshot
from services.core.cluster import Cluster
from store.tables import jobs

_SLICE_SECONDS = 0.002
_JOBS_PER_SLICE = 200
_RESUMING = select(jobs.c.id).where(jobs.c.id == any_(bindparam("ids", type_=ARRAY(BigInteger))), jobs.c.auto_resume)


class Pace:
    def __init__(self) -> None:
        self._slice_began = time.thread_time()
        self.worked_seconds = 0.0

    async def breathe(self) -> None:
        if (worked := time.thread_time() - self._slice_began) >= _SLICE_SECONDS:
            self.worked_seconds += worked
            await asyncio.sleep(_SLICE_SECONDS)
            self._slice_began = time.thread_time()


async def copy_of_queue(cluster: Cluster, config: Config, pace: Pace) -> tuple[Snapshot, list[int]]:
    """The live snapshot as it is now, under this configuration, and the paused jobs that will resume by themselves."""
    live = cluster.snapshot
    unfinished, copy = list(live.jobs.values()), Snapshot(config, (), live.meter.copy(), live.observed)
    stopping = [id for placed in live.placed.values() for id, job in placed.items() if job.state is JobState.PAUSED]
    for start in range(0, len(unfinished), _JOBS_PER_SLICE):
        for job in unfinished[start : start + _JOBS_PER_SLICE]:
            copy.put(job)
        await pace.breathe()
    # A job may have gone back into the queue since the copy was begun.
    latest = cluster.snapshot.jobs
    resuming = {id for id in stopping if id in latest and latest[id].state is not JobState.PAUSED}
    if stopping:
        resuming.update(row.id for row in await cluster.database.rows(_RESUMING, {"ids": stopping}))
    return copy, sorted(resuming)
