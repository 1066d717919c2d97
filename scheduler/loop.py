"""The leader's round: record what the backend saw, plan, commit, and only then tell the backend."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from backends.interface import AttemptId, Backend, Phase, Report
from policy.model.units import SECOND, Instant
from scheduler.applier import apply_plan, is_open, record_reports
from scheduler.dispatcher import Dispatcher
from scheduler.lease import Lease
from scheduler.metrics import PASS_SECONDS
from services.core.change import Topic
from services.core.cluster import Cluster
from services.core.errors import LeadershipLost
from store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

# Hours and money run out between events, which can lift a reservation.
_UNPROMPTED_SECONDS = 10
_RETRY_SECONDS = 0.5
_OVER = (Phase.ENDED, Phase.LOST)


class Loop:
    def __init__(self, cluster: Cluster, backend: Backend, lease: Lease) -> None:
        self._cluster, self._backend, self._term = cluster, backend, lease.term
        self._dispatcher = Dispatcher(cluster, backend, lease)
        self._woken = asyncio.Event()
        self._reports: dict[AttemptId, Report] = {}
        self._changed_jobs: set[int] = set()

    async def open(self, last_seen: Instant | None) -> None:
        """Find the jobs that earlier leaders started."""
        await self._backend.open(self._on_report)
        self._dispatcher.launched.update(self._reports)
        for id, known in self._cluster.mirror.open_attempts.items():
            attempt, run = AttemptId(id, known.number), self._cluster.snapshot.jobs[id].run
            self._changed_jobs.add(id)
            if attempt not in self._reports and run and run.started_at is not None:
                message = "The backend no longer knows this attempt."
                self._on_report(Report(attempt, Phase.LOST, ended_at=last_seen or run.started_at, message=message))

    async def run(self) -> None:
        self._cluster.mirror.listeners.append(self._on_change)
        self._changed_jobs.update(self._cluster.mirror.open_attempts)
        try:
            while True:
                self._woken.clear()
                await self._sleep_until(await self._try_round())
        finally:
            self._cluster.mirror.listeners.remove(self._on_change)
            # A job that was cancelled just before the server stops should still get its signal.
            with suppress(DatabaseUnavailable):
                await self._dispatcher.reconcile(self._changed_jobs)
            await self._dispatcher.close(patience_seconds=2)

    def _on_report(self, report: Report) -> None:
        known = self._reports.get(report.attempt)
        if known is None or known.phase not in _OVER:
            self._reports[report.attempt] = report
            self._woken.set()

    def _on_change(self, topics: set[Topic], job_ids: Sequence[int]) -> None:
        placed = self._cluster.mirror.open_attempts
        self._changed_jobs.update(id for id in job_ids if id in placed)
        if topics & {Topic.JOBS, Topic.CONFIG, Topic.HISTORY}:
            self._woken.set()

    async def _sleep_until(self, instant: Instant | None) -> None:
        seconds = _UNPROMPTED_SECONDS if instant is None else (instant - self._cluster.now()) / SECOND
        with suppress(TimeoutError):
            async with asyncio.timeout(min(max(seconds, 0.001), _UNPROMPTED_SECONDS)):
                await self._woken.wait()

    async def _try_round(self) -> Instant | None:
        began = time.perf_counter()
        try:
            wake_at = await self._round()
        except LeadershipLost:
            raise
        except Exception as error:
            if not isinstance(error, DatabaseUnavailable):
                log.exception("A round of scheduling failed")
            await asyncio.sleep(_RETRY_SECONDS)
            return self._cluster.now()
        PASS_SECONDS.observe(time.perf_counter() - began)
        return wake_at

    async def _round(self) -> Instant | None:
        cluster = self._cluster
        if self._reports:
            await self._record_reports()
        plan = cluster.current_plan(fresh=True)
        starting = [] if plan.is_empty else await apply_plan(cluster, self._term)
        changed = list(self._changed_jobs)
        self._changed_jobs.clear()
        try:
            await self._dispatcher.reconcile(changed, starting)
        except BaseException:
            self._changed_jobs.update(changed)
            raise
        # The backend hears now, and not after the next round has planned.
        await asyncio.sleep(0)
        return plan.wake_at

    async def _record_reports(self) -> None:
        reports = list(self._reports.values())
        await record_reports(self._cluster, self._term, reports)
        for report in reports:
            if self._reports[report.attempt] is report:
                del self._reports[report.attempt]
            if report.phase in _OVER:
                self._dispatcher.forget(report.attempt)
            elif not is_open(self._cluster, report.attempt):
                log.warning("Stopping attempt %s, which the ledger has closed", report.attempt)
                self._dispatcher.stop(report.attempt, 0)
