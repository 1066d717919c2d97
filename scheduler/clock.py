"""Notices when the leader's clock is set, and moves the open attempts with it, so that their lengths stay true."""

import logging
import time
from pathlib import Path
from uuid import uuid4

from sqlalchemy import select, update

from policy.model.transitions import ClockStepped
from policy.model.units import SECOND, format_duration
from services.core.change import Topic
from services.core.cluster import Cluster
from services.jobs.lifecycle import lifecycle
from store.tables import leadership

log = logging.getLogger(__name__)

_LEAST_STEP_US = SECOND
_BOOT = Path("/proc/sys/kernel/random/boot_id")
# Where the system names no boot, a step is noticed only while the server runs.
_BOOT_ID = _BOOT.read_text().strip() if _BOOT.exists() else uuid4().hex


class ClockWasSet(Exception):
    """Nothing may be decided until `ClockWatch.follow` has run."""


class ClockWatch:
    def __init__(self, cluster: Cluster, term: int) -> None:
        self._cluster, self._term = cluster, term
        self._offset_us: int | None = None

    @property
    def has_stepped(self) -> bool:
        return self._offset_us is None or abs(self._present_offset_us() - self._offset_us) >= _LEAST_STEP_US

    def check(self) -> None:
        if self.has_stepped:
            raise ClockWasSet

    async def follow(self) -> None:
        """The offset is stored, so a step is also found if it came while no server ran."""
        async with self._cluster.change(None, term=self._term) as change:
            known = (await change.connection.execute(select(leadership))).one()
            offset_us = self._present_offset_us()
            step_us = offset_us - known.clock_offset_us if known.boot_id == _BOOT_ID else 0
            await change.connection.execute(update(leadership).values(boot_id=_BOOT_ID, clock_offset_us=offset_us))
            if abs(step_us) >= _LEAST_STEP_US:
                async with lifecycle(change, self._cluster.mirror.open_attempts) as steps:
                    for id in steps.jobs:
                        steps.apply(id, ClockStepped(step_us))
                length = format_duration(round(abs(step_us) / SECOND) * SECOND)
                summary = f"The clock was set {'forward' if step_us > 0 else 'back'} by {length}"
                log.warning("%s", summary)
                change.audit("clock.stepped", None, summary, after={"seconds": step_us / SECOND})
                change.touch(Topic.HISTORY)  # It may be another day or month now.
        self._offset_us = offset_us

    def _present_offset_us(self) -> int:
        while True:
            before, now = time.monotonic_ns(), self._cluster.now()
            if time.monotonic_ns() - before < 1_000_000:  # or the process was held up between the two
                return now - before // 1000
