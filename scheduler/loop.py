"""The leader's round: record what the backend saw, plan, commit, and only then tell the backend."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress

from backends.interface import AttemptId, Backend, Phase, Report
from policy.model.units import SECOND, Instant
from scheduler.applier import apply_plan, find_culprits
from scheduler.clock import ClockWasSet, ClockWatch
from scheduler.dispatcher import Dispatcher
from scheduler.lease import Lease
from scheduler.metrics import FAILED_ROUNDS, PASS_SECONDS, SET_ASIDE
from scheduler.reports import SYSTEM_ERRORS, Reports
from services.config.due import make_due_changes
from services.core.change import Topic
from services.core.cluster import Cluster
from services.core.errors import LeadershipLost
from services.core.job_records import JobRecord
from services.jobs.deferred import settle_deferred
from services.jobs.faults import set_aside
from store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

# Hours and money run out between events, which can lift a reservation.
_MAX_SLEEP_SECONDS = 10
_CLOCK_SECONDS = 1
_RETRY_SECONDS = 0.5
_FAILURES_BEFORE_REPORTING = 3


class Loop:
    def __init__(self, cluster: Cluster, backend: Backend, lease: Lease) -> None:
        self._cluster, self._backend, self._term = cluster, backend, lease.term
        self._woken = asyncio.Event()
        self._clock = ClockWatch(cluster, lease.term)
        self._dispatcher = Dispatcher(cluster, backend, lease, self._on_report, self._on_fault)
        self._reports = Reports(cluster, lease.term, self._dispatcher, self._clock, self._set_aside)
        self._changed_jobs: set[int] = set()
        self._faults: dict[int, Exception] = {}
        """The jobs to set aside."""
        self._failures: list[str] = []
        """Of the latest rounds, if they failed."""

    @property
    def problem(self) -> str | None:
        """Why rounds start nothing."""
        if len(self._failures) >= _FAILURES_BEFORE_REPORTING:
            return f"Scheduling keeps failing. {self._failures[-1]}"
        return "Jobs that the restored database does not know are being stopped." if self._reports.unknown else None

    async def open(self, last_seen: Instant | None) -> None:
        """Find the jobs that earlier leaders started."""
        await self._backend.open(self._on_report)
        self._dispatcher.launched.update(self._reports.waiting)
        for id, known in self._cluster.mirror.open_attempts.items():
            attempt = AttemptId(id, known.number)
            if attempt not in self._reports.waiting and known.started_at is not None:
                message = "The backend no longer knows this attempt."
                self._on_report(Report(attempt, Phase.LOST, ended_at=last_seen or known.started_at, message=message))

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
            self._dispatcher.reconcile(self._changed_jobs)
            await self._dispatcher.close(timeout_seconds=2)

    def _on_report(self, report: Report) -> None:
        self._reports.add(report)
        self._woken.set()

    def _on_fault(self, job_id: int, error: Exception) -> None:
        self._faults[job_id] = error
        self._woken.set()

    def _on_change(self, topics: set[Topic], job_ids: Sequence[int]) -> None:
        placed = self._cluster.mirror.open_attempts
        self._changed_jobs.update(id for id in job_ids if id in placed)
        if topics & {Topic.JOBS, Topic.CONFIG, Topic.HISTORY}:
            self._woken.set()

    async def _sleep_until(self, instant: Instant | None) -> None:
        seconds = _MAX_SLEEP_SECONDS if instant is None else (instant - self._cluster.now()) / SECOND
        left = min(max(seconds, 0.001), _MAX_SLEEP_SECONDS)
        while left > 0 and not (self._woken.is_set() or self._clock.has_stepped):
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, _CLOCK_SECONDS)):
                    await self._woken.wait()
            left -= _CLOCK_SECONDS

    async def _try_round(self) -> Instant | None:
        began = time.perf_counter()
        try:
            wake_at = await self._round()
        except LeadershipLost:
            raise
        except ClockWasSet:
            return self._cluster.now()
        except Exception as error:
            FAILED_ROUNDS.inc()
            is_outage = isinstance(error, DatabaseUnavailable)
            why = str(error) if is_outage else f"The server's log says more of this {type(error).__name__}."
            if not is_outage and why not in self._failures:
                log.exception("A round of scheduling failed")
            self._failures = [*self._failures, why][-_FAILURES_BEFORE_REPORTING:]
            await asyncio.sleep(_RETRY_SECONDS)
            self._woken.set()
            return None
        self._failures = []
        PASS_SECONDS.observe(time.perf_counter() - began)
        return wake_at

    async def _round(self) -> Instant | None:
        if self._clock.has_stepped:
            await self._clock.follow()
        await self._reports.record()
        for id, error in list(self._faults.items()):
            await self._set_aside(id, error)
        if self._reports.unknown:
            return None  # They hold GPUs that the ledger takes to be free.
        began = self._cluster.now()
        await self._before_planning(
            make_due_changes(self._cluster, self._term), "Raises and drains could not be kept to their dates"
        )
        await self._before_planning(
            settle_deferred(self._cluster, self._term), "Deferred jobs could not be let into the queue"
        )
        plan = self._cluster.current_plan(fresh=True)
        plan.remember_searches()
        starting = [] if plan.is_empty else await self._apply_plan()
        changed, self._changed_jobs = self._changed_jobs, set()
        self._dispatcher.reconcile(changed, starting)
        # The backend hears now, and not after the next round has planned.
        await asyncio.sleep(0)
        return min(filter(None, (plan.wake_at, self._cluster.snapshot.deferrals.next_begin(began))), default=None)

    async def _before_planning(self, step: Awaitable[object], failure: str) -> None:
        """A fault here must not keep the jobs that are in the queue already from starting."""
        try:
            if await step:
                self._woken.set()
        except SYSTEM_ERRORS:
            raise
        except Exception:
            FAILED_ROUNDS.inc()
            log.exception(failure)

    async def _apply_plan(self) -> list[JobRecord]:
        try:
            return await apply_plan(self._cluster, self._term, self._clock.check)
        except SYSTEM_ERRORS:
            raise
        except Exception:
            self._faults |= await find_culprits(self._cluster, self._term)
            raise

    async def _set_aside(self, job_id: int, error: Exception) -> None:
        async with self._cluster.change(None, term=self._term) as change:
            is_new = await set_aside(change, job_id, type(error).__name__)
        self._faults.pop(job_id, None)
        if is_new:
            SET_ASIDE.inc()
            log.error("Set job %d aside", job_id, exc_info=error)
