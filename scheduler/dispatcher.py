"""Tell the backend what the database has already committed, until it has heard."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable

from backends.interface import AttemptId, Backend, BackendUnavailable, Launch
from policy.model.jobs import Job
from policy.model.specs import Program, part_of
from scheduler.applier import is_open
from scheduler.lease import Lease
from scheduler.metrics import BACKEND_ERRORS
from services.core.cluster import Cluster
from services.core.job_records import JobRecord, load_jobs

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class Dispatcher:
    """Calls about one attempt go in order; a slow attempt holds up no other."""

    def __init__(self, cluster: Cluster, backend: Backend, lease: Lease) -> None:
        self._cluster, self._backend, self._lease = cluster, backend, lease
        self._calls: dict[AttemptId, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self.launched: set[AttemptId] = set()
        self._stopped: set[AttemptId] = set()

    async def reconcile(self, job_ids: Iterable[int], loaded: Iterable[JobRecord] = ()) -> None:
        """Start or stop these jobs' open attempts, where the backend has not been told yet."""
        cluster, unlaunched = self._cluster, {}
        for id in job_ids:
            job, known = cluster.snapshot.jobs.get(id), cluster.mirror.open_attempts.get(id)
            if job is None or job.run is None or known is None:
                continue
            attempt = AttemptId(id, known.number)
            if job.run.stopped_at is not None:
                self.stop(attempt, self._grace_us(job))
            elif job.run.started_at is None and attempt not in self.launched:
                unlaunched[attempt] = job
        records = {record.id: record for record in loaded}
        records |= await load_jobs(cluster.database, (id for id, _ in unlaunched if id not in records))
        for attempt, job in unlaunched.items():
            self._start(self._launch(attempt, job, records[attempt.job_id]))

    def stop(self, attempt: AttemptId, grace_us: int) -> None:
        if attempt not in self._stopped:
            self._stopped.add(attempt)
            self._call(attempt, lambda: self._backend.stop(attempt, grace_us))

    def forget(self, attempt: AttemptId) -> None:
        self.launched.discard(attempt)
        self._stopped.discard(attempt)
        self._call(attempt, lambda: self._backend.forget(attempt))

    async def close(self, patience_seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=patience_seconds)
        for task in self._tasks:
            task.cancel()

    def _start(self, launch: Launch) -> None:
        async def start_if_still_wanted() -> None:
            if is_open(self._cluster, launch.attempt) and launch.attempt not in self._stopped:
                await self._backend.start(launch)

        self.launched.add(launch.attempt)
        self._call(launch.attempt, start_if_still_wanted)

    def _call(self, attempt: AttemptId, call: Callable[[], Awaitable[None]]) -> None:
        task = asyncio.create_task(self._retry(attempt, call, self._calls.get(attempt)))
        self._calls[attempt] = task
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _retry(
        self, attempt: AttemptId, call: Callable[[], Awaitable[None]], earlier: asyncio.Task[None] | None
    ) -> None:
        if earlier:
            await earlier
        complaint = None
        while True:
            try:
                # A leader that was frozen may have been replaced, and the attempt closed, without knowing it yet.
                await self._lease.confirmed()
                await call()
                break
            except Exception as error:
                BACKEND_ERRORS.inc()
                if complaint != str(error):
                    complaint, expected = str(error), isinstance(error, BackendUnavailable)
                    log.warning("The backend failed on attempt %s: %s", attempt, error, exc_info=not expected)
                await asyncio.sleep(_RETRY_SECONDS)
        if self._calls[attempt] is asyncio.current_task():
            del self._calls[attempt]

    def _grace_us(self, job: Job) -> int:
        return self._cluster.config.settings.grace_period_us if job.grace_us is None else job.grace_us

    def _launch(self, attempt: AttemptId, job: Job, record: JobRecord) -> Launch:
        site = self._cluster.site
        return Launch(
            attempt,
            self._cluster.config.series[record.series],
            record.attempts[attempt.number - 1].shares,
            site.run_dir(record.id),
            site.log_path(*attempt),
            self._grace_us(job),
            record.username,
            job.time_left_us,
            **part_of(record, Program),
        )
