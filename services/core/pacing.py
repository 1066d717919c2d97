"""Long work on the server's own event loop, in slices so short that scheduling and requests do not notice."""

import asyncio
import time

from policy.model.config import Config
from policy.scheduling.snapshot import Snapshot
from services.core.cluster import Cluster

_SLICE_SECONDS = 0.002


class Pace:
    def __init__(self) -> None:
        self._slice_began = time.thread_time()
        self.worked_seconds = 0.0

    async def breathe(self) -> None:
        if (worked := time.thread_time() - self._slice_began) >= _SLICE_SECONDS:
            self.worked_seconds += worked
            await asyncio.sleep(_SLICE_SECONDS)
            self._slice_began = time.thread_time()


async def copy_of_queue(cluster: Cluster, config: Config, pace: Pace) -> Snapshot:
    """The live snapshot as it is now, under this configuration."""
    copy, steps = cluster.snapshot.copy_in_steps()
    for _ in steps:
        await pace.breathe()
    if config is not copy.config:
        copy.reconfigure(config, copy.observed)
    return copy
