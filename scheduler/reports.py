"""What the backend has said and the ledger does not have yet."""

import logging
import time
from collections.abc import Awaitable, Callable

from backends.interface import AttemptId, Report
from scheduler.clock import ClockWasSet, ClockWatch
from scheduler.dispatcher import Dispatcher
from scheduler.recorder import is_open, record_reports
from services.core.cluster import Cluster
from services.core.errors import LeadershipLost
from services.core.job_records import load_jobs
from services.hardware.node_health import NodeHealth
from services.jobs.lifecycle import lifecycle
from store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

SYSTEM_ERRORS = LeadershipLost, DatabaseUnavailable, ClockWasSet
"""No job causes these, so none is set aside for them."""
_RETRY_SECONDS = 60


class Reports:
    def __init__(
        self,
        cluster: Cluster,
        term: int,
        dispatcher: Dispatcher,
        clock: ClockWatch,
        set_aside: Callable[[int, Exception], Awaitable[None]],
    ) -> None:
        self._cluster, self._term, self._dispatcher, self._clock = cluster, term, dispatcher, clock
        self._set_aside, self._health = set_aside, NodeHealth(cluster)
        self.waiting: dict[AttemptId, Report] = {}
        self.unknown: set[AttemptId] = set()
        """Live attempts of which the ledger has no record, because it was restored from a backup made before them."""
        self._retry_at: dict[AttemptId, float] = {}

    def add(self, report: Report) -> None:
        known = self.waiting.get(report.attempt)
        if known is None or not known.phase.is_over:
            self.waiting[report.attempt] = report

    async def record(self) -> None:
        """All in one change. If that fails, one by one, so that a bad one holds up no other."""
        due = sorted(attempt for attempt in self.waiting if self._retry_at.get(attempt, 0) <= time.monotonic())
        reports = [self.waiting[attempt] for attempt in due]
        if reports and not await self._try(reports):
            for report in reports:
                # Without its details an end still frees the GPUs, and is metered up to now.
                bare = Report(report.attempt, report.phase, stopped=True)
                if self.waiting.get(report.attempt) is not report or await self._try([report], blame=True):
                    continue
                if not await self._try([bare], in_place_of=report):
                    self._retry_at[report.attempt] = time.monotonic() + _RETRY_SECONDS

    async def _try(self, reports: list[Report], *, blame: bool = False, in_place_of: Report | None = None) -> bool:
        try:
            strays = [report for report in reports if not is_open(self._cluster, report.attempt)]
            await record_reports(self._cluster, self._term, reports, self._health, self._clock.check)
            for report in strays:
                await self._settle_stray(report)
        except SYSTEM_ERRORS:
            raise
        except Exception as error:
            if blame:
                await self._set_aside(reports[0].attempt.job_id, error)
            return False
        for report in reports:
            self._retry_at.pop(report.attempt, None)
            if self.waiting.get(report.attempt) is (in_place_of or report):
                del self.waiting[report.attempt]
            if report.phase.is_over:
                self.unknown.discard(report.attempt)
                self._dispatcher.forget(report.attempt)
        return True

    async def _settle_stray(self, report: Report) -> None:
        """For an attempt that is not the ledger's open one."""
        cluster, attempt = self._cluster, report.attempt
        job = (await load_jobs(cluster.database, [attempt.job_id])).get(attempt.job_id)
        is_closed = job is not None and attempt.number <= len(job.attempts)
        if report.phase.is_over:
            if job and not is_closed:
                async with cluster.change(None, term=self._term) as change, lifecycle(change, [job.id]) as steps:
                    steps.recover(report)
        elif is_closed:
            log.warning("Stopping attempt %s, which the ledger has closed", attempt)
            self._dispatcher.stop(attempt, 0)
        elif attempt not in self.unknown:
            log.warning("Stopping attempt %s, which began after the backup that was restored", attempt)
            self.unknown.add(attempt)
            self._dispatcher.stop(attempt, cluster.config.settings.grace_period_us)
