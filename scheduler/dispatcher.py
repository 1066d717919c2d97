"""Tell the backend what the database has already committed, until it has heard."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from backends.interface import Account, AttemptId, Backend, BackendUnavailable, Launch, Phase, Report
from backends.local.spawn import NOT_RUNNABLE
from backends.run_dir import extend
from policy.model.errors import Invalid
from policy.model.jobs import SYSTEM_PAUSES, Job
from policy.model.specs import Program, part_of
from policy.model.units import SECOND, Instant
from scheduler.lease import Lease
from scheduler.metrics import BACKEND_ERRORS
from scheduler.recorder import is_open
from services.core.cluster import Cluster
from services.core.errors import Forbidden
from services.core.job_records import JobRecord, load_jobs
from services.interactive.warnings import warning_us
from services.jobs.accounts import account_for
from services.storage.uploads import Unpacker
from store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_TRIES_AFTER_A_FAULT = 3
_SLOW_RETRY_SECONDS = 30


class Dispatcher:
    """Calls about one attempt go in order; a slow attempt holds up no other."""

    def __init__(
        self,
        cluster: Cluster,
        backend: Backend,
        lease: Lease,
        on_report: Callable[[Report], None],
        on_fault: Callable[[int, Exception], None],
    ) -> None:
        self._cluster, self._backend, self._lease = cluster, backend, lease
        self._calls: dict[AttemptId, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self.launched: set[AttemptId] = set()
        self._stopped: set[AttemptId] = set()
        self._extended: dict[AttemptId, int] = {}
        self._unpacker = Unpacker(cluster.site)
        self._on_report, self._on_fault = on_report, on_fault

    def reconcile(self, job_ids: Iterable[int], loaded: Iterable[JobRecord] = ()) -> None:
        """Start or stop these jobs' open attempts, where the backend has not been told yet."""
        cluster, records = self._cluster, {record.id: record for record in loaded}
        for id in job_ids:
            job, known = cluster.snapshot.jobs.get(id), cluster.mirror.open_attempts.get(id)
            if job is None or job.run is None or known is None:
                continue
            attempt = AttemptId(id, known.number)
            if job.run.stopped_at is not None:
                grace_us, before_us = self._grace_of(job)
                is_warned = job.run.started_at is not None and job.run.ended_by in SYSTEM_PAUSES
                self.stop(attempt, grace_us, job.run.stopped_at + before_us if is_warned and before_us else 0)
            elif job.run.started_at is None:
                if attempt not in self.launched:
                    self._start(attempt, job, records.get(id))
            elif job.is_extended and job.time_left_us and self._extended.get(attempt) != job.time_left_us:
                self._extended[attempt] = job.time_left_us
                self._call(attempt, partial(self._extend, attempt, cluster.mirror.listings[id].run_dir_of or id))

    def stop(self, attempt: AttemptId, grace_us: int, not_before: Instant = 0) -> None:
        async def stop_in_time() -> None:
            if (wait_us := not_before - self._cluster.now()) > 0:
                await asyncio.sleep(wait_us / SECOND)
            await self._backend.stop(attempt, grace_us)

        if attempt not in self._stopped:
            self._stopped.add(attempt)
            self._call(attempt, stop_in_time)

    def forget(self, attempt: AttemptId) -> None:
        self.launched.discard(attempt)
        self._stopped.discard(attempt)
        self._extended.pop(attempt, None)
        self._call(attempt, lambda: self._backend.forget(attempt))

    async def close(self, timeout_seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=timeout_seconds)
        for task in self._tasks:
            task.cancel()

    def _start(self, attempt: AttemptId, job: Job, loaded: JobRecord | None) -> None:
        def is_wanted() -> bool:
            return is_open(self._cluster, attempt) and attempt not in self._stopped

        async def start_if_still_wanted() -> None:
            if attempt not in self._stopped:
                record = loaded or (await load_jobs(self._cluster.database, [job.id], programs=True))[job.id]
                try:
                    account = await account_for(self._cluster, record)
                except (Invalid, Forbidden) as error:
                    why = f"It cannot run as its submitter. {error}"
                    self._on_report(Report(attempt, Phase.ENDED, exit_code=NOT_RUNNABLE, message=why))
                    return
                owner = (account.uid, account.gid) if account else self._backend.shared_account()
                if fault := await self._unpacker.unpack(record, owner, is_wanted):
                    self._on_report(Report(attempt, Phase.ENDED, exit_code=NOT_RUNNABLE, message=fault))
                elif is_wanted():
                    await self._backend.start(self._launch(attempt, job, record, account))

        self.launched.add(attempt)
        self._call(attempt, start_if_still_wanted)

    async def _extend(self, attempt: AttemptId, run_dir_id: int) -> None:
        """If the backend does not hear of it, the job is queued again at its old limit, with the time that is left."""
        try:
            if time_us := self._extended.get(attempt):
                await asyncio.to_thread(extend, str(self._cluster.site.run_dir(run_dir_id)), str(attempt), time_us)
        except OSError as error:
            log.warning("Attempt %s cannot be told of its longer time limit: %s", attempt, error)

    def _grace_of(self, job: Job) -> tuple[int, int]:
        """The time from SIGTERM to SIGKILL, and the warning that an interactive job gets before SIGTERM."""
        grace_us = job.grace_under(self._cluster.config.settings)
        before_us = warning_us(grace_us) if job.interactive else 0
        return grace_us - before_us, before_us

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
        last_logged, faults = None, 0
        while True:
            try:
                # A leader that was frozen may have been replaced, and the attempt closed, without knowing it yet.
                await self._lease.confirmed()
                await call()
                break
            except Exception as error:
                BACKEND_ERRORS.inc()
                expected = isinstance(error, BackendUnavailable | DatabaseUnavailable)
                if last_logged != str(error):
                    last_logged = str(error)
                    log.warning("The backend failed on attempt %s: %s", attempt, error, exc_info=not expected)
                if not expected:
                    faults += 1
                    if faults == _TRIES_AFTER_A_FAULT:
                        self._on_fault(attempt.job_id, error)
                # A start gives up once its job is set aside. A stop cannot, as the GPUs may be in use.
                await asyncio.sleep(_SLOW_RETRY_SECONDS if faults > 3 * _TRIES_AFTER_A_FAULT else _RETRY_SECONDS)
        if self._calls[attempt] is asyncio.current_task():
            del self._calls[attempt]

    def _launch(self, attempt: AttemptId, job: Job, record: JobRecord, account: Account | None) -> Launch:
        site = self._cluster.site
        return Launch(
            attempt=attempt,
            series=self._cluster.config.series[record.series],
            shares=record.attempts[attempt.number - 1].shares,
            run_dir=site.run_dir(record.run_dir_id),
            log_path=site.logs.path(attempt),
            grace_us=self._grace_of(job)[0],
            username=record.username,
            time_left_us=job.time_left_us,
            log_limit_bytes=site.logs.limit_bytes,
            cpus=record.cpus,
            memory_gb=record.memory_gb,
            account=account,
            name=record.name,
            task=None if record.array_index is None else (record.array_id or record.id, record.array_index),
            run_dir_of=record.run_dir_of,
            **part_of(record, Program),
        )
