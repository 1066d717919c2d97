"""Every change of a job's state. The scheduler and people's commands both come through here, under the lock."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import fields

from sqlalchemy import bindparam, insert, update
from sqlalchemy.dialects.postgresql import insert as upsert

from backends.interface import Phase, Report, Share
from policy.model.jobs import SYSTEM_PAUSES, EndedBy, JobState, Placement
from policy.model.reasons import Reason
from policy.model.units import Instant, format_duration
from services.core.change import Change, Topic
from services.core.job_records import AttemptRecord, JobRecord, load_jobs, reason_as_json, shares_as_json
from services.core.ledger import charge_row
from services.jobs import notices
from services.jobs.requests import UNSTORABLE
from store import tables

MAX_REQUEUES_AFTER_LOSS = 3

_JOB_FIELDS = (
    "state",
    "requeued_at",
    "ended_at",
    "paused_by",
    "auto_resume",
    "message",
    "used_us",
    "hold",
    "held_since",
    "overlooked",
)
_ATTEMPT_FIELDS = tuple(each.name for each in fields(AttemptRecord))
_SAVE_JOBS = update(tables.jobs).where(tables.jobs.c.id == bindparam("job_id"))
_new_attempts = upsert(tables.attempts)
_SAVE_ATTEMPTS = _new_attempts.on_conflict_do_update(
    index_elements=["job_id", "number"],
    set_={name: _new_attempts.excluded[name] for name in (*_ATTEMPT_FIELDS, "revision")},
)
_ADD_CHARGES = insert(tables.charges)


@asynccontextmanager
async def lifecycle(change: Change, job_ids: Iterable[int]) -> AsyncIterator["Lifecycle"]:
    """Loads these jobs, and writes those that were changed on leaving."""
    steps = Lifecycle(change, await load_jobs(change.connection, job_ids))
    yield steps
    await steps.save()


class Lifecycle:
    def __init__(self, change: Change, jobs: dict[int, JobRecord]) -> None:
        self._change, self._now = change, change.now
        self.jobs = jobs
        self._changed: dict[int, JobRecord] = {}
        self._open_attempts = {id: attempt for id, job in jobs.items() if (attempt := job.open_attempt)}

    def start(self, job: JobRecord, shares: tuple[Share, ...], overlooked: Iterable[Reason] = ()) -> None:
        self._set_state(job, JobState.STARTING)
        attempt = self._open_attempts[job.id] = AttemptRecord(len(job.attempts) + 1, shares, self._now)
        job.attempts.append(attempt)
        if attempt.number == 1 and overlooked:
            known = [(stored["code"], stored.get("series")) for stored in job.overlooked or ()]
            new = (reason_as_json(reason) for reason in overlooked if (reason.code, reason.series) not in known)
            job.overlooked = [*(job.overlooked or ()), *new]

    def hold(self, job: JobRecord, nodes: Placement | None) -> None:
        self._changed[job.id], job.hold, job.held_since = job, nodes, self._now if nodes else None

    def pause(self, job: JobRecord, cause: EndedBy, taker: JobRecord | None = None) -> None:
        self._stop_meter(job, cause)
        self._set_state(job, JobState.PAUSED)
        job.paused_by, job.auto_resume = cause, cause in SYSTEM_PAUSES
        if taker and job.open_attempt:
            job.open_attempt.reclaimed_for = taker.team
        if job.auto_resume:
            notices.paused(self._change, job, taker)

    def resume(self, job: JobRecord) -> None:
        if job.open_attempt:
            self._changed[job.id], job.auto_resume = job, True
        else:
            self._requeue(job)

    def end(self, job: JobRecord, state: JobState, cause: EndedBy, message: str | None = None) -> None:
        """Finish a job now. Its charge follows when its GPUs are released."""
        self._stop_meter(job, cause)
        self._finish(job, state, self._now, message)

    def stop_at_time_limit(self, job: JobRecord) -> None:
        """The backend's report decides how it ends: it may have finished in time, unseen."""
        self._changed[job.id] = job
        self._stop_meter(job, EndedBy.TIME_LIMIT)

    def observe(self, job: JobRecord, report: Report) -> None:
        """Take in what the backend saw of the job's open attempt."""
        attempt = job.attempts[-1]
        self._changed[job.id] = job
        # Text that the database refused would fail this round, and every later one.
        attempt.message = report.message and UNSTORABLE.sub("\ufffd", report.message)
        if attempt.started_at is None and report.started_at is not None:
            # Another machine's clock must not put the start before the decision, or after the stop.
            started_at = max(attempt.created_at, min(report.started_at, self._now))
            if attempt.ended_at is None or started_at <= attempt.ended_at:
                attempt.started_at = started_at
            if job.state is JobState.STARTING:
                self._set_state(job, JobState.RUNNING)
                notices.resumed_if_paused(self._change, job)
        if report.phase in (Phase.ENDED, Phase.LOST):
            self._release(job, attempt, report)

    def _release(self, job: JobRecord, attempt: AttemptRecord, report: Report) -> None:
        ended_at = min(at for at in (report.ended_at, attempt.ended_at, self._now) if at is not None)
        if attempt.started_at is not None and job.time_limit_us is not None:
            ended_at = min(ended_at, attempt.started_at + job.time_limit_us - job.used_us)
        attempt.ended_at = ended_at = max(ended_at, attempt.started_at or attempt.created_at)
        attempt.released_at, attempt.exit_code = self._now, report.exit_code
        job.used_us += ended_at - (attempt.started_at or ended_at)
        if job.is_finished:
            return
        interrupted = report.phase is Phase.LOST or (report.stopped and attempt.ended_by is not None)
        out_of_time = job.time_limit_us is not None and job.used_us >= job.time_limit_us
        if report.timed_out or (interrupted and (out_of_time or attempt.ended_by is EndedBy.TIME_LIMIT)):
            attempt.ended_by = EndedBy.TIME_LIMIT
            self._finish(job, JobState.FAILED, ended_at, _time_limit_message(job))
        elif not interrupted:
            failure = attempt.message
            if job.state is JobState.PAUSED and not attempt.message:
                attempt.message = "It ended by itself before the pause reached it, and is metered only up to the pause."
            attempt.ended_by, attempt.reclaimed_for = EndedBy.FINISHED, None
            state = JobState.SUCCEEDED if report.exit_code == 0 else JobState.FAILED
            self._finish(job, state, ended_at, failure)
        elif attempt.ended_by is None:
            self._lose(job, attempt)
        elif job.auto_resume:
            self._requeue(job)

    def _lose(self, job: JobRecord, attempt: AttemptRecord) -> None:
        attempt.ended_by = EndedBy.LOST
        losses = sum(each.ended_by is EndedBy.LOST for each in job.attempts)
        if losses > MAX_REQUEUES_AFTER_LOSS:
            self._finish(job, JobState.FAILED, self._now, f"Its node or process vanished {losses} times.")
        else:
            self._requeue(job)
        notices.lost(self._change, job)

    def _stop_meter(self, job: JobRecord, cause: EndedBy) -> None:
        attempt = job.open_attempt
        if attempt and attempt.ended_at is None:
            attempt.ended_at, attempt.ended_by = max(self._now, attempt.started_at or 0), cause

    def _requeue(self, job: JobRecord) -> None:
        self._set_state(job, JobState.QUEUED)
        job.requeued_at = self._now

    def _finish(self, job: JobRecord, state: JobState, at: Instant, message: str | None) -> None:
        self._set_state(job, state)
        job.ended_at, job.message = at, message

    def _set_state(self, job: JobRecord, state: JobState) -> None:
        self._changed[job.id] = job
        job.state, job.paused_by, job.auto_resume = state, None, False
        job.hold = job.held_since = None

    async def save(self) -> None:
        change = self._change
        job_rows, attempt_rows, charge_rows = [], [], []
        for id, job in self._changed.items():
            stamp = {"job_id": id, "revision": change.revision}
            job_rows.append(stamp | {name: getattr(job, name) for name in _JOB_FIELDS})
            if attempt := self._open_attempts.get(id):
                row = {name: getattr(attempt, name) for name in _ATTEMPT_FIELDS}
                attempt_rows.append(stamp | row | {"shares": shares_as_json(attempt.shares)})
            if job.ended_at is not None and job.used_us and not job.open_attempt:
                charge_rows.append(charge_row(job, change.config, job.ended_at))
        for statement, rows in (_SAVE_JOBS, job_rows), (_SAVE_ATTEMPTS, attempt_rows), (_ADD_CHARGES, charge_rows):
            if rows:
                await change.connection.execute(statement, rows)
                change.touch(Topic.JOBS)


def _time_limit_message(job: JobRecord) -> str:
    return f"It reached its time limit of {format_duration(job.time_limit_us or 0)}."
