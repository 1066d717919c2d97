"""A job reports a checkpoint by touching a file in its run directory, which every backend shares with the server."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from backends.environment import checkpoint_name
from policy.model.transitions import Checkpointed
from policy.model.units import Instant
from services.core.cluster import Cluster
from services.jobs.lifecycle import lifecycle

_TIMEOUT_SECONDS = 1
# Threads of its own, as a file system that hangs keeps each one that asks it.
_readers = ThreadPoolExecutor(2, "checkpoints")


async def record_checkpoints(cluster: Cluster, term: int) -> int:
    """Of all running jobs. Returns how many had a new one."""
    if found := await _new_checkpoints(cluster, list(cluster.mirror.open_attempts)):
        async with cluster.change(None, term=term) as change, lifecycle(change, found) as steps:
            for id in found.keys() & cluster.mirror.open_attempts.keys():
                steps.apply(id, Checkpointed(found[id]))
    return len(found)


async def last_checkpoints(cluster: Cluster, job_ids: Iterable[int]) -> dict[int, Instant]:
    """Of jobs that have just stopped. Their GPUs must not wait long for the answer."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return await _new_checkpoints(cluster, list(job_ids))
    return {}


async def _new_checkpoints(cluster: Cluster, job_ids: list[int]) -> dict[int, Instant]:
    if not job_ids:
        return {}
    owners = {id: job.run_dir_of for id in job_ids if (job := cluster.mirror.listings.get(id))}
    files = {id: cluster.site.run_dir(owner or id) / checkpoint_name(id, owner) for id, owner in owners.items()}
    touched = await asyncio.get_running_loop().run_in_executor(_readers, _touched_at, files)
    now, jobs = cluster.now(), cluster.snapshot.jobs
    # A time that is still to come waits until it has, or the one report would count again at every look.
    return {id: at for id, at in touched.items() if id in jobs and (jobs[id].checkpoint_at or 0) < at <= now}


def _touched_at(files: dict[int, Path]) -> dict[int, Instant]:
    found = {}
    for id, file in files.items():
        with suppress(OSError):
            found[id] = file.lstat().st_mtime_ns // 1000
    return found
